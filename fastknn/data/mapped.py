"""Rows that stay in a memory-mapped file, and are checked and converted a part at a time."""

import mmap
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..runtime import FLOAT32, FLOAT64, require_memory, run_tasks, spans, tuning
from .inputs import as_matrix
from .matrix import Dense, Matrix, Outline
from .summary import Summary, summarize
from .values import convert

_NARROW = tuple(map(np.dtype, ("bool", "uint8", "int8", "float16")))


@dataclass(frozen=True, eq=False)
class Mapped(Matrix):
    """Rows as the file has them: unchecked, and of any real dtype and order. `csr` holds (indptr, indices).

    Only its slices are fit for an engine. It pickles with its values, as the file may be out of reach.
    """

    csr: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def outline(self) -> Outline:
        return Outline(self.shape, _float_type(self.values).itemsize, self.csr[0] if self.csr else None)

    @property
    def is_ready(self) -> bool:
        """Whether the dense engine can read these values where they lie."""
        values = self.values
        return (
            not self.csr
            and (values.dtype == _float_type(values) or values.dtype in _NARROW[1:])
            and values.flags.c_contiguous
            and values.flags.aligned
        )

    def slice(self, start: int, stop: int, n_threads: int = 1) -> Matrix:  # type: ignore[override]
        """Return consecutive rows, checked and as floats. The floats may be narrower than the results."""
        stop = min(stop, len(self))
        shape = stop - start, self.shape[1]
        if not self.csr:
            values = self.values[start:stop]
            if not self.is_ready:
                values = convert(values, np.empty(shape, _float_type(values)), n_threads)
            return Dense(shape, values)
        from scipy.sparse import csr_array

        starts, columns = self.csr
        entries = np.s_[starts[start] : starts[stop]]
        arrays = self.values[entries], columns[entries], starts[start : stop + 1] - entries.start
        return as_matrix(csr_array(arrays, shape=shape), f"matrix[{start}:{stop}]")

    def lengths(self) -> np.ndarray:
        return np.concatenate([self.slice(span.start, span.stop).lengths() for span in part_spans(self)])

    def copy(self) -> "Mapped":
        return self


def is_mapped(array: Any) -> bool:
    """Tell whether an array is a view of a memory map. Its class does not say: `np.asarray` changes that."""
    while isinstance(array, np.ndarray | memoryview):
        array = array.obj if isinstance(array, memoryview) else array.base
    return isinstance(array, mmap.mmap)


def as_rows(X: Any, name: str, *, allow_1d: bool = False, n_jobs: int | None = 1) -> Matrix:
    """Do as `as_matrix`, but leave a large memory-mapped array or CSR matrix where it is, and narrow values narrow."""
    if isinstance(X, np.ndarray):
        if X.base is not None and X.ndim == 2 and type(X) in (np.ndarray, np.memmap) and _stays(X, X.shape):
            as_matrix(X[:0], name)  # Refuses a dtype that is not real.
            return Mapped(X.shape, np.asarray(X))
        if type(X) in (np.ndarray, np.memmap) and X.dtype in _NARROW and X.ndim == 2 and max(X.shape) < 2**31:
            if not X.flags.c_contiguous:
                require_memory(X.nbytes, f"a copy of {name} in C order", "pass it in parts")
            values = np.require(X, requirements=["C", "A", "E"])
            # Some libraries store True as 255.
            odd_truths = X.dtype == bool and values.view(np.uint8).max(initial=0) > 1
            return Dense(X.shape, values.view(np.uint8) > 0 if odd_truths else values)
    elif type(X).__name__ in ("csr_array", "csr_matrix") and _stays(X.data, X.shape) and _can_be_cut(X):
        return Mapped(X.shape, np.asarray(X.data), (np.asarray(X.indptr), np.asarray(X.indices)))
    return as_matrix(X, name, allow_1d=allow_1d, n_jobs=n_jobs)


def _stays(values: np.ndarray, shape: tuple[int, ...]) -> bool:
    if (
        len(shape) != 2
        or not tuning.PADDING < shape[0] < 2**31
        or not 0 < shape[1] < 2**31
        or not is_mapped(values)
    ):
        return False
    row_bytes = values.size * _float_type(values).itemsize / shape[0]
    return shape[0] > tuning.rows_within(tuning.WHOLE_MAP_BYTES, row_bytes, tuning.PADDING)


def _can_be_cut(X: Any) -> bool:
    """Tell whether a CSR matrix's rows can be found. If not, `as_matrix` will say what is wrong."""
    starts = np.asarray(X.indptr)
    sound = starts.dtype.kind == "i" and starts.shape == (X.shape[0] + 1,) and starts[0] == 0
    sound = sound and X.data.dtype.kind in "biuf" and X.indices.dtype.kind == "i"
    return sound and starts[-1] <= len(X.data) == len(X.indices) and bool((starts[1:] >= starts[:-1]).all())


def _float_type(values: np.ndarray) -> np.dtype:
    """Return float32 if it holds every value of this dtype exactly, otherwise float64."""
    return FLOAT32 if np.can_cast(values.dtype, FLOAT32) else FLOAT64


def part_spans(matrix: Matrix, most_rows: int = 2**31, n_at_once: int = 1) -> list[slice]:
    """Cut the rows into the parts in which an out-of-core search takes them, one or several at a time."""
    return matrix.outline.spans(part_bytes(matrix, n_at_once), most_rows)


def part_bytes(matrix: Matrix, n_at_once: int = 1) -> int:
    least = max(tuning.LEAST_PART_BYTES // n_at_once, tuning.LEAST_SHARE_BYTES)
    return min(max(matrix.values.nbytes // (tuning.PARTS_PER_MAP * n_at_once), least), tuning.MOST_PART_BYTES)


def summarize_rows(matrix: Matrix, name: str, n_threads: int = 1) -> Summary:
    """Do as `summarize`, for mapped rows too."""
    if type(matrix) is not Mapped:
        return summarize(matrix, name, n_threads)
    values, summaries = matrix.values, []
    if not matrix.csr and (values.flags.c_contiguous or values.flags.f_contiguous):
        # The order of the values does not matter here, so the file is read straight through.
        matrix = Mapped((values.size, 1), values.ravel("K")[:, None])
        parts = list(spans(values.size, tuning.LEAST_SHARE_BYTES // 2))
    else:
        parts = part_spans(matrix, n_at_once=n_threads)

    def scan(span: slice) -> None:
        summaries.append(summarize(matrix.slice(span.start, span.stop), name))

    scan(parts[0])  # Compiles here, where Ctrl-C can reach it.
    run_tasks(scan, parts[1:], n_threads)
    return reduce(Summary.merged, summaries)._replace(is_float32=values.dtype.type is np.float32)
