"""Pairs of a user and an item: those to predict or to filter by, and another tool's lists or predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.table import Table
from .column_names import named_roles, plain, topic_of
from .frames import column_names, is_frame

_ASIDE = ("time", "row_numbers", "money")


def pair_columns(names: list[str]) -> dict[str, int] | None:
    """Return the places of "user" and "item" in a header, and of any "rank", "score" and "rating".

    Beside those numbers and times, just two columns need no usual names. Otherwise None says that it is unclear.
    """
    found = {plain(name): place for place, name in enumerate(names) if plain(name) in ("rank", "score")}
    named = named_roles(name for name in names if plain(name) not in found)
    if any(len(named.get(role, ())) > 1 for role in ("user", "item")):
        return None
    found |= {role: names.index(surest[0]) for role, surest in named.items()}
    lacking = [role for role in ("user", "item") if role not in found]
    spare = [
        place
        for place, name in enumerate(names)
        if place not in found.values() and topic_of(name) not in _ASIDE
    ]
    if lacking and len(spare) != len(lacking):
        return None
    return found | dict(zip(lacking, spare, strict=False))


def as_pairs(pairs: Any, name: str) -> dict[str, Any]:
    """Return the columns "user" and "item" as they were given, and any of "rank", "score" and "rating".

    `pairs` is a frame, a `Table`, a dict of columns, a tuple (users, items), or has one pair in each row.
    """
    if isinstance(pairs, Table | Mapping) or is_frame(pairs):
        keys = column_names(pairs) if is_frame(pairs) else list(getattr(pairs, "columns", pairs))
        if (columns := pair_columns(list(map(str, keys)))) is None:
            raise ValueError(
                f"{name} needs a column of users and one of items, but has {keys}; "
                "give it columns called 'user' and 'item'"
            )
        return {role: pairs[keys[place]] for role, place in columns.items()}
    if not (isinstance(pairs, tuple) and len(pairs) == 2):
        rows = pairs if isinstance(pairs, np.ndarray) else np.array(pairs, object)
        if rows.shape != (0,) and (rows.ndim != 2 or rows.shape[1] != 2):
            raise ValueError(
                f"{name} must hold one (user, item) in each row, but has shape {rows.shape}; "
                "or pass a tuple (users, items)"
            )
        pairs = rows.reshape(-1, 2).T
    return {"user": pairs[0], "item": pairs[1]}
