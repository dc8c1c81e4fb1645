"""Surprise's `sim_options`, as an index of distances 1 − similarity."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...data import Compressed
from ...donors.selection import Donors
from ...metrics import Options, check_options
from ...metrics.definitions.surprise import SurpriseCosine, SurpriseMSD, SurprisePearson
from ...runtime import check_amount, check_choice, check_count
from ...search import Index

_CORE_METRICS = {"msd": "euclidean", "cosine": "cosine", "pearson": "pearson", "pearson_baseline": "cosine"}
_FINISHES: dict[str, type] = {"euclidean": SurpriseMSD, "cosine": SurpriseCosine, "pearson": SurprisePearson}
_ROWS_PER_MISS = 16
_MOST_MATRIX_ROWS = 10_000


class Similarity(NamedTuple):
    """Checked `sim_options`."""

    name: str
    options: Options
    """With a metric whose sums are finished as Surprise finishes them."""

    @staticmethod
    def of(sim_options: Mapping[str, Any]) -> "Similarity":
        name = check_choice(
            str(sim_options.get("name", "msd")).lower(), "name in sim_options", tuple(_CORE_METRICS)
        )
        support = check_count(sim_options.get("min_support", 1), "min_support", least=0)
        options: dict[str, Any] = {"metric": _CORE_METRICS[name], "min_overlap": max(support, 1)}
        if name == "pearson_baseline":
            shrinkage = check_amount(sim_options.get("shrinkage", 100), "shrinkage")
            options |= {"min_overlap": max(support, 2), "shrinkage": shrinkage}
        checked = check_options(**options)
        return Similarity(
            name, replace(checked, definition=_FINISHES[options["metric"]](*checked.definition))
        )


class SurpriseDonors(Donors):
    """Donors as Surprise picks them: a row's similarity to itself is 1, and ties go by training order."""

    own_distance = 0.0
    has_shortlists = False

    def __init__(self, index: Index, rows: Compressed, holders: Compressed) -> None:
        super().__init__(index, rows, holders)
        self._latest, self._n_misses = (-1, np.empty(0)), 0
        self._matrix: np.ndarray | None = None

    def all_similarities(self) -> np.ndarray:
        """Return the matrix of shape (rows, rows)."""
        similarities = _as_similarities(self.index.distances())
        np.fill_diagonal(similarities, 1)
        return similarities

    def similarities_to(self, row: int) -> np.ndarray:
        """Return one row of that matrix."""
        return _as_similarities(self.distances_to(row).copy())

    def distances_to(self, row: int) -> np.ndarray:
        """Return one row's distances. The latest are kept, for a loop over one person's items."""
        if self._matrix is not None:
            return self._matrix[row]
        latest, distances = self._latest
        if latest != row:
            # A loop in no order is as quick as Surprise's only with a matrix such as Surprise holds.
            self._n_misses += 1
            if _ROWS_PER_MISS * self._n_misses > len(self.rows) <= _MOST_MATRIX_ROWS:
                matrix = self.index.distances()
                np.fill_diagonal(matrix, self.own_distance)
                self._matrix = matrix
            distances = self.index.distances(self.rows.slice(row, row + 1))[0]
            distances[row] = self.own_distance
            self._latest = row, distances
        return distances


def _as_similarities(distances: np.ndarray) -> np.ndarray:
    distances[np.isnan(distances)] = 1
    return np.subtract(1, distances, out=distances)
