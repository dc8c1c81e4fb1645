"""Telling a long table from a wide one, or else asking."""

from itertools import islice

import numpy as np

from ...spelling import option
from ..column_names import SUGGESTIVE, plain
from ..errors import TableError
from ..options import ReadOptions
from .cells import Kind
from .grid import Grid

# These show a table's layout as well as all its columns would.
_FIRST_COLUMNS = 20
# Scales of stars have at most this many steps.
MOST_STARS = 11


def choose_layout(grid: Grid, options: ReadOptions) -> str:
    """Return "long" or "wide", or refuse a table that could be either."""
    if layout := options.implied_layout or ("long" if is_named_long(grid) else _by_cells(grid)):
        return layout
    raise unclear_layout(grid.if_lists())


def unclear_layout(advice: str = "") -> TableError:
    return TableError(
        f"its layout is unclear. Pass {option('layout', 'long')} if each row is a user, an item and a rating, "
        f"or {option('layout', 'wide')} if each column is an item.",
        advice,
    )


def is_named_long(grid: Grid) -> bool:
    """Tell whether the header names a rating, or a user and an item. A film may be called "Game" or "Score"."""
    user, item, rating = map(grid.named, ("user", "item", "rating"))
    if rating:
        return bool(user or item) or grid.width <= 3 or grid.rank(rating[0]) < SUGGESTIVE
    if not (user and item):
        return False
    if grid.width <= 3 or grid.topic(item[0]) == "id" or grid.distinct_share(user[0]) < 1:
        return True
    could_be_film = grid.kinds[item[0]] is not Kind.TEXT and (grid.sampled_numbers(item[0]) <= 100).all()
    return plain(grid.name(item[0])) == "item" or (grid.rank(item[0]) < SUGGESTIVE and not could_be_film)


def could_be_triples(values: np.ndarray) -> bool:
    """Tell whether a few columns without gaps open with two that vary as ids do, and pair up about once each."""
    if not (len(values) and 2 <= values.shape[1] <= 4):
        return False
    head = values[:10_000].astype(np.float64)
    ids = head[:, :2]
    if np.isnan(head).any() or (ids != np.floor(ids)).any() or 2 * len(np.unique(ids, axis=0)) < len(ids):
        return False
    outgrow_ratings = head.shape[1] > 2 and ids.max() > max(MOST_STARS, 2 * np.abs(head[:, 2]).max())
    return bool(outgrow_ratings or max(len(np.unique(column)) for column in ids.T) > MOST_STARS)


def _by_cells(grid: Grid) -> str | None:
    """Return the layout that the first cells show, or None if they fit both."""
    columns = list(islice((each for each in range(grid.width) if not grid.is_time(each)), _FIRST_COLUMNS))
    if len(columns) > 2 and grid.topic(0) == "row_numbers" and grid.kinds[:2] == [Kind.NUMBER, Kind.TEXT]:
        del columns[0]
    if grid.has_index and grid.distinct_share(0) == 1:
        return "wide"
    if len(columns) < 2:
        return "long"
    first, second, *rest = columns
    # A wide table names each user once, but for the odd form that was sent twice.
    repeats = grid.distinct_share(first) < (0.8 if grid.names else 1)
    if grid.kinds[second] is Kind.TEXT:
        return "long" if repeats or len(rest) < 2 or not grid.names else "wide"
    if repeats and rest and grid.kinds[first] is grid.kinds[rest[0]] is Kind.TEXT:
        return "long"
    # Ids are whole numbers, and few items are missing.
    gaps = np.mean([grid.kind(cell) is Kind.MISSING for cell in grid.sample(second)])
    unlike_ids = (grid.sampled_numbers([first, second]) % 1).any() or gaps > 0.1
    first_is_filled = all(grid.sample(first))
    if (grid.names and not repeats) or unlike_ids or (len(rest) > 2 and (gaps or not first_is_filled)):
        first_is_rated = (grid.sampled_numbers(first) % 1).any() or not first_is_filled
        return "wide" if rest or (first_is_rated and grid.on_scale(first, [second])) else None
    if not rest:
        return "long"
    one_scale = grid.on_scale(second, rest)
    if len(rest) == 1 and (grid.is_time(grid.width - 1) or not one_scale or (repeats and not grid.names)):
        return "long"
    pairs = grid.sample([first, second]).tolist()
    unlike_long = len(set(map(tuple, pairs))) < len(pairs) or (len(rest) > 2 and not repeats)
    # A long table with this many columns gets an error that asks which is which.
    return "wide" if one_scale and unlike_long else "long" if len(rest) > 1 else None
