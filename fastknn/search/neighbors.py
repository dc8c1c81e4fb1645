"""The result of a top-k search, and the warning that it may not mean much."""

import warnings
from typing import NamedTuple

import numpy as np

from .matrix import Matrix
from .memory import require_memory

_THIN_OVERLAP = 2
_FULL_QUERY = 10


class Neighbors(NamedTuple):
    """Each query's nearest rows, sorted by (distance, index). A slot that no row fills holds (inf, -1, 0).

    Attributes
    ----------
    distances : ndarray of shape (queries, k)
    indices : int64 ndarray of shape (queries, k)
        Rows of Y.
    overlap : int64 ndarray of shape (queries, k)
        The number of columns present in both rows.
    """

    distances: np.ndarray
    indices: np.ndarray
    overlap: np.ndarray


class ThinOverlapWarning(UserWarning):
    """The nearest rows share so few columns with their queries that they are near mostly by chance."""


def room_for(n_queries: int, k: int, dtype: np.dtype) -> Neighbors:
    """Return a result that is yet to be written, or refuse one that cannot fit."""
    what = f"the result for {n_queries:,} queries and k={k:,}"
    require_memory(n_queries * k * (dtype.itemsize + 32), what, "lower k, or pass fewer queries at a time")
    shape = n_queries, k
    return Neighbors(np.empty(shape, dtype), np.empty(shape, np.int64), np.empty(shape, np.int64))


def unfilled(n_queries: int, k: int, dtype: np.dtype) -> Neighbors:
    """Return a result in which no slot is filled."""
    neighbors = room_for(n_queries, k, dtype)
    neighbors.distances[:], neighbors.indices[:], neighbors.overlap[:] = np.inf, -1, 0
    return neighbors


def warn_if_thin(neighbors: Neighbors, queries: Matrix, stacklevel: int) -> None:
    """Warn if well-filled queries got neighbours that mostly share two columns or fewer."""
    n_found = np.count_nonzero(neighbors.overlap)
    if not n_found or 2 * np.count_nonzero(neighbors.overlap > _THIN_OVERLAP) > n_found:
        return
    shared = np.median(neighbors.overlap[neighbors.overlap > 0])
    if shared <= _THIN_OVERLAP and (held := np.median(queries.lengths())) >= _FULL_QUERY:
        warnings.warn(
            f"the queries hold a median of {held:g} values but share only {shared:g} with their neighbours, "
            "which are then near mostly by chance; set min_overlap (such as 5) or shrinkage (such as 50), "
            "or min_overlap=1 to keep these results",
            ThinOverlapWarning,
            stacklevel=stacklevel + 1,
        )
