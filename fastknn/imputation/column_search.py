"""The search for one column's neighbours, among the rows that have it and in the features that bear most on it.

Rows are compared with their gaps filled by the linear model, so a nearly empty row is near no row in particular.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels.imputation.algebra import WIDTH
from ..kernels.imputation.gaussian import Gaussian
from ..kernels.imputation.local import Workspace, weigh_neighbors
from ..runtime import run_tasks, spans, tuning
from ..search import Index
from .features import Features, row_blocks

_K = 40
# So that time grows no faster than a tall table, only a sample of the donors is searched once the column's own gaps
# would make this many pairs with them.
_MOST_PAIRS, _FEWEST_DONORS = 2**32, 2**15
# A category whose indicators cover less than this share of the rows can also make groups, such as the rows of one
# country. They count if they explain enough of the column, with this weight times the root of that share.
_WELL_COVERED, _LEAST_EXPLAINED, _GROUP_WEIGHT = 0.95, 0.05, 3
_GROUP_COORDINATES = 6


class Rows(NamedTuple):
    values: np.ndarray  # float32 (rows, features), with the gaps filled
    codes: dict[int, np.ndarray]  # For each category, int32 (rows,), with -1 for a gap


class WeightedNeighbors(NamedTuple):
    """Some cells' neighbours among the fitted rows, and their two weights, as arrays of shape (cells, k)."""

    rows: np.ndarray
    nearness: np.ndarray
    regression: np.ndarray


class Relevance(NamedTuple):
    """How much each feature bears on each other, as arrays of shape (features, features)."""

    partial: np.ndarray  # The size of the partial correlations
    squared: np.ndarray  # The squares of the plain ones

    @staticmethod
    def of(covariance: np.ndarray, model: Gaussian) -> "Relevance":
        matrices = model.precision[:, : len(covariance)], covariance
        partial, plain = (each / np.sqrt(np.outer(each.diagonal(), each.diagonal())) for each in matrices)
        return Relevance(np.abs(partial), plain**2)

    def heaviest(self, own: slice, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the other features that bear most on some, and their weights in a squared distance."""
        others = np.delete(np.arange(len(self.partial)), own)
        partial, squared = (each[own].sum(axis=0)[others] for each in self)
        weights = partial / (partial.sum() + 1e-9) + 0.5 * squared / (squared.sum() + 1e-9) + 0.02
        heaviest = np.argsort(-weights, kind="stable")[:count]
        return others[heaviest], weights[heaviest]


def category_codes(features: Features, values: np.ndarray, rows: np.ndarray) -> dict[int, np.ndarray]:
    """Return the codes of some rows. One that the features have never seen counts as a gap."""
    columns = {column: values[rows, column] for column in features.levels}
    return {
        column: np.where(codes <= features.ranges[1, column], codes, -1).astype(np.int32)
        for column, codes in columns.items()
    }


class ColumnSearch:
    """One column's donors among the fitted rows. `unexplained` holds what groups of rows might explain of it."""

    def __init__(
        self,
        features: Features,
        column: int,
        relevance: Relevance,
        rows: Rows,
        donors: np.ndarray,
        unexplained: np.ndarray,
        n_threads: int,
    ) -> None:
        n_gaps = len(rows.values) - len(donors)
        self.rows, self.n_threads = rows, n_threads
        self.donors = donors[: max(_FEWEST_DONORS, _MOST_PAIRS // (n_gaps + 1))]
        self.grouping, self.group_points = _best_grouping(features, column, rows, self.donors, unexplained)
        self.compared, weights = relevance.heaviest(
            features.of_column(column), WIDTH - self.group_points.shape[1]
        )
        # Any two values of a category are to differ alike, however rare one is.
        units = np.where(np.isnan(features.codes[self.compared]), 1, 2 * features.scales[self.compared])
        self.scales = (np.sqrt(weights) * units).astype(np.float32)
        self.width = len(self.compared) + self.group_points.shape[1]

    def nearest(self, queries: Rows, asking: np.ndarray, *, are_donors: bool = False) -> WeightedNeighbors:
        """Return the neighbours of some queries. If they are the first donors, none is its own neighbour."""
        asked, (points, index) = self._points(queries, asking), self._indexed_donors
        k = min(_K, len(points) - 1)
        distances, nearest, _ = index.kneighbors(
            asked[:, : self.width], k=k, exclude=asking if are_donors else None
        )
        weights = np.empty((2, *nearest.shape))

        def weigh(span: slice) -> None:
            work = Workspace(*(np.zeros((height, WIDTH)) for height in (k, k, WIDTH, 2)))
            weigh_neighbors(
                asked[span], points, self.width, nearest[span], distances[span], work, *weights[:, span]
            )

        run_tasks(weigh, list(spans(len(asked), tuning.REGRESSIONS_PER_TASK)), self.n_threads)
        return WeightedNeighbors(self.donors[nearest], *weights)

    @cached_property
    def _indexed_donors(self) -> tuple[np.ndarray, Index]:
        points = self._points(self.rows, self.donors)
        # These two options are the defaults. Naming them turns off checks that are meant for a user's own rows.
        index = Index(
            points[:, : self.width],
            metric="sqeuclidean",
            missing="skip",
            min_overlap=1,
            n_jobs=self.n_threads,
        )
        return points, index

    def _points(self, rows: Rows, chosen: np.ndarray) -> np.ndarray:
        """Return some rows' coordinates, padded for the kernel."""
        points, n_compared = np.zeros((len(chosen), WIDTH), np.float32), len(self.compared)

        def place(span: slice) -> None:
            points[span, :n_compared] = rows.values[chosen[span]].take(self.compared, axis=1) * self.scales
            if self.grouping is not None:
                points[span, n_compared : self.width] = self.group_points[
                    rows.codes[self.grouping][chosen[span]]
                ]

        run_tasks(place, row_blocks(*points.shape), self.n_threads)
        return points


def _best_grouping(
    features: Features, column: int, rows: Rows, donors: np.ndarray, unexplained: np.ndarray
) -> tuple[int | None, np.ndarray]:
    """Return the category of many values that explains most of a column, if any does, and a point for each code.

    The points are random, so rows of one group are near and all others about equally far. The last serves a gap.
    """
    explained = {
        other: _explained_share(rows.codes[other][donors], unexplained[donors])
        for other, levels in features.levels.items()
        if other != column and levels.indicated is not None and levels.frequencies.sum() < _WELL_COVERED
    }
    best = max(explained, key=explained.__getitem__, default=None)
    if best is None or explained[best] < _LEAST_EXPLAINED:
        return None, np.empty((0, 0))
    points = np.random.default_rng(0).standard_normal((int(features.ranges[1, best]) + 2, _GROUP_COORDINATES))
    points *= np.sqrt(_GROUP_WEIGHT * np.sqrt(explained[best]) / (points**2).sum(axis=1, keepdims=True))
    points[-1] = 0
    return best, points


def _explained_share(codes: np.ndarray, values: np.ndarray) -> float:
    """Return the share of the variance of some columns that lies between groups, less what chance would put there."""
    codes, values = codes[codes >= 0], values[codes >= 0].astype(np.float64)
    sizes = np.bincount(codes)
    freedom = len(codes) - np.count_nonzero(sizes)
    if not freedom:
        return 0.0
    values -= values.mean(axis=0)
    total = (values**2).sum() + 1e-12
    between = sum((np.bincount(codes, column) ** 2 / np.maximum(sizes, 1)).sum() for column in values.T)
    return float(1 - (total - between) / freedom / (total / (len(codes) - 1)))
