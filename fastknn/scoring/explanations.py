"""The votes behind one score of a `Recommender`, as a table."""

import numpy as np

from ..data import Compressed
from ..data.compressed import entry_rows, take_rows
from ..data.table import Table
from ..donors.weighting import similarities
from ..kernels.scoring.weights import SimilarityScale
from ..ratings.feedback import Feedback
from ..ratings.ratings import Ratings
from ..search import Neighbors
from .links import ItemLinks


def votes_of_users(
    ratings: Ratings, meaning: Feedback, nearest: Neighbors, scale: SimilarityScale, item: int
) -> Table:
    """Return the votes of those of one person's nearest users who rated an item, nearest first."""
    distances, users, overlap = (field[0] for field in nearest)
    rated = take_rows(ratings.rows, users)
    entries = np.flatnonzero(rated.columns == item)
    slots = entry_rows(rated)[entries]
    nearness = distances[slots], overlap[slots]
    table = _votes(
        ratings.users[users[slots]], nearness, similarities(*nearness, scale), meaning, rated, entries
    )
    return table[table.weight > 0]


def votes_of_items(
    ratings: Ratings, meaning: Feedback, own: Compressed, links: ItemLinks, item: int
) -> Table:
    """Return the votes of one person's own items: learned ones by their contribution, and others nearest first."""
    ballots = links.weights.take(own.columns)
    votes = np.flatnonzero(ballots.columns == item)
    entries, weights = entry_rows(ballots)[votes], ballots.values[votes].astype(np.float64)
    voters = own.columns[entries]
    table = _votes(ratings.items[voters], links.nearness(voters, item), weights, meaning, own, entries)
    if not (table.liking > 0).any() and table.contribution.sum() > 0:
        return table[:0]  # Dislikes alone never speak for an item.
    return table[np.argsort(table.distance if links.standing is None else -table.contribution, kind="stable")]


def _votes(
    labels: np.ndarray,
    nearness: tuple,
    weights: np.ndarray,
    meaning: Feedback,
    rated: Compressed,
    entries: np.ndarray,
) -> Table:
    likings = meaning.likings(rated).values[entries]
    return Table(
        neighbor=labels,
        distance=nearness[0],
        overlap=nearness[1],
        weight=weights,
        rating=rated.values[entries],
        liking=likings,
        contribution=weights * likings,
    )
