"""The columns of a pandas, Polars or Arrow frame as NumPy arrays, and what kind of values each holds."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from .frames import frame_library, pandas_column
from .values import gap_types


@dataclass(frozen=True)
class Column:
    label: Any
    values: np.ndarray
    is_categorical: bool = False
    """Whether its dtype says so, whatever its values are."""
    order: list | None = None
    """The values of an ordered category, lowest first."""

    @cached_property
    def kind(self) -> str:
        """One of "categories", "booleans", "dates" (or durations) and "numbers". The last may yet be refused."""
        if self.is_categorical or self.values.dtype.kind in "US":
            return "categories"
        if self.values.dtype != object:
            return {"b": "booleans", "M": "dates", "m": "dates"}.get(self.values.dtype.kind, "numbers")
        types = set(map(type, self.values)) - gap_types()
        if any(issubclass(each, str | bytes) for each in types):
            return "categories"
        for kind, wanted in _TYPES.items():
            others = {each for each in types if not issubclass(each, wanted)}
            if others != types and all(value != value for value in self.values if type(value) in others):
                return kind
        return "numbers"


_TYPES = {"booleans": (bool, np.bool_), "dates": (date, timedelta, np.datetime64, np.timedelta64)}


def columns_of(X: Any) -> list[Column] | None:
    """Return the columns of a frame, or None for anything else."""
    library = frame_library(X)
    if library is None or len(getattr(X, "shape", ())) != 2:
        return None
    if library == "pandas":
        return [_of_pandas(label, column) for label, column in X.items()]
    if library == "polars":
        return [_of_polars(column) for column in X.get_columns()]
    return [_of_arrow(label, column) for label, column in zip(X.column_names, X.columns, strict=True)]


def _of_pandas(label: Any, column: Any) -> Column:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return Column(label, column.to_numpy())
    if hasattr(dtype, "pyarrow_dtype"):
        return _of_arrow(label, column.array.__arrow_array__())
    if dtype.kind == "M":
        return Column(label, column.dt.tz_convert(None).to_numpy())
    if dtype.kind not in "bO":
        return Column(label, pandas_column(column))
    order = dtype.categories.tolist() if getattr(dtype, "ordered", False) else None
    values = column.astype(object).where(column.notna(), None).to_numpy()
    return Column(label, values, str(dtype).startswith(("category", "str")), order)


def _of_polars(column: Any) -> Column:
    import polars

    if column.dtype in (polars.Categorical, polars.Enum, polars.String):
        order = column.dtype.categories.to_list() if column.dtype == polars.Enum else None
        return Column(column.name, _objects(column.to_list()), True, order)
    # Polars would give small integers with gaps as float32.
    is_small = column.dtype in (polars.Int8, polars.Int16, polars.UInt8, polars.UInt16)
    return Column(column.name, (column.cast(polars.Int32) if is_small else column).to_numpy())


def _of_arrow(label: Any, column: Any) -> Column:
    order, is_coded = None, hasattr(column.type, "index_type")
    if is_coded:
        if column.type.ordered and column.num_chunks:
            order = column.unify_dictionaries().chunk(0).dictionary.to_pylist()
        # NumPy would misread the nulls of a dictionary column.
        column = column.cast(column.type.value_type)
    if not is_coded and "string" not in str(column.type):
        return Column(label, column.to_numpy())
    return Column(label, _objects(column.to_pylist()), True, order)


def _objects(cells: list) -> np.ndarray:
    return np.fromiter(cells, object, len(cells))
