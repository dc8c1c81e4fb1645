"""The input on which the kernels are known to give what the originals give. Each check hands over the rest."""

from typing import Any, NamedTuple

import numpy as np

from .metrics import PeerMetric
from .routing import HandOver, is_small

# Pairs × columns. A smaller job could not save enough time at any rate, so it leaves before the estimate.
_FEWEST_TERMS = 1e6
# Beyond these magnitudes the originals overflow, underflow or round whole numbers.
_SMALLEST, _LARGEST = 1e-15, 1e15
# The kernels add these metrics' terms in SciPy's order and without fused multiplications, so to the same bits.
_SAME_BITS = ("manhattan", "chebyshev", "canberra", "braycurtis", "hamming", "jaccard")
_SAMPLED_ROWS = 48


class Job(NamedTuple):
    """The size of a call."""

    queries: float
    rows: int
    width: float
    """The values in a row."""
    density: float | None = None
    """Of sparse rows."""


def is_sparse(X: Any) -> bool:
    # SciPy's own test would import its sparse package.
    return type(X).__module__.startswith("scipy.sparse.")


def job_of(X: Any, Y: Any) -> Job:
    """Return the size of comparing the rows of two plain tables, without reading them."""
    job = job_of_shapes(_shape_of(X), _shape_of(Y))
    return (
        Job(job.queries, job.rows, Y.nnz / job.rows, Y.nnz / (job.rows * job.width)) if is_sparse(Y) else job
    )


def job_of_shapes(queries: tuple[int, ...], rows: tuple[int, ...]) -> Job:
    n_terms = queries[0] * rows[0] * rows[1]
    if not n_terms or is_small(n_terms, _FEWEST_TERMS):
        raise HandOver("the input is small, or is not a plain table")
    return Job(queries[0], rows[0], rows[1])


def _shape_of(X: Any) -> tuple[int, ...]:
    kind = type(X)
    if kind is np.ndarray or kind is np.memmap or is_sparse(X) or _is_frame(kind):
        return X.shape if len(X.shape) == 2 else (0, 0)
    if kind in (list, tuple) and X and type(X[0]) in (list, tuple, np.ndarray):
        return len(X), len(X[0])
    return 0, 0


def _is_frame(kind: type) -> bool:
    return kind.__name__ == "DataFrame" and kind.__module__.startswith(("pandas", "polars"))


def known_number(value: Any, kind: type, least: float = 0) -> Any:
    """Return an option that is a finite number of that kind, such as `Integral`."""
    if not (isinstance(value, kind) and least <= value < np.inf):  # type: ignore[operator]
        raise HandOver("an option is not a number in its usual range")
    return value


def check_values(X: Any, allow_nan: bool = False) -> None:
    """Require an array, or a CSR matrix, of ordinary numbers."""
    values = X.data if is_sparse(X) else X
    if not (values.size and (values.dtype.kind in "biu" or values.dtype in (np.float32, np.float64))):
        raise HandOver("the input is empty, or holds another type than integers, float32 or float64")
    ends = (np.fmin, np.fmax) if allow_nan else (np.minimum, np.maximum)
    largest = max(abs(float(end.reduce(values, axis=None))) for end in ends)
    if largest and not _SMALLEST <= largest <= _LARGEST:
        raise HandOver("the values are huge, tiny or not finite")
    if is_sparse(X) and not X.has_canonical_format and not X.sorted_indices().has_canonical_format:
        raise HandOver("an entry is stored twice")


def check_rows(metric: PeerMetric, X: Any) -> None:
    """Require ordinary numbers, and rows to which every distance is defined and well conditioned."""
    check_values(X, allow_nan=metric.masked)
    if metric.masked:
        return
    if is_sparse(X) and metric.name not in ("euclidean", "manhattan", "cosine"):
        raise HandOver("whether it takes sparse input for this metric depends on the algorithm")
    if metric.name == "cosine":
        # scikit-learn does not normalise a shorter row.
        if row_norms(X).min() < 10 * np.finfo(X.dtype if X.dtype.kind == "f" else float).eps:
            raise HandOver("a row is zero, or nearly")
    elif metric.name == "correlation" and (X[:, :1] == X).all(axis=1).any():
        raise HandOver("a row is constant")
    elif metric.name == "braycurtis" and (X.min() < 0 or not X.any(axis=1).all()):
        raise HandOver("a value is negative, or a row is zero")


@np.errstate(all="ignore")
def row_norms(X: Any) -> np.ndarray:
    if is_sparse(X):
        # SciPy's own arithmetic would add up repeated entries in the program's matrix.
        squares = type(X)((np.square(X.data, dtype=np.float64), X.indices, X.indptr), X.shape)
        return np.sqrt(squares @ np.ones(X.shape[1]))
    return np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64))


def check_matrix(metric: PeerMetric, tables: list) -> None:
    """Check one or two tables. Distances that tie but for rounding, as on tenths, would change a clustering."""
    for rows in tables:
        check_rows(metric, rows)
    if metric.masked or any(map(is_sparse, tables)) or (metric.name in _SAME_BITS and not metric.parameters):
        return
    from scipy.spatial.distance import cdist

    # The two samples share no row, even if they are of one table.
    first, second = (
        rows[start :: 2 * (len(rows) // (2 * _SAMPLED_ROWS) + 1)].astype(np.float64)
        for start, rows in enumerate((tables[0], tables[-1]))
    )
    is_sum_of_powers = (
        metric.name in ("euclidean", "sqeuclidean", "minkowski") and "w" not in metric.parameters
    )
    if is_sum_of_powers and not metric.parameters.get("p", 2) % 1 and not np.any(np.r_[first, second] % 0.25):
        return  # Floats hold every term exactly.
    name = "cityblock" if metric.name == "manhattan" else metric.name
    distances = np.sort(cdist(first, second, name, **metric.parameters), axis=None)
    if (np.diff(distances) <= 1e-13 * distances[1:]).any():
        raise HandOver("distances tie, and its rounding orders them")


def values_repeat(X: Any) -> bool:
    """Tell from a sample whether values repeat so often that neighbours may tie, as counts and ratings do."""
    if is_sparse(X):
        return True
    sample = np.sort(X[:: len(X) // 4096 + 1, :: X.shape[1] // 8 + 1], axis=0)
    repeats = np.count_nonzero(sample[1:] == sample[:-1], axis=0)
    # Whole rows that repeat do so in every column.
    return bool(repeats.all() or repeats.mean() > len(sample) / 20)
