"""The one form that every kind of input takes once it is checked."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Matrix:
    """Rows of float32 or float64 values, dense or compressed.

    The arrays are C-contiguous and aligned, and may share memory with the caller's input.

    Attributes
    ----------
    shape : (int, int)
        Rows and columns, each below 2**31.
    values : ndarray of shape (rows, columns) or (entries,)
        Dense, with NaN for a missing value; or the present values row by row, without NaN.
    starts : int64 ndarray of shape (rows + 1,), or None if dense
        Where each row begins in `values`.
    columns : int32 ndarray of shape (entries,), or None if dense
        The column of each value, strictly rising within a row.
    labels : tuple or None
        The column labels of a frame.
    """

    shape: tuple[int, int]
    values: np.ndarray
    starts: np.ndarray | None = None
    columns: np.ndarray | None = None
    labels: tuple | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def lengths(self) -> np.ndarray:
        """Return the number of values present in each row."""
        if self.starts is None:
            return self.shape[1] - np.count_nonzero(np.isnan(self.values), axis=1)
        return self.starts[1:] - self.starts[:-1]

    def slice(self, start: int, stop: int) -> "Matrix":
        """Return consecutive rows, sharing their memory."""
        stop = min(stop, len(self))
        shape = (stop - start, self.shape[1])
        if self.starts is None or self.columns is None:
            return replace(self, shape=shape, values=self.values[start:stop])
        first, last = self.starts[start], self.starts[stop]
        starts = self.starts[start : stop + 1] - first
        return Matrix(shape, self.values[first:last], starts, self.columns[first:last], self.labels)

    def copy(self) -> "Matrix":
        """Return the same rows in memory of their own."""
        starts, columns = (None if array is None else array.copy() for array in (self.starts, self.columns))
        return Matrix(self.shape, self.values.copy(), starts, columns, self.labels)

    def take(self, rows: np.ndarray) -> "Matrix":
        """Return a copy of the given rows, in that order."""
        shape = (len(rows), self.shape[1])
        if self.starts is None or self.columns is None:
            return replace(self, shape=shape, values=self.values[rows])
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = offsets(lengths)
        entries = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], lengths)
        return Matrix(shape, self.values[entries], starts, self.columns[entries], self.labels)

    def compressed(self) -> "Matrix":
        """Return the same rows with only their present values stored."""
        if self.starts is not None:
            return self
        present = ~np.isnan(self.values)
        columns = np.broadcast_to(np.arange(self.shape[1], dtype=np.int32), self.shape)[present]
        starts = offsets(np.count_nonzero(present, axis=1))
        return Matrix(self.shape, self.values[present], starts, columns, self.labels)

    def to_csr(self) -> "csr_array":
        """Return the present values, zeros included, as a SciPy array that may share their memory."""
        from scipy.sparse import csr_array

        rows = self.compressed()
        assert rows.starts is not None
        # SciPy would widen the columns to match 64-bit starts.
        starts = rows.starts.astype(np.int32) if len(rows.values) < 2**31 else rows.starts
        return csr_array((rows.values, rows.columns, starts), shape=self.shape)


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Return where each of some consecutive runs begins, and then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts
