"""Which column of a long table is what. This is decided here alone, by one rule:

1. A column has a role if the caller names it, or if its name is a usual one for that role.
2. Position decides only where names say nothing and it leaves no choice: user, item and rating in a table of two
   or three columns, times at its end aside.
3. No other column is ever a user, an item or a rating. The error suggests a reading, and the caller decides.
"""

from itertools import takewhile

import numpy as np

from ...spelling import option, options_line, quoted
from ..column_names import SUGGESTIVE, plain, role_of
from ..errors import TableError
from ..events import check_words
from ..options import ReadOptions
from .cells import Kind, clean
from .grid import Grid

ROLES = ("user", "item", "rating")
# Numbers that are typically larger than this are ids, not ratings or counts.
_LARGEST_VALUE = 10**6
_MOST_SHOWN = 12


def find_roles(grid: Grid, options: ReadOptions) -> dict[str, int]:
    """Return the columns of the users, the items and any ratings, or raise an error with the options to pass."""
    wanted = ROLES[:2] if options.rating == "none" else ROLES
    found = _chosen(grid, options)
    for role in wanted:
        if role not in found and len(named := _by_name(grid, role, found)) == 1:
            found[role] = named[0]
    if lacking := [role for role in wanted if role not in found]:
        found |= _by_position(grid, found, lacking)
    if lacking := [role for role in wanted if role not in found]:
        _check_unrated(grid, found, lacking, options)
    return {role: found[role] for role in wanted if role in found}


def _chosen(grid: Grid, options: ReadOptions) -> dict[str, int]:
    given = options.columns | {"time": options.time}
    found = {role: grid.find(role, name) for role, name in given.items() if name not in (None, "none")}
    if len(set(found.values())) < len(found):
        raise TableError(f"{', '.join(map(option, found))} must be different columns.")
    if options.values is not None and "rating" not in found:
        found["rating"] = _event_column(grid, _spare(grid, found), options)
    return found


def _event_column(grid: Grid, spare: list[int], options: ReadOptions) -> int:
    """Return the column that `values` speaks of: by its words and its name, or else by either."""
    words = {clean(word).casefold() for word in check_words(options.values)}
    holding = [column for column in spare if words & set(map(str.casefold, grid.sample(column)))]
    named = [column for column in spare if grid.topic(column) == "events"]
    texts = [column for column in holding if grid.kinds[column] is Kind.TEXT]
    for found in [column for column in named if column in holding], texts, named, grid.named("rating"):
        if len(found) == 1:
            return found[0]
    raise TableError(
        f"it is unclear which column holds the events, such as {quoted(sorted(words), 3)}. "
        f"Name it with {option('rating')}."
    )


def _by_name(grid: Grid, role: str, found: dict[str, int]) -> list[int]:
    """Return the spare columns with the surest name for a role."""
    named = [column for column in grid.named(role) if column not in found.values()]
    if role == "rating":
        # "Notes" may be marks in French, or remarks.
        named = [each for each in named if grid.rank(each) < SUGGESTIVE or _holds_numbers(grid, each)]
    return [column for column in named if grid.rank(column) == grid.rank(named[0])]


def _by_position(grid: Grid, found: dict[str, int], roles: list[str]) -> dict[str, int]:
    """Give the spare columns to some roles in order, if the table has no known name and leaves no choice."""
    if any(map(grid.named, ROLES)):
        return {}
    spare = _spare(grid, found)
    if spare[:1] == [0] and grid.topic(0) == "row_numbers" and grid.distinct_share(0) == 1:
        del spare[0]
    del spare[len(spare) - len(list(takewhile(grid.is_time, reversed(spare)))) :]
    columns = dict(zip(roles, spare, strict=False))
    leaves_choice = len(spare) + len(found.keys() & ROLES) > 3
    if leaves_choice or not all(_may_be(grid, role, column) for role, column in columns.items()):
        return {}
    is_bare = "user" in columns and grid.names is None
    if is_bare and grid.width > 3 and len(grid) > 2 and grid.counts_up(columns["user"]):
        return {}  # These may be row numbers, or users who each rated once.
    return columns


def _may_be(grid: Grid, role: str, column: int) -> bool:
    """Tell whether nothing in a column's name or cells speaks against a role."""
    topic, kind = grid.topic(column), grid.kinds[column]
    if _is_context(grid, column) or topic in ("money", "events"):
        return False
    if role != "rating":
        return kind is not Kind.MISSING
    sizes = np.abs(grid.sampled_numbers(column))
    is_huge = 2 * np.count_nonzero(sizes > _LARGEST_VALUE) > len(sizes)
    return kind is Kind.NUMBER and topic not in ("id", "code") and not is_huge


def _check_unrated(grid: Grid, found: dict[str, int], lacking: list[str], options: ReadOptions) -> None:
    """Accept a table that lacks some roles only if it plainly has users, items and no ratings."""
    spare = _spare(grid, found)
    events = [column for column in spare if grid.topic(column) == "events"]
    unknown = [column for column in spare if column not in events and not _is_beside(grid, column)]
    if lacking != ["rating"] or unknown:
        raise _unclear(grid, found, lacking, options)
    for column in events:
        kinds = {
            word.casefold() for word in grid.words([column]).distinct if grid.kind(word) is not Kind.MISSING
        }
        if len(kinds) > 1:
            raise TableError(
                f"column {grid.headings([column])} has several kinds of event: {quoted(sorted(kinds))}. Pass "
                f"{option('rating', 'none')} to count all alike, or say what each is worth, as in "
                f"{option('values', dict.fromkeys(sorted(kinds)[:_MOST_SHOWN], 1))}"
            )
    if any(grid.topic(column) != "row_numbers" for column in spare):
        grid.note("There is no column of ratings, so every row counts as a rating of 1.")


def _spare(grid: Grid, found: dict[str, int]) -> list[int]:
    return [column for column in range(grid.width) if column not in found.values()]


def _is_context(grid: Grid, column: int) -> bool:
    """Tell whether a column is known to hold times, row numbers, remarks, or details such as years."""
    if grid.topic(column) == "remarks":
        return not _holds_numbers(grid, column)
    if grid.topic(column) == "row_numbers":
        return column < 2
    return grid.topic(column) == "details" or grid.is_time(column)


def _holds_numbers(grid: Grid, column: int) -> bool:
    return grid.kinds[column] is Kind.NUMBER and any(grid.sample(column))


def _is_beside(grid: Grid, column: int) -> bool:
    """Tell whether a column is known to hold no ratings: context, ids, more names of users or items, or nothing."""
    is_label = column in grid.named("user") + grid.named("item")
    if is_label or grid.topic(column) == "id" or _is_context(grid, column):
        return True
    return not any(grid.sample(column)) and not any(grid.words([column]).distinct)


def _likeliest(grid: Grid, found: dict[str, int], lacking: list[str]) -> dict[str, int]:
    """Return a reading to suggest. It is only ever shown, so it may guess."""
    reading = dict(found)
    for role in lacking:
        vague = (column for column in _spare(grid, reading)[:_MOST_SHOWN] if grid.rank(column) >= SUGGESTIVE)
        spare = [column for column in vague if _may_be(grid, role, column)]
        if role == "rating":
            spare = [column for column in spare if _are_stars(grid.sampled_numbers(column))]
        else:
            spare.sort(key=lambda each: (grid.counts_up(each), grid.topic(each) not in ("id", "code")))
        if candidates := _by_name(grid, role, reading) or spare:
            reading[role] = candidates[0]
    return reading


def _are_stars(numbers: np.ndarray) -> bool:
    return len(numbers) > 1 and numbers.min() > 0 and numbers.max() <= 10


def _unclear(grid: Grid, found: dict[str, int], lacking: list[str], options: ReadOptions) -> TableError:
    """Return an error that shows the columns, and ends with the options for the likeliest reading."""
    reading = _likeliest(grid, found, lacking)
    samples = [list(dict.fromkeys(grid.sample(column)))[:2] for column in range(min(grid.width, _MOST_SHOWN))]
    shown = ", ".join(f"{grid.headings([column])} ({quoted(cells)})" for column, cells in enumerate(samples))
    columns = f"The columns are {shown}{' and more' * (grid.width > _MOST_SHOWN)}."
    if_wide = f"If each column is an item, pass {option('layout', 'wide')}."
    if absent := [role for role in ROLES[:2] if role not in reading]:
        advice = (
            f"A long table needs both users and items: add the column, or name it with {option(absent[0])}."
        )
        return TableError(f"it has no column of {absent[0]}s. {columns}", f"{advice} {if_wide}")
    hints = []
    if lacking != ["rating"]:
        if grid.names and any(grid.distinct_share(reading[role]) == 1 for role in ROLES[:2]):
            hints.append(
                "If these are one person's ratings, it has no column of users: add a column of users."
            )
        if options.implied_layout is None:
            hints.append(if_wide if Kind.NUMBER in grid.kinds[1:] else grid.if_lists())
    if "rating" in lacking:
        hints.append("With no rating, every row counts as 1.")
        if any(grid.kinds[column] is Kind.TEXT for column in _spare(grid, reading)):
            hints.append(f"A column of words for events needs {option('values')}.")
    choices = {role: grid.choice(reading[role]) if role in reading else "none" for role in ROLES}
    hints.append(f"For the likeliest reading, pass {options_line(choices)}")
    what = " and the ".join(f"{role}s" for role in lacking)
    return TableError(
        f"it is unclear which column holds the {what}. {columns}", " ".join(filter(None, hints))
    )


def check_users(
    grid: Grid, columns: dict[str, int], n_users: int, n_items: int, options: ReadOptions
) -> None:
    """Question users that no option and no sure name settled, now that they are counted."""
    user, item = columns["user"], columns["item"]
    if options.user is not None or options.item is not None or grid.rank(user) < SUGGESTIVE:
        return
    by_position = not role_of(grid.name(user))
    meant = f"If column {grid.headings([user])} does hold users, pass {option('user', grid.choice(user))}"
    both_vague = all(grid.rank(side) > SUGGESTIVE and grid.topic(side) != "id" for side in (user, item))
    unsure = (both_vague or plain(grid.name(user)) == "id") if grid.names else "rating" not in columns
    if options.layout is None and unsure and n_users == len(grid) > 2:
        wide = f"if each column is an item, {option('layout', 'wide')}"
        raise TableError(f"no user has two rows, so it may have no column of users. {meant}; {wide}.")
    if options.layout is None and by_position and "rating" not in columns and n_users == 1:
        raise TableError(f"it has only one user, {grid.sample(user)[0]!r}. {meant}.")
    if by_position and n_items > 2 * n_users > 2:
        grid.note(
            f"The columns were taken as user, then item, which gives {n_users:,} users and {n_items:,} items. "
            f"If the items come first, pass {option('user', grid.choice(item))} and "
            f"{option('item', grid.choice(user))}."
        )
