"""The result of a top-k search, and the warning that it may not mean much."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..data import Matrix
from ..data.table import Table
from ..metrics import Options
from ..runtime import is_affordable, require_memory, warn_caller
from ..spelling import option, option_name

_THIN_OVERLAP = 2
_FULL_QUERY = 10
_SAMPLE, _FEWEST_VALUES, _STRAY_SHARE = 251, 4, 0.02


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

    def to_table(self, labels: Any = None, neighbor_labels: Any = None) -> Table:
        """Return a row for each filled slot.

        Parameters
        ----------
        labels : array-like of shape (queries,), optional
            The queries' labels, such as a frame's index. By default their numbers.
        neighbor_labels : array-like of shape (rows,), optional
            Those of Y's rows. By default `labels`, which suits a search without a Y.

        Returns
        -------
        Table
            `query`, `rank` (from 1), `neighbor`, `distance` and `overlap`.
        """
        queries, slots = np.nonzero(self.indices >= 0)
        rows = self.indices[queries, slots]
        if labels is not None and len(labels) != len(self.indices):
            raise ValueError(
                f"labels must hold one for each of the {len(self.indices):,} queries, not {len(labels):,}"
            )
        neighbor_labels = labels if neighbor_labels is None else neighbor_labels
        if neighbor_labels is not None and len(neighbor_labels) <= rows.max(initial=-1):
            raise ValueError(
                f"row {rows.max():,} of Y has no label; pass those of all its rows as neighbor_labels"
            )
        return Table(
            query=_labelled(queries, labels),
            rank=slots + 1,
            neighbor=_labelled(rows, neighbor_labels),
            distance=self.distances[queries, slots],
            overlap=self.overlap[queries, slots],
        )


def _labelled(numbers: np.ndarray, labels: Any) -> np.ndarray:
    return numbers if labels is None else Table(label=labels).columns["label"][numbers]


class ThinOverlapWarning(UserWarning):
    """The nearest rows share so few columns with their queries that they are near mostly by chance."""


def allocate(n_queries: int, k: int, dtype: np.dtype) -> Neighbors:
    """Return a result that is yet to be written, or refuse one that cannot fit."""
    shape, n_bytes = (n_queries, k), n_queries * k * (dtype.itemsize + 32)
    if not is_affordable(n_bytes, 0):
        what = f"the result for {n_queries:,} queries and {option('k', k)}"
        require_memory(n_bytes, what, f"lower {option_name('k')}, or pass fewer queries at a time")
    return Neighbors(np.empty(shape, dtype), np.empty(shape, np.int64), np.empty(shape, np.int64))


def check_values_vary(rows: Matrix, options: Options, name: str) -> None:
    """Refuse to skip gaps by default where they hold all the information, as in a table of clicks."""
    if options.missing_chosen or options.shrinkage:
        return
    values = rows.values
    is_sparse = values.size < rows.shape[0] * rows.shape[1]
    for size in _SAMPLE, _SAMPLE**2:  # The first sample settles most input.
        sample = values.flat[:: values.size // size or 1]
        n_present = np.count_nonzero(sample == sample)
        if not n_present or not (is_sparse or 2 * n_present < sample.size):
            return
        compared = options.definition.as_compared(sample[sample == sample])
        if compared is None:
            return
        present = compared
        usual = np.sort(present)[present.size // 2]
        if np.count_nonzero(present != usual) > _STRAY_SHARE * present.size + (size == _SAMPLE):
            return
    # Any other single value may be a toy's, unless the metric is blind to it.
    if present.size >= _FEWEST_VALUES and (usual == 1 or (usual and options.definition.unrelated == 1)):
        verb = "is" if present.dtype == values.dtype else "counts as"
        raise ValueError(
            f"every value of {name}, or nearly, {verb} {usual:g}, so the columns that two rows share "
            f"cannot tell them apart; for clicks or purchases pass {option('missing', 'zero')}, "
            f"or {option('missing', 'skip')} to compare only those columns anyway"
        )


def may_be_thin(neighbors: Neighbors, n_columns: int) -> bool:
    """Rule out most results quickly: those of short rows, and those whose neighbours all share enough."""
    overlap = neighbors.overlap
    if n_columns < _FULL_QUERY or not overlap.size:
        return False
    return (min(overlap.ravel().tolist()) if overlap.size < 64 else overlap.min()) <= _THIN_OVERLAP


def warn_if_thin(neighbors: Neighbors, query_lengths: Callable[[], np.ndarray]) -> None:
    """Warn if well-filled queries got neighbours that mostly share two columns or fewer."""
    n_found = np.count_nonzero(neighbors.overlap)
    if not n_found or 2 * np.count_nonzero(neighbors.overlap > _THIN_OVERLAP) > n_found:
        return
    shared = np.median(neighbors.overlap[neighbors.overlap > 0])
    if shared <= _THIN_OVERLAP and (held := np.median(query_lengths())) >= _FULL_QUERY:
        warn_caller(
            f"the queries hold a median of {held:g} values but share only {shared:g} with their neighbours, "
            f"which are then near mostly by chance; set {option_name('min_overlap')} (such as 5) or "
            f"{option_name('shrinkage')} (such as 50), or {option('min_overlap', 1)} to keep these results. "
            f"If a gap means none, as with clicks or word counts, set {option('missing', 'zero')}",
            ThinOverlapWarning,
        )
