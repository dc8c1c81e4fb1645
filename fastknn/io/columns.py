"""What the columns of a table are: which layout they make, and which role each one has."""

import numpy as np

from .cells import rough_number
from .grid import Grid
from .options import FileError, ReadOptions, note, quoted
from .words import (
    DETAILS,
    SUGGESTIVE,
    Kind,
    clean,
    names_remarks,
    names_row_numbers,
    names_time,
    plain,
    role_of,
)

# Seconds since 1970 have been above this since 1973. No rating is.
_UNIX_TIME = 1e8


def guess_layout(grid: Grid, options: ReadOptions) -> str:
    """Return "long" or "wide", or refuse a table that could be either."""
    if options.layout or options.items_in_rows:
        return options.layout or "wide"
    if options.item is not None or options.rating is not None or _named_as_long(grid):
        return "long"
    columns = [place for place in range(grid.width) if not is_time(grid, place)]
    if len(columns) < 2:
        return "long"
    first, second = columns[:2]
    texts = [place for place in columns[:3] if grid.kinds[place] is Kind.TEXT]
    # A wide table names each user once, but for the odd form that was sent twice.
    repeats = grid.distinct_share(first) < (0.8 if grid.names else 1)
    if second in texts and (repeats or len(columns) <= 3 or not grid.names):
        return "long"
    if repeats and len(texts) > 1:
        return "long"
    if (grid.names and not repeats and len(columns) > 2) or not _could_be_ids(grid, first, second):
        return "wide" if len(columns) > 2 else _ambiguous()
    return _layout_of_numbers(grid, columns, repeats)


def _layout_of_numbers(grid: Grid, columns: list[int], repeats: bool) -> str:
    """Judge a table whose second column could hold item ids or ratings."""
    if len(columns) == 2:
        return "long" if repeats or not grid.names else _ambiguous()
    one_scale = on_scale(grid, columns[1], columns[2:])
    timed = any(is_time(grid, place) for place in range(columns[2], grid.width))
    if len(columns) == 3 and (timed or not one_scale or (repeats and not grid.names)):
        return "long"
    if len(columns) == 4 and repeats and not one_scale:
        return "long"
    pairs = {tuple(row) for row in grid.sample[:, columns[:2]]}
    if one_scale and (len(pairs) < len(grid.sample) or (len(columns) > 4 and not repeats)):
        return "wide"
    return _ambiguous()


def _ambiguous() -> str:
    raise FileError(
        'its layout is unclear. Pass layout="long" if each row is a user, an item and a rating, '
        'or layout="wide" if each column is an item.'
    )


def _named_as_long(grid: Grid) -> bool:
    user, item, rating = (named(grid, role) for role in ("user", "item", "rating"))
    sure = sum(bool(columns) and rank_of(grid, columns[0]) < SUGGESTIVE for columns in (user, item, rating))
    if rating:
        return (
            bool(user and item) or sure > 1 or grid.width <= 3 or (sure > 0 and grid.distinct_share(0) < 0.8)
        )
    # A wide table may have a film called "Game" or "Show".
    return bool(user and item) and (
        grid.width <= 3 or grid.distinct_share(user[0]) < 1 or (sure > 1 and rank_of(grid, item[0]) == 0)
    )


def _could_be_ids(grid: Grid, *columns: int) -> bool:
    numbers = np.concatenate([sampled_numbers(grid, column) for column in columns])
    cells = grid.sample[:, columns]
    unrated = any(grid.kind(cell) is Kind.MISSING for cell in cells[:, -1])
    return all(cells[:, 0]) and not unrated and bool((numbers == np.floor(numbers)).all())


def sampled_numbers(grid: Grid, columns: int | list[int]) -> np.ndarray:
    """Return the distinct numbers among the sampled cells of some columns."""
    numbers = np.array([rough_number(cell) for cell in set(grid.sample[:, columns].ravel()) - grid.marks])
    return numbers[np.isfinite(numbers)]


def on_scale(grid: Grid, column: int, others: list[int]) -> bool:
    """Tell whether a column's numbers could be ratings of the same kind as those in the others."""
    own, rest = sampled_numbers(grid, column), sampled_numbers(grid, others)
    return not len(own) or not len(rest) or np.abs(own).max() <= 2 * np.abs(rest).max()


def is_time(grid: Grid, column: int) -> bool:
    """Tell whether a column says when, by its dates or by numbers too large for ratings."""
    if grid.kinds[column] is Kind.DATE:
        return True
    if names_time(grid.name(column)):
        # "Time" is also a film.
        return grid.kinds[column] is Kind.TEXT or bool((sampled_numbers(grid, column) > 1000).any())
    if grid.kinds[column] is not Kind.NUMBER or column < 2 or role_of(grid.name(column)):
        return False
    digits = (cell.partition(".")[0] if cell.count(".") == 1 else cell for cell in grid.sample[:, column])
    return all(rough_number(plain(cell)) > _UNIX_TIME for cell in digits if cell)


def named(grid: Grid, role: str) -> list[int]:
    """Return the columns whose names suggest a role, surest first."""
    found = [place for place, name in enumerate(grid.names or ()) if (role_of(name) or ("",))[0] == role]
    return sorted(found, key=lambda place: rank_of(grid, place))


def rank_of(grid: Grid, column: int) -> int:
    return (role_of(grid.name(column)) or ("", 2 * SUGGESTIVE))[1]


def find_column(grid: Grid, role: str, chosen: str | int) -> int:
    """Return the column that a caller gave by name, or by position from 1."""
    names = grid.names or []
    for spell in (clean, plain) if isinstance(chosen, str) else ():
        found = [place for place, name in enumerate(names) if spell(name) == spell(str(chosen))]
        if len(found) == 1:
            return found[0]
    if str(chosen).isdecimal() and 1 <= int(chosen) <= grid.width:
        return int(chosen) - 1
    choices = f"one of {quoted(names, 12)}, or " if names else ""
    raise FileError(
        f"it has no single column {chosen!r}. Set {role}= to {choices}a position from 1 to {grid.width}."
    )


def long_columns(grid: Grid, options: ReadOptions, roles: tuple[str, ...]) -> dict[str, int]:
    """Return the column of each role in a long table. There may be none for the rating."""
    chosen = options.columns
    if chosen.get("rating") == "none":
        roles = roles[:2]
    found = {role: find_column(grid, role, chosen[role]) for role in roles if role in chosen}
    if len(set(found.values())) < len(found):
        raise FileError("user=, item= and rating= must be different columns.")
    for role in roles:
        candidates = [place for place in named(grid, role) if place not in found.values()]
        if role not in found and candidates:
            if len(candidates) > 1 and rank_of(grid, candidates[0]) == rank_of(grid, candidates[1]):
                raise _unclear(grid, [role], candidates)
            found[role] = candidates[0]
    return found | _by_position(grid, found, roles)


def _by_position(grid: Grid, found: dict[str, int], roles: tuple[str, ...]) -> dict[str, int]:
    """Give the roles that no name settled to the columns left over, where that can be done in one way."""
    spare = [place for place in range(grid.width) if place not in found.values()]
    rest = [place for place in spare if not is_time(grid, place) and not _is_surplus(grid, place, found)]
    labels = [role for role in ("user", "item") if role not in found]
    if len(rest) < len(labels):
        raise FileError(
            f"it has no column for the {labels[-1]}s. A long table needs users and items: name their columns "
            'with user= and item=. If each column is an item, pass layout="wide".'
        )
    if "rating" in found or "rating" not in roles:
        ids = [place for place in rest if plain(grid.name(place)).endswith("id")]
        rest = ids if len(ids) == len(labels) else rest
        if labels and grid.names and len(rest) > len(labels):
            raise _unclear(grid, labels, rest)
        return dict(zip(labels, rest, strict=False))
    if len(rest) == len(labels):
        if spare != rest:
            note("The file has no column of ratings, so every row counts as a rating of 1.")
        return dict(zip(labels, rest, strict=True))
    numeric = [place for place in rest if grid.kinds[place] is not Kind.TEXT]
    rating = numeric[0] if len(numeric) == 1 else rest[len(labels)]
    others = [place for place in rest if place != rating]
    if grid.names and ((len(others) > len(labels) and (labels or len(numeric) != 1)) or not numeric):
        raise _unclear(grid, [*labels, "rating"], rest)
    return dict(zip(labels, others, strict=False)) | {"rating": rating}


def _is_surplus(grid: Grid, column: int, found: dict[str, int]) -> bool:
    """Tell whether a column holds row numbers, remarks, years, or a second name for something already found."""
    role = role_of(grid.name(column))
    if role and role[0] in found and (role[1] < SUGGESTIVE or {"user", "item"} <= set(found)):
        return True
    if names_remarks(grid.name(column)) and grid.kinds[column] is not Kind.NUMBER:
        return True
    if grid.names is None:
        # As pandas numbers them. No real table has users who each rate once, in order, and a fourth column.
        return column == 0 and grid.width > 3 and grid.is_counted(0, start=0)
    if plain(grid.name(column)) in DETAILS:
        return True
    return names_row_numbers(grid.name(column)) and grid.distinct_share(column) == 1


def _unclear(grid: Grid, roles: list[str], candidates: list[int]) -> FileError:
    which = "which of" if len(candidates) > 1 else "whether"
    return FileError(
        f"it is unclear {which} {grid.headings(candidates)} holds the {' and the '.join(roles)}. "
        f"Pass {' and '.join(f'{role}=' for role in roles)}"
        + (' (rating="none" counts every row as 1)' if "rating" in roles else "")
        + ' or, if each column is an item, layout="wide".'
    )
