"""An `Index` that searches as scikit-learn does."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...data import as_matrix
from ...data.ties import inverted, scramble
from ...search import Index
from ..metrics import PeerMetric


class Searcher:
    """Fitted rows. Every X has passed scikit-learn's checks, and None stands for those rows.

    Ties go to the earlier row, or follow a fixed scramble if the rows are held `scrambled`.
    With `skips_own`, query i is row i in another form, and is not its own neighbour.
    """

    def __init__(
        self, X: Any, metric: PeerMetric, n_jobs: int | None, scrambled: bool = False, skips_own: bool = False
    ) -> None:
        rows, self.scrambled = as_matrix(X, "X"), scrambled
        self.order: np.ndarray = scramble(len(rows))[0] if scrambled else np.arange(len(rows))
        self.places = inverted(self.order)
        self.exclude = self.places if skips_own else None
        self.index = Index(rows.take(self.order) if scrambled else rows, **metric.options(), n_jobs=n_jobs)

    def nearest(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return distances and indices of shape (queries, k). A slot that no row fills holds (NaN, -1)."""
        distances, indices, _ = self.index.kneighbors(X, k=k, exclude=self.exclude)
        distances[indices < 0] = np.nan
        if not self.scrambled:
            return distances, indices
        indices = np.where(indices < 0, -1, self.order[indices])
        return (distances[self.places], indices[self.places]) if X is None else (distances, indices)

    def within(self, X: Any, radius: float) -> csr_array:
        """Return the distances of at most `radius`, of shape (queries, rows)."""
        return self.index.radius_neighbors(X, radius=radius, exclude=self.exclude)
