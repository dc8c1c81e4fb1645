"""The ranked engine: Spearman's sums, with each pair's ranks taken within its own shared columns.

Each row is sorted once. A walk through it in that order, counting the columns that another row has too, gives its
ranks among those. One walk serves a vector of other rows, so a square tile takes one for each row on either side.
All sums are whole numbers: a rank is kept as the number of values below it plus the number up to it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, joined, transposed, where
from ..simd.tracing import traced
from .arguments import KernelArgs, bottom_before
from .entries import span
from .offering import any_in_reach, offer

MOST_SHARED = 2_000_000
"""The cube of so many columns fits in 63 bits."""
_THIRD = -0x5555555555555555
"""A multiple of 3, times this, wraps around to its third."""


class Square(NamedTuple):
    """One thread's workspace. Only the columns of a tile's vector side get a slot; the others share slot 0."""

    side: Any
    """A tuple as long as the tile is wide."""
    slots: Any
    """Each column's slot. All 0 between tasks."""
    broadcast_bits: Any
    vector_bits: Any
    """By slot, a bit for each row that has the column. All 0 between tasks."""
    ranks: Any
    """int32 of shape (slots, side, side): the vector side's ranks, by lane and x_row, and later by x_row and lane."""
    ties: Any
    """int64 of shape (side, side): by lane and x_row, Σ (t³ − t) over each tie of t values in the lane."""


@kernel
def ranked_tiles(args: KernelArgs, x_rows: Entries, y_rows: Entries, square: Square) -> None:
    """Offer every pair of the task. A row's entries rise by value, and `values` flags the last of each tie."""
    task, side, slots = args.task, len(square.side), square.slots
    for left in range(task.left, task.right, side):
        n_slots = 1
        for lane in range(side):
            start, stop = span(y_rows, left + lane)
            for entry in range(start, stop):
                n_slots = _claim_slot(square, y_rows, entry, lane, n_slots)
        bottom = bottom_before(args, left + side)
        for top in range(task.top, bottom, side):
            for row in range(side):
                start, stop = span(x_rows, top + row)
                for entry in range(start, stop):
                    _mark_broadcast(square, x_rows, entry, row)
            for lane in range(side):
                _rank_lane(square, y_rows, left, lane)
            for slot in range(1, n_slots):
                if square.broadcast_bits[slot]:
                    _turn(square, slot)
                    square.broadcast_bits[slot] = 0
            for x_row in range(top, min(top + side, bottom)):
                sums, overlap = _sum_broadcast(square, x_rows, x_row, x_row - top)
                if any_in_reach(args, x_row, left, sums, overlap):
                    offer(args, args.fallback, x_row, left, sums, overlap)
        for entry in range(y_rows.starts[left], y_rows.starts[left + side]):
            square.vector_bits[slots[y_rows.columns[entry]]] = 0
            slots[y_rows.columns[entry]] = 0


@inline
def _rank_lane(square: Square, y_rows: Entries, left: int, lane: int) -> None:
    """Store one row's ranks among the columns that it shares with each x_row."""
    (first, stop), (count, ties) = span(y_rows, left + lane), _zeros(square)
    below = count
    for entry in range(first, stop):
        count = _count_broadcast(square, y_rows, entry, count)
        if _ends_tie(y_rows, entry):
            _store_rank(square, y_rows, entry, lane, below, count)
            if first < entry:
                ties = _add_tie(ties, below, count)
                while first < entry:
                    first = _store_rank(square, y_rows, first, lane, below, count)
            first, below = entry + 1, count
    _store_ties(square, lane, ties)


@inline
def _sum_broadcast(square: Square, x_rows: Entries, x_row: int, row: int) -> tuple:
    """Return one row's sums with each lane, and their overlaps."""
    (first, stop), (count, zero) = span(x_rows, x_row), _zeros(square)
    below, ties, products, theirs = count, zero, zero, zero
    for entry in range(first, stop):
        count, rank = _count_lanes(square, x_rows, entry, row, count)
        if not _ends_tie(x_rows, entry):
            theirs = _add_rank(theirs, rank)
            continue
        products = _add_product(products, rank, below, count)
        if first < entry:
            products = _add_product(products, theirs, below, count)
            ties = _add_tie(ties, below, count)
            theirs = zero
        first, below = entry + 1, count
    return _centered(square, row, count, products, ties), count


def _slot_of(square: Square, rows: Entries, entry: Lanes) -> Lanes:
    return square.slots.load(rows.columns.load(entry)).to(np.int64)


def _set_bit(bits: Any, slot: Lanes, row: Lanes) -> None:
    bits.store(slot, bits.load(slot) | row.like(1) << row)


def _rows_having(square: Square, bits: Any, slot: Lanes) -> Lanes:
    side = len(square.side)
    return bits.load(slot) & constant([1 << row for row in range(side)], np.int32, side) != 0


def _rank_offset(square: Square, slot: Lanes, row: Lanes | int) -> Lanes:
    return (slot * len(square.side) + row) * len(square.side)


@traced
def _claim_slot(square: Square, y_rows: Entries, entry: Lanes, lane: Lanes, n_slots: Lanes) -> Lanes:
    is_new = _slot_of(square, y_rows, entry) == 0
    slot = where(is_new, n_slots, _slot_of(square, y_rows, entry))
    square.slots.store(y_rows.columns.load(entry), slot)
    _set_bit(square.vector_bits, slot, lane)
    return n_slots + is_new


@traced
def _mark_broadcast(square: Square, x_rows: Entries, entry: Lanes, row: Lanes) -> None:
    _set_bit(square.broadcast_bits, _slot_of(square, x_rows, entry), row)


_zeros = traced(lambda square: tuple(constant(0, dtype, len(square.side)) for dtype in (np.int32, np.int64)))
_ends_tie = traced(lambda rows, entry: rows.values.load(entry) != 0)
_add_rank = traced(lambda total, rank: total + rank)
_add_product = traced(lambda total, theirs, below, count: total + theirs.to(np.int64) * (below + count))
_store_ties = traced(lambda square, lane, ties: square.ties.store(lane * ties.count, ties))


@traced
def _count_broadcast(square: Square, y_rows: Entries, entry: Lanes, count: Lanes) -> Lanes:
    return count + _rows_having(square, square.broadcast_bits, _slot_of(square, y_rows, entry))


@traced
def _store_rank(
    square: Square, y_rows: Entries, entry: Lanes, lane: Lanes, below: Lanes, count: Lanes
) -> Lanes:
    square.ranks.store(_rank_offset(square, _slot_of(square, y_rows, entry), lane), below + count)
    return entry + 1


@traced
def _add_tie(ties: Lanes, below: Lanes, count: Lanes) -> Lanes:
    size = (count - below).to(np.int64)
    return ties + size * size * size - size


@traced
def _turn(square: Square, slot: Lanes) -> None:
    offsets = [_rank_offset(square, slot, row) for row in range(len(square.side))]
    for at, ranks in zip(
        offsets, transposed([square.ranks.load(at, len(offsets)) for at in offsets]), strict=True
    ):
        square.ranks.store(at, ranks)


@traced
def _count_lanes(square: Square, x_rows: Entries, entry: Lanes, row: Lanes, count: Lanes) -> tuple:
    """Count one column for the lanes that have it, and return their ranks there too."""
    slot = _slot_of(square, x_rows, entry)
    shared = _rows_having(square, square.vector_bits, slot)
    return count + shared, where(shared, square.ranks.load(_rank_offset(square, slot, row), count.count), 0)


@traced
def _centered(square: Square, row: Lanes, count: Lanes, products: Lanes, ties: Lanes) -> tuple:
    """Return Σxy, Σx² and Σy², of twice the ranks' distances from their mean."""
    n = count.to(np.int64)
    their_ties = joined([square.ties.load(row + lane * n.count) for lane in range(n.count)])
    return products - n * n * n, *((n * n * n - n - each) * _THIRD for each in (ties, their_ties))


@kernel
def rank_rows(
    rows: Entries, order: np.ndarray, filled_width: int, ranks: np.ndarray, first: int, stop: int
) -> None:
    """Write twice each entry's rank less twice the mean rank, for rows whose entries rise in this `order`.

    If gaps read as 0, `filled_width` is the number of columns, and it is the rank of 0 that is taken off.
    """
    values = rows.values
    for row in range(first, stop):
        start, end = span(rows, row)
        n_gaps, level = (filled_width - (end - start) if filled_width else 0), 0
        if filled_width:
            for entry in range(start, end):
                level += int(values[entry] < 0) - int(values[entry] > 0)
        tie = start
        for place in range(start, end):
            value = values[order[place]]
            if place + 1 == end or values[order[place + 1]] != value:
                rank = (tie - start) - (end - place - 1) - level + n_gaps * (int(value > 0) - int(value < 0))
                while tie <= place:
                    ranks[order[tie]] = rank
                    tie += 1
