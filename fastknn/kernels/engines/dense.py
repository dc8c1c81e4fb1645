"""The dense engine: a few singles meet two panels of rows, with every sum in a register."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import kernel
from ..metrics.protocol import Shared
from ..rows import Rows, column_at, value_at
from ..simd import cpu
from ..simd.lanes import Lanes, constant, count_ones, smaller, where
from ..simd.tracing import traced
from .meeting import Meeting, carried, offer, step

TILE_PANELS = 2
MOST_TILE_SUMS = cpu.REGISTERS * 5 // 8


class Panels(NamedTuple):
    """Rows interleaved so that one vector holds one column of a whole panel of rows."""

    values: Any
    """Shape (panels, steps, vector). A step is one column of floats, or four of bytes."""
    presence: Any
    """Shape (panels, words, lanes): a bit for each value that is present."""


class Walk(NamedTuple):
    """How to cover a task."""

    gaps: Any
    """None if no value is missing, which compiles to a cheaper step; else True."""
    chunk: Any
    """Sums move to float64 after this many steps, before float32 can drift or int32 overflow."""
    unit: Any
    """The worth of 1 in a sum."""
    n_words: Any
    base_overlap: Any
    """Complete rows skip the counting: they have no words, and all their columns here."""
    stride: Any
    """Tiles are visited this far apart, so that rows sorted worst first do not each displace the last."""


def lanes_of(dtype: np.dtype) -> int:
    """Return the number of rows in a panel."""
    return cpu.VECTOR_BYTES // max(dtype.itemsize, 4)


def _height(meeting: Meeting, panels: Panels) -> int:
    fitting = max(1, MOST_TILE_SUMS // (TILE_PANELS * max(1, carried(meeting))))
    return min(1 << fitting.bit_length() - 1, meeting.measure.metric.tile_rows, lanes_of(panels.values.dtype))


@kernel
def dense_tiles(meeting: Meeting, singles: Panels, lanes: Panels, walk: Walk, spilled: np.ndarray) -> None:
    """Offer every pair of the task, whose bounds are multiples of the tile's width but for the last single."""
    task, n_steps = meeting.task, lanes.values.shape[1]
    height, n_lanes = _tile_shape(meeting, lanes)
    width = TILE_PANELS * n_lanes
    n_tiles = (task.stop_lane - task.first_lane) // width
    for visit in range(n_tiles):
        left = task.first_lane + visit * walk.stride % n_tiles * width
        top, bottom = task.first_single, _last_single(meeting, left + width)
        while top < bottom:
            done = 0
            while True:
                tile, stop = _empty_tile(meeting, lanes), _chunk_end(walk, done, n_steps)
                for column in range(done, stop):
                    tile = _step_tile(meeting, walk, tile, singles, top, lanes, left, column)
                if done:
                    _add_spilled(tile, walk, spilled)
                else:
                    _spill(tile, walk, spilled)
                done = stop
                if done == n_steps:
                    break
            for cell in range(_cells(top, bottom, height)):
                single, first = _cell_origin(lanes, top, left, cell)
                overlap = _base_overlap(lanes, walk)
                for word in range(walk.n_words):
                    overlap = _count_shared(overlap, singles, single, lanes, first, word)
                offer(meeting, single, first, _unspill(meeting, lanes, spilled, cell), overlap)
            top += height


@traced
def _tile_shape(meeting: Meeting, panels: Panels) -> tuple:
    return _height(meeting, panels), lanes_of(panels.values.dtype)


@traced
def _last_single(meeting: Meeting, right: Lanes) -> Lanes:
    task = meeting.task
    return where(task.lanes_ask, smaller(right, task.stop_single), task.stop_single)


@traced
def _chunk_end(walk: Walk, done: Lanes, n_steps: Lanes) -> Lanes:
    return smaller(done + walk.chunk, n_steps)


@traced
def _cells(top: Lanes, bottom: Lanes, height: Lanes) -> Lanes:
    return smaller(bottom - top, height) * TILE_PANELS


@traced
def _cell_origin(panels: Panels, top: Lanes, left: Lanes, cell: Lanes) -> tuple:
    return top + cell // TILE_PANELS, left + cell % TILE_PANELS * lanes_of(panels.values.dtype)


def _zero_sum(panels: Panels) -> Lanes:
    dtype = panels.values.dtype
    return constant(0, dtype if dtype.kind == "f" else np.int32, lanes_of(dtype))


@traced
def _empty_tile(meeting: Meeting, panels: Panels) -> list:
    return [_zero_sum(panels)] * (carried(meeting) * TILE_PANELS * _height(meeting, panels))


def _offset(array: Any, position: Lanes, place: Lanes, n_lanes: int, per_lane: int = 1) -> Lanes:
    """Return where a row's step or word starts, in an array of shape (panels, places, lanes · per_lane)."""
    return ((position // n_lanes * array.shape[1] + place) * n_lanes + position % n_lanes) * per_lane


def _load_step(panels: Panels, position: Lanes, column: Lanes, skip: int, n_rows: int) -> Lanes:
    """Load one step of a whole panel, or of one row repeated."""
    values = panels.values
    n_lanes, per_lane = lanes_of(values.dtype), 4 if values.dtype.kind == "i" else 1
    loaded = values.load(
        _offset(values, position, column, n_lanes, per_lane) + skip * per_lane, n_rows * per_lane
    )
    return loaded.view(_zero_sum(panels).dtype).repeated(n_lanes).view(values.dtype)


@traced
def _step_tile(
    meeting: Meeting,
    walk: Walk,
    tile: tuple,
    singles: Panels,
    top: Lanes,
    lanes: Panels,
    left: Lanes,
    column: Lanes,
) -> list:
    n_lanes, n_sums, stepped = lanes_of(lanes.values.dtype), carried(meeting), []
    ys = [_load_step(lanes, left + panel * n_lanes, column, 0, n_lanes) for panel in range(TILE_PANELS)]
    for row in range(_height(meeting, lanes)):
        x = _load_step(singles, top, column, row, 1)
        for y in ys:
            sums = tile[len(stepped) : len(stepped) + n_sums]
            stepped += step(meeting, sums, x, y, Shared() if walk.gaps is None else Shared.of(x, y))
    return stepped


def _widened(total: Lanes, walk: Walk) -> Lanes:
    return total.to(np.float64) if total.is_float else total.to(np.float64) * walk.unit


@traced
def _spill(tile: tuple, walk: Walk, spilled: Any) -> None:
    for place, total in enumerate(tile):
        spilled.store(place * total.count, _widened(total, walk))


@traced
def _add_spilled(tile: tuple, walk: Walk, spilled: Any) -> None:
    for place, total in enumerate(tile):
        spilled.store(
            place * total.count, spilled.load(place * total.count, total.count) + _widened(total, walk)
        )


@traced
def _unspill(meeting: Meeting, panels: Panels, spilled: Any, cell: Lanes) -> list:
    n_lanes, n_sums = lanes_of(panels.values.dtype), carried(meeting)
    return [spilled.load((cell * n_sums + each) * n_lanes, n_lanes) for each in range(n_sums)]


@traced
def _base_overlap(panels: Panels, walk: Walk) -> Lanes:
    return walk.base_overlap.to(np.int32).repeated(lanes_of(panels.values.dtype))


@traced
def _count_shared(
    overlap: Lanes, singles: Panels, single: Lanes, lanes: Panels, first: Lanes, word: Lanes
) -> Lanes:
    x = singles.presence.load(_offset(singles.presence, single, word, overlap.count))
    y = lanes.presence.load(_offset(lanes.presence, first, word, overlap.count), overlap.count)
    return overlap + count_ones(x & y).to(np.int32)


@kernel
def pack_panels(
    rows: Rows,
    centers: np.ndarray,
    scale: float,
    blanks: np.ndarray,
    n_columns: int,
    panels: Panels,
    first: int,
    stop: int,
) -> None:
    """Write (value − center) · scale for the rows from `first` to `stop`, and a row's blank where it has none."""
    for row in range(first, stop):
        start = rows.starts[row]
        if rows.starts[row + 1] - start < n_columns:
            for column in range(n_columns):
                _place(panels, row, column, blanks[row])
        for entry in range(start, rows.starts[row + 1]):
            _pack(
                panels,
                row,
                column_at(rows, entry, start),
                value_at(rows, entry),
                centers[row],
                scale,
                blanks[row],
            )


@traced
def _place(panels: Panels, row: Lanes, column: Lanes, value: Lanes) -> None:
    values = panels.values
    per_lane = 4 if values.dtype.kind == "i" else 1
    column = column.to(np.int64)
    values.store(
        _offset(values, row, column // per_lane, lanes_of(values.dtype), per_lane) + column % per_lane, value
    )


@traced
def _pack(
    panels: Panels, row: Lanes, column: Lanes, value: Lanes, center: Lanes, scale: Lanes, blank: Lanes
) -> None:
    present, presence = value == value, panels.presence
    _place(panels, row, column, where(present, (value - center) * scale, blank))
    word_bits = 8 * presence.dtype.itemsize
    at = _offset(presence, row, column.to(np.int64) // word_bits, lanes_of(panels.values.dtype))
    presence.store(
        at, presence.load(at) | (present.to(presence.dtype) << (column % word_bits).to(presence.dtype))
    )


@kernel
def sum_panels(metric: Any, panels: Panels, walk: Walk, totals: np.ndarray, first: int, stop: int) -> None:
    """Add each row's own totals to zeros, rounding just as `dense_tiles` would."""
    n_steps = panels.values.shape[1]
    for left in range(first, stop, panels.presence.shape[2]):
        for done in range(0, n_steps, walk.chunk):
            sums = _empty_totals(metric, panels)
            for column in range(done, _chunk_end(walk, done, n_steps)):
                sums = _step_totals(metric, sums, panels, left, column)
            _add_totals(sums, totals, left)


@traced
def _empty_totals(metric: Any, panels: Panels) -> list:
    return [_zero_sum(panels)] * metric.n_totals


@traced
def _step_totals(metric: Any, sums: tuple, panels: Panels, left: Lanes, column: Lanes) -> tuple:
    return metric.own_step(sums, _load_step(panels, left, column, 0, lanes_of(panels.values.dtype)))


@traced
def _add_totals(sums: tuple, totals: Any, left: Lanes) -> None:
    for each, total in enumerate(sums):
        at = each * totals.shape[1] + left
        totals.store(at, totals.load(at, total.count) + total)
