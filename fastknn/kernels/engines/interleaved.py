"""The packed rows that the dense engine reads, and how to make them."""

from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ..jit import kernel
from ..rows import Rows, column_at, load_floats, value_at
from ..simd.lanes import Lanes, smaller, transposed, where
from ..simd.tracing import traced
from ..summing import Shared
from .storage import lanes_of, values_per_lane, zero_sum

_LINE_BYTES = 64


class Panels(NamedTuple):
    """Rows interleaved so that one vector holds one column of a whole panel of rows."""

    values: Any
    """Shape (panels, steps, vector). A step is one column of floats, or four of bytes.

    Complete floats that are only to be broadcast may stay unpacked, in the shape (rows, columns).
    """
    presence: Any
    """Shape (panels, words, lanes): a bit for each value that is present."""

    def facing(self, metric: Any, x: Lanes, first: Lanes, step: Lanes) -> Lanes:
        """Return the values that a broadcast row's x meets, in the panel that starts at position `first`."""
        return load_panel(self.values, first, step)


class Coding(NamedTuple):
    """A value is packed as (value − its row's center) · scale, and a gap as `blank`, or as the value 0 if `fills`."""

    centers: Any
    scale: Any
    blank: Any
    fills: Any


def offset_of(array: Any, position: Lanes, place: Lanes | int, n_lanes: int, per_lane: int = 1) -> Lanes:
    """Return where a row's step or word starts, in an array of shape (panels, places, lanes · per_lane)."""
    return ((position // n_lanes * array.shape[1] + place) * n_lanes + position % n_lanes) * per_lane


def load_panel(array: Any, first: Lanes, place: Lanes) -> Lanes:
    """Load one step or word of the whole panel that starts at position `first`."""
    n_lanes, per_lane = lanes_of(array.dtype), values_per_lane(array.dtype)
    return array.load(
        offset_of(array, first // n_lanes * n_lanes, place, n_lanes, per_lane), n_lanes * per_lane
    )


def is_unpacked(array: Any) -> bool:
    return len(array.shape) == 2


def load_row(array: Any, top: Lanes, row: Lanes | int, place: Lanes) -> Lanes:
    """Load one step or word of position `top + row`, which lies in the panel of `top`, into every lane."""
    n_lanes, per_lane = lanes_of(array.dtype), values_per_lane(array.dtype)
    if is_unpacked(array):
        return array.load((top + row) * array.shape[1] + place).repeated(n_lanes)
    loaded = array.load(offset_of(array, top, place, n_lanes, per_lane) + row * per_lane, per_lane)
    return loaded.view(np.int32 if per_lane > 1 else array.dtype).repeated(n_lanes).view(array.dtype)


@kernel
def pack_panels(
    rows: Rows, coding: Coding, n_columns: int, panels: Panels, skipped: int, first: int, stop: int
) -> None:
    """Pack rows after the `skipped` ones, a value at a time. For compressed rows, `presence` must be zeros."""
    for row in range(skipped + first, skipped + stop):
        start, center = rows.starts[row], coding.centers[row]
        blank = _blank(coding, center)
        if rows.starts[row + 1] - start < n_columns:
            for column in range(n_columns):
                _place(panels, row, column, blank)
        word = bits = 0
        for entry in range(start, rows.starts[row + 1]):
            column, value = column_at(rows, entry, start), value_at(rows, entry)
            _place(panels, row, column, _coded(value, center, coding.scale, blank))
            word, bits = _mark(panels, row, column, value, word, bits)


@kernel
def pack_squares(values: np.ndarray, coding: Coding, panels: Panels, first: int, stop: int) -> None:
    """Pack whole panels of dense rows, by squares as wide as a vector. The last may read past the end of a row."""
    n_lanes = panels.presence.shape[2]
    for top in range(first, stop - n_lanes + 1, n_lanes):
        for left in range(0, values.shape[1], n_lanes):
            _pack_square(values, coding, panels, top, left)


@traced
def _pack_square(values: Any, coding: Coding, panels: Panels, top: Lanes, left: Lanes) -> None:
    packed, presence = panels
    n_lanes, per_lane = lanes_of(packed.dtype), values_per_lane(packed.dtype)
    columns = transposed(
        [load_floats(values, (top + row) * values.shape[1] + left, n_lanes) for row in range(n_lanes)]
    )
    # The next panel's rows, in their order in memory. The CPU cannot foresee so many short runs at once.
    for ahead in range(0, n_lanes**2, _LINE_BYTES // values.dtype.itemsize):
        values.prefetch((top + n_lanes) * values.shape[1] + left * n_lanes + ahead)
    centers = coding.centers.load(top, n_lanes)
    blanks = _blank(coding, centers)
    coded = [code(column, centers, coding.scale, blanks) for column in columns]
    n_left = values.shape[1] - left
    # The last step first, so that one past the end of the rows lands where a real one then overwrites it.
    for step in reversed(range(n_lanes // per_lane)):
        if per_lane == 1:
            lanes = coded[step]
        else:
            places = range(step * per_lane, (step + 1) * per_lane)
            lanes = _as_bytes([where(n_left > place, coded[place], 0) for place in places])
        at = smaller(left // per_lane + step, packed.shape[1] - 1)
        packed.store(offset_of(packed, top, at, n_lanes, per_lane), lanes)
    bits = reduce(or_, ((each == each).to(presence.dtype) << place for place, each in enumerate(columns)))
    bits = bits & bits.like((left.like(1) << smaller(n_left, n_lanes)) - 1)
    word_bits = 8 * presence.dtype.itemsize
    word, shift = offset_of(presence, top, left // word_bits, n_lanes), left % word_bits
    presence.store(word, where(shift > 0, presence.load(word, n_lanes), 0) | bits << bits.like(shift))


def _as_bytes(columns: list[Lanes]) -> Lanes:
    """Return four columns of whole numbers as the four bytes of each lane."""
    return reduce(or_, ((each.to(np.int32) & 255) << 8 * place for place, each in enumerate(columns))).view(
        np.int8
    )


@traced
def _blank(coding: Coding, center: Lanes) -> Lanes:
    return where(coding.fills, 0 - center, coding.blank)


def code(values: Lanes, center: Lanes, scale: Lanes, blank: Lanes) -> Lanes:
    return where(values == values, (values - center) * scale, blank)


@traced
def _coded(value: Lanes, center: Lanes, scale: Lanes, blank: Lanes) -> Lanes:
    # In two lanes: LLVM would make a branch of a scalar choice, and gaps cannot be predicted.
    return code(value.repeated(2), center, scale, blank).lane(0)


@traced
def _place(panels: Panels, row: Lanes, column: Lanes, value: Lanes) -> None:
    values, column, per_lane = panels.values, column.to(np.int64), values_per_lane(panels.values.dtype)
    step = offset_of(values, row, column // per_lane, lanes_of(values.dtype), per_lane)
    values.store(step + column % per_lane, value)


@traced
def _mark(panels: Panels, row: Lanes, column: Lanes, value: Lanes, last_word: Lanes, bits: Lanes) -> tuple:
    presence, column = panels.presence, column.to(np.int64)
    word_bits = 8 * presence.dtype.itemsize
    word = column // word_bits
    bits = where(word == last_word, bits, 0) | ((value == value).to(np.int64) << column % word_bits)
    presence.store(offset_of(presence, row, word, lanes_of(presence.dtype)), bits)
    return word, bits


@kernel
def sum_panels(metric: Any, panels: Panels, chunk: int, totals: np.ndarray, first: int, stop: int) -> None:
    """Write each row's own totals, rounding just as `dense_tiles` would."""
    n_steps = panels.values.shape[1]
    for left in range(first, stop, panels.presence.shape[2]):
        for done in range(0, n_steps, chunk):
            sums = _empty_totals(metric, panels)
            for column in range(done, chunk_end(done, chunk, n_steps)):
                sums = _step_totals(metric, sums, panels, left, column)
            _add_totals(sums, totals, left, done)


@traced
def chunk_end(done: Lanes, chunk: Lanes, n_steps: Lanes) -> Lanes:
    return smaller(done + chunk, n_steps)


@traced
def _empty_totals(metric: Any, panels: Panels) -> list:
    return [zero_sum(panels.values.dtype)] * metric.n_totals


@traced
def _step_totals(metric: Any, sums: tuple, panels: Panels, left: Lanes, column: Lanes) -> tuple:
    return metric.own_step(sums, load_panel(panels.values, left, column), Shared(column=column))


@traced
def _add_totals(sums: tuple, totals: Any, left: Lanes, done: Lanes) -> None:
    for each, total in enumerate(sums):
        at = each * totals.shape[1] + left
        totals.store(at, where(done > 0, totals.load(at, total.count), 0) + total)
