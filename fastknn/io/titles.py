"""A file that gives each item a title."""

import re
from os import PathLike

import numpy as np

from .columns import named
from .grid import Grid, as_text
from .header import find_table
from .long import check_fields
from .options import FileError, ReadOptions, naming, quoted
from .source import open_source, read_grid
from .words import Kind, clean, names_row_numbers, names_time, plain

_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0*)?")
_TITLE_ENDINGS = ("title", "name", "titel", "titre", "titulo")


def read_titles(path: str | PathLike, items: np.ndarray, encoding: str | None = None) -> dict[str, str]:
    """Return the titles in a table of ids and titles, by id as `items` spell it.

    Ids that `items` lack are kept, so that an unrated title can be told from a mistyped one.
    """
    options = ReadOptions(encoding=encoding)
    spellings = {_without_padding(str(item)): str(item) for item in items.tolist()}
    known = set(map(str, items.tolist()))
    if len(spellings) < len(known):
        spellings = {}

    def ids_in(column: int) -> list[str]:
        cells = _cells(grid, column)
        return [cell if cell in known else spellings.get(_without_padding(cell), cell) for cell in cells]

    with naming(path):
        grid = find_table(read_grid(open_source(path), options), options)
        matches = {place: len(known.intersection(ids_in(place))) for place in _id_columns(grid)}
        key, *rivals = [place for place, count in matches.items() if count == max(matches.values())]
        if not matches[key]:
            raise FileError(
                f"none of its ids is an item of the ratings, such as {quoted(items[:3].tolist())}. "
                "It needs a column of those ids and a column of titles."
            )
        if rivals := [place for place in rivals if ids_in(place) != ids_in(key)]:
            raise FileError(
                f'it is unclear which of {grid.headings([key, *rivals])} holds the ids. Call that column "item id".'
            )
        title = _title_column(grid, key)
        check_fields(grid, max(key, title))
        return _collect(grid, ids_in(key), _cells(grid, title))


def _cells(grid: Grid, column: int) -> list[str]:
    return [clean(cell or "") for cell in as_text(grid.columns[column]).to_pylist()]


def _without_padding(label: str) -> str:
    """Spell 0104257 and 104257.0 as 104257: a spreadsheet may have saved only one of the two files."""
    match = _WHOLE_NUMBER.fullmatch(label)
    return match[1] if match else label


def _id_columns(grid: Grid) -> list[int]:
    """Return the columns that may hold ids."""
    if grid.names is None:
        return list(range(min(grid.width, 4)))
    items = named(grid, "item")
    ids = [place for place in range(grid.width) if plain(grid.name(place)).endswith("id")]
    likely = [place for place in items if place in ids] or ids
    first = [place for place in range(min(grid.width, 3)) if not names_row_numbers(grid.name(place))]
    return likely or [*items, *first, 0]


def _title_column(grid: Grid, key: int) -> int:
    others = [place for place in range(grid.width) if place != key]
    texts = [place for place in others if grid.kinds[place] is Kind.TEXT and not names_time(grid.name(place))]
    exact = [place for place in others if plain(grid.name(place)) in _TITLE_ENDINGS]
    by_name = [place for place in named(grid, "item") if place in texts]
    by_ending = [place for place in texts if plain(grid.name(place)).endswith(_TITLE_ENDINGS)]
    # Without a telling name, titles are the varied text nearest to the ids, after them rather than before.
    varied = [place for place in texts if grid.distinct_share(place) > 0.5]
    varied.sort(key=lambda place: (abs(place - key), place < key))
    candidates = exact or by_name or by_ending or varied
    if not candidates or grid.kinds[candidates[0]] is Kind.MISSING:
        raise FileError('it has no column of titles. Call one "title".')
    return candidates[0]


def _collect(grid: Grid, ids: list[str], titles: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for row, (key, title) in enumerate(zip(ids, titles, strict=True)):
        if key and title and found.setdefault(key, title) != title:
            problem = f"item {quoted([key])} has a second title: {quoted([found[key], title])}. Keep one."
            raise grid.refuse(row, problem)
    return found
