"""How much each neighbour counts, and the weighted mean of what neighbours lend."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ..data import Matrix
from ..data.compressed import pattern_of
from ..kernels.scoring.selection import Selection
from ..kernels.scoring.weights import (
    SimilarityScale,
    average,
    count_overlap,
    to_inverse_distances,
    to_similarities,
)
from ..metrics import Options
from ..runtime import check_choice
from ..search import Index
from ..spelling import option, option_name
from .cells import Requested
from .majority import winners
from .selection import Donors

WeightsName = Literal["similarity", "uniform", "distance"]
WEIGHTS = get_args(WeightsName)
_NO_OVERLAP: np.ndarray = np.zeros(0)


def check_weights(weights: str, options: Options) -> str:
    """Return the name of a rule that suits the metric."""
    if check_choice(weights, "weights", WEIGHTS) == "distance" and options.definition.may_be_negative:
        raise ValueError(
            f"{option('weights', 'distance')} weighs by 1 / distance, but {option('metric', options.metric)} "
            f"gives negative distances; use {option('weights', 'uniform')}, or another metric"
        )
    return str(weights)


def similarity_scale(index: Index, rows: Matrix) -> SimilarityScale:
    """Return the map from the index's distances to similarities, which are 0 for unrelated rows."""
    options, metric = index.options, index.options.definition
    unit, p, is_sum = metric.similarity_unit(
        options, index.prior, lambda: float(np.nanmax(rows.values)) - float(np.nanmin(rows.values))
    )
    whole = rows.shape[1] if options.w is None else options.w.values.sum()
    columns = 1 if not is_sum else whole if options.rescale or options.missing == "zero" else 0
    if not columns and options.w is not None:
        raise ValueError(f"similarities with {option_name('w')} need {option('rescale', True)}")
    top = 1.0 if metric.unrelated is None else metric.unrelated
    # A similarity that is 0 but for rounding must not make a neighbour.
    noise = 8 * float(np.finfo(rows.values.dtype).eps) * max(p, 1) * top
    return SimilarityScale(float(unit), p, float(columns), noise, top)


def similarities(distances: np.ndarray, overlap: Any, scale: SimilarityScale) -> np.ndarray:
    """Return the similarities for distances of any shape, with 0 for one that is not positive."""
    out = np.empty(distances.shape)
    shared = _NO_OVERLAP if scale.columns else overlap.astype(np.float64, copy=False).ravel()
    to_similarities(distances.astype(np.float64, copy=False).ravel(), shared, scale, out.ravel())
    return out


@dataclass(frozen=True)
class Weighting:
    """The rule that turns a cell's k nearest donors into one number."""

    k: int
    weights: str
    damping: float = 0.0
    scale: SimilarityScale | None = None

    @staticmethod
    def over(index: Index, rows: Matrix, k: int, weights: str, damping: float = 0.0) -> "Weighting":
        return Weighting(
            k, weights, damping, similarity_scale(index, rows) if weights == "similarity" else None
        )

    @property
    def limit(self) -> float:
        """The distance past which no donor has any weight."""
        scale = self.scale
        if scale is None or not scale.columns:
            return math.inf
        with np.errstate(over="ignore"):
            # Half the noise: rounding here must not cut off a donor that `similarities` would keep.
            return float(
                scale.unit * np.float64(scale.columns * (scale.top - scale.noise / 2)) ** (1 / scale.p)
            )

    def weigh(self, picks: Selection, overlap: np.ndarray = _NO_OVERLAP) -> np.ndarray:
        """Return the weight of each pick, of shape (cells, k)."""
        if self.scale is not None:
            return similarities(picks.distances, overlap, self.scale)
        if self.weights == "uniform":
            return np.ones(picks.distances.shape)
        weights = np.ones_like(picks.distances)
        to_inverse_distances(picks, weights)
        return weights

    def means(
        self,
        donors: Donors,
        values: np.ndarray,
        rows: np.ndarray,
        columns: np.ndarray,
        queries: Matrix | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's weighted mean (0 without donors) and its number of donors.

        `values` holds what each entry of `donors.postings` lends. The rest is as for `Donors.select`.
        """
        means, counts = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
        patterns = None
        if self.scale is not None and not self.scale.columns:
            asking = donors.rows if queries is None else queries
            patterns = pattern_of(asking), pattern_of(donors.rows)

        def consume(requested: Requested, picks: Selection) -> None:
            overlap = _NO_OVERLAP
            if patterns:
                overlap = np.ones(picks.distances.shape)
                count_overlap(*patterns, donors.pattern, requested.queries, picks, overlap)
            mean, used = np.empty(len(picks.counts)), np.empty_like(picks.counts)
            average(picks, self.weigh(picks, overlap), values, self.damping, mean, used)
            means[requested.positions] = mean
            # Donors that an exact match outweighs still count as found.
            counts[requested.positions] = used if self.scale else np.where(used > 0, picks.counts, 0)

        donors.select(rows, columns, consume, k=self.k, queries=queries, limit=self.limit)
        return means, counts

    def majorities(
        self, donors: Donors, rows: np.ndarray, columns: np.ndarray, queries: Matrix | None = None
    ) -> np.ndarray:
        """Return each cell's code of most weight or, if no donor has any weight, the commonest in its column.

        A tie goes to the code of the nearer donor, and then to that of the earlier row.
        """
        postings, commonest = donors.postings, np.zeros(len(donors.postings))
        for column in np.unique(columns):
            codes = postings.slice(column, column + 1).values[None]
            commonest[column] = winners(codes, np.ones(codes.shape))[0]
        majorities = commonest[columns]

        def consume(requested: Requested, picks: Selection) -> None:
            weights = self.weigh(picks)
            is_cast = (np.arange(weights.shape[1]) < picks.counts[:, None]) & (weights > 0)
            found = winners(postings.values[picks.entries], np.where(is_cast, weights, 0), picks.distances)
            has_votes = is_cast.any(axis=1)
            majorities[requested.positions[has_votes]] = found[has_votes]

        donors.select(rows, columns, consume, k=self.k, queries=queries, limit=self.limit)
        return majorities
