"""What times add to a list: a user's later items count more, and so do items that are rising.

    score(u, j) = trend[j] · Σ liking(u, i) · weight(i, j) / √(1 + age(u, i) / 2)  +  5 · recent_popularity[j]

Time enters only by its order, so its unit, a stray date and a pause in the log move nothing. The constants are one
setting for all data, and docs/quality.md has the measurements behind them.
"""

from typing import NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import entry_rows
from ..data.ties import sorted_with_order

# As shares of the log. Popularity must be quick to follow a hit, while a trend is a ratio and needs more evidence.
POPULARITY_HALF_LIFE, TREND_HALF_LIFE = 0.01, 0.05
TREND_POWER = 1 / 3
POPULARITY_WEIGHT = 5.0
# As if so many more fresh ratings were of no item. In a small log, the last few would otherwise drown all votes.
POPULARITY_SHRINKAGE = 300


class Trend(NamedTuple):
    """What is happening to each item now, in float64 arrays of shape (items,)."""

    factors: np.ndarray
    """Above 1 for an item that gets more of the latest ratings than of all."""
    recent_popularity: np.ndarray
    """The item's part in the latest ratings, each counted by its liking."""
    weight: float = POPULARITY_WEIGHT


class TimeOrder(NamedTuple):
    """Where each rating stands in time, in arrays along the ratings' values."""

    n_later: np.ndarray
    """How many of all ratings are strictly later."""
    double_ages: np.ndarray
    """Twice its rank from the end among its user's. Equal times share their mean rank, and the latest have 0."""


def time_order(rows: Compressed, times: np.ndarray) -> TimeOrder:
    in_order, order = sorted_with_order(times.view(np.int64) if times.dtype.kind == "M" else times)
    n_later = len(times) - 1 - _run_bounds(in_order[1:] != in_order[:-1], len(times))[1]
    users, places = sorted_with_order(entry_rows(rows)[order])
    n_later = n_later[places]
    firsts, lasts = _run_bounds((n_later[1:] != n_later[:-1]) | (users[1:] != users[:-1]), len(times))
    double_ranks = firsts + lasts
    result = TimeOrder(np.empty(len(times), np.uint32), np.empty(len(times), np.uint32))
    entries = order[places]
    result.n_later[entries] = n_later
    result.double_ages[entries] = double_ranks[rows.starts[1:][users] - 1] - double_ranks
    return result


def age_divisors(double_ages: np.ndarray) -> np.ndarray:
    """Return what the vote of a user's item is divided by."""
    return np.sqrt(double_ages * 0.25 + 1)


def trend_of(likings: Compressed, n_later: np.ndarray) -> Trend:
    items, n_items = likings.columns.astype(np.intp), likings.shape[1]

    def freshness(half_life: float) -> np.ndarray:
        return np.exp2(n_later * (-1 / (half_life * len(n_later))))

    slow, quick = freshness(TREND_HALF_LIFE), freshness(POPULARITY_HALF_LIFE)
    expected = np.bincount(items, minlength=n_items) * slow.mean()
    factors = ((np.bincount(items, slow, n_items) + 1) / (expected + 1)) ** TREND_POWER
    return Trend(
        factors, np.bincount(items, quick * likings.values, n_items) / (quick.sum() + POPULARITY_SHRINKAGE)
    )


def _run_bounds(is_new: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last place of each element's run, given whether each next element starts one."""
    edges = np.concatenate([[0], np.flatnonzero(is_new) + 1, [length]])
    sizes = edges[1:] - edges[:-1]
    return edges[:-1].repeat(sizes), (edges[1:] - 1).repeat(sizes)
