"""The reducers that keep each query's k nearest rows.

Threads share each query's list, under a lock. As (distance, id) is a total order, the result does not
depend on who arrives first.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import by_class, kernel
from ..simd.lanes import Lanes, where
from ..simd.memory import pause
from ..simd.tracing import traced
from .lists import LIST_LANES, keep_best, precedes, put, read, sort_entries
from .protocol import NO_ROW, Limits, Pair, tighten

MOST_SORTED = 8 * LIST_LANES
"""Up to this k, rewriting a whole sorted list is quicker than thinning out a buffer now and then."""


@by_class
def insert(reducer: Any, metric: Any, position: int, entry: tuple) -> Any:
    """Give a query's list an entry, and tighten its limits if that tells more."""


class SortedNearest(NamedTuple):
    """Each list is sorted. A new entry passes through all of it, a vector at a time and without a branch."""

    lists: Any
    """Shape (queries, 2, `list_length`). An entry is two integers: a key that orders
    as the distance does, and id · 2³² + overlap."""
    k: Any
    locks: Any
    """Shape (queries, any), of which the first column is used. Empty if no two threads serve one query."""
    limits: Limits

    def keep(self, metric: Any, pair: Pair) -> None:
        if self.locks.size:
            while _try_lock(self.locks, pair.position):
                _pause()
        insert(self, metric, pair.position, _entry_of(pair))
        if self.locks.size:
            _unlock(self.locks, pair.position)

    def insert(self, metric: Any, position: int, entry: tuple) -> None:
        displaced, slot = _in_every_lane(entry), 0
        while True:
            kept, displaced = _merge_vector(self.lists, position, slot, entry, displaced)
            if slot + LIST_LANES >= self.k:
                break
            slot += LIST_LANES
        _tighten_to(self.limits, metric, position, _in_lane(kept, self.k - 1 - slot))


class BufferedNearest(SortedNearest):
    """Each list holds up to twice k entries, which arrive in any order. When it is full, about the best k stay.

    Its last vector holds no entries, but how many there are, and at how many to thin them out.
    """

    def insert(self, metric: Any, position: int, entry: tuple) -> None:
        capacity = self.lists.shape[2] - LIST_LANES
        count, full = read(self.lists, position, capacity)
        put(self.lists, position, count, entry)
        count += 1
        if count == full:
            count, worst = keep_best(self.lists, position, count, self.k, self.k + self.k // 6)
            _tighten_to(self.limits, metric, position, worst)
            full = capacity
        put(self.lists, position, capacity, (count, full))


def list_length(k: int) -> int:
    """Return the last side of `lists`."""
    n_entries = k if k <= MOST_SORTED else 2 * k + 1 + LIST_LANES
    return -(-n_entries // LIST_LANES) * LIST_LANES


@kernel
def start_lists(lists: np.ndarray, k: int, limits: Limits, bounds: np.ndarray, first: int, stop: int) -> None:
    """Empty the lists at these positions, and let each admit any row within its query's bound.

    The thresholds pass everything, so that this need not be compiled for each metric: see `set_thresholds`.
    """
    for position in range(first, stop):
        entry = _start_list(limits, position, bounds[position])
        if lists.shape[2] > MOST_SORTED:
            # Thin out early the first time: until then there is no threshold, and every row enters.
            put(lists, position, lists.shape[2] - LIST_LANES, (0, k + k // 4))
        else:
            for slot in range(lists.shape[2]):
                put(lists, position, slot, entry)


@kernel
def sort_buffers(lists: np.ndarray, k: int, worst: np.ndarray, first: int, stop: int) -> None:
    """Turn the buffers at these positions into sorted lists of k, and note the last distance of each full one."""
    for position in range(first, stop):
        count = read(lists, position, lists.shape[2] - LIST_LANES)[0]
        if count > k + k // 8:
            count = keep_best(lists, position, count, k, k + k // 16)[0]
        sort_entries(lists, position, count)
        for slot in range(count, k):
            put(lists, position, slot, (0, NO_ROW << 32))
        if count >= k:
            worst[position] = _distance_of(read(lists, position, k - 1)[0])


@kernel
def unpack(
    lists: np.ndarray, k: int, queries: np.ndarray, rows: np.ndarray, neighbors: tuple, first: int, stop: int
) -> None:
    """Copy the sorted lists at these positions into (distances, indices, overlap).

    `queries` gives each position's row of those, or −1 to skip it. `rows` renumbers the ids, unless it is empty.
    """
    for position in range(first, stop):
        if queries[position] >= 0:
            for rank in range(k):
                distance, row, overlap = _neighbor_of(read(lists, position, rank))
                if rows.size and row >= 0:
                    row = rows[row]
                _write_neighbor(neighbors, queries[position], rank, (distance, row, overlap))


@traced
def _neighbor_of(entry: tuple) -> tuple:
    row = entry[1] >> 32
    is_empty = row == NO_ROW
    return where(is_empty, np.inf, _distance_of(entry[0])), where(is_empty, -1, row), entry[1] & NO_ROW


@traced
def _write_neighbor(neighbors: tuple, query: Lanes, rank: Lanes, neighbor: tuple) -> None:
    for field, value in zip(neighbors, neighbor, strict=True):
        field.store(query * field.shape[1] + rank, value)


def _flip_negatives(bits: Lanes) -> Lanes:
    return where(bits < 0, bits.like(-(2**63)) - bits, bits)


def _key_of(distance: Lanes) -> Lanes:
    return _flip_negatives(distance.view(np.int64))


@traced
def _distance_of(key: Lanes) -> Lanes:
    return _flip_negatives(key).view(np.float64)


@traced
def _start_list(limits: Limits, position: Lanes, bound: Lanes) -> tuple:
    limits.worst.store(position, bound)
    limits.worst_ids.store(position, position.like(NO_ROW))
    limits.thresholds.store(position, bound.like(np.inf))
    return _key_of(bound), NO_ROW << 32


@traced
def _entry_of(pair: Pair) -> tuple:
    return _key_of(pair.distance), (pair.row.to(np.int64) << 32) | pair.overlap.to(np.int64)


@traced
def _tighten_to(limits: Limits, metric: Any, position: Lanes, worst: tuple) -> None:
    tighten(limits, metric, position, _distance_of(worst[0]), worst[1] >> 32)


_pause = traced(pause)


@traced
def _try_lock(locks: Any, position: Lanes) -> Lanes:
    return locks.exchange(position * locks.shape[1], 1) != 0


@traced
def _unlock(locks: Any, position: Lanes) -> None:
    locks.publish(position * locks.shape[1], position.like(0))


@traced
def _in_every_lane(entry: tuple) -> list:
    return [half.repeated(LIST_LANES) for half in entry]


@traced
def _merge_vector(lists: Any, position: Lanes, slot: Lanes, entry: tuple, before: tuple) -> tuple:
    """Give each slot the better of its own entry and of what its neighbour gives up. Return both outcomes."""
    old = read(lists, position, slot, LIST_LANES)
    stays = precedes(old, entry)
    displaced = [where(stays, entry[half], old[half]) for half in range(2)]
    one_on = list(range(LIST_LANES - 1, 2 * LIST_LANES - 1))
    kept = tuple(where(stays, old[half], before[half].pick(one_on, displaced[half])) for half in range(2))
    put(lists, position, slot, kept)
    return kept, displaced


@traced
def _in_lane(entries: tuple, lane: Lanes) -> list:
    return [half.lane(lane) for half in entries]
