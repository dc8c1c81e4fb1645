"""The sparse scatter engine: a query's columns lead, through an inverted index, to just the rows that share one."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..metrics.protocol import Shared
from ..simd.lanes import Lanes, constant, lane_numbers, smaller, where
from ..simd.tracing import traced
from .entries import Entries, span
from .meeting import Meeting, Side, Task, carried, deliver, screen, step
from .storage import lanes_of

BATCH = 256
"""Touched rows are gathered this many at a time, and then screened as vectors like any other engine's."""
_FEW_STRANGERS = 32


class Tallies(NamedTuple):
    """One thread's scratch space."""

    records: Any
    """Shape (rows, `record_size`): the overlap, then the sums. All zeros between queries."""
    touched: Any
    """Room to list every row, and one more."""
    batch: Any
    """Shape (sums + 1, BATCH): gathered records."""
    batch_side: Side
    """Their ids, with room for one vector more, and their totals."""


def record_size(n_sums: int) -> int:
    """Return a power of two, so that a record is one vector."""
    return 1 << n_sums.bit_length()


@kernel
def sparse_scatter(
    meeting: Meeting, queries: Entries, by_column: Entries, strangers: Any, tallies: Tallies
) -> None:
    """Offer each query of the task the rows that share a column with it.

    Where gaps read as 0, other rows have a distance too: `strangers` then lists all positions, nearest
    first as far as the metric can tell. Otherwise it is None.
    """
    measure, singles, _, reducer, originals, unit, task = meeting
    batched = Meeting(measure, singles, tallies.batch_side, reducer, originals, unit, _only_singles_ask(task))
    for query in range(task.first_single, task.stop_single):
        n_touched = 0
        first, last = span(queries, query)
        for place in range(first, last):
            column, x = _entry(queries, place)
            start, stop = span(by_column, column)
            for entry in range(start, stop):
                n_touched = _add(meeting, tallies, n_touched, x, by_column, entry)
        done, n_strangers = 0, 0
        while True:
            count = 0
            if done < n_touched:
                count = _batch_size(n_touched - done)
                for slot in range(count):
                    _gather(meeting, tallies, tallies.touched[done + slot], slot)
                done += count
            elif strangers is not None:
                count, n_strangers = _gather_strangers(
                    meeting, query, strangers, n_strangers, tallies, n_touched
                )
            if count == 0:
                break
            _offer_batch(batched, query, tallies, count)
        if strangers is not None and n_strangers:
            for place in range(n_touched):
                _mark(meeting, tallies, place, 0)


@inline
def _offer_batch(meeting: Meeting, query: int, tallies: Tallies, count: int) -> None:
    first = 0
    _pad_batch(tallies, count)
    while first < count:
        sums, overlap, following = _batch_vector(meeting, tallies, first)
        if screen(meeting, query, first, sums, overlap):
            deliver(meeting, query, first, sums, overlap)
        first = following


@inline
def _gather_strangers(
    meeting: Meeting, query: int, strangers: np.ndarray, place: int, tallies: Tallies, n_touched: int
) -> tuple[int, int]:
    """Gather the next few rows that share nothing with the query. Return how many, and the place reached."""
    count = 0
    while place < strangers.size and count < _FEW_STRANGERS:
        if _ends_strangers(meeting, tallies, query, strangers[place]):
            break
        if place == 0:
            for each in range(n_touched):
                _mark(meeting, tallies, each, 1)
        if _is_stranger(meeting, tallies, strangers[place]):
            _gather(meeting, tallies, strangers[place], count)
            count += 1
        place += 1
    return count, place


@traced
def _only_singles_ask(task: Task) -> Task:
    # As constants, which removes the other direction from the compiled code.
    return task._replace(singles_ask=True, lanes_ask=False)


@traced
def _entry(entries: Entries, place: Lanes) -> tuple:
    return entries.columns.load(place).to(np.int64), entries.values.load(place)


def _record_offset(meeting: Meeting, row: Lanes) -> Lanes:
    return row.to(np.int64) * record_size(carried(meeting))


@traced
def _add(
    meeting: Meeting, tallies: Tallies, n_touched: Lanes, x: Lanes, by_column: Entries, entry: Lanes
) -> Lanes:
    (row, y), size = _entry(by_column, entry), record_size(carried(meeting))
    at = _record_offset(meeting, row)
    is_new, record = tallies.records.load(at) == 0, tallies.records.load(at, size)
    # Each sum steps the whole record and keeps its own lane: one load and one store, not one for each.
    updated = where(lane_numbers(size) == 0, record + 1, record)
    for field in range(carried(meeting)):
        sums = step(meeting, (updated,) * carried(meeting), x.repeated(size), y.repeated(size), Shared())
        updated = where(lane_numbers(size) == field + 1, sums[field], updated)
    tallies.records.store(at, updated)
    # Always written, and kept only for a new row: a branch here could not be predicted.
    tallies.touched.store(n_touched, row)
    return n_touched + is_new


@traced
def _batch_size(remaining: Lanes) -> Lanes:
    return smaller(remaining, BATCH)


@traced
def _gather(meeting: Meeting, tallies: Tallies, row: Lanes, slot: Lanes) -> None:
    """Move a row's record into the batch, and leave zeros."""
    at, side, rows = _record_offset(meeting, row), tallies.batch_side, meeting.lanes
    for field in range(carried(meeting) + 1):
        tallies.batch.store(field * BATCH + slot, tallies.records.load(at + field))
    tallies.records.store(at, constant(0, tallies.records.dtype, record_size(carried(meeting))))
    side.ids.store(slot, rows.ids.load(row))
    for each in range(0 if rows.totals is None else meeting.measure.metric.n_totals):
        side.totals.store(each * BATCH + slot, rows.totals.load(each * rows.totals.shape[1] + row))


@traced
def _pad_batch(tallies: Tallies, count: Lanes) -> None:
    tallies.batch_side.ids.store(count, constant(-1, np.int32, lanes_of(tallies.batch.dtype)))


@traced
def _batch_vector(meeting: Meeting, tallies: Tallies, first: Lanes) -> tuple:
    n_lanes = lanes_of(tallies.batch.dtype)
    overlap, *sums = (
        tallies.batch.load(field * BATCH + first, n_lanes) for field in range(carried(meeting) + 1)
    )
    return sums, overlap, first + n_lanes


@traced
def _mark(meeting: Meeting, tallies: Tallies, place: Lanes, mark: Lanes) -> None:
    tallies.records.store(_record_offset(meeting, tallies.touched.load(place)), mark)


@traced
def _is_stranger(meeting: Meeting, tallies: Tallies, row: Lanes) -> Lanes:
    return tallies.records.load(_record_offset(meeting, row)) == 0


@traced
def _ends_strangers(meeting: Meeting, tallies: Tallies, query: Lanes, row: Lanes) -> Lanes | bool:
    limits, zero = meeting.reducer.limits, constant(0, tallies.records.dtype)
    if limits is None:
        return False
    in_reach = screen(meeting, query, row, (zero,) * carried(meeting), zero)
    loses_ties = meeting.lanes.ids.load(row) >= limits.worst_ids.load(query)
    return meeting.measure.metric.ends_strangers(in_reach, limits.worst.load(query), loses_ties)
