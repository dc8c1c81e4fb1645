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
_ROWS_AHEAD, _ENTRIES_AHEAD, _ENTRIES_PER_LINE = 2, 512, 16


class ZScores(NamedTuple):
    """The fitted ratings as float32 z-scores, in both orders."""

    by_user: Entries
    by_item: Entries
    scales: np.ndarray  # float32 (items,): 1 / √(n + 1)
    users_per_block: int


class RowCache(NamedTuple):
    """Rows of similarities that outlast a call. Threads that race to fill one write the same bits, so need no lock."""

    slots: np.ndarray  # int32 (items,): the item's row here, or -1.
    rows: np.ndarray  # float32 (slots, items)
    is_filled: np.ndarray  # int32 (slots,)


class Workspace(NamedTuple):
    """One thread's rows. Only the columns that their pairs need mean anything."""

    sums: np.ndarray  # (rows at once, items, 2): G and C
    runs: np.ndarray  # int64 (rows at once, 3): each row's first pair, its stop, and its next rater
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
    items, first, n_rows = pairs.items, 0, 0
    while first < len(items):
        item, stop = items[first], first + 1
        while stop < len(items) and items[stop] == item:
            stop += 1
        slot = cache.slots[item]
        if slot >= 0 and _is_filled(cache.is_filled, slot):
            _answer(cache.rows[slot], people, pairs, first, stop)
        else:
            work.runs[n_rows, 0], work.runs[n_rows, 1] = first, stop
            n_rows += 1
        first = stop
        if n_rows == len(work.runs) or (n_rows > 0 and first == len(items)):
            _answer_from_new_rows(fitted, cache, people, pairs, work, n_rows)
            n_rows = 0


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
def _answer_from_new_rows(
    fitted: ZScores, cache: RowCache, people: Entries, pairs: Pairs, work: Workspace, n_rows: int
) -> None:
    """Compute some rows side by side, so that a block of users is read from memory once for all of them."""
    for number in range(n_rows):
        run, sums = work.runs[number], work.sums[number]
        item, users = pairs.items[run[0]], pairs.users[run[0] : run[1]]
        run[2] = fitted.by_item.starts[item]
        if _is_whole(cache, item, people, users):
            for other in range(len(sums)):
                sums[other, 0] = sums[other, 1] = 0
        else:
            for user in users:
                for other in people.columns[people.starts[user] : people.starts[user + 1]]:
                    sums[other, 0] = sums[other, 1] = 0
    for block in range(0, len(work.marks), fitted.users_per_block):
        for number in range(n_rows):
            run = work.runs[number]
            run[2] = _add_raters(
                fitted, pairs.items[run[0]], run[2], block + fitted.users_per_block, work.sums[number]
            )
    for number in range(n_rows):
        first, stop = work.runs[number, 0], work.runs[number, 1]
        item, users = pairs.items[first], pairs.users[first:stop]
        slot = cache.slots[item]
        row = work.row if slot < 0 else cache.rows[slot]
        _finish_row(
            fitted.scales, item, _is_whole(cache, item, people, users), people, users, work.sums[number], row
        )
        if slot >= 0:
            _mark_filled(cache.is_filled, slot)
        _answer(row, people, pairs, first, stop)


@inline
def _is_whole(cache: RowCache, item: int, people: Entries, users: np.ndarray) -> bool:
    """Tell whether a row is wanted for all items or, sparing a large catalogue that pass, only for these users'."""
    n_needed = 0
    for user in users:
        n_needed += people.starts[user + 1] - people.starts[user]
    return cache.slots[item] >= 0 or 4 * n_needed >= len(cache.slots)


@inline
def _add_raters(fitted: ZScores, item: int, place: int, stop_user: int, sums: np.ndarray) -> int:
    """Add an item's raters from one of its entries up to some user, and return the next entry."""
    by_user, (starts, raters, z_scores) = fitted.by_user, fitted.by_item
    last = starts[item + 1] - 1
    while place <= last and raters[place] < stop_user:
        _prefetch_row(by_user, raters[min(place + _ROWS_AHEAD, last)])
        rater, own = raters[place], z_scores[place]
        for entry in range(np.uint64(by_user.starts[rater]), np.uint64(by_user.starts[rater + 1])):
            _add_product(sums, by_user.columns[entry], by_user.values[entry], own)
        place += 1
    return place


@inline
def _finish_row(
    scales: np.ndarray,
    item: int,
    is_whole: bool,
    people: Entries,
    users: np.ndarray,
    sums: np.ndarray,
    row: np.ndarray,
) -> None:
    # An item does not vote for itself.
    sums[item, 0] = sums[item, 1] = 0
    scale = np.float32(OVERLAP) * scales[item]
    if is_whole:
        for other in range(len(row)):
            row[other] = _similarity(sums[other, 0], sums[other, 1], scale * scales[other])
    else:
        for user in users:
            for other in people.columns[people.starts[user] : people.starts[user + 1]]:
                row[other] = _similarity(sums[other, 0], sums[other, 1], scale * scales[other])


@inline
def _answer(row: np.ndarray, people: Entries, pairs: Pairs, first: int, stop: int) -> None:
    users = pairs.users
    for pair in range(first, stop):
        _prefetch_row(people, users[min(pair + _ROWS_AHEAD, len(users) - 1)])
        pairs.votes[pair], pairs.counts[pair] = _count_votes(row, people, users[pair])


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


@inline
def _prefetch_row(matrix: Entries, row: int) -> None:
    """Start reading a row. Most are too short for the processor to notice the pattern in time."""
    start = matrix.starts[row]
    for entry in range(start, min(matrix.starts[row + 1], start + _ENTRIES_AHEAD), _ENTRIES_PER_LINE):
        _prefetch_entry(matrix, entry)


@traced
def _prefetch_entry(matrix: Any, entry: Lanes) -> None:
    matrix.columns.prefetch(entry)
    matrix.values.prefetch(entry)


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
