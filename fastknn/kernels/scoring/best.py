"""Turn one person's summed votes into scores, and keep the best n."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import inline
from ..simd.lanes import Lanes, constant, folded, larger, lowest_one, where
from ..simd.memory import Memory
from ..simd.tracing import traced
from .runs import RUN, pad_run

# The vote of a liked item adds this to the count of votes as well, which marks the item voted on at no cost.
LIKED = 2.0**26


class Catalog(NamedTuple):
    """Which items may be listed, and how ties between them fall."""

    popularity_rank: np.ndarray  # int32 (items,): the lower wins a tie, and -1 is never listed.
    by_popularity: np.ndarray  # int32: all items that may be listed, and perhaps some others, by rank
    is_whole: bool = True  # Whether no rank is -1


class Accumulator(NamedTuple):
    """A workspace with a slot for each item: the sparse accumulator of Gilbert, Moler and Schreiber (1992)."""

    sums: np.ndarray  # float64 (items, 2): the sum and the count of the votes. It starts and ends as zeros.
    touched: np.ndarray  # int32, with one slot to spare: the items that compete, unless all do
    scores: np.ndarray  # float64, with RUN slots to spare: their scores, side by side


@inline
def is_dropped(total: float, count: float) -> bool:
    """Tell whether an item gains from dislikes alone. A dislike times a negative weight is only noise."""
    return (count < LIKED) & (total > 0)


@inline
def n_votes_of(sums: np.ndarray, item: int) -> Any:
    return 0 if is_dropped(sums[item, 0], sums[item, 1]) else np.int64(sums[item, 1]) % np.int64(LIKED)


@inline
def keep_best(
    accumulator: Accumulator,
    n_touched: int,
    catalog: Catalog,
    trend: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Select among the touched items, or among all if `n_touched` is -1, with a heap whose root is the worst kept."""
    ranks = catalog.popularity_rank
    found = accumulator.scores[: _gather_scores(accumulator, n_touched, catalog, trend)]
    floor = floor_of(found, len(items))
    for slot in range(len(items)):
        items[slot], scores[slot] = -1, -np.inf
    for start in range(0, len(found), RUN):
        passed = reaching(found, start, max(floor, scores[0]))
        while passed:
            place, passed = start + lowest_one(passed), passed & (passed - 1)
            item: Any = np.int64(accumulator.touched[place]) if n_touched >= 0 else place
            if _is_worse(items[0], scores[0], item, found[place], ranks):
                _replace_root(items, scores, len(items), item, found[place], ranks)
    for size in range(len(items) - 1, 0, -1):
        item, score = np.int64(items[size]), scores[size]
        items[size], scores[size] = items[0], scores[0]
        _replace_root(items, scores, size, item, score, ranks)


@inline
def _gather_scores(accumulator: Accumulator, n_touched: int, catalog: Catalog, trend: np.ndarray) -> int:
    """Put the competing items' scores side by side, with NaN for any not to be listed. Return their padded number."""
    sums, touched, scores = accumulator
    count = n_touched if n_touched >= 0 else len(sums)
    # Each case has its own loop, so that the one over all items becomes vector code.
    if n_touched < 0:
        for item in range(count):
            scores[item] = _score(sums, trend, np.uint64(item))
    for place in range(n_touched):
        scores[place] = _score(sums, trend, np.uint64(touched[place]))
    if not catalog.is_whole:
        for place in range(count):
            if catalog.popularity_rank[np.uint32(touched[place] if n_touched >= 0 else place)] < 0:
                scores[place] = np.nan
    return pad_run(scores, count)


@inline
def _score(sums: np.ndarray, trend: np.ndarray, item: np.uint64) -> float:
    total = 0.0 if is_dropped(sums[item, 0], sums[item, 1]) else sums[item, 0]
    return total * trend[item, 0] + trend[item, 1] if len(trend) else total


@inline
def floor_of(found: np.ndarray, n: int) -> float:
    """Return a score that at least n reach, and as a rule few more. That spares the heap most of its work.

    Each of RUN lanes keeps the highest of every RUN-th score, and the n-th highest lane is the floor. For a longer
    list the scores are cut into stretches, each of which must hold an equal share of the n.
    """
    n_stretches, n_runs = (2 * n + RUN - 1) // RUN, len(found) // RUN
    floor = np.inf
    for stretch in range(n_stretches):
        tops = _no_tops()
        for run in range(stretch * n_runs // n_stretches, (stretch + 1) * n_runs // n_stretches):
            tops = _raised(tops, found, run * RUN)
        floor = min(floor, _highest(tops, (n + n_stretches - 1) // n_stretches))
    return floor


@traced
def _no_tops() -> Lanes:
    return constant(-np.inf, np.float64, RUN)


@traced
def _raised(tops: Lanes, found: Memory, start: Lanes) -> Lanes:
    return larger(found.load(start, RUN), tops)


@inline
def _highest(tops: Lanes, n: int) -> float:
    """Return the n-th highest of the lanes."""
    reached = _no_counts()
    for lane in range(RUN):
        reached = _counted(reached, tops, lane)
    return _highest_reached(tops, reached, n)


@traced
def _no_counts() -> Lanes:
    return constant(0, np.int64, RUN)


@traced
def _counted(reached: Lanes, tops: Lanes, lane: Lanes) -> Lanes:
    return reached + (tops.lane(lane) >= tops).to(np.int64)


@traced
def _highest_reached(tops: Lanes, reached: Lanes, n: Lanes) -> Lanes:
    return folded(larger, where(reached >= n, tops, -np.inf))


@traced
def reaching(found: Memory, start: Lanes, floor: Lanes) -> Lanes:
    """Return a bit for each of RUN scores, set if it reaches the floor."""
    return (found.load(start, RUN) >= floor).bits()


@inline
def _is_worse(item: int, score: float, other: int, other_score: float, ranks: np.ndarray) -> bool:
    if score != other_score:
        return score < other_score
    return other >= 0 and (item < 0 or ranks[item] > ranks[other])


@inline
def _replace_root(
    items: np.ndarray, scores: np.ndarray, size: int, item: int, score: float, ranks: np.ndarray
) -> None:
    slot, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _is_worse(items[child + 1], scores[child + 1], items[child], scores[child], ranks)
        if not _is_worse(items[child], scores[child], item, score, ranks):
            break
        items[slot], scores[slot] = items[child], scores[child]
        slot, child = child, 2 * child + 1
    items[slot], scores[slot] = item, score
