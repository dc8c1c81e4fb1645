"""What the columns of a table hold, and which role each one has in a long table."""

import re

import numpy as np

from ...ratings.column_names import SUGGESTIVE, names_time, plain, role_of
from ...ratings.times import UNIX_TIME
from ...spelling import option
from ..formats import Grid
from ..options import FileError, ReadOptions, if_header, if_lists, note, quoted
from ..words import (
    DETAILS,
    Kind,
    clean,
    names_events,
    names_id,
    names_remarks,
    names_row_numbers,
    rough_number,
)

# Numbers with such a name are ratings only if the caller says so.
_DOUBTFUL = re.compile(r"\w*(no|nr|num|number|code|key|price|cost|order|invoice|transaction|session)")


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
    if grid.kinds[column] is not Kind.NUMBER or column < 2 or 0 < len(grid.sample[0, column]) < 9:
        return False
    digits = (cell.partition(".")[0] if cell.count(".") == 1 else cell for cell in grid.sample[:, column])
    large = all(len(cell) > 8 and rough_number(plain(cell)) > UNIX_TIME for cell in digits if cell)
    return large and not role_of(grid.name(column))


def named(grid: Grid, role: str) -> list[int]:
    """Return the columns whose names suggest a role, surest first."""
    return [place for (found, _), place in grid.roles if found == role]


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
    choices = f"one of {quoted(names, 12)}, or " * bool(names) + f"a position from 1 to {grid.width}"
    raise FileError(f"it has no single column {chosen!r}. Set {option(role)} to {choices}.")


def long_columns(grid: Grid, options: ReadOptions, roles: tuple[str, ...]) -> dict[str, int]:
    """Return the column of each role in a long table. There may be none for the rating."""
    chosen = options.columns | ({} if options.time in (None, "none") else {"time": options.time})
    roles = roles[:2] if chosen.get("rating") == "none" else roles
    found = {role: find_column(grid, role, chosen[role]) for role in (*roles, "time") if role in chosen}
    if len(set(found.values())) < len(found):
        raise FileError(f"{', '.join(map(option, found))} must be different columns.")
    for role in roles:
        candidates = [place for place in named(grid, role) if place not in found.values()]
        if role not in found and candidates:
            if len(candidates) > 1 and rank_of(grid, candidates[0]) == rank_of(grid, candidates[1]):
                raise _unclear(grid, [role], candidates)
            found[role] = candidates[0]
    found |= _by_position(grid, found, [role for role in roles if role not in found])
    return {role: found[role] for role in roles if role in found}


def _by_position(grid: Grid, found: dict[str, int], roles: list[str]) -> dict[str, int]:
    """Give the roles that no name settled to the columns left over, in order, if nothing speaks against it."""
    spare = [place for place in range(grid.width) if place not in found.values()]
    rest = [place for place in spare if not is_time(grid, place) and not _is_surplus(grid, place, found)]
    sides = [role for role in roles if role != "rating"]
    ids = [place for place in rest if names_id(grid.name(place))]
    labels = (ids if len(ids) == len(sides) else rest)[: len(sides)]
    others = [place for place in rest if place not in labels]
    if len(labels) < len(sides) or (
        "user" in sides and found.get("item", grid.width) < labels[0] and not ids
    ):
        raise _no_column(sides[0] if len(sides) == 1 else "item")
    if sides and grid.names and len(ids) != len(sides) and len(rest) > len(roles):
        raise _unclear(grid, roles, rest)
    if "user" in sides and not grid.names and grid.width > 3 and len(grid) > 2 and grid.is_counted(0):
        # These may be row numbers, or users who each rated once.
        raise _unclear(grid, roles, spare)
    columns = dict(zip(sides, labels, strict=True))
    if "rating" not in roles:
        return columns
    if not (others := [place for place in others if place not in ids]):
        if len(spare) > len(labels):
            events = [place for place in spare if names_events(grid.name(place))]
            weigh = f" To weigh the events in {grid.headings(events)}, pass {option('values')}." * bool(
                events
            )
            note(f"The file has no column of ratings, so every row counts as a rating of 1.{weigh}")
        return columns
    rating = others[0]
    doubtful = (
        len(others) > 1 or _DOUBTFUL.fullmatch(plain(grid.name(rating))) or not all(grid.sample[:, rating])
    )
    if grid.kinds[rating] is Kind.TEXT or (grid.names and doubtful):
        raise _unclear(grid, ["rating"], others)
    return columns | {"rating": rating}


def _is_surplus(grid: Grid, column: int, found: dict[str, int]) -> bool:
    """Tell whether a column holds row numbers, remarks, years, or a second name for something already found."""
    name, role = grid.name(column), role_of(grid.name(column))
    if role and role[0] in found and (role[1] < SUGGESTIVE or {"user", "item"} <= set(found)):
        return True
    if plain(name) in DETAILS or (names_remarks(name) and grid.kinds[column] is not Kind.NUMBER):
        return True
    return bool(grid.names) and names_row_numbers(name) and grid.distinct_share(column) == 1


def check_users(grid: Grid, columns: dict[str, int], shape: tuple[int, int], options: ReadOptions) -> None:
    """Question a reading that no option and no sure name settled, now that its users and items are counted."""
    (n_users, n_items), user, item = shape, columns["user"], columns["item"]
    if options.user is not None or options.item is not None:
        return
    guessed = [rank_of(grid, side) >= SUGGESTIVE and not names_id(grid.name(side)) for side in (user, item)]
    unrated, textual = len(columns) < 3, grid.kinds[item] is Kind.TEXT
    meant = f"If column {grid.headings([user])} does hold users, pass {option('user', user + 1)}"
    unsure = guessed[1] and (guessed[0] or not textual) if grid.names else unrated
    if options.layout is None and unsure and n_users == len(grid) > 2:
        wide = f"if each column is an item, {option('layout', 'wide')}"
        raise FileError(f"no user has two rows, so it may have no column of users. {meant}; {wide}.")
    if options.layout is None and guessed[0] and unrated and n_users == 1:
        raise FileError(f"it has only one user, {grid.cell(0, user)!r}. {meant}.")
    unheaded = grid.names is None and options.header is None and grid.kinds[user] is Kind.TEXT
    if unheaded and unrated and textual and not (grid.recurs(user) or grid.recurs(item)):
        raise grid.refuse(0, "it may be a header.", if_header())
    if all(guessed) and n_items > 2 * n_users > 2:
        note(
            f"The columns were taken as user, then item, which gives {n_users:,} users and {n_items:,} items. "
            f"If the items come first, pass {option('user', item + 1)} and {option('item', user + 1)}."
        )


def _no_column(role: str) -> FileError:
    return FileError(
        f"it has no column of {role}s. A long table needs both users and items: add the column, name "
        f"it with {option(role)} or, if each column is an item, pass {option('layout', 'wide')}."
    )


def _unclear(grid: Grid, roles: list[str], candidates: list[int]) -> FileError:
    which = "which of the columns" if len(candidates) > 1 else "whether column"
    advice = [
        (grid.names and "user" in roles, "If they are one person's ratings, add a column of users."),
        (
            roles == ["rating"] and any(grid.kinds[place] is Kind.TEXT for place in candidates),
            f"Words for events also need {option('values')}.",
        ),
        ("rating" in roles, f"With {option('rating', 'none')}, every row counts as 1."),
        (
            grid.names and grid.distinct_share(0) == 1,
            f"If each column is an item, pass {option('layout', 'wide')}.",
        ),
        (Kind.NUMBER not in grid.kinds, if_lists()),
    ]
    return FileError(
        f"it is unclear {which} {grid.headings(candidates)} holds the {' and the '.join(roles)}.",
        " ".join([f"Pass {' and '.join(map(option, roles))}.", *(text for apt, text in advice if apt)]),
    )
