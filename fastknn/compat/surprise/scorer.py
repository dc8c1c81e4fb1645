"""The kernels' side of the four algorithms: an estimate is a base plus the neighbours' weighted residuals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...data.compressed import entries_of
from ...donors.weighting import Weighting, similarities
from ...kernels.scoring.weights import SimilarityScale
from ...metrics import check_options
from ...scoring.centers import Biases, Center
from ...search import Index
from .similarities import Similarity, SurpriseDonors
from .trainset import fit_biases, read_ratings

_ONE_MINUS_DISTANCE = SimilarityScale(unit=1.0, p=1.0, columns=1.0, noise=0.0)


class Scorer:
    """An indexed trainset. Its rows are users, or items if `user_based` is false.

    A `Center` here calls the rows its users either way. A row or a column of -1 is unknown, and gives a
    count of -1 neighbours.

    Attributes
    ----------
    attributes : dict
        What Surprise's own `fit` leaves on the algorithm, but for `sim`.
    """

    def __init__(
        self, trainset: Any, base: str, sim_options: Mapping, bsl_options: Mapping, n_jobs: int | None
    ) -> None:
        similarity, user_based = Similarity.of(sim_options), bool(sim_options["user_based"])
        rows, holders = read_ratings(trainset, user_based)
        self.attributes: dict[str, Any] = {}
        if base == "baseline" or similarity.name == "pearson_baseline":
            users, items = (rows, holders) if user_based else (holders, rows)
            bu, bi = fit_biases(trainset, users, items, bsl_options)
            bx, by = (bu, bi) if user_based else (bi, bu)
            self.attributes |= {"bu": bu, "bi": bi} | ({"bx": bx, "by": by} if base == "baseline" else {})
            sides = Biases.of(len(bx), bx), Biases.of(len(by), by)
            self.center = baseline = Center("baseline", "user", float(rows.values.mean()), *sides)
        if base == "global":
            self.center = Center("global", "user", 0.0, Biases.of(len(rows)), Biases.of(len(holders)))
        elif base != "baseline":
            self.center = Center.fit(base, "user", rows, holders)
            self.attributes["means"] = self.center.mean + self.center.users.offsets[:-1]
        if base == "zscore":
            sigmas, overall = self.center.users.spreads[:-1], float(rows.values.std())
            sigmas[sigmas == 0] = overall  # A view, so the center sees it too.
            self.attributes |= {"sigmas": sigmas, "overall_sigma": overall}
        holders = replace(holders, values=self.center.residuals(holders))
        if similarity.name == "pearson_baseline":
            # Seen from the other side, the rows are the holders.
            rows = replace(rows, values=replace(baseline, by="item").residuals(rows))
        options = replace(similarity.options, n_jobs=check_options(n_jobs=n_jobs).n_jobs)
        self.donors = SurpriseDonors(Index.over(rows, options, lasting=True), rows, holders)

    def score(
        self, rows: np.ndarray, columns: np.ndarray, k: int, min_k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return unclipped estimates, and the numbers of neighbours."""
        known = (rows >= 0) & (columns >= 0)
        means, counts = np.zeros(len(rows)), np.full(len(rows), -1)
        means[known], counts[known] = Weighting(k, "similarity", scale=_ONE_MINUS_DISTANCE).means(
            self.donors, self.donors.holders.values, rows[known], columns[known]
        )
        return self._estimates(rows, columns, means * (counts >= min_k)), counts

    def score_one(self, row: int, column: int, k: int, min_k: int) -> tuple[float, int]:
        """Do for one pair what `score` does for many, without its cost of setting up."""
        if row < 0 or column < 0:
            return float(self._estimates(row, column, 0.0)), -1
        starts, holders, residuals = entries_of(self.donors.holders)
        entries = slice(starts[column], starts[column + 1])
        weights = similarities(self.donors.distances_to(row)[holders[entries]], None, _ONE_MINUS_DISTANCE)
        nearest = np.argsort(-weights, kind="stable")[: min(k, np.count_nonzero(weights))]
        weights = weights[nearest]
        mean = weights @ residuals[entries][nearest] / weights.sum() if len(nearest) >= min_k else 0.0
        return float(self._estimates(row, column, mean)), len(nearest)

    def _estimates(self, rows: Any, columns: Any, means: Any) -> Any:
        return self.center.base(rows, columns) + means * self.center.spread(rows, columns)
