"""The plain method of `Predictor`: the weighted mean of the k nearest users' or items' residuals."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..data import Compressed
from ..data.compressed import take_rows, transposed
from ..data.table import Table
from ..data.ties import STRIDE
from ..donors.cells import Requested
from ..donors.selection import Donors
from ..donors.weighting import Weighting
from ..kernels.scoring.selection import Selection
from ..metrics import Options
from ..ratings.ratings import Ratings
from ..runtime import thread_count
from ..search import Index, pairwise_overlap
from .centers import Center


@dataclass(frozen=True)
class NeighborMean:
    """The method for some people, fitted or new. `center.by` says what is compared."""

    center: Center
    donors: Donors
    weighting: Weighting
    residuals: np.ndarray
    """What each of the donors' postings lends."""
    queries: Compressed | None = None

    @staticmethod
    def fit(
        users: Compressed, options: Options, by: str, k: int, center: str, weights: str, damping: float
    ) -> "NeighborMean":
        n_threads = thread_count(options.n_jobs)
        items = transposed(users, n_threads)
        rows, postings = (users, items) if by == "user" else (items, users)
        index = Index.over(rows, options, reused=True)
        weighting = Weighting.over(index, rows, k, weights, damping)
        base = Center.fit(center, by, users, items, n_threads)
        return NeighborMean(
            base, Donors(index, rows, postings, STRIDE), weighting, base.residuals(postings, n_threads)
        )

    def for_people(self, rated: Compressed) -> Self:
        center = self.center.for_users(rated)
        if center.by == "user":
            return replace(self, center=center, queries=rated)
        # Among items, a new person is a new column.
        donors = Donors(self.donors.index, self.donors.rows, rated, STRIDE)
        return replace(self, center=center, donors=donors, residuals=center.residuals(rated))

    def shifts(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how many spreads each pair lies above its base, and its number of neighbours."""
        rows, columns = self._compared_first(users, items)
        return self.weighting.means(self.donors, self.residuals, rows, columns, self.queries)

    def explain(self, ratings: Ratings, user: int, item: int) -> Table:
        row, column = self._compared_first(np.array([user]), np.array([item]))
        donors, weighting, found = self.donors, self.weighting, []

        def keep(_: Requested, picks: Selection) -> None:
            count = picks.counts[0]
            found.append(Selection(picks.counts, picks.entries[:, :count], picks.distances[:, :count]))

        donors.select(row, column, keep, k=weighting.k, limit=weighting.limit)
        entries, distances = found[0].entries[0], found[0].distances[0]
        neighbors = donors.postings.columns[entries]
        overlap = pairwise_overlap(take_rows(donors.rows, row), donors.rows.take(neighbors))
        table = Table(
            neighbor=self._compared_first(ratings.users, ratings.items)[0][neighbors],
            distance=distances,
            overlap=overlap[0],
            weight=weighting.weigh(found[0], overlap)[0],
            rating=donors.postings.values[entries],
        )[np.argsort(distances, kind="stable")]
        return table[table.weight > 0] if weighting.weights == "similarity" else table

    def _compared_first(self, of_users: Any, of_items: Any) -> tuple[Any, Any]:
        return (of_users, of_items) if self.center.by == "user" else (of_items, of_users)
