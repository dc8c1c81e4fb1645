"""A file of (user, item) pairs to predict."""

from os import PathLike
from typing import NamedTuple

import numpy as np

from .cells import labels_in
from .columns import long_columns, named
from .header import find_table
from .long import check_fields
from .options import FileError, ReadOptions, naming, quoted
from .source import open_source, read_grid
from .words import plain


class Labels(NamedTuple):
    """A column of labels, as ``distinct[codes]``."""

    distinct: np.ndarray
    codes: np.ndarray


def read_pairs(path: str | PathLike, like: ReadOptions) -> tuple[Labels, Labels]:
    """Return the users and the items of a long table, in the file's order.

    `like` holds the options of the ratings file. Its encoding serves here too, and so do its column names
    if this file has them.
    """
    options = ReadOptions(encoding=like.encoding)
    with naming(path):
        grid = find_table(read_grid(open_source(path), options), options)
        names = set(map(plain, grid.names or ()))
        user, item = (name if plain(str(name)) in names and name else None for name in (like.user, like.item))
        unrated = grid.select([place for place in range(grid.width) if place not in named(grid, "rating")])
        try:
            columns = long_columns(unrated, ReadOptions(user=user, item=item), ("user", "item"))
        except FileError:
            found = f", but has {quoted(grid.names)}" if grid.names else ""
            raise FileError(f'it needs a column called "user" and one called "item"{found}.') from None
        check_fields(unrated, max(columns.values()))
        users, items = (Labels(*labels_in(unrated, columns[role], role)) for role in ("user", "item"))
    return users, items
