"""The plain method: fill each gap from the k nearest rows that have its column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..data import Matrix
from ..data.compressed import densified, row_totals, spans_by_cost, transposed
from ..data.ties import inverted, scramble
from ..donors.selection import Donors
from ..donors.weighting import Weighting
from ..metrics import Options
from ..runtime import offsets, run_tasks, thread_count, tuning
from ..search import Index
from .features import row_blocks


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
        index = Index.over(rows, replace(options, overlap_chosen=True), reused=True)
        columns = transposed(rows, thread_count(options.n_jobs))
        return NeighborFill(Donors(index, rows, columns), Weighting.over(index, rows, k, weights), places)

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
    postings, lengths, n_threads = donors.postings, donors.lengths, donors.n_threads
    lent = postings.values.astype(np.float64, copy=False)
    column_means = row_totals(postings, n_threads) / np.maximum(lengths, 1)
    is_category = np.array(
        [each is not None for each in donors.rows.categories or [None] * len(lengths)], bool
    )
    # Cells are asked for in the order of the searched rows, which spares sorting them.
    order = np.arange(len(filled)) if places is None else inverted(places)

    def means(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        found, counts = weighting.means(donors, lent, rows, columns, queries)
        found[counts == 0] = column_means[columns[counts == 0]]
        return found

    _fill_columns(filled, order, (lengths > 0) & ~is_category, means, n_threads)
    if is_category.any():
        majorities = partial(weighting.majorities, donors, queries=queries)
        _fill_columns(filled, order, (lengths > 0) & is_category, majorities, n_threads)


def _fill_columns(
    filled: np.ndarray, order: np.ndarray, is_chosen: np.ndarray, estimate: Callable, n_threads: int
) -> None:
    """Fill some columns' gaps with ``estimate(places in the order of the rows, columns)``, a batch at a time."""
    blocks = row_blocks(*filled.shape)
    counts = np.zeros(len(blocks), np.int64)

    def gaps_of(block: int) -> np.ndarray:
        return np.isnan(filled[order[blocks[block]]]) & is_chosen

    def count(block: int) -> None:
        counts[block] = np.count_nonzero(gaps_of(block))

    def fill(batch: slice) -> None:
        starts = offsets(counts[batch])
        places, columns = np.empty((2, starts[-1]), np.int32)
        tasks = list(zip(range(batch.start, batch.stop), map(slice, starts[:-1], starts[1:]), strict=True))

        def find(task: tuple[int, slice]) -> None:
            block, cells = task
            places[cells], columns[cells] = np.nonzero(gaps_of(block))
            places[cells] += blocks[block].start

        def write(task: tuple[int, slice]) -> None:
            _, cells = task
            filled[order[places[cells]], columns[cells]] = estimates[cells]

        run_tasks(find, tasks, n_threads)
        estimates = estimate(places, columns)
        run_tasks(write, tasks, n_threads)

    run_tasks(count, range(len(blocks)), n_threads)
    for batch in spans_by_cost(counts, tuning.GAPS_PER_BATCH):
        fill(batch)
