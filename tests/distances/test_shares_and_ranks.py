"""What is particular to Hamming, Jaccard, Bray–Curtis, Gower and Spearman."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import fastknn as fk
from fastknn.runtime import tuning
from fastknn.runtime.tuning import forced
from fastknn.search.strategies.ranks import MOST_SHARED

from .helpers import (
    N,
    assert_changes_nothing,
    assert_same,
    awkward,
    check_both,
    check_matrix,
    check_neighbors,
    floats,
    stars,
    to_sparse,
)

TABLE = {
    "size": [1.0, 3.0, None, 5.0],
    "colour": ["red", "blue", "red", None],
    "sold": [True, None, False, True],
}
GOWER = [[0, 0.75, 0.5, 0.5], [0.75, 0, 1, 0.5], [0.5, 1, 0, 1], [0.5, 0.5, 1, 0]]
FRAMES = {
    "pandas": pd.DataFrame,
    "objects": lambda table: pd.DataFrame(table, dtype=object),
    "nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "backed by Arrow": lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda table: pd.DataFrame(table).astype({"colour": "category"}),
    "polars": pl.DataFrame,
    "polars categorical": lambda table: pl.DataFrame(table).cast({"colour": pl.Categorical}),
    "arrow": pa.table,
    "dictionary": lambda table: pa.table({**table, "colour": pa.array(table["colour"]).dictionary_encode()}),
}


@pytest.mark.parametrize("name", ["hamming", "jaccard", "braycurtis"])
def test_complete_data_matches_scipy(name):
    X = np.round(floats(40, 14, gaps=0) / 2) * 1.1
    X[3] = X[4] = 0
    X[5] = -X[6]
    assert_allclose(fk.pairwise_distances(X, metric=name), cdist(X, X, name), rtol=1e-10)


@pytest.mark.parametrize("name", ["hamming", "jaccard"])
def test_booleans_are_compared_as_bits(name, chosen):
    Y = floats(500, 200, gaps=0) > 2
    assert_allclose(fk.kneighbors(Y[:9], Y, metric=name).distances, np.sort(cdist(Y[:9], Y, name))[:, :10])
    assert chosen == ["bits"]


@pytest.mark.parametrize(
    ("engine", "name"), [("scatter", "jaccard"), ("panel", "braycurtis"), ("scatter", "gower")]
)
def test_sparse_sets_with_empty_ones_among_them(engine, name):
    X = stars(150, 40, gaps=0.95)
    with forced(strategy=engine):
        check_neighbors(to_sparse(X), k=7, metric=name, missing="zero")


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_gower_reads_text_categories_and_booleans(make):
    assert_array_equal(fk.pairwise_distances(make(TABLE), metric="gower"), GOWER)
    queries = make({"sold": [True, True], "colour": ["green", "blue"], "size": [100.0, 2.0]})
    expected = [[2 / 3, 1, 1, 1 / 2], [5 / 12, 1 / 8, 1, 3 / 8]]
    assert_allclose(fk.Index(make(TABLE), metric="gower").distances(queries), expected)
    assert_allclose(fk.pairwise_distances(queries, pd.DataFrame(TABLE), metric="gower"), expected)


def test_a_mixed_query_may_be_a_list_or_a_series():
    index = fk.Index(pd.DataFrame(TABLE), metric="gower")
    assert_array_equal(index.distances([3, "blue", None]), GOWER[1:2])
    assert_array_equal(index.distances(pd.Series({"colour": "blue", "size": 3})), GOWER[1:2])
    assert_array_equal(index.distances(pd.DataFrame(TABLE).to_numpy()), GOWER)
    with pytest.raises(TypeError, match="'size' of X holds text"):
        index.distances(pd.Series({"size": "large"}))
    with pytest.raises(TypeError, match="sparse"):
        index.distances(sparse.csr_array([[1.0, 1, 1]]))


def test_numbered_categories_are_not_numbers():
    frame = pd.DataFrame({"zip": pd.Categorical([10, 11, 99])})
    for name in "gower", "hamming":
        assert_array_equal(fk.pairwise_distances(frame, metric=name), 1 - np.eye(3))
    assert_array_equal(fk.pairwise_distances([[11]], frame, metric="gower"), [[1, 0, 1]])


def test_other_metrics_point_to_gower():
    with pytest.raises(TypeError, match="gower"):
        fk.pairwise_distances(pd.DataFrame(TABLE))


def test_gower_with_a_constant_column_and_the_widest_range():
    Y = np.array([[2, -1.7e308, 0], [2, 1.7e308, 5e-324]])
    distances = check_matrix([[2, 0, 0], [2.5, 1.7e308, 1]], Y, metric="gower")
    assert_allclose(distances, [[1 / 6, 1 / 2], [1, 2 / 3]])


@pytest.mark.parametrize(("strategy", "columns"), [("tree", 3), ("int8", 40)])
def test_gower_prunes_no_neighbour_of_queries_beyond_the_ranges(strategy, columns):
    Y = pd.DataFrame(floats(600, columns, gaps=0.05) * np.logspace(-9, 9, columns))
    Y[0] = pd.Categorical(np.arange(600) % 7)
    X = Y[:40].copy()
    X[1] *= np.logspace(0, 3, 40)
    assert_changes_nothing(strategy, lambda: fk.kneighbors(X, Y, k=4, metric="gower"))


@pytest.mark.parametrize("make", [floats, stars])
def test_spearman_matches_pandas(make):
    X = awkward(make(40, 25))
    expected = pd.DataFrame(X.T).corr("spearman", min_periods=4).to_numpy()
    assert_allclose(fk.pairwise_similarities(X, metric="spearman", min_overlap=4), expected, atol=1e-10)


def test_spearman_across_the_edges_of_tiles():
    for edge in 1, 3, 4, 5, 15, 16, 17, 33, 65:
        with forced(task_cycles=1):
            check_both(np.round(floats(edge, 9)), floats(20, 9), metric="spearman")
            check_both(to_sparse(stars(edge, 30, gaps=0.7)), metric="spearman")


@pytest.mark.parametrize("columns", [20, 300])
def test_rows_that_are_ranked_once_give_the_bits_of_pairs_with_gaps(columns, chosen):
    Y = np.round(floats(70, columns, gaps=0), 1)
    index = fk.Index(Y, metric="spearman", shrinkage=2)
    assert_same(index.distances(np.vstack([Y[:9], floats(1, columns)]))[:9], index.distances(Y[:9]))
    assert chosen == ["ranked pairs", "ranked once", "dense"]


def test_spearman_of_long_rows_in_narrow_tiles(monkeypatch):
    X = np.round(floats(9, 700), 1)
    expected = fk.pairwise_distances(X, metric="spearman")
    monkeypatch.setattr(tuning, "RANKS_BYTES", 0)
    assert_same(fk.pairwise_distances(X, metric="spearman"), expected)


def test_spearman_up_to_its_limit():
    X = np.tile(np.arange(MOST_SHARED + 2.0), (2, 1)) * [[1], [-1]]
    X[:, 0] = N
    assert fk.pairwise_similarities(X[:, :-1], metric="spearman").tolist() == [[1, -1], [-1, 1]]
    with pytest.raises(ValueError, match="2,000,000 values"):
        fk.pairwise_distances(X, metric="spearman")
