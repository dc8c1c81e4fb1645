"""Tables that go with ratings: labels to filter by, and lists to judge."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...data.table import Table
from ...ratings.column_names import plain, role_of
from ..formats import Encoded, Grid
from ..layouts.columns import named
from ..layouts.header import check_fields
from ..layouts.labels import is_blank, spelled
from ..layouts.long import pairs_in
from ..layouts.values import ratings_in
from ..options import FileError, ReadOptions, quoted

# For users and for items, a function that marks the texts which name one.
Known = Mapping[str, Callable[[np.ndarray], np.ndarray]]


def filter_in(grid: Grid, noun: str, like: ReadOptions, known: Known) -> dict[str, Encoded]:
    """Return the labels of a `noun` in a table, and for items their users too, if it has them."""
    places = {role: _named(grid, role, like) for role in ("user", "item")}
    other = "user" if noun == "item" else "item"
    if grid.width == 1:
        if places[other] and not places[noun] and plain(grid.name(0)) not in ("id", "name"):
            raise FileError(f"its column is headed {grid.headings([0])}, but {noun}s are needed here.")
        return {noun: _filled(grid, 0)}
    if places[noun] and (noun == "user" or not places["user"]):
        for place in range(grid.width) if noun == "item" else ():
            if not role_of(grid.name(place)) and known["user"](grid.sample[:, place]).mean() > 0.5:
                raise FileError(
                    f'column {grid.headings([place])} may hold users. If so, call it "user", and otherwise '
                    "keep only the column of items."
                )
        check_fields(grid, places[noun][0])
        return {noun: _filled(grid, places[noun][0])}
    if noun == "item" and places["user"] and plain(grid.name(places["user"][0])) in ("id", "name"):
        raise FileError(
            f'it is unclear what column {grid.headings(places["user"][:1])} holds. Call the columns "user" and '
            '"item", or keep only the column of items.'
        )
    users, items = pairs_in(grid, like)
    return {"user": users, "item": items} if noun == "item" else {"user": users}


def lists_in(grid: Grid, like: ReadOptions) -> Table:
    """Return the users and items of ranked lists, with their rank, score and rating if the table has them."""
    names = [plain(name) for name in grid.names or ()]
    order: dict[str, Any] = {}
    places: dict[str, int] = {name: names.index(name) for name in ("rank", "score") if name in names}
    if rated := [place for place in named(grid, "rating") if place not in places.values()]:
        places["rating"] = rated[0]
    for column, place in places.items():
        order[column] = ratings_in(grid, [place], ReadOptions())[0]
        if np.isnan(order[column]).any() and len(order) == 1:
            raise grid.refuse_cell(int(np.isnan(order[column]).argmax()), place, "is no number. Fill it in.")
    if places:
        grid = grid.select([other for other in range(grid.width) if other not in places.values()])
    elif grid.width > 2 and grid.names is None:
        raise FileError(
            f"it needs a header that names the columns, such as {quoted(['user', 'item', 'rank'])}."
        )
    users, items = (side.distinct[side.codes] for side in pairs_in(grid, like))
    if len(users) < len(grid):
        raise FileError("every line of the lists needs a user and an item. Fill them in.")
    return Table(user=users, item=items, **order)


def _named(grid: Grid, role: str, like: ReadOptions) -> list[int]:
    chosen = plain(str(like.columns.get(role, "")))
    return [place for place in range(grid.width) if chosen and plain(grid.name(place)) == chosen] or named(
        grid, role
    )


def _filled(grid: Grid, column: int) -> Encoded:
    cells = spelled(grid.columns[column], grid.is_text)
    return Encoded(cells.distinct.to_numpy(zero_copy_only=False), cells.codes[~is_blank(cells)])
