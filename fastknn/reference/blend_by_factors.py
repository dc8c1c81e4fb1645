"""The blend with a model of low rank, and one set of neighbours."""

from typing import NamedTuple

import numpy as np

from .blend_parts import Column, features_of, scrambled, shares_of


class _Model(NamedTuple):
    loadings: np.ndarray
    uncertainty: np.ndarray
    noise: float

    def regress(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        return _regress(Z, self.loadings, self.noise, self.uncertainty)


def by_factors(columns: list[Column], X: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return an estimate for every gap of `new`."""
    Z, widths = features_of(columns, X), [column.own.stop - column.own.start for column in columns]
    known, is_trial = np.flatnonzero(~np.isnan(X)), np.zeros(X.shape, bool)
    is_trial.flat[np.random.default_rng(0).choice(known, min(len(known) // 10, 2**15), replace=False)] = True
    is_trial, is_number = (
        is_trial.repeat(widths, axis=1),
        np.repeat([each.kind == "number" for each in columns], widths),
    )
    rest = np.where(is_trial, np.nan, Z)
    first = _fitted(rest, None)
    tried = _estimates(first, rest, rest)
    of_numbers, of_categories = (
        shares_of((tried - tried[0])[:, cells], (Z - tried[0])[cells])
        for cells in (is_trial & is_number, is_trial & ~is_number)
    )
    estimates, result = _estimates(_fitted(Z, first), Z, features_of(columns, new)), np.empty(new.shape)
    for place, column in enumerate(columns):
        if column.kind == "number":
            result[:, place] = column.number(of_numbers @ estimates[:, :, column.own.start], of_numbers[0])
        else:
            z = np.tensordot(of_categories, estimates[:, :, column.own], 1)
            chances = column.chances(z) + of_categories[0] * (column.frequencies() - column.chances(0 * z))
            result[:, place] = chances.argmax(axis=1)
    return result


def _means(Z: np.ndarray) -> np.ndarray:
    return np.nansum(Z, axis=0) / np.maximum((~np.isnan(Z)).sum(axis=0), 1)


def _fitted(Z: np.ndarray, model: _Model | None) -> _Model:
    Z, n_known, n_rounds = Z - _means(Z), (~np.isnan(Z)).sum(), 2
    if model is None:
        rank, n_rounds = (
            int(np.clip(n_known / (2 * sum(Z.shape)), 1, 32)),
            min(round(5 * np.sqrt(Z.size / n_known)), 20),
        )
        model = _Model(
            np.random.default_rng(0).standard_normal((Z.shape[1], rank)) / np.sqrt(rank), np.zeros(rank), 0.3
        )
    for number in range(n_rounds):
        (scores, variances, _), (loadings, uncertainty, noise) = model.regress(Z), model
        spreads, axes = np.linalg.eigh(scores.T @ scores / len(scores) + np.diag(noise * variances))
        root = axes * np.sqrt(spreads)
        strengths, turn = np.linalg.eigh(
            root.T @ (loadings.T @ loadings / len(loadings) + np.diag(uncertainty)) @ root
        )
        if number < n_rounds - 4:
            strengths = np.maximum(strengths, 0.5 / len(strengths))
        kept = strengths >= 1e-3 * min(noise, strengths.max())
        turn = np.linalg.inv(root.T) @ turn[:, kept]
        loadings, variances, misfit = _regress(
            Z.T, scores @ turn, noise / strengths[kept], noise * variances @ turn**2
        )
        model = _Model(loadings, noise * variances, max(misfit / n_known, 1e-4))
    return model


def _regress(
    Z: np.ndarray, factors: np.ndarray, ridge: np.ndarray | float, uncertainty: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each row's coefficients, their mean variances over the known cells, and the penalised squared error."""
    coefficients, variances, misfit = [], np.zeros(len(uncertainty)), 0.0
    for z, known in zip(Z, ~np.isnan(Z), strict=True):
        penalty = ridge + known.sum() * uncertainty
        inverse = np.linalg.inv(factors[known].T @ factors[known] + np.diag(penalty))
        coefficients.append(found := inverse @ factors[known].T @ z[known])
        variances += known.sum() * inverse.diagonal()
        misfit += ((z[known] - factors[known] @ found) ** 2).sum() + penalty @ found**2
    return np.array(coefficients), variances / max((~np.isnan(Z)).sum(), 1), misfit


def _estimates(model: _Model, Z: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return the three estimates of each gap of `new`, of shape (3, rows, features)."""
    means, order = _means(Z), scrambled(len(Z))
    fitted, scores = (model.regress(rows - means)[0] for rows in (Z, new))
    residuals, linear = Z - means - fitted @ model.loadings.T, means + scores @ model.loadings.T
    local = linear.copy()
    for row, score in enumerate(scores):
        distances = (fitted - score) ** 2 @ (model.loadings**2).mean(axis=0)
        nearest = residuals[order[np.argsort(distances[order], kind="stable")]]
        lends = ~np.isnan(nearest) & (np.cumsum(~np.isnan(nearest), axis=0) <= 10)
        local[row] += np.where(lends, nearest, 0).sum(axis=0) / np.maximum(lends.sum(axis=0), 1)
    return np.array([means + 0 * linear, linear, local])
