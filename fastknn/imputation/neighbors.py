"""Fill the gaps of a matrix from the nearest rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Matrix, as_matrix, decoded, frame_library, has_categories, refilled, with_codes
from ..data.compressed import densified, row_sums, spans_by_cost, transposed
from ..data.ties import scramble
from ..donors.majority import elect
from ..donors.selection import Donors
from ..donors.weighting import Weighting, check_weights
from ..metrics import check_options
from ..runtime import check_count, require_memory, tuning
from ..search import Index


def impute(X: Any, *, k: int = 5, weights: str = "uniform", **options: Any) -> Any:
    """Fill each gap with the mean of the k nearest rows that have its column.

    A gap with no such row gets the column's mean, and an empty column stays NaN. Ties between
    rows follow a fixed scramble, so that sorting the table does not bias the result.

    A frame with text or categories is compared by Gower's distance. Those columns, and its
    booleans, are filled by the neighbours' vote.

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
        A frame of the same kind and labels for a frame. float32 if X is, otherwise float64; but with
        "gower" or "hamming", each column of a frame keeps its dtype if the filled values fit it.
    """
    if "metric" not in options and has_categories(X):
        options["metric"] = "gower"
    # Gaps are filled whatever the overlap, so a warning from the search inside would only confuse.
    k, checked = check_count(k, "k"), replace(check_options(**options), overlap_chosen=True)
    is_mixed = checked.definition.takes_categories and frame_library(X)
    weights, given = check_weights(weights, checked), with_codes(X, "X") if is_mixed else X
    rows = table = as_matrix(decoded(given), "X")
    size = len(rows) * rows.shape[1] * rows.values.itemsize
    require_memory(size, "X with every gap filled", "use a Predictor for only the cells that you need")
    filled, (order, places) = densified(rows), scramble(len(rows))
    rows = replace(rows.take(order), categories=rows.categories)
    index, holders = Index.over(rows, checked, lasting=True), transposed(rows)
    if len(holders.values) < len(rows) * np.count_nonzero(holders.lengths()):
        fill_gaps(
            filled, Donors(index, rows, holders), Weighting.over(index, rows, k, weights), places=places
        )
    return refilled(X, table, filled) if is_mixed else _like(X, filled)


def fill_gaps(
    filled: np.ndarray,
    donors: Donors,
    weighting: Weighting,
    *,
    queries: Matrix | None = None,
    places: np.ndarray | None = None,
) -> None:
    """Fill, in place, a dense copy of `queries` or else of the donors' own rows, which stand at `places`."""
    holders, lengths = donors.holders, donors.lengths
    values = holders.values.astype(np.float64, copy=False)
    column_means = row_sums(holders, values) / np.maximum(lengths, 1)
    fillable = np.isnan(filled) & (lengths > 0)
    is_category = np.array(
        [each is not None for each in donors.rows.categories or [None] * len(lengths)], bool
    )
    for span in spans_by_cost(np.count_nonzero(fillable, axis=1), tuning.GAPS_PER_BATCH):
        gap_rows, gap_columns = np.nonzero(fillable[span])
        rows = gap_rows + span.start if places is None else places[span][gap_rows]
        if (votes := is_category[gap_columns]).any():
            elected = elect(donors, weighting, rows[votes], gap_columns[votes])
            filled[span][gap_rows[votes], gap_columns[votes]] = elected
            gap_rows, gap_columns, rows = gap_rows[~votes], gap_columns[~votes], rows[~votes]
        means, counts = weighting.means(donors, values, rows, gap_columns, queries)
        filled[span][gap_rows, gap_columns] = np.where(counts > 0, means, column_means[gap_columns])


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
