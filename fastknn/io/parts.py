"""The tables of several files as one, with their rows below each other."""

from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..spelling import quoted
from .errors import FileError, if_header
from .grid import FileGrid, Part, RaggedRows
from .labels import as_text


def with_keys(grid: FileGrid, folders: tuple[str, ...]) -> FileGrid:
    """Add the columns that folders such as ``user=007`` stand for, as they are spelled."""
    for folder in folders:
        name, equals, value = map(unquote, folder.partition("="))
        if equals and grid.names is not None and name not in grid.names:
            cell = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
            cells = pa.chunked_array([pa.DictionaryArray.from_arrays(np.zeros(len(grid), np.int32), [cell])])
            columns = [*grid.columns, as_text(cells) if grid.is_text else cells]
            grid = replace(grid, columns=columns, names=[*grid.names, name])
    return grid


def joined_grids(grids: dict[str, FileGrid]) -> FileGrid:
    """Put tables below each other, by the names of their columns and in the widest of each one's types."""
    if len(grids) == 1:
        return next(iter(grids.values()))
    if not all("" in (grid.names or ()) for grid in grids.values()):
        # pandas stores its row numbers in all Parquet parts but the first.
        grids = {
            name: grid.select(list(range(1, grid.width))) if grid.names and not grid.names[0] else grid
            for name, grid in grids.items()
        }
    (name, first), *_ = grids.items()
    alike = [_arranged(grid, own, first, name) for own, grid in grids.items()]
    columns = [_widened([grid.columns[place] for grid in alike]) for place in range(first.width)]
    lines, parts = _numbered_on({name: grid.lines for name, grid in grids.items()})
    return replace(first, columns=columns, lines=lines, parts=parts)


def joined_rows(files: dict[str, RaggedRows]) -> RaggedRows:
    first, *others = files.values()
    if not others:
        return first
    lines, parts = _numbered_on({name: rows.lines for name, rows in files.items()})
    cells = pa.concat_arrays([rows.cells for rows in files.values()])
    lengths = np.concatenate([rows.lengths for rows in files.values()])
    return RaggedRows(cells, lengths, np.asarray(lines), first.is_text, parts)


def _arranged(grid: FileGrid, name: str, first: FileGrid, first_name: str) -> FileGrid:
    """Return a file's columns in the order of the first file's, or refuse it."""
    own, wanted = ([text.casefold() for text in each.names or [""] * each.width] for each in (grid, first))
    if own == wanted:
        return grid
    if sorted(own) == sorted(wanted) and len(set(own)) == len(own):
        places = {text: place for place, text in enumerate(own)}
        return grid.select([places[text] for text in wanted])
    line = grid.names_line or grid.lines[0]
    where = f"line {line} of {name}" if grid.unit == "line" or grid.names_line else name
    if (grid.names is None) != (first.names is None):
        problem = f"it {'has no' if grid.names is None else 'has a'} header, unlike {first_name}"
        raise FileError(f"{where}: {problem}. Give all files the same one.", if_header())
    shared = set(own) & set(wanted)
    differing = [text for each in (first, grid) for text in each.names or () if text.casefold() not in shared]
    problem = (
        f"the columns {quoted(differing)}"
        if differing
        else f"width, with {grid.width} and {first.width} columns"
    )
    raise FileError(
        f"{where}: it and {first_name} differ in {problem}. Give all files the same columns, "
        "or name only those that belong together."
    )


def _numbered_on(files: dict[str, np.ndarray | range]) -> tuple[np.ndarray | range, tuple[Part, ...]]:
    parts, first = [], 1
    for name, lines in files.items():
        parts.append(Part(first, first - int(lines[0]), name))
        first += int(lines[-1] - lines[0]) + 1
    if first - 1 == sum(map(len, files.values())):
        return range(1, first), tuple(parts)
    return np.concatenate([np.asarray(files[part.name]) + part.shift for part in parts]), tuple(parts)


def _widened(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    try:
        tables = [pa.table([piece], [""]) for piece in pieces]
        return pa.concat_tables(tables, promote_options="permissive")[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        return _widened(list(map(as_text, pieces)))
