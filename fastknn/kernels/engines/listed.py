"""The listed engine: each query meets only the rows on its list, read from the caller's dense values.

It adds a pair's columns as the dense engine does, so the two give the same bits.
"""

import math
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ..jit import kernel
from ..rows import add_extremes, float_dtype, folded_extremes, load_floats, no_extremes
from ..simd.lanes import (
    Lanes,
    constant,
    joined,
    lane_numbers,
    larger,
    neither_nan,
    smaller,
    transposed,
    where,
)
from ..simd.tracing import traced
from ..summing import Shared
from .arguments import KernelArgs, Side, step, with_vector_side
from .offering import any_in_reach, offer
from .storage import lanes_of

_BLOCKS_AHEAD = 4


class Candidates(NamedTuple):
    """Arrays of shape (queries, depth): rows, or −1 after the last, and rising lower bounds of their distances.

    Without bounds, a single list of rows serves all queries.
    """

    rows: Any
    bounds: Any


class Stored(NamedTuple):
    """One side's dense values, and the center to take from each row, or None."""

    values: Any
    centers: Any


class ListedWorkspace(NamedTuple):
    """One thread's workspace."""

    query: Any
    """Shape (2, columns in whole vectors), in the dtype of the sums: its values as they are added, and as stored."""
    ids: Any
    """The rows of one vector, and then those of the next."""
    gaps: Any
    """True, or None if no value is missing and no row has a center."""
    scanned: Any
    """None, or a float64 for each of what `no_extremes` lists, which gains the values of the rows."""


@kernel
def listed_pairs(
    args: KernelArgs,
    queries: Stored,
    rows: Stored,
    lists: Candidates,
    chunk: int,
    workspace: ListedWorkspace,
) -> None:
    """Offer each query of the task the rows in its slots of the list, until their bounds pass what it still wants."""
    batched, task = with_vector_side(args, Side(workspace.ids, None)), args.task
    n_lanes, n_columns = workspace.ids.size // 2, rows.values.shape[1]
    for query in range(task.top, task.bottom):
        for left in range(0, n_columns, n_lanes):
            _code_query(args, queries, workspace, query, left)
        own = lists.rows[min(query, len(lists.rows) - 1)]
        for first in range(task.left, task.right, n_lanes):
            if own[first] < 0 or _is_beyond(args, lists, query, first):
                break
            for lane in range(2 * n_lanes):
                workspace.ids[lane] = own[first + lane] if first + lane < task.right else -1
            centers, (totals, overlap) = _centers(rows, workspace), _no_totals(args, rows, workspace)
            extremes = _no_extremes(rows, workspace)
            for done in range(0, n_columns, chunk):
                sums = _no_sums(args, workspace)
                for left in range(done, min(done + chunk, n_columns), n_lanes):
                    _prefetch(rows, lists, workspace, left)
                    sums, overlap, extremes = _step_block(
                        args, rows, workspace, centers, left, (sums, overlap, extremes)
                    )
                totals = _add_chunk(totals, sums)
            _note_extremes(rows, workspace, extremes)
            if any_in_reach(batched, query, 0, totals, overlap):
                offer(batched, args.fallback, query, 0, totals, overlap)


@traced
def _is_beyond(args: KernelArgs, lists: Candidates, query: Lanes, slot: Lanes) -> Lanes | bool:
    if lists.bounds is None:
        return False
    return lists.bounds.load(query * lists.bounds.shape[1] + slot) > args.reducer.limits.worst.load(query)


def _row_of(workspace: ListedWorkspace, lane: int) -> Lanes:
    row = workspace.ids.load(lane)
    return where(row < 0, workspace.ids.load(0), row).to(np.int64)


@traced
def _prefetch(rows: Stored, lists: Candidates, workspace: ListedWorkspace, left: Lanes) -> None:
    """Fetch the same columns of the next rows if those are sure to be read, and otherwise later ones of these."""
    n_lanes, n_columns = lanes_of(workspace.query.dtype), rows.values.shape[1]
    for lane in range(n_lanes):
        if lists.bounds is None:
            rows.values.prefetch(workspace.ids.load(n_lanes + lane).to(np.int64) * n_columns + left)
        else:
            rows.values.prefetch(_row_of(workspace, lane) * n_columns + left + _BLOCKS_AHEAD * n_lanes)


def _coded(args: KernelArgs, values: Lanes, centers: Lanes | None, dtype: np.dtype) -> Lanes:
    blank = where(args.filled_width > 0, constant(0, values.dtype), math.nan)
    values = where(values == values, values, blank)
    if centers is None:
        return values.to(dtype)
    # A center is one of its row's values, and their difference rounds the same without float64 between.
    return (values - (centers.to(dtype) if values.dtype == dtype else centers)).to(dtype)


@traced
def _code_query(
    args: KernelArgs, queries: Stored, workspace: ListedWorkspace, query: Lanes, left: Lanes
) -> None:
    """The last block ends with the row, and the columns that it repeats count as gaps, or as zeros."""
    n_lanes, n_columns = lanes_of(workspace.query.dtype), queries.values.shape[1]
    start = smaller(left, n_columns - n_lanes)
    values = load_floats(queries.values, query * n_columns + start, n_lanes)
    coded = _coded(
        args, values, None if queries.centers is None else queries.centers.load(query), workspace.query.dtype
    )
    for half, each in enumerate([coded, values]):
        workspace.query.store(
            half * workspace.query.shape[1] + left,
            where(lane_numbers(n_lanes) >= left - start, each, 0 if workspace.gaps is None else math.nan),
        )


@traced
def _centers(rows: Stored, workspace: ListedWorkspace) -> Lanes | None:
    if rows.centers is None:
        return None
    return joined(
        [rows.centers.load(_row_of(workspace, lane)) for lane in range(lanes_of(workspace.query.dtype))]
    )


@traced
def _no_sums(args: KernelArgs, workspace: ListedWorkspace) -> list:
    return [constant(0, workspace.query.dtype, lanes_of(workspace.query.dtype))] * args.metric.n_sums


@traced
def _no_totals(args: KernelArgs, rows: Stored, workspace: ListedWorkspace) -> tuple:
    overlap = constant(0, f"i{workspace.query.dtype.itemsize}", lanes_of(workspace.query.dtype))
    overlap = overlap.like(rows.values.shape[1]) if workspace.gaps is None else overlap
    return [each.to(np.float64) for each in _no_sums(args, workspace)], overlap


@traced
def _add_chunk(totals: tuple, sums: tuple) -> list:
    return [each.to(np.float64) + total for total, each in zip(totals, sums, strict=True)]


@traced
def _no_extremes(rows: Stored, workspace: ListedWorkspace) -> tuple:
    return no_extremes(float_dtype(rows.values), lanes_of(workspace.query.dtype))


@traced
def _note_extremes(rows: Stored, workspace: ListedWorkspace, extremes: tuple) -> None:
    if workspace.scanned is not None:
        count, n_lanes = extremes[0], extremes[0].count
        count = where(
            workspace.ids.load(0, n_lanes) >= 0, count - count.like(-rows.values.shape[1] & n_lanes - 1), 0
        )
        found = folded_extremes((count, *extremes[1:]))
        for field, combine in enumerate([add, larger, smaller]):
            workspace.scanned.store(field, combine(workspace.scanned.load(field), found[field]))


@traced
def _step_block(
    args: KernelArgs, rows: Stored, workspace: ListedWorkspace, centers: Any, left: Lanes, so_far: tuple
) -> tuple:
    sums, overlap, extremes = so_far
    n_lanes, n_columns, dtype = overlap.count, rows.values.shape[1], workspace.query.dtype
    start = smaller(left, n_columns - n_lanes)
    block = [
        load_floats(rows.values, _row_of(workspace, lane) * n_columns + start, n_lanes)
        for lane in range(n_lanes)
    ]
    # The columns that the last block repeats become zeros, which change no sum.
    is_new = lane_numbers(n_lanes) >= (left - start).to(np.int32)
    for place, column in enumerate(transposed([where(is_new, row, 0) for row in block])):
        x, stored = (
            workspace.query.load(half * workspace.query.shape[1] + left + place).repeated(n_lanes)
            for half in (0, 1)
        )
        if workspace.gaps is None:
            sums = step(args, sums, x, column.to(dtype), Shared(), start + place)
        else:
            y = _coded(args, column, centers, dtype)
            sums = step(args, sums, x, y, Shared(neither_nan(x, y)), start + place)
            overlap = where(neither_nan(stored, column), overlap + 1, overlap)
        if workspace.scanned is not None:
            extremes = add_extremes(extremes, column)
    return sums, overlap, extremes
