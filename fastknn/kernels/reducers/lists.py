"""Lists of neighbours, in an int64 array of shape (queries, 2, slots), and how to thin out or sort one."""

from operator import add
from typing import Any

import numpy as np

from ..jit import inline
from ..simd import cpu
from ..simd.lanes import Lanes, constant, folded, lane_numbers, larger, smaller, where
from ..simd.tracing import traced

LIST_LANES = cpu.VECTOR_BYTES // 8
_SPARE, _OVERLAP = 2**29 - 1, 2**32 - 1
_REVERSED = list(range(LIST_LANES))[::-1]


@traced
def read(lists: Any, position: Lanes, slot: Lanes, count: int = 1) -> tuple:
    return tuple(lists.load((2 * position + half) * lists.shape[2] + slot, count) for half in range(2))


@traced
def put(lists: Any, position: Lanes, slot: Lanes, entry: tuple) -> None:
    for half in range(len(entry)):
        lists.store((2 * position + half) * lists.shape[2] + slot, entry[half])


@traced
def precedes(a: tuple, b: tuple) -> Lanes:
    return a[0] < (b[0] + (a[1] < b[1]) if len(a) > 1 else b[0])  # Lexicographic, without a branch.


@inline
def keep_best(lists: np.ndarray, position: int, count: int, fewest: int, most: int) -> tuple[int, Any]:
    """Keep the best of a list's `count` entries, from `fewest` to `most` of them. Return how many, and the worst.

    Random entries are tried as that worst, each between the last two that kept too few and too many.
    That only counts, by vectors, and makes a search with a large k a fifth quicker than `ordering.quickselect` would.
    """
    low, high, state = (-(2**63), 0), (2**63 - 2, 0), count
    while True:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        worst = read(lists, position, state * count >> 31)
        if precedes(low, worst) & precedes(worst, high):
            tally = _no_tally()
            for slot in range(0, count, LIST_LANES):
                tally = _count_better(lists, position, slot, count, worst, tally)
            n_kept = _total(tally) + 1
            if fewest <= n_kept <= most:
                break
            low, high = (worst, high) if n_kept < fewest else (low, worst)
    n_kept = 0
    for slot in range(count):
        entry = read(lists, position, slot)
        put(lists, position, n_kept, entry)
        n_kept += not precedes(worst, entry)
    return n_kept, worst


_no_tally = traced(lambda: constant(0, np.int64, LIST_LANES))
_total = traced(lambda tally: folded(add, tally))


@traced
def _count_better(
    lists: Any, position: Lanes, slot: Lanes, count: Lanes, worst: tuple, tally: Lanes
) -> Lanes:
    is_entry = lane_numbers(LIST_LANES) < count - slot
    return tally + (precedes(read(lists, position, slot, LIST_LANES), worst) & is_entry)


@inline
def sort_entries(lists: np.ndarray, position: int, count: int) -> None:
    """Sort a list's first `count` entries. The rest of its last vector is lost.

    The key of a float32 distance has spare bits. If every id and overlap fits there, only keys need to move.
    """
    keys, rests, any_key, any_rest = lists[position, 0], lists[position, 1], 0, 0
    for slot in range(count):
        any_key, any_rest = any_key | keys[slot], any_rest | rests[slot]
    shift = 0
    while (any_rest & _OVERLAP) >> shift:
        shift += 1
    if any_key & _SPARE or (any_rest >> 32 << shift | 1 << shift >> 1) > _SPARE:
        _sort_network(lists, position, count, (0, 1))
        return
    for slot in range(count):
        keys[slot] |= rests[slot] >> 32 << shift | rests[slot] & _OVERLAP
    _sort_network(lists, position, count, (0,))
    for slot in range(count):
        rests[slot] = (keys[slot] & _SPARE) >> shift << 32 | keys[slot] & (1 << shift) - 1
        keys[slot] &= ~_SPARE


@inline
def _sort_network(lists: np.ndarray, position: int, count: int, halves: tuple) -> None:
    """Sort by a bitonic network over whole vectors, which has no branch to mispredict, moving so many halves.

    Every exchange puts the smaller entry first, so those with slots past the end can be left out.
    """
    stop = -(-count // LIST_LANES) * LIST_LANES
    for slot in range(0, stop, LIST_LANES):
        _sort_vector(lists, position, slot, count, halves)
    size = 2 * LIST_LANES
    while size < 2 * stop:
        start = 0
        while start + size // 2 < stop:
            end = min(start + size, stop)
            for slot in range(start + size // 2, end, LIST_LANES):
                _exchange_mirrored(lists, position, 2 * start + size - LIST_LANES - slot, slot, halves)
            gap = size // 4
            while gap >= LIST_LANES:
                block = start + gap
                while block < end:
                    for slot in range(block, min(block + gap, end), LIST_LANES):
                        _exchange_vectors(lists, position, slot - gap, slot, halves)
                    block += 2 * gap
                gap //= 2
            for slot in range(start, end, LIST_LANES):
                _merge_vector(lists, position, slot, halves)
            start += size
        size *= 2


def _picked(entries: tuple, lanes: list[int]) -> tuple:
    return tuple(half.pick(lanes) for half in entries)


def _chosen(condition: Lanes, a: tuple, b: tuple) -> tuple:
    return tuple(where(condition, *halves) for halves in zip(a, b, strict=True))


def _exchange_lanes(entries: tuple, flipped_bits: int) -> tuple:
    partners = [lane ^ flipped_bits for lane in range(LIST_LANES)]
    is_later = constant([lane > partner for lane, partner in enumerate(partners)], bool, LIST_LANES)
    others = _picked(entries, partners)
    if len(entries) == 1:
        return (where(is_later, larger(entries[0], others[0]), smaller(entries[0], others[0])),)
    return _chosen(precedes(entries, others) ^ is_later, entries, others)


def _merge_lanes(entries: tuple, size: int) -> tuple:
    while (size := size // 2) > 0:
        entries = _exchange_lanes(entries, size)
    return entries


@traced
def _sort_vector(lists: Any, position: Lanes, slot: Lanes, count: Lanes, halves: tuple) -> None:
    key, *rest = read(lists, position, slot, LIST_LANES)[: len(halves)]
    entries: tuple = where(lane_numbers(LIST_LANES) < count - slot, key, 2**63 - 2), *rest
    for level in range(1, LIST_LANES.bit_length()):
        entries = _merge_lanes(_exchange_lanes(entries, 2**level - 1), 2 ** (level - 1))
    put(lists, position, slot, entries)


@traced
def _merge_vector(lists: Any, position: Lanes, slot: Lanes, halves: tuple) -> None:
    put(
        lists,
        position,
        slot,
        _merge_lanes(read(lists, position, slot, LIST_LANES)[: len(halves)], LIST_LANES),
    )


def _exchange(
    order: list[int], lists: Any, position: Lanes, first: Lanes, second: Lanes, halves: tuple
) -> None:
    a, b = (read(lists, position, slot, LIST_LANES)[: len(halves)] for slot in (first, second))
    b = _picked(b, order)
    in_order = precedes(a, b)
    put(lists, position, first, _chosen(in_order, a, b))
    put(lists, position, second, _picked(_chosen(in_order, b, a), order))


_exchange_vectors = traced(lambda *arguments: _exchange(_REVERSED[::-1], *arguments))
_exchange_mirrored = traced(lambda *arguments: _exchange(_REVERSED, *arguments))
