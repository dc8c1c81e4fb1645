"""Another tool's results, as a table: ranked lists, or predicted ratings."""

from typing import Any, NamedTuple

import numpy as np

from ..data.table import Table
from ..ratings import frames
from ..ratings.column_names import names_predictions
from ..ratings.labels import Lookup, as_array, as_labels
from ..ratings.pairs import as_pairs
from ..ratings.ratings import as_values
from ..runtime import warn_caller
from ..spelling import listed
from .measures import ListedItems, biases
from .splits import Fold, places


class GivenTable(NamedTuple):
    """Users and items with either `predictions`, or `keys` that rise along each user's list."""

    users: np.ndarray
    items: np.ndarray
    predictions: np.ndarray | None
    keys: np.ndarray
    is_scored: bool
    """Whether it has numbers but no ranks, and so might hold predictions under another name."""


def is_table(model: Any) -> bool:
    return isinstance(model, Table) or frames.is_frame(model)


def read_table(table: Any) -> GivenTable:
    """Take a table with a rank or a score for lists, one with a prediction or a rating for predictions, else lists."""
    names = frames.column_names(table) if frames.is_frame(table) else list(table.columns)
    columns = as_pairs(table, "a table of lists or predictions")
    users, items = (as_labels(columns[role], f"the table's {role}s") for role in ("user", "item"))
    predictions, keys = None, np.zeros(len(users))
    if "rank" in columns:
        keys = as_array(columns["rank"]).astype(float)
    elif "score" in columns:
        keys = -as_array(columns["score"]).astype(float)
    elif named := [name for name in names if names_predictions(str(name))]:
        # The true ratings often stand beside the predicted ones.
        if len(named) > 1:
            raise ValueError(f"it is unclear which of {named} holds the predictions; keep only one of them")
        predictions = as_values(table[named[0]], "the predictions")
    elif "rating" in columns:
        predictions = as_values(columns["rating"], "the predictions")
    return GivenTable(users, items, predictions, keys, len(names) > 2 and "rank" not in columns)


def given_lists(
    table: GivenTable, fold: Fold, lookups: list[Lookup], n: int, threshold: float
) -> ListedItems:
    """Return the first n items of each list."""
    rows, columns = _positions(table, lookups)
    could_be_predictions = (
        table.is_scored and len(rows) == len(fold.values) and (fold.values < threshold).any()
    )
    if could_be_predictions and np.array_equal(np.sort(_cells(fold, rows, columns)), np.sort(_cells(fold))):
        raise ValueError(
            "these lists hold exactly the pairs of the test, so they seem to be predictions of its ratings; if so, "
            "give only the columns user, item and rating"
        )
    order = np.lexsort((table.keys, rows))
    order = order[rows[order] >= 0]
    rows, columns = rows[order].astype(np.int64), columns[order]
    slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
    # An item that comes again takes its slot, but is no second hit.
    again = np.ones(len(rows), bool)
    again[np.unique(_cells(fold, rows, columns), return_index=True)[1]] = False
    kept = (slots < n) & ~again & (columns >= 0)
    return ListedItems(rows[kept], slots[kept], columns[kept])


def given_estimates(table: GivenTable, fold: Fold, lookups: list[Lookup]) -> tuple[np.ndarray, np.ndarray]:
    """Return an estimate of each held-out rating, and whether it is the table's. The biases fill in for a few."""
    assert table.predictions is not None
    rows, columns = _positions(table, lookups)
    usable = (rows >= 0) & (columns >= 0) & ~np.isnan(table.predictions)
    cells, predictions = _cells(fold, rows, columns)[usable], table.predictions[usable]
    distinct, firsts, codes = np.unique(cells, return_index=True, return_inverse=True)
    if (differs := predictions != predictions[firsts][codes]).any():
        pair = Table(user=table.users, item=table.items)[usable][int(differs.argmax())]
        raise ValueError(f"the table has different predictions for {tuple(pair.values())}; keep one of them")
    is_given = np.isin(_cells(fold), distinct)
    n_lacking = int(np.count_nonzero(~is_given))
    example = tuple(
        known.labels.item(side[is_given.argmin()]) for known, side in zip(lookups, fold[1:3], strict=True)
    )
    lack = f"{n_lacking:,} of the {len(is_given):,} test ratings have no prediction, such as {example}"
    if 2 * n_lacking > len(is_given):
        raise ValueError(
            f"{lack}; predict them all, or if these are lists, call their column 'score' or 'rank'"
        )
    if n_lacking and not len(fold.train):
        raise ValueError(
            f"{lack}; predict them all, or give the training ratings, whose biases then stand in"
        )
    if n_lacking:
        warn_caller(f"{lack}, so the baseline 'biases' stands in for those", UserWarning)
    estimates = biases(fold) if n_lacking else np.empty(len(is_given))
    estimates[is_given] = predictions[firsts][distinct.searchsorted(_cells(fold)[is_given])]
    return estimates, is_given


def _positions(table: GivenTable, lookups: list[Lookup]) -> list[np.ndarray]:
    positions = []
    for labels, known in zip((table.users, table.items), lookups, strict=True):
        positions.append(places(known, labels))
        if not (positions[-1] >= 0).any():
            raise ValueError(
                f"the test has none of the table's {known.noun}s, such as {listed(labels[:3])}; spell them as it "
                f"does, such as {listed(known.labels[:3])}"
            )
    return positions


def _cells(fold: Fold, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> np.ndarray:
    """Return a number for each pair: by default for the held-out ones. A column may be -1."""
    if rows is None or columns is None:
        rows, columns = fold.users, fold.items
    return rows.astype(np.int64) * (fold.shape[1] + 1) + columns + 1
