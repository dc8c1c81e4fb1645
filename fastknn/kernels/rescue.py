"""The rare slow path: one pair again from the caller's values, shifted and scaled so that its sums are safe.

It takes the metric's own step and finish, so a pair whose sums were exact all along keeps its bits.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import by_class, inline
from .metrics.protocol import Counts, Shared
from .rows import Rows, column_at, value_at
from .simd.lanes import Lanes, constant
from .simd.tracing import traced


class Originals(NamedTuple):
    """The rows behind an engine's two sides, and room for one pair's values."""

    singles: Rows
    lanes: Rows
    xs: Any
    ys: Any


@by_class
def condition(metric: Any, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> Any:
    """See `Metric.condition`."""


@inline
def recompute(
    metric: Any, originals: Originals, single: int, lane: int, filled_width: int, overlap: int
) -> float:
    """Return the distance between two rows. `filled_width` is the number of columns if gaps read as 0, else 0."""
    count = _merge(originals, single, lane, filled_width > 0)
    if 2 * count > filled_width:
        while count < filled_width:
            originals.xs[count] = originals.ys[count] = 0
            count += 1
    n_terms = filled_width if filled_width else count
    unit = condition(metric, originals.xs[:count], originals.ys[:count], n_terms)
    sums = _start(metric)
    for column in range(count):
        sums = _step(metric, sums, originals.xs[column], originals.ys[column])
    return _finish(metric, sums, n_terms, overlap, unit)


@inline
def _merge(originals: Originals, single: int, lane: int, fills: bool) -> int:
    """Copy out the columns that both rows have or, if gaps read as 0, that either has. Return how many."""
    x, y = originals.singles, originals.lanes
    x_start, x_stop, y_start, y_stop = (
        x.starts[single],
        x.starts[single + 1],
        y.starts[lane],
        y.starts[lane + 1],
    )
    i, j, count = x_start, y_start, 0
    while i < x_stop or j < y_stop:
        x_column = column_at(x, i, x_start) if i < x_stop else 2**31
        y_column = column_at(y, j, y_start) if j < y_stop else 2**31
        a = value_at(x, i) if x_column <= y_column else np.nan
        b = value_at(y, j) if y_column <= x_column else np.nan
        i += x_column <= y_column
        j += y_column <= x_column
        originals.xs[count], originals.ys[count] = a if a == a else 0.0, b if b == b else 0.0
        count += (a == a) + (b == b) + fills > 1
    return count


@traced
def _start(metric: Any) -> list:
    return [constant(0, np.float64)] * metric.n_sums


@traced
def _step(metric: Any, sums: tuple, x: Lanes, y: Lanes) -> tuple:
    return metric.step(sums, x, y, Shared())


@traced
def _finish(metric: Any, sums: tuple, n_terms: Lanes, overlap: Lanes, unit: Lanes) -> Lanes:
    return metric.in_unit(unit).finish(sums, Counts(n_terms.to(np.float64), overlap.to(np.float64))) * unit
