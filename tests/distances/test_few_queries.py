"""The short cuts for a few queries change no bit: replays, the single pass, and filters."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import fastknn as fk
from fastknn.runtime.tuning import forced
from fastknn.search import functions

from .helpers import N, as_fields, assert_same, check_both, floats, metrics, stars

single = partial(floats, dtype=np.float32)


def queries_that_change():
    """Yield queries of one shape and dtype, among them each kind that calls for other arithmetic."""
    rng = np.random.default_rng(0)
    changes = [lambda x: x, np.round, np.abs, lambda x: x * 1e25, lambda x: x * 1e-30, lambda x: x * N]
    changes += [lambda x: np.where(x > 0, x, N)]
    for change in changes * 2:
        for _ in range(3):
            yield change(rng.normal(0, 3, (1, 24))).astype(np.float32)


@metrics("euclidean", "pearson")
@pytest.mark.parametrize(
    "Y", [single(300, 24, gaps=0), stars(300, 24, dtype=np.float32)], ids=["floats", "stars"]
)
def test_an_index_replays_only_what_holds_for_the_new_query(metric, Y):
    index = fk.Index(Y, **metric)
    found = [index.kneighbors(x, k=4) for x in queries_that_change()]
    for x, neighbors in zip(queries_that_change(), found, strict=True):
        assert_same(neighbors, fk.Index(Y, **metric).kneighbors(x, k=4))


@pytest.mark.parametrize("value", [-3, 2.5, 2.3, 300])
def test_a_recording_for_whole_stars_is_not_replayed_for_another_value(value):
    Y = stars(300, 24, dtype=np.float32)
    index, x = fk.Index(Y, metric="pearson"), Y[:1].copy()
    for _ in range(3):
        index.kneighbors(x, k=4)
    x[0, :3] = value
    assert_same(index.kneighbors(x, k=4), fk.Index(Y, metric="pearson").kneighbors(x, k=4))


@pytest.mark.parametrize(("rows", "columns"), [(300, 24), (30_000, 2)], ids=["every pair", "tree"])
def test_a_repeated_query_plans_nothing_and_still_checks(rows, columns, chosen):
    index, X = fk.Index(single(rows, columns, gaps=0)), single(9, columns, gaps=0)
    for x in X:
        index.kneighbors(x)
    chosen.clear()
    found = [index.kneighbors(x) for x in X]
    assert not chosen
    assert_same(tuple(map(np.vstack, zip(*found, strict=True))), index.kneighbors(X))
    with pytest.raises(ValueError, match="infinite"):
        index.kneighbors(X[0] + np.float32(np.inf))


def test_the_functions_replay_only_what_holds_for_the_new_rows(chosen):
    for x in queries_that_change():
        Y = np.vstack([single(39, 24, gaps=0, seed=len(chosen)), x])
        assert_same(fk.kneighbors(Y[:3], Y, k=4), fk.Index(Y).kneighbors(Y[:3], k=4))
        assert_same(fk.kneighbors(Y, k=4), fk.Index(Y).kneighbors(k=4))
        assert_same(fk.pairwise_distances(Y), fk.Index(Y).distances())
    for _ in range(3):
        chosen.clear()
        fk.kneighbors(single(17, 24, gaps=0))
    assert not chosen


def test_threads_do_not_share_a_recording():
    index, X = fk.Index(single(3000, 24, gaps=0)), single(2000, 24, gaps=0)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(index.kneighbors, X))
    assert_same(tuple(map(np.vstack, zip(*found, strict=True))), index.kneighbors(X))


@pytest.mark.kernels
@metrics("euclidean", "pearson")
def test_rows_read_as_stored_across_the_edges_of_vectors(metric, chosen):
    with forced(strategy="listed", task_cycles=1):
        for rows, columns in (1, 16), (7, 17), (8, 31), (9, 32), (33, 65), (150, 129):
            check_both(single(3, columns), single(rows, columns), n_jobs=2, **metric)
    assert set(chosen) == {"listed"}


@pytest.mark.kernels
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_broadcast_as_stored_across_the_edges_of_tiles(metric, chosen):
    for queries, rows, columns in (1, 1, 130), (3, 7, 129), (8, 9, 131), (17, 64, 257), (33, 150, 200):
        X, Y = single(queries, columns, gaps=0), single(rows, columns, gaps=0, seed=1)
        with forced(strategy="unpacked", task_cycles=1):
            found = fk.kneighbors(X, Y, k=9, metric=metric, n_jobs=2)
            check_both(X, Y, n_jobs=2, metric=metric)
        assert chosen[-1] == "unpacked"
        with forced(strategy="dense"):
            assert_same(found, fk.kneighbors(X, Y, k=9, metric=metric))


@pytest.mark.parametrize(("unsampled", "stands"), [(3.3, True), (N, False), (1e30, False), (1e-30, False)])
def test_a_single_pass_stands_only_if_its_guess_was_right(unsampled, stands, monkeypatch):
    outcomes, run_checking = [], functions.run_checking
    monkeypatch.setattr(
        functions, "run_checking", lambda *given: outcomes.append(run_checking(*given)) or outcomes[0]
    )
    Y = single(20_001, 67, gaps=0)
    Y[-1, -1] = unsampled
    assert_same(fk.kneighbors(Y[-2], Y, k=9), fk.Index(Y).kneighbors(Y[-2], k=9))
    assert outcomes[0][1] == stands


@pytest.mark.parametrize(
    ("place", "n_queries"), [((1, 0), 1), ((10_001, 33), 7), ((-1, -1), 1), ((-1, -1), 7)]
)
def test_a_single_pass_finds_an_infinite_value(place, n_queries):
    Y = single(20_001, 67, gaps=0)
    Y[place] = -np.inf
    with pytest.raises(ValueError, match="Y holds an infinite"):
        fk.kneighbors(Y[2 : 2 + n_queries], Y)


@pytest.mark.parametrize("strategy", ["filtered", "listed", "dense"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_a_filter_is_a_search_of_the_allowed_rows(strategy, share):
    X, Y = single(5, 24), single(900, 24)
    allowed = np.random.default_rng(0).random(len(Y)) < share
    numbers = np.append(np.flatnonzero(allowed), -1)
    exclude, others = np.full(5, numbers[0]), fk.Index(Y[numbers[1:-1]])
    with forced(strategy=strategy):
        found = fk.Index(Y).kneighbors(X, k=7, allowed=allowed, exclude=exclude)
        near = fk.Index(Y).radius_neighbors(X, radius=12, allowed=allowed, exclude=exclude)
    numbers = np.append(numbers[1:-1], -1)
    expected = others.kneighbors(X, k=7)
    assert_same(found, expected._replace(indices=numbers[expected.indices]))
    starts, rows, distances = as_fields(others.radius_neighbors(X, radius=12))
    assert_same(as_fields(near), (starts, numbers[rows].astype(rows.dtype), distances))
