"""Rows for a search on a cluster, whether the caller holds them or the cluster does."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ..search.inputs import as_matrix
from ..search.mapped import MappedMatrix, as_rows, moments_of, summarize_rows
from ..search.matrix import Matrix, offsets
from ..search.pairs import stacked
from ..search.prior import row_moments
from ..search.summary import Summary, summarize
from .workers import Workers

_MOST_KEPT_BYTES = 2**30
"""The scheduler holds whatever the caller has sent, for as long as it may be needed again."""


class Source(ABC):
    """Checked rows, parts of which can be had on the cluster.

    Attributes
    ----------
    outline : Matrix
        The shape, dtype, labels and row starts. It may hold no values.
    summary : Summary
    """

    outline: Matrix
    summary: Summary

    @property
    def n_bytes(self) -> int:
        value_bytes = 4 if self.outline.values.dtype.type is np.float32 else 8
        if self.outline.starts is None:
            return self.summary.cells * value_bytes
        return self.summary.count * (value_bytes + 4)

    @abstractmethod
    def part(self, rows: slice) -> Any:
        """Return a future of some rows, as a `Matrix`."""

    @abstractmethod
    def moments(self) -> np.ndarray:
        """Return `row_moments` of all rows."""

    @abstractmethod
    def lengths(self) -> np.ndarray:
        """Return the number of values present in each row."""


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def checked(X: Any, name: str, *, allow_1d: bool = False) -> Any:
    """Return a `Matrix`, or a Dask array with whole rows in each chunk. No cluster is needed yet."""
    if not is_dask(X):
        return as_rows(X, name, allow_1d=allow_1d)
    if not hasattr(X, "numblocks"):
        raise TypeError(f"{name} must be a Dask array, not {type(X).__name__}; see its to_dask_array method")
    X = X[None] if allow_1d and X.ndim == 1 else X
    # The usual errors for a wrong number of dimensions, and for values that are not real.
    as_matrix(np.empty((0,) * X.ndim, X.dtype), name)
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


class CallerRows(Source):
    """Rows in the caller's memory, or mapped from the caller's disk."""

    def __init__(self, workers: Workers, matrix: Matrix, name: str, n_threads: int) -> None:
        self.workers, self.outline = workers, matrix
        self.summary = summarize_rows(matrix, name, n_threads)
        self.keeps = self.n_bytes <= _MOST_KEPT_BYTES and not isinstance(matrix, MappedMatrix)
        self._kept: dict[tuple[int, int], Any] = {}
        self.order: np.ndarray | None = None
        """If set, a part takes the rows that stand at its positions in this."""

    def part(self, rows: slice) -> Any:
        if (future := self._kept.get((rows.start, rows.stop))) is None:
            matrix = self.outline
            future = self.workers.place(
                matrix.slice(rows.start, rows.stop) if self.order is None else matrix.take(self.order[rows])
            )
            if self.keeps:
                self._kept[rows.start, rows.stop] = future
        return future

    def moments(self) -> np.ndarray:
        return moments_of(self.outline)

    def lengths(self) -> np.ndarray:
        return self.outline.lengths()


class DaskRows(Source):
    """The chunks of a Dask array. They are computed once, stay on the cluster, and never reach the caller."""

    def __init__(self, workers: Workers, array: Any, name: str) -> None:
        from dask import delayed

        self.workers, check = workers, delayed(_checked_chunk, pure=False)
        self.chunks = workers.compute([check(block, name) for block in array.to_delayed().ravel()])
        outlines, summaries = zip(*self._each(partial(_describe, name=name)), strict=True)
        self.summary, self.edges = reduce(Summary.merged, summaries), offsets(np.array([*map(len, outlines)]))
        if len(widths := {outline.shape[1] for outline in outlines}) > 1:
            raise ValueError(
                f"the chunks of {name} differ in width: {sorted(widths)}; give all the same columns"
            )
        dtype = np.result_type(*{outline.values.dtype for outline in outlines})
        sparse = any(outline.starts is not None for outline in outlines)
        shape = int(self.edges[-1]), widths.pop()
        self.outline = Matrix(shape, np.empty(0, dtype), offsets(self.lengths()) if sparse else None)

    def _each(self, function: Callable[[Matrix], Any]) -> list:
        return self.workers.gather([self.workers.submit(function, chunk) for chunk in self.chunks])

    def part(self, rows: slice) -> Any:
        first, last = np.searchsorted(self.edges, [rows.start, rows.stop - 1], "right") - 1
        # Cut where each chunk lies, so that only the wanted rows travel.
        pieces = [
            self.workers.submit(_cut, self.chunks[chunk], max(rows.start - edge, 0), rows.stop - edge)
            for chunk, edge in enumerate(self.edges[first : last + 1].tolist(), first)
        ]
        return pieces[0] if len(pieces) == 1 else self.workers.submit(stacked, pieces)

    def moments(self) -> np.ndarray:
        return np.concatenate(self._each(row_moments))

    def lengths(self) -> np.ndarray:
        return np.concatenate(self._each(Matrix.lengths))


def _checked_chunk(block: Any, name: str) -> Matrix:
    from dask.sizeof import sizeof

    # Dask must know a chunk's size, to spill it in time and to move it no more than it must.
    sizeof.register(Matrix, _size_of)
    return replace(as_matrix(block, name), labels=None)


def _size_of(matrix: Matrix) -> int:
    return sum(array.nbytes for array in (matrix.values, matrix.starts, matrix.columns) if array is not None)


def _describe(chunk: Matrix, name: str) -> tuple[Matrix, Summary]:
    return replace(chunk.slice(0, 0).copy(), shape=chunk.shape), summarize(chunk, name)


def _cut(chunk: Matrix, first: int, stop: int) -> Matrix:
    return chunk.slice(first, stop)
