"""Imputing a table of numbers, text, categories and booleans."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.data.ties import scramble

GAPS = {
    "height": [1.0, 1.25, None, 9.0, 9.5, 9.25],
    "rooms": [2, None, 2, 7, 7, 7],
    "floor": [1, 1, 1, 4, None, 5],
    "town": ["Ayr", "Ayr", "Ayr", None, "Ely", "Ely"],
    "let": [None, True, True, False, False, False],
    "serial": [2**60 + 1] * 6,
    "notes": [None] * 6,
}
FILLED = GAPS | {
    "height": [1.0, 1.25, 1.125, 9.0, 9.5, 9.25],
    "rooms": [2, 2, 2, 7, 7, 7],
    "floor": [1, 1, 1, 4, 4.5, 5],
    "town": ["Ayr"] * 3 + ["Ely"] * 3,
    "let": [True] * 3 + [False] * 3,
}


@pytest.mark.parametrize(
    "town", ["string", "category", object, pd.CategoricalDtype(["Ely", "Rye", "Ayr"], ordered=True)], ids=str
)
def test_pandas_keeps_its_dtypes(town):
    def frame(table, floor):
        dtypes = {"height": "float32", "rooms": "Int8", "floor": floor, "town": town, "let": "boolean"}
        return pd.DataFrame(table, index=list("aabcde")).astype(dtypes)

    X = frame(GAPS, "Int64")
    pd.testing.assert_frame_equal(fk.impute(X, k=2), frame(FILLED, "Float64"))
    pd.testing.assert_frame_equal(X, frame(GAPS, "Int64"))


def test_pandas_backed_by_arrow_or_by_objects():
    for convert in (
        lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
        lambda table: pd.DataFrame(table, dtype=object),
    ):
        pd.testing.assert_frame_equal(fk.impute(convert(GAPS), k=2), convert(FILLED))


@pytest.mark.parametrize("town", [pl.String, pl.Categorical, pl.Enum(["Ely", "Rye", "Ayr"])], ids=str)
def test_polars_keeps_its_dtypes(town):
    X, expected = (
        pl.DataFrame(table, strict=False).cast({"height": pl.Float32, "rooms": pl.Int8, "town": town})
        for table in (GAPS, FILLED)
    )
    filled = fk.impute(X, k=2)
    assert filled.schema == expected.schema
    assert filled.rows() == expected.rows()


@pytest.mark.parametrize(
    "town", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())], ids=str
)
def test_arrow_keeps_its_dtypes(town):
    X, expected = (
        pa.table(
            {**table, "rooms": pa.array(table["rooms"], pa.int8()), "town": pa.array(table["town"], town)}
        )
        for table in (GAPS, FILLED)
    )
    filled = fk.impute(X, k=2)
    assert filled.schema == expected.schema
    assert filled.to_pydict() == expected.to_pydict()


@pytest.mark.parametrize("weights", ["uniform", "distance", "similarity"])
def test_votes_and_means_follow_the_oracle(weights):
    rng, w = np.random.default_rng(0), [1, 2, 1, 0.5]
    values = np.column_stack([rng.normal(size=(120, 3)), rng.integers(0, 4, 120)])
    values[:, 2:][rng.random((120, 2)) < 0.25] = np.nan
    filled = fk.impute(pd.DataFrame(values).astype({3: "category"}), k=4, weights=weights, w=w).to_numpy(
        float
    )
    # Four marks of which two differ weigh as one category does.
    marks = np.where(np.isnan(values[:, 3:]), np.nan, values[:, 3:] == np.arange(4))
    distances = (
        reference.pairwise_distances(np.hstack([values[:, :3], marks]), metric="hamming", w=[0] * 3 + [1] * 4)
        * 2
    )
    terms = np.abs(values[:, None, :3] - values[:, :3]) / (np.nanmax(values, 0) - np.nanmin(values, 0))[:3]
    terms = np.dstack([terms, distances])
    distances = np.nansum(terms * w, axis=2) / (~np.isnan(terms) * w).sum(axis=2)
    for row, column in zip(*np.nonzero(np.isnan(values)), strict=True):
        donors = [each for each in np.argsort(distances[row]) if not np.isnan(values[each, column])][:4]
        near, lent = distances[row, donors], values[donors, column]
        votes = {"uniform": np.ones(4), "distance": 1 / near, "similarity": 1 - near}[weights]
        winner = lent[np.argmax([votes[lent == each].sum() for each in lent])]
        assert filled[row, column] == pytest.approx(
            winner if column == 3 else np.average(lent, weights=votes)
        )


def test_a_row_without_donors_gets_the_commonest_category():
    assert fk.impute(pd.DataFrame({"town": ["Ayr", "Ely", None, "Ely"]}), k=5)["town"][2] == "Ely"


def test_an_even_vote_goes_to_the_nearer_donor_and_then_by_the_scramble():
    towns = ["Ayr", "Ely", "Rye", None]
    assert fk.impute(pd.DataFrame({"x": [0, 5, 9, 6], "town": towns}), k=3)["town"][3] == "Ely"
    first = next(row for row in scramble(4)[0] if row != 3)
    assert fk.impute(pd.DataFrame({"x": [1] * 4, "town": towns}), k=3)["town"][3] == towns[first]


def test_a_metric_that_cannot_compare_categories_is_refused():
    with pytest.raises(TypeError, match="gower"):
        fk.impute(pd.DataFrame(GAPS), metric="euclidean")
