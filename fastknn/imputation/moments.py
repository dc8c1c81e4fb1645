"""Each column's mean and spread, and the limits that its far outliers are pulled in to.

A few wild values would otherwise decide the linear model, and be lent to every row near theirs. Trials on a few
hundred cells seldom meet one, so the shares cannot guard against them.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import run_tasks, spans, tuning

# The bulk of a column leaves out a hundredth of its values at each end, or two if that is not over a tenth.
_TAIL_SHARE, _FEWEST_IN_TAIL, _MOST_TAIL_SHARE = 0.01, 2, 0.1
_REACH = 0.5
"""The limits lie this share of the bulk's width beyond it."""


class Moments(NamedTuple):
    """Arrays of shape (columns,). An empty column has NaN for all but its count and its deviation."""

    counts: np.ndarray
    plain_means: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    means: np.ndarray  # Of the values that are held within those limits
    deviations: np.ndarray


def column_moments(values: np.ndarray, is_category: np.ndarray, n_threads: int) -> Moments:
    """Measure a table. The limits of a category are its lowest and highest code."""
    found = np.empty((len(Moments._fields), values.shape[1]))

    def measure(span: slice) -> None:
        # One more gap spares a table without rows a special case.
        block = np.full((span.stop - span.start, len(values) + 1), np.nan)
        block[:, :-1] = values[:, span].T
        block.sort()
        counts = np.count_nonzero(~np.isnan(block), axis=1)
        whole = _ends(block, counts, 0)
        tails = np.minimum(np.maximum(_TAIL_SHARE * counts, _FEWEST_IN_TAIL), _MOST_TAIL_SHARE * counts)
        low, high = _ends(block, counts, tails.astype(np.int64))
        with np.errstate(over="ignore"):
            # Where nearly all values are one and the same, the others are all that there is to learn from.
            reach = np.where(is_category[span] | (low == high), np.inf, _REACH * (high - low))
            limits = np.maximum(low - reach, whole[0]), np.minimum(high + reach, whole[1])
        held = np.clip(block, limits[0][:, None], limits[1][:, None])
        found[:, span] = counts, _moments(block, counts, *whole)[0], *limits, *_moments(held, counts, *limits)

    run_tasks(measure, list(spans(values.shape[1], tuning.CELLS_PER_BLOCK // (len(values) + 1))), n_threads)
    return Moments(*found)


def _ends(
    ordered: np.ndarray, counts: np.ndarray, skipped: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(ordered))
    return ordered[rows, skipped], ordered[rows, counts - 1 - skipped]


def _moments(
    block: np.ndarray, counts: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of each row of a block."""
    # Values between −1 and 1 neither overflow when squared, nor lose their digits to a large offset.
    middles, units = lows / 2 + highs / 2, np.where(highs / 2 > lows / 2, highs / 2 - lows / 2, 1)
    block = (block - middles[:, None]) / units[:, None]
    block[np.isnan(block)] = 0
    means, squares = (sums / np.maximum(counts, 1) for sums in (block.sum(axis=1), (block**2).sum(axis=1)))
    deviations = np.where(highs / 2 > lows / 2, np.sqrt(np.maximum(squares - means**2, 0)), 0)
    return np.clip(middles + units * means, lows, highs), units * deviations
