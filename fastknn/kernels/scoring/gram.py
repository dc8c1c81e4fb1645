"""Fill many small systems with entries of the Gram matrix G = X'X, of which few rows exist at a time.

Items are numbered from the most rated down. A pair is read from the row of its rarer item, so a row is summed
only up to its own item, and the rows of popular items, which most systems need, are the shortest.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, mul_add, where
from ..simd.memory import Memory
from ..simd.tracing import traced
from .votes import GROUP

# Rows of users and of systems lie all over memory, so they are asked for this many turns early.
_AHEAD, _MOST_PREFETCHED = 6, 255
# The costs by which a row is cleared whole or entry by entry.
_TERMS_PER_USER, _ZEROS_PER_TERM = 16, 8


class Gram(NamedTuple):
    """What the rows of G are summed from."""

    by_item: Entries
    by_user: Entries  # Each user's items rise. GROUP spare entries follow the last.
    earlier: np.ndarray  # int32, for each entry of `by_item`: how many of its user's items to add
    diagonal: np.ndarray  # float32 (items,): stands in for G's own.
    head: np.ndarray  # float32: the lower triangle of the first rows of G, if those are summed already


class Systems(NamedTuple):
    """Symmetric matrices G[members, members]. Each is stored as its lower triangle, row by row."""

    members: np.ndarray  # uint32 (systems, most), rising
    sizes: np.ndarray  # int32 (systems,)
    starts: np.ndarray  # int64 (systems,): where each triangle begins
    triangles: np.ndarray  # float32


@kernel
def fill_systems(gram: Gram, uses: Entries, first: int, stop: int, row: np.ndarray, systems: Systems) -> None:
    """Write the rows that a range of items have in the systems. `row` (float64) starts and ends as zeros.

    `uses` lists for each item the systems that hold it, and as values its place among their members.
    """
    for item in range(first, stop):
        begin, end = uses.starts[item], uses.starts[item + 1]
        if begin == end:
            continue
        known = gram.head[item * (item + 1) // 2 :][:item]
        for other in range(len(known)):
            row[other] = known[other]
        n_terms = item if len(known) else _sum_row(gram, item, row)
        row[item] = gram.diagonal[item]
        for use in range(begin, end):
            later = min(use + _AHEAD, len(uses.columns) - 1)
            _prefetch_row(systems, np.int64(uses.columns[later]), np.int64(uses.values[later]))
            system, place = uses.columns[use], np.int64(uses.values[use])
            members = systems.members[system]
            out = systems.triangles[systems.starts[system] + place * (place + 1) // 2 :]
            for other in range(place + 1):
                out[np.uint64(other)] = row[members[np.uint64(other)]]
        _clear_row(gram, item, n_terms, row)


@inline
def _sum_row(gram: Gram, item: int, row: np.ndarray) -> int:
    """Add G[item, :item] to the row, and return how many terms that took."""
    (starts, users, own), user_starts = gram.by_item, gram.by_user.starts
    n_terms, last = 0, np.uint64(len(users) - 1)
    for entry in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
        later = min(entry + np.uint64(_AHEAD // 2), last)
        _prefetch(user_starts, np.int64(users[min(entry + np.uint64(2 * _AHEAD), last)]))
        for step in range(0, min(gram.earlier[later], _MOST_PREFETCHED) + 1, 32):
            _prefetch_entry(gram.by_user, user_starts[users[later]] + step)
        weight, other = np.float64(own[entry]), user_starts[users[entry]]
        stop = other + gram.earlier[entry]
        while other + GROUP < stop:
            _add_group(row, gram.by_user, other, weight)
            other += GROUP
        _add_group(row, gram.by_user, other, weight, stop - other, item)
        n_terms += gram.earlier[entry] + _TERMS_PER_USER
    return n_terms


@inline
def _clear_row(gram: Gram, item: int, n_terms: int, row: np.ndarray) -> None:
    starts, users, _ = gram.by_item
    row[item] = 0.0
    if _ZEROS_PER_TERM * n_terms > item:
        for other in range(item):
            row[np.uint64(other)] = 0.0
        return
    for entry in range(starts[item], starts[item + 1]):
        first = gram.by_user.starts[users[entry]]
        for other in range(first, first + gram.earlier[entry], GROUP):
            _clear_group(row, gram.by_user, other)


def _items(by_user: Any, entry: Lanes) -> list[Lanes]:
    return [by_user.columns.load(entry + each).view(np.int32).to(np.int64) for each in range(GROUP)]


@traced
def _add_group(
    row: Memory, by_user: Any, entry: Lanes, weight: Lanes, count: Any = None, spare: Any = None
) -> None:
    """Add a user's next GROUP items. With a `count`, those beyond it go to a spare slot, which saves a branch."""
    items = _items(by_user, entry)
    if count is not None:
        items = [where(count > each, item, spare) for each, item in enumerate(items)]
    sums = [
        mul_add(weight, by_user.values.load(entry + each), row.load(item)) for each, item in enumerate(items)
    ]
    for item, total in zip(items, sums, strict=True):
        row.store(item, total)


@traced
def _clear_group(row: Memory, by_user: Any, entry: Lanes) -> None:
    for item in _items(by_user, entry):
        row.store(item, constant(0, np.float64))


@traced
def _prefetch(array: Memory, offset: Lanes) -> None:
    array.prefetch(offset)


@traced
def _prefetch_entry(rows: Any, entry: Lanes) -> None:
    for array in (rows.columns, rows.values):
        array.prefetch(entry)
        array.prefetch(entry + 16)


@traced
def _prefetch_row(systems: Any, system: Lanes, place: Lanes) -> None:
    start = systems.starts.load(system) + (place * (place + 1) >> 1)
    for quarter in range(5):
        step = place * quarter >> 2
        systems.members.prefetch(system * systems.members.shape[1] + step)
        systems.triangles.prefetch(start + step)
