"""Round dense rows to bytes in the dense engine's panels, and note how far each row has moved."""

import math
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..rows import load_floats
from ..simd.lanes import (
    Lanes,
    constant,
    folded,
    lane_numbers,
    larger,
    lazily,
    root,
    smaller,
    where,
    with_sign,
)
from ..simd.tracing import traced
from .interleaved import Panels, offset_of
from .storage import lanes_of

WORD = 32
"""Columns are taken this many at a time, which fills one word of presence. A row must have as many."""
INT16_COLUMNS = 64
"""Where products are summed in int16, each sum takes half of so many columns."""
_ROUNDER = 1.5 * 2.0**23


class Quantizer(NamedTuple):
    """A row is packed as ((row − level) · gain − `middle`) / step, where level and gain are 0 and 1 or its own."""

    middle: Any
    """Shape (columns,), in the precision of that arithmetic."""
    step: Any
    """0 lets each row take the step at which it just fits."""
    levels: Any
    blank: Any
    takes_level: Any
    takes_gain: Any
    """Whether rows lose their means, and are then scaled to length 1."""
    fills: Any
    marks_gaps: Any
    """Whether the byte 0 is kept for gaps."""
    sums_errors: Any
    """Whether an error is the sum of those in each column, and not their Euclidean length."""
    sums_in_int16: Any
    scales: Any = None
    """Likewise: by what each column is multiplied too, or None. Levels and gains allow for it."""


@kernel
def quantize_rows(
    values: np.ndarray,
    quantizer: Quantizer,
    panels: Panels,
    totals: np.ndarray,
    row_buffer: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Pack some rows, with these totals: the step, at least the error, at most the squared length, the sum of bytes.

    The error is NaN for a row that cannot be scaled to length 1.
    `row_buffer` holds float32 NaN, in whole `INT16_COLUMNS`.
    """
    n_columns = values.shape[1]
    for row in range(first, stop):
        origin, level, gain = (
            _level_and_gain(values, quantizer, row) if quantizer.takes_gain else (0.0, 0.0, 1.0)
        )
        largest = _no_floats()
        for left in range(0, n_columns, WORD):
            largest = _shift_word(
                values, quantizer, panels, row_buffer, row, left, origin, level, gain, largest
            )
        step, tally = _choose_step(quantizer, largest), _no_tally()
        excess = _no_excess()
        for left in range(0, n_columns if quantizer.sums_in_int16 else 0, INT16_COLUMNS):
            excess = _add_excess(row_buffer, left, step, excess)
        step = _widened_step(step, excess)
        for left in range(0, n_columns, WORD):
            tally = _round_word(quantizer, row_buffer, left, step, tally)
        words = row_buffer.view(np.int32)
        for place in range(panels.values.shape[1]):
            _place(panels, row, place, words[place])
        _write_totals(quantizer, totals, row, n_columns, step, gain, tally)


@inline
def _level_and_gain(values: np.ndarray, quantizer: Quantizer, row: int) -> tuple[float, float, float]:
    """The level is counted from one of the row's own values, so that a constant row becomes exactly 0."""
    n_columns, origin, level = values.shape[1], 0.0, 0.0
    if quantizer.takes_level:
        origin, column = math.nan, 0
        while origin != origin and column < n_columns:
            origin, column = _value(values, quantizer, row, column), column + 1
        sums = _no_sums()
        for left in range(0, n_columns, WORD):
            sums = _add_values(values, quantizer, row, left, origin, sums)
        level = _ratio(sums)
    sums = _no_sums()
    for left in range(0, n_columns, WORD):
        sums = _add_squares(values, quantizer, row, left, origin, level, sums)
    return origin, level, 1 / math.sqrt(_total(sums))


def _word(values: Any, quantizer: Quantizer, row: Lanes, left: Lanes) -> Lanes:
    """Return the row's values from `left` on in float64.

    The last word is read so that it ends with the row, and the columns that it repeats are NaN.
    """
    start = smaller(left, values.shape[1] - WORD)
    loaded = load_floats(values, row * values.shape[1] + start, WORD)
    is_new, is_present = lane_numbers(WORD) >= (left - start).to(np.int32), loaded == loaded
    filled = where(is_present, loaded, where(quantizer.fills, constant(0, loaded.dtype), math.nan))
    return where(is_new, filled, math.nan).to(np.float64)


def _scaled(word: Lanes, values: Any, quantizer: Quantizer, left: Lanes) -> Lanes:
    start = smaller(left, values.shape[1] - WORD)
    return word if quantizer.scales is None else word * quantizer.scales.load(start, WORD)


@traced
def _value(values: Any, quantizer: Quantizer, row: Lanes, column: Lanes) -> Lanes:
    value = load_floats(values, row * values.shape[1] + column).to(np.float64)
    return where(quantizer.fills & ~(value == value), 0, value)


_no_floats = traced(lambda: constant(0, np.float32, WORD))
_no_sums = traced(lambda: (constant(0, np.float64, WORD),) * 2)
_no_tally = traced(lambda: (constant(0, np.float32, WORD), *(constant(0, np.int32, WORD),) * 2))
_total = traced(lambda sums: folded(add, sums[0]))
_ratio = traced(lambda sums: folded(add, sums[0]) / folded(add, sums[1]))


@traced
def _add_values(
    values: Any, quantizer: Quantizer, row: Lanes, left: Lanes, origin: Lanes, sums: tuple
) -> tuple:
    word = _word(values, quantizer, row, left) - origin
    weight = _scaled(word.like(1), values, quantizer, left)
    terms = word * (weight * weight), weight * weight
    return tuple(where(word == word, total + term, total) for total, term in zip(sums, terms, strict=True))


@traced
def _add_squares(
    values: Any, quantizer: Quantizer, row: Lanes, left: Lanes, origin: Lanes, level: Lanes, sums: tuple
) -> tuple:
    word = _scaled(_word(values, quantizer, row, left) - origin - level, values, quantizer, left)
    return where(word == word, sums[0] + word * word, sums[0]), sums[1]


@traced
def _shift_word(
    values: Any,
    quantizer: Quantizer,
    panels: Panels,
    row_buffer: Any,
    row: Lanes,
    left: Lanes,
    origin: Lanes,
    level: Lanes,
    gain: Lanes,
    largest: Lanes,
) -> Lanes:
    # The last word ends with the row, and writes some columns again.
    start, dtype = smaller(left, values.shape[1] - WORD), quantizer.middle.dtype
    word = load_floats(values, row * values.shape[1] + start, WORD)
    presence = offset_of(panels.presence, row, left // WORD, lanes_of(panels.presence.dtype))
    panels.presence.store(presence, (word == word).bits() >> left - start)
    word = where(word == word, word, where(quantizer.fills, constant(0, word.dtype), math.nan)).to(dtype)
    if dtype == np.float64:
        word = word - origin - level
    shifted = _scaled(word * gain.to(dtype) - quantizer.middle.load(start, WORD), values, quantizer, left).to(
        np.float32
    )
    row_buffer.store(start, shifted)
    return larger(abs(shifted), largest)


@traced
def _choose_step(quantizer: Quantizer, largest: Lanes) -> Lanes:
    own = larger(folded(larger, largest) / quantizer.levels.to(np.float32), 2.0**-60)
    return where(quantizer.step > 0, quantizer.step.to(np.float32), own)


_no_excess = traced(lambda: constant(1, np.float32, 2))
_widened_step = traced(lambda step, excess: step * folded(larger, excess))


@traced
def _add_excess(row_buffer: Any, left: Lanes, step: Lanes, excess: Lanes) -> Lanes:
    """Return by how much the step must grow, so that no int16 sum of products with another row can overflow.

    Such a sum is Σ x · (y + 64), at most |x| · |y| + 64 · |Σ x|. Rounding moves each of its 32 values by up to 1. So if
    |x| ≤ 122 and 128 · |x| + 64 · |Σ x| ≤ 29,900 before rounding, it stays below 2¹⁵.
    """
    values = row_buffer.load(left, INT16_COLUMNS) * (1 / step)
    values = where(values == values, values, 0)
    squares, sums = values * values, values
    while sums.count > 4:
        half = sums.count // 2
        squares, sums = (
            each.pick([*range(half)]) + each.pick([*range(half, 2 * half)]) for each in (squares, sums)
        )
    squares, sums = (each.pick([0, 2]) + each.pick([1, 3]) for each in (squares, sums))
    own = larger(root(squares) * (1 / 122), (root(squares) * 128 + abs(sums) * 64) * (1 / 29_900))
    return larger(own, excess)


@traced
def _round_word(quantizer: Quantizer, row_buffer: Any, left: Lanes, step: Lanes, tally: tuple) -> tuple:
    """Overwrite the start of `row_buffer` with bytes. Errors are counted in steps."""
    scaled, levels = row_buffer.load(left, WORD) * (1 / step), quantizer.levels.to(np.float32)
    rounded = smaller(larger(scaled, -levels), levels) + _ROUNDER - _ROUNDER
    rounded = lazily(
        quantizer.marks_gaps, lambda: where(rounded == 0, with_sign(scaled.like(1), scaled), rounded), rounded
    )
    is_present = scaled == scaled
    whole, error = where(is_present, rounded, 0).to(np.int32), where(is_present, abs(scaled - rounded), 0)
    row_buffer.store(
        left // 4, where(is_present, whole, quantizer.blank.to(np.int32)).to(np.int8).view(np.float32)
    )
    return (
        tally[0] + where(quantizer.sums_errors, error, error * error),
        tally[1] + whole * whole,
        tally[2] + whole,
    )


@traced
def _place(panels: Panels, row: Lanes, place: Lanes, four_bytes: Lanes) -> None:
    panels.values.store(
        offset_of(panels.values, row, place, lanes_of(panels.values.dtype), 4), four_bytes.view(np.int8)
    )


@traced
def _write_totals(
    quantizer: Quantizer, totals: Any, row: Lanes, n_columns: Lanes, step: Lanes, gain: Lanes, tally: tuple
) -> None:
    errors, squares, total = (folded(add, each).to(np.float64) for each in tally)
    width = n_columns.to(np.float64)
    # Each value was rounded to float32 on its way, and sums of errors are rounded too.
    error = (
        where(quantizer.sums_errors, errors + width * 2.0**-14, root(errors) + root(width) * 2.0**-14)
        * 1.001
        * step
    )
    # No distance exceeds the sum of two rows' lengths, so this covers a relative error of 3e-5 in it.
    error = (
        error
        + 3e-5 * root(squares) * step
        + where(
            quantizer.takes_gain,
            (2.0**-21 if quantizer.middle.dtype == np.float32 else 2.0**-40) + 0 * gain,
            0,
        )
    )
    # What cancels between two squares and a product must not leave more than the truth.
    square = squares * step * step * (1 - 2.0**-21 * (2 + root(width)))
    for field, value in enumerate([step, error, square, total]):
        totals.store(field * totals.shape[1] + row, value)
