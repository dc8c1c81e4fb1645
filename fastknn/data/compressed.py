"""Small operations on a compressed `Matrix` that the models share."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..kernels.compressed import Entries
from ..runtime import offsets, read_only, run_tasks, spans, tuning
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


def column_lengths(matrix: Matrix, n_threads: int = 1) -> np.ndarray:
    """Return the number of values in each column."""
    if not isinstance(matrix, Compressed):
        return len(matrix) - np.count_nonzero(np.isnan(matrix.values), axis=0)
    return _counts_before(matrix, _row_blocks(matrix, n_threads), n_threads)[-1].astype(np.int64)


def _row_blocks(matrix: Compressed, n_threads: int) -> list[slice]:
    """Cut the rows into runs for threads. Each run costs a pass over the columns, which limits their number."""
    n_values = len(matrix.values)
    if n_threads == 1 or n_values < tuning.FEWEST_ENTRIES_FOR_KERNELS:
        return [slice(0, len(matrix))]
    count = min(2 * n_threads, math.isqrt(4 * n_values // matrix.shape[1]) + 1)
    edges = [0, *matrix.starts.searchsorted(np.arange(1, count) * (n_values // count)).tolist(), len(matrix)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _counts_before(matrix: Compressed, blocks: list[slice], n_threads: int) -> np.ndarray:
    """Return how many values each column has before each run of rows, and then in all."""
    counts, columns = (
        np.zeros((len(blocks) + 1, matrix.shape[1]), np.int32),
        read_only(entries_of(matrix).columns),
    )
    if len(columns) < tuning.FEWEST_ENTRIES_FOR_KERNELS:
        counts[1] = np.bincount(matrix.columns, minlength=matrix.shape[1])
        return counts
    from ..kernels.transposing import count_columns

    def count(number: int) -> None:
        span = blocks[number]
        count_columns(columns[matrix.starts[span.start] : matrix.starts[span.stop]], counts[number + 1])

    run_tasks(count, range(len(blocks)), n_threads)
    for number in range(1, len(blocks)):
        counts[number + 1] += counts[number]
    return counts


def row_sums(matrix: Compressed, values: np.ndarray) -> np.ndarray:
    """Add up, for each row, numbers that stand in the places of its values."""
    filled = np.flatnonzero(matrix.lengths())
    sums = np.zeros(len(matrix))
    sums[filled] = np.add.reduceat(values, matrix.starts[filled], dtype=np.float64)
    return sums


def compressed_rows(matrix: Matrix, n_threads: int) -> Compressed:
    """Do as `matrix.compressed`, for a large dense matrix on threads."""
    if (
        n_threads == 1
        or not isinstance(matrix, Dense)
        or matrix.values.size < tuning.FEWEST_ENTRIES_FOR_KERNELS
    ):
        return matrix.compressed()
    lengths = np.empty(len(matrix), np.int64)

    def count(span: slice) -> None:
        lengths[span] = matrix.slice(span.start, span.stop).lengths()

    def pick(span: slice) -> tuple[np.ndarray, np.ndarray]:
        rows = matrix.slice(span.start, span.stop).compressed()
        return rows.values, rows.columns

    in_slot_blocks(count, matrix.shape, n_threads)
    rows = gathered_rows(pick, lengths, matrix.shape[1], f"f{matrix.outline.itemsize}", n_threads)
    return replace(rows, labels=matrix.labels)


def transposed(matrix: Matrix, n_threads: int = 1) -> Compressed:
    """Return the columns of any matrix as compressed rows."""
    shape = matrix.shape[1], matrix.shape[0]
    if not isinstance(matrix, Compressed):
        return compressed_rows(Dense(shape, np.ascontiguousarray(matrix.values.T)), n_threads)
    if len(matrix.values) >= tuning.FEWEST_ENTRIES_FOR_KERNELS and matrix.values.itemsize in (4, 8):
        return transposed_with_ranks(matrix, n_threads, np.empty(0, np.int32))
    flipped = matrix.to_csr().tocsc()
    columns = flipped.indices.astype(np.int32, copy=False)
    return Compressed(shape, flipped.data, flipped.indptr.astype(np.int64), columns)


def transposed_with_ranks(
    matrix: Compressed, n_threads: int, ranks: np.ndarray, n_spare: int = 0
) -> Compressed:
    """Transpose on threads. `ranks` (int32) gets each entry's place in its new row, unless it is empty.

    The result's arrays end in `n_spare` zeros.
    """
    from ..kernels.transposing import deal_entries

    blocks, size = _row_blocks(matrix, n_threads), len(matrix.values) + n_spare
    counts, bits = _counts_before(matrix, blocks, n_threads), f"u{matrix.values.itemsize}"
    rows = Entries(*map(read_only, entries_of(replace(matrix, values=matrix.values.view(bits)))))
    out = Entries(offsets(counts[-1]), np.zeros(size, np.int32), np.zeros(size, bits))

    def deal(number: int) -> None:
        deal_entries(rows, blocks[number].start, blocks[number].stop, counts[number], out, ranks)

    run_tasks(deal, range(len(blocks)), n_threads)
    return Compressed(matrix.shape[::-1], out.values.view(matrix.values.dtype), out.starts, out.columns)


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


def in_slot_blocks(work: Callable[[slice], None], shape: tuple[int, ...], n_threads: int) -> None:
    """Call ``work(span)`` likewise, for the rows of arrays with as many slots in each, such as lists of neighbours."""
    run_tasks(work, list(spans(shape[0], tuning.ENTRIES_PER_BLOCK // max(shape[1], 1))), n_threads)


def mapped_entries(
    change: Callable[[slice, Compressed], np.ndarray], matrix: Compressed, dtype: DTypeLike, n_threads: int
) -> np.ndarray:
    """Return a number for each value, from ``change(span, rows)`` for runs of rows as in `in_row_blocks`."""
    out = np.empty(len(matrix.values), dtype)

    def fill(span: slice, rows: Compressed) -> None:
        out[matrix.starts[span.start] : matrix.starts[span.stop]] = change(span, rows)

    in_row_blocks(fill, matrix, n_threads)
    return out


def gathered_rows(
    pick: Callable[[slice], tuple[np.ndarray, np.ndarray]],
    lengths: np.ndarray,
    width: int,
    dtype: DTypeLike,
    n_threads: int,
) -> Compressed:
    """Return the matrix with these lengths of rows, for runs of which `pick` gives the values and the columns."""
    starts = offsets(lengths)
    matrix = Compressed(
        (len(lengths), width), np.empty(starts[-1], dtype), starts, np.empty(starts[-1], np.int32)
    )

    def fill(span: slice, rows: Compressed) -> None:
        rows.values[:], rows.columns[:] = pick(span)

    in_row_blocks(fill, matrix, n_threads)
    return matrix


def row_totals(matrix: Compressed, n_threads: int, of_columns: np.ndarray | None = None) -> np.ndarray:
    """Add up, on threads, each row's values or else the numbers that its columns have in `of_columns`."""
    totals = np.zeros(len(matrix))

    def add_up(span: slice, rows: Compressed) -> None:
        totals[span] = row_sums(rows, rows.values if of_columns is None else of_columns[rows.columns])

    in_row_blocks(add_up, matrix, n_threads)
    return totals
