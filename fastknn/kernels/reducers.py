"""What to keep of finished distances. No reducer knows the metric, the engine or the order of arrival.

A query has a position in its engine's packed order, and an id among the caller's rows. A reducer has
`limits`, which say for each position what is still worth offering, or None if everything is.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import by_class, inline, kernel
from .simd.lanes import Lanes, where
from .simd.tracing import traced

NO_ROW = 2**31 - 1
EMPTY_KEY = NO_ROW << 32


class Limits(NamedTuple):
    """A query wants a row only if (distance, id) is below its (`worst`, `worst_ids`)."""

    worst: Any
    worst_ids: Any
    cuts: Any
    """`worst`, restated by the metric so that unfinished sums can be tested against it."""
    excluded: Any
    """The one row that each query never wants, or −1."""


class Pair(NamedTuple):
    position: Any
    query: Any
    row: Any
    distance: Any
    overlap: Any


@by_class
def keep(reducer: Any, metric: Any, pair: Pair) -> None:
    """Take one pair that passed the reducer's limits."""


class Everything(NamedTuple):
    """Every distance, in a flat array, at `origins[query] + row`."""

    distances: Any
    origins: Any
    limits: None = None

    def keep(self, metric: Any, pair: Pair) -> None:
        _write(self, pair)


@traced
def _write(reducer: Everything, pair: Pair) -> None:
    reducer.distances.store(reducer.origins.load(pair.query) + pair.row, pair.distance)


class Within(NamedTuple):
    """The pairs within a radius, in order of arrival. `count` runs on past the room for them."""

    queries: Any
    rows: Any
    distances: Any
    count: Any
    limits: Limits

    def keep(self, metric: Any, pair: Pair) -> None:
        slot = self.count[0]
        self.count[0] = slot + 1
        if slot < self.rows.size:
            self.queries[slot], self.rows[slot], self.distances[slot] = pair.query, pair.row, pair.distance


class Nearest(NamedTuple):
    """Each query's k nearest rows, as a heap with the worst on top.

    Threads share the heaps, under a lock for each. As (distance, id) is a total order, the result
    does not depend on who arrives first.
    """

    heaps: Any
    """Shape (queries, k + 1, 2): a distance's bits, which order as it does, then id · 2³² + overlap.
    The last slot holds zeros, and spares a node with one child a test."""
    locks: Any
    """Empty if no two threads serve one query."""
    limits: Limits

    def keep(self, metric: Any, pair: Pair) -> None:
        entry, top = _entry_of(pair), _top_of(self.heaps, pair.position)
        if self.locks.size:
            while _try_lock(self.locks, pair.position):
                pass
        if _precedes(entry, _read(self.heaps, top, 0)):
            _replace_worst(self.heaps, top, self.heaps.shape[1] - 1, entry)
            _tighten(self.limits, metric, pair.position, _read(self.heaps, top, 0))
        if self.locks.size:
            _unlock(self.locks, pair.position)


@inline
def _replace_worst(heaps: np.ndarray, top: int, size: int, entry: tuple) -> None:
    node = 0
    while 2 * node + 1 < size:
        child, worse = _worse_child(heaps, top, node)
        if _precedes(worse, entry):
            break
        _put(heaps, top, node, worse)
        node = child
    _put(heaps, top, node, entry)


@kernel
def drain(heaps: np.ndarray, ids: np.ndarray, neighbors: tuple, first: int, stop: int) -> None:
    """Empty the heaps at these positions into (distances, indices, overlap), nearest first."""
    for position in range(first, stop):
        top = _top_of(heaps, position)
        for size in range(heaps.shape[1] - 2, -1, -1):
            _write_neighbor(neighbors, ids, position, size, _read(heaps, top, 0))
            last = _read(heaps, top, size)
            _put(heaps, top, size, (0, 0))
            _replace_worst(heaps, top, size, last)


@traced
def _write_neighbor(neighbors: tuple, ids: Any, position: Lanes, rank: Lanes, entry: tuple) -> None:
    distances, indices, overlap = neighbors
    slot, row = ids.load(position) * distances.shape[1] + rank, entry[1] >> 32
    distances.store(slot, entry[0].view(np.float64))
    indices.store(slot, where(row == NO_ROW, -1, row))
    overlap.store(slot, entry[1] & NO_ROW)


@kernel
def set_cuts(metric: Any, limits: Limits) -> None:
    """Derive each query's cut from its worst distance."""
    for position in range(limits.cuts.size):
        limits.cuts[position] = cut_for(metric, limits.worst[position])


@traced
def cut_for(metric: Any, distance: Lanes) -> Lanes:
    """Return a cut that passes all that could round to `distance`, in float32 too."""
    return metric.cut(distance * (1 + 2.0**-22) + 2.0**-148)


@traced
def _tighten(limits: Limits, metric: Any, position: Lanes, worst: tuple) -> None:
    distance = worst[0].view(np.float64)
    # The id first. Readers take no lock, and a new distance beside an old id could lose them a tie.
    limits.worst_ids.store(position, worst[1] >> 32)
    limits.worst.publish(position, distance)
    limits.cuts.store(position, cut_for(metric, distance))


@traced
def _try_lock(locks: Any, position: Lanes) -> Lanes:
    return locks.exchange(position, 1) != 0


@traced
def _unlock(locks: Any, position: Lanes) -> None:
    locks.publish(position, position.like(0))


@traced
def _entry_of(pair: Pair) -> tuple:
    return pair.distance.view(np.int64), (pair.row.to(np.int64) << 32) | pair.overlap.to(np.int64)


@traced
def _top_of(heaps: Any, position: Lanes) -> Lanes:
    return position * heaps.shape[1]


@traced
def _read(heaps: Any, top: Lanes, node: Lanes) -> tuple:
    return heaps.load(2 * (top + node)), heaps.load(2 * (top + node) + 1)


@traced
def _put(heaps: Any, top: Lanes, node: Lanes, entry: tuple) -> None:
    heaps.store(2 * (top + node), entry[0])
    heaps.store(2 * (top + node) + 1, entry[1])


@traced
def _precedes(a: tuple, b: tuple) -> Lanes:
    return a[0] < b[0] + (a[1] < b[1])  # Lexicographic, without a branch.


@traced
def _worse_child(heaps: Any, top: Lanes, node: Lanes) -> tuple:
    left = 2 * node + 1
    child = left + _precedes(_read(heaps, top, left), _read(heaps, top, left + 1))
    return child, _read(heaps, top, child)
