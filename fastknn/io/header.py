"""Finding the table among a file's cells: where it starts, and whether it has a header."""

import statistics
from dataclasses import replace
from itertools import takewhile

import numpy as np

from .cells import rough_number
from .grid import Grid, blank
from .options import FileError, ReadOptions, quoted
from .words import Kind, kind_of, plain, role_of

_MOST_CAPTIONS = 30


def find_table(grid: Grid, options: ReadOptions) -> Grid:
    """Return the rows of data, without captions, empty rows or margins, and with the header as names."""
    marks = frozenset(mark.casefold() for mark in options.na_values or ())
    grid = _without_empty_rows(replace(grid, marks=marks))
    if not len(grid):
        raise FileError("it holds no rows of data.")
    if grid.names is None:
        head = grid.texts(np.arange(min(grid.sample_size, _MOST_CAPTIONS)))
        start = _count_captions(grid, head, options)
        grid, first = grid.below(start), list(head[start])
        if _has_header(grid, first, options) if options.header is None else options.header:
            grid = _with_header(grid, first)
    grid = _without_empty_columns(grid)
    if grid.width < 2:
        raise FileError(
            f"it needs two or more columns, but has one, which starts with {quoted([grid.cell(0, 0)])}."
            + (" If something unusual stands between the fields, pass separator=." * (grid.unit == "line"))
        )
    return grid


def _without_empty_rows(grid: Grid) -> Grid:
    if not grid.width:
        return grid.below(len(grid))
    empty = blank(grid.columns[0])
    for column in grid.columns[1:]:
        if not empty.any():
            return grid
        empty = empty & blank(column)
    return grid.where(~empty)


def _without_empty_columns(grid: Grid) -> Grid:
    unnamed = (
        place for place in range(grid.width) if not grid.name(place) and not any(grid.sample[:, place])
    )
    empty = {place for place in unnamed if blank(grid.columns[place]).all()}
    kept = [place for place in range(grid.width) if place not in empty]
    if grid.names is None:
        # Columns are known by their position alone, so an empty one among the others keeps its place.
        kept = list(range(kept[0], kept[-1] + 1))
    return grid if len(kept) == grid.width else grid.select(kept)


def _count_captions(grid: Grid, head: np.ndarray, options: ReadOptions) -> int:
    """Return how many of the opening rows are titles or export details."""
    filled = [[cell for cell in row if cell] for row in head]
    width = max(map(len, filled))
    full_rows = 0
    for place, row in enumerate(filled):
        if _names_columns(row, options):
            return place
        if len(row) == width:
            # Below rows of data, a user and an item may just happen to be called like columns.
            full_rows += 1
            if full_rows > 2 or any(grid.kind(cell) is Kind.NUMBER for cell in row[1:]):
                break
    short = len(list(takewhile(lambda row: _is_short(row, width), filled)))
    if 0 < short < len(head) - 1 and _heads_numbers(grid, head[short:]):
        return short
    captions = takewhile(lambda place: _is_caption(grid, filled[place:], width), range(len(head) - 1))
    return len(list(captions))


def _is_short(row: list[str], width: int) -> bool:
    return len(row) < width and len(row) <= max(2, width / 2)


def _heads_numbers(grid: Grid, rows: np.ndarray) -> bool:
    """Tell whether the first of some rows is words, of which several stand above numbers, as a wide table's are."""
    words = [place for place, cell in enumerate(rows[0]) if grid.kind(cell) is Kind.TEXT]
    above = [place for place in words if any(grid.kind(cell) is Kind.NUMBER for cell in rows[1:, place])]
    return len(above) > 1 and 2 * len(words) > sum(map(bool, rows[0]))


def _is_caption(grid: Grid, rows: list[list[str]], width: int) -> bool:
    """Judge the first of some rows, given without their blank cells, of which the fullest has `width`."""
    (first, *rest), following, size = rows[0], rows[1], len(rows[0])
    if not _is_short(rows[0], width) or grid.kind(first) is not Kind.TEXT:
        return False
    if not rest or first.endswith(":"):
        return True
    rated, above_data = (any(grid.kind(cell) is Kind.NUMBER for cell in row) for row in (rest, following))
    # A header that lacks its corner is short too, and one overlong line makes all the others look short.
    lacks_corner = size == width - 1 and above_data
    return not rated and not lacks_corner and size < statistics.median_high(map(len, rows[1:]))


def _names_columns(row: list[str], options: ReadOptions) -> bool:
    """Tell whether a row holds the names that the caller gave, or usual names for two different roles."""
    chosen = {
        plain(name) for name in options.columns.values() if isinstance(name, str) and not name.isdecimal()
    }
    roles = {role[0] for role in map(role_of, row) if role}
    usual = len(roles) > 1 and Kind.NUMBER not in map(kind_of, row)
    return usual or (len(row) > 1 and not chosen.isdisjoint(map(plain, row)))


def _has_header(grid: Grid, first: list[str], options: ReadOptions) -> bool:
    if _names_columns(first, options):
        return True
    kinds = [grid.kind(cell) for cell in first]
    if len(grid) == 1:
        return Kind.NUMBER not in kinds or not first[0] or kinds.count(Kind.TEXT) > 2
    body = grid.below(1)
    labelled = [
        place for place, kind in enumerate(body.kinds[:2]) if kind is Kind.TEXT or kinds[place] is kind
    ]
    above_numbers = [kind for kind, below in zip(kinds, body.kinds, strict=True) if below is Kind.NUMBER]
    # A label that comes again shows a row of data, unless it is a header that comes again.
    if above_numbers.count(Kind.TEXT) < max(2, len(above_numbers)) and any(
        first[place] and body.holds(place, first[place]) for place in labelled if kinds[place] is Kind.TEXT
    ):
        return False
    if role_of(next(filter(None, first), "")):
        return True
    if not above_numbers and Kind.DATE not in kinds:
        return Kind.DATE in body.kinds
    if 2 * above_numbers.count(Kind.TEXT) >= len(above_numbers) > 0:
        return True
    return _is_row_of_ids(grid, first, body)


def _is_row_of_ids(grid: Grid, first: list[str], body: Grid) -> bool:
    """Tell a wide table's header of item ids, like ``,10,20,30``, from a first row of ratings."""
    used = [place for place, cell in enumerate(first) if cell or any(body.sample[:, place])]
    corner, *cells = (first[place] for place in used)
    ids = np.array([rough_number(cell) for cell in cells if grid.kind(cell) is not Kind.TEXT])
    # Repeats, gaps and fractions all show ratings.
    if len(cells) < 2 or len(set(cells)) < len(cells) or not (ids == np.floor(ids)).all():
        return False
    below = np.array([rough_number(cell) for cell in set(body.sample[:, used[1:]].ravel())])
    below = below[np.isfinite(below)]
    if not len(below) or not len(ids) or body.kinds[used[1]] is Kind.TEXT:
        return False
    off_scale = np.mean((ids < below.min()) | (ids > below.max()))
    if (
        off_scale == 1
        or (not corner and all(body.sample[:, used[0]]))
        or (off_scale > 0.5 and len(cells) > 4)
    ):
        return True
    if len(ids) < len(cells):
        return body.distinct_share(used[0]) == 1
    if len(cells) > 3 and (np.diff(ids) > 0).all():
        if off_scale and len(cells) > 5:
            return True
        raise grid.refuse(0, "it could hold ratings or the columns' ids. Pass header=True or header=False.")
    return False


def _with_header(grid: Grid, names: list[str]) -> Grid:
    # A rule of dashes, or of units that do not apply, may stand under the header.
    ruled = len(grid) > 1 and not "".join(grid.texts(np.array([1]))[0]).strip("-–—=:")
    body = grid.below(1 + ruled)
    if not len(body):
        raise FileError("it has a header but no rows of data.")
    named = sum(column[0].is_valid for column in grid.columns)
    beyond = [np.flatnonzero(~blank(column)) for column in body.columns[named:]]
    overlong = [rows[0] for rows in beyond if len(rows)]
    if len(overlong) == 1 and len(beyond[0]) and _has_row_names(body, names, named):
        names = ["", *names[:-1]]
    elif overlong:
        raise too_many_fields(body, min(overlong), named)
    return replace(body, names=names)


def _has_row_names(body: Grid, names: list[str], named: int) -> bool:
    """Tell whether the header only lacks the corner above the rows' names, as R's write.table leaves it."""
    if body.columns[named].null_count or body.distinct_share(0) < 1:
        return False
    return body.is_counted(0, start=1) or not role_of(names[0])


def check_spacing(grid: Grid) -> None:
    """Refuse a short line among cells that only spaces separate: any of its cells may be the missing one."""
    if grid.spaced and (short := grid.columns[-1].is_null().to_numpy()).any():
        fuller = "the header" if grid.names else grid.place(int(short.argmin()))
        raise grid.refuse(
            int(short.argmax()),
            f"it has too few fields beside {fuller}, and spaces do not show which is missing. "
            'Write "-" in each gap, or separate the fields with commas or tabs.',
        )


def too_many_fields(grid: Grid, row: int, width: int) -> FileError:
    return grid.refuse(
        row,
        f"it has more than the table's {width} fields. "
        "Put quotation marks around any name or number that contains the separator.",
    )
