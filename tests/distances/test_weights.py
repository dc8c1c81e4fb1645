"""Column weights, on every path that takes them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import fastknn as fk
from fastknn.runtime.tuning import forced

from .combinations import MAIN, over
from .helpers import (
    METRICS,
    N,
    assert_close,
    assert_same,
    awkward,
    check_matrix,
    check_neighbors,
    floats,
    is_offered,
    metrics,
    stars,
    takes,
    to_sparse,
)

WEIGHED = tuple(name for name in METRICS if name != "spearman")


def weights(columns, *, zeros=True):
    w = np.random.default_rng(columns).uniform(0.2, 7, columns)
    w[1::5] *= not zeros
    return w


@metrics(*WEIGHED)
def test_every_option_with_gaps(metric):
    X, Y = awkward(floats(13, 21)), awkward(stars(37, 21))
    for options in {}, {"min_overlap": 4}, {"shrinkage": 3}, {"shrinkage": 2, "prior": 0.3}:
        if takes({**metric, **options}):
            with forced(strategy="dense"):
                check_matrix(X, Y, w=weights(21), **metric, **options)


@over(metrics=["euclidean", "cosine"])
def test_complete_rows_match_scipy(metric):
    X, Y, w = stars(9, 14, gaps=0) + 0.1, stars(40, 14, gaps=0) + 0.1, weights(14)
    X[X < 2], Y[Y < 2] = 0, 0
    distances = check_matrix(X, Y, w=w, **metric)
    if metric["metric"] not in ("dot", "gower"):
        name = {"manhattan": "cityblock", "pearson": "correlation"}.get(metric["metric"], metric["metric"])
        assert_close(distances, cdist(X, Y, **{**metric, "metric": name}, w=w), metric)


@pytest.mark.kernels
@over("engine", metrics=["euclidean"])
def test_each_engine_in_the_smallest_blocks(engine, metric):
    with forced(strategy=engine, task_cycles=1):
        check_neighbors(awkward(floats(71, 67)), k=5, n_jobs=2, w=weights(67), **metric)


@over("engine", metrics=["pearson", "jaccard"], main=[], others="scatter")
def test_gaps_as_zero_with_weights_far_apart(engine, metric):
    X = awkward(floats(40, 12, gaps=0.6))
    X[5:9] = X[0] + [[0], [1e-9], [1], [1e6]]
    for w in weights(12), 10.0 ** np.arange(-14, 10, 2), 10.0 ** np.arange(108, 84, -2):
        distances = check_matrix(to_sparse(X), missing="zero", w=w, **metric)
        assert_same(distances, distances.T)


@over("dtype", metrics=MAIN, main=["euclidean"])
def test_accuracy_at_the_extremes(metric, dtype):
    X, far = awkward(floats(20, 9)), 1e30 if dtype == np.float32 else 1e200
    for values in X * far, X / far, X + 1e5, np.where(np.arange(9) == 1, far, X):
        for w in weights(9), weights(9) * 1e-4, 10.0 ** np.arange(-24, 3, 3):
            distances = check_matrix(values.astype(dtype), w=w, **metric)
            assert_same(distances, distances.T)
            assert metric["metric"] == "dot" or not np.nan_to_num(np.diagonal(distances)).any()


@over(metrics=["euclidean"])
def test_other_queries_change_no_bit(metric):
    Y = floats(90, 300, gaps=0, dtype=np.float32)
    X = np.vstack([Y[:9] + 1, floats(2, 300, dtype=np.float32)])
    index = fk.Index(Y, w=weights(300), **metric)
    assert_same(pickle.loads(pickle.dumps(index)).distances(X[:9]), index.distances(X)[:9])


@metrics("euclidean", "pearson")
def test_whole_weights_repeat_columns_and_keep_ties(metric):
    X, w = stars(30, 8), np.array([1, 2, 0, 3, 1, 5, 1, 2])
    X[:, [0, 1]] = stars(30, 2, gaps=0)
    assert_same(
        fk.pairwise_distances(X, w=w, **metric), fk.pairwise_distances(np.repeat(X, w, axis=1), **metric)
    )


@over(metrics=["euclidean"])
@pytest.mark.parametrize(("columns", "gaps"), [(3, 0), (70, 0), (70, 0.2)])
def test_the_tree_and_int8_change_no_bit(metric, columns, gaps):
    Y = floats(600, columns, gaps=gaps) * np.linspace(1, 3, columns) + 40
    for w in weights(columns), weights(columns, zeros=False) * 1e9:
        for options in ({}, {"shrinkage": 5}) if takes({**metric, "shrinkage": 5}) else ({},):
            with forced(strategy="tree" if columns == 3 else "int8"):
                found = check_neighbors(Y[:40] + 0.3, Y, k=4, w=w, **metric, **options)
            with forced(strategy="dense", pruning=False):
                assert_same(found, fk.kneighbors(Y[:40] + 0.3, Y, k=4, w=w, **metric, **options))


@pytest.mark.parametrize(
    ("strategy", "Y", "options"),
    [
        ("bits", floats(99, 40, gaps=0) > 0, {"w": weights(40), "metric": "hamming"}),
        ("int8", floats(99, 40), {"w": weights(40, zeros=False), "metric": "pearson"}),
        ("int8", floats(99, 40), {"w": np.logspace(-9, 0, 40)}),
    ],
)
def test_fast_paths_are_left_out_where_weights_break_them(strategy, Y, options):
    assert not is_offered(strategy, Y, **options)


def test_very_many_columns_of_which_few_are_used(engine):
    X, w = np.full((6, 70_000), N), weights(70_000)
    X[:, ::7001] = floats(6, 10)
    check_neighbors(to_sparse(X[:2]), to_sparse(X[2:]), k=3, w=w)


def test_a_pair_that_shares_no_weight_is_undefined():
    assert np.isnan(fk.pairwise_distances([1.5, N], [[2.1, 3]], w=[0, 1])).all()


def test_weights_follow_their_labels():
    frame = pd.DataFrame(floats(9, 3), columns=list("abc"))
    expected = fk.pairwise_distances(frame.to_numpy(), w=[1, 2, 3])
    for w in {"c": 3, "a": 1, "b": 2}, pd.Series([3, 2, 1], list("cba")), pd.Series([1, 2, 3]):
        assert_allclose(fk.pairwise_distances(frame, w=w), expected, rtol=0)
    with pytest.raises(ValueError, match="no weight for 'b'"):
        fk.pairwise_distances(frame, w={"a": 1, "c": 1})


@pytest.mark.parametrize(
    ("w", "message"),
    [
        ([1, -1], "not negative"),
        ([1, N], "finite"),
        ([1, None], "finite"),
        ([1, np.inf], "finite"),
        ([0, 0], "above 0"),
        ([1, 1e-40], "set such weights to 0"),
        ([1, 2, 3], "3 weights but there are 2 columns"),
        ([[1, 2]], "shape"),
        (2, "shape"),
        ({"a": 1, "b": 1}, "the columns have none"),
    ],
    ids=str,
)
def test_bad_weights_are_named(w, message):
    with pytest.raises(ValueError, match=message):
        fk.Index([[1, 2], [3, 5]], w=w)


def test_weights_that_are_text_or_have_no_meaning():
    with pytest.raises(TypeError, match="text"):
        fk.Index([[1, 2]], w=["1", "2"])
    with pytest.raises(ValueError, match="no meaning"):
        fk.Index([[1, 2]], w=[1, 2], metric="spearman")
