"""The default method: each gap gets a mix of several estimates, in shares that are learned on known cells."""

from dataclasses import dataclass

import numpy as np

from ..data import Dense, Matrix
from ..data.compressed import densified
from ..metrics import Options
from ..runtime import progress_bar, thread_count
from .by_column import ColumnBlend
from .by_factors import FactorBlend
from .features import MOST_FEATURES, Features

# Filling a row with g gaps takes about g³ steps, which must not be too many for each of its cells.
_MOST_STEPS_PER_CELL = 4096
# Past so many columns, two of them must share this many rows for each column, or a low rank does better.
_FEW_COLUMNS, _SHARED_ROWS_PER_COLUMN = 32, 1.25


@dataclass(frozen=True)
class Blend:
    features: Features
    model: ColumnBlend | FactorBlend | None
    """None if the columns say nothing of each other, so that each has only its usual value to go by."""
    options: Options

    @staticmethod
    def fit(table: Matrix, identifiers: list[int], options: Options) -> "Blend":
        values = table.values if isinstance(table, Dense) else densified(table)
        n_threads = thread_count(options.n_jobs)
        features = Features.of(values, table.categories or (), identifiers, n_threads)
        if len(np.unique(features.columns)) < 2:
            return Blend(features, None, options)
        kind = ColumnBlend if _suits_full_covariance(features, values) else FactorBlend
        return Blend(features, kind.fit(features, values, n_threads), options)

    def filled(self, table: Matrix) -> np.ndarray:
        """Return a dense copy of some rows, with their gaps filled."""
        values, features = densified(table), self.features
        gaps = np.isnan(values)
        is_modelled = (np.diff(features.starts) > 0) & (self.model is not None)
        others = np.flatnonzero(~is_modelled)
        values[:, others] = np.where(gaps[:, others], features.usual[others], values[:, others])
        gaps[:, others] = False
        if self.model is not None and gaps.any():
            with progress_bar(int(np.count_nonzero(gaps)), self.options.progress) as advance:
                self.model.fill(values, gaps, thread_count(self.options.n_jobs), advance)
        return values


def _suits_full_covariance(features: Features, values: np.ndarray) -> bool:
    counts = features.counts[np.unique(features.columns)]
    shared_rows = counts.mean() ** 2 / len(values)
    if len(features) > MOST_FEATURES or len(counts) > max(
        _FEW_COLUMNS, shared_rows / _SHARED_ROWS_PER_COLUMN
    ):
        return False
    n_gaps = np.einsum("rc,c->r", np.isnan(values), np.diff(features.starts), dtype=np.float64)
    return np.mean(n_gaps**3) <= _MOST_STEPS_PER_CELL * len(features)
