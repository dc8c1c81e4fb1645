"""`cdist` and `pdist`, in place of those of `scipy.spatial.distance`."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..search.index import Index
from ..search.inputs import as_matrix
from ..search.matrix import Matrix
from ..search.memory import require_memory
from ..search.options import Options, check_options, thread_count
from ..search.summary import summarize
from .metrics import PeerMetric, translate

__all__ = ["cdist", "pdist"]

_PLAIN = {
    name: name
    for name in ("euclidean", "sqeuclidean", "cityblock", "minkowski", "chebyshev", "cosine", "correlation")
}
_SPELLINGS = {
    "euclidean": ("e", "eu", "euclid"),
    "sqeuclidean": ("sqe", "sqeuclid"),
    "cityblock": ("c", "cb", "cblock"),
    "minkowski": ("m", "mi", "pnorm"),
    "chebyshev": ("ch", "cheb", "cheby", "chebychev"),
    "cosine": ("cos",),
    "correlation": ("co",),
}
_FULL_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
# Each band packs the later rows again, which this many rows of distances repay.
_BAND_ROWS = 512


def cdist(
    XA: Any, XB: Any, metric: str = "euclidean", *, out: np.ndarray | None = None, **kwargs: Any
) -> np.ndarray:
    """Return the distance from each row of XA to each row of XB.

    Parameters
    ----------
    XA : array-like of shape (m, columns)
    XB : array-like of shape (n, columns)
        With a `nan_*` metric they may also be sparse, masked or nullable, and gaps are skipped.
    metric : str
        "euclidean", "sqeuclidean", "cityblock", "minkowski", "chebyshev", "cosine", "correlation",
        "nan_euclidean", "nan_manhattan", "nan_minkowski", "nan_cosine" or "nan_pearson".
    out : float64 ndarray of shape (m, n), optional
    **kwargs
        `p` for Minkowski, and `n_jobs`. The `nan_*` metrics also take `rescale`, `min_overlap`,
        `shrinkage` and `prior`, as `fastknn.pairwise_distances` does.

    Returns
    -------
    float64 ndarray of shape (m, n)
    """
    n_jobs = kwargs.pop("n_jobs", None)
    chosen = _translate(metric, kwargs)
    rows = _read(XB, "XB", chosen)
    queries = rows if XA is XB else _read(XA, "XA", chosen)
    if queries.shape[1] != rows.shape[1]:
        raise ValueError(
            f"XA has {queries.shape[1]:,} columns but XB has {rows.shape[1]:,}; give both the same columns"
        )
    index = Index.over(rows, _options(chosen, rows, n_jobs), "XB")
    distances = index.distances(None if queries is rows else queries, out=out)
    return np.square(distances, out=distances) if chosen.squared else distances


def pdist(X: Any, metric: str = "euclidean", *, out: np.ndarray | None = None, **kwargs: Any) -> np.ndarray:
    """Return the distance between each two rows of X, condensed. The square matrix is never held.

    Parameters
    ----------
    X : array-like of shape (n, columns)
    metric, **kwargs
        As for `cdist`.
    out : float64 ndarray of shape (n · (n − 1) / 2,), optional

    Returns
    -------
    float64 ndarray of shape (n · (n − 1) / 2,)
        Row 0 to each later row, then row 1 to each later row, and so on.
    """
    n_jobs = kwargs.pop("n_jobs", None)
    chosen = _translate(metric, kwargs)
    rows = _read(X, "X", chosen)
    out = _condensed_output(out, rows)
    _fill_condensed(out, rows, _options(chosen, rows, n_jobs))
    return np.square(out, out=out) if chosen.squared else out


def _translate(metric: Any, parameters: dict[str, Any]) -> PeerMetric:
    if isinstance(metric, str):
        metric = _FULL_NAMES.get(metric.lower(), metric.lower())
    return translate(metric, parameters, _PLAIN)


def _read(X: Any, name: str, metric: PeerMetric) -> Matrix:
    if not metric.masked:
        if issparse(X):
            raise ValueError(
                f"{name} is sparse; pass {name}.toarray() to read absent entries as 0, or use a metric such as "
                "'nan_euclidean' to read them as missing"
            )
        X = np.asarray(X)
    rows = as_matrix(X, name)
    # SciPy works in float64, and knows columns by position alone.
    return replace(rows, values=rows.values.astype(np.float64, copy=False), labels=None)


def _options(metric: PeerMetric, rows: Matrix, n_jobs: int | None) -> Options:
    options = check_options(**metric.options, n_jobs=n_jobs)
    if metric.masked:
        return options
    # SciPy's maximum passes over a NaN. Its sums do not: one NaN makes a pair undefined.
    if options.metric == "chebyshev" and rows.shape[1]:
        return replace(options, missing="skip", min_overlap=1)
    return replace(options, min_overlap=rows.shape[1])


def _condensed_output(out: Any, rows: Matrix) -> np.ndarray:
    size = len(rows) * (len(rows) - 1) // 2
    if out is None:
        remedy = "use fastknn.kneighbors, or pass a memory-mapped array as out="
        require_memory(8 * size, f"the {size:,} distances between {len(rows):,} rows", remedy)
        return np.empty(size)
    if not isinstance(out, np.ndarray) or out.dtype != np.float64:
        raise TypeError(f"out must be a NumPy array of float64, not {getattr(out, 'dtype', type(out))}")
    if out.shape != (size,):
        raise ValueError(
            f"out must have the shape ({size},), one place for each pair of rows, not {out.shape}"
        )
    if not out.flags.writeable or np.may_share_memory(out, rows.values):
        raise ValueError(
            "out is read-only or shares memory with X; pass a separate array that can be written"
        )
    return out


def _fill_condensed(out: np.ndarray, rows: Matrix, options: Options) -> None:
    """Measure each band of rows among itself and against the later rows, so that no pair is met twice."""
    whole = summarize(rows, "X", thread_count(options.n_jobs))
    if options.shrinkage:
        options = Index.over(rows, options, "X").options  # The prior belongs to all rows.
    room, start = np.empty(_BAND_ROWS * max(len(rows) - _BAND_ROWS, 0)), 0
    for first in range(0, len(rows), _BAND_ROWS):
        band = rows.slice(first, first + _BAND_ROWS)
        later = rows.slice(first + len(band), len(rows))
        among = Index.over(band, options, "X", whole).distances()
        beyond = room[: len(band) * len(later)].reshape(len(band), len(later))
        Index.over(later, options, "X", whole).distances(band, out=beyond)
        for row in range(len(band)):
            for part in (among[row, row + 1 :], beyond[row]):
                out[start : start + len(part)] = part
                start += len(part)
