"""Finding the table among a file's cells: where it starts, and whether it has a header."""

from dataclasses import replace

import numpy as np

from ..ratings.column_names import plain, role_of
from ..ratings.errors import TableError
from ..ratings.options import ReadOptions
from ..ratings.tables.cells import Kind, kind_of, rough_number
from ..spelling import option, quoted
from .errors import EmptyError, FileError, if_header, if_lists
from .grid import FileGrid
from .labels import blank

_MOST_CAPTIONS = 30


def find_table(grid: FileGrid, options: ReadOptions, least_width: int = 2) -> FileGrid:
    """Return the rows of data, without captions, empty rows or margins, and with the header as names."""
    grid = _without_empty_rows(replace(grid, marks=options.marks))
    if not len(grid) or not grid.width:
        raise EmptyError("it holds no rows of data.")
    if grid.names is None:
        head = grid.texts(np.arange(min(len(grid.sample_rows), _MOST_CAPTIONS)))
        start = _count_captions(grid, head, options)
        table, first = grid.below(start), list(head[start])
        if _has_header(table, first, options) if options.header is None else options.header:
            table = _with_header(table, first)
        elif start and options.header is None and (caption := "".join(head[start - 1])).endswith(":"):
            problem = f"{quoted([caption])} may be the user or item of the lines below. Put it on each, or delete it."
            raise grid.refuse(start - 1, problem)
        grid = table
    grid = _without_empty_columns(grid)
    if grid.width < least_width:
        raise FileError(
            f"it needs two or more columns, but has one, which starts with {quoted([grid.cell(0, 0)])}.",
            f"If something unusual stands between the fields, pass {option('separator')}." * grid.is_text,
        )
    return grid


def _without_empty_rows(grid: FileGrid) -> FileGrid:
    empty = np.ones(len(grid), bool)
    for column in grid.columns:
        if not empty.any():
            break
        empty &= blank(column)
    return grid.where(~empty)


def _without_empty_columns(grid: FileGrid) -> FileGrid:
    unnamed = (place for place in range(grid.width) if not grid.name(place) and not any(grid.sample(place)))
    empty = {place for place in unnamed if blank(grid.columns[place]).all()}
    kept = [place for place in range(grid.width) if place not in empty]
    if grid.names is None:
        # Columns are known by their position alone, so an empty one among the others keeps its place.
        kept = list(range(kept[0], kept[-1] + 1))
    return grid if len(kept) == grid.width else grid.select(kept)


def _count_captions(grid: FileGrid, head: np.ndarray, options: ReadOptions) -> int:
    """Return how many of the opening rows are titles or export details."""
    rows = [[cell for cell in row if cell] for row in head]
    width, full_rows = max(map(len, rows)), 0
    for place, row in enumerate(rows):
        if _names_columns(row, options):
            return place
        # Below rows of data, a user and an item may just happen to be called like columns.
        full_rows += len(row) == width
        if full_rows > 2 or (len(row) == width and any(grid.kind(cell) is Kind.NUMBER for cell in row[1:])):
            break
    short = next(place for place, row in enumerate(rows) if len(row) == width or len(row) > max(2, width / 2))
    if 0 < short < len(head) - 1 and _heads_numbers(grid, head[short:]):
        return short
    # Without a header to vouch for it, a caption is a lone text, or a name with a colon.
    lone = [
        row[0].endswith(":") or (len(row) == 1 and grid.kind(row[0]) is Kind.TEXT) for row in rows[:short]
    ]
    return [*lone, False].index(False)


def _heads_numbers(grid: FileGrid, rows: np.ndarray) -> bool:
    """Tell whether the first of some rows is words, of which several stand above numbers, as a wide table's are."""
    words = [place for place, cell in enumerate(rows[0]) if grid.kind(cell) is Kind.TEXT]
    above = [place for place in words if any(grid.kind(cell) is Kind.NUMBER for cell in rows[1:, place])]
    return len(above) > 1 and 2 * len(words) > sum(map(bool, rows[0]))


def _names_columns(row: list[str], options: ReadOptions) -> bool:
    """Tell whether a row holds the names that the caller gave, or usual names for two different roles."""
    chosen = {
        plain(name)
        for name in [*options.columns.values(), options.time]
        if name != "none" and isinstance(name, str) and not name.isdecimal()
    }
    cells = set(row)
    usual = len({role.name for role in map(role_of, cells) if role}) > 1 and Kind.NUMBER not in map(
        kind_of, cells
    )
    return usual or (len(row) > 1 and bool(chosen) and not chosen.isdisjoint(map(plain, cells)))


def _has_header(grid: FileGrid, first: list[str], options: ReadOptions) -> bool:
    if _names_columns(first, options):
        return True
    kinds = [grid.kind(cell) for cell in first]
    if len(grid) == 1:
        return Kind.NUMBER not in kinds or not first[0] or kinds.count(Kind.TEXT) > 2
    body = grid.below(1)
    above_numbers = [kind for kind, below in zip(kinds, body.kinds, strict=True) if below is Kind.NUMBER]
    words = above_numbers.count(Kind.TEXT)
    labels = [place for place, kind in enumerate(body.kinds[:2]) if kind is kinds[place] is Kind.TEXT]
    # A label that comes again shows a row of data, unless it is a header that comes again.
    if words < max(2, len(above_numbers)) and any(map(grid.recurs, labels)):
        return False
    if role_of(next(filter(None, first))) or 2 * words >= len(above_numbers) > 0:
        return True
    if not above_numbers:
        return Kind.DATE in body.kinds and Kind.DATE not in kinds
    return _is_row_of_ids(grid, first, body)


def _is_row_of_ids(grid: FileGrid, first: list[str], body: FileGrid) -> bool:
    """Tell a wide table's header of item ids, like ``,10,20,30``, from a first row of ratings."""
    used = [place for place, cell in enumerate(first) if cell or any(body.sample(place))]
    corner, *cells = (first[place] for place in used)
    ids = np.array([rough_number(cell) for cell in cells if grid.kind(cell) is not Kind.TEXT])
    below = body.sampled_numbers(used[1:])
    # Repeats, gaps and fractions all show ratings.
    if len(set(cells)) < max(2, len(cells)) or not (len(ids) and len(below) and (ids == np.floor(ids)).all()):
        return False
    if body.kinds[used[1]] is Kind.TEXT or (corner and body.first_short(used[-1]) is not None):
        return False
    off_scale = np.mean((ids < below.min()) | (ids > below.max()))
    if (not corner and all(body.sample(used[0]))) or off_scale == 1 or (off_scale > 0.5 and len(ids) > 4):
        return True
    if len(ids) < len(cells):
        return body.distinct_share(used[0]) == 1
    if len(ids) > 3 and (np.diff(ids) > 0).all():
        raise grid.refuse(0, "it could hold ratings or the columns' ids.", if_header())
    return False


def _with_header(grid: FileGrid, names: list[str]) -> FileGrid:
    # A rule of dashes, or of units that do not apply, may stand under the header.
    ruled = len(grid) > 1 and not "".join(grid.texts(np.array([1]))[0]).strip("-–—=:")
    body = grid.below(1 + ruled)
    if not len(body):
        raise EmptyError("it has a header but no rows of data.")
    named = next(place + 1 for place in reversed(range(grid.width)) if grid.columns[place][0].is_valid)
    beyond = (np.flatnonzero(~blank(body.columns[place])) for place in range(named, grid.width))
    overlong = [rows[0] for rows in beyond if len(rows)]
    if overlong and named + 1 == grid.width and _has_row_names(body, names):
        names = ["", *names[:-1]]
    elif overlong:
        raise body.too_many_fields(min(overlong), named)
    return replace(body, names=names, names_line=grid.lines[0])


def _has_row_names(body: FileGrid, names: list[str]) -> bool:
    """Tell whether the header only lacks the corner above the rows' names, as R's write.table leaves it."""
    if body.columns[-1].null_count or body.distinct_share(0) < 1:
        return False
    return body.counts_up(0) or not role_of(names[0])


def check_lines(grid: FileGrid, options: ReadOptions) -> None:
    """Refuse a table of ratings whose lines differ in length with nothing to go by, or that may have a header."""
    is_known = grid.separator != " " and (grid.names or options.implied_layout)
    if not is_known and (short := grid.first_short()) is not None:
        raise _uneven(grid, short)
    if grid.names is None and options.header is None and options.user is None and options.item is None:
        only_words = grid.kinds[:2] == [Kind.TEXT] * 2 and all(map(grid.is_time, range(2, grid.width)))
        if only_words and not (grid.recurs(0) or grid.recurs(1)):
            raise grid.refuse(0, "it may be a header.", if_header())


def _uneven(grid: FileGrid, short: int) -> TableError:
    ended = grid.columns[-1].is_null().to_numpy()
    whole = int(ended.argmin())
    # Point at the line that is unlike most.
    row, other, than = (whole, short, "more") if ended.mean() > 0.5 else (short, whole, "fewer")
    problem = f"it has {than} fields than {grid.place(other)}"
    if grid.separator == " ":
        row, problem = (short, "it has too few fields") if grid.names else (row, problem)
        remedy = 'spaces do not show which is missing. Write "-" in each gap.'
        return grid.refuse(row, f"{problem}, and {remedy}", if_lists())
    advice = (
        f"If a table's lines may end early, pass {option('layout', 'long')} or {option('layout', 'wide')}."
    )
    return grid.refuse(
        row, f"{problem}. Quote any cell that contains the separator.", f"{if_lists()} {advice}"
    )
