"""The blend for wide or sparse tables, which cannot afford a full covariance or a search for each column.

Each feature of a gap has three estimates: the feature's mean, that of a model of low rank, and that plus the mean
residual of the nearest rows that have the feature. Rows are compared once, by their scores in that model. One set of
shares serves all numbers, and another all categories. They are learned on known cells that a first fit does not see.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..data import Compressed, Dense
from ..data.compressed import column_lengths, entry_rows, spans_by_cost, transposed
from ..data.ties import STRIDE
from ..donors.selection import Donors
from ..donors.weighting import Weighting
from ..runtime import Advance, tuning
from ..search import Index
from .features import Features
from .low_rank import LowRank
from .shares import learn_shares, mixed, needs_search

_K = 10
_TRIAL_SHARE, _MOST_TRIALS = 0.1, 2**15


@dataclass(frozen=True)
class FactorBlend:
    features: Features
    estimator: "_Estimator"
    shares: np.ndarray
    """Shape (2, estimates): for numbers, and for categories."""

    @staticmethod
    def fit(features: Features, values: np.ndarray, n_threads: int) -> "FactorBlend | None":
        """Return the blend, or None if it does no better than the columns' usual values."""
        Z = features.standardized(values, np.arange(len(values)), n_threads)
        rows, own = _trial_cells(features, Z)
        truths = Z[rows, own]
        Z[rows, own] = np.nan
        first = _Estimator.fit(Z, n_threads)
        estimates, of_category = (
            first.estimates(Z, rows, own, n_threads, searches=True),
            features.is_of_category[own],
        )
        # Only what the estimates add to the means is evidence of a relation.
        shifts, true_shifts = estimates - estimates[0], truths - estimates[0]
        shares = np.array(
            [learn_shares(shifts[:, kind], true_shifts[kind]) for kind in (~of_category, of_category)]
        )
        if not shares[:, 1:].any():
            return None
        Z[rows, own] = truths
        return FactorBlend(features, _Estimator.fit(Z, n_threads, first.model), shares)

    def fill(self, values: np.ndarray, gaps: np.ndarray, n_threads: int, advance: Advance) -> None:
        """Fill, in place, the cells that `gaps` marks."""
        features, counts = self.features, np.count_nonzero(gaps, axis=1)
        gappy = np.flatnonzero(counts)
        for span in spans_by_cost(counts[gappy], tuning.GAPS_PER_BATCH):
            batch = gappy[span]
            Z = features.standardized(values, batch, n_threads)
            rows, own = np.nonzero(gaps[batch][:, features.columns])
            estimates = self.estimator.estimates(Z, rows, own, n_threads, searches=needs_search(self.shares))
            of_category = features.is_of_category[own]
            Z[rows[of_category], own[of_category]] = mixed(self.shares[1], estimates[:, of_category])
            for column in features.levels:
                if len(asking := np.flatnonzero(gaps[batch, column])):
                    values[batch[asking], column] = self._likeliest(
                        column, Z[asking, features.of_column(column)]
                    )
            rows, own, blended = (
                rows[~of_category],
                own[~of_category],
                mixed(self.shares[0], estimates)[~of_category],
            )
            values[batch[rows], features.columns[own]] = features.numbers(blended, own, self.shares[0, 0])
            advance(int(counts[batch].sum()))

    def _likeliest(self, column: int, blended: np.ndarray) -> np.ndarray:
        """Return the codes for blended features of a category."""
        levels, own = self.features.levels[column], self.features.of_column(column)
        chances, of_mean = (
            levels.chances(self.features.unscaled(z, own)) for z in (blended, 0 * blended[:1])
        )
        # An ordered category's mean rank need not be its commonest, so the mean's share goes to the frequencies.
        return levels.codes[(chances + self.shares[1, 0] * (levels.frequencies - of_mean)).argmax(axis=1)]


@dataclass(frozen=True)
class _Estimator:
    means: np.ndarray
    model: LowRank
    scores: np.ndarray
    residuals: Compressed
    """By feature."""

    @staticmethod
    def fit(Z: np.ndarray, n_threads: int, start: LowRank | None = None) -> "_Estimator":
        rows = Dense(Z.shape, Z).compressed()
        means = np.bincount(rows.columns, rows.values, Z.shape[1]) / np.maximum(column_lengths(rows), 1)
        rows = _centered(rows, means)
        model = LowRank.fit(rows, n_threads, start)
        scores = model.scores(rows, n_threads)
        residuals = rows.values - model.estimates(scores, entry_rows(rows), rows.columns, n_threads)
        return _Estimator(means, model, scores, transposed(replace(rows, values=residuals)))

    def estimates(
        self, Z: np.ndarray, rows: np.ndarray, features: np.ndarray, n_threads: int, *, searches: bool
    ) -> np.ndarray:
        """Return the estimates for some gaps of Z, of shape (estimates, cells)."""
        scores = self.model.scores(_centered(Dense(Z.shape, Z).compressed(), self.means), n_threads)
        means = self.means[features]
        linear = means + self.model.estimates(scores, rows, features, n_threads)
        if not searches:
            return np.array([means, linear])
        fitted, queries = self._points(self.scores), self._points(scores)
        index = Index(fitted, missing="skip", min_overlap=1, n_jobs=n_threads)
        donors = Donors(index, fitted, self.residuals, STRIDE)
        residuals, _ = Weighting(_K, "uniform").means(donors, self.residuals.values, rows, features, queries)
        return np.array([means, linear, linear + residuals])

    def _points(self, scores: np.ndarray) -> Dense:
        """Return scores in such units that they are about as far apart as the rows that they stand for."""
        rank, sizes = len(self.model.uncertainty), np.sqrt((self.model.loadings**2).mean(axis=0))
        return Dense((len(scores), rank), (scores * sizes)[:, :rank].astype(np.float32))


def _centered(rows: Compressed, means: np.ndarray) -> Compressed:
    return replace(rows, values=rows.values - means.astype(np.float32)[rows.columns])


def _trial_cells(features: Features, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and the features of a random few known cells."""
    _, firsts, places = np.unique(features.columns, return_index=True, return_inverse=True)
    known = np.flatnonzero(~np.isnan(Z)[:, firsts])
    n_trials = min(int(_TRIAL_SHARE * len(known)), _MOST_TRIALS)
    is_trial = np.zeros((len(Z), len(firsts)), bool)
    is_trial.flat[np.random.default_rng(0).choice(known, n_trials, replace=False)] = True
    rows, own = np.nonzero(is_trial[:, places])
    return rows, own
