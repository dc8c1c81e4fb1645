"""A table that gives each item a title."""

import re

import numpy as np
import pyarrow.compute as pc

from ..ratings.column_names import plain
from ..ratings.tables.cells import Kind
from ..spelling import quoted
from .errors import FileError
from .grid import FileGrid
from .labels import as_text, blank

_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0*)?")
_TITLE_ENDINGS = ("title", "name", "titel", "titre", "titulo")


def titles_in(grid: FileGrid, items: np.ndarray) -> dict[str, str]:
    """Return the titles by id, as `items` spell it if they have it."""
    known = set(map(str, items.tolist()))
    spellings = {_without_padding(item): item for item in known}
    if len(spellings) < len(known):
        spellings = {}
    ids = {
        place: [
            cell if cell in known else spellings.get(_without_padding(cell), cell)
            for cell in _texts(grid, place)
        ]
        for place in _id_columns(grid)
    }
    matches = {place: len(known.intersection(ids[place])) for place in ids}
    key = max(matches, key=matches.__getitem__)
    if not matches[key]:
        raise FileError(
            f"none of its ids is an item of the ratings, such as {quoted(items[:3].tolist())}. "
            "It needs a column of those ids and a column of titles."
        )
    if rivals := [place for place in ids if matches[place] == matches[key] and ids[place] != ids[key]]:
        raise FileError(
            f'it is unclear which of {grid.headings([key, *rivals])} holds the ids. Call it "item id".'
        )
    title = _title_column(grid, key)
    grid.check_fields(max(key, title))
    _check_whole(grid, title)
    return _collect(grid, ids[key], _texts(grid, title))


def _texts(grid: FileGrid, column: int) -> list[str]:
    return list(map(str, np.take(*grid.labels(column)).tolist()))


def _check_whole(grid: FileGrid, title: int) -> None:
    """Refuse titles whose unquoted commas may have spilled into the next column."""
    if grid.separator == "," and title + 1 < grid.width:
        cells = as_text(grid.columns[title + 1])
        filled = ~blank(cells)
        spaced = filled & pc.starts_with(cells, " ").fill_null(False).to_numpy()
        spilled = filled if not grid.name(title + 1) and filled.mean() <= 0.5 else spaced
        if spilled.any() and (spilled is filled or spaced.sum() < filled.sum()):
            raise grid.too_many_fields(int(spilled.argmax()), title + 1)


def _without_padding(label: str) -> str:
    """Spell 0104257 and 104257.0 as 104257: a spreadsheet may have saved only one of the two files."""
    match = _WHOLE_NUMBER.fullmatch(label)
    return match[1] if match else label


def _id_columns(grid: FileGrid) -> list[int]:
    """Return the columns that may hold ids."""
    if grid.names is None:
        return list(range(min(grid.width, 4)))
    items = grid.named("item")
    ids = [place for place in range(grid.width) if grid.topic(place) == "id"]
    likely = [place for place in items if place in ids] or ids
    first = [place for place in range(min(grid.width, 3)) if grid.topic(place) != "row_numbers"]
    return likely or [*items, *first, 0]


def _title_column(grid: FileGrid, key: int) -> int:
    others = [place for place in range(grid.width) if place != key]
    texts = [place for place in others if grid.kinds[place] is Kind.TEXT and grid.topic(place) != "time"]
    exact = [place for place in others if plain(grid.name(place)) in _TITLE_ENDINGS]
    by_name = [place for place in grid.named("item") if place in texts]
    by_ending = [place for place in texts if plain(grid.name(place)).endswith(_TITLE_ENDINGS)]
    # Without a telling name, titles are the varied text nearest to the ids, after them rather than before.
    varied = [place for place in texts if grid.distinct_share(place) > 0.5]
    varied.sort(key=lambda place: (abs(place - key), place < key))
    candidates = exact or by_name or by_ending or varied
    if not candidates or grid.kinds[candidates[0]] is Kind.MISSING:
        raise FileError('it has no column of titles. Call one "title".')
    return candidates[0]


def _collect(grid: FileGrid, ids: list[str], titles: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for row, (key, title) in enumerate(zip(ids, titles, strict=True)):
        if key and title and found.setdefault(key, title) != title:
            problem = f"item {quoted([key])} has a second title: {quoted([found[key], title])}. Keep one."
            raise grid.refuse(row, problem)
    return found
