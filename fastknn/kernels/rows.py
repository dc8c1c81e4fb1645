"""Rows as the caller stored them, dense or compressed, in one Numba type so that their readers compile once."""

from operator import add
from typing import Any, NamedTuple

import numpy as np

from .jit import inline, kernel
from .simd.lanes import Lanes, constant, folded, larger, smaller, where
from .simd.tracing import traced

GRID_STEPS = 8
"""Values on a grid are multiples of its reciprocal."""
OFF_GRID = 1 << 30
_WIDTH, _GRID_RUN = 16, 1024
_LONGEST_RUN = 1 << 30
"""A count of int32 holds so many values."""


class Rows(NamedTuple):
    """Row r owns entries `starts[r]` to `starts[r + 1]`."""

    starts: Any
    columns: Any
    """Each entry's column. Empty for dense rows, whose entries may be NaN."""
    narrow: Any
    wide: Any
    """The values are in one of these two, as float64 or as any type that `load_floats` reads. The other is empty."""


@traced
def load_floats(values: Any, offset: Lanes, count: int = 1) -> Lanes:
    """Load floats as they are, and bytes or float16 as float32. Numba has no float16, so that comes as uint16."""
    stored = values.load(offset, count)
    if stored.is_float:
        return stored
    bits = stored.to(np.int32)
    if stored.dtype.itemsize == 1:
        return bits.to(np.float32)
    magnitude = (bits & 0x7FFF) << 13
    rebiased = where(
        magnitude < 0x7C00 << 13,
        (magnitude.view(np.float32) * 2.0**112).view(np.int32),
        magnitude | 0x7F800000,
    )
    return (rebiased | bits >> 15 << 31).view(np.float32)


def float_dtype(values: Any) -> np.dtype:
    return np.dtype(np.float64 if values.dtype.itemsize == 8 else np.float32)


@inline
def value_at(rows: Rows, entry: int) -> float:
    return rows.wide[entry] if rows.wide.size else load_floats(rows.narrow, entry)


@inline
def column_at(rows: Rows, entry: int, start: int) -> int:
    return rows.columns[entry] if rows.columns.size else entry - start


def _as_bits(value: Lanes) -> Lanes:
    return value.view(f"i{value.dtype.itemsize}")


@traced
def _start_tally(values: Any) -> tuple:
    infinity = _as_bits(constant(np.inf, float_dtype(values)))
    zero = infinity.like(0)
    return 0, zero, infinity, zero, constant(0, np.int32)


@traced
def _tally(tally: tuple, values: Any, position: Lanes) -> tuple:
    # As integers, which order as the magnitudes do: LLVM vectorises those, and not floats with NaN among them.
    count, largest, smallest, signs, steps = tally
    value = load_floats(values, position)
    magnitude, infinity = _as_bits(abs(value)), _as_bits(value.like(np.inf))
    present = magnitude <= infinity
    magnitude = where(present, magnitude, 0)
    scaled = magnitude.view(value.dtype) * GRID_STEPS
    whole = smaller(scaled, OFF_GRID).to(np.int32)
    return (
        count + present,
        larger(largest, magnitude),
        smaller(smallest, where(magnitude == 0, infinity, magnitude)),
        signs | (value < 0),
        steps | where(whole.to(value.dtype) == scaled, whole, OFF_GRID),
    )


@traced
def _read_tally(tally: tuple, values: Any) -> tuple:
    count, largest, smallest, signs, steps = tally
    steps = steps | GRID_STEPS
    step = where(steps & OFF_GRID == 0, (steps & -steps).to(np.float64) / GRID_STEPS, 0)
    return (
        count,
        largest.view(float_dtype(values)),
        smallest.view(float_dtype(values)),
        (signs != 0) | (step == 0),
        step,
    )


@kernel
def scan(values: np.ndarray) -> tuple[int, float, float, bool, float]:
    """Summarise a flat array, NaN aside.

    Return the count, the largest magnitude, the smallest that is not 0, whether any value may be negative,
    and the largest step, from 1 down to the grid's, that divides every value, or 0.
    """
    tally, done = _start_tally(values), 0
    while done < values.size:
        stop = min(done + _GRID_RUN, values.size)
        for position in range(done, stop):
            tally = _tally(tally, values, position)
        done = stop
        # Once a value is off the grid, the others need half the work.
        if tally[4] & OFF_GRID:
            extremes = _no_extremes(values)
            while done + _WIDTH <= min(values.size, stop + _LONGEST_RUN):
                extremes, done = _add_loaded(extremes, values, done), done + _WIDTH
            tally = _with_extremes(tally, extremes)
    return _read_tally(tally, values)


def no_extremes(dtype: np.dtype, count: int) -> tuple:
    """Return, for each lane, how many values it has had, their largest magnitude, and the smallest that is not 0."""
    zeros = constant(0, dtype, count)
    return _as_bits(zeros), zeros, zeros.like(np.inf)


def add_extremes(extremes: tuple, values: Lanes) -> tuple:
    (count, largest, smallest), magnitudes = extremes, abs(values)
    above_zero = (_as_bits(magnitudes) | -(magnitudes == 0).to(count.dtype)).view(
        magnitudes.dtype
    )  # 0 as NaN.
    return count + (magnitudes == magnitudes), larger(magnitudes, largest), smaller(above_zero, smallest)


def folded_extremes(extremes: tuple) -> tuple:
    return tuple(
        folded(combine, each) for combine, each in zip((add, larger, smaller), extremes, strict=True)
    )


_no_extremes = traced(lambda values: no_extremes(float_dtype(values), _WIDTH))
_add_loaded = traced(
    lambda extremes, values, position: add_extremes(extremes, load_floats(values, position, _WIDTH))
)


@traced
def _with_extremes(tally: tuple, extremes: tuple) -> tuple:
    count, largest, smallest = folded_extremes(extremes)
    return (
        tally[0] + count,
        larger(tally[1], _as_bits(largest)),
        smaller(tally[2], _as_bits(smallest)),
        *tally[3:],
    )


@kernel
def find_centers(rows: Rows, n_terms: int, centers: np.ndarray, first: int, stop: int) -> None:
    """Find each row's own value nearest its mean. Zeros make it up to `n_terms` values, if it has fewer."""
    for row in range(first, stop):
        total, count = 0.0, 0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            total, count = _add_present(total, count, value_at(rows, entry))
        mean = total / (n_terms if count < n_terms else count)
        center, least = 0.0, abs(mean) if count < n_terms else np.inf
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value = value_at(rows, entry)
            if abs(value - mean) < least:
                center, least = value, abs(value - mean)
        centers[row] = center


@traced
def _add_present(total: Lanes, count: Lanes, value: Lanes) -> tuple:
    present = value == value
    return total + where(present, value, 0), count + present


@kernel
def scan_rows(values: np.ndarray, starts: np.ndarray, tallies: np.ndarray, first: int, stop: int) -> None:
    """Do as `scan` for each row, into float64 `tallies` of shape (rows, 5)."""
    for row in range(first, stop):
        tally, own = _start_tally(values), values[starts[row] : starts[row + 1]]
        for position in range(own.size):
            tally = _tally(tally, own, position)
        out = tallies[row]
        out[0], out[1], out[2], out[3], out[4] = _read_tally(tally, values)
