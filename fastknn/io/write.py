"""Result tables to CSV or Parquet, a block at a time."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..data.table import Table
from ..runtime import tuning
from ..spelling import option
from .errors import note
from .labels import is_formula


def write_csv(tables: Iterable[Table], file: BinaryIO, exact_labels: bool = False) -> int:
    """Write one or more tables as UTF-8 under one header, and return the number of rows.

    Unless `exact_labels` is set, text that a spreadsheet would run gets an apostrophe, and a warning counts it.
    """
    rows = 0
    changed: dict[str, set[str]] = {"id": set(), "title": set()}
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=2**14)
    for place, table in enumerate(tables):
        columns = _arrow_columns(table)
        if not exact_labels:
            for name, column in columns.items():
                columns[name] = _defused(column, changed["title" if name.endswith("title") else "id"])
        if place == 0:
            file.write(f"{','.join(columns)}\n".encode())
        # Through a buffer, so that a closed pipe or a full disk raises Python's own error.
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns), buffer, options)
        file.write(buffer.getvalue())
        rows += len(table)
    if counts := [
        f"{len(texts):,} {kind}{'s' * (len(texts) > 1)}" for kind, texts in changed.items() if texts
    ]:
        note(
            f"{' and '.join(counts)}, such as {min(changed['id'] or changed['title'])!r}, got an apostrophe in front, "
            "so that a spreadsheet will not run them. fastknn takes it off when it reads the file. For other "
            f"programs, pass {option('exact_labels', True)} or write Parquet."
        )
    return rows


def write_parquet(tables: Iterable[Table], file: BinaryIO) -> int:
    """Write one or more tables as one Parquet file, and return the number of rows."""
    from pyarrow.parquet import ParquetWriter

    groups = _row_groups(tables)
    first, rows = next(groups), 0
    with ParquetWriter(file, _for_pandas(first.schema)) as writer:
        for group in chain([first], groups):
            writer.write_table(group)
            rows += len(group)
    return rows


def _arrow_columns(table: Table) -> dict[str, pa.Array]:
    dtypes = {name: column.dtype for name, column in table.columns.items()}
    if "because" in dtypes:  # It holds items, and is of objects only so that it can hold None too.
        dtypes["because"] = dtypes["item"]
    return {
        name: pa.array(
            table[name], pa.string() if dtype.kind in "OU" else pa.from_numpy_dtype(dtype), from_pandas=True
        )
        for name, dtype in dtypes.items()
    }


def _for_pandas(schema: pa.Schema) -> pa.Schema:
    """Have pandas read integer reasons as its nullable integers. Beside a null, floats would round long ids."""
    if "because" not in schema.names or not pa.types.is_integer(kind := schema.field("because").type):
        return schema
    nullable = "Int64" if pa.types.is_signed_integer(kind) else "UInt64"
    column = {"name": "because", "pandas_type": str(kind), "numpy_type": nullable, "metadata": None}
    return schema.with_metadata({"pandas": json.dumps({"index_columns": [], "columns": [column]})})


def _row_groups(tables: Iterable[Table]) -> Iterator[pa.Table]:
    """Join small blocks, since each row group costs its readers time."""
    waiting: list[pa.Table] = []
    rows = 0
    for table in tables:
        waiting.append(pa.table(_arrow_columns(table)))
        rows += len(table)
        if rows >= tuning.PARQUET_GROUP_ROWS:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _defused(column: pa.Array, changed: set[str]) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run, and add that text to `changed`."""
    if column.type != pa.string():
        return column
    distinct = column.unique()
    risky = distinct.filter(is_formula(distinct))
    if not len(risky):
        return column
    changed.update(risky.to_pylist())
    return pc.if_else(pc.is_in(column, risky), pc.binary_join_element_wise("'", column, ""), column)
