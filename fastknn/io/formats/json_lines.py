"""JSON Lines to a grid of cells: a row for each object, and a column for each key."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...ratings.column_names import role_of
from .. import limits
from ..options import FileError, parsing
from ..words import clean, names_id
from .grid import Grid
from .text import as_utf8

_KEY = re.compile(rb'"([^"\n]*)" *:')
_ROW = re.compile(r"JSON parse error: (.*?)\.? in row (\d+)")


def read_json_lines(data: bytes, encoding: str | None) -> Grid:
    """Return the columns with their own types. Nested keys are named like ``user.id``, and lists are left out."""
    data = as_utf8(data, encoding)
    n_lines = data.count(b"\n") + (not data.endswith(b"\n"))
    cells = n_lines * len(set(_KEY.findall(data, 0, 2**20)))
    limits.JSON_CELLS.check(
        cells, len(data), "its keys and lines make {} cells", "Give all lines the same keys."
    )
    # Arrow counts the rows of an error within a block.
    whole = pyarrow.json.ReadOptions(block_size=min(len(data) + 1, 2**30), use_threads=False)
    with parsing("JSON Lines"):
        try:
            table = pyarrow.json.read_json(pa.BufferReader(data), whole)
        except pa.ArrowInvalid as error:
            _blame_line(data, error)
            raise
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    table = table.select([place for place, kind in enumerate(table.schema.types) if not kind.num_fields])
    numbers = range(1, n_lines + 1) if n_lines == len(table) else _filled_lines(data)
    if len(numbers) != len(table) or not table.num_columns:
        raise FileError(
            "it is JSON, but not JSON Lines. Write each rating as an object on a line of its own."
        )
    grid = Grid(table.columns, numbers, "line", list(map(clean, table.column_names)))
    _check_ids(grid)
    return grid


def _blame_line(data: bytes, error: Exception) -> None:
    """Raise an error that names the line at fault, since Arrow's seldom does."""
    lines, texts = _filled_lines(data), data.splitlines()
    if len(data) < 2**30 and (fault := _ROW.search(str(error))) and "changed from" in fault[1]:
        raise FileError(
            f"line {lines[int(fault[2])]}: a key changes its type ({fault[1]}). "
            "Write its values all as numbers or all as text, with null for a missing one."
        ) from None
    for line in lines:
        try:
            # NaN and Infinity are no JSON, and `int` refuses them.
            json.loads(texts[line - 1], parse_constant=int).keys()
        except (ValueError, AttributeError, RecursionError):
            raise FileError(
                f"line {line}: it does not fit JSON Lines. Write one whole object on each line, "
                "with null for a missing value."
            ) from None


def _filled_lines(data: bytes) -> np.ndarray:
    return np.flatnonzero([bool(line.strip()) for line in data.splitlines()]) + 1


def _check_ids(grid: Grid) -> None:
    """Refuse ids that Arrow has rounded, as it does integers of more than 63 bits."""
    for place, cells in enumerate(grid.columns):
        name = grid.name(place)
        if pa.types.is_floating(cells.type) and (role_of(name) or names_id(name)):
            row = pc.index(pc.greater(pc.abs(cells), 2.0**53), True).as_py()
            if row >= 0:
                raise grid.refuse(
                    row, f"the number in {name!r} is too long. Put such ids in quotation marks."
                )
