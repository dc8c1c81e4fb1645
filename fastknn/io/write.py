"""Result tables to CSV or Parquet, a block at a time."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..scoring.table import Table

# A spreadsheet runs a cell that opens like this, unless it is just a signed number.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^[+\-]\d+(\.\d+)?$"
_ROW_GROUP = 2**19


def write_csv(tables: Iterable[Table], file: BinaryIO) -> int:
    """Write one or more tables as UTF-8 under one header, and return the number of rows."""
    rows = 0
    for place, table in enumerate(tables):
        columns = {name: _defused(column) for name, column in _arrow_columns(table).items()}
        # Through a buffer, so that a closed pipe or a full disk raises Python's own error.
        buffer = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=place == 0, quoting_header="none", batch_size=2**14)
        pyarrow.csv.write_csv(pa.table(columns), buffer, options)
        file.write(buffer.getvalue())
        rows += len(table)
    return rows


def write_parquet(tables: Iterable[Table], file: BinaryIO) -> int:
    """Write one or more tables as one Parquet file, and return the number of rows."""
    from pyarrow.parquet import ParquetWriter

    groups = _row_groups(tables)
    first, rows = next(groups), 0
    with ParquetWriter(file, first.schema) as writer:
        for group in chain([first], groups):
            writer.write_table(group)
            rows += len(group)
    return rows


WRITERS = {".csv": write_csv, ".parquet": write_parquet}


@contextmanager
def whole_or_absent(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once it is complete, leaving any earlier one till then."""
    if path.exists() and not path.is_file():
        # A named pipe or a device must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _arrow_columns(table: Table) -> dict[str, pa.Array]:
    return {
        name: pa.array(column, pa.string() if column.dtype == object else None, from_pandas=True)
        for name, column in table.columns.items()
    }


def _row_groups(tables: Iterable[Table]) -> Iterator[pa.Table]:
    """Join small blocks, since each row group costs its readers time."""
    waiting: list[pa.Table] = []
    rows = 0
    for table in tables:
        waiting.append(pa.table(_arrow_columns(table)))
        rows += len(table)
        if rows >= _ROW_GROUP:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _defused(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run."""
    if column.type != pa.string():
        return column
    distinct = column.unique()
    risky = distinct.filter(pc.match_substring_regex(distinct, _FORMULA))
    risky = risky.filter(pc.invert(pc.match_substring_regex(risky, _SIGNED_NUMBER)))
    if not len(risky):
        return column
    return pc.if_else(pc.is_in(column, risky), pc.binary_join_element_wise("'", column, ""), column)
