"""Whether a search that scikit-learn could run goes to the kernels, and in what form.

These run inside a routed call, so the searches that they ask of the model go straight to scikit-learn.
"""

from copy import copy
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from .. import savings
from ..inputs import Job, check_rows, known_number, row_norms, values_repeat
from ..metrics import PeerMetric
from ..routing import HandOver, is_small, require_saving

_SAMPLED_QUERIES = 16
_FEWEST_QUERIES_TO_SAMPLE = 200


def check_size(model: Any, metric: PeerMetric, job: Job, found: float, has_order: bool = False) -> None:
    """Hand over unless the kernels would be quicker to find so many rows for each query."""
    if model._tree is None:
        saving = savings.of_brute_search(metric, job, found, model.n_jobs)
    else:
        require_saving(savings.of_tree_search(metric, job, found, dimension=job.width))
        # In d dimensions, a ball must grow by 4^(1/d) to hold four times as many rows.
        distances = model._tree.query(_sample(model, job), min(33, job.rows))[0].mean(axis=0)
        near, far = distances[len(distances) // 4], distances[-1]
        dimension = min(np.log(4) / np.log(far / near), job.width) if 0 < near < far < np.inf else 1
        saving = savings.of_tree_search(metric, job, found, dimension)
    counts_columns = metric.name in ("hamming", "jaccard")
    require_saving(saving, may_tie=lambda: has_order or counts_columns or values_repeat(model._fit_X))


def check_radius(model: Any, metric: PeerMetric, job: Job, radius: Any) -> None:
    """Hand over unless a sample shows that the kernels would be quicker to find the rows within a radius."""
    if not known_number(radius, Real):
        raise HandOver("whether equal rows are at a distance of 0 rests on its rounding")
    sample = _sample(model, job)
    low, high = rounding_band(metric, radius, sample)
    found = unnamed(model).radius_neighbors(sample, high)[0]
    if is_small(sum((distances < low).all() for distances in found), 0.75 * len(found)):
        raise HandOver("many distances fall on the radius, where its rounding decides")
    # A tree lists the rows in an order of its own.
    check_size(model, metric, job, sum(map(len, found)) / len(found), has_order=model._tree is not None)


def rounding_band(metric: PeerMetric, radius: float, *tables: Any) -> tuple[float, float]:
    """Return the distances between which rounding decides whether a row is within the radius."""
    precision = 1e-5 if any(table.dtype == np.float32 for table in tables) else 1e-9
    margin = precision * (float(radius) + (metric.name in ("cosine", "correlation")))
    return float(radius) - margin, float(radius) + margin


def known_tables(model: Any, metric: PeerMetric, queries: Any, in_float64: bool) -> tuple[Any, Any, Any]:
    """Return the queries or None, and the fitted rows, for the kernels; and scikit-learn's dtype of distances."""
    rows = model._fit_X
    tables = [rows] if queries is None else [queries, rows]
    first_query = tables[0][:1]
    if "w" in metric.parameters and model.effective_metric_ != "minkowski":
        raise HandOver("whether it heeds w depends on the algorithm")
    if metric.name == "braycurtis" and model._tree is not None:
        raise HandOver("its tree misses neighbours, as Bray–Curtis is no true metric")
    is_product = model.effective_metric_ in ("cosine", "euclidean")
    if not is_product and not all(getattr(table, "has_sorted_indices", True) for table in tables):
        raise HandOver("it takes the columns of a sparse row to be sorted")
    if metric.name == "jaccard" and any(table.dtype != bool for table in tables):
        raise HandOver("it turns the input into booleans")
    if metric.name == "cosine" and not all(row_norms(table).all() for table in tables):
        if queries is rows:
            raise HandOver("whether a zero row finds itself depends on its working memory")
        tables = [_with_direction(tables[0], side=0), _with_direction(rows, side=1)]
    for table in tables:
        check_rows(metric, table)
    # One query of two rows shows whether scikit-learn takes such input, and in which precision it works.
    head = unnamed(model)
    head._fit_X = rows[:2]
    dtype = head.kneighbors(first_query, 1)[0].dtype
    if in_float64 or dtype == np.float64:
        tables = [table.astype(np.float64, copy=False) for table in tables]
    return tables[0] if len(tables) == 2 else None, tables[-1], dtype


def unnamed(model: Any) -> Any:
    """Return a copy that takes plain arrays without a warning, though it was fitted on a frame."""
    model = copy(model)
    vars(model).pop("feature_names_in_", None)
    return model


def _with_direction(X: Any, side: int) -> Any:
    """Add two columns, and point each zero row along the one that belongs to its side.

    A zero row has no cosine, but scikit-learn puts it at distance 1 from every row. At right angles
    to them all, it gets that distance, and the other rows keep theirs.
    """
    added = np.zeros((X.shape[0], 2), X.dtype)
    added[:, side] = row_norms(X) == 0
    return sparse.hstack([X, sparse.csr_array(added)], "csr") if sparse.issparse(X) else np.hstack([X, added])


def _sample(model: Any, job: Job) -> Any:
    if is_small(job.queries, _FEWEST_QUERIES_TO_SAMPLE):
        raise HandOver("it is as fast for so few queries")
    return model._fit_X[:: job.rows // _SAMPLED_QUERIES + 1]
