"""What times add to a list: a user's later items count more, and so do items that are rising.

    score(u, j) = trend[j] · Σ liking(u, i) · weight(i, j) / √(1 + age(u, i) / 2)  +  5 · recent_popularity[j]

Time enters only by its order, so its unit, a stray date and a pause in the log move nothing. The constants are one
setting for all data, and docs/quality.md has the measurements behind them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import column_lengths, entry_rows, mapped_entries
from ..data.ties import sorted_with_order
from ..runtime import run_tasks, spans, tuning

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


def time_order(rows: Compressed, times: np.ndarray, n_threads: int = 1) -> TimeOrder:
    n_later = _count_later(times.view(np.int64) if times.dtype.kind == "M" else times, n_threads)

    def double_ages(_: slice, some: Compressed) -> np.ndarray:
        # By user, and then from the latest back.
        keys, order = sorted_with_order(entry_rows(some) * np.int64(len(times)) + some.values)
        ranks, ages = np.add(*_run_bounds(keys)), np.empty(len(keys), np.uint32)
        ages[order] = ranks - ranks[np.repeat(some.starts[:-1], some.lengths())]
        return ages

    return TimeOrder(
        n_later, mapped_entries(double_ages, replace(rows, values=n_later), np.uint32, n_threads)
    )


def _count_later(times: np.ndarray, n_threads: int) -> np.ndarray:
    (in_order, order), n_later = sorted_with_order(times), np.empty(len(times), np.uint32)

    def count(span: slice) -> None:
        some = in_order[span]
        stops = span.start + 1 + _run_bounds(some)[1]
        stops[stops == span.stop] = in_order.searchsorted(some[-1:], "right")
        n_later[order[span]] = len(times) - stops

    run_tasks(count, list(spans(len(times), tuning.ENTRIES_PER_BLOCK)), n_threads)
    return n_later


def age_divisors(double_ages: np.ndarray) -> np.ndarray:
    """Return what the vote of a user's item is divided by."""
    return np.sqrt(double_ages * 0.25 + 1)


def trend_of(likings: Compressed, n_later: np.ndarray) -> Trend:
    def freshness(half_life: float) -> np.ndarray:
        exponents = n_later * (-1 / (half_life * len(n_later)))
        return np.exp2(exponents, out=exponents)

    def by_item(amounts: np.ndarray) -> np.ndarray:
        sums = np.zeros(likings.shape[1])
        np.add.at(sums, likings.columns, amounts)
        return sums

    fresh = freshness(TREND_HALF_LIFE)
    factors = ((by_item(fresh) + 1) / (column_lengths(likings) * fresh.mean() + 1)) ** TREND_POWER
    del fresh  # It is as large as the ratings.
    fresh = freshness(POPULARITY_HALF_LIFE)
    total = fresh.sum() + POPULARITY_SHRINKAGE
    fresh *= likings.values
    return Trend(factors, by_item(fresh) / total)


def _run_bounds(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last place of each key's run of equal ones."""
    edges = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])
    sizes = edges[1:] - edges[:-1]
    return edges[:-1].repeat(sizes), (edges[1:] - 1).repeat(sizes)
