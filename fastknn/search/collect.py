"""Run a search into each kind of reducer, a slab of queries at a time."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..kernels.engines.meeting import Task
from ..kernels.reducers import nearest
from ..kernels.reducers.everything import Everything
from ..kernels.reducers.protocol import NO_ROW, Limits, set_radius
from ..kernels.reducers.within import Within
from . import tuning
from .memory import require_memory
from .neighbors import Neighbors
from .operand import PADDING, aligned_empty, padded
from .plans import DensePlan, Plan, Search, choose_engine
from .threads import Advance, run_ranges

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NO_LOCKS = np.empty(0, np.int32)


def _plans(search: Search) -> Iterator[tuple[slice, Plan]]:
    """Yield each slab of queries with its plan. Pairs that serve both their ends need all queries at once."""
    queries = search.queries
    if not queries.n_rows or not search.rows.n_rows:
        return
    (engine, search), size = choose_engine(search), queries.n_rows
    if not (search.mirrored and engine.mirrors) and size > PADDING:
        packed = 8 * queries.n_columns if engine is DensePlan else 12 * queries.n_values / size
        size = tuning.rows_within(tuning.SLAB_BYTES, packed + 16 * search.k, PADDING)
    for first in range(0, queries.n_rows, size):
        yield slice(first, first + size), engine(search._replace(queries=queries.slice(first, first + size)))


def _limits(plan: Plan, excluded: np.ndarray | None) -> Limits:
    """Return limits that admit any row. Positions that only pad admit nothing."""
    n_queries, n_positions = plan.search.queries.n_rows, len(plan.query_ids)
    limits = Limits(
        worst=np.empty(n_positions),
        worst_ids=np.empty(n_positions, np.int32),
        cuts=np.empty(n_positions, plan.cut_dtype),
        excluded=np.empty(n_positions, np.int32),
    )
    limits.worst[:n_queries] = limits.cuts[:n_queries] = math.inf
    limits.worst[n_queries:] = limits.cuts[n_queries:] = -math.inf
    limits.worst_ids[:], limits.excluded[:] = NO_ROW, -1 if excluded is None else excluded[plan.query_ids]
    return limits


def fill_matrix(search: Search, out: np.ndarray, advance: Advance) -> None:
    """Write every distance into the C-ordered `out`."""
    for slab, plan in _plans(search._replace(keeps_all=True)):
        block = out[slab]
        if not plan.offers_all_pairs:
            block.fill(np.nan if out.dtype.kind == "f" else 0)
        plan.run(partial(plan.offer, Everything(block)), advance)


def fill_nearest(search: Search, neighbors: Neighbors, excluded: np.ndarray | None, advance: Advance) -> None:
    """Write each query's nearest rows, other than its `excluded` one, into `neighbors`."""
    k = min(neighbors.indices.shape[1], search.rows.n_rows)
    if k < neighbors.indices.shape[1]:
        neighbors.distances[:, k:], neighbors.indices[:, k:], neighbors.overlap[:, k:] = math.inf, -1, 0
    for slab, plan in _plans(search._replace(k=k)):
        part = neighbors.distances[slab], neighbors.indices[slab], neighbors.overlap[slab]
        _select(plan, part, None if excluded is None else excluded[slab], advance)


def _select(plan: Plan, neighbors: tuple, excluded: np.ndarray | None, advance: Advance) -> None:
    n_queries, k, n_threads = plan.search.queries.n_rows, plan.search.k, plan.search.n_threads
    lists = aligned_empty((n_queries, 2, padded(k, nearest.LIST_LANES)), np.dtype(np.int64))
    run_ranges(partial(nearest.clear, lists), n_queries, 2 * lists.size, n_threads)
    locks = np.zeros(n_queries, np.int32) if plan.shares_queries and plan.n_threads > 1 else _NO_LOCKS
    kind = nearest.SortedNearest if k <= nearest.MOST_SORTED else nearest.HeapedNearest
    plan.run(partial(plan.offer, kind(lists, k, locks, _limits(plan, excluded))), advance)
    if kind is nearest.HeapedNearest:
        run_ranges(
            partial(nearest.sort_heaps, lists, k), n_queries, 10 * lists.size * k.bit_length(), n_threads
        )
    run_ranges(
        partial(nearest.unpack, lists, k, plan.query_ids, neighbors), n_queries, 4 * lists.size, n_threads
    )


def find_within(search: Search, radius: float, excluded: np.ndarray | None, advance: Advance) -> "csr_array":
    """Return the distances of at most `radius`, with zeros stored."""
    from scipy.sparse import csr_array

    found = _Found(search.arithmetic.result)
    for slab, plan in _plans(search):
        limits = _limits(plan, None if excluded is None else excluded[slab])
        set_radius(limits, search.arithmetic.measure.metric, radius, plan.search.queries.n_rows)
        plan.run(partial(found.add, plan, limits, slab.start), advance)
    queries, rows, distances = map(np.concatenate, zip(*found.parts, strict=True))
    found.parts.clear()
    # No pair comes twice, so this only sorts.
    result = csr_array((distances, (queries, rows)), shape=(search.queries.n_rows, search.rows.n_rows))
    result.sort_indices()
    return result


class _Found:
    """The (queries, rows, distances) that each task found."""

    def __init__(self, dtype: np.dtype) -> None:
        self.parts = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, dtype))]
        self.dtype, self.room, self.count = dtype, 2**16, 0

    def add(self, plan: Plan, limits: Limits, first_query: int, task: Task) -> None:
        while True:
            room = self.room
            reducer = Within(
                np.empty(room, np.int32),
                np.empty(room, np.int32),
                np.empty(room),
                np.zeros(1, np.int64),
                limits,
            )
            plan.offer(reducer, task)
            if (count := int(reducer.count[0])) <= room:
                break
            self.room = 2 * count
        self.count += count
        what = f"the {self.count:,} pairs found within the radius so far"
        require_memory(
            self.count * (16 + 2 * self.dtype.itemsize), what, "lower the radius, or use kneighbors"
        )
        distances = reducer.distances[:count].astype(self.dtype)
        self.parts.append((reducer.queries[:count] + first_query, reducer.rows[:count].copy(), distances))
