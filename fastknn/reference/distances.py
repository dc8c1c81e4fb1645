"""The five distance functions, one query row at a time, in float64.

They take the arguments of their namesakes in `fastknn`, but do not check them, match columns by
position only, and hold sparse input densely.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_NAMED_P = {"manhattan": 1, "cityblock": 1, "euclidean": 2, "chebyshev": math.inf}


class Neighbors(NamedTuple):
    """Arrays of shape (len(X), k). An unfilled slot holds (inf, -1, 0)."""

    distances: np.ndarray
    indices: np.ndarray
    overlap: np.ndarray


def pairwise_distances(X: Any, Y: Any = None, *, out: np.ndarray | None = None, **options: Any) -> np.ndarray:
    """Return the distances, of shape (len(X), len(Y)), with NaN where one is undefined."""
    X, Y = _dense_pair(X, Y)
    out = np.empty((len(X), len(Y))) if out is None else out
    for i, (distances, _) in enumerate(_compare_rows(X, Y, **options)):
        out[i] = distances
    return out


def pairwise_similarities(X: Any, Y: Any = None, *, metric: str = "pearson", **options: Any) -> np.ndarray:
    """Return Pearson or cosine similarities, of shape (len(X), len(Y))."""
    distances = pairwise_distances(X, Y, metric=metric, **options)
    return np.subtract(1, distances, out=distances)


def pairwise_overlap(X: Any, Y: Any = None) -> np.ndarray:
    """Return the number of columns present in both rows, of shape (len(X), len(Y))."""
    X, Y = _dense_pair(X, Y)
    return (np.isfinite(X).astype(float) @ np.isfinite(Y).astype(float).T).astype(np.int64)


def kneighbors(X: Any, Y: Any = None, *, k: int = 10, **options: Any) -> Neighbors:
    """Return each row's k nearest rows of Y, or of the other rows of X, by (distance, index)."""
    rows = _dense_pair(X, Y)
    shape = (len(rows[0]), k)
    result = Neighbors(np.full(shape, np.inf), np.full(shape, -1), np.zeros(shape, np.int64))
    for i, (distances, overlap) in enumerate(_compare_rows(*rows, **options)):
        if Y is None:
            distances[i] = np.nan
        defined = np.flatnonzero(~np.isnan(distances))
        nearest = defined[np.argsort(distances[defined], kind="stable")[:k]]
        for field, values in zip(result, (distances[nearest], nearest, overlap[nearest]), strict=True):
            field[i, : len(nearest)] = values
    return result


def radius_neighbors(X: Any, Y: Any = None, *, radius: float, **options: Any) -> Any:
    """Return the distances of at most `radius`, zeros included, as CSR of shape (len(X), len(Y))."""
    from scipy.sparse import csr_array

    distances = pairwise_distances(X, Y, **options)
    if Y is None:
        np.fill_diagonal(distances, np.nan)
    near = distances <= radius
    return csr_array((distances[near], np.nonzero(near)), shape=distances.shape)


def as_dense(X: Any) -> np.ndarray:
    """Return X as a 2-D float64 array with NaN for each missing value."""
    if hasattr(X, "tocoo"):
        entries = X.tocoo()
        dense = np.full(X.shape, np.nan)
        dense[entries.coords] = entries.data
    else:
        dense = np.ma.filled(np.ma.asarray(X, dtype=float), np.nan)
    return np.atleast_2d(np.asarray(dense))


def default_prior(Y: np.ndarray, p: float) -> float:
    """Return the typical difference between two independent normal values with Y's spread."""
    values = Y[~np.isnan(Y)]
    if not len(values):
        return math.nan
    exponent = np.frexp(np.abs(values).max())[1]
    values = np.ldexp(values, -exponent)
    sigma = np.ldexp(np.std(values - values[0]), exponent)
    return 2 * sigma * math.exp((math.lgamma((p + 1) / 2) - math.log(math.pi) / 2) / p)


def _dense_pair(X: Any, Y: Any) -> tuple[np.ndarray, np.ndarray]:
    X = as_dense(X)
    return X, X if Y is None else as_dense(Y)


def _compare_rows(
    X: np.ndarray,
    Y: np.ndarray,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    missing: str = "skip",
    rescale: bool = True,
    min_overlap: int | None = None,
    shrinkage: float = 0,
    prior: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each row of X, its distance from and its overlap with every row of Y."""
    skip = {"skip": True, "zero": False}[missing]
    min_overlap = int(skip) if min_overlap is None else min_overlap
    is_similarity = metric in ("pearson", "correlation", "cosine")
    p = (p or 2) if is_similarity or metric == "minkowski" else _NAMED_P[metric]
    if prior is None:
        prior = default_prior(Y, p) if shrinkage and not is_similarity else 0
    for x in X:
        # A column that x lacks is skipped in every pair.
        columns = np.flatnonzero(~np.isnan(x)) if skip else np.arange(len(x))
        a, b = x[columns], Y[:, columns]
        both = ~np.isnan(a) & ~np.isnan(b)
        n = both.sum(axis=1)
        used = both if skip else np.ones_like(both)
        a, b = np.where(used & ~np.isnan(a), a, 0), np.where(used & ~np.isnan(b), b, 0)
        with np.errstate(all="ignore"):
            if is_similarity:
                similarity = (
                    _cosine(a, b) if metric == "cosine" else _cosine(_center(a, used), _center(b, used))
                )
                distances = 1 - (similarity * n / (n + shrinkage) if shrinkage else similarity)
            elif p == math.inf:
                distances = np.abs(a - b).max(axis=1, initial=0)
            else:
                width = len(x) if rescale and skip else None
                distances = _minkowski(np.abs(a - b), n, p, width, shrinkage, prior)
        yield np.where(n >= min_overlap, distances, np.nan), n


def _minkowski(
    differences: np.ndarray, n: np.ndarray, p: float, width: int | None, shrinkage: float, prior: float
) -> np.ndarray:
    prior = prior if shrinkage else 0
    largest = differences.max(axis=1, initial=prior)
    # Measure in units of the largest difference only where powers would overflow or vanish,
    # because elsewhere the plain sums of whole numbers tie exactly.
    extreme = (np.abs(p * np.log2(largest)) > 500) & (largest > 0) & (largest < np.inf)
    unit = np.where(extreme, largest, 1)
    total = ((differences / unit[:, None]) ** p).sum(axis=1) + shrinkage * (prior / unit) ** p
    if width is not None:
        total = width * total / (n + shrinkage)
    return unit * total ** (1 / p)


def _cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the cosine of each row of `a` with the same row of `b`; a row of zeros gives 0 / 0."""
    a, b = _near_one(a), _near_one(b)
    dot = (a * b).sum(axis=1)
    # One root of one ratio, so that equal ratios give equal bits.
    squared = dot**2 / ((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return np.sign(dot) * np.sqrt(np.minimum(squared, 1))


def _center(a: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Return each row's deviations from its mean over the used columns, times some positive number."""
    a = _near_one(a)
    # Subtracting one of the row's own values first leaves exact zeros for a constant row.
    a = np.where(used, a - a.max(axis=1, keepdims=True, where=used, initial=-np.inf), 0)
    return np.where(used, used.sum(axis=1, keepdims=True) * a - a.sum(axis=1, keepdims=True), 0)


def _near_one(a: np.ndarray) -> np.ndarray:
    """Scale each row by a power of two, which is exact, so that its squares stay in range."""
    return np.ldexp(a, -np.frexp(np.abs(a).max(axis=1, keepdims=True, initial=0))[1])
