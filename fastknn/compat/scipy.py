"""`cdist` and `pdist`, and the rest of `scipy.spatial.distance` as it is."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.spatial import distance

from . import savings
from .inputs import Job, check_matrix, job_of
from .metrics import MASKED, translate
from .patching import public_name
from .routing import HandOver, require_saving, route

__all__ = list(distance.__all__)

ORIGINALS = SimpleNamespace(cdist=distance.cdist, pdist=distance.pdist)


def __getattr__(name: str) -> Any:
    return public_name(name, __name__, distance.__name__)


def cdist(XA: Any, XB: Any, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> np.ndarray:
    """Return the distances of shape (len(XA), len(XB)), as `scipy.spatial.distance.cdist` does.

    Parameters
    ----------
    metric : str or callable
        Any of SciPy's, or "nan_" and any of fastknn's, such as "nan_pearson". With those, gaps are skipped,
        and XA and XB may also be sparse, masked or nullable.
    **kwargs
        SciPy's, and `n_jobs`. The `nan_*` metrics also take `rescale`, `min_overlap`, `shrinkage` and `prior`.
    """
    name, masked, n_jobs = _read_metric(metric, kwargs)

    def ours() -> np.ndarray:
        job = None if masked else job_of(XA, XB)
        tables, options = _prepared({"XA": XA} if XA is XB else {"XA": XA, "XB": XB}, job, name, kwargs, out)
        if (a := tables[0].shape[1]) != (b := tables[-1].shape[1]):
            raise ValueError(f"XA has {a:,} columns but XB has {b:,}; give both the same columns")

        from ..search import pairwise_distances

        return pairwise_distances(*tables, out=out, **options, n_jobs=n_jobs)

    return route("cdist", ours, lambda: ORIGINALS.cdist(XA, XB, metric, out=out, **kwargs), masked)


def pdist(X: Any, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> np.ndarray:
    """Return the n · (n − 1) / 2 distances between n rows, as `scipy.spatial.distance.pdist` does.

    `metric` and the keywords are as for `cdist`. The square matrix is never held.
    """
    name, masked, n_jobs = _read_metric(metric, kwargs)

    def ours() -> np.ndarray:
        job = None if masked else job_of(X, X)
        (rows,), options = _prepared({"X": X}, job and job._replace(queries=job.rows / 2), name, kwargs, out)

        from ..search import Index

        return Index(rows, **options, n_jobs=n_jobs).condensed(out)

    return route("pdist", ours, lambda: ORIGINALS.pdist(X, metric, out=out, **kwargs), masked)


def _read_metric(metric: Any, kwargs: dict[str, Any]) -> tuple[str | None, bool, Any]:
    """Return the name, whether SciPy lacks it, and `n_jobs`, which a callable metric gets like any keyword."""
    if not isinstance(metric, str):
        return None, False, None
    return (name := metric.lower()), name in MASKED, kwargs.pop("n_jobs", None)


def _prepared(named: dict, job: Job | None, name: Any, parameters: dict, out: Any) -> tuple[list, dict]:
    """Return one or two tables and the options. A `job` is one that SciPy can do, and may be handed over."""
    tables, metric = list(named.values()), translate(name, parameters)
    if job:
        require_saving(savings.of_matrix(savings.way_of(metric, job, in_sklearn=False), job))
        if out is not None and not (type(out) in (np.ndarray, np.memmap) and out.flags.c_contiguous):
            raise HandOver("out is not a contiguous array")
        tables = [np.asarray(table) for table in tables]
        ORIGINALS.cdist(tables[0][:1], tables[-1][:1], name, **parameters)  # It may lack the spelling.
        check_matrix(metric, tables)

    from ..data import as_matrix

    # SciPy works in float64, and knows columns by position alone.
    read = map(as_matrix, tables, named)
    tables = [replace(rows, values=rows.values.astype(np.float64, copy=False), labels=None) for rows in read]
    return tables, metric.options()
