"""Every metric, engine, dtype and option against the oracle."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn import reference
from fastknn.runtime.tuning import forced

from .combinations import AXES, MAIN, SETTINGS, every_pair, over
from .helpers import (
    EXACT_METRICS,
    METRICS,
    SHORT_LIST,
    SIMILARITIES,
    assert_close,
    assert_same,
    assert_sorts,
    awkward,
    check_both,
    check_lists,
    check_matrix,
    check_neighbors,
    distances_from_lists,
    floats,
    sizes_of_products,
    stars,
    takes,
    to_sparse,
)

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
# One either side of the sizes of vectors, tiles and panels.
EDGES = (1, 2, 5, 6, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129)


def option_sets(metric, missing):
    """Return every kind of option that is allowed with this metric."""
    sets = [{}, {"min_overlap": 1}, {"min_overlap": 4}, {"rescale": False}]
    sets += [
        {"shrinkage": 7.5},
        {"shrinkage": 2, "prior": 0.3, "min_overlap": 3},
        {"shrinkage": 2, "rescale": False},
    ]
    return list(filter(takes, ({**metric, "missing": missing, **options} for options in sets)))


def shared_rows():
    """Yield combinations whose kernels other tests need too. They leave few pairs of axes to cover."""
    for number, name in enumerate(METRICS):
        yield name, *SETTINGS["usual"].values(), "matrix", number % 2 == 0
        yield name, *SETTINGS["panel"].values(), "top-k", number % 2 == 1
        yield name, *SETTINGS["scatter"].values(), "top-k", number % 3 == 0


@pytest.mark.kernels
@every_pair(shared_rows(), metric=list(METRICS), **AXES, result=["top-k", "matrix"], self_join=[False, True])
def test_every_pair_of_axes_in_the_smallest_blocks(metric, engine, dtype, make, missing, result, self_join):
    Y = awkward(make(71, 67, dtype=dtype))
    inputs = (Y,) if self_join else (awkward(make(19, 67, dtype=dtype)), Y)
    check = check_matrix if result == "matrix" else partial(check_neighbors, k=5)
    with forced(strategy=engine, task_cycles=1):
        check(*inputs, missing=missing, n_jobs=2, **metric)


@over("engine", "dtype", "make", "missing")
def test_matrix_with_every_option(engine, metric, dtype, missing, make):
    X, Y = awkward(make(13, 21, dtype=dtype)), awkward(make(37, 21, dtype=dtype))
    for options in option_sets(metric, missing):
        assert check_matrix(X, Y, **options).dtype == dtype


@over("engine", "dtype", "make")
def test_neighbours_with_every_option(engine, metric, dtype, make):
    X, Y = awkward(make(13, 21, dtype=dtype)), awkward(make(90, 21, dtype=dtype))
    for options in option_sets(metric, "skip"):
        check_both(X, Y, **options)
        check_both(to_sparse(Y[:40]), **options)


@over(
    "engine", "make", others="scatter", also=[("euclidean", "scatter", stars), ("cosine", "scatter", stars)]
)
def test_rows_that_share_nothing_are_candidates_when_missing_is_zero(engine, metric, make):
    X = make(70, 40, gaps=0.93) - 2
    for options in option_sets(metric, "zero"):
        distances = distances_from_lists(fk.Index(X, **options), X)
        assert_sorts(check_neighbors(to_sparse(X), k=30, **options), distances, meets_itself=True)
        assert_sorts(check_neighbors(X[:9], X, k=3, **options), distances[:9])


@over("dtype")
def test_complete_data(metric, dtype):
    X, Y = floats(40, 33, gaps=0, dtype=dtype), floats(700, 33, gaps=0, dtype=dtype)
    # The metrics that carry fewer sums for complete rows test those by other formulas.
    check = check_both if metric["metric"] in (*MAIN, "cosine") else check_matrix
    check(X, Y, **metric)
    check(Y[:90], **metric)
    check(floats(9, 33, dtype=dtype), Y, **metric)
    check(X, floats(90, 33, dtype=dtype), **metric)


@pytest.mark.parametrize(
    ("p", "dtype"),
    [(0.5, np.float64), (2.5, np.float32), (4, np.float32), (7, np.float64), (600, np.float64)],
)
def test_other_powers(p, dtype):
    for make in (floats, stars):
        check_lists(awkward(make(30, 19, dtype=dtype)), metric="minkowski", p=p)


@over("engine", "make", metrics=["euclidean", "pearson"])
def test_edges_of_tiles(engine, metric, make):
    for edge in EDGES:
        check_both(make(edge, 9), make(20, 9), **metric)
        check_both(make(3, 9), make(edge, 9), **metric)
        check_both(make(edge, 9), **metric)
        check_both(make(7, edge), make(18, edge), **metric)


@over("engine", metrics=["euclidean", "dot"])
@pytest.mark.parametrize("k", [1, 2, 16, 17, 64, 65, 199, 200, 201, 1000])
def test_any_k(engine, metric, k):
    X = awkward(stars(200, 8))
    check_both(X[:11], X, k=k, **metric)


@over("engine", metrics=["euclidean", "cosine"])
def test_rows_that_arrive_worst_first(engine, metric):
    Y = floats(600, 6, gaps=0)
    query = Y[:1] + 0.1
    worst_first = np.argsort(-reference.pairwise_distances(query, Y, **metric)[0])
    check_both(query, Y[worst_first], k=7, **metric)


@over("engine", "make", metrics=["euclidean", "pearson", "dot"], main=["euclidean"])
def test_radius_is_a_threshold_on_the_matrix(engine, metric, make):
    Y = awkward(make(70, 9))
    for X, other in ((Y[:20], Y), (Y, None)):
        distances = fk.pairwise_distances(X, other, **metric)
        if other is None:
            np.fill_diagonal(distances, np.nan)
        for radius in (0, float(np.nanquantile(distances, 0.3, method="lower")), np.inf):
            with forced(strategy=engine, task_cycles=1):
                found = fk.radius_neighbors(X, other, radius=radius, **metric)
            assert (found.format, found.shape) == ("csr", distances.shape)
            assert_same(reference.distances.as_dense(found), np.where(distances <= radius, distances, np.nan))


def test_overlap(engine):
    X, Y = awkward(stars(19, 131)), awkward(floats(70, 131))
    for inputs in ((X, Y), (to_sparse(X), Y), (Y,), (to_sparse(Y),)):
        counts = fk.pairwise_overlap(*inputs)
        assert counts.dtype.kind == "i"
        assert_array_equal(counts, reference.pairwise_overlap(*inputs))


@over("engine", "dtype", metrics=SIMILARITIES)
def test_similarities(engine, metric, dtype):
    X = awkward(floats(30, 11, dtype=dtype))
    for options in option_sets(metric, "skip"):
        similarities = fk.pairwise_similarities(X, **options)
        assert similarities.dtype == dtype
        assert_close(
            similarities,
            reference.pairwise_similarities(X, **options),
            options
            if metric["metric"] == "dot"
            else METRICS["cosine"],  # From 1, so their errors are absolute.
            sizes_of_products(X, None, options),
        )


@pytest.mark.parametrize("name", EXACT_METRICS)
@pytest.mark.parametrize("step", [1, 0.5])
def test_bytes_change_no_bit(name, step):
    X = awkward(stars(70, 131, step=step))
    results = []
    for use_bytes in (True, False):
        with forced(strategy="dense", use_bytes=use_bytes):
            results.append(check_lists(X, X[:SHORT_LIST], **METRICS[name]))
    assert_same(*results)


@pytest.mark.kernels
@pytest.mark.parametrize("engine", ["dense", "panel"])
@pytest.mark.parametrize("negative", ["none", "query", "row", "half"])
def test_bytes_of_either_sign_up_to_the_largest(engine, negative):
    X, Y = (stars(rows, 70) * 25 + 2 - 64 * (negative == "half") for rows in (20, SHORT_LIST))
    X[-1, -1], Y[-1, -1] = (-127 if negative == side else 127 for side in ("query", "row"))
    with forced(strategy=engine):
        check_lists(X, Y, metric="pearson")


@over("dtype", "make", metrics=["euclidean", "cosine"])
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_rows_packed_in_passing_equal_those_of_an_index(metric, dtype, make, gaps):
    X, Y = make(3, 83, gaps=gaps, dtype=dtype), make(341, 83, gaps=gaps, dtype=dtype)
    with forced(strategy="dense", task_cycles=1):
        found = check_neighbors(X, Y, k=9, **metric)
        assert_same(fk.Index(Y, **metric).kneighbors(X, k=9), found)
        assert_same(fk.kneighbors(X, to_sparse(Y), k=9, **metric), found)


@pytest.mark.kernels
@pytest.mark.parametrize(("name", "dtype"), [("pearson", np.float32), ("cosine", np.float64)])
def test_skipping_gaps_changes_no_bit_across_squares_and_chunks(name, dtype, chosen):
    for rows, columns in (5, 1), (31, 63), (33, 64), (64, 65), (70, 200):
        Y = awkward(floats(rows, columns, dtype=dtype))
        Y[2, 0] = np.nan
        for inputs in (Y,), (floats(35, columns, dtype=dtype), Y):
            search = partial(
                check_neighbors, *inputs, k=min(rows, SHORT_LIST), metric=name, missing="skip", n_jobs=2
            )
            with forced(strategy="gap skipping", task_cycles=1):
                found = search()
            with forced(strategy="dense"):
                assert_same(found, search())
    assert "gap skipping" in chosen
