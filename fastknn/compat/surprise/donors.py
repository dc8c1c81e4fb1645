"""The ratings on the kernels, as an index of the distances 1 − similarity."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from ...data import Compressed
from ...data.compressed import entry_rows
from ...donors.selection import Donors
from ...donors.weighting import Weighting
from ...kernels.scoring.weights import SimilarityScale
from ...metrics import check_options
from ...metrics.definitions.surprise import SurpriseCosine, SurpriseMSD, SurprisePearson
from ...search import Index
from ..inputs import known_number
from ..routing import HandOver

# Each similarity's metric, and the version of it that finishes the sums as Surprise does.
_METRICS: dict[str, tuple[str, type]] = {
    "msd": ("euclidean", SurpriseMSD),
    "cosine": ("cosine", SurpriseCosine),
    "pearson": ("pearson", SurprisePearson),
    "pearson_baseline": ("cosine", SurpriseCosine),
}
_ONE_MINUS_DISTANCE = SimilarityScale(unit=1.0, p=1.0, columns=1.0, noise=0.0)
_ROWS_PER_MISS = 16
_MOST_MATRIX_ROWS = 10_000


class SurpriseDonors(Donors):
    """Donors as Surprise picks them: a row's similarity to itself is 1, and ties go by training order."""

    own_distance = 0.0
    has_shortlists = False

    def __init__(self, index: Index, rows: Compressed, postings: Compressed) -> None:
        super().__init__(index, rows, postings)
        self._latest, self._n_misses = (-1, np.empty(0)), 0
        self._matrix: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        rows: Compressed,
        postings: Compressed,
        name: str,
        sim_options: Mapping[str, Any],
        baseline: tuple | None,
        n_jobs: int | None,
    ) -> "SurpriseDonors":
        """Index the rows. "pearson_baseline" needs the `baseline`: the mean, and the biases of x and of y."""
        if name not in _METRICS:
            raise HandOver("fastknn lacks this similarity")
        metric, finish = _METRICS[name]
        options = {"min_overlap": max(known_number(sim_options.get("min_support", 1), Integral), 1)}
        if baseline:
            mean, bx, by = baseline
            rows = replace(rows, values=rows.values - (mean + by[rows.columns] + bx[entry_rows(rows)]))
            shrinkage = known_number(sim_options.get("shrinkage", 100), Real)
            options = {"min_overlap": max(options["min_overlap"], 2), "shrinkage": shrinkage}
        checked = check_options(metric=metric, n_jobs=n_jobs, **options)
        checked = replace(checked, definition=finish(*checked.definition))
        return cls(Index.over(rows, checked, reused=True), rows, postings)

    def means(
        self, x: np.ndarray, y: np.ndarray, k: int, residuals: Callable
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's weighted mean of `residuals(ratings, x, y)`, and its number of neighbours."""
        values = residuals(self.postings.values, self.postings.columns, entry_rows(self.postings))
        return Weighting(k, "similarity", scale=_ONE_MINUS_DISTANCE).means(self, values, x, y)

    def nearest(self, x: int, y: int, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return one pair's neighbours, with their similarities and ratings. It is quicker than a batch of one."""
        entries = slice(*self.postings.starts[y : y + 2])
        postings = self.postings.columns[entries]
        similarities = self.similarities_to(x)[postings]
        best = np.argsort(-similarities, kind="stable")[: min(k, np.count_nonzero(similarities > 0))]
        return postings[best], similarities[best], self.postings.values[entries][best]

    def all_similarities(self) -> np.ndarray:
        """Return the matrix of shape (rows, rows)."""
        similarities = _as_similarities(self.index.distances())
        np.fill_diagonal(similarities, 1)
        return similarities

    def similarities_to(self, row: int) -> np.ndarray:
        """Return one row of that matrix. The latest is kept, for a loop over one person's items."""
        if self._matrix is not None:
            return self._matrix[row]
        latest, similarities = self._latest
        if latest != row:
            similarities = _as_similarities(self.index.distances(self.rows.slice(row, row + 1))[0])
            similarities[row] = 1
            self._latest, self._n_misses = (row, similarities), self._n_misses + 1
            # A loop in no order is as quick as Surprise's only with a matrix such as Surprise holds.
            if _ROWS_PER_MISS * self._n_misses > len(self.rows) <= _MOST_MATRIX_ROWS:
                self._matrix = self.all_similarities()
        return similarities


def _as_similarities(distances: np.ndarray) -> np.ndarray:
    distances[np.isnan(distances)] = 1
    return np.subtract(1, distances, out=distances)
