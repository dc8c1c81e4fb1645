"""Ordinary files that invite a wrong guess: each is read rightly, or refused with the option that works."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn.io import FileError, FileWarning, read_pairs, read_titles
from fastknn.io.formats import text as delimited
from fastknn.io.write import write_csv
from fastknn.ratings.options import ReadOptions

from .helpers import triples

TRAPS = Path(__file__).parent / "traps"


@pytest.mark.parametrize(
    ("name", "message", "options", "count", "rating"),
    [
        ("zero_means_unrated.csv", "na_values=0", {"na_values": 0}, 4, (1, "a", 9)),
        ("minus_one.csv", "na_values=-1", {"na_values": -1}, 7, ("bob", "hated", 2)),
        ("one_row_per_user.tsv", "user=", {"user": 1}, 6, (4, 222, 2)),
        ("events.csv", "several kinds of event.*values=", {"rating": "none"}, 5, (12, 503, 1)),
        ("one_user.txt", "only one user", {"user": 1}, 3, (1, 17, 1)),
        (
            "hours.csv",
            "rating=",
            {"user": 1, "item": 2, "rating": 4, "duplicates": "last"},
            4,
            (1001, "Game One", 27),
        ),
        (
            "wide_with_stars_column.csv",
            'layout="wide"',
            {"layout": "wide", "na_values": 0},
            6,
            (33, "stars", 1),
        ),
        ("lists.txt", 'layout="lists"', {"layout": "lists"}, 10, (2, 16, 1)),
        ("baskets.csv", 'layout="baskets"', {"layout": "baskets"}, 11, (0, "jam", 1)),
        (
            "unquoted.tsv",
            'quote="none"',
            {"quote": "none", "user": 1, "item": 3, "rating": 4},
            4,
            ("ua", '"heroes" band', 90),
        ),
    ],
)
def test_the_error_names_the_option(name, message, options, count, rating):
    with pytest.raises(FileError, match=message):
        fk.read_ratings(TRAPS / name)
    found = triples(fk.read_ratings(TRAPS / name, **options))
    assert len(found) == count
    assert rating in found


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("one_film.txt", "line 1: '7:'"),
        ("one_person.csv", "no column of users"),
        ("one_person_many_columns.csv", "add a column of users"),
    ],
)
def test_files_that_lack_a_column(name, message):
    with pytest.raises(FileError, match=message):
        fk.read_ratings(TRAPS / name)


@pytest.mark.parametrize(
    ("name", "options", "note", "count", "rating"),
    [
        ("item_first.csv", {}, "user=2 and item=1", 6, ("B000000001", "AUSERONE11", 5)),
        (
            "guest_orders.csv",
            {"item": "StockCode", "duplicates": "mean"},
            "1 line with no user",
            4,
            (100, "A1", 5),
        ),
    ],
)
def test_files_that_are_read_with_a_note(name, options, note, count, rating):
    with pytest.warns(FileWarning, match=note):
        found = triples(fk.read_ratings(TRAPS / name, **options))
    assert len(found) == count
    assert rating in found


def test_a_title_is_not_cut_at_its_comma():
    with pytest.raises(FileError, match=r"line 2: .*quotation marks"):
        read_titles(TRAPS / "titles_with_commas.csv", fk.read_ratings(TRAPS / "titled_ratings.csv").items)


@pytest.mark.parametrize(
    "values", [[0, 1, 0, 1, 0], [-1, 1, 1], [-1, 0, 0, 1], [0, 0, 1, 1, 2, 3, 4, 5], [-2, -1, 0, 0, 1, 2]]
)
def test_zeros_and_negatives_that_fit_their_scale(read, values):
    text = "user,item,rating\n" + "".join(f"{at},{at},{value}\n" for at, value in enumerate(values))
    assert read(text).matrix.data.tolist() == values


def test_our_own_csv_comes_back_with_the_same_labels(tmp_path):
    labels = np.array(["-aB3x", "=1+2", "@me", "'tis", "'=1", "-5", "'-5"], object)
    with (path := tmp_path / "out.csv").open("wb") as file, pytest.warns(FileWarning, match="apostrophe"):
        write_csv([fk.Table(user=labels, item=labels, score=np.ones(len(labels)))], file)
    assert b"'-aB3x" in path.read_bytes()
    assert triples(fk.read_ratings(path)) == {(label, label, 1) for label in labels}
    for side in read_pairs(path, ReadOptions()):
        assert side.distinct[side.codes].tolist() == labels.tolist()
    path.write_text("id,title\n'-Zq9,'=Up\n")
    assert read_titles(path, fk.read_ratings(TRAPS / "dashed_ids.csv").items) == {"-Zq9": "=Up"}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("7,whole milk,tea\n8\n9,tea,tea\n", {}),
        ("\n,7,whole milk,tea,\n,,,,\n,9,,tea,\n", {}),
        ('7 "whole milk"  tea \r\n9\ttea\r\n', {"separator": "space"}),
        ("user;items\n7;whole milk;tea\n9;tea", {"header": True}),
    ],
)
def test_lists(read, text, options):
    assert triples(read(text, layout="lists", **options)) == {
        (7, "whole milk", 1),
        (7, "tea", 1),
        (9, "tea", 1),
    }


def test_baskets_of_mostly_one_item(read):
    ratings = read("whole milk\n\ntea\nwhole milk,tea\n", layout="baskets")
    assert triples(ratings) == {(0, "whole milk", 1), (1, "tea", 1), (2, "whole milk", 1), (2, "tea", 1)}
    with pytest.raises(FileError, match="header=True"):
        read("Item 1,Item 2\ntea,jam\n", layout="baskets")


@pytest.mark.parametrize(
    "text", ["0,11,12,13,14,15\n1,2,4\n2,1,3,4\n", "ann,a,b\nbob,a\n", "a,b,c\nb,c,\na,c,\n", "1,2\n2,5,6\n"]
)
def test_lists_are_never_guessed(read, text):
    with pytest.raises(FileError, match='layout="lists"'):
        read(text)


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_only_text_loses_the_guarding_apostrophe(tmp_path, layout):
    frame = pd.DataFrame({"user": ["'-x", "-x", "y"], "item": ["a", "b", "a"], "rating": [1, 2, 3]})
    frame = (
        frame
        if layout == "long"
        else frame.pivot(index="user", columns="item", values="rating").reset_index()
    )
    frame.to_parquet(tmp_path / "r.parquet")
    assert sorted(fk.read_ratings(tmp_path / "r.parquet").users) == ["'-x", "-x", "y"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("short", [[0], [0, 1, 150], [120, 121], [199]])
def test_a_few_short_lines_keep_their_places_on_the_quick_path(ending, short):
    lines = [f'"u,{row}",i' if row in short else "" if row == 110 else f"u{row},i,4" for row in range(200)]
    prepared = delimited._prepare(ending.join(lines).encode(), ReadOptions(), share=0.5)
    quick, strict = (
        delimited._split_regular(prepared),
        delimited._as_columns(delimited._split(prepared, ReadOptions())),
    )
    for ours, theirs in zip(quick.columns, strict, strict=True):
        assert np.delete(ours.to_pylist(), 110).tolist() == np.delete(theirs.to_pylist(), 110).tolist()
