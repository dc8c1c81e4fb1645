"""Pairs of a user and an item: those to predict or to filter by, and another tool's lists or predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.table import Table
from .column_names import plain
from .frames import column_names, is_frame, named_roles


def as_pairs(pairs: Any, name: str) -> dict[str, Any]:
    """Return the columns "user" and "item" as they were given, and any of "rank", "score" and "rating".

    `pairs` is a frame, a `Table`, a dict of columns, a tuple (users, items), or has one pair in each row.
    """
    if isinstance(pairs, Table | Mapping) or is_frame(pairs):
        names = column_names(pairs) if is_frame(pairs) else list(getattr(pairs, "columns", pairs))
        found = {plain(str(each)): [each] for each in names if plain(str(each)) in ("rank", "score")}
        found |= named_roles([each for each in names if plain(str(each)) not in found])
        users, items = found.get("user", []), found.get("item", [])
        if len(names) == 2 and len(users) + len(items) < 2:
            users, items = (
                [each] for each in (names[::-1] if names[0] in items or names[1] in users else names)
            )
        if len(users) != 1 or len(items) != 1:
            raise ValueError(
                f"{name} needs a column of users and one of items, but has {names}; "
                "give it columns called 'user' and 'item'"
            )
        return {role: pairs[each[0]] for role, each in (found | {"user": users, "item": items}).items()}
    if not (isinstance(pairs, tuple) and len(pairs) == 2):
        rows = pairs if isinstance(pairs, np.ndarray) else np.array(pairs, object)
        if rows.shape != (0,) and (rows.ndim != 2 or rows.shape[1] != 2):
            raise ValueError(
                f"{name} must hold one (user, item) in each row, but has shape {rows.shape}; "
                "or pass a tuple (users, items)"
            )
        pairs = rows.reshape(-1, 2).T
    return {"user": pairs[0], "item": pairs[1]}
