"""A Parquet file to a grid of cells."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...ratings.tables.cells import clean
from .. import limits
from ..errors import parsing
from ..grid import FileGrid

# Arrow can compute little with these types.
_USUAL_TYPES = {"string_view": pa.string(), "binary_view": pa.binary(), "halffloat": pa.float32()}


def read_parquet(data: bytes) -> FileGrid:
    """Return the columns with their own types. A pandas index comes first, as pandas shows it."""
    with parsing("a Parquet file"):
        _check_size(data)
        table = _read_table(pa.BufferReader(data))
        indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    names = list(map(clean, table.column_names))
    named = [index["name"] if isinstance(index, dict) else index for index in indexes]
    has_index = len(named) == 1 and named == table.column_names[:1]
    return FileGrid(table.columns, range(1, len(table) + 1), "row", names, has_index=has_index)


def _check_size(data: bytes) -> None:
    about = pq.read_metadata(pa.BufferReader(data))
    remedy = "Save only the users, items and ratings, as a long table without blanks."
    limits.PARQUET_CELLS.add(about.num_rows * about.num_columns, len(data), "it declares {} cells", remedy)
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    limits.PARQUET_BYTES.add(size, len(data), "it unpacks to {} bytes", remedy)


def _read_table(part: pa.BufferReader) -> pa.Table:
    schema = pq.read_schema(part)
    flat = [field.name for field in schema if not getattr(field.type, "storage_type", field.type).num_fields]
    # Text stays encoded, or one long cell that every row repeats would fill the memory.
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string(), pa.binary())]
    file = pq.ParquetFile(part, read_dictionary=texts, pre_buffer=False)
    table = file.read(None if len(flat) == len(schema) else flat, use_threads=pa.cpu_count() > 1)
    table.validate(full=True)
    for place, field in enumerate(table.schema):
        if usual := _USUAL_TYPES.get(str(field.type)):
            table = table.set_column(place, field.name, table[place].cast(usual))
    for index in reversed((schema.pandas_metadata or {}).get("index_columns", [])):
        if index in table.column_names:
            name = "" if index.startswith("__index_level_") else index
            table = table.drop_columns(index).add_column(0, name, table[index])
        elif isinstance(index, dict):
            # Evenly spaced labels are stored only as a range.
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == len(table) and (index["name"] or labels != range(len(table))):
                column = np.arange(labels.start, labels.stop, labels.step)
                table = table.add_column(0, str(index["name"] or ""), pa.array(column))
    return table
