"""Add up weighted votes for items, and keep each person's best: a sparse product with top-n fused in.

Row p of `voters` weighs those who vote in person p's list, and row v of `votes` has voter v's vote for some items.
By item, the voters are the person's own items, weighed by their likings. By user, they are the person's neighbours.
`trend` has no rows, or for each item a factor and a bonus: score = factor × sum of votes + bonus.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, joined, where
from ..simd.memory import Memory
from ..simd.tracing import traced
from .best import LIKED, Accumulator, Catalog, keep_best, n_votes_of

# Entries that are all read before any is written. On many hosts a load waits for the address of every earlier store.
GROUP = 8
# The sums of more items than this are slow to fetch, so all that a voter needs are asked for at once.
_CACHED_ITEMS = 2**17


class DenseVoter(NamedTuple):
    """One voter who votes on much of the catalogue, such as an item that everyone rated.

    Walking its votes for each person would cost people × items. So they are looked up for the items that have other
    votes, and of the remaining items only the best few compete.
    """

    row: int  # −1 if there is none
    values: np.ndarray  # float64 (items,), with NaN for an item that it does not vote on
    orders: np.ndarray
    """int32 (2, items): for a positive and for a negative weight, by falling gain and then by popularity."""


class Ranking(NamedTuple):
    """Each person's best items, best first, in arrays of shape (people, n). An unfilled slot has item -1."""

    items: np.ndarray  # int32
    scores: np.ndarray  # float64
    n_votes: np.ndarray  # int64


@kernel
def rank_items(
    voters: Entries,
    votes: Entries,
    dense: DenseVoter,
    excluded: Entries,
    catalog: Catalog,
    trend: np.ndarray,
    people: tuple[int, int],
    accumulator: Accumulator,
    out: Ranking,
) -> None:
    """Rank items by the rows of `voters @ votes` for a range of people, leaving out each one's row of `excluded`."""
    sums = accumulator.sums
    for person in range(people[0], people[1]):
        n_touched, dense_weight = _collect_votes(voters, votes, dense, person, accumulator)
        own = excluded.columns[excluded.starts[person] : excluded.starts[person + 1]]
        for item in own:
            sums[item, 0] = np.nan
        items = out.items[person]
        if n_touched >= 0:
            n_touched = _touch_best_unvoted(
                dense, dense_weight, catalog, trend, len(items), accumulator, n_touched
            )
        if not np.isnan(dense_weight):
            _recount(voters, votes, dense, person, accumulator, n_touched)
        keep_best(accumulator, n_touched, catalog, trend, items, out.scores[person])
        for slot in range(len(items)):
            out.n_votes[person, slot] = n_votes_of(sums, items[slot])
        for item in own:
            sums[item, 0] = 0.0
        if n_touched < 0:
            for item in range(len(sums)):
                _clear(sums, item)
        for place in range(n_touched):
            _clear(sums, accumulator.touched[place])


@kernel
def strongest_voters(
    voters: Entries,
    votes: Entries,
    dense: DenseVoter,
    people: tuple[int, int],
    items: np.ndarray,
    slots: np.ndarray,
    out: tuple,
) -> None:
    """Find who adds most to each listed item's score. Only a positive weight counts, and of equals the first wins.

    `slots` has a −1 for each item, and is left that way. `out` holds the voters and their votes, shaped as `items`.
    """
    for person in range(people[0], people[1]):
        listed, strongest, most = items[person], out[0][person], out[1][person]
        for slot in range(len(listed)):
            strongest[slot], most[slot] = -1, 0.0
            if listed[slot] >= 0:
                slots[listed[slot]] = slot
        for choice in range(voters.starts[person], voters.starts[person + 1]):
            prefetch_votes(voters, votes, choice)
            voter, weight = voters.columns[choice], voters.values[choice]
            if weight <= 0:
                continue
            if voter == dense.row:
                for slot in range(len(listed)):
                    if listed[slot] >= 0 and weight * dense.values[listed[slot]] > most[slot]:
                        strongest[slot], most[slot] = voter, weight * dense.values[listed[slot]]
                continue
            for entry in range(votes.starts[voter], votes.starts[voter + 1]):
                slot = slots[votes.columns[np.uint64(entry)]]
                if slot >= 0 and weight * votes.values[entry] > most[slot]:
                    strongest[slot], most[slot] = voter, weight * votes.values[entry]
        for item in listed:
            slots[item] = -1


@inline
def _collect_votes(
    voters: Entries, votes: Entries, dense: DenseVoter, person: int, accumulator: Accumulator
) -> tuple[int, float]:
    """Add up one person's votes. Return how many items are in `touched`, or -1 if any item may have votes.

    Also return the dense voter's weight if its votes are still to be added, and otherwise NaN.
    """
    choices = range(voters.starts[person], voters.starts[person + 1])
    n_votes, dense_weight = 0, np.nan
    for choice in choices:
        if voters.columns[choice] != dense.row:
            n_votes += votes.starts[voters.columns[choice] + 1] - votes.starts[voters.columns[choice]]
    # Keeping track of which items got a vote pays only if there are more items than votes.
    tracks, n_touched = n_votes < len(accumulator.sums), 0
    for choice in choices:
        prefetch_votes(voters, votes, choice)
        first, last = votes.starts[voters.columns[choice]], votes.starts[voters.columns[choice] + 1]
        weight, whole = voters.values[choice], (last - first) // GROUP * GROUP
        if tracks and voters.columns[choice] == dense.row:
            dense_weight = weight
        elif tracks:
            for entry in range(first, last if len(accumulator.sums) > _CACHED_ITEMS else first):
                _prefetch_sums(accumulator.sums, votes, entry)
            for place in range(0, whole, GROUP):
                n_touched = _add_group(accumulator, votes, first + place, weight, n_touched)
            for entry in range(first + whole, last):
                n_touched = _add_one(accumulator, votes, entry, weight, n_touched)
        else:
            for place in range(0, whole, GROUP):
                _add_group(accumulator, votes, first + place, weight)
            for entry in range(first + whole, last):
                _add_one(accumulator, votes, entry, weight)
    return n_touched if tracks else -1, dense_weight


@inline
def _touch_best_unvoted(
    dense: DenseVoter,
    weight: float,
    catalog: Catalog,
    trend: np.ndarray,
    n: int,
    accumulator: Accumulator,
    n_touched: int,
) -> int:
    """Let enough untouched items compete that their n best are among them. Return the new number of touched items.

    An untouched item scores by the dense voter alone and by its bonus. Where it has both, the items are taken from
    both orders until n of them beat any that is left: the threshold algorithm of Fagin, Lotem and Naor (2001).
    """
    has_gain = abs(weight) > 0
    order = dense.orders[np.int64(weight < 0)] if has_gain else catalog.by_popularity
    first, wanted, by_gain, by_bonus = n_touched, n, 0, 0
    while True:
        n_touched, by_gain = _touch_next(order, by_gain, wanted, catalog, accumulator, n_touched)
        if not (has_gain and len(trend)) or by_gain == len(order):
            return n_touched
        popular = catalog.by_popularity
        n_touched, by_bonus = _touch_next(popular, by_bonus, wanted, catalog, accumulator, n_touched)
        if by_bonus == len(popular):
            return n_touched
        gain, bonus = _gain(dense, weight, trend, order[by_gain]), trend[popular[by_bonus], 1]
        # The order of the gains was found without the weight, so rounding may have upset it a little.
        threshold, n_above = gain + bonus + 1e-14 * (abs(gain) + abs(bonus)), 0
        for item in accumulator.touched[first:n_touched]:
            n_above += _gain(dense, weight, trend, item) + trend[item, 1] > threshold
        if n_above >= n:
            return n_touched
        wanted *= 2


@inline
def _touch_next(
    order: np.ndarray, place: int, wanted: int, catalog: Catalog, accumulator: Accumulator, n_touched: int
) -> tuple[int, int]:
    """Touch the next untouched items that may be listed. Return the number of touched items, and the next place."""
    sums, stop = accumulator.sums, n_touched + wanted
    while n_touched < stop and place < len(order):
        item = order[place]
        if sums[item, 0] == 0 and sums[item, 1] == 0 and catalog.popularity_rank[item] >= 0:
            accumulator.touched[n_touched], sums[item, 1] = item, LIKED  # Touched, but with no vote.
            n_touched += 1
        place += 1
    return n_touched, place


@inline
def _gain(dense: DenseVoter, weight: float, trend: np.ndarray, item: int) -> float:
    """Return what the dense voter alone adds to an item's score."""
    vote = weight * dense.values[item]
    return vote * trend[item, 0] if vote < 0 or (vote > 0 and weight > 0) else 0.0


@inline
def _recount(
    voters: Entries, votes: Entries, dense: DenseVoter, person: int, accumulator: Accumulator, n_touched: int
) -> None:
    """Add up the touched items' votes again, with the dense voter's in their turn, so that it changes no bit."""
    for item in accumulator.touched[:n_touched]:
        if not np.isnan(accumulator.sums[item, 0]):
            _clear(accumulator.sums, item)
    for choice in range(voters.starts[person], voters.starts[person + 1]):
        voter, weight = voters.columns[choice], voters.values[choice]
        if voter != dense.row:
            for entry in range(votes.starts[voter], votes.starts[voter + 1]):
                _add_one(accumulator, votes, entry, weight)
            continue
        for item in accumulator.touched[:n_touched]:
            if not np.isnan(dense.values[item]):
                _add_vote(accumulator.sums, np.int64(item), weight, dense.values[item])


@inline
def prefetch_votes(voters: Entries, votes: Entries, choice: int) -> None:
    """Start reading the votes of the voter after the next, which lie anywhere in memory."""
    voter = voters.columns[min(choice + 2, len(voters.columns) - 1)]
    _prefetch_entries(votes, votes.starts[voter])


@traced
def _prefetch_entries(rows: Any, first: Lanes) -> None:
    for array in (rows.columns, rows.values):
        for step in range(0, 112, 64 // array.dtype.itemsize):
            array.prefetch(first + step)


@traced
def _prefetch_sums(sums: Memory, votes: Any, entry: Lanes) -> None:
    sums.prefetch(2 * votes.columns.load(entry).to(np.int64))


def _add(count: int, accumulator: Any, votes: Any, entry: Lanes, weight: Lanes, n_touched: Any = None) -> Any:
    """Add some votes of one voter. Given `n_touched`, track the items that had none, and return their new number."""
    items = [votes.columns.load(entry + each).to(np.int64) for each in range(count)]
    added = [_one_vote(weight, votes.values.load(entry + each)) for each in range(count)]
    sums = [accumulator.sums.load(2 * item, 2) for item in items]
    for item, vote, before in zip(items, added, sums, strict=True):
        accumulator.sums.store(2 * item, before + vote)
    if n_touched is not None:
        for item, before in zip(items, sums, strict=True):
            accumulator.touched.store(n_touched, item)
            n_touched = n_touched + (before.lane(1).view(np.int64) == 0).to(np.int64)
    return n_touched


_add_group = traced(lambda *arguments: _add(GROUP, *arguments))
_add_one = traced(lambda *arguments: _add(1, *arguments))


def _one_vote(weight: Lanes, value: Lanes) -> Lanes:
    return joined([weight * value, where(weight > 0, weight.like(1 + LIKED), 1.0)])


@traced
def _add_vote(sums: Memory, item: Lanes, weight: Lanes, value: Lanes) -> None:
    sums.store(2 * item, sums.load(2 * item, 2) + _one_vote(weight, value))


@traced
def _clear(sums: Memory, item: Lanes) -> None:
    sums.store(2 * item.to(np.int64), constant(0, np.float64, 2))
