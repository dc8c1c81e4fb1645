"""Telling long tables from wide ones, and finding their columns."""

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn.io import FileError, FileWarning

from .helpers import TRIPLES, WIDE, triples

NAMED = {("Ana", "Up", 4), ("Ana", "Cars", 3), ("Eli", "Up", 5)}
NUMBERED = {(1, 10, 4), (1, 20, 3), (2, 10, 5)}
ONES = {(user, item, 1) for user, item, _ in NUMBERED}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kunde,wein,urteil|Ana,Up,4|Ana,Cars,3|Eli,Up,5", NAMED),
        ("Name,Film,Stars|Ana,Up,4|Ana,Cars,3|Eli,Up,5", NAMED),
        ("a,b,c|1,10,4|1,20,3|2,10,5", NUMBERED),
        ("1,10,4|1,20,3|2,10,5", NUMBERED),
        ("1 10 4 881250949|1 20 3 881250950|2 10 5 881250951", NUMBERED),
        ("# user item rating|1 10 4|1 20 3|2 10 5", NUMBERED),
        ("# rating item user|4 10 1|3 20 1|5 10 2", NUMBERED),
        ('"user" "item" "rating"|"1" 1 10 4|"2" 1 20 3|"3" 2 10 5', NUMBERED),
        ("title,movieId,id,userId,score,rating|a,10,7,1,9,4|b,20,8,1,9,3|a,10,9,2,9,5", NUMBERED),
        ("customer_no,product code,rating|1,10,4|1,20,3|2,10,5", NUMBERED),
        (",kunde,wein,urteil|0,Ana,Up,4|1,Ana,Cars,3|2,Eli,Up,5", NAMED),
        ("user_id,wine_id,rating,price|1,10,4,9|1,20,3,9|2,10,5,8", NUMBERED),
        ("user,item|1,10|1,20|2,10|2,10", ONES),
        ("1,10|1,20|2,10", ONES),
        ("Name,Up,Cars|Ana,4,3|Eli,5,", NAMED),
        ("Name,Up,Cars|Ana,4,3|Eli,5", NAMED),
        ("Movie,Ana,Eli|Up,4,5|Cars,3,", NAMED),
        ("Pixar,,|,Up,Cars|Ana,4,3|Eli,5,", NAMED),
        ("     Up  Cars|Ana   4     3|Eli   5   NaN", NAMED),
        ("Film club,,|12/03/2024,,|,,|Name,Up,Cars|Ana,4,3|Eli,5,", NAMED),
        ("2024,,|Name,Up,Cars|Ana,4,3|Eli,5,", NAMED),
        ("Season,2024|Name,Up,Cars|Ana,4,3|Eli,5,", NAMED),
        (
            "Name,Total Recall,Up|Ana,4,3|Eli,5,",
            {("Ana", "Total Recall", 4), ("Ana", "Up", 3), ("Eli", "Total Recall", 5)},
        ),
        ("userId,10,20|1,4,3|2,5,", NUMBERED),
        (",10,20|1,4,3|2,5,", NUMBERED),
        ("Gast,10,20|Ana,4,3|Eli,5,", {("Ana", 10, 4), ("Ana", 20, 3), ("Eli", 10, 5)}),
        ("User,Game,Time,Up|Ana,4,3,|Eli,,,5", {("Ana", "Game", 4), ("Ana", "Time", 3), ("Eli", "Up", 5)}),
        ("Up,Cars,Coco|4,3,|2,,5", {(0, "Up", 4), (0, "Cars", 3), (1, "Up", 2), (1, "Coco", 5)}),
        ("Ana,4,,3,|Eli,,5,,1", {("Ana", 0, 4), ("Ana", 2, 3), ("Eli", 1, 5), ("Eli", 3, 1)}),
        (",4.5,,3|2,,,1", {(0, 1, 4.5), (0, 3, 3), (1, 0, 2), (1, 3, 1)}),
    ],
)
def test_layouts_that_need_no_option(read, text, expected):
    assert triples(read(text.replace("|", "\n"))) == expected


@pytest.mark.parametrize(
    ("text", "named", "options", "rating"),
    [
        ("1,2,3|4,5,1|2,2,5", "layout=", {"layout": "wide"}, (1, 1, 5)),
        ("1,2,3|4,5,1|2,2,5", "layout=", {"layout": "long"}, (4, 5, 1)),
        (
            "Name,Up,Cars|Ana,4,3|Ana,5,2|Eli,3,3",
            "layout=",
            {"layout": "long", "item": 2, "rating": 3},
            ("Eli", 3, 3),
        ),
        ("0,1,10,4|1,1,20,3|2,2,10,5", "layout=", {"user": 2, "item": 3, "rating": 4}, (1, 20, 3)),
        ("kunde,urteil,wein|Ana,4,Up|Ana,3,Cars", "rating=", {"rating": 2}, ("Ana", "Up", 4)),
        ("kunde,wein|Ana,Up|Ana,Cars", "header=True", {"header": True, "user": 1}, ("Ana", "Up", 1)),
        ("user,item,price|1,10,9|1,20,8", "rating=", {"rating": "price"}, (1, 10, 9)),
        ("user,item,OrderNo|1,10,9|1,20,8", "rating=", {"rating": "none"}, (1, 10, 1)),
        ("user,item,bought|1,10,|1,20,8", "rating=", {"rating": "none"}, (1, 10, 1)),
        ("Name,Up,Cars,Coco|Ana,0,0,5|Eli,0,4,0", "na_values=0", {"na_values": ""}, ("Ana", "Up", 0)),
        ("Name,Up,Cars,Coco|Ana,0,0,1|Eli,0,1,0", "na_values=0", {"na_values": 0}, ("Eli", "Cars", 1)),
        ("user,item,rating|,1,4|,2,3|7,1,5", 'user="user"', {"user": 1}, (7, 1, 5)),
        (
            "Name,Up,Cars|Ana,4,x|Eli,5,unseen|Bo,1,skip|Cy,3,2",
            "na_values=",
            {"na_values": ["x", "unseen", "skip"]},
            ("Cy", "Cars", 2),
        ),
        ("Name,Up,Cars|Ana,4,x|Eli,5,x|Bo,1,2", "'x'.*na_values=", {"na_values": "x"}, ("Bo", "Cars", 2)),
        ("user,item,taste,price|1,10,4,9|1,20,3,8", "rating=", {"rating": "Taste"}, (1, 10, 4)),
        ("user,item,liked|1,10,no|1,20,yes", "rating=", {"rating": "none"}, (1, 20, 1)),
        ("a,b,c,rating|1,7,10,4|1,7,20,3", "user=.*item=", {"user": "a", "item": "c"}, (1, 20, 3)),
        ("user,book,film,rating|1,7,10,4|1,7,20,3", "item=", {"item": "film"}, (1, 20, 3)),
        ("1,2,3,4,5|5,3,,4,1|2,,3,1,1", "header=", {"header": False}, (0, 4, 5)),
        ("1,2,3,4,5|5,3,,4,1|2,,3,1,1", "header=", {"header": True}, (0, 1, 5)),
    ],
)
@pytest.mark.filterwarnings("ignore:Left out")
def test_an_unclear_layout_names_the_option_that_settles_it(read, text, named, options, rating):
    with pytest.raises(FileError, match=named):
        read(text.replace("|", "\n"))
    assert rating in triples(read(text.replace("|", "\n"), **options))


@pytest.mark.parametrize(
    ("text", "note", "expected"),
    [
        ("user,item,timestamp|1,10,881250949|1,20,881250950|2,10,881250951", "rating of 1", ONES),
        ("1,10,881250949|1,20,881250950|2,10,881250951", "rating of 1", ONES),
        ("Name,Up,Cars,Remarks|Ana,4,3,fun|Eli,5,,", "left out: 'Remarks'", NAMED),
        ("Film,Year,Ana,Eli|Up,2009,4,5|Cars,2006,3,", "left out: 'Year'", NAMED),
        (
            "ID,Start time,Email,Name,Up,Cars|1,3/1/26 9:00,anon,Ana,4,3|2,3/1/26 9:05,anon,Eli,5,",
            "'ID'",
            NAMED,
        ),
        ("Name,Up,Cars|Ana,4,3|Eli,5,|Total,9,3", "'Total' sums up", NAMED),
        ("Name,Up,Cars,Average|Ana,4,3,3.5|Eli,5,,5", "'Average' sums up", NAMED),
        ("Name,Up,Cars,Mean|Ana,4,3,3.5|Eli,5,,5|Mean,4.5,3,4", "'Mean' sums up", NAMED),
        ("Name,Up,Cars|Average,4.5,3|Ana,4,3|Eli,5,", "'Average' sums up", NAMED),
        ("Name,Average,Up,Cars|Ana,3.5,4,3|Eli,5,5,", "'Average' sums up", NAMED),
        ("Name,Up,Cars|Ana,4,3|Eli,5,|Club average,4.5,3", "'Club average' sums up", NAMED),
        ("Name,Up,Cars|Ana,4,3|Eli,5,|Total,9,3||Updated in March", "From line 6 on", NAMED),
        ("Name,Up,Cars|Year,2009,2006|Ana,4,3|Eli,5,", "'Year' holds no ratings", NAMED),
        ("No.,Name,Up,Cars|1,Ana,4,3|2,Eli,5,", "left out: 'No.'", NAMED),
        ("Card,Name,Up,Cars|417,Ana,4,3|52,Eli,5,", "left out: 'Card'", NAMED),
        ("user,film,year|1,10,2009|1,20,2006|2,10,2009", "rating of 1", ONES),
        ("user,item,order_id|1,10,7|1,20,8|2,10,9", "rating of 1", ONES),
        ("user,item,rating|1,10,4|,10,x|1,20,3|2, ,1|2,10,5", "2 lines with no user or item", NUMBERED),
        ("1,10,4|,10,2|1,20,3|2,10,5", "1 line with no user or item", NUMBERED),
        ("Name,Up,Cars|Ana,4,3|Eli,5,|,9,3", "1 line with no user; the first is line 4", NAMED),
    ],
)
def test_what_is_left_out_is_reported(read, text, note, expected):
    with pytest.warns(FileWarning) as notes:
        assert triples(read(text.replace("|", "\n"))) == expected
    assert note in str(notes[0].message)


@pytest.mark.parametrize(
    ("text", "note", "kept"),
    [
        ("Name,Up,Cars|Ana,4,3|Eli,5,2|Sum,1,1", "'Sum' may sum up", ("Sum", "Up", 1)),
        ("Name,Shoe size,Up,Cars|Ana,38,4,3|Eli,44,5,2", "far larger", ("Ana", "Shoe size", 38)),
        ("Name,Up,Cars|Minutes,96,117|Ana,4,3|Eli,5,2", "line 2 .* far larger", ("Minutes", "Up", 96)),
        ("No,Up,Cars|1,4.5,3|2,5,2|3,1,1", "'No' may name the rows", (0, "No", 1)),
    ],
)
def test_doubtful_numbers_are_ratings_only_in_a_stated_wide_table(read, text, note, kept):
    with pytest.raises(FileError, match=f'{note}.*layout="wide"'):
        read(text.replace("|", "\n"))
    with pytest.warns(FileWarning, match=note):
        assert kept in triples(read(text.replace("|", "\n"), layout="wide"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("item,rating|Up,4|Cars,3", {}, "no column of users"),
        ("user,item,rating|Ana,Up,4", {"user": "who"}, "no single column 'who'.*'user', 'item', 'rating'"),
        ("user,item,rating|Ana,Up,4", {"user": 1, "item": 1}, "different columns"),
        ("Name,Up,,Cars|Ana,4,2,3|Eli,5,1,2", {}, "column 3 has ratings but no name"),
        ("Name,Up,Cars|Ana,4,3|,5,1|,2,2", {"layout": "wide"}, "line 3: the user is blank, as in 2 of 3"),
        ("Film,Director,Rating|Up,Docter,4|Soul,Docter,3|Cars,Lasseter,2", {}, "no column of users"),
        ("Film,Year,Mine|Up,2009,4|Soul,2020,3", {}, "only one user"),
        ("Name,Up,Cars|Ana,4,4/5|Eli,5,3 stars", {}, "line 2: '4/5' in column 'Cars'"),
        ("user,abba,stars|1,0,1|33,1,0|42,0,1", {}, 'holds the items.*layout="wide"'),
        ("Film 7:|10,4|20,3|30,4", {}, "line 1: 'Film 7:'"),
        ("104,4,2004-03-01|220,2,2005-01-09|318,5,2005-06-11", {}, "no user has two rows"),
        ("Name,Up,Cars|Ana,4,3|Eli,5,good|Bo,1,1", {}, "line 3: 'good' in column 'Cars'"),
        ("Name,Up,Cars|Ana,good,bad|Eli,bad,good", {"layout": "wide"}, "line 2: 'good' in column 'Up'"),
        ("Name  Up  Cars|Ana   4   3|Eli       5 |Bo    1   2", {}, "line 3: .* spaces do not show"),
        ("1 10 4 881250949|1 20 881250950|2 10 5 881250951", {}, "line 2: .* spaces do not show"),
        ("Name,Up,Cars|Ana,4,3|Eli,5,1|Name,Up,Cars|Bo,1,1", {}, "line 4: 'Up' in column 'Up'"),
        ("Name,Up,Cars|Ana,4,3", {"sheet": "One"}, "no sheets"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(left out|rating of 1)")
def test_errors(read, text, options, message):
    with pytest.raises(FileError, match=message):
        read(text.replace("|", "\n"), **options)


@pytest.mark.parametrize(
    "text", ["Student,Book,4|Student,Up,3|Eli,Up,5|Eli,Cars,1", "Ana,Up|Ana,Cars|Eli,Up|Reader,Game"]
)
def test_labels_that_are_called_like_columns(read, text):
    assert len(read(text.replace("|", "\n"))) == 4


def test_long_tables_are_sorted_and_wide_ones_keep_their_order(read):
    assert read("user,item,rating\n10,b,1\n9,a,2\n").users.tolist() == [9, 10]
    wide = read(WIDE)
    assert wide.users.tolist() == ["Ana", "Bjørn", "Chloé", "NA", "Eli"]
    assert wide.items.tolist() == ["Amélie", "Monsters, Inc.", "Up", "007", "WALL-E"]
    assert triples(wide) == TRIPLES


def test_namesakes_stay_apart_unless_merged_on_request(read):
    text = "Film,Chris,Chris (2),Chris\nUp,1,2,5\nCars,3,,\n"
    with pytest.warns(FileWarning, match="called 'Chris'.*'Chris \\(3\\)'.*duplicates="):
        assert read(text).users.tolist() == ["Chris", "Chris (2)", "Chris (3)"]
    assert ("Chris", "Up", 3) in triples(read(text, duplicates="mean"))


@pytest.mark.parametrize("options", [{}, {"na_values": 99}])
def test_a_column_of_counts(read, options):
    values = np.random.default_rng(0).integers(-20, 21, (30, 120)) / 2
    values[np.arange(120) >= np.arange(80, 110)[:, None]] = 99
    table = pd.DataFrame(np.column_stack([(values != 99).sum(axis=1), values]))
    with pytest.warns(FileWarning, match="counts each row's ratings"):
        ratings = read(table.to_csv(header=False, index=False), **options)
    assert triples(ratings) == {(*map(int, at), values[tuple(at)]) for at in np.argwhere(values != 99)}


@pytest.mark.filterwarnings("ignore:.*far larger")
def test_wrong_counts_do_not_hide_a_mark(read):
    with pytest.raises(FileError, match="na_values=99"):
        read("100,1.5,99,99,99,99,99\n" * 9)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", [(8, 6), (300, 12), (12, 300)])
@pytest.mark.parametrize("first_id", [0, 1, 100])
@pytest.mark.filterwarnings("ignore:.*If the items come first")
def test_whatever_pandas_writes_comes_back(read, shape, first_id, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(shape) < 0.6, rng.integers(1, 6, shape), np.nan)
    wide = pd.DataFrame(values, *(np.arange(side) + first_id for side in shape))
    long = wide.rename_axis(index="userId", columns="movieId").stack().dropna().reset_index(name="rating")
    expected = set(long.itertuples(index=False, name=None))
    shuffled = long.sample(frac=1, random_state=seed)
    for text in wide.to_csv(), long.to_csv(), shuffled.to_csv(index=False, header=False):
        assert triples(read(text)) == expected


def test_movielens_and_movietweetings(real_data):
    frame = pd.read_csv(real_data / "ml-latest-small/ratings.csv")
    expected = set(frame.iloc[:, :3].itertuples(index=False, name=None))
    assert triples(fk.read_ratings(real_data / "ml-latest-small/ratings.csv")) == expected
    tweets = fk.read_ratings(real_data / "movietweetings/ratings.dat")
    assert (tweets.shape, len(tweets)) == ((16_554, 10_506), 100_000)
    assert (2, "0104257", 8) in triples(tweets)


def test_jester(real_data):
    path = real_data / "jester/jester-data-1.csv.gz"
    with pytest.warns(FileWarning, match="99 marks a missing rating"):
        ratings = fk.read_ratings(path)
    values = pd.read_csv(path, header=None).to_numpy()[:, 1:]
    assert ratings.shape == (24_983, 100)
    assert np.array_equal(ratings.matrix.data, values[values != 99])
    assert (ratings.matrix.data == 0).any()


def test_gowalla(real_data):
    parts = [
        fk.read_ratings(real_data / f"gowalla/{part}.txt.gz", layout="lists") for part in ("train", "test")
    ]
    assert (parts[0].shape, sum(map(len, parts))) == ((29_858, 40_981), 1_027_370)


def test_zacharski(real_data):
    with pytest.warns(FileWarning, match="called 'Chris'"):
        ratings = fk.read_ratings(real_data / "zacharski/Movie_Ratings.csv", items_in_rows=True)
    assert ratings.shape == (25, 25)
    assert {("Chris", "Alien", 2), ("Chris (2)", "Alien", 4)} <= triples(ratings)
