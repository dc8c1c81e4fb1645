"""Fill the gaps of a matrix from the nearest rows."""

from typing import Any

import numpy as np

from ..search.frames import frame_library
from ..search.index import Index
from ..search.inputs import as_matrix
from ..search.matrix import Matrix
from ..search.memory import require_memory
from ..search.options import check_choice, check_count, check_options
from .compressed import entry_rows, row_sums, spans_by_cost, transposed
from .donors import Donors
from .weighting import WEIGHTS, Weighting, similarity_scale

GAPS_PER_BATCH = 2**22


def impute(X: Any, *, k: int = 5, weights: str = "uniform", **options: Any) -> Any:
    """Fill each gap with the mean of the k nearest rows that have its column.

    A gap with no such row gets the column's mean, and an empty column stays NaN.

    Parameters
    ----------
    X : array_like, sparse matrix or frame of shape (rows, columns)
        Never modified.
    k : int
    weights : {"uniform", "distance", "similarity"}
        As for `Predictor`.
    **options
        As for `kneighbors`.

    Returns
    -------
    ndarray or frame of shape (rows, columns)
        A frame of the same kind and labels for a frame. float32 if X is, otherwise float64.
    """
    k, weights = check_count(k, "k"), check_choice(weights, "weights", WEIGHTS)
    # Gaps are filled whatever the overlap, so a warning from the search inside would only confuse.
    options["min_overlap"] = check_options(**options).min_overlap
    rows = as_matrix(X, "X")
    filled = _dense_copy(rows)
    index, holders = Index(rows, **options), transposed(rows)
    if len(holders.values) < len(rows) * np.count_nonzero(holders.lengths()):
        scale = similarity_scale(index, rows) if weights == "similarity" else None
        fill_gaps(filled, Donors(index, rows, holders), Weighting(k, weights, 0.0, scale))
    return _like(X, filled)


def fill_gaps(
    filled: np.ndarray, donors: Donors, weighting: Weighting, queries: Matrix | None = None
) -> None:
    """Fill, in place, a dense copy of `queries` or, by default, of the donors' own rows."""
    holders, lengths = donors.holders, donors.lengths
    values = holders.values.astype(np.float64, copy=False)
    column_means = row_sums(holders, values) / np.maximum(lengths, 1)
    fillable = np.isnan(filled) & (lengths > 0)
    for span in spans_by_cost(np.count_nonzero(fillable, axis=1), GAPS_PER_BATCH):
        gap_rows, gap_columns = np.nonzero(fillable[span])
        means, counts = weighting.means(donors, values, gap_rows + span.start, gap_columns, queries)
        filled[span][gap_rows, gap_columns] = np.where(counts > 0, means, column_means[gap_columns])


def _dense_copy(rows: Matrix) -> np.ndarray:
    size = len(rows) * rows.shape[1] * rows.values.itemsize
    require_memory(size, "X with every gap filled", "use a Predictor for only the cells that you need")
    if rows.starts is None:
        return np.array(rows.values)
    dense = np.full(rows.shape, np.nan, rows.values.dtype)
    dense[entry_rows(rows), rows.columns] = rows.values
    return dense


def _like(X: Any, filled: np.ndarray) -> Any:
    library = frame_library(X)
    if library is None:
        return filled
    if library == "pandas":
        return type(X)(filled, index=X.index, columns=X.columns)
    import narwhals

    frame = narwhals.from_native(X)
    columns = dict(zip(frame.columns, filled.T, strict=True))
    return narwhals.from_dict(columns, backend=frame.implementation).to_native()
