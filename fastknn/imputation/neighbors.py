"""The plain method: fill each gap from the k nearest rows that have its column."""

from dataclasses import dataclass, replace

import numpy as np

from ..data import Matrix
from ..data.compressed import densified, row_sums, spans_by_cost, transposed
from ..data.ties import scramble
from ..donors.selection import Donors
from ..donors.weighting import Weighting
from ..metrics import Options
from ..runtime import tuning
from ..search import Index


@dataclass(frozen=True)
class NeighborFill:
    """The fitted rows, scrambled so that their order does not decide ties, and where each of them now stands."""

    donors: Donors
    weighting: Weighting
    places: np.ndarray

    @staticmethod
    def fit(table: Matrix, k: int, weights: str, options: Options) -> "NeighborFill":
        order, places = scramble(len(table))
        rows = replace(table.take(order), categories=table.categories)
        # Gaps are filled whatever the overlap, so a warning from the search inside would only confuse.
        index = Index.over(rows, replace(options, overlap_chosen=True), lasting=True)
        return NeighborFill(
            Donors(index, rows, transposed(rows)), Weighting.over(index, rows, k, weights), places
        )

    def filled(self, table: Matrix, is_fitted: bool) -> np.ndarray:
        """Return a dense copy of some rows, filled. Among the fitted ones, each pair is measured only once."""
        filled = densified(table)
        if is_fitted:
            fill_gaps(filled, self.donors, self.weighting, places=self.places)
        else:
            fill_gaps(filled, self.donors, self.weighting, queries=table)
        return filled


def fill_gaps(
    filled: np.ndarray,
    donors: Donors,
    weighting: Weighting,
    *,
    queries: Matrix | None = None,
    places: np.ndarray | None = None,
) -> None:
    """Fill, in place, a dense copy of `queries` or else of the donors' own rows, which stand at `places`."""
    postings, lengths = donors.postings, donors.lengths
    values = postings.values.astype(np.float64, copy=False)
    column_means = row_sums(postings, values) / np.maximum(lengths, 1)
    fillable = np.isnan(filled) & (lengths > 0)
    is_category = np.array(
        [each is not None for each in donors.rows.categories or [None] * len(lengths)], bool
    )
    for span in spans_by_cost(np.count_nonzero(fillable, axis=1), tuning.GAPS_PER_BATCH):
        gap_rows, gap_columns = np.nonzero(fillable[span])
        rows = gap_rows + span.start if places is None else places[span][gap_rows]
        if (votes := is_category[gap_columns]).any():
            filled[span][gap_rows[votes], gap_columns[votes]] = weighting.majorities(
                donors, rows[votes], gap_columns[votes], queries
            )
            gap_rows, gap_columns, rows = gap_rows[~votes], gap_columns[~votes], rows[~votes]
        means, counts = weighting.means(donors, values, rows, gap_columns, queries)
        filled[span][gap_rows, gap_columns] = np.where(counts > 0, means, column_means[gap_columns])
