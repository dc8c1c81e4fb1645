"""An `Index` that reads rows and reports distances as scikit-learn does."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from ...data import Compressed, Matrix, as_matrix
from ...data.compressed import from_cells, joined, row_sums
from ...data.ties import scramble
from ...metrics import check_options
from ...search import Index
from ..metrics import PeerMetric

_FITTED, _ASKING = 0, 1


class Searcher:
    """The fitted rows. Every X has passed scikit-learn's checks, and None stands for those rows.

    In `nearest`, ties go to the earlier row, or follow a fixed scramble if the rows are held `scrambled`.
    """

    order: np.ndarray | None
    places: np.ndarray | None

    def __init__(
        self, X: Any, metric: PeerMetric, n_jobs: int | None, scrambled: bool = False, lasting: bool = True
    ) -> None:
        self.metric = metric
        self.pads = metric.name == "cosine" and not metric.masked
        options, rows = check_options(**metric.options(), n_jobs=n_jobs), self._read(X)
        self.order, self.places = scramble(len(rows)) if scrambled else (None, None)
        rows = rows if self.order is None else rows.take(self.order)
        # Set if the fitted rows must ask in another form than they answer.
        self.own_queries = _padded(rows, _ASKING) if self.pads and _is_zero(rows).any() else None
        self.index = Index.over(_padded(rows, _FITTED) if self.pads else rows, options, "X", lasting)

    def distances(self, X: Any) -> np.ndarray:
        """Return all distances, of shape (queries, rows)."""
        return self.index.distances(self._queries(X)[0])

    def nearest(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return distances and indices of shape (queries, k). A slot that no row fills holds (NaN, -1)."""
        queries, exclude = self._queries(X)
        distances, indices, _ = self.index.kneighbors(queries, k=k, exclude=exclude)
        distances[indices < 0] = np.nan
        if self.order is not None and self.places is not None:
            indices = np.where(indices < 0, -1, self.order[indices])
            if X is None:
                distances, indices = distances[self.places], indices[self.places]
        return self._reported(distances), indices

    def within(self, X: Any, radius: float) -> csr_array:
        """Return the distances of at most `radius`, of shape (queries, rows)."""
        queries, exclude = self._queries(X)
        found = self.index.radius_neighbors(queries, radius=radius, exclude=exclude)
        found.data = self._reported(found.data)
        return found

    def _read(self, X: Any) -> Matrix:
        if issparse(X) and not self.metric.masked and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return as_matrix(X, "X")

    def _queries(self, X: Any) -> tuple[Matrix | None, np.ndarray | None]:
        if X is not None:
            return _padded(self._read(X), _ASKING) if self.pads else self._read(X), None
        return self.own_queries, None if self.own_queries is None else np.arange(len(self.own_queries))

    def _reported(self, distances: np.ndarray) -> np.ndarray:
        # For dense input, scikit-learn keeps float32 only for its cosine and masked distances.
        if not (self.pads or self.metric.masked):
            distances = distances.astype(np.float64, copy=False)
        return distances


def _is_zero(rows: Matrix) -> np.ndarray:
    nonzero = rows.values != 0
    return (nonzero.sum(axis=1) if not isinstance(rows, Compressed) else row_sums(rows, nonzero)) == 0


def _padded(rows: Matrix, side: int) -> Matrix:
    """Add two columns, and point each zero row along the one that belongs to its side.

    A zero row has no cosine, but scikit-learn puts it at distance 1 from every row. At right angles
    to them all, it gets that distance, and the other rows keep theirs.
    """
    zero, column = _is_zero(rows), rows.shape[1] + side
    shape = len(rows), rows.shape[1] + 2
    if not isinstance(rows, Compressed):
        values = np.zeros(shape, rows.values.dtype)
        values[:, :-2], values[:, column] = rows.values, zero
        return replace(rows, shape=shape, values=values)
    (zeros,) = zero.nonzero()
    marks = from_cells(shape, zeros, np.full(len(zeros), column), np.ones(len(zeros)))
    return joined(replace(rows, shape=shape), marks)
