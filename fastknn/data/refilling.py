"""Put values into the gaps of a frame. Known cells never change, and a column keeps its dtype if the values fit it."""

from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from .frames import frame_library
from .values import LARGEST_EXACT

_ROUNDING = 1e-12
"""A weighted mean of equal whole numbers can miss them by this share."""


class Fill(NamedTuple):
    """The values for some rows of one column: float64, categories as objects, or times in microseconds and UTC."""

    column: int
    rows: np.ndarray
    values: np.ndarray


def refilled(X: Any, fills: Iterable[Fill]) -> Any:
    """Return a copy of a frame with some of its gaps filled."""
    library = frame_library(X)
    if library == "pandas":
        columns, fill_column = [column.array for _, column in X.items()], _filled_pandas
    elif library == "polars":
        columns, fill_column = X.get_columns(), _filled_polars
    else:
        columns, fill_column = X.columns, _filled_arrow
    for place, rows, values in fills:
        columns[place] = fill_column(columns[place], rows, values)
    # Replacing one column at a time would take time in the square of their number.
    if library == "pandas":
        import pandas

        # An explicit dtype keeps pandas from inferring another for a column of objects.
        series = {
            place: pandas.Series(column, dtype=_dtype_of(column), copy=False)
            for place, column in enumerate(columns)
        }
        frame = pandas.DataFrame(series, copy=True).set_axis(X.columns, axis=1).set_axis(X.index)
        return frame.__finalize__(X)
    if library == "polars":
        return type(X)(columns)
    return type(X).from_arrays(columns, X.column_names, metadata=X.schema.metadata)


def _dtype_of(array: Any) -> Any:
    return array.dtype.numpy_dtype if type(array.dtype).__name__ == "NumpyEADtype" else array.dtype


def _as_integers(values: np.ndarray, known: tuple[Any, Any], dtype: np.dtype) -> np.ndarray | None:
    """Return values in an integer dtype, or None if the column must turn into floats. `known` is its range.

    If floats would change a known cell, the values are rounded.
    """
    limits, whole = np.iinfo(dtype), values.round()
    # The largest 64-bit integers round up to a float that they cannot hold.
    held = np.clip(whole, limits.min, np.nextafter(limits.max + 1, 0)).astype(dtype)
    must_stay = any(abs(int(end)) > LARGEST_EXACT for end in known if isinstance(end, int | np.integer))
    return held if must_stay or (np.abs(values - held) <= _ROUNDING * np.abs(values)).all() else None


def _filled_pandas(column: Any, rows: np.ndarray, values: np.ndarray) -> Any:
    import pandas

    dtype = _dtype_of(column)
    if hasattr(dtype, "pyarrow_dtype"):
        return pandas.arrays.ArrowExtensionArray(_filled_arrow(column.__arrow_array__(), rows, values))
    if isinstance(dtype, pandas.SparseDtype):
        dense = _filled_pandas(pandas.Series(column.to_dense()).array, rows, values)
        return pandas.arrays.SparseArray(dense, fill_value=dtype.fill_value)
    new: Any = values
    holds_objects = dtype == np.dtype(object)
    if len(rows) == len(column) and values.dtype.kind != "f" and (holds_objects or dtype.kind == "f"):
        # A column of nothing but gaps does not say what it holds.
        return pandas.Series(values).infer_objects().array
    if isinstance(dtype, pandas.CategoricalDtype):
        column = column.add_categories(
            [value for value in dict.fromkeys(values) if value not in dtype.categories]
        )
    elif values.dtype.kind in "Mm":
        new = _pandas_times(column, pandas.Series(values))
    elif dtype.kind == "f":
        new = values.astype(getattr(dtype, "numpy_dtype", dtype))
    elif dtype.kind in "iu":
        new = _as_integers(values.astype(float), (column.min(), column.max()), dtype.numpy_dtype)
    elif values.dtype.kind == "f" and not holds_objects:
        new = None
    elif values.dtype.kind == "f" and isinstance(example := _first_known(column), Decimal):
        new = [Decimal(value).quantize(example) for value in values]
    column, new = (column.astype("Float64"), values) if new is None else (column.copy(), new)
    column[rows] = new
    return column


def _first_known(column: Any) -> Any:
    return next(iter(column[~column.isna()]), None)


def _pandas_times(column: Any, times: Any) -> Any:
    """Return times in the form of a column's own: with its zone and unit, or as the objects that it holds."""
    example = column.dtype if column.dtype.kind != "O" else _first_known(column)
    if zone := getattr(example, "tz", None) or getattr(example, "tzinfo", None):
        times = times.dt.tz_localize("UTC").dt.tz_convert(zone)
    if column.dtype.kind != "O":
        return times.astype(_dtype_of(column)).array
    is_day = isinstance(example, date) and not isinstance(example, datetime)
    return (times.dt.date if is_day else times).to_numpy(object)


def _filled_polars(column: Any, rows: np.ndarray, values: np.ndarray) -> Any:
    import polars

    if values.dtype.kind == "f" and column.dtype.is_integer():
        dtype = column.clear().to_numpy().dtype
        whole = _as_integers(values, (column.min(), column.max()), dtype)
        column, values = (column.cast(polars.Float64), values) if whole is None else (column, whole)
    new = polars.Series(column.name, values.tolist() if values.dtype == object else values)
    if len(rows) == len(column) and (
        column.dtype == polars.Null or column.dtype.is_float() != new.dtype.is_float()
    ):
        return new
    if column.dtype == polars.Enum:
        column = column.cast(polars.Enum(list(dict.fromkeys([*column.dtype.categories, *values]))))
    elif column.dtype == polars.Boolean and new.dtype.is_float():
        column = column.cast(polars.Float64)
    return polars.concat([column, new.cast(column.dtype)]).gather(_sources(len(column), rows))


def _filled_arrow(column: Any, rows: np.ndarray, values: np.ndarray) -> Any:
    import pyarrow
    from pyarrow import compute, types

    if types.is_string_view(column.type):
        # Arrow cannot take rows from these.
        return _filled_arrow(column.cast("large_string"), rows, values).cast(column.type)
    if values.dtype.kind == "f" and hasattr(column.type, "index_type"):
        column = column.cast(column.type.value_type)
    if values.dtype.kind == "f" and types.is_integer(column.type):
        known = compute.min_max(column).as_py()
        whole = _as_integers(values, (known["min"], known["max"]), np.dtype(column.type.to_pandas_dtype()))
        column, values = (column.cast("float64"), values) if whole is None else (column, whole)
    new = pyarrow.array(values)
    if len(rows) == len(column) and (
        types.is_null(column.type) or types.is_floating(column.type) != types.is_floating(new.type)
    ):
        return pyarrow.chunked_array([new])
    if hasattr(column.type, "index_type"):
        new = new.cast(column.type.value_type).dictionary_encode()
    elif types.is_boolean(column.type) and types.is_floating(new.type):
        column = column.cast("float64")
    joined = pyarrow.chunked_array([*column.chunks, new.cast(column.type, safe=False)])
    return joined.take(_sources(len(column), rows))


def _sources(n_rows: int, gaps: np.ndarray) -> np.ndarray:
    """Return where each row is found, once the values for the gaps follow the column."""
    sources = np.arange(n_rows)
    sources[gaps] = np.arange(n_rows, n_rows + len(gaps))
    return sources
