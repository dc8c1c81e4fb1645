"""Run a search into each kind of reducer, a slab of queries at a time."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..kernels.engines.meeting import Task
from ..kernels.reducers import EMPTY_KEY, NO_ROW, Everything, Limits, Nearest, Within, drain, set_cuts
from . import tuning
from .memory import require_memory
from .neighbors import Neighbors
from .operand import PADDING
from .plans import DensePlan, Plan, Search, choose_engine
from .threads import Advance, run_ranges

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_EMPTY_SLOT = np.array([np.float64(np.inf).view(np.int64), EMPTY_KEY])
_NO_LOCKS = np.empty(0, np.int32)


def _plans(search: Search, bytes_per_query: int) -> Iterator[tuple[slice, Plan]]:
    """Yield each slab of queries with its plan. Rows that meet each other are packed whole anyway."""
    queries = search.queries
    if not queries.n_rows or not search.rows.n_rows:
        return
    engine, size = choose_engine(search), queries.n_rows
    if queries is not search.rows and size > PADDING:
        packed = 8 * queries.n_columns if engine is DensePlan else 12 * queries.n_values / size
        size = tuning.rows_within(tuning.SLAB_BYTES, packed + bytes_per_query, PADDING)
    for first in range(0, queries.n_rows, size):
        yield slice(first, first + size), engine(search._replace(queries=queries.slice(first, first + size)))


def _limits(plan: Plan, worst: float, excluded: np.ndarray | None) -> Limits:
    """Return limits that admit any row up to `worst`. Positions that only pad admit nothing."""
    floats, integers = np.empty((2, len(plan.query_ids))), np.empty((2, len(plan.query_ids)), np.int32)
    floats[:] = worst
    floats[:, plan.search.queries.n_rows :] = -math.inf
    integers[0], integers[1] = NO_ROW, -1 if excluded is None else excluded[plan.query_ids]
    return Limits(worst=floats[0], worst_ids=integers[0], cuts=floats[1], excluded=integers[1])


def fill_matrix(search: Search, out: np.ndarray, advance: Advance) -> None:
    """Write every distance into the C-ordered `out`."""
    for slab, plan in _plans(search._replace(keeps_all=True), 0):
        block = out[slab]
        if not plan.offers_all_pairs:
            block.fill(np.nan if out.dtype.kind == "f" else 0)
        reducer = Everything(block.reshape(-1), np.arange(len(block), dtype=np.int64) * block.shape[1])
        plan.run(lambda task: plan.offer(reducer, task), advance)  # noqa: B023 - run before the loop moves on


def fill_nearest(search: Search, neighbors: Neighbors, excluded: np.ndarray | None, advance: Advance) -> None:
    """Write each query's nearest rows, other than its `excluded` one, into the unfilled `neighbors`."""
    k = min(neighbors.indices.shape[1], search.rows.n_rows)
    for slab, plan in _plans(search, 16 * k):
        part = neighbors.distances[slab], neighbors.indices[slab], neighbors.overlap[slab]
        _select(plan, k, part, None if excluded is None else excluded[slab], advance)


def _select(plan: Plan, k: int, neighbors: tuple, excluded: np.ndarray | None, advance: Advance) -> None:
    n_queries, n_threads = plan.search.queries.n_rows, plan.n_threads
    heaps = np.empty((n_queries, k + 1, 2), np.int64)
    heaps[:] = np.concatenate([_EMPTY_SLOT[None].repeat(k, 0), [(0, 0)]])
    locks = np.zeros(n_queries, np.int32) if n_threads > 1 and plan.shares_queries else _NO_LOCKS
    reducer = Nearest(heaps, locks, _limits(plan, math.inf, excluded))
    plan.run(lambda task: plan.offer(reducer, task), advance)
    cycles = 12 * n_queries * k * k.bit_length()
    run_ranges(
        lambda *span: drain(heaps, plan.query_ids, neighbors, *span), n_queries, cycles, plan.search.n_threads
    )


def find_within(search: Search, radius: float, excluded: np.ndarray | None, advance: Advance) -> "csr_array":
    """Return the distances of at most `radius`, with zeros stored."""
    from scipy.sparse import csr_array

    found = _Found(search.arithmetic.result)
    for slab, plan in _plans(search, 0):
        limits = _limits(plan, radius, None if excluded is None else excluded[slab])
        set_cuts(search.arithmetic.measure.metric, limits)
        plan.run(lambda task: found.add(plan, limits, task, slab.start), advance)  # noqa: B023 - as above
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

    def add(self, plan: Plan, limits: Limits, task: Task, first_query: int) -> None:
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
