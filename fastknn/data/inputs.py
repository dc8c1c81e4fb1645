"""Check any kind of input and bring it into the form of a `Matrix`."""

import sys
from collections import Counter
from typing import Any

import numpy as np

from ..runtime import require_memory
from ..spelling import listed
from .frames import frame_library, read_frame
from .matrix import Compressed, Dense, Matrix, Outline
from .sparse import read_sparse
from .values import as_floats

_AXIS_LIMIT = 2**31


def as_matrix(X: Any, name: str, *, allow_1d: bool = False, n_jobs: int | None = 1) -> Matrix:
    """Return X as a `Matrix`, sharing its memory where that needs no conversion.

    Parameters
    ----------
    X : array-like, masked array, sparse matrix, frame or Matrix of shape (rows, columns)
        Never modified. Infinite values pass: the scan that packs the rows reports them.
    name : str
        What errors call the argument.
    allow_1d : bool
        Whether X may have the shape (columns,), and then is one row.
    n_jobs : int or None
        The threads for a conversion.
    """
    if isinstance(X, Matrix):
        return X
    labels = None
    if type(X) is np.ndarray:
        array = X
    elif _is_instance(X, "scipy.sparse", "sparray") or _is_instance(X, "scipy.sparse", "spmatrix"):
        return read_sparse(X, _check_shape(X.shape, name, allow_1d), name)
    elif frame_library(X):
        array, labels = read_frame(X, name)
    else:
        array = _as_array(X, name)
    shape = _check_shape(array.shape, name, allow_1d)
    return Dense(shape, as_floats(array, name, n_jobs).reshape(shape), labels=labels)


def align_columns(X: Matrix, Y: Matrix | Outline) -> Matrix:
    """Return X with Y's columns: matched by label if both have labels, otherwise by position."""
    if X.labels is None or Y.labels is None or X.labels == Y.labels or _one_is_unnamed(X.labels, Y.labels):
        check_widths(X.shape[1], Y.shape[1])
        return X
    positions = _label_positions(X.labels, Y.labels)
    shape = (len(X), Y.shape[1])
    if isinstance(X, Compressed):
        columns = positions[X.columns]
        order = np.lexsort((columns, np.repeat(np.arange(len(X)), X.lengths())))
        return Compressed(shape, X.values[order], X.starts, columns[order], labels=Y.labels)
    require_memory(shape[0] * shape[1] * X.values.itemsize, "X with all of Y's columns", "pass X in parts")
    values = np.full(shape, np.nan, X.values.dtype)
    values[:, positions] = X.values
    return Dense(shape, values, labels=Y.labels)


def check_widths(x_width: int, y_width: int) -> None:
    if x_width != y_width:
        raise ValueError(
            f"X has {x_width:,} columns but Y has {y_width:,}; give both the same columns, "
            "with NaN for a missing value"
        )


def _is_instance(X: Any, module: str, kind: str) -> bool:
    # An object's module is loaded already, so there is no need to pay for importing it.
    return isinstance(X, getattr(sys.modules.get(module), kind, ()))


def _as_array(X: Any, name: str) -> np.ndarray:
    if _is_instance(X, "numpy.ma", "MaskedArray"):
        return _fill_masked(X, name)
    if isinstance(X, list | tuple):
        X = [_fill_masked(row, name) if _is_instance(row, "numpy.ma", "MaskedArray") else row for row in X]
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(
            f"the rows of {name} differ in length; give each a value for every column, with NaN or None "
            "for a missing one"
        ) from error
    if array.ndim == 0:
        raise TypeError(
            f"{name} must be an array, a list of rows, a sparse matrix or a frame, not {type(X).__name__}"
        )
    return array


def _fill_masked(X: Any, name: str) -> np.ndarray:
    data, mask = np.asarray(X.data), np.ma.getmaskarray(X)
    if data.dtype.kind == "O":
        return np.where(mask, np.nan, data)
    floats = as_floats(data, name)
    return np.where(mask, floats.dtype.type(np.nan), floats) if mask.any() else floats


def _check_shape(shape: tuple[int, ...], name: str, allow_1d: bool) -> tuple[int, int]:
    if len(shape) == 1 and allow_1d:
        shape = (1, shape[0])
    if len(shape) != 2:
        remedy = "reshape it to (rows, columns)"
        if len(shape) == 1:
            remedy += "; a 1-D query is one row, and needs a 2-D Y to be compared with"
        raise ValueError(f"{name} must be 2-D, but has shape {shape}; {remedy}")
    n_rows, n_columns = shape
    if n_rows >= _AXIS_LIMIT or n_columns >= _AXIS_LIMIT:
        raise ValueError(
            f"{name} has shape {shape}, but the limit is {_AXIS_LIMIT - 1:,} rows and as many columns; "
            "leave out the empty ones, or split the rows"
        )
    return int(n_rows), int(n_columns)


def _one_is_unnamed(first: tuple, second: tuple) -> bool:
    """Tell whether one frame has only the labels that its library made up, and they match nothing."""
    numbers = tuple(range(len(first)))
    made_up = (numbers, tuple(f"column_{number}" for number in numbers))
    return len(first) == len(second) and (first in made_up or second in made_up) and not {*first} & {*second}


def _label_positions(x_labels: tuple, y_labels: tuple) -> np.ndarray:
    position = {label: column for column, label in enumerate(y_labels)}
    unknown = [label for label in x_labels if label not in position]
    if unknown:
        raise ValueError(
            f"X has columns that Y lacks: {listed(unknown, 5)} (Y has {listed(y_labels, 5) or 'none'}); "
            "drop or rename them, or pass X.to_numpy() to match columns by position"
        )
    for name, labels in (("X", x_labels), ("Y", y_labels)):
        counts = Counter(labels)
        repeated = [label for label in dict.fromkeys(x_labels) if counts[label] > 1]
        if repeated:
            raise ValueError(
                f"{name} has repeated column labels, which cannot be matched: {listed(repeated, 5)}; rename "
                "them, or give X and Y the same columns in the same order"
            )
    return np.array([position[label] for label in x_labels], np.int32)
