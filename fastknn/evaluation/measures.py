"""How well estimates and lists match the held-out ratings, user by user."""

import copy
from typing import NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import column_lengths, take_rows, transposed
from ..ratings.feedback import Feedback
from ..scoring.centers import Center
from ..scoring.history import with_times
from ..scoring.lists import history_and_popularity
from ..scoring.predictor import Predictor
from ..scoring.ranking import most_popular
from ..scoring.recommender import Recommender
from .splits import Fold

# For each measure, sums and counts of shape (2, users). Their totals' ratio is the measure, or RMSE's square.
Tallies = dict[str, np.ndarray]


class ListedItems(NamedTuple):
    """For each listed item, the position of its user, its slot from 0, and its own position."""

    users: np.ndarray
    slots: np.ndarray
    items: np.ndarray


def biases(fold: Fold) -> np.ndarray:
    """Return the baseline's estimate of each held-out rating."""
    rows = fold.train.rows
    users, items = (np.where(side < size, side, -1) for side, size in zip(fold[1:3], rows.shape, strict=True))
    base = Center.fit("baseline", "user", rows, transposed(rows)).base(users, items)
    return np.clip(base, rows.values.min(), rows.values.max())


def estimates_of(model: Predictor, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """Return a predictor's estimate of each held-out rating, and whether neighbours backed it."""
    table = copy.copy(model).fit(fold.train).predict(fold.users, fold.items)
    return table.rating, table.source == "neighbors"


def errors(estimates: np.ndarray, is_backed: np.ndarray, fold: Fold) -> Tallies:
    n_users = fold.shape[0]
    misses, counts = estimates - fold.values, np.bincount(fold.users, minlength=n_users)
    terms = {"rmse": misses**2, "mae": np.abs(misses), "coverage": is_backed}
    return {name: np.array([np.bincount(fold.users, term, n_users), counts]) for name, term in terms.items()}


def lists_of(model: Recommender, fold: Fold, meaning: Feedback, n: int) -> ListedItems:
    """Return every user's list from a recommender. It is told the `meaning`, lest one fold read it differently."""
    train = copy.copy(fold.train)
    train.stated = meaning
    table = copy.copy(model).fit(train).recommend(np.arange(fold.shape[0]), n=n)
    return ListedItems(table.user, table.rank - 1, table.item)


def popular_lists(fold: Fold, meaning: Feedback, n: int, *, recent: bool) -> ListedItems:
    """Return the most popular items that each user has not rated: of all time, or recently."""
    rows, everyone = fold.train.rows, np.arange(fold.shape[0])
    popularity = history_and_popularity(*with_times(fold.train, recent), meaning)[1]
    items = most_popular(popularity.order, take_rows(rows, np.where(everyone < len(rows), everyone, -1)), n)
    users, slots = np.nonzero(items >= 0)
    return ListedItems(users, slots, items[items >= 0])


def hits(lists: ListedItems, fold: Fold, threshold: float, n: int) -> Tallies:
    (users, slots, items), (n_users, n_items) = lists, fold.shape
    relevant = fold.values >= threshold
    wanted = fold.users[relevant].astype(np.int64) * n_items + fold.items[relevant]
    hit = np.isin(users * n_items + items, wanted)
    n_relevant, n_hits = (np.bincount(of, minlength=n_users) for of in (fold.users[relevant], users[hit]))
    best_gain = np.cumsum(_gain(np.arange(min(n, n_items))))[np.clip(n_relevant, 1, n) - 1]
    reciprocal_ranks = np.zeros(n_users)
    np.maximum.at(reciprocal_ranks, users[hit], 1 / (slots[hit] + 1))
    judged = n_relevant > 0
    tallies = {
        "ndcg": np.array([np.bincount(users[hit], _gain(slots[hit]), n_users) / best_gain, judged]),
        "recall": np.array([n_hits / np.maximum(n_relevant, 1), judged]),
        "precision": np.array([n_hits / n, judged]),
        "mrr": np.array([reciprocal_ranks, judged]),
    }
    return tallies | _breadth(items, fold.train.rows, n_items) if len(fold.train) else tallies


def _breadth(items: np.ndarray, train: Compressed, n_items: int) -> Tallies:
    """Measure how much of the catalogue some listed items are, and how well known."""
    n_raters = np.pad(column_lengths(train), (0, n_items - train.shape[1]))
    return {
        "catalog_coverage": np.array([[len(np.unique(items))], [n_items]]),
        "popularity": np.array(
            [[n_raters[items].sum() / np.count_nonzero(train.lengths())], [max(len(items), 1)]]
        ),
    }


def _gain(slots: np.ndarray) -> np.ndarray:
    return 1 / np.log2(slots + 2)
