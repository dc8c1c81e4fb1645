"""Add up weighted votes for items, and keep each person's best: a sparse product with top-n fused in."""

from typing import NamedTuple

import numpy as np

from ..jit import inline, kernel

# Noting which items got a vote pays when there are this many times more items than votes.
_ITEMS_PER_VOTE = 2


class Rows(NamedTuple):
    """A compressed matrix."""

    starts: np.ndarray  # int64
    indices: np.ndarray  # uint32
    values: np.ndarray


class Catalog(NamedTuple):
    """Which items may be listed, and how ties between them fall."""

    standing: np.ndarray  # int32 (items,): the lower wins a tie, and -1 is never listed.
    in_order: np.ndarray  # int32: the items that may be listed, by standing.


class Tally(NamedTuple):
    """Scratch with a slot for each item. `scores` and `votes` start and end as zeros."""

    scores: np.ndarray  # float64
    votes: np.ndarray  # int32
    touched: np.ndarray  # uint32, with one slot to spare


class Ranking(NamedTuple):
    """Each person's best items, best first, in arrays of shape (people, n). An unfilled slot has item -1."""

    items: np.ndarray  # int32
    scores: np.ndarray  # float64
    votes: np.ndarray  # int32


@kernel
def rank_items(
    voters: Rows,
    ballots: Rows,
    rated: Rows,
    catalog: Catalog,
    people: tuple[int, int],
    tally: Tally,
    out: Ranking,
) -> None:
    """Rank items by the rows of `voters @ ballots` for a range of people, leaving out what each has rated."""
    for person in range(people[0], people[1]):
        n_touched = _collect_votes(voters, ballots, person, tally)
        own = rated.indices[rated.starts[person] : rated.starts[person + 1]]
        for item in own:
            tally.scores[item] = np.nan
        items, scores = out.items[person], out.scores[person]
        _keep_best(tally, n_touched, catalog, items, scores)
        for slot in range(len(items)):
            out.votes[person, slot] = tally.votes[items[slot]]
        for item in own:
            tally.scores[item] = 0.0
        if n_touched < 0:
            for item in range(len(tally.scores)):
                tally.scores[item], tally.votes[item] = 0.0, 0
        for place in range(n_touched):
            tally.scores[tally.touched[place]], tally.votes[tally.touched[place]] = 0.0, 0


@inline
def _collect_votes(voters: Rows, ballots: Rows, person: int, tally: Tally) -> int:
    """Fill the tally. Return how many items are noted in `tally.touched`, or -1 if any may have votes."""
    choices = range(voters.starts[person], voters.starts[person + 1])
    n_votes = 0
    for choice in choices:
        n_votes += ballots.starts[voters.indices[choice] + 1] - ballots.starts[voters.indices[choice]]
    n_touched = 0 if n_votes * _ITEMS_PER_VOTE < len(tally.scores) else -1
    for choice in choices:
        first, last = ballots.starts[voters.indices[choice]], ballots.starts[voters.indices[choice] + 1]
        items, values = ballots.indices[first:last], ballots.values[first:last]
        weight = np.float64(voters.values[choice])
        if n_touched >= 0:
            for item in items:
                tally.touched[n_touched] = item
                n_touched += tally.votes[item] == 0
        for place in range(len(items)):
            item = items[place]
            tally.scores[item] += weight * values[place]
            tally.votes[item] += 1
    return n_touched


@inline
def _keep_best(tally: Tally, n_touched: int, catalog: Catalog, items: np.ndarray, scores: np.ndarray) -> None:
    """Select with a heap whose root is the worst item kept, then sort it."""
    # Starting from the popular items that score 0 means that no other zero can belong in the list.
    filled = 0
    if n_touched >= 0:
        for item in catalog.in_order:
            if filled == len(items):
                break
            if tally.scores[item] == 0:
                filled += 1
                items[-filled], scores[-filled] = item, 0.0
    for slot in range(len(items) - filled):
        items[slot], scores[slot] = -1, -np.inf
    # Popular items tend to score high, so meeting them first keeps the heap quiet.
    for place in range(n_touched if n_touched >= 0 else len(catalog.in_order)):
        item = np.uint32(tally.touched[place] if n_touched >= 0 else catalog.in_order[place])
        score = tally.scores[item]
        if not score >= scores[0] or catalog.standing[item] < 0 or (score == 0 and n_touched >= 0):
            continue
        if _is_worse(items[0], scores[0], int(item), score, catalog.standing):
            _replace_root(items, scores, len(items), int(item), score, catalog.standing)
    for size in range(len(items) - 1, 0, -1):
        last, score = items[size], scores[size]
        items[size], scores[size] = items[0], scores[0]
        _replace_root(items, scores, size, last, score, catalog.standing)


@inline
def _is_worse(item: int, score: float, other: int, other_score: float, standing: np.ndarray) -> bool:
    if score != other_score:
        return score < other_score
    return other >= 0 and (item < 0 or standing[item] > standing[other])


@inline
def _replace_root(
    items: np.ndarray, scores: np.ndarray, size: int, item: int, score: float, standing: np.ndarray
) -> None:
    slot, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _is_worse(items[child + 1], scores[child + 1], items[child], scores[child], standing)
        if not _is_worse(items[child], scores[child], item, score, standing):
            break
        items[slot], scores[slot] = items[child], scores[child]
        slot, child = child, 2 * child + 1
    items[slot], scores[slot] = item, score
