"""How well estimates and lists match the held-out ratings, user by user."""

import copy
from typing import Any, NamedTuple

import numpy as np

from ..data.compressed import keep_entries, take_rows, transposed
from ..ratings.labels import Lookup, as_array, as_labels
from ..ratings.pairs import as_pairs
from ..scoring.centers import Center
from ..scoring.predictor import Predictor
from ..scoring.ranking import catalog_of, rank
from ..scoring.recommender import Recommender
from ..spelling import listed
from .splits import Fold, places

# For each measure, sums and counts of shape (2, users). Their totals' ratio is the measure, or RMSE's square.
Tallies = dict[str, np.ndarray]


class ListedItems(NamedTuple):
    """For each listed item, the position of its user, its slot from 0, and its own position or -1."""

    users: np.ndarray
    slots: np.ndarray
    items: np.ndarray


def errors(model: Predictor | None, fold: Fold) -> Tallies:
    """Judge a predictor, or with None the biases alone."""
    rows, n_users = fold.train.rows, fold.shape[0]
    if model is None:
        users, items = (
            np.where(side < size, side, -1) for side, size in zip(fold[1:3], rows.shape, strict=True)
        )
        base = Center.fit("baseline", "user", rows, transposed(rows)).base(users, items)
        estimates, backed = np.clip(base, rows.values.min(), rows.values.max()), np.zeros(len(base))
    else:
        table = copy.copy(model).fit(fold.train).predict(fold.users, fold.items)
        estimates, backed = table.rating, table.source == "neighbors"
    misses, counts = estimates - fold.values, np.bincount(fold.users, minlength=n_users)
    terms = {"rmse": misses**2, "mae": np.abs(misses), "coverage": backed}
    return {name: np.array([np.bincount(fold.users, term, n_users), counts]) for name, term in terms.items()}


def lists_of(model: Recommender | None, fold: Fold, n: int) -> ListedItems:
    """Return every user's list from a recommender, or with None by popularity."""
    rows, everyone = fold.train.rows, np.arange(fold.shape[0])
    if model is not None:
        table = copy.copy(model).fit(fold.train).recommend(everyone, n=n)
        return ListedItems(table.user, table.rank - 1, table.item)
    seen = take_rows(rows, np.where(everyone < len(rows), everyone, -1))
    nobody = keep_entries(seen, np.zeros(len(seen.values), bool))
    items = rank(nobody, nobody, seen, catalog_of(rows), n, None).items
    users, slots = np.nonzero(items >= 0)
    return ListedItems(users, slots, items[items >= 0])


def given_lists(table: Any, users: Lookup, items: Lookup, n: int) -> ListedItems:
    """Return the first n of each list in a table: by rank, or else by falling score, or else as they stand."""
    table = as_pairs(table, "a table of lists")
    user_labels, item_labels = (as_labels(table[role], f"the lists' {role}s") for role in ("user", "item"))
    rows, columns = places(users, user_labels), places(items, item_labels)
    for found, labels, known in (rows, user_labels, users), (columns, item_labels, items):
        if not (found >= 0).any():
            raise ValueError(
                f"the test has none of the lists' {known.noun}s, such as {listed(labels[:3])}; spell them as it "
                f"does, such as {listed(known.labels[:3])}"
            )
    keys = np.zeros(len(rows))
    if name := next((name for name in ("rank", "score") if name in table), None):
        keys = as_array(table[name]).astype(float) * (1 if name == "rank" else -1)
    order = np.lexsort((keys, rows))
    order = order[rows[order] >= 0]
    rows, columns = rows[order].astype(np.int64), columns[order]
    slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
    # An item that comes again takes its slot, but is no second hit.
    again = np.ones(len(rows), bool)
    again[np.unique(rows * (len(items.labels) + 1) + columns + 1, return_index=True)[1]] = False
    kept = (slots < n) & ~again & (columns >= 0)
    return ListedItems(rows[kept], slots[kept], columns[kept])


def hits(lists: ListedItems, fold: Fold, threshold: float, n: int) -> Tallies:
    (users, slots, items), (n_users, n_items) = lists, fold.shape
    relevant = fold.values >= threshold
    wanted = fold.users[relevant].astype(np.int64) * n_items + fold.items[relevant]
    hit = np.isin(users * n_items + items, wanted)
    n_relevant, n_hits = (np.bincount(of, minlength=n_users) for of in (fold.users[relevant], users[hit]))
    best_gain = np.cumsum(_gain(np.arange(min(n, n_items))))[np.clip(n_relevant, 1, n) - 1]
    judged = n_relevant > 0
    return {
        "ndcg": np.array([np.bincount(users[hit], _gain(slots[hit]), n_users) / best_gain, judged]),
        "recall": np.array([n_hits / np.maximum(n_relevant, 1), judged]),
        "precision": np.array([n_hits / n, judged]),
        "catalog_coverage": np.array([[len(np.unique(items))], [n_items]]),
    }


def _gain(slots: np.ndarray) -> np.ndarray:
    return 1 / np.log2(slots + 2)
