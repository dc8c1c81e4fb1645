"""Promise 1: within tolerance far from the origin, at extreme magnitudes, and off every fast path."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk

from .combinations import over
from .helpers import (
    EXACT_METRICS,
    N,
    awkward,
    check_lists,
    check_neighbors,
    floats,
    metrics,
    stars,
    to_sparse,
)

SCALES = {
    np.float64: (1e-305, 1e-160, 1e-80, 1e80, 1e160, 1e305),
    np.float32: (1e-35, 1e-20, 1e-10, 1e20, 1e35),
}
OFFSETS = {np.float64: (1e3, 1e9, -1e14), np.float32: (1e2, 1e4, -1e6)}
# Those others whose limits depend on the precision of their sums.
IN_FLOAT32 = [(name, "dense", np.float32) for name in ("cosine", "dot", "canberra")]
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@over("engine", "dtype", also=IN_FLOAT32)
def test_extreme_magnitudes(engine, metric, dtype):
    for scale in SCALES[dtype]:
        check_lists((awkward(floats(20, 9)) * scale).astype(dtype), missing="skip", **metric)


@over("engine", "dtype", main=["euclidean"], others="scatter")
def test_extreme_magnitudes_when_missing_is_zero(engine, metric, dtype):
    for scale in SCALES[dtype]:
        X = (awkward(floats(20, 9)) * scale).astype(dtype)
        check_lists(X[:7], X, missing="zero", **metric)


@over("dtype", metrics=["euclidean", "p1.5"])
def test_shrinkage_at_extreme_magnitudes(metric, dtype):
    for scale in SCALES[dtype]:
        check_lists((floats(20, 9) * scale).astype(dtype), shrinkage=3, **metric)
    for offset in OFFSETS[dtype]:
        check_lists((floats(20, 9) + offset).astype(dtype), shrinkage=3, **metric)


@over("engine", "dtype", also=IN_FLOAT32)
def test_rows_of_very_different_magnitudes(engine, metric, dtype):
    scales = np.resize([1, *SCALES[dtype]], 30)[:, None]
    X = (floats(30, 9) * scales).astype(dtype)
    check_lists(X, **metric)
    check_lists(X, floats(20, 9, dtype=dtype), **metric)
    check_lists(X, stars(20, 9, dtype=dtype), **metric)


@over("engine", "dtype", "make")
def test_far_from_the_origin(engine, metric, dtype, make):
    for offset in OFFSETS[dtype]:
        check_lists((awkward(make(20, 9)) + offset).astype(dtype), missing="skip", **metric)


@over("engine", "dtype", also=IN_FLOAT32)
def test_a_value_outside_the_overlap_has_no_effect(engine, metric, dtype):
    for outlier in (1e6, -SCALES[dtype][-1]):
        for column in (0, 8):
            X, Y = floats(7, 9, dtype=dtype), floats(20, 9, dtype=dtype)
            X[:, column], Y[:, column] = outlier, N
            check_lists(X, Y, **metric)
            check_lists(Y, X, **metric)


@over("engine", "dtype", metrics=["manhattan", "euclidean", "p3", "pearson"], others="scatter")
def test_nearly_equal_sparse_rows_do_not_cancel_when_missing_is_zero(engine, metric, dtype):
    X = np.repeat(floats(1, 30) * 1e4, 12, axis=0) + floats(12, 30, gaps=0) * 1e-2
    X[::2, 0], X[1::2, 0] = N, 1e-3
    check_lists(to_sparse(X.astype(dtype)), missing="zero", **metric)


@DTYPES
def test_nearly_constant_rows(engine, dtype):
    X = np.full((12, 10), 2.7, dtype)
    X[np.arange(10), np.arange(10)] += 4 * np.spacing(dtype(2.7))
    X[:6, 0] = -50
    Y = floats(9, 10, dtype=dtype)
    Y[:, 0] = N
    check_lists(X, np.vstack([Y, X]), metric="pearson")


@over("engine", "dtype", metrics=["manhattan", "euclidean", "p3", "chebyshev"])
def test_a_distance_too_large_is_infinite_and_still_a_neighbour(engine, metric, dtype):
    huge = np.finfo(dtype).max
    Y = np.array([[-huge, -huge], [N, N], [huge, huge]], dtype)
    found = fk.kneighbors(Y[2:], Y, k=3, **metric)
    assert_array_equal(found.indices, [[2, 0, -1]])
    assert_array_equal(found.distances, [[0, np.inf, np.inf]])
    assert_array_equal(found.overlap, [[2, 2, 0]])


@over("engine")
def test_long_float32_sums_do_not_drift(engine, metric):
    X = floats(5, 70_000, gaps=0.01, dtype=np.float32)
    # Equal terms round the same way every time, which random ones would not.
    X[0], X[1] = 0.1, 1.3
    check_lists(X, **metric)


@over("engine", metrics=["euclidean", "pearson", "manhattan"], main=["euclidean"])
def test_star_sums_and_overlaps_beyond_sixteen_and_twenty_four_bits(engine, metric):
    X = np.round(20 * stars(5, 70_000, gaps=0.01, step=0.05))
    X[0], X[1, ::2] = 99, 0
    assert check_lists(X, **metric).overlap.max() > 65_535


@over("engine", metrics=EXACT_METRICS)
@pytest.mark.parametrize(
    "value", [3.3, 2.25, 3 + 2**-30, -1, 127, 128, 255, 256, 4097, 2**24 + 1, 1e30], ids=str
)
def test_one_value_off_the_grid(engine, metric, value):
    X, Y = stars(9, 70), stars(31, 70)
    odd_X, odd_Y = X.copy(), Y.copy()
    odd_X[-1, -1] = odd_Y[-1, -1] = value
    check_lists(odd_X, Y, **metric)
    check_lists(X, odd_Y, **metric)


@metrics("euclidean", "pearson")
def test_one_value_off_the_grid_at_the_end_of_a_large_input(metric):
    Y = stars(9000, 40)
    Y[-1, -1] = 3.3
    X = np.round(Y[-2:])
    check_neighbors(X, Y, k=5, **metric)
    check_neighbors(to_sparse(X), to_sparse(Y), k=5, **metric)


@over("dtype", metrics=["euclidean", "cosine", "pearson"], main=["euclidean"], others="float32")
def test_complete_rows_that_a_dot_product_cannot_tell_apart(metric, dtype):
    """Close rows far from the origin, in clusters so that no shift brings all of them near it."""
    centres = np.repeat(floats(6, 32, gaps=0) * (1e3 if dtype == np.float32 else 1e8), 400, axis=0)
    Y = (centres + floats(2400, 32, gaps=0) * 1e-2).astype(dtype)
    check_neighbors(Y[::17], Y, k=10, **metric)


@pytest.mark.parametrize("value", [N, 1e30, 1e-30])
def test_one_odd_value_in_complete_data(value):
    X, Y = floats(140, 32, gaps=0, dtype=np.float32), floats(2400, 32, gaps=0, dtype=np.float32)
    Y[-1] = X[-1]
    odd_X, odd_Y = X.copy(), Y.copy()
    odd_X[-1, -1] = odd_Y[-1, -1] = value
    check_neighbors(odd_X, Y, k=5)
    check_neighbors(X, odd_Y, k=5)


@pytest.mark.parametrize(("n_shared", "n_apart"), [(2, 4), (3, 6), (128, 256), (256, 0)])
def test_float32_pearson_of_rows_with_two_values(n_shared, n_apart):
    """Equal terms all round one way, and values outside the overlap draw each row's center off."""
    rng = np.random.default_rng(0)
    two = rng.random((600, 3), np.float32)
    shared = np.where(
        np.arange(n_shared) < n_shared * (0.72 if n_apart > 9 else 0.5), two[:, :1], two[:, 1:2]
    )
    apart = np.repeat(
        two[:, 1:2] if n_apart > 9 else two[:, :1] + 4 * (two[:, :1] - two[:, 1:2]) * two[:, 2:], n_apart, 1
    )
    X, Y = np.hstack([shared, apart, apart * N]), np.hstack([shared, apart * N, apart])
    assert np.abs(fk.pairwise_similarities(X, Y) - np.corrcoef(shared)).max() < 0.7e-5
