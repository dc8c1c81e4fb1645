"""Turn an array of any dtype into float32 or float64, or say why it cannot be."""

import sys
from decimal import Decimal
from numbers import Complex, Real
from typing import Any

import numpy as np

from ..runtime import FLOAT32, FLOAT64, require_memory, run_ranges, thread_count
from ..spelling import option

LARGEST_EXACT = 2**53
"""float64 holds every whole number up to this."""
_CONVERTING_CYCLES = 3
_BLOCK_SIDE = 256


def as_floats(array: np.ndarray, name: str, n_jobs: int | None = 1) -> np.ndarray:
    """Return C-contiguous, aligned floats with NaN for None and the like, copying only if needed."""
    dtype, flags = array.dtype, array.flags
    if (dtype is FLOAT64 or dtype is FLOAT32) and flags.c_contiguous and flags.aligned:
        return array
    if dtype.kind == "O":
        return _objects_as_floats(array, name)
    if dtype.kind not in "biuf":
        raise _not_real(name, dtype.type, f"dtype {dtype}")
    wanted = FLOAT32 if dtype.type is np.float32 else FLOAT64
    if dtype != wanted or not (flags.c_contiguous and flags.aligned):
        remedy = "pass it in parts, or as a C-ordered float32 or float64 array, which needs no copy"
        require_memory(array.size * wanted.itemsize, f"a copy of {name} as {wanted}", remedy)
        if array.ndim == 2 and array.size > _BLOCK_SIDE**2:
            return convert(array, np.empty(array.shape, wanted), thread_count(n_jobs))
    # A long double beyond float64 becomes infinite, and is reported as that.
    with np.errstate(over="ignore"):
        return np.require(array, wanted, ["C", "A"])


def convert(values: np.ndarray, floats: np.ndarray, n_threads: int) -> np.ndarray:
    """Copy rows of any real dtype and order into `floats`, and return those."""
    n_rows, n_columns = values.shape
    # From columns to rows, by blocks that stay in the cache.
    width = (
        _BLOCK_SIDE * max(1, _BLOCK_SIDE // max(n_rows, 1))
        if abs(values.strides[0]) < abs(values.strides[1])
        else max(n_columns, 1)
    )
    height = max(1, _BLOCK_SIDE**2 // max(min(width, n_columns), 1))
    n_across = -(-n_columns // width)

    def copy(first: int, stop: int) -> None:
        # A long double beyond float64 becomes infinite, and is reported as that.
        with np.errstate(over="ignore"):
            for number in range(first, stop):
                top, left = number // n_across * height, number % n_across * width
                block = np.s_[top : top + height, left : left + width]
                floats[block] = values[block]

    run_ranges(copy, -(-n_rows // height) * n_across, _CONVERTING_CYCLES * values.size, n_threads)
    return floats


def check_codes_fit(X: Any, values: np.ndarray, name: str) -> None:
    """Refuse codes that may have become equal on the way from X to its `values`."""
    dtype = getattr(X, "dtype", None)
    if not values.size or (isinstance(dtype, np.dtype) and (dtype.kind == "f" or dtype.itemsize < 8)):
        return
    if np.fmax.reduce(values, None) >= LARGEST_EXACT or np.fmin.reduce(values, None) <= -LARGEST_EXACT:
        raise ValueError(
            f"{name} holds numbers beyond 2**53, where different codes would round to the same float; give such "
            "columns of a frame a text or category dtype, or number the codes with np.unique(..., return_inverse=True)"
        )


def _objects_as_floats(array: np.ndarray, name: str) -> np.ndarray:
    kinds = set(map(type, array.flat))
    gaps = kinds & gap_types()
    wrong = {kind for kind in kinds - gaps if not issubclass(kind, Real | Decimal | np.bool_)}
    if wrong:
        example = next(value for value in array.flat if type(value) in wrong)
        raise _not_real(name, type(example), f"such as {example!r:.60}")
    values = (np.nan if type(value) in gaps else value for value in array.flat)
    try:
        return np.fromiter(values, FLOAT64, array.size).reshape(array.shape)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64; scale the values down") from None


def gap_types() -> set[type]:
    marks = (
        getattr(sys.modules.get("pandas"), "NA", None),
        getattr(sys.modules.get("numpy.ma"), "masked", None),
    )
    return {type(None), *map(type, marks)}


def _not_real(name: str, kind: type, detail: str) -> TypeError:
    if issubclass(kind, str | bytes):
        return TypeError(
            f"{name} holds text ({detail}); convert it to numbers, with NaN for a missing value, "
            f"and leave labels out of the values. {option('metric', 'gower')} takes text in the columns of a frame"
        )
    if issubclass(kind, Complex) and kind is not np.timedelta64:
        return TypeError(f"{name} holds complex values ({detail}); pass their real parts or magnitudes")
    return TypeError(
        f"{name} holds {kind.__name__} values ({detail}); convert them to real numbers, "
        "with NaN for a missing value"
    )
