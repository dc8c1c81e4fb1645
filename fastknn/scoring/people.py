"""People that a model was not fitted on: their ratings or their basket, as rows over the fitted items."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data import Compressed, Dense
from ..data.compressed import entry_rows, from_cells
from ..ratings import frames
from ..ratings.column_names import named_roles
from ..ratings.labels import as_array, as_labels, check_distinct, is_single
from ..ratings.ratings import Ratings, as_ratings, as_values
from ..runtime import warn_caller
from ..spelling import listed

NEW_PERSON = "new"


class UnknownItemWarning(UserWarning):
    """Some items were ignored, because the model was not fitted on them."""


def warn_unknown(items: np.ndarray) -> None:
    warn_caller(f"ignoring items that the model does not know: {listed(items)}", UnknownItemWarning)


def new_people(people: Any, fitted: Ratings, in_basket: float | None = None) -> tuple[np.ndarray, Compressed]:
    """Return the labels of new people, and their ratings of the fitted items.

    An item in a basket gets the value `in_basket`. Without that, a basket is an error.
    """
    if frames.is_frame(people) and not _is_one_person(people):
        people = as_ratings(people)
    elif not isinstance(people, Ratings):
        items, values = one_person(people, len(fitted.items), in_basket)
        people = Ratings(
            np.array([NEW_PERSON], object), items, Dense((1, len(items)), values[None]).compressed()
        )
    positions = fitted.item_lookup.find(people.items)
    columns = positions[people.rows.columns]
    known = columns >= 0
    if not known.all():
        warn_unknown(people.items[np.unique(people.rows.columns[~known])])
    rows, columns = entry_rows(people.rows)[known], columns[known]
    order = np.lexsort((columns, rows))
    values = people.rows.values[known][order].astype(fitted.rows.values.dtype)
    shape = len(people.users), len(fitted.items)
    return people.users, from_cells(shape, rows, columns[order], values)


def one_person(person: Any, n_items: int, in_basket: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return one person's distinct items, and their values."""
    items, values = _items_and_values(person, n_items)
    if values is not None:
        items = as_labels(items, "the rated items", mixed=True)
        check_distinct(items, "the rated items")
        return items, as_values(values, "the ratings")
    if in_basket is None:
        raise TypeError(
            f"ratings must be a dict from item to rating, or a Ratings, but this {type(person).__name__} has no ratings"
        )
    if is_single(items):
        raise TypeError(f"a new person is a dict from item to rating, or a list of items such as [{items!r}]")
    name = "the basket's items"
    items = as_labels(list(dict.fromkeys(as_labels(items, name, mixed=True).tolist())), name, mixed=True)
    return items, np.full(len(items), in_basket)


def _items_and_values(person: Any, n_items: int) -> tuple[Any, Any]:
    """Return a person's items, and their ratings or else None."""
    if frames.is_frame(person):
        roles = named_roles(frames.column_names(person))
        return person[roles["item"][0]], person[roles["rating"][0]] if "rating" in roles else None
    is_series = hasattr(person, "iloc")
    if isinstance(person, Mapping) or (is_series and _maps_items_to_ratings(person, n_items)):
        return list(person.keys()), [value for _, value in person.items()]
    return person, None


def _is_one_person(frame: Any) -> bool:
    """Tell whether a frame has only a column of items, and perhaps one of ratings."""
    names = frames.column_names(frame)
    roles = set(named_roles(names))
    return roles in ({"item"}, {"item", "rating"}) and len(names) == len(roles)


def _maps_items_to_ratings(series: Any, n_items: int) -> bool:
    """Tell a pandas Series of ratings by item from a column of items, whose index only numbers its rows."""
    index, values = series.index, as_array(series)
    if "item" in named_roles([series.name]) or any(isinstance(value, str) for value in values[:1]):
        return False
    if not len(series) or index.dtype.kind not in "iu" or "item" in named_roles([index.name]):
        return True
    numbers_rows = np.array_equal(index, np.arange(len(index)))
    if values.dtype.kind == "f" and (len(values) == n_items or not numbers_rows):
        return True  # Such as a row of a wide frame.
    is_rating = "rating" in named_roles([series.name])
    if numbers_rows and values.dtype.kind != "f" and not is_rating:
        return False
    if not numbers_rows and (is_rating or not isinstance(series.name, str)):
        return True
    raise ValueError(
        "it is unclear whether this Series holds items, or the ratings of the items in its index; pass "
        "series.tolist() for a basket of items, or series.to_dict() for ratings"
    )
