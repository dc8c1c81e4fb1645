"""The sparse scatter engine: a query's columns lead, through an inverted index, to just the rows that share one.

It walks those lists twice, to add and then to collect. Noting the touched rows during the first walk
would make each store's address wait for a cache miss, and on many hosts every later load waits with it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, joined, lane_numbers, smaller, where
from ..simd.tracing import traced
from .arguments import KernelArgs, Side, carried, with_vector_side
from .entries import list_of, span, stepped_record
from .offering import any_in_reach, offer
from .storage import lanes_of

BATCH = 256
"""Records are collected this many at a time, and then tested as vectors like any other engine's sums."""
_GROUP = 4
"""Entries that are all read before any is written, so that their cache misses overlap."""
_FEW_DISJOINT = 32


class ScatterWorkspace(NamedTuple):
    """One thread's workspace."""

    records: Any
    """Shape (rows, `record_size`): the overlap and the sums, which are 0 between queries, then the
    row's id and totals, so that one cache miss brings all that a pair needs."""
    batch: Any
    """Shape (sums + 1, BATCH): collected records."""
    batch_side: Side
    """Their ids, with space for one vector more, and their totals."""
    every_row: Any
    """All positions, to walk in place of a query's postings where those are longer."""
    offers_all: Any
    """Whether to walk them always, and offer even the rows that share nothing. That suits a matrix."""


class CommonColumn(NamedTuple):
    """A column that most rows have, where a pair must share two: it is added only for rows that share another.

    Its arrays are one thread's workspace.
    """

    column: Any
    values: Any
    """Shape (rows,): its value in each row, or NaN."""
    narrowed: Entries
    """Its postings, cut down to one query's rows."""


def record_size(n_sums: int, n_totals: int) -> int:
    """Return a power of two, so that a record is one vector."""
    return 1 << (n_sums + n_totals + 1).bit_length()


@kernel
def sparse_scatter(
    args: KernelArgs,
    queries: Entries,
    postings: Entries,
    disjoint: Any,
    workspace: ScatterWorkspace,
    common: Any,
) -> None:
    """Offer each query of the task the rows that share a column with it.

    Where gaps read as 0, rows that
    share nothing have a distance too: `disjoint` then lists all positions, nearest first as far as the
    metric can tell. Otherwise, and for a matrix, it is None. `common` is a `CommonColumn`, or None.
    """
    batched, fallback, task = with_vector_side(args, workspace.batch_side), args.fallback, args.task
    for query in range(task.top, task.bottom):
        place, last = span(queries, query)
        entry = stop = n_disjoint = 0
        listed = postings.columns
        if (
            _add_all(args, workspace, queries, query, postings, common) > len(workspace.records)
            or workspace.offers_all
        ):
            place, listed, stop = last, workspace.every_row, len(workspace.records)
        while True:
            count = 0
            while count < BATCH and (entry < stop or place < last):
                if entry == stop:
                    entry, stop, x = list_of(queries, place, postings)
                    place += 1
                    if common is not None and x[1] == common.column:
                        entry = stop
                end = _batch_end(entry, stop, count)
                while entry + _GROUP <= end:
                    count, entry = _collect_group(args, workspace, listed, entry, count)
                while entry < end:
                    count, entry = _collect_one(args, workspace, listed, entry, count)
            if disjoint is not None and count == 0:
                count, n_disjoint = _collect_disjoint(
                    args, workspace, queries, query, postings, disjoint, n_disjoint
                )
            if count == 0:
                break
            first = _pad_batch(workspace, count)
            while first < count:
                sums, overlap, following = _batch_vector(args, workspace, first)
                if any_in_reach(batched, query, first, sums, overlap):
                    offer(batched, fallback, query, first, sums, overlap)
                first = following
        if disjoint is not None and n_disjoint:
            _mark_touched(workspace, queries, query, postings, 0.0)


@inline
def _add_all(
    args: KernelArgs,
    workspace: ScatterWorkspace,
    queries: Entries,
    query: int,
    postings: Entries,
    common: Any,
) -> int:
    """Add every column of the query to the records of the rows that have it. Return the number of updates."""
    n_updates, (first, last) = 0, span(queries, query)
    for place in range(first, last):
        _look_ahead(queries, place + last - first, postings)
        listed, (entry, stop, x) = postings, list_of(queries, place, postings)
        if common is not None and x[1] == common.column:
            listed, entry, stop = common.narrowed, 0, _narrow(common, queries, query, postings)
        n_updates += stop - entry
        while entry + _GROUP <= stop:
            entry = _add_group(args, workspace, x, listed, entry)
        while entry < stop:
            entry = _add_one(args, workspace, x, listed, entry)
    return n_updates


@inline
def _narrow(common: CommonColumn, queries: Entries, query: int, postings: Entries) -> int:
    """List the common's rows that share another column with the query, once each. Return how many there are."""
    count, (first, last), (_, rows, values) = 0, span(queries, query), common.narrowed
    for place in range(first, last):
        start, stop, x = list_of(queries, place, postings)
        for entry in range(stop if x[1] == common.column else start, stop):
            row = postings.columns[entry]
            value, common.values[row] = common.values[row], np.nan  # Hidden, so that it is not listed again.
            rows[count], values[count] = row, value
            count += value == value
    for entry in range(count):
        common.values[rows[entry]] = values[entry]
    return count


@inline
def _collect_disjoint(
    args: KernelArgs,
    workspace: ScatterWorkspace,
    queries: Entries,
    query: int,
    postings: Entries,
    disjoint: Any,
    place: int,
) -> tuple[int, int]:
    """Collect the next few rows that share nothing with the query. Return how many, and the place reached."""
    count = 0
    while place < disjoint.size and count < _FEW_DISJOINT:
        if _ends_disjoint(args, workspace, query, disjoint, place):
            break
        if place == 0:
            _mark_touched(workspace, queries, query, postings, 1.0)
        count = _collect_disjoint_row(args, workspace, disjoint, place, count)
        place += 1
    return count, place


@inline
def _mark_touched(
    workspace: ScatterWorkspace, queries: Entries, query: int, postings: Entries, mark: float
) -> None:
    first, last = span(queries, query)
    for place in range(first, last):
        start, stop, _ = list_of(queries, place, postings)
        for entry in range(start, stop):
            workspace.records[postings.columns[entry], 0] = mark


@traced
def _look_ahead(queries: Entries, place: Lanes, postings: Entries) -> None:
    start = list_of(queries, smaller(place, queries.columns.size - 1), postings)[0]
    postings.columns.prefetch(start)
    postings.values.prefetch(start)


def _n_totals(args: KernelArgs) -> int:
    return 0 if args.vector.totals is None else args.metric.n_totals


def _record_size(args: KernelArgs) -> int:
    return record_size(carried(args), _n_totals(args))


def _record_offset(args: KernelArgs, row: Lanes) -> Lanes:
    return row.to(np.int64) * _record_size(args)


def _add(
    count: int, args: KernelArgs, workspace: ScatterWorkspace, x: tuple, postings: Entries, entry: Lanes
) -> Lanes:
    size = _record_size(args)
    offsets = [_record_offset(args, postings.columns.load(entry + each)) for each in range(count)]
    records = [workspace.records.load(at, size) for at in offsets]
    ys = [postings.values.load(entry + each) for each in range(count)]
    for at, record, y in zip(offsets, records, ys, strict=True):
        workspace.records.store(at, stepped_record(args, record, x, y))
    return entry + count


def _collect(
    count: int, args: KernelArgs, workspace: ScatterWorkspace, listed: Any, entry: Lanes, slot: Lanes
) -> tuple:
    """Move some listed rows' sums into the batch, and leave zeros. A row that has none gets the id −1."""
    offsets = [_record_offset(args, listed.load(entry + each)) for each in range(count)]
    records = [workspace.records.load(at, _record_size(args)) for at in offsets]
    for at, record in zip(offsets, records, strict=True):
        workspace.records.store(at, where(lane_numbers(record.count) > carried(args), record, 0))
    fields = [joined([record.lane(field) for record in records]) for field in range(records[0].count)]
    _enter(args, workspace, slot, fields, (fields[0] > 0) | workspace.offers_all)
    return slot + count, entry + count


def _enter(
    args: KernelArgs, workspace: ScatterWorkspace, slot: Lanes, fields: list[Lanes], is_offered: Lanes
) -> None:
    n_running, side = carried(args) + 1, workspace.batch_side
    for each in range(n_running):
        workspace.batch.store(each * BATCH + slot, fields[each])
    side.ids.store(slot, where(is_offered, fields[n_running], -1))
    for each in range(_n_totals(args)):
        side.totals.store(each * BATCH + slot, fields[n_running + 1 + each])


_add_group = traced(lambda *arguments: _add(_GROUP, *arguments))
_add_one = traced(lambda *arguments: _add(1, *arguments))
_collect_group = traced(lambda *arguments: _collect(_GROUP, *arguments))
_collect_one = traced(lambda *arguments: _collect(1, *arguments))


@traced
def _collect_disjoint_row(
    args: KernelArgs, workspace: ScatterWorkspace, disjoint: Any, place: Lanes, slot: Lanes
) -> Lanes:
    at = _record_offset(args, disjoint.load(place))
    fields = [workspace.records.load(at + field) for field in range(_record_size(args))]
    _enter(args, workspace, slot, fields, fields[0] == 0)
    return slot + 1


@traced
def _batch_end(entry: Lanes, stop: Lanes, count: Lanes) -> Lanes:
    return smaller(stop, entry + BATCH - count)


@traced
def _pad_batch(workspace: ScatterWorkspace, count: Lanes) -> int:
    """Disown the rest of the batch's last vector, and return where its first one starts."""
    workspace.batch_side.ids.store(count, constant(-1, np.int32, lanes_of(workspace.batch.dtype)))
    return 0


@traced
def _batch_vector(args: KernelArgs, workspace: ScatterWorkspace, first: Lanes) -> tuple:
    n_lanes = lanes_of(workspace.batch.dtype)
    overlap, *sums = (
        workspace.batch.load(field * BATCH + first, n_lanes) for field in range(carried(args) + 1)
    )
    return sums, overlap, first + n_lanes


@traced
def _ends_disjoint(
    args: KernelArgs, workspace: ScatterWorkspace, query: Lanes, disjoint: Any, place: Lanes
) -> Lanes:
    row, limits, zero = disjoint.load(place), args.reducer.limits, constant(0, workspace.records.dtype)
    in_reach = any_in_reach(args, query, row, (zero,) * carried(args), zero)
    loses_ties = args.vector.ids.load(row) >= limits.worst_ids.load(query)
    own_total = args.broadcast.totals.load(query)
    return args.metric.ends_disjoint(in_reach, limits.worst.load(query), loses_ties, own_total)
