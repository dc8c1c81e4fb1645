"""Lower bounds from int8 rows are never too high, and change no bit of any result."""

import tracemalloc
from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastknn as fk
from fastknn.kernels.simd import cpu
from fastknn.runtime import unreported
from fastknn.runtime.tuning import forced
from fastknn.search.collectors import NearestCollector
from fastknn.search.request import Nearest
from fastknn.search.strategies import int8

from .hard_cases import HARD_CASES, in_clusters
from .helpers import (
    as_fields,
    assert_changes_nothing,
    assert_same,
    check_neighbors,
    distances_from_lists,
    floats,
    metrics,
)

pytestmark = pytest.mark.skipif(not cpu.HAS_BYTE_PRODUCTS, reason="this CPU has no products of bytes")
# One for each kind of bound.
BOUNDED = pytest.mark.parametrize(
    ("name", "gaps"),
    [*product(["euclidean", "cosine", "pearson"], [0, 0.3]), ("manhattan", 0.3), ("dot", 0.3)],
)
K = 30
"""Its candidates fill a buffer, as those of `assert_no_bound_is_too_high` do, and so both take one kernel."""


@pytest.mark.kernels
@BOUNDED
def test_it_agrees_with_the_oracle(name, gaps):
    X, Y = floats(19, 141, gaps=gaps, dtype=np.float32), floats(150, 141, gaps=gaps, dtype=np.float32)
    with forced(strategy="int8", task_cycles=1):
        check_neighbors(X, Y, k=K, n_jobs=2, metric=name)


@BOUNDED
@pytest.mark.parametrize("case", HARD_CASES)
def test_it_on_hard_cases(name, gaps, case, no_odd_rows):
    Y = HARD_CASES[case](floats(300, 141, gaps=gaps)).astype(np.float32)
    assert_changes_nothing("int8", partial(fk.kneighbors, Y, k=K, metric=name))
    assert_no_bound_is_too_high(Y, metric=name)


@pytest.mark.parametrize("case", HARD_CASES)
def test_short_lists_of_the_shortest_rows(case, no_odd_rows):
    Y = HARD_CASES[case](floats(300, 32, gaps=0)).astype(np.float32)
    assert_changes_nothing("int8", partial(fk.kneighbors, Y, k=6))
    assert_no_bound_is_too_high(Y)


def assert_no_bound_is_too_high(Y, **options):
    index = fk.Index(Y, **options)
    if int8.Int8.applies(search := index._search(Y[:40], Nearest(1))):
        rows, bounds = int8.find_candidates(
            search, NearestCollector(40, 1, Y.dtype), len(Y), np.full(40, np.inf), unreported
        )
        by_row = np.full((40, len(Y) + 1), np.inf)
        np.put_along_axis(by_row, rows, bounds, axis=1)
        with forced(strategy="dense"):
            assert not (by_row[:, :-1] > distances_from_lists(index, Y[:40])).any()


@pytest.mark.parametrize(("name", "lengths"), [("euclidean", (1, 70, 500)), ("pearson", (K,))])
def test_it_with_every_option(name, lengths):
    X, Y = floats(30, 150, dtype=np.float32), floats(400, 150, dtype=np.float32)
    filters = {"allowed": np.arange(400) % 3 > 0, "exclude": np.arange(30)}
    for options in {"missing": "zero"}, {"shrinkage": 9}, {"min_overlap": 75}, {"rescale": False}:
        index = fk.Index(Y, metric=name, **options)
        assert_no_bound_is_too_high(Y, metric=name, **options)
        for k in lengths:
            assert_changes_nothing("int8", lambda index=index, k=k: index.kneighbors(X, k=k, **filters))


def test_it_for_a_radius():
    Y = floats(300, 40, dtype=np.float32)
    for share in 0.01, 0.03, 0.5:
        radius = float(np.quantile(fk.pairwise_distances(Y), share, method="lower"))
        found = assert_changes_nothing(
            "int8", lambda radius=radius: as_fields(fk.radius_neighbors(Y, radius=radius))
        )
        assert len(found[1])


def test_it_is_chosen_only_where_it_helps(chosen):
    noise = floats(12_000, 256, gaps=0, dtype=np.float32)
    for Y, helps in (noise, True), (in_clusters(noise).astype(np.float32), False):
        chosen.clear()
        found = fk.kneighbors(Y[:500], Y, k=3)
        assert (chosen[0] == "int8") == helps
        with forced(pruning=False):
            assert_same(found, fk.kneighbors(Y[:500], Y, k=3))


def test_an_index_keeps_a_quarter_more_for_its_bytes():
    Y = floats(20_000, 256, gaps=0, dtype=np.float32)
    fk.Index(Y).kneighbors(Y[0])
    tracemalloc.start()
    try:
        (index := fk.Index(Y)).kneighbors(Y[0])
        assert index.shape == Y.shape
        assert tracemalloc.get_traced_memory()[0] < 1.3 * Y.nbytes
    finally:
        tracemalloc.stop()


@metrics("euclidean", "pearson")
@given(
    seed=st.integers(0, 99),
    columns=st.integers(129, 260),
    gaps=st.sampled_from([0, 0.3, 0.7]),
    spread=st.integers(0, 6),
)
def test_no_bound_is_too_high_at_any_mix_of_scales(metric, seed, columns, gaps, spread):
    rng = np.random.default_rng(seed)
    Y = (
        floats(70, columns, gaps=gaps, seed=seed)
        * 10 ** rng.uniform(-spread, spread, (70, 1))
        * 3 ** rng.uniform(0, spread, columns)
    )
    Y = (Y + rng.normal(0, 10**spread)).astype(np.float32)
    assert_no_bound_is_too_high(Y, missing="skip", **metric)
    assert_changes_nothing("int8", lambda: fk.kneighbors(Y, k=K, missing="skip", **metric))


def test_it_is_left_out_where_its_candidates_would_not_fit(monkeypatch):
    Y = np.broadcast_to(floats(1, 64, gaps=0), (100_000, 64)).astype(np.float32)
    search = fk.Index(Y)._search(None, Nearest(10))
    for usable, fits in (2**34, True), (2**28, False):
        monkeypatch.setattr(int8, "usable_memory", lambda usable=usable: usable)
        assert (int8._cycles(search, 32, 16) < np.inf) == fits


def test_sums_of_the_largest_bytes_do_not_overflow():
    Y = np.sign(floats(60, 700, gaps=0, dtype=np.float32)) * np.float32(0.7)
    Y[:4], Y[4:8] = 0.7, -0.7
    Y[8:12, :64] = 0.7
    assert_no_bound_is_too_high(Y)
    assert_no_bound_is_too_high(Y * (np.arange(700) < 40))
