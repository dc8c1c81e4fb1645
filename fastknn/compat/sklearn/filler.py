"""The kernels' side of `KNNImputer`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...data import as_matrix
from ...data.compressed import transposed
from ...data.ties import scramble
from ...donors.selection import Donors
from ...donors.weighting import Weighting, check_weights
from ...imputation.neighbors import fill_gaps
from ...search import Index
from ..metrics import PeerMetric
from .base import called_weights


class Filler:
    """Fitted rows with NaN for their gaps, scrambled so that their order does not bias what they lend."""

    def __init__(self, X: np.ndarray, metric: PeerMetric) -> None:
        order, self.places = scramble(len(X))
        rows = as_matrix(X, "X").take(order)
        self.index, self.rows = Index(rows, **metric.options()), rows.values
        self.donors = Donors(self.index, rows, transposed(rows))

    def fill(self, X: np.ndarray, k: int, weights: Any) -> None:
        """Replace each NaN in place, except in the columns that were empty when fitted."""
        queries = as_matrix(X.copy(), "X")
        if callable(weights):
            return self._fill_by_column(X, queries.values, k, weights)
        weighting = Weighting(k, check_weights(weights or "uniform", self.index.options))
        # Among the fitted rows themselves, each pair is measured once and not twice.
        if queries.shape == self.rows.shape and queries.values.tobytes() == self.rows[self.places].tobytes():
            fill_gaps(X, self.donors, weighting, places=self.places)
        else:
            fill_gaps(X, self.donors, weighting, queries=queries)

    def _fill_by_column(self, X: np.ndarray, queries: np.ndarray, k: int, function: Callable) -> None:
        """Give a function for weights one column's gaps at a time, as scikit-learn does."""
        for column, values in enumerate(self.rows.T):
            asking, present = np.isnan(queries[:, column]), ~np.isnan(values)
            if asking.any() and present.any():
                found = self.index.kneighbors(queries[asking], k=min(k, present.sum()), allowed=present)
                weights = called_weights(function, np.where(found.indices < 0, np.nan, found.distances))
                sums, totals = np.nansum(weights * values[found.indices], axis=1), weights.sum(axis=1)
                means = np.full(len(sums), values[present].mean())
                X[asking, column] = np.divide(sums, totals, out=means, where=totals != 0)
