"""The sparse panel engine: a panel of rows is spread out densely, and compressed singles stream past it.

A pair costs the length of its single. When rows meet each other they are sorted by length, so that
the single is the shorter one.
"""

import math
from typing import Any

import numpy as np

from ..jit import kernel
from ..metrics.protocol import Shared
from ..simd import cpu
from ..simd.lanes import Lanes, constant, neither_nan, smaller, where
from ..simd.tracing import traced
from .entries import Entries, span
from .meeting import Meeting, carried, offer, step

MOST_VECTORS = 4


def panel_shape(n_sums: int, dtype: np.dtype) -> tuple[int, int]:
    """Return the vectors in one column of a panel, and the lanes in each."""
    fits = (n_sums + 1) * MOST_VECTORS <= cpu.REGISTERS - 4
    return MOST_VECTORS if fits else MOST_VECTORS // 2, cpu.VECTOR_BYTES // dtype.itemsize


@kernel
def sparse_panels(
    meeting: Meeting, singles: Entries, lanes: Entries, panel: np.ndarray, spilled: np.ndarray
) -> None:
    """Offer every pair of the task. `panel`, of shape (columns, width), arrives all NaN and is left so."""
    task, (n_vectors, n_lanes) = meeting.task, _shape(meeting, panel)
    left = task.first_lane
    while left < task.stop_lane:
        right = left + n_vectors * n_lanes
        for position in range(left, right):
            start, stop = span(lanes, position)
            for entry in range(start, stop):
                _spread(meeting, panel, lanes, entry, position - left)
        for single in range(task.first_single, _last_single(meeting, right)):
            if _is_left_out(meeting, single):
                continue
            tile = _empty_tile(meeting, panel)
            start, stop = span(singles, single)
            for entry in range(start, stop):
                tile = _step_tile(meeting, tile, panel, singles, entry)
            _spill(tile, spilled)
            for vector in range(n_vectors):
                sums, overlap = _unspill(meeting, spilled, vector)
                offer(meeting, single, left + vector * n_lanes, sums, overlap)
        start, stop = lanes.starts[left], lanes.starts[right]
        for entry in range(start, stop):
            _wipe(meeting, panel, lanes, entry)
        left = right


@traced
def _shape(meeting: Meeting, panel: Any) -> tuple[int, int]:
    return panel_shape(carried(meeting), panel.dtype)


@traced
def _last_single(meeting: Meeting, right: Lanes) -> Lanes:
    task = meeting.task
    return where(task.singles_ask & task.lanes_ask, smaller(right, task.stop_single), task.stop_single)


@traced
def _is_left_out(meeting: Meeting, single: Lanes) -> Lanes:
    return meeting.singles.ids.load(single) < 0


def _column_offset(meeting: Meeting, panel: Any, entries: Entries, entry: Lanes) -> Lanes:
    return entries.columns.load(entry).to(np.int64) * math.prod(_shape(meeting, panel))


@traced
def _spread(meeting: Meeting, panel: Any, lanes: Entries, entry: Lanes, lane: Lanes) -> None:
    panel.store(_column_offset(meeting, panel, lanes, entry) + lane, lanes.values.load(entry))


@traced
def _wipe(meeting: Meeting, panel: Any, lanes: Entries, entry: Lanes) -> None:
    blank = constant(math.nan, panel.dtype, math.prod(_shape(meeting, panel)))
    panel.store(_column_offset(meeting, panel, lanes, entry), blank)


@traced
def _empty_tile(meeting: Meeting, panel: Any) -> list:
    n_vectors, n_lanes = _shape(meeting, panel)
    return [constant(0, panel.dtype, n_lanes)] * (n_vectors * (carried(meeting) + 1))


@traced
def _step_tile(meeting: Meeting, tile: tuple, panel: Any, singles: Entries, entry: Lanes) -> list:
    (n_vectors, n_lanes), stepped = _shape(meeting, panel), []
    x, offset = singles.values.load(entry).repeated(n_lanes), _column_offset(meeting, panel, singles, entry)
    for vector in range(n_vectors):
        y = panel.load(offset + vector * n_lanes, n_lanes)
        shared = Shared(neither_nan(y, y))
        *sums, overlap = tile[len(stepped) : len(stepped) + carried(meeting) + 1]
        stepped += [*step(meeting, tuple(sums), x, y, shared), shared.add(overlap, x.like(1))]
    return stepped


@traced
def _spill(tile: tuple, spilled: Any) -> None:
    for place, total in enumerate(tile):
        spilled.store(place * total.count, total)


@traced
def _unspill(meeting: Meeting, spilled: Any, vector: Lanes) -> tuple:
    n_lanes, n_sums = _shape(meeting, spilled)[1], carried(meeting) + 1
    *sums, overlap = (spilled.load((vector * n_sums + each) * n_lanes, n_lanes) for each in range(n_sums))
    return sums, overlap
