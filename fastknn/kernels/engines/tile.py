"""The register tile: a few broadcast rows paired with a few panels of rows, with every sum in a register.

A *cell* of a tile is one broadcast row with one panel. Each broadcast row's *place* is a position and an offset from
it within the same panel. Rows that share the position then share the work of finding their addresses.
"""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ..jit import inline
from ..simd import cpu
from ..simd.lanes import Lanes, constant, count_ones, lazily, lowest_one, smaller, where, widened
from ..simd.tracing import traced
from ..summing import Shared
from .arguments import KernelArgs, carried, step
from .interleaved import Panels, chunk_end, load_panel, load_row
from .offering import in_reach, offer
from .storage import lanes_of, spill, unspill, zero_sum


class Tiling(NamedTuple):
    """How to add up a tile. Each None compiles to less work."""

    rows: Any
    panels: Any
    """Tuples as long as the tile is high and wide: unlike a number's value, a length is known when compiling."""
    gaps: Any
    """True, or None if no packed value is missing."""
    counts: Any
    """True, or None if every overlap is `n_columns`."""
    n_columns: Any
    chunk: Any
    """Sums are widened after this many steps, before float32 drifts or an integer overflows. None for short rows."""
    prefetches: Any = None
    """True to fetch the next tile's rows from memory during this one's, or None."""


@inline
def offer_tile(
    args: KernelArgs,
    tiling: Tiling,
    x_rows: Panels,
    places: tuple,
    n_rows: int,
    y_rows: Panels,
    left: int,
    spilled: np.ndarray,
) -> None:
    """Offer the pairs of the first `n_rows` broadcast rows at `places` with the panels from position `left` on."""
    sums, overlaps = sum_tile(args, tiling, x_rows, places, y_rows, left, spilled)
    tile, cells = _test_tile(args, tiling, sums, overlaps, places, n_rows, left)
    if cells:
        spill(tile, spilled)
        while cells:
            x_row, first, cell_sums, overlap = _lowest_cell(tiling, tile, spilled, places, left, cells)
            offer(args, args.fallback, x_row, first, cell_sums, overlap)
            cells &= cells - 1


@inline
def sum_tile(
    args: KernelArgs,
    tiling: Tiling,
    x_rows: Panels,
    places: tuple,
    y_rows: Any,
    left: int,
    spilled: np.ndarray,
) -> tuple:
    """Return each cell's sums, and each cell's overlaps."""
    done = 0
    while True:
        partial, (stop, is_last) = _empty_tile(args, tiling, x_rows), _next_chunk(tiling, x_rows, done)
        for column in range(done, stop):
            partial = _step_tile(args, tiling, partial, x_rows, places, y_rows, left, column)
        sums, done = _add_earlier(args, tiling, partial, spilled, done), stop
        if is_last:
            break
        spill(sums, spilled)
    overlaps = _start_overlaps(tiling, x_rows)
    for word in range(_words_to_count(tiling, x_rows)):
        overlaps = _count_shared(tiling, overlaps, x_rows, places, y_rows, left, word)
    return sums, overlaps


def _n_cells(tiling: Tiling) -> int:
    return len(tiling.rows) * len(tiling.panels)


def _cells(
    tiling: Tiling, x_array: Any, places: tuple, left: Lanes, at: Lanes
) -> Iterator[tuple[Lanes, Lanes]]:
    """Yield, for each cell, one step or word of its broadcast row, and the position at which its panel starts."""
    for position, offset in places:
        x = load_row(x_array, position, offset, at)
        for panel in range(len(tiling.panels)):
            yield x, left + panel * lanes_of(x_array.dtype)


@traced
def _empty_tile(args: KernelArgs, tiling: Tiling, x_rows: Panels) -> list:
    return [[zero_sum(x_rows.values.dtype)] * carried(args)] * _n_cells(tiling)


@traced
def _step_tile(
    args: KernelArgs,
    tiling: Tiling,
    tile: tuple,
    x_rows: Panels,
    places: tuple,
    y_rows: Any,
    left: Lanes,
    column: Lanes,
) -> list:
    if tiling.prefetches is not None:
        _prefetch(y_rows.values, len(tiling.panels), left, column)
    stepped = []
    for sums, (x, first) in zip(tile, _cells(tiling, x_rows.values, places, left, column), strict=True):
        y = y_rows.facing(args.metric, x, first, column)
        stepped.append(step(args, sums, x, y, Shared() if tiling.gaps is None else Shared.of(y, x), column))
    return stepped


def _prefetch(values: Any, n_panels: int, left: Lanes, column: Lanes) -> None:
    """Fetch the next tile's panels in their order in memory, a vector for each that this step reads."""
    vector = cpu.VECTOR_BYTES // values.dtype.itemsize
    start = ((left // lanes_of(values.dtype) + n_panels) * values.shape[1] + column * n_panels) * vector
    for offset in range(0, n_panels * vector, 64 // values.dtype.itemsize):
        values.prefetch(start + offset)


@traced
def _next_chunk(tiling: Tiling, x_rows: Panels, done: Lanes) -> tuple:
    n_steps = x_rows.values.shape[1]
    if tiling.chunk is None:
        return n_steps, True
    return chunk_end(done, tiling.chunk, n_steps), done + tiling.chunk >= n_steps


@traced
def _add_earlier(args: KernelArgs, tiling: Tiling, tile: Any, spilled: Any, done: Lanes) -> list:
    in_int16 = getattr(args.metric, "sums_in_int16", False)
    if in_int16:
        tile = [[widened(each) for each in sums] for sums in tile]
    if tiling.chunk is None:
        return tile
    totals = []
    for cell, sums in enumerate(tile):
        wide = sums if in_int16 else [each.to(np.float64) for each in sums]
        earlier = unspill(wide, spilled, cell)
        totals.append([now + where(done > 0, before, 0) for now, before in zip(wide, earlier, strict=True)])
    return totals


@traced
def _words_to_count(tiling: Tiling, x_rows: Panels) -> Lanes | int:
    return 0 if tiling.counts is None else x_rows.presence.shape[1]


@traced
def _start_overlaps(tiling: Tiling, x_rows: Panels) -> list:
    zero = constant(0, x_rows.presence.dtype, lanes_of(x_rows.values.dtype))
    return [zero.like(tiling.n_columns) if tiling.counts is None else zero] * _n_cells(tiling)


@traced
def _count_shared(
    tiling: Tiling, overlaps: tuple, x_rows: Panels, places: tuple, y_rows: Any, left: Lanes, word: Lanes
) -> list:
    cells = _cells(tiling, x_rows.presence, places, left, word)
    return [
        overlap + count_ones(x & load_panel(y_rows.presence, first, word))
        for overlap, (x, first) in zip(overlaps, cells, strict=True)
    ]


@traced
def _test_tile(
    args: KernelArgs, tiling: Tiling, sums: tuple, overlaps: tuple, places: tuple, n_rows: Lanes, left: Lanes
) -> tuple:
    """Return the tile with each cell's overlap after its sums, and a bit for each cell worth finishing."""
    n_panels, reached = len(tiling.panels), []
    for cell, overlap in enumerate(overlaps):
        (position, offset), first = places[cell // n_panels], left + cell % n_panels * overlap.count
        reached.append(in_reach(args, position + offset, first, sums[cell], overlap))

    def as_bits() -> Lanes:
        cells = reduce(or_, ((lanes.bits() != 0).to(np.int64) << cell for cell, lanes in enumerate(reached)))
        return cells & (cells.like(1) << smaller(n_rows, len(places)) * n_panels) - 1

    tile = [(*each, overlap) for each, overlap in zip(sums, overlaps, strict=True)]
    return tile, lazily(reduce(or_, reached), as_bits, constant(0, np.int64))


@traced
def _lowest_cell(
    tiling: Tiling, tile: tuple, spilled: Any, places: tuple, left: Lanes, cells: Lanes
) -> tuple:
    cell, n_panels = lowest_one(cells), len(tiling.panels)
    *sums, overlap = unspill(tile[0], spilled, cell)
    x_row = places[0][0] + places[0][1]
    for row, (position, offset) in enumerate(places[1:], 1):
        x_row = where(cell // n_panels == row, position + offset, x_row)
    return x_row, left + cell % n_panels * overlap.count, sums, overlap
