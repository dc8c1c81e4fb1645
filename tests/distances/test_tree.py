"""The tree skips only what cannot be kept, and changes no bit of any result."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastknn as fk
from fastknn.runtime import memory
from fastknn.runtime.tuning import forced
from fastknn.search.request import Nearest
from fastknn.search.strategies import tree

from .hard_cases import HARD_CASES
from .helpers import (
    METRICS,
    N,
    as_fields,
    assert_changes_nothing,
    check_neighbors,
    floats,
    is_offered,
    stars,
)

SHAPES = {"few": (3, 0, np.float64), "gaps": (9, 0.05, np.float32), "long": (141, 0, np.float32)}


def on_a_surface(n_rows, n_columns, *, gaps=0, dtype=np.float32, seed=0):
    """Return rows near a curved surface of two dimensions."""
    rng = np.random.default_rng(seed)
    X = np.sin(rng.normal(size=(n_rows, 2)) @ floats(2, n_columns, gaps=0) / 2) + rng.normal(
        0, 0.01, (n_rows, n_columns)
    )
    return np.where(rng.random(X.shape) < gaps, N, X).astype(dtype)


@pytest.mark.kernels
@pytest.mark.parametrize(("columns", "gaps", "dtype"), SHAPES.values(), ids=SHAPES)
def test_it_agrees_with_the_oracle_across_leaves_and_levels(columns, gaps, dtype, chosen):
    with forced(strategy="tree", task_cycles=1):
        for n_rows in 2, 31, 32, 33, 256, 257, 513, 2100:
            X, Y = (on_a_surface(n, columns, gaps=gaps, dtype=dtype, seed=n) for n in (19, n_rows))
            check_neighbors(X, Y, k=5, n_jobs=2)
    assert set(chosen) == {"tree"}


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *(("euclidean", shape) for shape in SHAPES),
        ("chebyshev", "gaps"),
        ("p1.5", "few"),
        ("gower", "gaps"),
        ("cosine", "long"),
        ("pearson", "few"),
        ("dot", "few"),
    ],
)
def test_hard_cases(name, shape, no_odd_rows):
    columns, gaps, dtype = SHAPES[shape]
    assert is_offered("tree", floats(9, columns, gaps=gaps, dtype=dtype), **METRICS[name])
    for case, make in HARD_CASES.items():
        if case != "tiny" or (name, shape) == ("euclidean", "gaps"):  # It takes the kernel with the fallback.
            Y = make(on_a_surface(900, columns, gaps=gaps, dtype=float)).astype(dtype)
            index, far = fk.Index(Y, missing="skip", **METRICS[name]), Y[:70] * -3 + 50
            assert_changes_nothing("tree", partial(index.kneighbors, k=6))
            assert_changes_nothing("tree", partial(index.kneighbors, far, k=6))


@pytest.mark.parametrize(
    ("name", "gaps", "options"),
    [
        *(("euclidean", 0.1, each) for each in ({"shrinkage": 2}, {"min_overlap": 4}, {"rescale": False})),
        ("euclidean", 0.1, {"missing": "zero"}),
        ("euclidean", 0.1, {"w": [0, 1e-3, 1, 40], "shrinkage": 1}),
        ("cosine", 0.3, {"missing": "zero", "shrinkage": 3}),
        ("pearson", 0, {"w": [1, 1e-3, 1, 40]}),
    ],
    ids=str,
)
def test_every_option(name, gaps, options, chosen):
    X, index = floats(300, 4, gaps=gaps), fk.Index(floats(900, 4, gaps=gaps), metric=name, **options)
    filters = {"allowed": np.arange(900) % 3 > 0, "exclude": np.arange(300)}
    for k in 1, 30:
        assert_changes_nothing("tree", partial(index.kneighbors, X, k=k, **filters))
    assert "tree" in chosen


def test_a_filter_that_bars_whole_boxes_spares_the_visits_to_them():
    Y = floats(2100, 3, gaps=0)
    index, X, allowed = fk.Index(Y), Y[:64] - [9, 0, 0], Y[:, 0] > np.median(Y[:, 0])
    assert_changes_nothing("tree", partial(index.kneighbors, X, k=3, allowed=allowed))
    n_leaves, _ = tree._count_visits(index._search(X, Nearest(3), allowed))
    assert n_leaves < 2100 / 32 / 4


def test_long_lists_and_a_radius():
    index, X = fk.Index(floats(900, 3, gaps=0)), floats(300, 3, gaps=0)
    for k in 70, 1000:
        assert_changes_nothing("tree", partial(index.kneighbors, X, k=k))
    for radius in 0, 1.5, np.inf:
        assert_changes_nothing("tree", lambda radius=radius: as_fields(index.radius_neighbors(radius=radius)))


@given(
    shape=st.tuples(st.integers(2, 700), st.integers(1, 70)),
    gaps=st.sampled_from([0, 0.01, 0.2]),
    k=st.integers(1, 30),
    make=st.sampled_from([floats, stars, on_a_surface]),
)
def test_any_shape(shape, gaps, k, make):
    Y = make(*shape, gaps=gaps, dtype=np.float32)
    assert_changes_nothing("tree", lambda: fk.kneighbors(Y, k=k, missing="skip"))


def share_of_pairs(Y, **options):
    n_leaves, _ = tree._count_visits(fk.Index(Y, **options)._search(None, Nearest(5)))
    return n_leaves * 32 / len(Y)


def test_most_pairs_are_skipped():
    assert share_of_pairs(on_a_surface(20_000, 141)) < 0.02
    assert share_of_pairs(on_a_surface(20_000, 141), metric="cosine") < 0.04
    assert share_of_pairs(on_a_surface(20_000, 9, gaps=0.01)) < 0.1
    assert share_of_pairs(floats(4, 3, gaps=0)[np.arange(20_000) % 4]) < 0.01


def test_splits_follow_the_weights_and_the_ranges():
    Y = floats(20_000, 4, gaps=0.001) * [1e6, 1, 1, 1]
    assert share_of_pairs(Y, w=[0, 1, 1, 1]) < 0.05
    assert share_of_pairs(Y.astype(np.float32), metric="gower") < 0.08


def test_it_is_chosen_only_where_it_helps(chosen):
    for Y, helps in (
        (floats(9000, 3, gaps=0), True),
        (on_a_surface(20_000, 141), True),
        (floats(9000, 24, gaps=0), False),
    ):
        chosen.clear()
        fk.kneighbors(Y)
        assert (chosen[0] == "tree") == helps


def test_no_box_is_around_rows_that_cannot_be_neighbours():
    Y = floats(500, 9, gaps=0, dtype=np.float32)
    Y[::3] = N
    first_ids = tree.Tree(fk.Index(Y)._search(None, Nearest(3))).boxes.first_ids
    assert (first_ids[first_ids < 500] % 3).all()


def test_a_radius_that_takes_in_too_much_is_refused_before_its_arrays_are_made(monkeypatch):
    index = fk.Index(floats(2000, 3, gaps=0), n_jobs=1)
    monkeypatch.setattr(memory, "usable_memory", lambda: 2**20)
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 2**20)
    with forced(strategy="tree"):
        index.radius_neighbors(radius=0)
        tracemalloc.start()
        try:
            with pytest.raises(MemoryError, match="lower the radius"):
                index.radius_neighbors(radius=np.inf)
            assert tracemalloc.get_traced_memory()[1] < 2**22
        finally:
            tracemalloc.stop()
