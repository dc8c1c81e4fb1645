"""One side of a search: its checked rows, and whatever the engines have packed from them."""

import ctypes
import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..kernels.rows import Rows, find_centers
from .matrix import Matrix
from .summary import Summary, read_only
from .threads import run_ranges

Packed = TypeVar("Packed")

PADDING = 64
"""Positions come in multiples of this, the widest tile, so that no vector load runs past an array."""

_NO_COLUMNS, _NO_NARROW, _NO_WIDE = (
    read_only(np.empty(0, dtype)) for dtype in (np.int32, np.float32, np.float64)
)


class Operand:
    """Rows with their summary. Packed forms are made on first use, and kept.

    `lasting` says that more searches will follow, so that the cost of packing is no reason against an engine.
    """

    def __init__(self, matrix: Matrix, summary: Summary, lasting: bool = False) -> None:
        self.matrix, self.summary, self.lasting = matrix, summary, lasting
        self.n_rows, self.n_columns = matrix.shape
        self.n_positions = padded(self.n_rows)
        self._packed: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple:
        # Packed forms suit this CPU, and are quick to make again.
        return Operand, (self.matrix, self.summary, self.lasting)

    def slice(self, first: int, stop: int) -> "Operand":
        """Return some rows under the summary of all, so that every slice takes the same kernels."""
        if first == 0 and stop >= self.n_rows:
            return self
        return Operand(self.matrix.slice(first, stop), self.summary)

    def made_lasting(self) -> "Operand":
        """Return the same rows, sharing what is packed, for many searches."""
        twin = Operand(self.matrix, self.summary, lasting=True)
        twin._packed = self._packed
        return twin

    def packed(self, key: Hashable, pack: Callable[[], Packed]) -> Packed:
        # No lock, which a fork could inherit held. Two threads may both pack; they get equal results.
        if key not in self._packed:
            self._packed[key] = pack()
        return self._packed[key]

    @property
    def n_values(self) -> float:
        return self.summary.density * self.n_rows * self.n_columns

    def compressed(self) -> Matrix:
        return self.packed("compressed", self.matrix.compressed)

    def lengths(self) -> np.ndarray:
        return self.packed("lengths", self.matrix.lengths)

    def ids(self, order: np.ndarray | None = None) -> np.ndarray:
        """Return the row at each position, −1 for padding."""
        ids = np.arange(self.n_positions, dtype=np.int32)
        ids[self.n_rows :] = -1
        if order is not None:
            ids[: self.n_rows] = order
        return ids

    def rows(self) -> Rows:
        return self.packed("rows", lambda: _as_rows(self.matrix))

    def centers(self, fills: bool, n_threads: int) -> np.ndarray:
        """Return each row's own value nearest its mean. Less that, Pearson's sums seldom cancel."""
        centers, rows, n_terms = np.empty(self.n_rows), self.rows(), self.n_columns if fills else 0
        cycles = 8 * self.matrix.values.size
        run_ranges(lambda *span: find_centers(rows, n_terms, centers, *span), self.n_rows, cycles, n_threads)
        return centers


def _as_rows(matrix: Matrix) -> Rows:
    starts = (
        np.arange(len(matrix) + 1, dtype=np.int64) * matrix.shape[1]
        if matrix.starts is None
        else matrix.starts
    )
    columns = _NO_COLUMNS if matrix.columns is None else read_only(matrix.columns)
    values = read_only(matrix.values.reshape(-1))
    narrow, wide = (values, _NO_WIDE) if values.dtype == np.float32 else (_NO_NARROW, values)
    return Rows(read_only(starts), columns, narrow, wide)


def padded(length: int, multiple: int = PADDING) -> int:
    return -(-length // multiple) * multiple


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype, allocate: Callable = np.empty) -> np.ndarray:
    """Return an array that starts on a cache line. A vector that straddles two costs two loads."""
    raw = allocate(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw)) % 64)


aligned_zeros = partial(aligned_empty, allocate=np.zeros)
