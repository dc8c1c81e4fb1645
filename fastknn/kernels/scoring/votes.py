"""Add up weighted votes for items, and keep each person's best: a sparse product with top-n fused in."""

from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, joined, where
from ..simd.memory import Memory
from ..simd.tracing import traced
from .best import Catalog, Tally, keep_best

# Entries that are all read before any is written. On many hosts a load waits for the address of every earlier store.
GROUP = 8
# A vote with a positive weight adds this to its item's count as well, which marks the item at no cost.
_LIKED = 2.0**26


class Hub(NamedTuple):
    """One voter whose ballot covers much of the catalogue, such as an item that everyone rated.

    Walking it for each person would cost people × items. So it is looked up for the items that have other votes,
    and of the rest only its best few are in the running.
    """

    voter: int  # −1 if there is none
    values: np.ndarray  # float64 (items,), with NaN for an item that is not on its ballot
    orders: np.ndarray
    """int32 (2, items): for a positive and for a negative weight, by falling score and then by standing."""


class Ranking(NamedTuple):
    """Each person's best items, best first, in arrays of shape (people, n). An unfilled slot has item -1."""

    items: np.ndarray  # int32
    scores: np.ndarray  # float64
    votes: np.ndarray  # int32


@kernel
def rank_items(
    voters: Entries,
    ballots: Entries,
    hub: Hub,
    rated: Entries,
    catalog: Catalog,
    people: tuple[int, int],
    tally: Tally,
    out: Ranking,
) -> None:
    """Rank items by the rows of `voters @ ballots` for a range of people, leaving out what each has rated."""
    sums = tally.sums
    for person in range(people[0], people[1]):
        n_touched, hub_weight = _collect_votes(voters, ballots, hub, person, tally)
        own = rated.columns[rated.starts[person] : rated.starts[person + 1]]
        for item in own:
            sums[item, 0] = np.nan
        items = out.items[person]
        has_hub = not np.isnan(hub_weight)
        if has_hub:
            n_touched = _note_hub(hub, hub_weight, catalog, len(items), tally, n_touched)
            _recount(voters, ballots, hub, person, tally, n_touched)
        if _has_dislikes(voters, person):
            _drop_gains_from_dislikes(tally, n_touched)
        keep_best(tally, n_touched, has_hub, catalog, items, out.scores[person])
        for slot in range(len(items)):
            out.votes[person, slot] = sums[items[slot], 1] % _LIKED
        for item in own:
            sums[item, 0] = 0.0
        if n_touched < 0:
            for item in range(len(sums)):
                _clear(sums, item)
        for place in range(n_touched):
            _clear(sums, tally.touched[place])


@kernel
def strongest_voters(
    voters: Entries,
    ballots: Entries,
    hub: Hub,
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
            _prefetch_ballot(voters, ballots, choice)
            voter, weight = voters.columns[choice], np.float64(voters.values[choice])
            if weight <= 0:
                continue
            if voter == hub.voter:
                for slot in range(len(listed)):
                    if listed[slot] >= 0 and weight * hub.values[listed[slot]] > most[slot]:
                        strongest[slot], most[slot] = voter, weight * hub.values[listed[slot]]
                continue
            for entry in range(ballots.starts[voter], ballots.starts[voter + 1]):
                slot = slots[ballots.columns[np.uint64(entry)]]
                if slot >= 0 and weight * ballots.values[entry] > most[slot]:
                    strongest[slot], most[slot] = voter, weight * ballots.values[entry]
        for item in listed:
            slots[item] = -1


@inline
def _collect_votes(
    voters: Entries, ballots: Entries, hub: Hub, person: int, tally: Tally
) -> tuple[int, float]:
    """Fill the tally. Return how many items are noted in `tally.touched`, or -1 if any may have votes.

    Also return the hub's weight if its votes are still to be added, and otherwise NaN.
    """
    choices = range(voters.starts[person], voters.starts[person + 1])
    n_votes, hub_weight = 0, np.nan
    for choice in choices:
        if voters.columns[choice] != hub.voter:
            n_votes += ballots.starts[voters.columns[choice] + 1] - ballots.starts[voters.columns[choice]]
    # Noting which items got a vote pays only if there are more items than votes.
    notes, n_touched = n_votes < len(tally.sums), 0
    for choice in choices:
        _prefetch_ballot(voters, ballots, choice)
        first, last = ballots.starts[voters.columns[choice]], ballots.starts[voters.columns[choice] + 1]
        weight, whole = np.float64(voters.values[choice]), (last - first) // GROUP * GROUP
        if notes and voters.columns[choice] == hub.voter:
            hub_weight = weight
        elif notes:
            for place in range(0, whole, GROUP):
                n_touched = _add_group(tally, ballots, first + place, weight, n_touched)
            for entry in range(first + whole, last):
                n_touched = _add_one(tally, ballots, entry, weight, n_touched)
        else:
            for place in range(0, whole, GROUP):
                _add_group(tally, ballots, first + place, weight)
            for entry in range(first + whole, last):
                _add_one(tally, ballots, entry, weight)
    return n_touched if notes else -1, hub_weight


@inline
def _has_dislikes(voters: Entries, person: int) -> bool:
    n_dislikes = 0
    for choice in range(voters.starts[person], voters.starts[person + 1]):
        n_dislikes += voters.values[choice] < 0
    return n_dislikes > 0


@inline
def _drop_gains_from_dislikes(tally: Tally, n_touched: int) -> None:
    """Forget the votes of items that gain from dislikes alone: a dislike times a negative weight is only noise."""
    for place in range(n_touched if n_touched >= 0 else len(tally.sums)):
        item = np.uint32(tally.touched[place] if n_touched >= 0 else place)
        if (tally.sums[item, 1] < _LIKED) & (tally.sums[item, 0] > 0):
            _clear(tally.sums, np.int64(item))


@inline
def _note_hub(hub: Hub, weight: float, catalog: Catalog, n: int, tally: Tally, n_touched: int) -> int:
    """Note the hub's n best items among those without a vote, and return how many are now noted."""
    stop = n_touched + n
    for item in catalog.in_order if weight == 0 else hub.orders[np.int64(weight < 0)]:
        if n_touched == stop:
            break
        if tally.sums[item, 0] == 0 and tally.sums[item, 1] == 0 and catalog.standing[item] >= 0:
            tally.touched[n_touched] = item
            n_touched += 1
    return n_touched


@inline
def _recount(voters: Entries, ballots: Entries, hub: Hub, person: int, tally: Tally, n_touched: int) -> None:
    """Add up the noted items' votes again with the hub's in their turn, so that a hub changes no bit."""
    for item in tally.touched[:n_touched]:
        if not np.isnan(tally.sums[item, 0]):
            _clear(tally.sums, item)
    for choice in range(voters.starts[person], voters.starts[person + 1]):
        voter, weight = voters.columns[choice], np.float64(voters.values[choice])
        if voter != hub.voter:
            for entry in range(ballots.starts[voter], ballots.starts[voter + 1]):
                _add_one(tally, ballots, entry, weight)
            continue
        for item in tally.touched[:n_touched]:
            if not np.isnan(hub.values[item]):
                _vote(tally.sums, np.int64(item), weight, hub.values[item])


@inline
def _prefetch_ballot(voters: Entries, ballots: Entries, choice: int) -> None:
    """Start reading the ballot after the next, which lies anywhere in memory."""
    voter = voters.columns[min(choice + 2, len(voters.columns) - 1)]
    _prefetch_entries(ballots, ballots.starts[voter])


@traced
def _prefetch_entries(rows: Any, first: Lanes) -> None:
    for array in (rows.columns, rows.values):
        for step in range(0, 112, 64 // array.dtype.itemsize):
            array.prefetch(first + step)


def _cast(count: int, tally: Any, ballots: Any, entry: Lanes, weight: Lanes, n_touched: Any = None) -> Any:
    """Add some votes of one ballot. Given `n_touched`, note the items that had none, and return their new number."""
    items = [ballots.columns.load(entry + each).view(np.int32).to(np.int64) for each in range(count)]
    votes = [_one_vote(weight, ballots.values.load(entry + each)) for each in range(count)]
    sums = [tally.sums.load(2 * item, 2) for item in items]
    for item, vote, before in zip(items, votes, sums, strict=True):
        tally.sums.store(2 * item, before + vote)
    if n_touched is not None:
        for item, before in zip(items, sums, strict=True):
            tally.touched.store(n_touched, item)
            n_touched = n_touched + (before.lane(1).view(np.int64) == 0).to(np.int64)
    return n_touched


_add_group = traced(lambda *arguments: _cast(GROUP, *arguments))
_add_one = traced(lambda *arguments: _cast(1, *arguments))


def _one_vote(weight: Lanes, value: Lanes) -> Lanes:
    return joined([weight * value, where(weight > 0, weight.like(1 + _LIKED), 1.0)])


@traced
def _vote(sums: Memory, item: Lanes, weight: Lanes, value: Lanes) -> None:
    sums.store(2 * item, sums.load(2 * item, 2) + _one_vote(weight, value))


@traced
def _clear(sums: Memory, item: Lanes) -> None:
    sums.store(2 * item.to(np.int64), constant(0, np.float64, 2))
