"""The kernels' side of `KNNImputer`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data import as_matrix
from ...data.compressed import transposed
from ...data.ties import scramble
from ...donors.selection import Donors
from ...donors.weighting import Weighting, check_weights
from ...imputation.neighbors import fill_gaps
from ...kernels.scoring.selection import Selection
from ...search import Index
from ..metrics import PeerMetric
from .voting import called_weights


class Filler:
    """Fitted rows with NaN for their gaps, scrambled so that their order does not bias what they lend."""

    def __init__(self, X: np.ndarray, metric: PeerMetric) -> None:
        order, self.places = scramble(len(X))
        rows = as_matrix(X, "X").take(order)
        self.donors = Donors(Index(rows, **metric.options()), rows, transposed(rows))

    def fill(self, filled: np.ndarray, k: int, weights: Any) -> None:
        """Replace each NaN in place, except in the columns that were empty when fitted."""
        weighting = (
            _CalledWeighting(k, "", function=weights, donors=self.donors)
            if callable(weights)
            else Weighting(k, check_weights(weights or "uniform", self.donors.index.options))
        )
        queries, fitted = as_matrix(filled, "X"), self.donors.rows
        # Among the fitted rows themselves, each pair is measured once and not twice.
        if queries.shape == fitted.shape and _same_bits(queries.values, fitted.values[self.places]):
            fill_gaps(filled, self.donors, weighting, places=self.places)
        else:
            fill_gaps(filled, self.donors, weighting, queries=queries)


@dataclass(frozen=True, kw_only=True)
class _CalledWeighting(Weighting):
    function: Callable[[np.ndarray], Any]
    donors: Donors

    def weigh(self, picks: Selection, overlap: Any = None) -> np.ndarray:
        filled = np.arange(picks.distances.shape[1]) < picks.counts[:, None]
        distances = np.where(filled, picks.distances, np.nan)
        # Nearest first, for a function that weighs by rank; then back to the order of the picks.
        order, weights = np.argsort(distances, axis=1, kind="stable"), np.empty(distances.shape)
        # scikit-learn gives the function no more columns than there are rows with the gap's feature.
        features = np.searchsorted(self.donors.pattern.starts, picks.entries[:, 0], side="right") - 1
        widths = np.where(picks.counts > 0, np.minimum(self.donors.lengths[features], self.k), 0)
        found = called_weights(self.function, np.take_along_axis(distances, order, axis=1), widths)
        np.put_along_axis(weights, order, found, axis=1)
        # A weighted mean is the same with every sign changed.
        return np.where(weights.sum(axis=1, keepdims=True) < 0, -weights, weights)


def _same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    return a.dtype == b.dtype and np.array_equal(a.view(np.uint32), b.view(np.uint32))
