"""Preparing the compressed rows that the sparse engines read, and the steps that they share."""

from typing import Any

import numpy as np

from ..compressed import Entries
from ..jit import kernel
from ..simd.lanes import Lanes, constant, lane_numbers, where
from ..simd.tracing import traced
from ..summing import Shared
from .arguments import KernelArgs, carried, step


@traced
def span(entries: Entries, position: Lanes) -> tuple:
    return entries.starts.load(position), entries.starts.load(position + 1)


@traced
def list_of(queries: Entries, place: Lanes, postings: Entries) -> tuple:
    """Return the span of the rows that have one of a query's columns, and the query's value with that column."""
    column = queries.columns.load(place)
    return *span(postings, column), (queries.values.load(place), column)


def stepped_record(args: KernelArgs, record: Lanes, x: tuple, y: Lanes) -> Lanes:
    """Add one column to a vector that holds a pair's overlap and then its sums. `x` is as from `list_of`."""
    # Each sum steps the whole record and keeps its own lane: one load and one store, not one for each.
    sums = step(args, (record,) * carried(args), record.like(x[0]), record.like(y), Shared(), x[1])
    for field, stepped in enumerate([record + 1, *sums]):
        record = where(lane_numbers(record.count) == field, stepped, record)
    return record


@kernel
def sum_entries(
    metric: Any, entries: Entries, ids: np.ndarray, scale: float, totals: np.ndarray, first: int, stop: int
) -> None:
    """Write the own totals of the row at each position, its values scaled, rounding just as the engines would."""
    for position in range(first, stop):
        sums = _empty_totals(metric, totals)
        start, end = span(entries, ids[position])
        for entry in range(start, end):
            sums = _step_totals(metric, sums, entries, entry, scale)
        _write_totals(sums, totals, position)


@traced
def _empty_totals(metric: Any, totals: Any) -> list:
    return [constant(0, totals.dtype)] * metric.n_totals


@traced
def _step_totals(metric: Any, sums: tuple, entries: Entries, entry: Lanes, scale: Lanes) -> tuple:
    value = sums[0].like(entries.values.load(entry) * scale)
    return metric.own_step(sums, value, Shared(column=entries.columns.load(entry)))


@traced
def _write_totals(sums: tuple, totals: Any, position: Lanes) -> None:
    for each, total in enumerate(sums):
        totals.store(each * totals.shape[1] + position, total)


@kernel
def arrange(
    entries: Entries, ids: np.ndarray, scale: float, arranged: Entries, first: int, stop: int
) -> None:
    """Copy the rows at these positions, their values scaled, to where `arranged.starts` puts them."""
    for position in range(first, stop):
        start, end = span(entries, ids[position])
        slot = arranged.starts[position]
        for entry in range(start, end):
            _copy(entries, entry, scale, arranged, slot + entry - start)


@traced
def _copy(source: Entries, entry: Lanes, scale: Lanes, target: Entries, slot: Lanes) -> None:
    target.columns.store(slot, source.columns.load(entry))
    target.values.store(slot, source.values.load(entry) * scale)
