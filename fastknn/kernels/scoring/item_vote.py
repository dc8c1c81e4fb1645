"""Estimate ratings by a vote of all of a user's items.

The similarity of the asked item j to another item i needs two sums over the users who rated both: G, of the
products of their z-scores, and C, their number. There are two ways to find those users:

- by rows: walk over everything that j's raters rated. That gives j's similarity to every item, which serves all
  the pairs that ask about j, and can be cached;
- by intersections: mark j's raters, and look for them among the raters of each of the user's items. That is far
  less work where items have few raters and are seldom asked about, as in a very large catalogue.

Both add the users in rising order, so no bit of an estimate depends on the way, the batch, the threads or the cache.
"""

from operator import add
from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..ordering import last_at_most
from ..simd.lanes import Lanes, constant, folded, joined, lowest_one, mul_add, where
from ..simd.memory import Memory, see_published
from ..simd.tracing import traced

# s = G / (C + SHRINKAGE) + OVERLAP × C / √((n[i] + 1) (n[j] + 1)), where n counts an item's raters.
SHRINKAGE, OVERLAP = 100.0, 0.2
# vote = GAIN × Σ s |s| z / (Σ s² + DAMPING)
GAIN, DAMPING = 1.5, 0.05

ITEMS_AT_ONCE = 16
"""So many of one user's asked items are intersected together, each with one bit of a mark."""

_LANES = 8
_RATERS_AHEAD = 4


class ZScores(NamedTuple):
    """The fitted ratings as float32 z-scores, in both orders."""

    by_user: Entries
    by_item: Entries
    scales: np.ndarray  # float32 (items,): 1 / √(n + 1)


class RowCache(NamedTuple):
    """Rows of similarities that outlast a call. Threads that race to fill one write the same bits, so need no lock."""

    slots: np.ndarray  # int32 (items,): the item's row here, or -1.
    rows: np.ndarray  # float32 (slots, items)
    is_filled: np.ndarray  # int32 (slots,)


class Workspace(NamedTuple):
    """One thread's row. Only the columns that the last asked item needed mean anything."""

    sums: np.ndarray  # (items, 2): G and C
    row: np.ndarray  # float32 (items,)
    marks: (
        np.ndarray
    )  # uint16 (users,): which of the asked items each has rated. It starts and ends as zeros.


class Pairs(NamedTuple):
    """What is asked, and where the answers go, as arrays of shape (pairs,)."""

    users: np.ndarray  # int32: rows of `people`, which holds the z-scores of the fitted users or of new ones
    items: np.ndarray  # int32
    votes: np.ndarray  # float64, as z-scores
    counts: np.ndarray  # int64: the numbers of voters


@kernel
def vote_by_rows(fitted: ZScores, cache: RowCache, people: Entries, pairs: Pairs, work: Workspace) -> None:
    """Answer pairs in which those of one item are adjacent."""
    users, items, votes, counts = pairs
    first = 0
    while first < len(items):
        item, stop, n_needed = items[first], first, 0
        while stop < len(items) and items[stop] == item:
            n_needed += people.starts[users[stop] + 1] - people.starts[users[stop]]
            stop += 1
        slot = cache.slots[item]
        row = work.row if slot < 0 else cache.rows[slot]
        if slot < 0 or not _is_filled(cache.is_filled, slot):
            is_whole = slot >= 0 or 4 * n_needed >= len(row)
            _compare(fitted, item, is_whole, people, users[first:stop], work.sums, row)
            if slot >= 0:
                _mark_filled(cache.is_filled, slot)
        for pair in range(first, stop):
            votes[pair], counts[pair] = _count_votes(row, people, users[pair])
        first = stop


@kernel
def vote_by_intersections(
    fitted: ZScores, people: Entries, pairs: Pairs, work: Workspace, sums: np.ndarray
) -> None:
    """Answer pairs in which those of one user are adjacent. `sums` has the shape (most items, ITEMS_AT_ONCE, 2)."""
    users, items, votes, counts = pairs
    first = 0
    while first < len(users):
        user, stop = users[first], first + 1
        while stop < min(len(users), first + ITEMS_AT_ONCE) and users[stop] == user:
            stop += 1
        own, asked = people.columns[people.starts[user] : people.starts[user + 1]], items[first:stop]
        _intersect(fitted.by_item, own, asked, work.marks, sums)
        for slot, item in enumerate(asked):
            scale = np.float32(OVERLAP) * fitted.scales[item]
            for place, other in enumerate(own):
                s = _similarity(sums[place, slot, 0], sums[place, slot, 1], scale * fitted.scales[other])
                work.row[other] = s if other != item else 0
            votes[first + slot], counts[first + slot] = _count_votes(work.row, people, user)
        first = stop


@inline
def _intersect(
    by_item: Entries, own: np.ndarray, asked: np.ndarray, marks: np.ndarray, sums: np.ndarray
) -> None:
    """Write G and C for each of a user's own items with each asked one."""
    starts, raters, z_scores = by_item
    for item in asked:
        _prefetch_row(by_item, item)
    for other in own:
        _prefetch_row(by_item, other)
    for slot, item in enumerate(asked):
        for rater in raters[starts[item] : starts[item + 1]]:
            marks[rater] |= 1 << slot
    for place, other in enumerate(own):
        for slot in range(ITEMS_AT_ONCE):
            sums[place, slot, 0] = sums[place, slot, 1] = 0
        for entry in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
            rater = raters[entry]
            shared: Any = np.int64(marks[rater])
            while shared:
                bit: Any = lowest_one(shared)
                first, stop = starts[asked[bit]], starts[asked[bit] + 1]
                z = z_scores[first + last_at_most(raters[first:stop], rater)]
                _add_product(sums, place * ITEMS_AT_ONCE + bit, z_scores[entry], z)
                shared &= shared - 1
    for item in asked:
        for rater in raters[starts[item] : starts[item + 1]]:
            marks[rater] = 0


@inline
def _compare(
    fitted: ZScores,
    item: int,
    is_whole: bool,
    people: Entries,
    users: np.ndarray,
    sums: np.ndarray,
    row: np.ndarray,
) -> None:
    """Write an item's similarity to all items or, sparing a large catalogue that pass, to those of some people."""
    if is_whole:
        for other in range(len(row)):
            sums[other, 0] = sums[other, 1] = 0
    else:
        for user in users:
            for other in people.columns[people.starts[user] : people.starts[user + 1]]:
                sums[other, 0] = sums[other, 1] = 0
    _add_raters(fitted.by_user, fitted.by_item, item, sums)
    # An item does not vote for itself.
    sums[item, 0] = sums[item, 1] = 0
    scales = fitted.scales
    scale = np.float32(OVERLAP) * scales[item]
    if is_whole:
        for other in range(len(row)):
            row[other] = _similarity(sums[other, 0], sums[other, 1], scale * scales[other])
    else:
        for user in users:
            for other in people.columns[people.starts[user] : people.starts[user + 1]]:
                row[other] = _similarity(sums[other, 0], sums[other, 1], scale * scales[other])


@inline
def _add_raters(by_user: Entries, by_item: Entries, item: int, sums: np.ndarray) -> None:
    stop = by_item.starts[item + 1]
    for place in range(by_item.starts[item], stop):
        _prefetch_row(by_user, by_item.columns[min(place + _RATERS_AHEAD, stop - 1)])
        rater, own = by_item.columns[place], by_item.values[place]
        for entry in range(np.uint64(by_user.starts[rater]), np.uint64(by_user.starts[rater + 1])):
            _add_product(sums, by_user.columns[entry], by_user.values[entry], own)


@inline
def _count_votes(row: np.ndarray, people: Entries, user: int) -> tuple[float, int]:
    entry, stop = people.starts[user], people.starts[user + 1]
    vectors = _no_votes()
    while entry + _LANES <= stop:
        vectors = _add_votes(vectors, row, people, entry)
        entry += _LANES
    totals = _added_lanes(vectors)
    while entry < stop:
        totals = _add_votes(totals, row, people, entry)
        entry += 1
    return GAIN * totals[0] / (totals[1] + DAMPING), totals[2]


@traced
def _similarity(products: Lanes, count: Lanes, scale: Lanes) -> Lanes:
    return products / (count + SHRINKAGE) + count * scale


@traced
def _prefetch_row(matrix: Any, row: Lanes) -> None:
    start = matrix.starts.load(row.to(np.int64))
    matrix.columns.prefetch(start)
    matrix.values.prefetch(start)


@traced
def _add_product(sums: Memory, place: Lanes, a: Lanes, b: Lanes) -> None:
    """Add to one G and C in one step, as (a, 1) × (b, 1)."""
    at, one = 2 * place.to(np.int64), a.like(1)
    sums.store(at, mul_add(joined([a, one]), joined([b, one]), sums.load(at, 2)))


@traced
def _no_votes() -> tuple:
    return constant(0, np.float32, _LANES), constant(0, np.float32, _LANES), constant(0, np.int32, _LANES)


@traced
def _add_votes(totals: tuple, row: Memory, people: Any, entry: Lanes) -> tuple:
    """Add the votes of as many entries as the totals have lanes."""
    votes, weights, count = totals
    voters = [people.columns.load(entry + lane).to(np.int64) for lane in range(votes.count)]
    found = [row.load(voter) for voter in voters]
    s = joined(found) if len(found) > 1 else found[0]
    return (
        mul_add(s * abs(s), people.values.load(entry, votes.count), votes),
        mul_add(s, s, weights),
        where(s != 0, count + 1, count),
    )


@traced
def _added_lanes(totals: tuple) -> tuple:
    return tuple(folded(add, total) for total in totals)


@traced
def _is_filled(flags: Memory, slot: Lanes) -> Lanes:
    flag = flags.load(slot)
    see_published()
    return flag != 0


@traced
def _mark_filled(flags: Memory, slot: Lanes) -> None:
    flags.publish(slot, slot.like(1))
