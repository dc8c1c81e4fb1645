"""The blend for tables whose full covariance is affordable: each column has neighbours and shares of its own.

The estimates are the column's mean; the linear one; the neighbours' mean; a ridge regression among the neighbours;
and, for numbers, the linear one plus the neighbours' mean residual. For categories, each of them is a vote.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..data.ties import scramble
from ..donors.majority import renumbered, tally, winners
from ..kernels.imputation.gaussian import Gaussian
from ..runtime import Advance, run_tasks, spans, tuning
from .column_search import ColumnSearch, Relevance, Rows, WeightedNeighbors, category_codes
from .features import Features, Levels
from .gaussian import conditional_means, fit_gaussian
from .shares import learn_shares, mixed, needs_search

_TRIALS = 400


@dataclass(frozen=True)
class ColumnBlend:
    """The fitted rows, in scrambled order so that the order of the table decides no tie and no sample."""

    features: Features
    model: Gaussian
    relevance: Relevance
    rows: Rows
    residuals: np.ndarray
    """Shape (rows, features)."""
    is_known: np.ndarray
    """Shape (rows, columns)."""
    shares: dict[int, np.ndarray] = field(default_factory=dict)
    """Each column's shares, which are learned when it first has a gap to fill."""

    @staticmethod
    def fit(features: Features, values: np.ndarray, n_threads: int) -> "ColumnBlend":
        order = scramble(len(values))[0]
        Z = features.standardized(values, order, n_threads)
        model, covariance = fit_gaussian(Z, features.counts[features.columns], n_threads)
        filled = conditional_means(Z, model, n_threads, with_residuals=True)
        rows, is_known = (
            Rows(filled.values, category_codes(features, values, order)),
            ~np.isnan(values)[order],
        )
        return ColumnBlend(features, model, Relevance.of(covariance, model), rows, filled.residuals, is_known)

    def fill(self, values: np.ndarray, gaps: np.ndarray, n_threads: int, advance: Advance) -> None:
        """Fill, in place, the cells that `gaps` marks."""
        gappy = np.flatnonzero(gaps.any(axis=1))
        filled = conditional_means(
            self.features.standardized(values, gappy, n_threads), self.model, n_threads
        )
        queries = Rows(filled.values, category_codes(self.features, values, gappy))

        counts, n_rows = np.count_nonzero(gaps, axis=0), len(self.is_known)

        def learn_column(column: int, n_threads: int) -> None:
            self.shares[column] = _Column(self, column, n_threads).learned_shares()

        def fill_column(column: int, n_threads: int) -> None:
            asking, estimator = np.flatnonzero(gaps[gappy, column]), _Column(self, column, n_threads)
            for span in spans(len(asking), tuning.QUERIES_PER_THREAD * n_threads):
                values[gappy[asking[span]], column] = estimator.blended(
                    queries, asking[span], self.shares[column]
                )
                advance(span.stop - span.start)

        columns = np.flatnonzero(counts).tolist()
        _run_columns(
            learn_column, {each: _TRIALS * n_rows for each in columns if each not in self.shares}, n_threads
        )
        pairs = {each: int(counts[each]) * n_rows * needs_search(self.shares[each]) for each in columns}
        _run_columns(fill_column, pairs, n_threads)


def _run_columns(work: Callable[[int, int], None], pairs: dict[int, int], n_threads: int) -> None:
    """Call ``work(column, threads)`` for columns whose searches have so many pairs.

    Short searches are one task each. One that would keep the other threads waiting, or Ctrl-C, gets all of them.
    """
    most = np.clip(sum(pairs.values()) / n_threads, *tuning.PAIRS_PER_COLUMN_TASK)
    short = sorted((column for column in pairs if pairs[column] <= most), key=pairs.__getitem__, reverse=True)
    run_tasks(lambda column: work(column, 1), short, n_threads)
    for column in pairs:
        if pairs[column] > most:
            work(column, n_threads)


class _Column:
    """The estimates for one column."""

    def __init__(self, fitted: ColumnBlend, column: int, n_threads: int) -> None:
        self.fitted, self.column, self.n_threads = fitted, column, n_threads
        self.own, self.levels = fitted.features.of_column(column), fitted.features.levels.get(column)
        donors = np.flatnonzero(fitted.is_known[:, column])
        # An indicator's residual says little, since the category's other indicators give it away.
        unexplained = (fitted.rows.values if self.levels else fitted.residuals)[:, self.own]
        self.search = ColumnSearch(
            fitted.features, column, fitted.relevance, fitted.rows, donors, unexplained, n_threads
        )

    def learned_shares(self) -> np.ndarray:
        """Estimate some known cells as if they were gaps, and return the shares that do best there."""
        fitted, own, trials = self.fitted, self.own, self.search.donors[:_TRIALS]
        Z = np.where(fitted.is_known[trials][:, fitted.features.columns], fitted.rows.values[trials], np.nan)
        truths = Z[:, own].astype(np.float64)
        Z[:, own] = np.nan
        without = conditional_means(np.ascontiguousarray(Z), fitted.model, self.n_threads)
        # The model has seen these cells. Dividing makes its errors as large as on unseen ones.
        linear = truths - (truths - without.values[:, own]) / (1 - without.leverages[:, None])
        queries = Rows(without.values, {column: codes[trials] for column, codes in fitted.rows.codes.items()})
        neighbors = self.search.nearest(queries, np.arange(len(trials)), are_donors=True)
        if self.levels is None:
            estimates = self._numbers(linear, neighbors)
            # The mean of the other known cells.
            estimates[0] = -truths[:, 0] / (fitted.features.counts[self.column] - 1)
            return learn_shares(estimates, truths[:, 0])
        codes, votes = self._votes(self.levels, linear, neighbors)
        # The right answer is one more slot, so that each trial's codes can be numbered together.
        numbers = renumbered(np.column_stack([codes, queries.codes[self.column]]))
        chances = [tally(numbers[:, :-1], weights, numbers.shape[1]) for weights in votes]
        return learn_shares(np.array(chances), np.eye(numbers.shape[1])[numbers[:, -1]])

    def blended(self, queries: Rows, asking: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return the values for some of the queries, which lack this column."""
        neighbors = self.search.nearest(queries, asking) if needs_search(shares) else None
        linear = queries.values[asking, self.own].astype(np.float64)
        if self.levels is None:
            return self.fitted.features.numbers(
                mixed(shares, self._numbers(linear, neighbors)), self.own, shares[0]
            )
        codes, votes = self._votes(self.levels, linear, neighbors)
        return winners(codes, mixed(shares, votes))

    def _numbers(self, linear: np.ndarray, neighbors: WeightedNeighbors | None) -> np.ndarray:
        """Return standardised estimates within the column's range, of shape (estimates, cells)."""
        fitted, feature = self.fitted, self.own.start
        estimates = [np.zeros(len(linear)), linear[:, 0]]
        if neighbors is not None:
            lent, residuals = (
                each[:, feature][neighbors.rows] for each in (fitted.rows.values, fitted.residuals)
            )
            estimates += [
                (neighbors.nearness * lent).sum(axis=1),
                (neighbors.regression * lent).sum(axis=1),
                linear[:, 0] + (neighbors.nearness * residuals).sum(axis=1),
            ]
        return np.clip(estimates, *fitted.features.scaled(fitted.features.ranges[:, self.column], self.own))

    def _votes(
        self, levels: Levels, linear: np.ndarray, neighbors: WeightedNeighbors | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return codes of shape (cells, slots), the commonest and then the neighbours', and each estimate's weights."""
        n_common = len(levels.codes)
        codes = np.broadcast_to(levels.codes, (len(linear), n_common))
        if neighbors is not None:
            codes = np.hstack([codes, self.fitted.rows.codes[self.column][neighbors.rows]])
        votes = np.zeros((2 if neighbors is None else 4, *codes.shape))
        votes[0, :, :n_common] = levels.frequencies
        votes[1, :, :n_common] = levels.chances(self.fitted.features.unscaled(linear, self.own))
        if neighbors is not None:
            votes[2:, :, n_common:] = neighbors.nearness, neighbors.regression
        return codes, votes
