"""Estimate ratings by a vote of all of a user's items, one asked item at a time.

For the asked item j, a walk over everything that its raters rated gives each other item i two sums over the users
who rated both: G, of the products of their z-scores, and C, their number. Those make a row of similarities, which
serves every pair that asks about j. Users are added in rising order whatever else is asked, so no bit of an
estimate depends on the batch, the threads, or whether the row was cached.
"""

from operator import add
from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, folded, joined, mul_add, where
from ..simd.memory import Memory, see_published
from ..simd.tracing import traced

# s = G / (C + SHRINKAGE) + OVERLAP × C / √((n[i] + 1) (n[j] + 1)), where n counts an item's raters.
SHRINKAGE, OVERLAP = 100.0, 0.2
# vote = GAIN × Σ s |s| z / (Σ s² + DAMPING)
GAIN, DAMPING = 1.5, 0.05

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


@kernel
def vote(
    fitted: ZScores,
    cache: RowCache,
    people: Entries,
    users: np.ndarray,
    items: np.ndarray,
    work: Workspace,
    votes: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Write the vote, as a z-score, and the number of voters for pairs that are sorted by item.

    `users` are rows of `people`, which holds the z-scores of the fitted users or of new ones.
    """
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
        for entry in range(by_user.starts[rater], by_user.starts[rater + 1]):
            _add_product(sums, by_user, entry, own)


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
def _prefetch_row(by_user: Any, user: Lanes) -> None:
    start = by_user.starts.load(user.to(np.int64))
    by_user.columns.prefetch(start)
    by_user.values.prefetch(start)


@traced
def _add_product(sums: Memory, by_user: Any, entry: Lanes, own: Lanes) -> None:
    """Add to G and C in one step, as (z, 1) × (own z, 1)."""
    at, one = 2 * by_user.columns.load(entry).to(np.int64), own.like(1)
    sums.store(at, mul_add(joined([by_user.values.load(entry), one]), joined([own, one]), sums.load(at, 2)))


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
