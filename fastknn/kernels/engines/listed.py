"""The listed engine: each query meets only the rows on its list, read from the caller's dense values.

It adds a pair's columns as the dense engine does, so the two give the same bits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import kernel
from ..rows import load_floats
from ..simd.lanes import Lanes, constant, joined, lane_numbers, neither_nan, smaller, transposed, where
from ..simd.tracing import traced
from ..summing import Shared
from .arguments import KernelArgs, Side, step, with_vector_side
from .offering import offer
from .storage import lanes_of

_BLOCKS_AHEAD = 4


class Candidates(NamedTuple):
    """Arrays of shape (queries, depth): rows, or −1 after the last, and rising lower bounds of their distances."""

    rows: Any
    bounds: Any


class Stored(NamedTuple):
    """One side's dense values, and the center to take from each row, or None."""

    values: Any
    centers: Any


class ListedWorkspace(NamedTuple):
    """One thread's scratch space."""

    query: Any
    """Shape (2, columns in whole vectors), in the dtype of the sums: its values as they are added, and as stored."""
    ids: Any
    """The rows of one vector."""


@kernel
def listed_pairs(
    args: KernelArgs, queries: Stored, rows: Stored, lists: Candidates, chunk: int, workspace: ListedWorkspace
) -> None:
    """Offer each query of the task the rows on its list, until their bounds pass what it still wants."""
    batched = with_vector_side(args, Side(workspace.ids, None))
    n_lanes = workspace.ids.size
    n_columns = rows.values.shape[1]
    for query in range(args.task.top, args.task.bottom):
        for left in range(0, n_columns, n_lanes):
            _code_query(args, queries, workspace, query, left)
        for first in range(0, lists.rows.shape[1], n_lanes):
            if lists.rows[query, first] < 0 or lists.bounds[query, first] > args.reducer.limits.worst[query]:
                break
            for lane in range(n_lanes):
                workspace.ids[lane] = (
                    lists.rows[query, first + lane] if first + lane < lists.rows.shape[1] else -1
                )
            centers, (totals, overlap) = _centers(rows, workspace), _no_totals(args, workspace)
            for done in range(0, n_columns, chunk):
                sums = _no_sums(args, workspace)
                for left in range(done, min(done + chunk, n_columns), n_lanes):
                    sums, overlap = _step_block(args, rows, workspace, centers, left, sums, overlap)
                totals = _add_chunk(totals, sums)
            offer(batched, args.fallback, query, 0, totals, overlap)


def _row_of(workspace: ListedWorkspace, lane: int) -> Lanes:
    row = workspace.ids.load(lane)
    return where(row < 0, workspace.ids.load(0), row).to(np.int64)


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
    """The last block ends with the row, and the columns that it repeats count as gaps."""
    n_lanes, n_columns = lanes_of(workspace.query.dtype), queries.values.shape[1]
    start = smaller(left, n_columns - n_lanes)
    values = load_floats(queries.values, query * n_columns + start, n_lanes)
    coded = _coded(
        args, values, None if queries.centers is None else queries.centers.load(query), workspace.query.dtype
    )
    for half, each in enumerate([coded, values]):
        workspace.query.store(
            half * workspace.query.shape[1] + left,
            where(lane_numbers(n_lanes) >= left - start, each, math.nan),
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
def _no_totals(args: KernelArgs, workspace: ListedWorkspace) -> tuple:
    overlap = constant(0, f"i{workspace.query.dtype.itemsize}", lanes_of(workspace.query.dtype))
    return [each.to(np.float64) for each in _no_sums(args, workspace)], overlap


@traced
def _add_chunk(totals: tuple, sums: tuple) -> list:
    return [each.to(np.float64) + total for total, each in zip(totals, sums, strict=True)]


@traced
def _step_block(
    args: KernelArgs,
    rows: Stored,
    workspace: ListedWorkspace,
    centers: Any,
    left: Lanes,
    sums: tuple,
    overlap: Lanes,
) -> tuple:
    n_lanes, n_columns = overlap.count, rows.values.shape[1]
    starts = [
        _row_of(workspace, lane) * n_columns + smaller(left, n_columns - n_lanes) for lane in range(n_lanes)
    ]
    for start in starts:
        rows.values.prefetch(start + _BLOCKS_AHEAD * n_lanes)
    for place, column in enumerate(
        transposed([load_floats(rows.values, start, n_lanes) for start in starts])
    ):
        x, stored = (
            workspace.query.load(half * workspace.query.shape[1] + left + place).repeated(n_lanes)
            for half in (0, 1)
        )
        y = _coded(args, column, centers, workspace.query.dtype)
        sums = step(args, sums, x, y, Shared(neither_nan(x, y)), smaller(left, n_columns - n_lanes) + place)
        overlap = where(neither_nan(stored, column), overlap + 1, overlap)
    return sums, overlap
