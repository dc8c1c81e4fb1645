"""The blend with a full covariance, and neighbours for each column."""

from typing import NamedTuple

import numpy as np

from .blend_parts import Column, features_of, scrambled, shares_of


class _Gaussian(NamedTuple):
    means: np.ndarray
    covariance: np.ndarray
    n_rows: float

    def given(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Return a row with its conditional means, their covariance, and the row's leverage."""
        known = ~np.isnan(z)
        inverse, offsets = np.linalg.inv(self.covariance[known][:, known]), (z - self.means)[known]
        slopes = self.covariance[:, known] @ inverse
        leverage = min((offsets @ inverse @ offsets + 1) / self.n_rows, 0.8)
        filled = np.where(known, z, self.means + slopes @ offsets)
        return filled, self.covariance - slopes @ self.covariance[known], leverage

    def without(self, Z: np.ndarray, own: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return rows that are filled as if they lacked some features, and those features' unseen errors."""
        hidden = Z.copy()
        hidden[:, own] = np.nan
        filled, _, leverages = map(np.array, zip(*map(self.given, hidden), strict=True))
        return filled, (Z - filled)[:, own] / (1 - leverages[:, None])


def by_column(columns: list[Column], X: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return an estimate for every gap of `new`."""
    X = X[scrambled(len(X))]
    Z = features_of(columns, X)
    model = _fitted(Z)
    filled, asked = (np.array([model.given(z)[0] for z in rows]) for rows in (Z, features_of(columns, new)))
    result = np.full(new.shape, np.nan)
    for place in np.flatnonzero(np.isnan(new).any(axis=0)):
        column, donors, gaps = columns[place], ~np.isnan(X[:, place]), np.isnan(new[:, place])
        refilled, residuals = model.without(Z[donors], column.own)
        truths = Z[donors][:, column.own]
        # The first donors are the trials, and the gaps follow them.
        n_trials = min(400, len(truths))
        queries = np.vstack([refilled[:n_trials], asked[gaps]])
        linear = np.vstack([(truths - residuals)[:n_trials], asked[gaps][:, column.own]])
        cells = np.vstack([X[donors][:n_trials], new[gaps], X[donors]])
        points = _points(columns, column, model, np.vstack([queries, filled[donors]]))
        groups = _groups(columns, column, cells, residuals if column.kind == "number" else truths)
        points = np.hstack([points[:, : 16 - groups.shape[1]], groups])
        near, sharp, local = _neighbors(points[: len(queries)], points[len(queries) :], n_trials)
        if column.kind == "number":
            lent, linear = truths[near, 0], linear[:, 0]
            five = (
                0 * linear,
                linear,
                (sharp * lent).sum(1),
                (local * lent).sum(1),
                linear + (sharp * residuals[near, 0]).sum(1),
            )
            estimates = np.clip(five, truths.min(), truths.max())
            estimates[0, :n_trials] = -truths[:n_trials, 0] / (len(truths) - 1)
            shares = shares_of(estimates[:, :n_trials], truths[:n_trials, 0])
            result[gaps, place] = column.number(shares @ estimates[:, n_trials:], shares[0])
        else:
            marks, chances = (
                X[donors, place, None] == np.arange(column.known.max() + 1),
                column.chances(linear),
            )
            votes = (np.einsum("qk,qkc->qc", weights, marks[near]) for weights in (sharp, local))
            estimates = np.array([column.frequencies() + 0 * chances, chances, *votes])
            shares = shares_of(estimates[:, :n_trials], marks[:n_trials])
            result[gaps, place] = np.tensordot(shares, estimates[:, n_trials:], 1).argmax(axis=1)
    return result


def _fitted(Z: np.ndarray) -> _Gaussian:
    (n, d), counts, zeroed = Z.shape, (~np.isnan(Z)).sum(axis=0), np.nan_to_num(Z)
    others, shared = ~np.eye(d, dtype=bool), np.outer(counts, counts) / n
    by_chance = min(1 / np.mean(((zeroed.T @ zeroed) ** 2 / shared)[others]), 0.95)
    prior = 1 + min(d / shared[others].mean(), 1) * n * by_chance / (1 - by_chance)
    model = _Gaussian(np.zeros(d), np.eye(d), n + prior)
    for _ in range(10):
        filled, spreads, _ = map(np.array, zip(*map(model.given, Z), strict=True))
        scatter = n * np.cov(filled.T, bias=True) + spreads.sum(axis=0) + prior * np.eye(d)
        before, model = model, _Gaussian(filled.mean(axis=0), scatter / model.n_rows, model.n_rows)
        if np.abs(model.covariance - before.covariance).max() < 1e-3:
            break
    return model


def _points(columns: list[Column], column: Column, model: _Gaussian, rows: np.ndarray) -> np.ndarray:
    """Return the other features of some rows, weighted and the heaviest first."""
    others = np.delete(np.arange(rows.shape[1]), column.own)
    partial, plain = (
        (np.abs(M) / np.sqrt(np.outer(M.diagonal(), M.diagonal())))[column.own][:, others]
        for M in (np.linalg.inv(model.covariance), model.covariance)
    )
    weights = partial.sum(axis=0) / partial.sum() + 0.5 * (plain**2).sum(axis=0) / (plain**2).sum() + 0.02
    units = np.hstack(
        [2 * each.raw(each.known).std(axis=0) if each.kind == "category" else 1 for each in columns]
    )
    return ((rows * units)[:, others] * np.sqrt(weights))[:, np.argsort(-weights, kind="stable")]


def _groups(columns: list[Column], column: Column, cells: np.ndarray, unexplained: np.ndarray) -> np.ndarray:
    """Return more coordinates for rows, of which the donors come last, from the most telling large category."""
    best, coordinates = 0.05, np.empty((len(cells), 0))
    for other, codes in zip(columns, cells.T, strict=True):
        if other is not column and other.kind == "category" and other.frequencies().sum() < 0.95:
            of_donors = codes[-len(unexplained) :]
            groups = [unexplained[of_donors == code] for code in np.unique(of_donors[~np.isnan(of_donors)])]
            every = np.vstack(groups)
            within = sum(len(group) * group.var(axis=0).sum() for group in groups) / (
                len(every) - len(groups)
            )
            if (explained := 1 - within / every.var(axis=0, ddof=1).sum()) > best:
                points = np.random.default_rng(0).standard_normal((int(other.known.max()) + 1, 6))
                points *= np.sqrt(3 * np.sqrt(explained)) / np.linalg.norm(points, axis=1, keepdims=True)
                best, coordinates = explained, (codes[:, None] == np.arange(len(points))) @ points
    return coordinates


def _neighbors(queries: np.ndarray, points: np.ndarray, n_trials: int) -> list[np.ndarray]:
    """Return each query's 40 nearest points, their weights by nearness, and those of a ridge regression."""
    found = []
    for number, query in enumerate(queries):
        distances = ((points - query) ** 2).sum(axis=1)
        if number < n_trials:
            distances[number] = np.inf
        near = np.argsort(distances, kind="stable")[: min(40, len(points) - 1)]
        relative = distances[near] / (distances[near].max() + 1e-9) + 0.01
        sharp, broad = (relative**power / (relative**power).sum() for power in (-3, -1))
        offsets, center = points[near] - broad @ points[near], broad @ points[near]
        covariance = offsets.T * broad @ offsets
        covariance += (0.03 * covariance.trace() + 1e-9) * np.eye(len(query))
        found.append((near, sharp, broad * (1 + offsets @ np.linalg.solve(covariance, query - center))))
    return [np.array(each) for each in zip(*found, strict=True)]
