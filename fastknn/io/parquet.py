"""A Parquet file, or a folder of parts, to a grid of cells."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from . import limits
from .grid import Grid
from .options import FileError
from .words import clean


def read_parquet(source: bytes | Path) -> Grid:
    """Return the columns with their own types. A pandas index comes first, as pandas shows it."""
    try:
        parts = [pa.BufferReader(source)] if isinstance(source, bytes) else pq.ParquetDataset(source).files
        cells = sum(about.num_rows * about.num_columns for about in map(pq.read_metadata, parts))
        limits.check_limit(
            cells, limits.PARQUET_CELLS, "it declares {} cells", "Keep only the columns needed."
        )
        table = pq.ParquetFile(parts[0]).read() if isinstance(source, bytes) else pq.read_table(source)
        table.validate(full=True)
        table = _with_index_first(table)
        flat = [place for place, field in enumerate(table.schema) if not pa.types.is_nested(field.type)]
        columns = [_simplified(table.column(place)) for place in flat]
    except FileError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        kind = "a Parquet file" if isinstance(source, bytes) else "a file, nor a folder of Parquet parts"
        raise FileError(f"it is not {kind}, or it is damaged ({error}).") from error
    names = table.column_names
    return Grid(columns, range(1, len(table) + 1), "row", [clean(names[place]) for place in flat])


def _with_index_first(table: pa.Table) -> pa.Table:
    for index in reversed((table.schema.pandas_metadata or {}).get("index_columns", [])):
        if index in table.column_names:
            table = table.drop_columns(index).add_column(0, index, table[index])
        elif isinstance(index, dict):
            # Evenly spaced labels are stored only as a range.
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == len(table) and (index["name"] or labels != range(len(table))):
                column = np.arange(labels.start, labels.stop, labels.step)
                table = table.add_column(0, str(index["name"] or ""), pa.array(column))
    return table


def _simplified(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keep numbers and times as they are, and make everything else plain text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        return column.cast(pa.float64())
    return column if pa.types.is_primitive(column.type) else column.cast(pa.string())
