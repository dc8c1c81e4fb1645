"""The sparse panel engine: a panel of rows is spread out densely, and compressed rows stream past it.

A pair costs the length of its broadcast row. In a self-join the rows are sorted by length, so that this is the
shorter one. With bytes, one step takes four of its entries at once.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import kernel
from ..simd import cpu
from ..simd.lanes import Lanes, constant, where
from ..simd.tracing import traced
from ..summing import Shared
from .arguments import KernelArgs, bottom_before, carried, step
from .entries import span
from .offering import any_in_reach, offer
from .storage import blank_of, lanes_of, spill, unspill, values_per_lane, zero_sum

_MOST_VECTORS = 4
_PREFETCH_ENTRIES = 512
_SHUFFLE_BYTES = 16
"""Interleaving is one instruction only within each 16 bytes of a vector."""


class PanelWorkspace(NamedTuple):
    """One thread's panel. It holds only the columns that its rows have, and so stays in the cache."""

    slots: Any
    """Each column's slot in the panel. All 0 between panels."""
    panel: Any
    """Shape (slots, width), with one to spare. Every value in slot 0 is missing."""
    spilled: Any


def panel_vectors(n_sums: int, dtype: np.dtype) -> int:
    """Return the number of vectors of pairs that a panel serves."""
    fits = (n_sums + 1) * _MOST_VECTORS <= cpu.REGISTERS - 4
    return _MOST_VECTORS if fits or values_per_lane(dtype) > 1 else _MOST_VECTORS // 2


@kernel
def sparse_panels(args: KernelArgs, x_rows: Entries, y_rows: Entries, workspace: PanelWorkspace) -> None:
    """Offer every pair of the task."""
    slots, panel, spilled = workspace
    task, (n_vectors, n_lanes, per_step) = args.task, _shape(args, panel)
    left = task.left
    while left < task.right:
        right, n_slots = left + n_vectors * n_lanes, 1
        for position in range(left, right):
            start, stop = span(y_rows, position)
            for entry in range(start, stop):
                n_slots = _spread(args, workspace, n_slots, y_rows, entry, position - left)
        # The longest broadcast rows first: they are most like the panel's rows, and tighten their limits soonest.
        x_row = bottom_before(args, right)
        while x_row > task.top:
            x_row -= 1
            tile = _empty_tile(args, panel)
            entry, stop = span(x_rows, x_row)
            while entry < stop:
                tile = _step_tile(args, tile, workspace, x_rows, entry)
                entry += per_step
            spill(tile, spilled)
            for vector in range(n_vectors):
                first, (sums, overlap) = left + vector * n_lanes, _cell(tile, spilled, vector)
                if any_in_reach(args, x_row, first, sums, overlap):
                    offer(args, args.fallback, x_row, first, sums, overlap)
        for entry in range(y_rows.starts[left], y_rows.starts[right]):
            slots[y_rows.columns[entry]] = 0
        left = right


@traced
def _shape(args: KernelArgs, panel: Any) -> tuple[int, int, int]:
    return panel_vectors(carried(args), panel.dtype), lanes_of(panel.dtype), values_per_lane(panel.dtype)


def _width(args: KernelArgs, panel: Any) -> int:
    return math.prod(_shape(args, panel)[:2])


@traced
def _spread(
    args: KernelArgs, workspace: PanelWorkspace, n_slots: Lanes, y_rows: Entries, entry: Lanes, row: Lanes
) -> Lanes:
    """Put one value in its column's slot, which may be a new one. Return the number of slots in use."""
    slots, panel, _ = workspace
    column, width = y_rows.columns.load(entry), _width(args, panel)
    is_new = slots.load(column) == 0
    slot = where(is_new, n_slots, slots.load(column))
    slots.store(column, slot)
    panel.store(n_slots * width, constant(blank_of(panel.dtype), panel.dtype, width))
    if values_per_lane(panel.dtype) > 1:
        # The place from which `_interleave` brings a row to its own lane.
        vector, lane = row // lanes_of(panel.dtype), row % lanes_of(panel.dtype)
        row = lane // 4 * _SHUFFLE_BYTES + vector * 4 + lane % 4
    panel.store(slot * width + row, y_rows.values.load(entry))
    return n_slots + is_new


@traced
def _empty_tile(args: KernelArgs, panel: Any) -> list:
    zero = zero_sum(panel.dtype)
    return [[zero] * carried(args) + [zero.view(f"i{zero.dtype.itemsize}")]] * _shape(args, panel)[0]


@traced
def _step_tile(
    args: KernelArgs, tile: tuple, workspace: PanelWorkspace, x_rows: Entries, entry: Lanes
) -> list:
    slots, panel, _ = workspace
    n_vectors, n_lanes, per_step = _shape(args, panel)
    # The broadcast rows come in falling order, which the CPU does not foresee.
    x_rows.columns.prefetch(entry - _PREFETCH_ENTRIES)
    x_rows.values.prefetch(entry - _PREFETCH_ENTRIES)
    columns = [x_rows.columns.load(entry + each) for each in range(per_step)]
    offsets = [slots.load(column).to(np.int64) * _width(args, panel) for column in columns]
    x = (
        x_rows.values.load(entry, per_step)
        .view(zero_sum(panel.dtype).dtype)
        .repeated(n_lanes)
        .view(panel.dtype)
    )
    if per_step == 1:
        ys = [panel.load(offsets[0] + vector * n_lanes, n_lanes) for vector in range(n_vectors)]
    else:
        a, b, c, d = (panel.load(offset, x.count) for offset in offsets)
        halves = zip(_interleave(a, b, np.int8), _interleave(c, d, np.int8), strict=True)
        ys = [y for ab, cd in halves for y in _interleave(ab, cd, np.int16)]
    stepped = []
    for (*sums, overlap), y in zip(tile, ys, strict=True):
        # Alone, y would be compared with 0, which takes a register that Pearson's sums need on AVX2.
        shared = Shared.of(y, x if y.is_float and not cpu.HAS_MASKS else None)
        overlap = overlap + shared.mask if y.is_float else shared.add(overlap, x.like(1))
        stepped.append([*step(args, tuple(sums), x, y, shared, columns[0]), overlap])
    return stepped


def _interleave(a: Lanes, b: Lanes, unit: type) -> list[Lanes]:
    """Return the low and the high halves of every 16 bytes, with a's and b's units alternating."""
    a, b = a.view(unit), b.view(unit)
    group = _SHUFFLE_BYTES // a.dtype.itemsize
    low = [
        start + each + side
        for start in range(0, a.count, group)
        for each in range(group // 2)
        for side in (0, a.count)
    ]
    return [a.pick([place + half for place in low], b).view(np.int8) for half in (0, group // 2)]


@traced
def _cell(tile: tuple, spilled: Any, vector: Lanes) -> tuple:
    *sums, overlap = unspill(tile[0], spilled, vector)
    return sums, overlap
