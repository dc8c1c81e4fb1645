"""Read the values and column labels of a data frame."""

import sys
from typing import Any

import numpy as np

from ..runtime import FLOAT32, FLOAT64, require_memory
from .values import as_floats

_FRAME_TYPES = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "Series", "LazyFrame"),
    "pyarrow": ("Table",),
}


def frame_library(X: Any) -> str | None:
    """Return the name of the library whose frame or series X is, without importing any."""
    for library, names in _FRAME_TYPES.items():
        module = sys.modules.get(library)
        if module is not None and isinstance(X, tuple(getattr(module, name, ()) for name in names)):
            return library
    return None


def decoded(X: Any) -> Any:
    """Return an Arrow table without dictionary columns, whose nulls NumPy would misread, or views of text."""
    if frame_library(X) != "pyarrow":
        return X
    for place, field in enumerate(X.schema):
        if hasattr(field.type, "index_type"):
            X = X.set_column(place, field.name, X.column(place).cast(field.type.value_type))
        elif str(field.type) == "string_view":
            X = X.set_column(place, field.name, X.column(place).cast("large_string"))
    return X


def read_frame(X: Any, name: str) -> tuple[np.ndarray, tuple | None]:
    """Return the floats of a frame (2-D) or series (1-D), and the labels along their last axis."""
    # narwhals refuses the repeated labels that pandas allows.
    if frame_library(X) == "pandas":
        return _read_pandas(X, name)
    import narwhals

    frame = narwhals.from_native(decoded(X), allow_series=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError(f"{name} is a lazy frame; pass {name}.collect()")
    if isinstance(frame, narwhals.Series):
        return as_floats(frame.to_numpy(), name), None
    labels = tuple(frame.columns)
    return _stack([column.to_numpy() for column in frame.iter_columns()], len(frame), labels, name), labels


def _read_pandas(X: Any, name: str) -> tuple[np.ndarray, tuple]:
    if X.ndim == 1:
        return as_floats(pandas_column(X), name), tuple(X.index.tolist())
    labels = tuple(X.columns.tolist())
    dtypes = set(X.dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return X.to_numpy(FLOAT32 if dtypes == {FLOAT32} else FLOAT64), labels
    require_memory(8 * X.size, f"{name} as a dense array", "pass a SciPy sparse matrix instead")
    return _stack([pandas_column(column) for _, column in X.items()], len(X), labels, name), labels


def pandas_column(column: Any) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
        return column.to_numpy()
    single = getattr(column.dtype, "numpy_dtype", None) == np.dtype(np.float32)
    return column.to_numpy(FLOAT32 if single else FLOAT64, na_value=np.nan)


def _stack(columns: list[np.ndarray], n_rows: int, labels: tuple, name: str) -> np.ndarray:
    single = {column.dtype for column in columns} == {FLOAT32}
    values = np.empty((n_rows, len(columns)), FLOAT32 if single else FLOAT64)
    for position, (label, column) in enumerate(zip(labels, columns, strict=True)):
        values[:, position] = as_floats(column, f"column {label!r} of {name}")
    return values
