"""Logs of events: repeats, words, times, and a file a day."""

import gzip
import json
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastknn as fk
from fastknn.io import FileError, FileWarning

from .helpers import triples
from .test_traps import TRAPS

WORTH = {"view": 1, "addtocart": 3, "transaction": 5}


def timed(*times, header="time"):
    """A log in which one pair is rated 1, 2, 3 and so on at these times."""
    return f"user,item,rating,{header}\n" + "".join(
        f'u,a,{at + 1},"{time}"\n' for at, time in enumerate(times)
    )


@pytest.mark.parametrize(("rule", "a", "b"), [("sum", 5, 2), ("count", 2, 2), ("max", 3, 1), ("last", 3, 1)])
def test_repeats(rule, a, b):
    path, expected = TRAPS / "repeat_purchases.csv", {(1, "a", a), (1, "b", b), (2, "a", 1), (2, "c", 1)}
    assert triples(fk.read_ratings(path, duplicates=rule)) == expected
    assert (
        triples(fk.Ratings.from_frame(pd.read_csv(path), "user", "item", "quantity", duplicates=rule))
        == expected
    )


@pytest.mark.parametrize("rule", ["sum", "count", "max", "mean", "last"])
@pytest.mark.parametrize("whole", [False, True])
def test_repeats_and_times_agree_with_pandas(rule, whole):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {"u": rng.integers(9, size=300), "i": rng.integers(20, size=300), "t": rng.integers(40, size=300)}
    )
    log["v"] = np.where(rng.random(300) < 0.1, np.nan, (rng.random(300) * 4).round(0 if whole else 9))
    ratings = fk.Ratings.from_frame(log, "u", "i", "v", duplicates=rule, time="t")
    pairs = log.dropna().sort_values("t", kind="stable").groupby(["u", "i"])
    np.testing.assert_allclose(ratings.matrix.data, pairs.v.agg(rule))
    np.testing.assert_array_equal(ratings.times, pairs.t.agg("max" if rule == "last" else "min"))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ratings)).times, ratings.times)


def test_other_layouts_add_up_too(read):
    assert triples(read("Ana,tea,tea,jam\n", layout="lists", duplicates="count")) == {
        ("Ana", "tea", 2),
        ("Ana", "jam", 1),
    }
    wide = "Name,Up,Cars\nAna,4,\nAna,3,2\n"
    assert triples(read(wide, layout="wide", duplicates="sum")) == {("Ana", "Up", 7), ("Ana", "Cars", 2)}


def test_words_for_events():
    expected = {(11, 501, 1), (11, 502, 1), (12, 501, 1), (12, 503, 8), (13, 502, 6)}
    assert triples(fk.read_ratings(TRAPS / "events.csv", values=WORTH, duplicates="sum")) == expected
    for frame in pd.read_csv(TRAPS / "events.csv"), pl.read_csv(TRAPS / "events.csv"):
        found = fk.Ratings.from_frame(frame, "visitorid", "itemid", "event", values=WORTH, duplicates="sum")
        assert triples(found) == expected
    with pytest.raises(ValueError, match="'addtocart', at position 3 of column 'event', has no value"):
        fk.Ratings.from_frame(frame, "visitorid", "itemid", "event", values={"view": 1})


@pytest.mark.parametrize("header", ["", "user,item,what\n", "user,item,rating\n"])
def test_words_in_any_case_and_left_out(read, header):
    text = header + "1,7,View\n1,8, buy\n2,7,remove\n2,8,view\n2,9,\n"
    found = read(text, values={"view": 1, "buy": 5, "remove": np.nan})
    assert triples(found) == {(1, 7, 1), (1, 8, 5), (2, 8, 1)}


def test_an_event_without_a_value():
    with pytest.raises(FileError, match=r"line 5: 'addtocart'.*no value, nor has 'transaction'. Add values="):
        fk.read_ratings(TRAPS / "events.csv", values={"view": 1})
    with pytest.raises(FileError, match=r"line 2: 'view'.*values="):
        fk.read_ratings(TRAPS / "events.csv", rating="event")


def test_a_negative_count(read):
    text = "user,item,quantity\n1,a,3\n1,a,-2\n"
    with pytest.raises(FileError, match=r"line 3: '-2' in column 'quantity' is a negative count.*negatives="):
        read(text, duplicates="sum")
    assert triples(read(text, duplicates="sum", negatives="drop")) == {(1, "a", 3)}
    assert triples(read(text, duplicates="sum", negatives="keep")) == {(1, "a", 1)}
    with pytest.raises(ValueError, match="position 1 of the values, is a negative count"):
        fk.Ratings.from_triples([1, 1], [1, 1], [3, -2], duplicates="sum")


@pytest.mark.parametrize(
    "times",
    [
        (10, 9, 2),
        (1700000000.5, 1700000000.25, 1600000000),
        ("2024-02-01", "2024-01-31 23:00", "2023-12-01T10:00:00.5"),
        ("2024-01-01T10:00:00Z", "2024-01-01T11:00:00+02:00", "2024-01-01 08:00:00 UTC"),
        ("01/02/2024", "13/01/2024", "2.1.2024"),
        ("2024-01-01 10:00:01 UTC", "2024-01-01 10:00:00 UTC", "2023-01-01 11:00:00 UTC"),
        ("2/1/2024 1:05 PM", "2/1/2024 12:30 PM", "1/13/2024 9:00 AM"),
        ("Feb 1, 2024", "3 January 2024", "2023/12/5"),
    ],
)
def test_last_is_the_latest(read, times):
    assert triples(read(timed(*times), duplicates="last")) == {("u", "a", 1)}
    assert triples(read(timed(*times), duplicates="last", time="none")) == {("u", "a", 3)}


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("01/01/2024", "01/02/2024"), "line 3: '01/02/2024'.*more than one date.*time_format="),
        (("13/01/2024", "14/01/2024", "01/13/2024"), "line 4: '01/13/2024'.*not a time"),
        (("01/01/2024 9:00", "01/02/2024 9:00"), "line 3: '01/02/2024 9:00'.*more than one date"),
        (("13/01/2024 9:00", "13/01/2024 25:00"), "line 3: '13/01/2024 25:00'.*not a time"),
        (("2024-01-01", "soon"), "line 3: 'soon'.*not a time"),
        (("2024-01-01", "2024-02-30"), "line 3: '2024-02-30'"),
        (("2024-01-01", ""), "line 3: ''.*no time"),
        ((5, 6, "x"), "line 4: 'x'.*not a number"),
        ((1700000000, 1700000001, 1700000000000), "line 4: .*another unit"),
        (("2024-01-01 10:00Z", "2024-01-01 10:00"), "line 3: .*no time zone"),
    ],
)
def test_a_bad_time_stops_only_the_jobs_that_use_it(read, times, message):
    ratings = read(timed(*times), duplicates="max")
    assert triples(ratings) == {("u", "a", len(times))}
    with pytest.raises(FileError, match=f"ratings.csv: {message}"):
        _ = ratings.times
    for options in {"duplicates": "last"}, {"duplicates": "max", "time": "time"}:
        with pytest.raises(FileError, match=message):
            read(timed(*times), **options)


def test_last_reads_only_the_times_that_decide(read):
    assert len(read(timed(2, 1) + "v,a,3,soon\nv,a,3,\n", duplicates="last")) == 2
    # The other line shows that days come first.
    assert ("u", "a", 1) in triples(
        read(timed("01/03/2024", "02/01/2024") + "v,a,3,25/01/2024\n", duplicates="last")
    )


def test_a_time_format_and_a_time_column(read):
    text = timed("01/02/2024", "02/01/2024", header="when")
    for form, latest in ("%d/%m/%Y", 1), ("%m/%d/%Y", 2):
        assert triples(read(text, duplicates="last", time="when", time_format=form)) == {("u", "a", latest)}
    assert read(text, duplicates="last").times is None


def test_where_times_are_found(read):
    assert read("1\t7\t4\t881250949\n1\t8\t3\t881250000\n").times.tolist() == [881250949, 881250000]
    both = read("user,item,rating,time,date\n1,7,4,18:30,2024-01-31\n")
    assert both.times[0] == np.datetime64("2024-01-31T18:30")
    with pytest.raises(FileError, match="'created_at', 'updated_at' holds the times"):
        _ = read("user,item,rating,created_at,updated_at\n1,7,4,2024-01-01,2024-01-02\n").times


def test_rival_columns_of_times_are_named_by_their_positions(read):
    with pytest.raises(FileError, match="columns 3, 4 holds the times"), pytest.warns(FileWarning):
        _ = read("a,x,2024-01-01,2024-02-09\na,y,2024-01-02,2024-02-08\nb,x,2024-01-03,2024-02-07\n").times


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_has_its_times_found_as_a_file_has(library):
    log = {
        "user": [1, 1],
        "item": [7, 7],
        "rating": [4, 2],
        "time": ["18:30", "9:00"],
        "date": ["31/01/2024"] * 2,
    }
    ratings = fk.Ratings.from_frame(library(log), duplicates="last")
    assert (ratings.matrix.data[0], ratings.times[0]) == (4, np.datetime64("2024-01-31T18:30"))
    assert fk.Ratings.from_frame(library(log), duplicates="last", time="none").matrix.data[0] == 2


def test_a_later_change_to_a_frame_does_not_reach_its_ratings():
    frame = pd.DataFrame({"user": [1, 2], "item": [7, 7], "rating": [4.0, 2.0], "timestamp": [5, 6]})
    ratings = fk.Ratings.from_frame(frame)
    frame.loc[0, ["rating", "timestamp"]] = np.nan, 9
    assert (ratings.matrix.data.tolist(), ratings.times.tolist()) == ([4, 2], [5, 6])


def test_times_of_a_frame():
    moments = pd.to_datetime(["2024-01-01 12:00", "2024-01-01 11:00"]).tz_localize("Asia/Tokyo")
    frame = pd.DataFrame({"userId": 1, "movieId": 1, "rating": [4, 2], "at": moments})
    for each in frame, pl.from_pandas(frame), frame.astype({"at": str}):
        ratings = fk.Ratings.from_frame(each, time="at", duplicates="last")
        assert (ratings.matrix.data[0], ratings.times[0]) == (4, np.datetime64("2024-01-01T03:00"))
    with pytest.raises(ValueError, match="position 1 of column 'at', is no time"):
        fk.Ratings.from_frame(frame.assign(at=[moments[0], pd.NaT]), time="at")


def test_json_lines(read):
    assert triples(fk.read_ratings(TRAPS / "reviews.jsonl")) == {
        ("A1", "B1", 5),
        ("A2", "B1", 3),
        ("A2", "B2", 4),
    }
    nested = json.dumps(
        {"user": {"id": "007"}, "item": 1, "tags": ["x"], "rating": 4, "ts": "2024-01-31 10:00:00"}
    )
    for content in gzip.compress(nested.encode()), f"\n{nested}\r\n\r\n".encode("utf-16"):
        assert triples(read(content)) == {("007", 1, 4)}
        assert read(content).times[0] == np.datetime64("2024-01-31T10:00")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"user": 2, "item": 1, "rating": 4', "line 3: it does not fit JSON Lines"),
        ('{"user": "x", "item": 1, "rating": 4}', "line 3: .*changed from number to string"),
        ('{"user": 18446744073709551615, "item": 1, "rating": 4}', "line 3: .*too long"),
    ],
)
def test_bad_json_lines(read, line, message):
    with pytest.raises(FileError, match=message):
        read(f'{{"user": 1, "item": 1, "rating": 4}}\n\n{line}\n')


@pytest.mark.parametrize("plain_lines", [0, 40_000])
def test_json_lines_with_ever_new_keys(read, plain_lines):
    late = "".join(f'{{"cart": {{"k{key}": 1}}}}\n' for key in range(5000))
    with pytest.raises(FileError, match="same keys"):
        read('{"user": 1, "item": 1, "rating": 3}\n' * plain_lines + late)


def test_json_lines_of_several_blocks(read):
    early = [{"user": user, "item": "x", "rating": 4} for user in range(6000)]
    late = {"rating": 4.5, "user": 0, "item": "2024-01-31", "at": {"day": "2024-01-31"}}
    text = "".join(json.dumps(row) + "\n" for row in [*early, late])
    assert triples(read(text)) == {(user, "x", 4) for user in range(6000)} | {(0, "2024-01-31", 4.5)}
    with pytest.raises(FileError, match="line 6001: the key 'user' has changed from number to string"):
        read(text.replace('4.5, "user": 0', '4.5, "user": "a"'))


def test_dates_in_json_lines_stay_text(read, save):
    def lines(*times):
        rows = ({"user": 1, "item": {"id": "2024-01-30"}, "rating": len(time), "ts": time} for time in times)
        return "\n".join(map(json.dumps, rows))

    assert read(lines("2024-01-31")).items.tolist() == ["2024-01-30"]
    with pytest.raises(FileError, match="no time zone"):
        read(lines("2024-01-31T18:30:00+05:00", "2024-01-31T15:00:00"), duplicates="last")
    parts = [save(lines("2024-01-31T11:00:00.123Z"), "a"), save(lines("2024-01-31T10:00:00Z"), "b")]
    assert fk.read_ratings(parts, duplicates="last").matrix.data.tolist() == [24]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_file_a_day(tmp_path, ending):
    log = pd.read_csv(TRAPS / "events.csv").drop(columns="transactionid")
    paths = [tmp_path / f"{day}.{ending}" for day in range(2)]
    for path, part in zip(paths, [log[:4], log[4:][log.columns[::-1]]], strict=True):
        if ending == "jsonl":
            part.to_json(path, orient="records", lines=True)
        else:
            getattr(part, f"to_{ending.replace('xlsx', 'excel')}")(path, index=False)
    whole = fk.read_ratings(TRAPS / "events.csv", values=WORTH, duplicates="sum")
    for given in tmp_path, paths, tmp_path.glob("*"):
        found = fk.read_ratings(given, values=WORTH, duplicates="sum")
        assert (triples(found), found.times.tolist()) == (triples(whole), whole.times.tolist())
    with pytest.raises(
        FileError, match=rf"(line|row) {1 + (ending in ('csv', 'xlsx'))} of \S*1.{ending}: 'transaction'"
    ):
        fk.read_ratings(tmp_path, values={"view": 1, "addtocart": 3})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            "Monday\nuser,item,price\n1,2,3\n",
            r"line 2 of \S*b: .*differ in the columns 'quantity', 'price'. Give",
        ),
        ("1,2,3\n1,3,3\n", r"line 1 of \S*b: it has no header"),
        ('{"user": 1}', "JSON Lines. Give only files of one format"),
        ("user,item,quantity\n\n1,1,5\n", r"line 2 of \S*a and line 3 of \S*b: user 1 rated item 1 twice"),
        ('user,item,quantity\n1,"2,5\n', r"b: line 2: a quotation mark"),
    ],
)
def test_files_that_do_not_belong_together(save, second, message):
    with pytest.raises(FileError, match=message):
        fk.read_ratings([save("user,item,quantity\n1,1,3\n", "a"), save(second, "b")])


def test_quiet_days_and_files_given_twice(save, tmp_path):
    first = save("user,item,quantity\n1,1,3\n", "a.csv")
    with pytest.warns(FileWarning, match="more than once"):
        assert triples(fk.read_ratings([first, tmp_path], duplicates="sum")) == {(1, 1, 3)}
    with pytest.warns(FileWarning, match="with no rows"):
        assert len(fk.read_ratings([save("user,item,quantity\n", "b.csv"), first, save("", "c.csv")])) == 1


@pytest.mark.parametrize("name", ["part.{}.csv", "day={}/log.csv", "2024-{}-1.csv"])
def test_a_folder_is_read_in_natural_order(tmp_path, name):
    for day in 2, 9, 11:
        (path := tmp_path / name.format(day)).parent.mkdir(exist_ok=True)
        path.write_text(f"user,item,rating\n1,1,{day}\n")
    assert fk.read_ratings(tmp_path, duplicates="last").matrix.data.tolist() == [11]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_in_a_folder_are_followed_once(tmp_path):
    for place, user in ("logs", "Ana"), ("archive", "Eli"):
        (tmp_path / place).mkdir()
        (tmp_path / place / "a.csv").write_text(f"user,item,plays\n{user},Up,5\n")
    for link, target in {"logs/old": "archive", "logs/again": "archive", "archive/back": "logs"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert triples(fk.read_ratings(tmp_path / "logs", duplicates="sum")) == {
        ("Ana", "Up", 5),
        ("Eli", "Up", 5),
    }
    (tmp_path / "logs/unmounted").symlink_to(tmp_path / "gone")
    with pytest.raises(FileNotFoundError, match="unmounted"):
        fk.read_ratings(tmp_path / "logs")


def test_baskets_are_numbered_on(save):
    paths = [save("what\ntea,jam\n", "a"), save("what\ntea\n", "b")]
    assert triples(fk.read_ratings(paths, layout="baskets", header=True)) == {
        (0, "tea", 1),
        (0, "jam", 1),
        (1, "tea", 1),
    }
