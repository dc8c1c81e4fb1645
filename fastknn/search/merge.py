"""Join the nearest rows that were found in separate parts of Y, on one machine or on many."""

from typing import NamedTuple

import numpy as np

from ..kernels.merging import merge_lists
from . import tuning
from .matrix import offsets
from .neighbors import Neighbors
from .operand import PADDING
from .summary import read_only

_BYTES_PER_SLOT = 64
"""A neighbour's place in a heap, in a partial list and in the merge."""


class Found(NamedTuple):
    """The filled slots of one part's lists, query by query. Query i has those from `starts[i]` on."""

    starts: np.ndarray
    distances: np.ndarray
    indices: np.ndarray
    overlap: np.ndarray

    @staticmethod
    def among(neighbors: Neighbors) -> "Found":
        filled = neighbors.indices >= 0
        distances, indices, overlap = (field[filled] for field in neighbors)
        starts = offsets(np.count_nonzero(filled, axis=1))
        return Found(starts, distances, indices.astype(np.int32), overlap.astype(np.int32))


def merge_nearest(best: Neighbors, found: Found, queries: np.ndarray, rows: np.ndarray | int) -> None:
    """Improve the lists in `best` with what one part found. The order of the parts changes nothing.

    `queries` numbers the part's queries as `best` does. `rows` does that for its rows of Y, or is the first
    of them if they are consecutive. Either way, each list's candidates must have kept their order.
    """
    indices = found.indices.astype(np.int64) + rows if isinstance(rows, int) else rows[found.indices]
    lists = tuple(map(read_only, (found.distances, indices, found.overlap.astype(np.int64))))
    merge_lists(tuple(best), read_only(queries), read_only(found.starts), lists)


def most_queries(k: int) -> int:
    """Return how many queries' partial lists may be held at once."""
    return tuning.rows_within(tuning.SLAB_BYTES, k * _BYTES_PER_SLOT, PADDING)


def excluded_within(excluded: np.ndarray, rows: slice) -> np.ndarray:
    """Renumber the rows that the queries exclude for one part of Y, with -1 for those outside it."""
    inside = (excluded >= rows.start) & (excluded < rows.stop)
    return np.where(inside, excluded.astype(np.int64) - rows.start, -1)
