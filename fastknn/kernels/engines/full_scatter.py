"""The full scatter engine: a query adds to a record for every row, through an inverted index, and then offers all.

It suits long rows of which nearly all pairs share a column, such as items by their raters. As the records are
read in order, a self-join can serve both ends of a pair, and needs only the part of each list from the query on.
"""

from typing import Any

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, larger, smaller, where
from ..simd.memory import Memory
from ..simd.tracing import traced
from .arguments import KernelArgs, carried
from .entries import list_of, span, stepped_record
from .offering import any_in_reach, offer
from .storage import lanes_of

GROUP = 8
"""Entries that are all read before any is written. There is a spare record for each."""
_AHEAD, _PREFETCHED = 4, 192
"""The lists lie all over memory, so the last entries of each are asked for a few turns early."""


def record_size(n_sums: int) -> int:
    """Return a power of two that holds the overlap and the sums, so that a record is one vector."""
    return 1 << n_sums.bit_length()


@kernel
def full_scatter(args: KernelArgs, queries: Entries, postings: Entries, records: np.ndarray) -> None:
    """Offer every pair of the task, which must reach to the last row. `records` starts and ends as zeros."""
    task, n_lanes = args.task, _n_lanes(records)
    # The longest rows first: they are the nearest of most others, and tighten their limits soonest.
    for query in range(task.bottom - 1, task.top - 1, -1):
        left = max(task.left, query if task.vector_is_query else 0)
        _add_all(args, records, queries, query, postings, left)
        first = task.right
        while first > left:
            first -= n_lanes
            sums, overlap = _collect(args, records, first)
            if any_in_reach(args, query, first, sums, overlap):
                offer(args, args.fallback, query, first, sums, overlap)


@inline
def _add_all(
    args: KernelArgs, records: np.ndarray, queries: Entries, query: int, postings: Entries, left: int
) -> None:
    """Add every column of the query to the records from `left` on. Each list is read from its end."""
    first, last = span(queries, query)
    for place in range(first, last):
        _look_ahead(queries, place, postings)
        start, entry, x = list_of(queries, place, postings)
        while entry - GROUP > start and _row_at(postings, entry - GROUP - 1) >= left:
            entry -= GROUP
            _add_group(args, records, x, postings, entry)
        if entry > start:
            _add_group(args, records, x, postings, entry - GROUP, start, left)


@traced
def _n_lanes(records: Memory) -> int:
    return lanes_of(records.dtype)


@traced
def _row_at(postings: Entries, entry: Lanes) -> Lanes:
    return postings.columns.load(entry)


@traced
def _look_ahead(queries: Entries, place: Lanes, postings: Entries) -> None:
    soon, later = (
        queries.columns.load(smaller(place + turns, queries.columns.size - 1))
        for turns in (_AHEAD, 4 * _AHEAD)
    )
    postings.starts.prefetch(later + 1)
    stop = postings.starts.load(soon + 1)
    for array in (postings.columns, postings.values):
        for back in range(1, _PREFETCHED, 64 // array.dtype.itemsize):
            array.prefetch(stop - back)


@traced
def _add_group(
    args: KernelArgs,
    records: Memory,
    x: tuple,
    postings: Entries,
    first: Lanes,
    start: Any = None,
    left: Any = None,
) -> None:
    """Add GROUP entries. Given a `start`, those before it or before the row `left` go to spare records."""
    size = record_size(carried(args))
    if start is None:
        rows = [postings.columns.load(first + each).to(np.int64) for each in range(GROUP)]
        run = postings.values.load(first, GROUP).to(records.dtype)
        ys = [run.pick([each] * size) for each in range(GROUP)]
        postings.columns.prefetch(first - _PREFETCHED)
        postings.values.prefetch(first - _PREFETCHED)
    else:
        rows, ys = [], []
        for each in range(GROUP):
            entry = larger(first + each, start)
            row = postings.columns.load(entry).to(np.int64)
            rows.append(where((first + each >= start) & (row >= left), row, args.task.right + each))
            ys.append(postings.values.load(entry))
    before = [records.load(row * size, size) for row in rows]
    for row, record, y in zip(rows, before, ys, strict=True):
        records.store(row * size, stepped_record(args, record, x, y))


@traced
def _collect(args: KernelArgs, records: Memory, first: Lanes) -> tuple:
    """Return the sums and the overlap of a vector of rows, and leave zeros."""
    size, n_lanes = record_size(carried(args)), lanes_of(records.dtype)
    run = records.load(first * size, n_lanes * size)
    records.store(first * size, constant(0, records.dtype, run.count))
    overlap, *sums = (run.pick([*range(field, run.count, size)]) for field in range(carried(args) + 1))
    return sums, overlap
