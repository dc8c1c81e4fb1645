"""The reducers that keep each query's k nearest rows.

Threads share each query's list, under a lock. As (distance, id) is a total order, the result does not
depend on who arrives first.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import by_class, inline, kernel
from ..simd import cpu
from ..simd.lanes import Lanes, where
from ..simd.tracing import traced
from .protocol import NO_ROW, Limits, Pair, tighten

LIST_LANES = cpu.VECTOR_BYTES // 8
MOST_SORTED = 16 * LIST_LANES
"""Up to this k, rewriting a whole sorted list is quicker than walking down a heap."""

_EMPTY_ENTRY = int(np.float64(np.inf).view(np.int64)), NO_ROW << 32


@by_class
def insert(reducer: Any, position: int, entry: tuple) -> Any:
    """Put an entry in a query's list if it belongs there, and return the worst that remains."""


class SortedNearest(NamedTuple):
    """Each list is sorted. A new entry passes through all of it, a vector at a time and without a branch."""

    lists: Any
    """Shape (queries, 2, k or more in whole vectors). An entry is two integers: the bits of a distance,
    which order as it does, and id · 2³² + overlap."""
    k: Any
    locks: Any
    """Empty if no two threads serve one query."""
    limits: Limits

    def keep(self, metric: Any, pair: Pair) -> None:
        if self.locks.size:
            while _try_lock(self.locks, pair.position):
                pass
        _tighten_to(self.limits, metric, pair.position, insert(self, pair.position, _entry_of(pair)))
        if self.locks.size:
            _unlock(self.locks, pair.position)

    def insert(self, position: int, entry: tuple) -> tuple:
        displaced, slot = _in_every_lane(entry), 0
        while True:
            kept, displaced = _merge_vector(self.lists, position, slot, entry, displaced)
            if slot + LIST_LANES >= self.k:
                return _in_lane(kept, self.k - 1 - slot)
            slot += LIST_LANES


class HeapedNearest(SortedNearest):
    """Each list is a heap with the worst on top, until `sort_heaps`."""

    def insert(self, position: int, entry: tuple) -> tuple:
        if _precedes(entry, _read(self.lists, position, 0)):
            _replace_top(self.lists, position, self.k, entry)
        return _read(self.lists, position, 0)


@inline
def _replace_top(lists: np.ndarray, position: int, size: int, entry: tuple) -> None:
    node = 0
    while 2 * node + 1 < size:
        child, worse = _worse_child(lists, position, size, node)
        if _precedes(worse, entry):
            break
        _put(lists, position, node, worse)
        node = child
    _put(lists, position, node, entry)


@kernel
def clear(lists: np.ndarray, first: int, stop: int) -> None:
    """Fill the lists at these positions with entries that any row displaces."""
    for position in range(first, stop):
        for slot in range(lists.shape[2]):
            _put(lists, position, slot, _EMPTY_ENTRY)


@kernel
def sort_heaps(lists: np.ndarray, k: int, first: int, stop: int) -> None:
    """Turn the heaps at these positions into sorted lists."""
    for position in range(first, stop):
        for size in range(k - 1, 0, -1):
            worst = _read(lists, position, 0)
            _replace_top(lists, position, size, _read(lists, position, size))
            _put(lists, position, size, worst)


@kernel
def unpack(lists: np.ndarray, k: int, ids: np.ndarray, neighbors: tuple, first: int, stop: int) -> None:
    """Copy the sorted lists at these positions into their queries' rows of (distances, indices, overlap)."""
    for position in range(first, stop):
        query = ids[position]
        for rank in range(k):
            _write_neighbor(neighbors, query, rank, _read(lists, position, rank))


@traced
def _write_neighbor(neighbors: tuple, query: Lanes, rank: Lanes, entry: tuple) -> None:
    distances, indices, overlap = neighbors
    slot, row = query * distances.shape[1] + rank, entry[1] >> 32
    distances.store(slot, entry[0].view(np.float64))
    indices.store(slot, where(row == NO_ROW, -1, row))
    overlap.store(slot, entry[1] & NO_ROW)


@traced
def _entry_of(pair: Pair) -> tuple:
    return pair.distance.view(np.int64), (pair.row.to(np.int64) << 32) | pair.overlap.to(np.int64)


@traced
def _tighten_to(limits: Limits, metric: Any, position: Lanes, worst: tuple) -> None:
    tighten(limits, metric, position, worst[0].view(np.float64), worst[1] >> 32)


@traced
def _try_lock(locks: Any, position: Lanes) -> Lanes:
    return locks.exchange(position, 1) != 0


@traced
def _unlock(locks: Any, position: Lanes) -> None:
    locks.publish(position, position.like(0))


@traced
def _read(lists: Any, position: Lanes, slot: Lanes, count: int = 1) -> tuple:
    return tuple(lists.load((2 * position + half) * lists.shape[2] + slot, count) for half in range(2))


@traced
def _put(lists: Any, position: Lanes, slot: Lanes, entry: tuple) -> None:
    for half in range(2):
        lists.store((2 * position + half) * lists.shape[2] + slot, entry[half])


@traced
def _precedes(a: tuple, b: tuple) -> Lanes:
    return a[0] < b[0] + (a[1] < b[1])  # Lexicographic, without a branch.


@traced
def _in_every_lane(entry: tuple) -> list:
    return [half.repeated(LIST_LANES) for half in entry]


@traced
def _merge_vector(lists: Any, position: Lanes, slot: Lanes, entry: tuple, before: tuple) -> tuple:
    """Give each slot the better of its own entry and of what its neighbour gives up. Return both outcomes."""
    old = _read(lists, position, slot, LIST_LANES)
    stays = _precedes(old, entry)
    displaced = [where(stays, entry[half], old[half]) for half in range(2)]
    one_on = list(range(LIST_LANES - 1, 2 * LIST_LANES - 1))
    kept = tuple(where(stays, old[half], before[half].pick(one_on, displaced[half])) for half in range(2))
    _put(lists, position, slot, kept)
    return kept, displaced


@traced
def _in_lane(entries: tuple, lane: Lanes) -> list:
    return [half.lane(lane) for half in entries]


@traced
def _worse_child(lists: Any, position: Lanes, size: Lanes, node: Lanes) -> tuple:
    left = 2 * node + 1
    right = left + (left + 1 < size)
    child = left + _precedes(_read(lists, position, left), _read(lists, position, right))
    return child, _read(lists, position, child)
