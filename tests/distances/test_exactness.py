"""Promises 2 to 4: exact where people check, ordered, and reproducible."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn.runtime.tuning import forced

from .combinations import over
from .helpers import (
    ENGINES,
    METRICS,
    SHORT_LIST,
    assert_same,
    assert_sorts,
    awkward,
    check_both,
    floats,
    stars,
    to_sparse,
)

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
MISSING = pytest.mark.parametrize("missing", ["skip", "zero"])


@over("engine", "dtype", "missing")
def test_equal_rows_are_at_zero_and_the_matrix_is_symmetric(engine, metric, dtype, missing):
    X = floats(37, 45, dtype=dtype)
    X = np.vstack([X, X, awkward(X)])
    distances = fk.pairwise_distances(X, missing=missing, **metric)
    assert_same(distances, distances.T)
    if metric["metric"] == "dot":
        return
    assert not np.diagonal(distances)[:74].any()
    assert not np.diagonal(distances, 37)[:37].any()
    assert not np.diagonal(fk.pairwise_distances(X[:37], X, missing=missing, **metric)).any()


@over("engine", "dtype", metrics=["euclidean", "pearson", "cosine"])
def test_symmetry_with_shrinkage_and_with_star_rows_among_others(engine, metric, dtype):
    X = np.vstack(
        [stars(20, 45, dtype=dtype), floats(20, 45, dtype=dtype), floats(5, 45, gaps=0, dtype=dtype)]
    )
    for shrinkage in (0, 3.3):
        distances = fk.pairwise_distances(X, shrinkage=shrinkage, **metric)
        assert_same(distances, distances.T)


@over("engine", "dtype", metrics=["pearson", "cosine"])
def test_similarities_stay_within_one(engine, metric, dtype):
    X = (floats(60, 1, gaps=0) * floats(1, 23, gaps=0)).astype(dtype)
    similarities = fk.pairwise_similarities(X, **metric)
    assert 1 - 1e-5 < np.abs(similarities).min() <= np.abs(similarities).max() <= 1
    distances = fk.pairwise_distances(X, **metric)
    assert 0 <= distances.min() <= distances.max() <= 2


@DTYPES
@pytest.mark.parametrize(("step", "repeats"), [(1, 1), (0.5, 1), (0.5, 701)])
def test_true_correlations_of_zero_and_one_are_exact_on_stars(engine, dtype, step, repeats):
    whole = np.array(list(itertools.product([1, 2, 3, 4, 5], repeat=3)))
    centred = 3 * whole - whole.sum(axis=1, keepdims=True)
    covariance = centred @ centred.T
    variances = np.outer(*[np.diagonal(covariance)] * 2)
    X = np.tile(5 - step * (whole - 1), repeats).astype(dtype)
    similarities = fk.pairwise_similarities(X)
    exact = (variances > 0) & ((covariance == 0) | (covariance**2 == variances))
    assert_array_equal(similarities[exact], np.sign(covariance[exact]))
    assert_array_equal(np.isnan(similarities), variances == 0)


@over("engine", "dtype")
def test_ties_go_to_the_lower_index(engine, metric, dtype):
    X = np.tile(floats(5, 7, gaps=0.15, dtype=dtype), (30, 1))
    with forced(strategy=engine, task_cycles=1):
        check_both(X, k=SHORT_LIST, **metric)


def test_different_sums_that_round_to_one_distance_tie(engine):
    X = np.zeros((1, 2), np.float32)
    Y = np.column_stack([np.ones(200), np.linspace(1e-3, 0, 200)]).astype(np.float32)
    distances = check_both(X, Y, k=20)
    assert len(np.unique(distances)) < 10


@over("engine", "make", metrics=["euclidean", "pearson", "spearman"])
def test_threads_and_blocks_change_no_bit(engine, metric, make):
    Y = awkward(make(150, 40))

    def results(**options):
        return (
            fk.pairwise_distances(Y[:23], Y, **metric, **options),
            *fk.kneighbors(Y[:23], Y, **metric, **options),
            *fk.kneighbors(Y[:1], Y, **metric, **options),
            *fk.kneighbors(Y, **metric, **options),
        )

    expected = results(n_jobs=1)
    for n_jobs in (1, 2, 5):
        with forced(strategy=engine, task_cycles=1):
            assert_same(results(n_jobs=n_jobs), expected)


@pytest.mark.parametrize(
    ("name", "dtype", "make", "gaps", "columns"),
    [
        ("euclidean", np.float32, floats, 0, 100),
        ("pearson", np.float32, floats, 0.3, 300),
        ("euclidean", np.float64, stars, 0.9, 300),
        ("pearson", np.float64, floats, 0.99, 300),
    ],
)
def test_other_queries_change_no_bit(name, dtype, make, gaps, columns):
    metric = METRICS[name]
    Y = make(400, columns, gaps=gaps, dtype=dtype)
    unusual = [
        floats(2, columns, gaps=0),
        floats(2, columns, gaps=0.95),
        stars(2, columns),
        floats(1, columns) * 1e30,
    ]
    X = np.vstack([*unusual, Y[:200]]).astype(dtype)
    index = fk.Index(Y, **metric)
    distances, found = index.distances(X), index.kneighbors(X)
    assert_sorts(found, distances)
    for rows in (*(slice(row, row + 1) for row in range(9)), slice(7, None)):
        assert_same(index.distances(X[rows]), distances[rows])
        assert_same(fk.kneighbors(X[rows], Y, **metric), tuple(field[rows] for field in found))


@over("dtype", "missing", metrics=["euclidean", "cosine"], others="scatter")
@pytest.mark.parametrize("step", [1, 0.5])
def test_storage_and_engine_change_no_bit_on_stars(metric, dtype, missing, step):
    Y = awkward(stars(70, 90, step=step, dtype=dtype))
    expected = fk.pairwise_distances(Y[:20], Y, missing=missing, **metric)
    for engine, x_form, y_form in itertools.product(ENGINES, *[(np.asarray, to_sparse)] * 2):
        with forced(strategy=engine):
            assert_same(fk.pairwise_distances(x_form(Y[:20]), y_form(Y), missing=missing, **metric), expected)
