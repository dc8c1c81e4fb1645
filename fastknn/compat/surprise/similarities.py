"""Surprise's `sim_options`, as an index of distances 1 − similarity."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...kernels.metrics.cosine import Cosine
from ...kernels.metrics.minkowski import WholePower
from ...kernels.metrics.pearson import Pearson
from ...kernels.metrics.surprise import SurpriseCosine, SurpriseMSD, SurprisePearson
from ...scoring.donors import Donors
from ...search.index import Index
from ...search.matrix import Matrix
from ...search.options import check_amount, check_choice, check_count
from ...search.plans import Search
from .trainset import check_keys

_CORE_METRICS = {"msd": "euclidean", "cosine": "cosine", "pearson": "pearson", "pearson_baseline": "cosine"}
_FINISHES: dict[type, type] = {WholePower: SurpriseMSD, Cosine: SurpriseCosine, Pearson: SurprisePearson}


class Similarity(NamedTuple):
    """Checked `sim_options`."""

    name: str
    options: dict[str, Any]
    """Keyword arguments for a `SurpriseIndex`."""

    @staticmethod
    def of(sim_options: Mapping[str, Any]) -> "Similarity":
        check_keys(sim_options, "sim_options", ("name", "user_based", "min_support", "shrinkage"))
        name = check_choice(
            str(sim_options.get("name", "msd")).lower(), "name in sim_options", tuple(_CORE_METRICS)
        )
        support = check_count(sim_options.get("min_support", 1), "min_support", least=0)
        options: dict[str, Any] = {"metric": _CORE_METRICS[name], "min_overlap": max(support, 1)}
        if name == "pearson_baseline":
            shrinkage = check_amount(sim_options.get("shrinkage", 100), "shrinkage")
            options |= {"min_overlap": max(support, 2), "shrinkage": shrinkage}
        return Similarity(name, options)


class SurpriseIndex(Index):
    """An index whose sums are finished as Surprise finishes them."""

    def _search(self, X: Any, allowed: Any = None) -> Search:
        search = super()._search(X, allowed)
        measure = search.arithmetic.measure
        metric = _FINISHES[type(measure.metric)](*measure.metric)
        return search._replace(arithmetic=search.arithmetic._replace(measure=measure._replace(metric=metric)))


class SurpriseDonors(Donors):
    """Donors as Surprise picks them: a row's similarity to itself is 1, and ties go by training order."""

    own_distance = 0.0
    has_shortlists = False

    def __init__(self, index: Index, rows: Matrix, holders: Matrix) -> None:
        super().__init__(index, rows, holders)
        self._latest = -1, np.empty(0)

    def all_similarities(self) -> np.ndarray:
        """Return the matrix of shape (rows, rows)."""
        similarities = _as_similarities(self.index.distances())
        np.fill_diagonal(similarities, 1)
        return similarities

    def similarities_to(self, row: int) -> np.ndarray:
        """Return one row of that matrix. The latest is kept, for a loop over one person's items."""
        latest, similarities = self._latest
        if latest != row:
            similarities = _as_similarities(self.index.distances(self.rows.slice(row, row + 1))[0])
            similarities[row] = 1
            self._latest = row, similarities
        return similarities


def _as_similarities(distances: np.ndarray) -> np.ndarray:
    distances[np.isnan(distances)] = 1
    return np.subtract(1, distances, out=distances)
