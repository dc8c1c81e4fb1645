"""The sparse scatter engine: a query's columns lead, through an inverted index, to just the rows that share one."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..metrics.protocol import Shared
from ..simd.lanes import Lanes, constant
from ..simd.tracing import traced
from .entries import Entries, span
from .meeting import Meeting, Task, carried, offer, screen, step


class Tallies(NamedTuple):
    """One thread's running sums."""

    records: Any
    """Shape (rows, sums + 1), with the overlap last. All zeros between queries."""
    touched: Any
    """Room to list every row, and one more."""


@kernel
def sparse_scatter(
    meeting: Meeting, queries: Entries, by_column: Entries, strangers: Any, tallies: Tallies
) -> None:
    """Offer each query of the task, one lane at a time, the rows that share a column with it.

    Where gaps read as 0, other rows have a distance too: `strangers` then lists all rows, nearest
    first as far as the metric can tell. Otherwise it is None.
    """
    measure, singles, lanes, reducer, originals, task = meeting
    meeting = Meeting(measure, singles, lanes, reducer, originals, _only_singles_ask(task))
    for query in range(meeting.task.first_single, meeting.task.stop_single):
        n_touched = 0
        first, last = span(queries, query)
        for place in range(first, last):
            column, x = _entry(queries, place)
            start, stop = span(by_column, column)
            for entry in range(start, stop):
                n_touched = _add(meeting, tallies, n_touched, x, by_column, entry)
        for place in range(n_touched):
            row, sums, overlap = _collect(meeting, tallies, place)
            offer(meeting, query, row, sums, overlap)
        if strangers is not None:
            _offer_strangers(meeting, query, strangers, tallies, n_touched)


@inline
def _offer_strangers(
    meeting: Meeting, query: int, strangers: np.ndarray, tallies: Tallies, n_touched: int
) -> None:
    if strangers.size == 0 or _ends_strangers(meeting, tallies, query, strangers[0]):
        return
    for place in range(n_touched):
        _mark(meeting, tallies, place, 1)
    for place in range(strangers.size):
        row = strangers[place]
        if _ends_strangers(meeting, tallies, query, row):
            break
        if _is_stranger(meeting, tallies, row):
            sums, overlap = _nothing_shared(meeting, tallies)
            offer(meeting, query, np.int64(row), sums, overlap)
    for place in range(n_touched):
        _mark(meeting, tallies, place, 0)


@traced
def _only_singles_ask(task: Task) -> Task:
    # As constants, which removes the other direction from the compiled code.
    return task._replace(singles_ask=True, lanes_ask=False)


@traced
def _entry(entries: Entries, place: Lanes) -> tuple:
    return entries.columns.load(place).to(np.int64), entries.values.load(place)


def _record(meeting: Meeting, row: Lanes) -> list[Lanes]:
    n_fields = carried(meeting) + 1
    return [row.to(np.int64) * n_fields + field for field in range(n_fields)]


@traced
def _add(
    meeting: Meeting, tallies: Tallies, n_touched: Lanes, x: Lanes, by_column: Entries, entry: Lanes
) -> Lanes:
    row, y = _entry(by_column, entry)
    fields = _record(meeting, row)
    *sums, overlap = (tallies.records.load(field) for field in fields)
    for field, total in zip(fields, [*step(meeting, tuple(sums), x, y, Shared()), overlap + 1], strict=True):
        tallies.records.store(field, total)
    # Always written, and kept only for a new row: a branch here could not be predicted.
    tallies.touched.store(n_touched, row)
    return n_touched + (overlap == 0)


@traced
def _collect(meeting: Meeting, tallies: Tallies, place: Lanes) -> tuple:
    row = tallies.touched.load(place).to(np.int64)
    fields = _record(meeting, row)
    *sums, overlap = (tallies.records.load(field) for field in fields)
    tallies.records.store(fields[0], constant(0, overlap.dtype, len(fields)))
    return row, sums, overlap


@traced
def _mark(meeting: Meeting, tallies: Tallies, place: Lanes, mark: Lanes) -> None:
    tallies.records.store(_record(meeting, tallies.touched.load(place))[-1], mark)


@traced
def _is_stranger(meeting: Meeting, tallies: Tallies, row: Lanes) -> Lanes:
    return tallies.records.load(_record(meeting, row)[-1]) == 0


@traced
def _nothing_shared(meeting: Meeting, tallies: Tallies) -> tuple:
    zero = constant(0, tallies.records.dtype)
    return [zero] * carried(meeting), zero


@traced
def _ends_strangers(meeting: Meeting, tallies: Tallies, query: Lanes, row: Lanes) -> Lanes | bool:
    limits = meeting.reducer.limits
    if limits is None:
        return False
    in_reach = screen(meeting, query, row, *_nothing_shared(meeting, tallies))[1]
    loses_ties = row >= limits.worst_ids.load(query)
    return meeting.measure.metric.ends_strangers(in_reach, limits.worst.load(query), loses_ties)
