"""Top-k in one part of a larger search: pruned by what is known already, and each pair measured once."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..kernels.engines.meeting import Task
from ..kernels.merging import set_bounds
from ..kernels.reducers import nearest
from ..kernels.reducers.protocol import NO_ROW
from . import collect
from .matrix import Matrix, offsets
from .merge import Found
from .neighbors import Neighbors, room_for
from .operand import PADDING, Operand, aligned_empty, padded
from .plans import Plan, Search, choose_engine
from .threads import run_ranges


def nearest_within(search: Search, k: int, bounds: np.ndarray, excluded: np.ndarray | None = None) -> Found:
    """Return each query's k nearest rows among those no farther than its bound."""
    engine, search = choose_engine(search)
    return Found.among(_select(engine(search), k, bounds, excluded))


def nearest_across(search: Search, seam: int, k: int, bounds: np.ndarray) -> Found:
    """Do as `nearest_within` for rows that meet each other: those before `seam` meet those from it on.

    If there are none from it on, they meet all others.
    """
    n_rows = search.rows.n_rows
    if seam == n_rows:
        return nearest_within(search, k, bounds, np.arange(n_rows))
    engine, search = choose_engine(search)
    if engine.mirrors and seam % PADDING == 0 and (plan := engine(search)).query_ids[:seam].max() < seam:
        return Found.among(_select(plan, min(k, max(seam, n_rows - seam)), bounds, None, seam))
    # This engine serves one end of a pair at a time, or has mixed the two blocks.
    halves, lists = (slice(0, seam), slice(seam, n_rows)), []
    for asking, among in halves, halves[::-1]:
        queries, rows = (
            Operand(search.rows.matrix.slice(half.start, half.stop), search.rows.summary)
            for half in (asking, among)
        )
        found = nearest_within(search._replace(queries=queries, rows=rows), k, bounds[asking])
        lists.append(found._replace(starts=np.diff(found.starts), indices=found.indices + among.start))
    lengths, *fields = map(np.concatenate, zip(*lists, strict=True))
    return Found(offsets(lengths), *fields)


def _select(plan: Plan, k: int, bounds: np.ndarray, excluded: np.ndarray | None, seam: int = 0) -> Neighbors:
    """Do as `collect.fill_nearest`, but start each list at its query's bound. Only filled slots mean anything."""
    search, n_queries, k = plan.search, plan.search.queries.n_rows, min(k, plan.search.rows.n_rows)
    bounds = bounds[plan.query_ids[:n_queries]].astype(np.float64)
    lists = aligned_empty((n_queries, 2, padded(k, nearest.LIST_LANES)), np.dtype(np.int64))
    lists[:, 0], lists[:, 1] = bounds.view(np.int64)[:, None], NO_ROW << 32
    locks = np.zeros(n_queries if plan.shares_queries and plan.n_threads > 1 else 0, np.int32)
    kind = nearest.SortedNearest if k <= nearest.MOST_SORTED else nearest.HeapedNearest
    reducer = kind(lists, k, locks, collect._limits(plan, excluded))
    set_bounds(reducer.limits, search.arithmetic.measure.metric, bounds)

    def offer(task: Task) -> None:
        if seam and task.stop_lane:
            task = task._replace(
                stop_single=min(task.stop_single, seam), first_lane=max(task.first_lane, seam)
            )
            if task.first_single >= task.stop_single or task.first_lane >= task.stop_lane:
                return
        plan.offer(reducer, task)

    plan.run(offer, lambda amount: None)
    if kind is nearest.HeapedNearest:
        cycles = 10 * lists.size * k.bit_length()
        run_ranges(partial(nearest.sort_heaps, lists, k), n_queries, cycles, search.n_threads)
    neighbors = room_for(n_queries, k, search.arithmetic.result)
    nearest.unpack(lists, k, plan.query_ids, tuple(neighbors), 0, n_queries)
    return neighbors


def meetings(blocks: list[slice]) -> Iterator[tuple[slice, ...]]:
    """Yield each block alone, which gives every row a bound, and then each two. Later blocks come first."""
    yield from ((block,) for block in reversed(blocks))
    for first in reversed(range(len(blocks))):
        yield from ((blocks[first], later) for later in blocks[first + 1 :])


def n_pairs(blocks: tuple[slice, ...]) -> int:
    """Return how many of the ordered pairs of all rows a meeting settles."""
    return len(blocks) * (blocks[0].stop - blocks[0].start) * (blocks[-1].stop - blocks[-1].start)


def stacked(matrices: list[Matrix]) -> Matrix:
    """Return the rows of some matrices of one width, in order."""
    if len(matrices) == 1:
        return matrices[0]
    shape = sum(map(len, matrices)), matrices[0].shape[1]
    if all(matrix.starts is None for matrix in matrices):
        return Matrix(shape, np.concatenate([matrix.values for matrix in matrices]))
    rows = [matrix.compressed() for matrix in matrices]
    values, lengths, columns = zip(
        *((each.values, each.lengths(), each.columns) for each in rows), strict=True
    )
    return Matrix(shape, np.concatenate(values), offsets(np.concatenate(lengths)), np.concatenate(columns))
