"""Join the nearest rows that were found in separate parts of Y."""

import numpy as np

from .neighbors import Neighbors


def merge_nearest(best: Neighbors, queries: slice, found: Neighbors, first_row: int) -> None:
    """Improve some queries' lists in `best` with those `found` in the part of Y that starts at `first_row`.

    Lists are ordered by (distance, index), so the order in which the parts arrive changes nothing.
    """
    k, lists = best.indices.shape[1], [field[queries] for field in best]
    # Most parts of a large Y have nothing to add to most lists.
    changed = np.flatnonzero((found.indices[:, 0] >= 0) & (found.distances[:, 0] <= lists[0][:, -1]))
    news = Neighbors(*(field[changed] for field in found))
    news.indices[news.indices >= 0] += first_row
    both = Neighbors(*(np.hstack([old[changed], new]) for old, new in zip(lists, news, strict=True)))
    # As an unsigned number, an unfilled slot's -1 follows a row that is infinitely far.
    order = np.lexsort((both.indices.view(np.uint64), both.distances))[:, :k]
    for field, candidates in zip(lists, both, strict=True):
        field[changed] = np.take_along_axis(candidates, order, axis=1)


def excluded_within(excluded: np.ndarray, rows: slice) -> np.ndarray:
    """Renumber the rows that the queries exclude for one part of Y, with -1 for those outside it."""
    inside = (excluded >= rows.start) & (excluded < rows.stop)
    return np.where(inside, excluded.astype(np.int64) - rows.start, -1)
