"""Bits and narrow input give the results of floats, and long lists are sorted."""

import numpy as np
import pytest
from scipy import sparse

import fastknn as fk
from fastknn.runtime.tuning import forced

from .helpers import (
    EXACT_METRICS,
    N,
    assert_same,
    assert_sorts,
    check_both,
    check_neighbors,
    floats,
    metrics,
    stars,
)


@pytest.mark.kernels
@metrics(*(name for name in EXACT_METRICS if name != "chebyshev"))
def test_bits_give_the_results_of_floats(metric):
    for columns in 8, 31, 32, 33, 200:
        Y = floats(70, columns, gaps=0) > 1
        Y[3], Y[4] = True, False
        with forced(strategy="bits", task_cycles=1):
            found = check_neighbors(Y[:19], Y, k=5, **metric)
        with forced(strategy="dense"):
            # With a query that has gaps, this takes the kernel that other tests have compiled.
            expected = fk.kneighbors(np.vstack([Y[:19], Y[0] * N]), Y * 1.0, k=5, **metric)
        assert_same(found, tuple(field[:19] for field in expected))


def test_bits_fill_a_matrix_whatever_byte_stands_for_true():
    Y = (floats(70, 90, gaps=0) > 1).astype(np.uint8)
    with forced(strategy="bits"):
        assert_same(
            check_both((Y * 255).view(bool), metric="manhattan"), fk.pairwise_distances(Y, metric="manhattan")
        )


@pytest.mark.parametrize(
    ("dtype", "strategy"),
    [
        (np.uint8, "dense"),
        (np.int8, "dense"),
        (np.float16, "dense"),
        (np.uint8, "int8"),
        (np.float16, "tree"),
    ],
)
def test_narrow_values_give_the_results_of_float64(dtype, strategy):
    # Every bit pattern, but for the infinities.
    Y = (
        np.random.default_rng(0)
        .permutation(2**16)
        .astype(np.uint16)
        .view(dtype)
        .reshape(-1, 64)[:, :61]
        .copy()
    )
    Y[np.isinf(Y)] = N if dtype == np.float16 else 0
    with forced(strategy=strategy):
        assert_same(fk.kneighbors(Y[:70], Y), fk.kneighbors(Y[:70].astype(float), Y.astype(float)))
    assert_same(fk.pairwise_distances(Y[:, :1], [[0]], metric="manhattan"), np.abs(Y[:, :1].astype(float)))


@pytest.mark.parametrize("k", [32, 33, 64, 65, 100, 257, 1000])
def test_long_lists_are_sorted_whatever_the_order_of_arrival(k):
    for Y in floats(2500, 3, gaps=0), stars(2500, 3, gaps=0), np.arange(2500.0)[::-1, None] * [1, 1.1, 1]:
        with forced(strategy="dense"):
            check_both(Y[-9:], Y, k=k)
            check_both(Y[-9:].astype(np.float32), Y.astype(np.float32), k=k)


def test_long_float32_lists_whose_ids_and_overlaps_take_many_bits():
    Y = sparse.random_array((2**17, 2**13), density=2e-4, dtype=np.float32, rng=0, format="lil")
    Y[-1] = 1
    found = fk.kneighbors(X := np.ones((1, 2**13), np.float32), Y.tocsr(), k=100)
    assert_sorts(found, fk.pairwise_distances(X, Y.tocsr()))
    assert (found.indices[0, 0], found.overlap[0, 0]) == (2**17 - 1, 2**13)


@pytest.mark.parametrize("largest", [255, 400])
def test_the_largest_pixels_and_what_lies_beyond_them_add_up_exactly(largest):
    X = np.random.default_rng(0).choice([0, largest - 2, largest], (40, 700), p=[0.1, 0.45, 0.45])
    np.testing.assert_array_equal(fk.pairwise_distances(X, metric="dot"), -X @ X.T)
