"""Small operations on a compressed `Matrix` that the models share."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..search.matrix import Matrix, offsets


def parts(matrix: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row starts, the columns (unsigned, as kernels want them) and the values."""
    assert matrix.starts is not None
    assert matrix.columns is not None
    return matrix.starts, matrix.columns.view(np.uint32), matrix.values


def entry_rows(matrix: Matrix) -> np.ndarray:
    """Return the row of each stored value."""
    return np.repeat(np.arange(len(matrix), dtype=np.int32), matrix.lengths())


def column_lengths(matrix: Matrix) -> np.ndarray:
    """Return the number of values in each column."""
    lengths = np.zeros(matrix.shape[1], np.int64)
    # `bincount` would first copy the columns as 64-bit integers.
    np.add.at(lengths, parts(matrix)[1], 1)
    return lengths


def row_sums(matrix: Matrix, values: np.ndarray) -> np.ndarray:
    """Add up, for each row, numbers that stand in the places of its values."""
    filled = np.flatnonzero(matrix.lengths())
    sums = np.zeros(len(matrix))
    sums[filled] = np.add.reduceat(values, parts(matrix)[0][filled], dtype=np.float64)
    return sums


def transposed(matrix: Matrix) -> Matrix:
    """Return the columns of any matrix as compressed rows."""
    shape = matrix.shape[1], matrix.shape[0]
    if matrix.starts is None:
        return Matrix(shape, np.ascontiguousarray(matrix.values.T)).compressed()
    flipped = matrix.to_csr().tocsc()
    return Matrix(
        shape, flipped.data, flipped.indptr.astype(np.int64), flipped.indices.astype(np.int32, copy=False)
    )


def keep_entries(matrix: Matrix, kept: np.ndarray) -> Matrix:
    """Return the matrix with only the values that a mask marks."""
    starts, _, values = parts(matrix)
    assert matrix.columns is not None
    return Matrix(matrix.shape, values[kept], offsets(kept)[starts], matrix.columns[kept])


def take_rows(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Return some rows, with an empty one for -1. Consecutive rows are not copied."""
    if len(rows) == 1 and rows[0] >= 0:
        return matrix.slice(int(rows[0]), int(rows[0]) + 1)
    known = rows >= 0
    if len(rows) and known[0] and (np.diff(rows) == 1).all():
        return matrix.slice(int(rows[0]), int(rows[-1]) + 1)
    taken = matrix.take(rows[known])
    if len(taken) == len(rows):
        return taken
    return Matrix((len(rows), matrix.shape[1]), taken.values, parts(taken)[0][offsets(known)], taken.columns)


def gaps(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the column of every missing value, row by row."""
    missing = np.ones(matrix.shape, bool)
    missing[entry_rows(matrix), matrix.columns] = False
    rows, columns = np.nonzero(missing)
    return rows.astype(np.int32), columns.astype(np.int32)


def spans(count: int, size: int) -> Iterator[slice]:
    """Split a range into runs of `size`. An empty range gives one empty run."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, max(count, 1), size))


def spans_by_cost(costs: np.ndarray, budget: int) -> Iterator[slice]:
    """Split a sequence into runs that pass the budget by at most the cost of their last member."""
    run = offsets(costs)[:-1] // budget
    edges = [*np.flatnonzero(np.diff(run, prepend=-1)).tolist(), len(costs)]
    return (slice(start, stop) for start, stop in pairwise(edges))
