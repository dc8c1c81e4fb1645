"""The default of `Predictor`: all of a user's items vote, by their residual covariance and their overlap.

Fitting finds the biases and turns the ratings into z-scores, in a few passes. The costly step, comparing items,
waits until a pair asks for it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data import Compressed
from ..data.compressed import in_row_blocks, row_sums, transposed
from ..data.table import Table
from ..kernels.scoring.item_vote import DAMPING, GAIN
from ..metrics import Options
from ..ratings.ratings import Ratings
from ..runtime import thread_count
from .centers import Biases, Center
from .item_similarities import ItemSimilarities, Voters

_REGULARIZATION = 3, 4
# A user's spread is measured as if they had this many more ratings of the usual spread.
_SPREAD_PRIOR = 10


@dataclass(frozen=True)
class ItemVote:
    """The vote for some people, fitted or new, whose biases and spreads are in `center`."""

    center: Center
    voters: Voters
    usual_spread: float
    similarities: ItemSimilarities
    options: Options

    @staticmethod
    def fit(users: Compressed, options: Options) -> "ItemVote":
        n_threads = thread_count(options.n_jobs)
        center = Center.fit(
            "baseline", "item", users, transposed(users, n_threads), n_threads, _REGULARIZATION
        )
        # Measuring in the ratings' own size keeps the squares in range.
        unit, count = float(users.values.max()) - float(users.values.min()), len(users.values)
        sums, squares = _residual_sums(center, users, unit, n_threads)
        usual_spread = unit * float(np.sqrt(squares.sum() / count - (sums.sum() / count) ** 2))
        squares *= (unit / usual_spread) ** 2
        center, z_scores = _standardized(center, users, squares, usual_spread, n_threads)
        similarities = ItemSimilarities.of(z_scores, n_threads)
        return ItemVote(center, similarities.voters(z_scores, n_threads), usual_spread, similarities, options)

    def for_people(self, rated: Compressed) -> Self:
        n_threads = thread_count(self.options.n_jobs)
        center = self.center.for_users(rated, n_threads)
        _, squares = _residual_sums(center, rated, self.usual_spread, n_threads)
        center, z_scores = _standardized(center, rated, squares, self.usual_spread, n_threads)
        return replace(self, center=center, voters=self.similarities.voters(z_scores, n_threads))

    def shifts(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how many spreads each pair lies above its base, and how many items voted."""
        return self.similarities.votes(self.voters, users, items, self.options)

    def explain(self, ratings: Ratings, user: int, item: int) -> Table:
        own = self.voters.z_scores.slice(user, user + 1)
        similarities, overlap = self.similarities.to_items_of(own, item)
        weights = GAIN * similarities * np.abs(similarities) / (np.sum(similarities**2) + DAMPING)
        table = Table(
            neighbor=ratings.items[own.columns],
            distance=1 - similarities,
            overlap=overlap,
            weight=weights,
            rating=ratings.rows.slice(user, user + 1).values,
            contribution=weights * own.values * self.center.users.spreads[user],
        )[similarities != 0]
        return table[np.argsort(table.distance, kind="stable")]


def _residual_sums(center: Center, users: Compressed, unit: float, n_threads: int) -> np.ndarray:
    """Return each user's sum of residuals, and of their squares, in some unit."""
    totals = np.zeros((2, len(users)))

    def measure(span: slice, rows: Compressed) -> None:
        residuals = rows.values - center.items.offsets[rows.columns]
        residuals -= np.repeat(center.mean + center.users.offsets[span], rows.lengths())
        residuals /= unit
        totals[:, span] = row_sums(rows, residuals), row_sums(rows, residuals**2)

    in_row_blocks(measure, users, n_threads)
    return totals


def _standardized(
    center: Center, users: Compressed, squares: np.ndarray, usual_spread: float, n_threads: int
) -> tuple[Center, Compressed]:
    """Return the center with the users' spreads, and their z-scores. `squares` are in usual spreads."""
    spreads = usual_spread * np.sqrt((squares + _SPREAD_PRIOR) / (users.lengths() + _SPREAD_PRIOR))
    center = replace(center, users=Biases.of(len(users), center.users.offsets[:-1], spreads))
    return center, replace(users, values=center.residuals(users, n_threads, np.float32))
