"""A few odd rows, or one column that most rows have, are searched apart, which changes no bit."""

import numpy as np
import pytest

import fastknn as fk
from fastknn.runtime import tuning
from fastknn.search.engine import Engine
from fastknn.search.operand import rows_of
from fastknn.search.request import AllPairs
from fastknn.search.strategies import scatter
from fastknn.search.strategies.odd_rows import find_odd

from .helpers import METRICS, N, as_fields, assert_same, check_both, check_neighbors, floats, stars, to_sparse


def changed(X, value):
    X[[0, 41, -1], 2] = value
    return X


def half_zeros(n):
    return floats(n, 20, gaps=0, dtype=np.float32) * (np.arange(n) % 2).astype(np.float32)[:, None]


CASES = {
    "off the grid": (lambda n: changed(stars(n, 20), 4.3), "pearson"),
    "off the grid, sparse": (lambda n: to_sparse(changed(stars(n, 60, gaps=0.8), 4.3)), "pearson"),
    "beyond a byte": (lambda n: changed(stars(n, 20, dtype=np.float32), 999), "euclidean"),
    "a few gaps": (lambda n: changed(floats(n, 20, gaps=0), N), "pearson"),
    "a tiny value": (lambda n: changed(half_zeros(n), 1e-12), "euclidean"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("n_queries", [None, 260])
def test_odd_rows_change_no_bit(monkeypatch, case, n_queries):
    make, metric = CASES[case]
    X, index = n_queries and make(n_queries), fk.Index(make(300), metric=metric)
    assert np.flatnonzero(find_odd(index._search(X, AllPairs()))[-1]).tolist() == [0, 41, 299]
    filters = {"allowed": np.arange(300) % 5 > 0, "exclude": n_queries and np.arange(n_queries) - 1}

    def results():
        distances = index.distances(X)
        found = distances, *index.kneighbors(X, k=30), *index.kneighbors(X, **filters)
        if case != "beyond a byte":  # Each further reducer is another kernel to compile.
            return found
        near = index.radius_neighbors(X, radius=np.nanquantile(distances, 0.3))
        return *found, *index.kneighbors(X, k=400), *as_fields(near)

    apart = results()
    monkeypatch.setattr(tuning, "FEWEST_ROWS_TO_SORT_OUT", 10**9)
    assert_same(apart, results())


def with_common_column(X, column):
    """Make X very sparse, but for one column that nine rows in ten have, and one row that has everything."""
    rng = np.random.default_rng(len(X))
    is_present = rng.random(X.shape) < 0.02
    is_present[:, column], is_present[7] = rng.random(len(X)) < 0.9, True
    return to_sparse(np.where(is_present, X, N))


@pytest.mark.parametrize(
    ("metric", "make", "column", "missing"),
    [
        (METRICS["euclidean"], floats, 50, "skip"),
        (METRICS["pearson"], stars, 0, "skip"),
        (METRICS["cosine"], floats, 99, "zero"),
    ],
)
def test_a_common_column_is_added_only_for_rows_that_share_more(monkeypatch, metric, make, column, missing):
    X, Y = (with_common_column(make(n, 100, gaps=0), column) for n in (90, 400))
    options = {**metric, "missing": missing, "min_overlap": 2}

    def results():
        index = fk.Index(Y, **options)
        found = *index.kneighbors(k=30), *index.kneighbors(X, k=30, allowed=np.arange(400) % 3 > 0)
        if metric["metric"] != "euclidean":  # Each further reducer is another kernel to compile.
            return found
        return *found, check_both(X, Y, **options), *as_fields(index.radius_neighbors(X, radius=1.5))

    with tuning.forced(strategy="scatter", task_cycles=1e4):
        assert scatter.Scatter(fk.Index(Y, **options)._search(X, AllPairs())).common == column
        assert (
            scatter.Scatter(fk.Index(Y, missing=missing, min_overlap=1)._search(X, AllPairs())).common is None
        )
        check_neighbors(X, Y, k=5, **options)
        narrowed = results()
        monkeypatch.setattr(scatter, "count_updates", lambda search: (10**5, None))
        assert_same(narrowed, results())


def test_constant_rows_need_no_fallback(monkeypatch):
    X = floats(40, 20)
    X[::2] = X[::2] * 0 + 0.1
    expected, fallback = check_both(X, metric="pearson"), Engine._fallback
    # The fallback would now read other rows, and find a distance.
    decoy = rows_of(fk.Index(floats(40, 20, gaps=0))._rows)
    monkeypatch.setattr(
        Engine, "_fallback", lambda engine: fallback(engine)._replace(x_rows=decoy, y_rows=decoy)
    )
    assert_same(fk.pairwise_distances(X, metric="pearson")[::2], expected[::2])
