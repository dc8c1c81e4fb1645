"""Long tables: a row for each rating or event."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...spelling import option
from ..errors import TableError
from ..events import Contents, Events, RatedTwiceError
from ..feedback import stated_by
from ..marks import check_marks
from ..options import ReadOptions
from .clock import find_clock
from .grid import Encoded, Grid
from .labels import AnyGrid, check_spelling, unlabelled, without_unlabelled
from .roles import check_users, find_roles
from .values import checked_counts, numbers_in, worth_in


def read_long(grid: Grid, options: ReadOptions) -> tuple[Contents, str]:
    """Return the ratings, and a few words on how they were read."""
    columns = find_roles(grid, options)
    rating = columns.get("rating")
    advice = f"If such lines are to be left out, pass {option('user', grid.choice(columns['user']))}."
    # Nearly always every row has its labels, so the values are read meanwhile.
    whole, early = grid, grid.start(_values, grid, rating, options)
    grid, users, items = labelled_rows(grid, columns, advice if options.user is None else None)
    values = early() if grid is whole else _values(grid, rating, options)
    shape = len(users.distinct), len(items.distinct)
    when = _times(grid, list(columns.values()), values, options)
    events = Events(shape, users.codes, items.codes, values, options.duplicates, when)
    try:
        rows = events.merged()
    except RatedTwiceError as error:
        first, second = map(grid.place, error.positions)
        raise TableError(f"{first} and {second}: {error.labelled(users.distinct, items.distinct)}") from None
    check_users(grid, columns, *shape, options)
    if options.na_values is None and options.values is None and not options.adds_up:
        check_marks(rows)
    stated = stated_by(None if rating is None else grid.name(rating), options.duplicates, options.values)
    how = f"a long table (columns {grid.headings(list(columns.values()))})"
    return Contents(users.distinct, items.distinct, rows, events, stated), how


def labelled_rows(
    grid: AnyGrid, columns: dict[str, int], advice: str | None
) -> tuple[AnyGrid, Encoded, Encoded]:
    """Return the rows that have a user and an item, and those labels. `advice` is for when most have not."""
    grid.check_fields(max(columns.values()))
    later = grid.start(grid.labels, columns["item"])
    users, items = grid.labels(columns["user"]), later()
    if (lacking := unlabelled(grid, users) | unlabelled(grid, items)).any():
        # Without those rows, the labels may be fewer, and integers.
        return labelled_rows(without_unlabelled(grid, lacking, "user or item", advice), columns, advice)
    check_spelling(users.distinct, "user", grid.note)
    check_spelling(items.distinct, "item", grid.note)
    return grid, users, items


def _values(grid: Grid, column: int | None, options: ReadOptions) -> np.ndarray:
    if column is None:
        return np.ones(len(grid))
    values = (
        worth_in(grid, column, options) if options.values else numbers_in(grid, [column], options.decimal)
    )
    return checked_counts(grid, [column], values, options).ravel()


def _times(grid: Grid, taken: list[int], values: np.ndarray, options: ReadOptions) -> Callable | None:
    """Return a function from rows to their times. Times that the caller described are read at once."""
    clock = find_clock(grid, taken, options)
    if clock is None or (options.time is None and options.time_format is None):
        return clock
    counted = np.flatnonzero(~np.isnan(values))
    known = clock(counted)
    times = np.zeros(len(values), known.dtype)
    times[counted] = known
    return partial(np.take, times)
