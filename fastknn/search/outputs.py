"""The array for a whole matrix of results: made if it fits, or checked if the caller brings it."""

import math
from typing import Any

import numpy as np

from ..runtime import require_memory, reserve_disk
from .request import Search


def matrix_output(
    out: Any, search: Search, remedy: str = "use kneighbors, or pass a memory-mapped array as out="
) -> np.ndarray:
    """Return `out` if it can take the result of `search`, or a new array if it is None."""
    shape = search.queries.n_rows, search.rows.n_rows
    what = f"a matrix of {shape[0]:,} x {shape[1]:,} {search.arithmetic.result.type.__name__}"
    return _output(out, search, shape, "one row for each of X and a column for each of Y", what, remedy)


def condensed_output(out: Any, search: Search) -> np.ndarray:
    """Do the same for a result with one place for each pair of rows."""
    size = math.comb(search.rows.n_rows, 2)
    what = f"the {size:,} distances between {search.rows.n_rows:,} rows"
    remedy = "use fastknn.kneighbors, or pass a memory-mapped array as out="
    return _output(out, search, (size,), "one place for each pair of rows", what, remedy)


def _output(out: Any, search: Search, shape: tuple, layout: str, what: str, remedy: str) -> np.ndarray:
    dtype = search.arithmetic.result
    if out is None:
        require_memory(math.prod(shape) * dtype.itemsize, what, remedy)
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray) or out.dtype != dtype:
        raise TypeError(
            f"out must be a NumPy array of the result's dtype, {dtype}, not {getattr(out, 'dtype', type(out))}"
        )
    if out.shape != shape:
        raise ValueError(f"out must have the shape {shape}, {layout}, not {out.shape}")
    if not out.flags.writeable:
        raise ValueError(
            "out is read-only; pass an array that can be written, or open its file with mode 'r+'"
        )
    if any(np.may_share_memory(out, side.matrix.values) for side in (search.queries, search.rows)):
        raise ValueError("out shares memory with the input, which it would overwrite; pass a separate array")
    reserve_disk(out)
    return out
