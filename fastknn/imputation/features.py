"""A table's columns as the numbers that the blend's models see, each with mean 0 and variance 1.

A column of numbers, dates or ranks is one feature. Any other category gives one for each of its commoner values,
which is 1 in the rows that have that value and 0 in the others, before scaling.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data import Ranks
from ..runtime import offsets, run_tasks, spans, tuning
from .moments import column_moments

MOST_FEATURES = 256
"""What a full covariance can afford. Categories get fewer indicators where that keeps a table within it."""
_FEWEST_INDICATORS, _MOST_INDICATORS = 3, 24
# Beyond the fewest, a value needs this many rows of its own to get an indicator, and the table this many for each.
_FEWEST_ROWS, _ROWS_PER_INDICATOR = 5, 4


class Levels(NamedTuple):
    """A category's commonest codes, commonest first, with their shares of its known cells."""

    codes: np.ndarray
    frequencies: np.ndarray
    indicated: np.ndarray | None
    """Which of them have a feature. None for an ordered category, whose one feature is the rank."""

    def chances(self, features: np.ndarray) -> np.ndarray:
        """Return how likely each code is, of shape (cells, codes), given estimates of the unscaled features."""
        if self.indicated is None:
            ranks = np.clip(features, self.codes.min(), self.codes.max())
            return np.maximum(1 - np.abs(ranks - self.codes), 0)
        chances, features = np.empty((len(features), len(self.codes))), np.clip(features, 0, 1)
        # What the indicators leave belongs to the other values, of which the commonest stands here.
        others = self.frequencies[~self.indicated] / (1 - self.frequencies[self.indicated].sum())
        chances[:, self.indicated] = features
        chances[:, ~self.indicated] = np.maximum(1 - features.sum(axis=1, keepdims=True), 0) * others
        return chances


@dataclass(frozen=True)
class Features:
    """Arrays have the shape (features,), unless they say otherwise."""

    starts: np.ndarray
    """Shape (columns + 1,). Column c has the features from `starts[c]` to `starts[c + 1]`, which may be none."""
    columns: np.ndarray
    codes: np.ndarray
    """The code that an indicator marks, or NaN for a feature that is its column's value."""
    means: np.ndarray
    scales: np.ndarray
    levels: dict[int, Levels]
    """For each column of categories."""
    usual: np.ndarray
    """Shape (columns,): the mean or the commonest code, or NaN for a column that is empty or ignored."""
    ranges: np.ndarray
    """Shape (2, columns): the limits within which values are held, or the lowest and the highest code."""
    counts: np.ndarray
    """Shape (columns,): the number of known cells."""

    @staticmethod
    def of(values: np.ndarray, categories: tuple, ignored: list[int], n_threads: int) -> "Features":
        """Measure a table, whose `categories` are as for a `Matrix`."""
        is_category = np.array([each is not None for each in categories or [None] * values.shape[1]], bool)
        moments = column_moments(values, is_category, n_threads)
        usual, deviations = moments.plain_means, moments.deviations
        usual[ignored], deviations[ignored] = np.nan, 0
        counts = {
            column: np.bincount(values[~np.isnan(values[:, column]), column].astype(np.int64))
            for column in np.flatnonzero(is_category & ~np.isnan(usual)).tolist()
        }
        unordered = [column for column in counts if not isinstance(categories[column], Ranks)]
        widths = (deviations > 0).astype(np.int64)
        widths[unordered] = 0
        widths[unordered] = _indicator_counts(
            [counts[column] for column in unordered], len(values), widths.sum()
        )
        starts, columns = offsets(widths), np.repeat(np.arange(len(widths)), widths)
        codes, means, scales = np.full(len(columns), np.nan), moments.means[columns], deviations[columns]
        levels = {}
        for column, each in counts.items():
            levels[column] = found = _levels(
                each, None if isinstance(categories[column], Ranks) else widths[column]
            )
            usual[column] = found.codes[0]
            if found.indicated is not None:
                own, shares = slice(*starts[column : column + 2]), found.frequencies[found.indicated]
                codes[own] = found.codes[found.indicated]
                means[own], scales[own] = shares, np.sqrt(shares * (1 - shares))
        ranges = np.array([moments.lows, moments.highs])
        return Features(starts, columns, codes, means, scales, levels, usual, ranges, moments.counts)

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def is_of_category(self) -> np.ndarray:
        return np.isin(self.columns, list(self.levels))

    def of_column(self, column: int) -> slice:
        return slice(int(self.starts[column]), int(self.starts[column + 1]))

    def standardized(self, values: np.ndarray, rows: np.ndarray, n_threads: int) -> np.ndarray:
        """Return some rows' features as float32, with NaN for a gap and for a category that was never seen."""
        Z, indicators = np.empty((len(rows), len(self)), np.float32), np.flatnonzero(~np.isnan(self.codes))
        lows, highs = self.ranges[:, self.columns]
        highest_codes = np.where(self.is_of_category, highs, np.inf)

        def convert(span: slice) -> None:
            block = values[rows[span]].take(self.columns, axis=1).astype(np.float64, copy=False)
            block[block > highest_codes] = np.nan
            codes, block = block[:, indicators], np.clip(block, lows, highs)
            block[:, indicators] = np.where(np.isnan(codes), np.nan, codes == self.codes[indicators])
            Z[span] = self.scaled(block, slice(None))

        run_tasks(convert, row_blocks(*Z.shape), n_threads)
        return Z

    def scaled(self, values: np.ndarray, features: slice) -> np.ndarray:
        # Halves do not overflow, even in a column that spans all floats.
        return (values / 2 - self.means[features] / 2) / (self.scales[features] / 2)

    def unscaled(self, z: np.ndarray, features: slice | np.ndarray) -> np.ndarray:
        return (z * (self.scales[features] / 2) + self.means[features] / 2) * 2

    def numbers(self, z: np.ndarray, features: np.ndarray | slice, share_of_mean: float) -> np.ndarray:
        """Return blended estimates in their columns' own units. The mean's share goes to the plain mean."""
        columns = self.columns[features]
        with np.errstate(over="ignore"):
            shifts = share_of_mean * (self.usual[columns] / 2 - self.means[features] / 2)
            lows, highs = np.minimum(self.ranges[0], self.usual), np.maximum(self.ranges[1], self.usual)
            return np.clip((self.unscaled(z, features) / 2 + shifts) * 2, lows[columns], highs[columns])


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Cut rows into blocks whose temporary arrays stay in cache. The cuts do not depend on the threads."""
    return list(spans(n_rows, max(tuning.CELLS_PER_BLOCK // max(n_columns, 1), 16)))


def _indicator_counts(counts: list[np.ndarray], n_rows: int, n_other_features: int) -> np.ndarray:
    """Return how many indicators each category gets. One of its values always goes without."""
    room = MOST_FEATURES - n_other_features
    if room < _FEWEST_INDICATORS * len(counts):
        # The table is wide in any case.
        room = 4 * len(counts) + n_other_features
    budget = min(room, n_rows // _ROWS_PER_INDICATOR)
    common = [max((each >= _FEWEST_ROWS).sum(), _FEWEST_INDICATORS) for each in counts]
    wanted = np.minimum(common, [np.count_nonzero(each) - 1 for each in counts]).astype(np.int64)
    limits = range(_MOST_INDICATORS, _FEWEST_INDICATORS, -1)
    return np.minimum(
        wanted, next((n for n in limits if np.minimum(wanted, n).sum() <= budget), _FEWEST_INDICATORS)
    )


def _levels(counts: np.ndarray, n_indicators: int | None) -> Levels:
    n_present = np.count_nonzero(counts)
    codes = np.argsort(-counts, kind="stable")[: min(n_present, (n_indicators or _MOST_INDICATORS) + 1)]
    indicated = None
    if n_indicators is not None:
        codes = codes[: n_indicators + 1]
        # If only one value goes without, the commonest leaves the others' indicators least dependent on each other.
        indicated = np.arange(len(codes)) != (0 if len(codes) == n_present else n_indicators)
    return Levels(codes, counts[codes] / counts.sum(), indicated)
