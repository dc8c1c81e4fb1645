"""The blend's linear model: a mean and a full covariance of the features, fitted to rows with gaps by EM."""

from typing import NamedTuple

import numpy as np

from ..kernels.imputation.algebra import WIDTH, invert_whole
from ..kernels.imputation.gaussian import ROWS_AT_ONCE, Gaussian, Workspace, add_moments, fill_rows
from ..runtime import padded, run_tasks, spans, tuning

_ROUNDS, _MOST_PULL = 10, 0.95
_SETTLED = 1e-3
"""The rounds end early once no covariance moves by more than this."""


class Filled(NamedTuple):
    """Rows whose gaps hold their conditional means."""

    values: np.ndarray  # float32 (rows, features)
    leverages: np.ndarray  # (rows,)
    residuals: np.ndarray  # float32: each known cell less its estimate by a model that has not seen it


def fit_gaussian(Z: np.ndarray, counts: np.ndarray, n_threads: int) -> tuple[Gaussian, np.ndarray]:
    """Return the model and its covariance. `counts` says how many rows have each feature."""
    n_rows, identity = len(Z), np.eye(Z.shape[1])
    model, covariance = _with_covariance(np.zeros(Z.shape[1]), identity, n_rows), identity
    has_gaps = np.isnan(Z).any(axis=1)
    # Complete rows add the same in every round.
    of_complete, gappy = _moments(Z, np.flatnonzero(~has_gaps), model, n_threads), np.flatnonzero(has_gaps)
    for number in range(_ROUNDS):
        moments = of_complete + _moments(Z, gappy, model, n_threads)
        means, products = moments[-1] / n_rows, np.tril(moments[:-1]) + np.tril(moments[:-1], -1).T
        if number == 0:
            prior_rows = _prior_rows(products, counts, n_rows)
        scatter = products - n_rows * np.outer(means, means)
        previous, covariance = covariance, (scatter + prior_rows * identity) / (n_rows + prior_rows)
        model = _with_covariance(means, covariance, n_rows + prior_rows)
        if np.abs(covariance - previous).max() < _SETTLED:
            break
    return model, covariance


def conditional_means(
    Z: np.ndarray, model: Gaussian, n_threads: int, *, with_residuals: bool = False
) -> Filled:
    filled = Filled(np.empty_like(Z), np.empty(len(Z)), np.empty_like(Z if with_residuals else Z[:0]))

    def fill(span: slice) -> None:
        fill_rows(Z[span], model, _workspace(model), *(field[span] for field in filled))

    run_tasks(fill, _tasks(len(Z), model), n_threads)
    return filled


def _prior_rows(products: np.ndarray, counts: np.ndarray, n_rows: int) -> float:
    """Return how many rows' worth of the identity to add to the covariance, from the known cells' products.

    It is 1 where rows are plenty. Where they are few beside the features, the pull is the share of the correlations
    that chance would explain, much as in Ledoit and Wolf's shrinkage.
    """
    pairs = np.triu_indices(len(counts), 1)
    shared = np.outer(counts, counts)[pairs] / n_rows
    by_chance = 1 / max(np.mean(products[pairs] ** 2 / shared), 1 / _MOST_PULL)
    return float(1 + min(len(counts) / shared.mean(), 1) * n_rows * by_chance / (1 - by_chance))


def _with_covariance(means: np.ndarray, covariance: np.ndarray, n_rows: float) -> Gaussian:
    precision = np.zeros((len(means), padded(len(means), WIDTH)))
    precision[:, : len(means)] = covariance
    invert_whole(precision)
    return Gaussian(means, precision, float(n_rows))


def _moments(Z: np.ndarray, rows: np.ndarray, model: Gaussian, n_threads: int) -> np.ndarray:
    """Return some rows' expected products in a lower triangle, and below that their sums."""
    (n_features, width), tasks = model.precision.shape, _tasks(len(rows), model)
    total = np.zeros((n_features + 1, width))
    # Each task has sums of its own, which are added in order, so the threads change no bit.
    for wave in spans(len(tasks), tuning.MOMENTS_BYTES // total.nbytes):
        parts = np.zeros((wave.stop - wave.start, *total.shape))

        def add(task: tuple[slice, np.ndarray]) -> None:
            span, part = task
            add_moments(Z[rows[span]], model, _workspace(model), part[-1], part[:-1])

        run_tasks(add, list(zip(tasks[wave], parts, strict=True)), n_threads)
        total += parts.sum(axis=0)
    return total[:, :n_features]


def _tasks(n_rows: int, model: Gaussian) -> list[slice]:
    return list(spans(n_rows, max(tuning.PRODUCTS_PER_TASK // model.precision.size, 4 * ROWS_AT_ONCE)))


def _workspace(model: Gaussian) -> Workspace:
    n_features, width = model.precision.shape
    square, rows, vectors = (np.zeros((height, width)) for height in (n_features, ROWS_AT_ONCE, 3))
    return Workspace(np.empty(n_features, np.int64), square, rows, vectors, np.zeros_like(square))
