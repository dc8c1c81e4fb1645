"""The blend's linear model for wide or sparse tables: features ≈ scores × loadingsᵀ, with a few dozen factors.

It is fitted by alternating least squares, with the ridges of variational Bayesian PCA: each side is regressed on the
other, allowing for the noise, for the other's uncertainty and for each factor's strength. All three are learned, so
factors that the data cannot support fade away.
"""

from typing import NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import entries_of, spans_by_cost, transposed
from ..kernels.imputation.algebra import WIDTH, diagonalize
from ..kernels.imputation.low_rank import ENTRIES_AT_ONCE, Regression, Workspace, multiply_at, regress_rows
from ..runtime import padded, run_tasks, spans, tuning

_MOST_FACTORS = 32
_FIRST_NOISE, _LEAST_NOISE = 0.3, 1e-4
_FADED = 1e-3
"""A factor is dropped once it explains less than this share of the noise."""
_FADING_ROUNDS, _MOST_ROUNDS = 4, 20


class _Solution(NamedTuple):
    coefficients: np.ndarray  # (rows, width)
    variances: np.ndarray  # (rank,): their mean over the entries, in units of the noise
    misfit: float


class LowRank(NamedTuple):
    """A score has the prior variance 1. `width` is the rank, padded."""

    loadings: np.ndarray  # (features, width)
    uncertainty: np.ndarray  # (rank,): the loadings' variances
    noise: float  # The variance of what the factors leave

    @staticmethod
    def fit(rows: Compressed, n_threads: int, start: "LowRank | None" = None) -> "LowRank":
        """Learn from centred rows: afresh, or in a few rounds from a model of nearly the same ones."""
        # The fewer cells are known, the slower the factors emerge, and none must fade before it has.
        n_rounds = min(round(5 * np.sqrt(np.prod(rows.shape) / len(rows.values))), _MOST_ROUNDS)
        model, columns = start or _random_model(rows), transposed(rows)
        for rounds_left in range(2 if start else n_rounds, 0, -1):
            model = model._after_round(rows, columns, rounds_left <= _FADING_ROUNDS, n_threads)
        return model

    def scores(self, rows: Compressed, n_threads: int) -> np.ndarray:
        return self._of_rows(rows, n_threads).coefficients

    def estimates(
        self, scores: np.ndarray, rows: np.ndarray, features: np.ndarray, n_threads: int
    ) -> np.ndarray:
        out = np.empty(len(rows))

        def multiply(span: slice) -> None:
            multiply_at(
                scores, self.loadings, rows[span].astype(np.int32), features[span].astype(np.int32), out[span]
            )

        run_tasks(multiply, list(spans(len(out), tuning.CELLS_PER_BLOCK)), n_threads)
        return out

    def _of_rows(self, rows: Compressed, n_threads: int) -> _Solution:
        ridge = np.full(len(self.uncertainty), self.noise)
        return _regress(rows, Regression(self.loadings, ridge, self.uncertainty), n_threads)

    def _after_round(
        self, rows: Compressed, columns: Compressed, may_fade: bool, n_threads: int
    ) -> "LowRank":
        rank, (scores, variances, _) = len(self.uncertainty), self._of_rows(rows, n_threads)
        scores, variances = scores[:, :rank], self.noise * variances
        # Turning the factors until they are uncorrelated changes no estimate, but gathers the strength in the fewest.
        spreads, axes = _eigen(_second_moments(scores, variances))
        colouring = axes * np.sqrt(spreads)
        strengths, turn = _eigen(
            colouring.T @ _second_moments(self.loadings[:, :rank], self.uncertainty) @ colouring
        )
        if not may_fade:
            strengths = np.maximum(strengths, 0.5 / rank)
        kept = strengths >= _FADED * min(self.noise, strengths.max())
        turn = (axes / np.sqrt(spreads) @ turn)[:, kept]
        on_scores = Regression(
            _padded(np.einsum("ra,ab->rb", scores, turn)), self.noise / strengths[kept], variances @ turn**2
        )
        loadings, variances, misfit = _regress(columns, on_scores, n_threads)
        return LowRank(loadings, self.noise * variances, max(misfit / len(rows.values), _LEAST_NOISE))


def _random_model(rows: Compressed) -> LowRank:
    # Each unknown is to have two known cells at least.
    rank = int(np.clip(len(rows.values) / (2 * sum(rows.shape)), 1, _MOST_FACTORS))
    loadings = np.random.default_rng(0).standard_normal((rows.shape[1], rank)) / np.sqrt(rank)
    return LowRank(_padded(loadings), np.zeros(rank), _FIRST_NOISE)


def _second_moments(factors: np.ndarray, variances: np.ndarray) -> np.ndarray:
    # Not by BLAS, whose long sums can change with its number of threads. Nor is `_eigen` by LAPACK.
    return np.einsum("ra,rb->ab", factors, factors) / len(factors) + np.diag(variances)


def _eigen(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    vectors = np.eye(len(matrix))
    diagonalize(matrix, vectors)
    return matrix.diagonal(), vectors


def _padded(factors: np.ndarray) -> np.ndarray:
    padding = np.zeros((len(factors), padded(factors.shape[1], WIDTH) - factors.shape[1]))
    return np.ascontiguousarray(np.hstack([factors, padding]))


def _regress(rows: Compressed, regression: Regression, n_threads: int) -> _Solution:
    rank, width, lengths = len(regression.ridge), regression.factors.shape[1], rows.lengths()
    coefficients, variances, misfits = (
        np.empty((len(rows), width)),
        np.empty((len(rows), rank)),
        np.empty(len(rows)),
    )

    def solve(span: slice) -> None:
        gathered, system = np.zeros((ENTRIES_AT_ONCE, width)), np.zeros((width, width))
        work = Workspace(gathered, np.zeros(ENTRIES_AT_ONCE), system, np.zeros(width))
        part = entries_of(rows.slice(span.start, span.stop))
        regress_rows(part, regression, work, coefficients[span], variances[span], misfits[span])

    run_tasks(
        solve, list(spans_by_cost((lengths + rank) * rank * width, 4 * tuning.PRODUCTS_PER_TASK)), n_threads
    )
    mean_variances = np.einsum("r,rf->f", lengths / max(len(rows.values), 1), variances)
    return _Solution(coefficients, mean_variances, float(misfits.sum()))
