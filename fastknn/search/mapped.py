"""Rows that stay in a memory-mapped file, and are checked and converted a part at a time."""

import mmap
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from . import tuning
from .inputs import as_matrix
from .matrix import Matrix
from .operand import PADDING
from .prior import row_moments
from .summary import Summary, summarize
from .threads import run_ranges, run_tasks
from .values import FLOAT32, FLOAT64

_WHOLE_BYTES = 16 * 2**20
"""A map up to this size is treated as any other array."""
_LEAST_PART_BYTES, _MOST_PART_BYTES = 4 * 2**20, 16 * 2**20
_LEAST_SHARE_BYTES = 2**20
"""Where each thread takes a part of its own."""
_PARTS_PER_MAP = 24
"""A search holds up to four parts' worth of memory, which should be a small share of the file."""
_CONVERTING_CYCLES = 2
_BYTES_PER_ROW = 32
"""What the engines keep for a row beside its values."""


class MappedMatrix(Matrix):
    """A `Matrix` whose arrays are as the file has them: unchecked, and of any real dtype and order.

    Only its slices are fit for an engine. It pickles with its values, as the file may be out of reach.
    """

    def slice(self, start: int, stop: int, n_threads: int = 1) -> Matrix:
        """Return consecutive rows, checked and as floats. The floats may be narrower than the results."""
        stop = min(stop, len(self))
        if self.starts is None or self.columns is None:
            return Matrix((stop - start, self.shape[1]), _converted(self.values[start:stop], n_threads))
        from scipy.sparse import csr_array

        entries = np.s_[self.starts[start] : self.starts[stop]]
        arrays = self.values[entries], self.columns[entries], self.starts[start : stop + 1] - entries.start
        return as_matrix(csr_array(arrays, shape=(stop - start, self.shape[1])), f"matrix[{start}:{stop}]")

    def lengths(self) -> np.ndarray:
        return np.concatenate([self.slice(span.start, span.stop).lengths() for span in part_spans(self)])


def is_mapped(array: Any) -> bool:
    """Tell whether an array is a view of a memory map. Its class does not say: `np.asarray` changes that."""
    while isinstance(array, np.ndarray | memoryview):
        array = array.obj if isinstance(array, memoryview) else array.base
    return isinstance(array, mmap.mmap)


def as_rows(X: Any, name: str, *, allow_1d: bool = False) -> Matrix:
    """Do as `as_matrix`, but leave a large memory-mapped array or CSR matrix where it is."""
    if isinstance(X, np.ndarray):
        if X.base is not None and X.ndim == 2 and type(X) in (np.ndarray, np.memmap) and _stays(X, X.shape):
            as_matrix(X[:0], name)  # Refuses a dtype that is not real.
            return MappedMatrix(X.shape, np.asarray(X))
    elif type(X).__name__ in ("csr_array", "csr_matrix") and _stays(X.data, X.shape) and _can_be_cut(X):
        return MappedMatrix(X.shape, np.asarray(X.data), np.asarray(X.indptr), np.asarray(X.indices))
    return as_matrix(X, name, allow_1d=allow_1d)


def _stays(values: np.ndarray, shape: tuple[int, ...]) -> bool:
    if len(shape) != 2 or not PADDING < shape[0] < 2**31 or not 0 < shape[1] < 2**31 or not is_mapped(values):
        return False
    return shape[0] > tuning.rows_within(
        _WHOLE_BYTES, values.size * float_type(values).itemsize / shape[0], PADDING
    )


def _can_be_cut(X: Any) -> bool:
    """Tell whether a CSR matrix's rows can be found. If not, `as_matrix` will say what is wrong."""
    starts = np.asarray(X.indptr)
    sound = starts.dtype.kind == "i" and starts.shape == (X.shape[0] + 1,) and starts[0] == 0
    sound = sound and X.data.dtype.kind in "biuf" and X.indices.dtype.kind == "i"
    return sound and starts[-1] <= len(X.data) == len(X.indices) and bool((starts[1:] >= starts[:-1]).all())


def float_type(values: np.ndarray) -> np.dtype:
    """Return float32 if it holds every value of this dtype exactly, otherwise float64."""
    return FLOAT32 if np.can_cast(values.dtype, FLOAT32) else FLOAT64


def _converted(values: np.ndarray, n_threads: int) -> np.ndarray:
    return (
        values if is_ready(values) else convert(values, np.empty(values.shape, float_type(values)), n_threads)
    )


def is_ready(values: np.ndarray) -> bool:
    """Tell whether the engines can read these values where they lie."""
    return values.dtype == float_type(values) and values.flags.c_contiguous and values.flags.aligned


def convert(values: np.ndarray, floats: np.ndarray, n_threads: int) -> np.ndarray:
    """Copy rows of any real dtype and order into `floats`, and return those."""

    def copy(first: int, stop: int) -> None:
        # A long double beyond float64 becomes infinite, and is reported as that.
        with np.errstate(over="ignore"):
            floats[first:stop] = values[first:stop]

    run_ranges(copy, len(values), _CONVERTING_CYCLES * values.size, n_threads)
    return floats


def row_spans(matrix: Matrix, n_bytes: float, most_rows: int = 2**31) -> list[slice]:
    """Cut the rows into runs that take about `n_bytes` once converted, each a multiple of `PADDING` long."""
    n_rows, value_bytes = len(matrix), float_type(matrix.values).itemsize
    if matrix.starts is None:
        size = tuning.rows_within(int(n_bytes), matrix.shape[1] * value_bytes + _BYTES_PER_ROW, PADDING)
    else:
        size = tuning.rows_within(int(n_bytes), _BYTES_PER_ROW, PADDING)
    size, edges = min(size, most_rows), [0]
    while (first := edges[-1]) < n_rows:
        stop = min(first + size, n_rows)
        if matrix.starts is not None:
            # The engines keep two or three copies of an entry, each with its column.
            last_entry = int(matrix.starts[first]) + int(n_bytes) // (2 * (value_bytes + 4))
            if int(matrix.starts[stop]) > last_entry:
                fitting = int(np.searchsorted(matrix.starts[first:stop], last_entry, "right")) - 1
                stop = min(stop, first + max(1, fitting // PADDING) * PADDING)
        edges.append(stop)
    return [slice(first, stop) for first, stop in pairwise(edges)]


def part_spans(matrix: Matrix, most_rows: int = 2**31, n_at_once: int = 1) -> list[slice]:
    """Cut the rows into the parts in which an out-of-core search takes them, one or several at a time."""
    return row_spans(matrix, _part_bytes(matrix, n_at_once), most_rows)


def uncopied_spans(matrix: Matrix, most_rows: int) -> list[slice]:
    """Do as `part_spans` for a search that copies no values, and so can take many more rows at a time."""
    size = min(tuning.rows_within(_part_bytes(matrix), _BYTES_PER_ROW, PADDING), most_rows)
    return [slice(first, min(first + size, len(matrix))) for first in range(0, len(matrix), size)]


def _part_bytes(matrix: Matrix, n_at_once: int = 1) -> int:
    least = max(_LEAST_PART_BYTES // n_at_once, _LEAST_SHARE_BYTES)
    return min(max(matrix.values.nbytes // (_PARTS_PER_MAP * n_at_once), least), _MOST_PART_BYTES)


def moments_of(matrix: Matrix) -> np.ndarray:
    """Do as `row_moments`, for mapped rows too."""
    if type(matrix) is not MappedMatrix:
        return row_moments(matrix)
    # The moments take several float64 copies of a part.
    spans = row_spans(matrix, _part_bytes(matrix) / 8)
    return np.concatenate([row_moments(matrix.slice(span.start, span.stop)) for span in spans])


def summarize_rows(matrix: Matrix, name: str, n_threads: int = 1) -> Summary:
    """Do as `summarize`, for mapped rows too."""
    if type(matrix) is not MappedMatrix:
        return summarize(matrix, name, n_threads)
    values, summaries = matrix.values, []
    if matrix.starts is None and (values.flags.c_contiguous or values.flags.f_contiguous):
        # The order of the values does not matter here, so the file is read straight through.
        flat, size = values.ravel("K"), _LEAST_SHARE_BYTES // 2
        matrix = MappedMatrix((len(flat), 1), flat[:, None])
        spans = [slice(first, first + size) for first in range(0, len(flat), size)]
    else:
        spans = part_spans(matrix, n_at_once=n_threads)

    def scan(span: slice) -> None:
        summaries.append(summarize(matrix.slice(span.start, span.stop), name))

    scan(spans[0])  # Compiles here, where Ctrl-C can reach it.
    run_tasks(scan, spans[1:], n_threads)
    return reduce(Summary.merged, summaries)
