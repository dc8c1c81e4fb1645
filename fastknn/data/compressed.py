"""Small operations on a compressed `Matrix` that the models share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from ..kernels.compressed import Entries
from ..runtime import offsets, run_tasks, tuning
from . import Compressed, Dense, Matrix

Rows = TypeVar("Rows", bound=Matrix)


def entries_of(matrix: Compressed) -> Entries:
    return Entries(matrix.starts, matrix.columns.view(np.uint32), matrix.values)


def pattern_of(matrix: Matrix) -> Entries:
    """Return the entries without their values, whose dtype then calls for no other kernel."""
    return entries_of(matrix.compressed())._replace(values=None)


def from_cells(
    shape: tuple[int, int], rows: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> Compressed:
    """Return the matrix of some cells that are sorted by row and then by column."""
    starts = offsets(np.bincount(rows, minlength=shape[0]))
    return Compressed(shape, values, starts, columns.astype(np.int32, copy=False))


def entry_rows(matrix: Compressed) -> np.ndarray:
    """Return the row of each stored value."""
    return np.repeat(np.arange(len(matrix), dtype=np.int32), matrix.lengths())


def column_lengths(matrix: Matrix) -> np.ndarray:
    """Return the number of values in each column."""
    if not isinstance(matrix, Compressed):
        return len(matrix) - np.count_nonzero(np.isnan(matrix.values), axis=0)
    lengths = np.zeros(matrix.shape[1], np.int64)
    # `bincount` would first copy the columns as 64-bit integers.
    np.add.at(lengths, entries_of(matrix).columns, 1)
    return lengths


def row_sums(matrix: Compressed, values: np.ndarray) -> np.ndarray:
    """Add up, for each row, numbers that stand in the places of its values."""
    filled = np.flatnonzero(matrix.lengths())
    sums = np.zeros(len(matrix))
    sums[filled] = np.add.reduceat(values, matrix.starts[filled], dtype=np.float64)
    return sums


def transposed(matrix: Matrix) -> Compressed:
    """Return the columns of any matrix as compressed rows."""
    shape = matrix.shape[1], matrix.shape[0]
    if not isinstance(matrix, Compressed):
        return Dense(shape, np.ascontiguousarray(matrix.values.T)).compressed()
    flipped = matrix.to_csr().tocsc()
    columns = flipped.indices.astype(np.int32, copy=False)
    return Compressed(shape, flipped.data, flipped.indptr.astype(np.int64), columns)


def keep_entries(matrix: Compressed, kept: np.ndarray) -> Compressed:
    """Return the matrix with only the values that a mask marks."""
    return Compressed(matrix.shape, matrix.values[kept], offsets(kept)[matrix.starts], matrix.columns[kept])


def take_rows(matrix: Rows, rows: np.ndarray) -> Rows:
    """Return some rows, with an empty one for -1. Consecutive rows are not copied."""
    known = rows >= 0
    if len(rows) and known[0] and (len(rows) == 1 or (np.diff(rows) == 1).all()):
        return matrix.slice(int(rows[0]), int(rows[-1]) + 1)
    taken = matrix.take(rows[known])
    if len(taken) == len(rows) or not isinstance(taken, Compressed):
        return taken
    return replace(taken, shape=(len(rows), matrix.shape[1]), starts=taken.starts[offsets(known)])


def joined(first: Compressed, second: Compressed) -> Compressed:
    """Return each row's entries of both matrices. Its columns are in no order, and may repeat."""
    ends = np.repeat(first.starts[1:], second.lengths())
    values = np.insert(first.values, ends, second.values)
    columns = np.insert(first.columns, ends, second.columns)
    return Compressed(first.shape, values, first.starts + second.starts, columns)


def densified(matrix: Matrix) -> np.ndarray:
    """Return a copy of the values, of shape (rows, columns), with NaN for a gap."""
    if not isinstance(matrix, Compressed):
        return np.array(matrix.values)
    dense = np.full(matrix.shape, np.nan, matrix.values.dtype)
    dense[entry_rows(matrix), matrix.columns] = matrix.values
    return dense


def gaps(matrix: Compressed) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the column of every missing value, row by row."""
    missing = np.ones(matrix.shape, bool)
    missing[entry_rows(matrix), matrix.columns] = False
    rows, columns = np.nonzero(missing)
    return rows.astype(np.int32), columns.astype(np.int32)


def spans_by_cost(costs: np.ndarray, budget: int) -> Iterator[slice]:
    """Split a sequence into runs that pass the budget by at most the cost of their last member."""
    run = offsets(costs)[:-1] // budget
    edges = [*np.flatnonzero(np.diff(run, prepend=-1)).tolist(), len(costs)]
    return (slice(start, stop) for start, stop in pairwise(edges))


def in_row_blocks(work: Callable[[slice, Compressed], None], matrix: Compressed, n_threads: int) -> None:
    """Call ``work(span, rows)`` on threads, for runs of rows whose temporary arrays stay in cache."""
    blocks = list(spans_by_cost(matrix.lengths(), tuning.ENTRIES_PER_BLOCK))
    run_tasks(lambda span: work(span, matrix.slice(span.start, span.stop)), blocks, n_threads)


def row_totals(matrix: Compressed, n_threads: int, of_columns: np.ndarray | None = None) -> np.ndarray:
    """Add up, on threads, each row's values or else the numbers that its columns have in `of_columns`."""
    totals = np.zeros(len(matrix))

    def add_up(span: slice, rows: Compressed) -> None:
        totals[span] = row_sums(rows, rows.values if of_columns is None else of_columns[rows.columns])

    in_row_blocks(add_up, matrix, n_threads)
    return totals
