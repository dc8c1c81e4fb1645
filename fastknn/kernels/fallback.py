"""The rare slow path: one pair again from the caller's values, shifted and scaled so that its sums are safe.

It takes the metric's own step and finish, so a pair whose sums were exact all along keeps its bits.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import by_class, inline
from .rows import Rows, column_at, value_at
from .simd.lanes import Lanes, constant, smaller
from .simd.tracing import traced
from .summing import Counts, Shared


class Fallback(NamedTuple):
    """The rows behind an engine's two sides, and a buffer for one pair's values."""

    x_rows: Rows
    y_rows: Rows
    xs: Any
    ys: Any
    columns: Any
    """Their columns, or None if the metric does not ask."""


@by_class
def condition(metric: Any, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> Any:
    """See `Metric.condition`."""


@by_class
def prepare(metric: Any, pair: Fallback, count: int, filled_width: float) -> Any:
    """See `Metric.prepare`."""


@inline
def recompute(
    metric: Any, fallback: Fallback, x_row: int, y_row: int, filled_width: int, overlap: int
) -> float:
    """Return the distance between two rows. `filled_width` is the number of columns if gaps read as 0, else 0."""
    count = _merge(fallback, x_row, y_row, filled_width > 0)
    n_terms = filled_width if filled_width else count
    count, unit = prepare(metric, fallback, count, filled_width)
    sums = _start(metric)
    for place in range(count):
        sums = _step(metric, sums, fallback, place)
    return _finish(metric, sums, n_terms, overlap, unit)


@inline
def _merge(fallback: Fallback, x_row: int, y_row: int, fills: bool) -> int:
    """Copy out the columns that both rows have or, if gaps read as 0, that either has. Return how many."""
    x, y = fallback.x_rows, fallback.y_rows
    x_start, x_stop = x.starts[x_row], x.starts[x_row + 1]
    y_start, y_stop = y.starts[y_row], y.starts[y_row + 1]
    i, j, count = x_start, y_start, 0
    while i < x_stop or j < y_stop:
        x_column = column_at(x, i, x_start) if i < x_stop else 2**31
        y_column = column_at(y, j, y_start) if j < y_stop else 2**31
        a = value_at(x, i) if x_column <= y_column else np.nan
        b = value_at(y, j) if y_column <= x_column else np.nan
        i += x_column <= y_column
        j += y_column <= x_column
        fallback.xs[count], fallback.ys[count] = a if a == a else 0.0, b if b == b else 0.0
        _note_column(fallback, count, x_column, y_column)
        count += (a == a) + (b == b) + fills > 1
    return count


@traced
def _start(metric: Any) -> list:
    return [constant(0, np.float64)] * metric.n_sums


@traced
def _note_column(pair: Fallback, place: Lanes, x_column: Lanes, y_column: Lanes) -> None:
    if pair.columns is not None:
        pair.columns.store(place, smaller(x_column, y_column))


@traced
def _step(metric: Any, sums: tuple, pair: Fallback, place: Lanes) -> tuple:
    column = None if pair.columns is None else pair.columns.load(place)
    return metric.step(sums, pair.xs.load(place), pair.ys.load(place), Shared(column=column))


@traced
def _finish(metric: Any, sums: tuple, n_terms: Lanes, overlap: Lanes, unit: Lanes) -> Lanes:
    counts = Counts(n_terms.to(np.float64), overlap.to(np.float64))
    return metric.from_unit(metric.in_unit(unit).finish(sums, counts), unit)
