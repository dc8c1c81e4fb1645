"""Three functions of `sklearn.metrics.pairwise`."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import pairwise

from .. import savings
from ..inputs import check_matrix, job_of
from ..metrics import PeerMetric, sklearn_lacks, translate
from ..routing import HandOver, require_saving, route
from .base import check_configuration

__all__ = ["cosine_similarity", "nan_euclidean_distances", "pairwise_distances"]


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: str | Callable = "euclidean",
    *,
    n_jobs: int | None = None,
    ensure_all_finite: bool | str = True,
    **kwds: Any,
) -> np.ndarray:
    """Return the distances of shape (len(X), len(Y)), as `sklearn.metrics.pairwise_distances` does.

    Parameters
    ----------
    metric : str or callable
        Any of scikit-learn's, or "nan_" and any of fastknn's, such as "nan_pearson".
    **kwds
        scikit-learn's, and for the `nan_*` metrics `rescale`, `min_overlap`, `shrinkage` and `prior`.
    """
    only_ours = sklearn_lacks(metric, kwds, issparse(X) or issparse(Y))
    # Version 1.6 has another default here.
    checks = {} if ensure_all_finite is True else {"ensure_all_finite": ensure_all_finite}
    original = partial(ORIGINALS.pairwise_distances, metric=metric, n_jobs=n_jobs, **checks, **kwds)

    def ours() -> np.ndarray:
        chosen = translate(metric, kwds)
        if not only_ours:
            return _measure(chosen, _known_tables(chosen, X, Y, original, n_jobs), n_jobs)
        # A change of sparse format can drop the stored zeros that a masked metric counts as values.
        tables = pairwise.check_pairwise_arrays(X, Y, accept_sparse=True, ensure_all_finite="allow-nan")
        return _measure(chosen, tables, n_jobs)

    return route("pairwise_distances", ours, lambda: original(X, Y), only_ours)


def cosine_similarity(X: Any, Y: Any = None, dense_output: bool = True) -> Any:
    """Return the cosines of shape (len(X), len(Y)), as `sklearn.metrics.pairwise.cosine_similarity` does."""

    def ours() -> np.ndarray:
        if dense_output is not True:
            raise HandOver("the result may be sparse")
        cosine = PeerMetric("cosine", {}, masked=False)
        distances = _measure(cosine, _known_tables(cosine, X, Y, ORIGINALS.cosine_similarity))
        return np.subtract(1, distances, out=distances)

    return route("cosine_similarity", ours, lambda: ORIGINALS.cosine_similarity(X, Y, dense_output))


def nan_euclidean_distances(
    X: Any, Y: Any = None, *, squared: bool = False, missing_values: float = np.nan, copy: bool = True
) -> np.ndarray:
    """Return the distances of shape (len(X), len(Y)), as `sklearn.metrics.nan_euclidean_distances` does."""
    original = partial(
        ORIGINALS.nan_euclidean_distances, squared=squared, missing_values=missing_values, copy=copy
    )

    def ours() -> np.ndarray:
        if copy is not True or not isinstance(missing_values, Real):
            raise HandOver("it may overwrite the input, or missing_values is no number")
        metric = PeerMetric("sqeuclidean" if squared else "euclidean", {}, masked=True)
        return _measure(metric, _known_tables(metric, X, Y, original, marker=missing_values))

    return route("nan_euclidean_distances", ours, lambda: original(X, Y))


def _known_tables(
    metric: PeerMetric, X: Any, Y: Any, original: Callable, n_jobs: Any = None, marker: Any = np.nan
) -> list:
    """Return one or two tables in the precision of the original's result, with NaN for `marker`; or hand over."""
    tables: Any = [X] if Y is None or Y is X else [X, Y]
    job = job_of(X, tables[-1])
    way = savings.way_of(metric, job, in_sklearn=True)
    if way.startswith("loop"):  # SciPy's, on one core, and for one table on half of the pairs.
        require_saving(savings.of_matrix(way, job) * len(tables) / 2)
    else:
        require_saving(savings.of_matrix(way, job, n_jobs))
    check_configuration()
    if metric.masked and metric.parameters:
        raise HandOver("fastknn lacks a parameter of this metric")
    if metric.name != "jaccard":
        tables = pairwise.check_pairwise_arrays(X, Y, ensure_all_finite=marker == marker)[: len(tables)]
    elif not all(getattr(rows, "dtype", None) == np.bool_ for rows in tables):
        raise HandOver("it turns the input into booleans")
    # Two rows show whether the original takes such arguments, and in which precision it answers.
    dtype = original(tables[0][:2], tables[-1][:2]).dtype
    if marker == marker:
        tables = [np.where(rows == marker, np.nan, rows) for rows in tables]
    check_matrix(metric, tables)
    return [rows if rows.dtype == bool else rows.astype(dtype, copy=False) for rows in tables]


def _measure(metric: PeerMetric, tables: Any, n_jobs: int | None = None) -> np.ndarray:
    from ... import search

    others = None if tables[-1] is tables[0] else tables[-1]
    return search.pairwise_distances(tables[0], others, **metric.options(), n_jobs=n_jobs)


ORIGINALS = SimpleNamespace(**{name: getattr(pairwise, name) for name in __all__})
