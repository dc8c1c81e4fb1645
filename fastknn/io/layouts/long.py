"""Long tables: a row for each rating, or for each pair to predict."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...ratings.column_names import plain
from ...ratings.events import Events, RatedTwiceError
from ...ratings.feedback import stated_by
from ...ratings.ratings import Ratings
from ...spelling import option
from ..formats import Encoded, Grid, encode_sorted
from ..options import FileError, ReadOptions, quoted
from .columns import check_users, long_columns, named
from .events import Clock, checked_counts, event_column, find_clock, worth_in
from .header import check_fields
from .labels import as_labels, is_blank, spelled, spellings, without_unlabelled
from .values import ratings_in

_SIDES = ("user", "item")
_PROBE = 10_000


def read_long(grid: Grid, options: ReadOptions) -> tuple[Ratings, str]:
    """Return the ratings, and a few words on how they were read."""
    if options.values is not None and options.rating is None:
        options = replace(options, rating=event_column(grid, options) + 1)
    columns = long_columns(grid, options, (*_SIDES, "rating"))
    advice = f"If such lines are to be left out, pass {option('user', columns['user'] + 1)}."

    def values_in(rows: Grid) -> np.ndarray:
        if "rating" not in columns:
            return np.ones(len(rows))
        place = columns["rating"]
        values = worth_in(rows, place, options) if options.values else ratings_in(rows, [place], options)[0]
        return checked_counts(rows, [place], values, options)

    with ThreadPoolExecutor(1) as pool:
        # Nearly always every row has its labels, so the ratings are read meanwhile.
        whole, early = grid, pool.submit(copy_context().run, values_in, grid)
        grid, sides = _labelled(grid, columns, advice if options.user is None else None)
    values = early.result() if grid is whole else values_in(grid)
    clock = find_clock(grid, list(columns.values()), options)
    ratings = _collect(grid, sides, values, options.duplicates, clock)
    name = grid.name(columns["rating"]) if "rating" in columns else None
    ratings.stated = stated_by(name, options.duplicates, options.values)
    check_users(grid, columns, ratings.shape, options)
    headings = grid.headings([columns[role] for role in (*_SIDES, "rating") if role in columns])
    return ratings, f"a long table (columns {headings})"


def pairs_in(grid: Grid, like: ReadOptions) -> tuple[Encoded, Encoded]:
    """Return the users and the items, by the column names in `like` if the table has them."""
    names = set(map(plain, grid.names or ()))
    user, item = (name if name and plain(str(name)) in names else None for name in (like.user, like.item))
    grid = grid.select([place for place in range(grid.width) if place not in named(grid, "rating")])
    try:
        columns = long_columns(grid, ReadOptions(user=user, item=item), _SIDES)
    except FileError:
        found = f", but has {quoted(grid.names)}" if grid.names else ""
        raise FileError(
            f'it needs a header with a column called "user" and one called "item"{found}.'
        ) from None
    users, items = _labelled(grid, columns, "")[1]
    return Encoded(_plain(users.distinct), users.codes), Encoded(_plain(items.distinct), items.codes)


def _labelled(grid: Grid, columns: dict[str, int], advice: str | None) -> tuple[Grid, list[Encoded]]:
    """Return the rows that have a user and an item, and those labels."""
    check_fields(grid, max(columns.values()))
    # Arrow releases the interpreter while it hashes, so both columns are worked on at once.
    with ThreadPoolExecutor(2) as pool:
        sides = list(pool.map(lambda role: _encoded(grid.columns[columns[role]], grid.is_text), _SIDES))
    if (lacking := is_blank(sides[0]) | is_blank(sides[1])).any():
        return _labelled(without_unlabelled(grid, lacking, "user or item", advice), columns, advice)
    return grid, [
        Encoded(as_labels(texts, role), codes) for role, (texts, codes) in zip(_SIDES, sides, strict=True)
    ]


def _collect(
    grid: Grid, sides: Sequence[Encoded], values: np.ndarray, duplicates: str, clock: Clock | None
) -> Ratings:
    (users, user_ranks), (items, item_ranks) = (_ranked(side) for side in sides)
    events = Events((len(users), len(items)), user_ranks, item_ranks, values, duplicates, clock)
    try:
        return Ratings(users, items, events.merged(), events)
    except RatedTwiceError as error:
        first, second = map(grid.place, error.positions)
        raise FileError(f"{first} and {second}: {error.labelled(users, items)}") from None


def _ranked(side: Encoded) -> Encoded:
    """Return the labels in sorted order, and each row's place among them. Python sorts text far more slowly."""
    labels, ranks = encode_sorted(side.distinct)
    return Encoded(_plain(labels), ranks.take(side.codes))


def _encoded(cells: pa.ChunkedArray, from_text: bool) -> Encoded:
    """Return a column's spellings. Sorting is quicker than hashing where a text stands in under four rows."""
    # Among n of d different texts, about n² / 2d are repeats.
    most_repeats = min(0.2 * _PROBE, 2 * _PROBE**2 / max(len(cells), 1))
    if cells.type == pa.string() and _PROBE - len(cells[:_PROBE].unique()) < most_repeats:
        return encode_sorted(spellings(cells.combine_chunks(), from_text))
    return spelled(cells, from_text)


def _plain(labels: pa.Array) -> np.ndarray:
    return labels.to_numpy(zero_copy_only=False, writable=True)
