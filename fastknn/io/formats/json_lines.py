"""JSON Lines to a grid of cells: a row for each object, and a column for each key."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...ratings.column_names import role_of
from ...ratings.tables.cells import clean
from .. import limits
from ..errors import FileError, parsing
from ..grid import FileGrid
from .text import as_utf8

# Arrow gives every line a cell for every key. In a block this small, those are few until they have been counted.
_BLOCK_BYTES = 2**16
# JSON's word for each type of Python and of Arrow.
_KINDS = dict.fromkeys(["int", "float", "int64", "double"], "number") | dict.fromkeys(
    ["str", "string"], "string"
)
_KINDS |= {"bool": "boolean", "dict": "object", "list": "array"}


def read_json_lines(data: bytes, encoding: str | None) -> FileGrid:
    """Return the columns with their own types. Nested keys are named like ``user.id``, and lists are left out."""
    data = as_utf8(data, encoding)
    with parsing("JSON Lines"):
        table = pa.concat_tables(_tables(data), promote_options="permissive")
    n_lines = data.count(b"\n") + (not data.endswith(b"\n"))
    numbers = range(1, n_lines + 1) if n_lines == len(table) else _filled_lines(data)
    if len(numbers) != len(table) or not table.num_columns:
        raise FileError(
            "it is JSON, but not JSON Lines. Write each rating as an object on a line of its own."
        )
    grid = FileGrid(table.columns, numbers, "line", list(map(clean, table.column_names)))
    _check_ids(grid)
    return grid


def _tables(data: bytes) -> Iterator[pa.Table]:
    """Yield a flat table for each block of lines. Two blocks are read at a time."""
    cuts = [0]
    while cuts[-1] < len(data):
        cuts.append(data.find(b"\n", cuts[-1] + _BLOCK_BYTES) + 1 or len(data))
    schema, rows, cells = pa.schema([]), 0, 0
    dates: list[pa.Field] = []
    with ThreadPoolExecutor(2) as pool:
        futures = (pool.submit(_read_block, data[start:stop], dates) for start, stop in pairwise(cuts))
        waiting = deque(islice(futures, 4))
        for start, stop in pairwise(cuts):
            try:
                table, dates = waiting.popleft().result()
                if table.schema != schema:
                    schema = pa.unify_schemas([schema, table.schema], promote_options="permissive")
            except (pa.ArrowInvalid, pa.ArrowTypeError):
                _blame_line(data[start:stop], data.count(b"\n", 0, start) + 1, schema)
                raise
            rows += len(table)
            more, cells = rows * len(schema) - cells, rows * len(schema)
            limits.JSON_CELLS.add(
                more, stop - start, "its keys and lines make {} cells", "Give all lines the same keys."
            )
            waiting.extend(islice(futures, 1))
            yield table


def _read_block(block: bytes, dates: list[pa.Field]) -> tuple[pa.Table, list[pa.Field]]:
    """Return some lines as a table, and the keys so far whose text Arrow would take for dates, and so change."""
    reading = pyarrow.json.ReadOptions(block_size=len(block) + 1, use_threads=False)
    table = pyarrow.json.read_json(
        pa.BufferReader(block), reading, pyarrow.json.ParseOptions(pa.schema(dates))
    )
    if not (more := list(_as_text(table.schema))):
        return _flat(table), dates
    again, dates = _read_block(
        block, list(pa.unify_schemas([pa.schema(dates), pa.schema(more)], promote_options="permissive"))
    )
    return again.select(_flat(table).column_names), dates


def _as_text(fields: Iterable[pa.Field]) -> Iterator[pa.Field]:
    """Yield the fields that hold timestamps, at any depth, with the type of text."""
    for field in fields:
        if pa.types.is_timestamp(field.type):
            yield field.with_type(pa.string())
        elif pa.types.is_struct(field.type) and (inner := list(_as_text(field.type))):
            yield field.with_type(pa.struct(inner))


def _flat(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table.select([place for place, kind in enumerate(table.schema.types) if not kind.num_fields])


def _blame_line(block: bytes, first: int, earlier: pa.Schema) -> None:
    """Raise an error that names the line at fault, since Arrow's seldom does."""
    kinds = {each.name: _KINDS[str(each.type)] for each in earlier if str(each.type) in _KINDS}
    for number, line in enumerate(block.splitlines(), first):
        try:
            # NaN and Infinity are no JSON, and `int` refuses them.
            values = list(_values(json.loads(line.strip() or "{}", parse_constant=int)))
        except (ValueError, AttributeError, RecursionError):
            raise FileError(
                f"line {number}: it does not fit JSON Lines. Write one whole object on each line, "
                "with null for a missing value."
            ) from None
        for key, kind in values:
            if kinds.setdefault(key, kind) != kind:
                raise FileError(
                    f"line {number}: the key {key!r} has changed from {kinds[key]} to {kind}. "
                    "Write its values all as numbers or all as text, with null for a missing one."
                ) from None


def _values(record: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each key of an object that has a value, and what kind of value that is."""
    for key, value in record.items():
        if value is not None:
            yield prefix + key, _KINDS[type(value).__name__]
        if isinstance(value, dict):
            yield from _values(value, f"{prefix}{key}.")


def _filled_lines(data: bytes) -> np.ndarray:
    return np.flatnonzero([bool(line.strip()) for line in data.splitlines()]) + 1


def _check_ids(grid: FileGrid) -> None:
    """Refuse ids that Arrow has rounded, as it does integers of more than 63 bits."""
    for place, cells in enumerate(grid.columns):
        name = grid.name(place)
        if pa.types.is_floating(cells.type) and (role_of(name) or grid.topic(place) == "id"):
            row = pc.index(pc.greater(pc.abs(cells), 2.0**53), True).as_py()
            if row >= 0:
                raise grid.refuse(
                    row, f"the number in {name!r} is too long. Put such ids in quotation marks."
                )
