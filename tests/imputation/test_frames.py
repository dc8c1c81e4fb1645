"""Frames under the blend: identifiers, dates, and what happens to known cells and dtypes."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastknn as fk

from .samples import curved, error, holed

LIBRARIES = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "pandas of arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}
in_each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=list(LIBRARIES))
OSLO = ZoneInfo("Europe/Oslo")
# For each kind of column, its value in two groups of rows, and its type.
KINDS = {
    "float32": (1.5, 9.25, pa.float32()),
    "int8": (-3, 7, pa.int8()),
    "boolean": (True, False, pa.bool_()),
    "text": ("Ayr", "Ely", pa.string()),
    "large text": ("Ayr", "Ely", pa.large_string()),
    "dictionary": ("Ayr", "Ely", pa.dictionary(pa.int32(), pa.string())),
    "ordered": ("low", "high", pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    "store_id": (17, 42, pa.int64()),
    "decimal": (Decimal("1.10"), Decimal("2.35"), pa.decimal128(10, 2)),
    "day": (date(2024, 1, 1), date(2024, 3, 1), pa.date32()),
    "moment": (datetime(2024, 1, 1, 9, 30), datetime(2024, 1, 2, 9, 45), pa.timestamp("ms")),
    "zoned": (
        datetime(2024, 1, 1, 9, tzinfo=OSLO),
        datetime(2024, 7, 1, 9, tzinfo=OSLO),
        pa.timestamp("us", "Europe/Oslo"),
    ),
    "duration": (timedelta(hours=1), timedelta(days=2), pa.duration("us")),
}


def cells(frame, name):
    column = frame[name]
    values = column.to_pylist() if isinstance(frame, pa.Table) else column.to_list()
    return [None if pd.isna(value) else value for value in values]


def dtype(frame, name):
    return frame[name].type if isinstance(frame, pa.Table) else frame[name].dtype


def two_groups(name, gaps=(3, 40)):
    first, second, kind = KINDS[name]
    values = [None if row in gaps else (first, second)[row >= 30] for row in range(60)]
    return pa.table({"x": np.repeat([0.0, 1.0], 30), name: pa.array(values, kind)})


@in_each_library
@pytest.mark.parametrize("name", KINDS)
def test_known_cells_stay_and_dtypes_stay_where_the_values_fit(convert, name):
    X, truth = convert(two_groups(name)), convert(two_groups(name, ()))
    before, plain, blended = cells(X, name), fk.impute(X, metric="gower"), fk.impute(X)
    assert cells(X, name) == before
    assert type(plain) is type(blended) is type(X)
    assert dtype(plain, name) == dtype(X, name)
    assert cells(plain, name) == cells(truth, name) or cells(plain, name) == pytest.approx(
        np.array(cells(truth, name), float)
    )
    found, expected = cells(blended, name), cells(truth, name)
    assert [value for value, known in zip(found, before, strict=True) if known is not None] == [
        value for value in before if value is not None
    ]
    assert dtype(blended, name) == dtype(X, name) or name == "int8"
    if name in ("float32", "int8", "decimal"):
        assert np.array(found, float) == pytest.approx(np.array(expected, float), abs=0.3)
    elif name in ("day", "moment", "zoned", "duration"):
        assert all(abs(found[row] - expected[row]) <= (expected[40] - expected[3]) / 30 for row in (3, 40))
    else:
        assert found == expected


@in_each_library
@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("is_typed", [True, False])
def test_a_new_row_gets_values_that_its_own_frame_lacks(convert, name, is_typed):
    new = pa.table({"x": [1.0], name: pa.nulls(1, KINDS[name][2] if is_typed else pa.null())})
    (found,) = cells(fk.Imputer(metric="gower").fit(convert(two_groups(name))).transform(convert(new)), name)
    expected = KINDS[name][1]
    if name == "zoned" and found.tzinfo is None:
        found = found.replace(tzinfo=UTC)
    if name == "day" and isinstance(found, datetime):
        found = found.date()
    assert float(found) == float(expected) if name == "decimal" else found == expected


def test_pandas_keeps_its_labels_and_its_own_dtypes():
    x = np.repeat([0.0, 1.0], 30)
    truth = pd.DataFrame(
        {
            "x": x,
            "count": x.astype(np.uint8),
            "flag": pd.array(x > 0, "boolean"),
            "text": pd.Series(np.where(x, "a", "b"), dtype=object),
            "sparse": pd.arrays.SparseArray(np.full(60, 2.5)),
            "same": pd.array([7] * 60, "Int16"),
        }
    )
    X = truth.copy()
    X.loc[[3, 40], ["flag", "text", "same"]] = None
    X["sparse"] = pd.arrays.SparseArray(np.where(np.arange(60) == 3, np.nan, 2.5))
    labels = {"index": list("ab" * 30), "columns": pd.Index(list("aabcde"), name="field")}
    X, truth = (each.set_axis(labels["index"]).set_axis(labels["columns"], axis=1) for each in (X, truth))
    pd.testing.assert_frame_equal(fk.impute(X), truth)


@in_each_library
def test_identifiers_inform_nothing_and_their_gaps_stay(convert):
    X = holed(curved(80, 3))
    numbers = {name: pa.array(column, from_pandas=True) for name, column in zip("abc", X.T, strict=True)}
    ids = {
        "email": [None] + [f"p{row}@x.org" for row in range(79)],
        "customerId": [*range(79), None],
        "order_no": [*np.arange(79.0), None],
        "key": [2**60 + row for row in range(80)],
    }
    table = convert(pa.table(numbers | ids))
    with pytest.warns(fk.UnfilledWarning, match="'email', 'customerId', 'order_no' stay") as caught:
        filled = fk.impute(table)
    assert [warning.filename for warning in caught] == [__file__]
    assert {name: cells(filled, name) for name in ids} == ids
    np.testing.assert_array_equal(np.transpose([cells(filled, name) for name in "abc"]), fk.impute(X))


@pytest.mark.parametrize("name", ["paid", "humid", "number_of_rooms", "price_index", "year"])
def test_other_whole_numbers_are_amounts(name):
    truth = pd.DataFrame({"x": np.arange(50.0), name: np.arange(50.0)})
    table = holed(truth[[name]]).join(truth[["x"]])
    assert error(fk.impute(table), truth, table) < 0.1


@in_each_library
@pytest.mark.parametrize("options", [{}, {"k": 1}, {"metric": "gower"}], ids=str)
def test_large_integers_never_change(convert, options):
    large = [2100000000000000001, 2100000000000000002, 2**63 - 1]
    table = pa.table({"n": [*large, None], "x": [1, None, 3, 3]})
    found = cells(fk.impute(convert(table), **options), "n")
    assert found[:3] == large
    assert large[0] - 256 <= found[3] <= 2**63


@pytest.mark.parametrize("options", [{}, {"k": 1}], ids=str)
def test_an_array_cannot_hold_large_integers(options):
    for X in [[2**53 + 1, 1], [None, 2]], np.ma.array([[2**53 + 1, 1], [0, 2]], mask=[[0, 0], [1, 0]]):
        with pytest.raises(ValueError, match=r"9007199254740993.*as a frame"):
            fk.impute(X, **options)
    assert fk.impute([[2**60, 1], [None, 2]], **options)[1, 0] == 2**60


def test_filled_dates_are_as_fine_as_the_known_ones():
    days = pd.Series(pd.date_range("2024-01-01", periods=40, freq="7D"))
    frame = pd.DataFrame({"x": np.arange(40.0), "day": days.mask(days.index == 20)})
    found = fk.impute(frame)["day"][20]
    assert found == found.normalize()
    assert abs(found - days[20]) <= timedelta(days=1)
    frame["day"] = pd.to_timedelta(frame.x.mask(days.index == 20) * 5, "us")
    assert abs(fk.impute(frame)["day"][20] - timedelta(microseconds=100)) <= timedelta(microseconds=1)


@in_each_library
def test_gower_takes_an_ordered_category_as_a_rank_and_a_date_as_a_number(convert):
    sizes = pa.DictionaryArray.from_arrays(pa.array([2, 0, 1], pa.int8()), ["S", "M", "L"], ordered=True)
    table = convert(pa.table({"size": sizes, "day": [date(2024, 1, 1), date(2024, 1, 5), None]}))
    if isinstance(table, pl.DataFrame):
        table = table.cast({"size": pl.Enum(["S", "M", "L"])})
    assert fk.pairwise_distances(table, metric="gower")[0].tolist() == [0, 1, 0.5]
    queries = [["M", datetime(2024, 1, 2)], ["XL", np.datetime64("2024-01-01")]]
    assert fk.pairwise_distances(queries, table, metric="gower").tolist() == [[0.375, 0.625, 0], [0.5, 1, 1]]
    assert fk.pairwise_distances(table, metric="hamming")[0].tolist() == [0, 1, 1]


def test_arrows_views_of_text():
    table = pa.table({"x": range(4), "town": pa.array(["Ayr", "Ayr", None, "Ayr"], pa.string_view())})
    assert fk.impute(table)["town"] == pa.chunked_array([["Ayr"] * 4], pa.string_view())
