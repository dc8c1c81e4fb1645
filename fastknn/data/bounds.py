"""The least and the greatest value of each column, from which Gower's distance takes its ranges."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..runtime import require_memory
from .categories import Ranks
from .mapped import part_spans
from .matrix import Compressed, Matrix


class Extremes(NamedTuple):
    """Arrays of shape (columns,). A column without values runs from infinity down to its negative."""

    lows: np.ndarray
    highs: np.ndarray
    has_gaps: np.ndarray

    def merged(self, other: "Extremes") -> "Extremes":
        return Extremes(
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            self.has_gaps | other.has_gaps,
        )


def column_extremes(matrix: Matrix) -> Extremes:
    n_columns = matrix.shape[1]
    require_memory(96 * n_columns, f"the ranges of {n_columns:,} columns", "leave out the empty ones")
    lows = np.full(n_columns, np.inf)
    highs = np.full(n_columns, -np.inf)
    counts = np.zeros(n_columns, np.int64)
    for span in part_spans(matrix):
        part = matrix.slice(span.start, span.stop)
        if isinstance(part, Compressed):
            values = part.values.astype(np.float64, copy=False)
            np.minimum.at(lows, part.columns, values)
            np.maximum.at(highs, part.columns, values)
            np.add.at(counts, part.columns, 1)
        else:
            np.fmin(lows, np.fmin.reduce(part.values, axis=0), out=lows)
            np.fmax(highs, np.fmax.reduce(part.values, axis=0), out=highs)
            counts += len(part) - np.count_nonzero(np.isnan(part.values), axis=0)
    return Extremes(lows, highs, counts < len(matrix))


def bounds_from(parts: Iterable[Extremes], fills: bool, categories: tuple | None) -> np.ndarray:
    """Return the lows and highs, of shape (2, columns), with gaps read as 0 if `fills`. Unordered categories span 1."""
    lows, highs, has_gaps = reduce(Extremes.merged, parts)
    if fills:
        lows = np.where(has_gaps, np.minimum(lows, 0), lows)
        highs = np.where(has_gaps, np.maximum(highs, 0), highs)
    is_unit = lows > highs  # Such a column is never shared.
    if categories:
        is_unit |= [each is not None and not isinstance(each, Ranks) for each in categories]
    return np.where(is_unit, [[0.0], [1.0]], [lows, highs])
