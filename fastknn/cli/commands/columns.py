"""Columns that the commands add to a model's tables: predicted ratings and titles."""

import numpy as np

from ...data.table import Table
from ...ratings.labels import Lookup
from ...scoring.predictor import Predictor


def add_predicted(predictor: Predictor, lists: Table) -> Table:
    """Predict the rating of each listed item."""
    # Unknown users in text are allowed among integer ones, but not alone. So a known pair goes with them.
    known, dtype = predictor.ratings_, object if lists.user.dtype != predictor.ratings_.users.dtype else None
    users = np.concatenate([lists.user, known.users[:1]], dtype=dtype)
    items = np.concatenate([lists.item, known.items[:1]])
    return beside_scores(lists, predictor.predict(users, items).rating[:-1])


def beside_scores(lists: Table, predicted: np.ndarray) -> Table:
    columns = list(lists.columns.items())
    columns.insert(list(lists.columns).index("score") + 1, ("predicted_rating", predicted))
    return Table(dict(columns))


def add_titles(items: Lookup, titles: np.ndarray, table: Table) -> Table:
    """Put titles after each column of items. `titles` ends in a None, for an item that is unknown or None."""
    columns = {}
    for name, column in table.columns.items():
        columns[name] = column
        if name in ("item", "neighbor", "because"):
            columns["title" if name == "item" else f"{name}_title"] = titles[_positions(column, items)]
    return Table(columns)


def _positions(labels: np.ndarray, items: Lookup) -> np.ndarray:
    if labels.dtype != object:
        return items.find(labels)
    named, positions = np.not_equal(labels, np.array(None)), np.full(len(labels), -1)
    positions[named] = items.find(labels[named])
    return positions
