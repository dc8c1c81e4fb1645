"""Telling a long table from a wide one, or else asking."""

import numpy as np

from ...ratings.column_names import SUGGESTIVE
from ...spelling import option
from ..formats import Grid
from ..options import FileError, ReadOptions, if_lists
from ..words import Kind
from .columns import is_time, named, on_scale, rank_of, sampled_numbers


def choose_layout(grid: Grid, options: ReadOptions) -> str:
    """Return "long" or "wide", or refuse a table that could be either."""
    stated = options.layout or ("wide" if options.items_in_rows else None)
    if stated is None and (options.item is not None or options.rating is not None or options.is_log):
        stated = "long"
    if (short := grid.first_short()) is not None and (grid.separator == " " or not (grid.names or stated)):
        raise _uneven(grid, short)
    if layout := stated or ("long" if _named_as_long(grid) else _by_cells(grid)):
        return layout
    raise FileError(
        f"its layout is unclear. Pass {option('layout', 'long')} if each row is a user, an item and a rating, "
        f"or {option('layout', 'wide')} if each column is an item. {if_lists()}"
    )


def _uneven(grid: Grid, short: int) -> FileError:
    ended = grid.columns[-1].is_null().to_numpy()
    # Point at the line that is unlike most.
    row, other, than = (
        (int(ended.argmin()), short, "more") if ended.mean() > 0.5 else (short, ended.argmin(), "fewer")
    )
    problem = f"it has {than} fields than {grid.place(other)}"
    if grid.separator == " ":
        row, problem = (short, "it has too few fields") if grid.names else (row, problem)
        return grid.refuse(
            row, f'{problem}, and spaces do not show which is missing. Write "-" in each gap.', if_lists()
        )
    advice = (
        f"If a table's lines may end early, pass {option('layout', 'long')} or {option('layout', 'wide')}."
    )
    return grid.refuse(
        row, f"{problem}. Quote any cell that contains the separator.", f"{if_lists()} {advice}"
    )


def _named_as_long(grid: Grid) -> bool:
    """Tell whether the header names a rating, or a user and an item. A film may be called "Game" or "Score"."""
    user, item, rating = (named(grid, role) for role in ("user", "item", "rating"))
    if rating:
        return bool(user or item) or grid.width <= 3 or rank_of(grid, rating[0]) < SUGGESTIVE
    return bool(user and item) and (
        grid.width <= 3 or grid.distinct_share(user[0]) < 1 or rank_of(grid, item[0]) == 0
    )


def _by_cells(grid: Grid) -> str | None:
    columns = [place for place in range(grid.width) if not is_time(grid, place)]
    if len(columns) < 2:
        return "long"
    first, second, *rest = columns
    # A wide table names each user once, but for the odd form that was sent twice.
    repeats = grid.distinct_share(first) < (0.8 if grid.names else 1)
    if grid.kinds[second] is Kind.TEXT:
        return "long" if repeats or len(rest) < 2 or not grid.names else "wide"
    if repeats and rest and grid.kinds[first] is grid.kinds[rest[0]] is Kind.TEXT:
        return "long"
    numbers = sampled_numbers(grid, [first, second])
    # Ids are whole numbers, and few items are missing.
    gaps = np.mean([grid.kind(cell) is Kind.MISSING for cell in grid.sample[:, second]])
    unlike_ids = (numbers != np.floor(numbers)).any() or gaps > 0.1
    if (
        (grid.names and not repeats)
        or unlike_ids
        or (len(rest) > 2 and (gaps or not all(grid.sample[:, first])))
    ):
        return "wide" if rest else None
    if not rest:
        return "long"
    one_scale = on_scale(grid, second, rest)
    timed = any(is_time(grid, place) for place in range(rest[0], grid.width))
    if len(rest) == 1 and (timed or not one_scale or (repeats and not grid.names)):
        return "long"
    if len(rest) == 2 and repeats and not one_scale:
        return "long"
    pairs = {tuple(row) for row in grid.sample[:, [first, second]]}
    unlike_long = len(pairs) < len(grid.sample) or (len(rest) > 2 and not repeats)
    return "wide" if one_scale and unlike_long else None
