"""People that a model was not fitted on: their ratings or their basket, as rows over the fitted items."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Compressed
from ..ratings import frames
from ..ratings.column_names import named_roles
from ..ratings.labels import Lookup, as_array, as_labels, check_distinct, is_single
from ..ratings.ratings import Ratings, as_values
from ..runtime import warn_caller
from ..spelling import listed
from .history import People, moved, one_row, with_times
from .recency import time_order

NEW_PERSON = "new"
_NEW = np.array([NEW_PERSON], object)


class UnknownItemWarning(UserWarning):
    """Some items were ignored, because the model was not fitted on them."""


def warn_unknown(items: np.ndarray) -> None:
    distinct = list(dict.fromkeys(items.tolist()))
    warn_caller(f"ignoring items that the model does not know: {listed(distinct)}", UnknownItemWarning)


def new_people(
    people: Any, items: Lookup, dtype: np.dtype, in_basket: float | None = None, timed: bool = False
) -> tuple[np.ndarray, People]:
    """Return the labels of new people, and their ratings of the fitted items, with their ages if `timed`.

    An item in a basket gets the value `in_basket`. Without that, a basket is an error.
    """
    if _is_one_person(people):
        return _NEW, People(_sorted_row(dict(_events(people, items, in_basket)), items, dtype))
    people, times = with_times(people, None if timed else False)
    shape, positions = (len(people.users), len(items.labels)), items.find(people.items)
    rated, order = moved(people.rows, shape, np.arange(shape[0]), positions)
    if len(order) < len(people):
        warn_unknown(people.items[np.unique(people.rows.columns[positions[people.rows.columns] < 0])])
    rated = replace(rated, values=rated.values.astype(dtype))
    return people.users, People(rated, None if times is None else time_order(rated, times[order]).double_ages)


def recent_events(recent: Any, items: Lookup, dtype: np.dtype, in_basket: float, adds: bool) -> People:
    """Return one person's events, which are given from the earliest to the latest. Repeats add up if `adds`."""
    values: dict[int, float] = {}
    times = {}
    for time, (item, value) in enumerate(_events(recent, items, in_basket)):
        values[item] = values.get(item, 0) + value if adds else value
        times[item] = 0 if isinstance(recent, set | frozenset) else time
    rated = _sorted_row(values, items, dtype)
    return People(rated, time_order(rated, np.array([times[item] for item in sorted(times)])).double_ages)


def _events(person: Any, known: Lookup, in_basket: float | None) -> list[tuple[int, float]]:
    """Return the position and the value of each of one person's known items, in the given order."""
    items, values = _items_and_values(person, len(known.labels))
    if values is not None:
        labels = as_labels(items, "the rated items", mixed=True)
        check_distinct(labels, "the rated items")
        values = as_values(values, "the ratings")
        labels, values = labels[values == values], values[values == values].tolist()
    elif in_basket is None:
        raise TypeError(
            f"ratings must be a dict from item to rating, or a Ratings, but this {type(person).__name__} has no ratings"
        )
    elif type(items) is not list and is_single(items):
        raise TypeError(f"pass a dict from item to rating, or a list of items such as [{items!r}]")
    else:
        labels = as_labels(items, "the basket's items", mixed=True)
        values = [in_basket] * len(labels)
    positions = known.find(labels).tolist()
    if -1 in positions:
        warn_unknown(labels[np.less(positions, 0)])
    return [event for event in zip(positions, values, strict=True) if event[0] >= 0]


def _sorted_row(ratings: dict[int, float], items: Lookup, dtype: np.dtype) -> Compressed:
    columns = sorted(ratings)
    return one_row(columns, [ratings[column] for column in columns], len(items.labels), dtype)


def _items_and_values(person: Any, n_items: int) -> tuple[Any, Any]:
    """Return a person's items, and their ratings or else None."""
    if type(person) is list:
        return person, None
    if frames.is_frame(person):
        roles = named_roles(frames.column_names(person))
        if "item" not in roles:
            raise ValueError(f"the frame needs a column called 'item', but has {frames.column_names(person)}")
        return person[roles["item"][0]], person[roles["rating"][0]] if "rating" in roles else None
    is_series = hasattr(person, "iloc")
    if isinstance(person, Mapping) or (is_series and _maps_items_to_ratings(person, n_items)):
        return list(person.keys()), [value for _, value in person.items()]
    return person, None


def _is_one_person(people: Any) -> bool:
    """Tell one person from many. A frame is one if it has only a column of items, and perhaps one of ratings."""
    if type(people) in (list, dict) or not frames.is_frame(people):
        return not isinstance(people, Ratings)
    names = frames.column_names(people)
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
