"""Fitting and searching, for each estimator that scikit-learn builds on its `NeighborsBase`."""

import warnings
from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils.validation import check_is_fitted, validate_data

from ...runtime import check_count, offsets
from ..inputs import Job, job_of
from ..metrics import PeerMetric, is_masked, sklearn_lacks, translate
from ..routing import HandOver, route
from .base import DropInMixin, check_estimator, kept_index
from .choice import check_radius, check_size, known_tables, rounding_band, unnamed

if TYPE_CHECKING:
    from .searcher import Searcher

_PATH = ("kneighbors", "_kneighbors_reduce_func", "radius_neighbors", "_radius_neighbors_reduce_func")


class _Search(NamedTuple):
    searcher: "Searcher"
    queries: Any  # As the searcher takes them.
    checked: Any  # The same, as scikit-learn takes them.
    dtype: Any  # Of scikit-learn's distances, or None where it has none.


class SearchMixin(DropInMixin):
    """The search for the k nearest rows."""

    _tree: Any
    _fastknn_has_rows = False

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return the nearest rows' distances and indices, of shape (queries, n_neighbors), as the original does.

        Without X, the fitted rows are the queries. Rows at an undefined distance come last, with NaN.
        """

        def ours() -> Any:
            distances, indices = nearest(self, X, n_neighbors)
            _name_undefined(indices, skips_own=X is None)
            return (distances, indices) if return_distance else indices

        original = super().kneighbors
        return route_search(self, "kneighbors", X, ours, lambda: original(X, n_neighbors, return_distance))

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a graph of shape (queries, fitted rows). An undefined distance makes no edge."""
        if not is_masked(self.metric) or mode not in ("connectivity", "distance"):
            return super().kneighbors_graph(X, n_neighbors, mode)
        graph = super().kneighbors_graph(X, n_neighbors, "distance")
        found = ~np.isnan(graph.data)
        edges = graph.data[found] if mode == "distance" else np.ones(np.count_nonzero(found))
        starts = offsets(np.count_nonzero(found.reshape(graph.shape[0], -1), axis=1))
        return type(graph)((edges, graph.indices[found], starts), shape=graph.shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan |= is_masked(self.metric)
        return tags

    def _fit(self, X: Any, *targets: Any, **keywords: Any) -> Self:
        # A tree or an estimator brings its own metric, whatever this one's is.
        self._fastknn_has_rows, self._fastknn_indexes = (
            not isinstance(X, KDTree | BallTree | BaseEstimator),
            None,
        )
        if not sklearn_lacks(self.metric, self.metric_params, issparse(X)):
            return super()._fit(X, *targets, **keywords)
        parameters = dict(self.metric_params or {})
        if self.metric == "nan_minkowski" and self.p not in (None, 2, parameters.setdefault("p", self.p)):
            warnings.warn(f"p={parameters['p']} in metric_params overrules p={self.p}", SyntaxWarning, 4)
        translate(self.metric, parameters).options()  # A bad parameter is reported at once.
        X = _checked(self, X, masked=True, copy=True)
        # The original reads the targets, beside rows and a metric that it accepts.
        stand_in = copy(self)
        stand_in.metric, stand_in.metric_params, stand_in.algorithm = "euclidean", None, "brute"
        stand_in._fit(np.zeros((X.shape[0], 1)), *targets, **keywords)
        for name in {"_y", "classes_", "outputs_2d_"} & vars(stand_in).keys():
            setattr(self, name, getattr(stand_in, name))
        self._fit_X, self._tree, self._fit_method, self.n_samples_fit_ = X, None, "brute", X.shape[0]
        self.effective_metric_, self.effective_metric_params_, self._fastknn_indexes = (
            self.metric,
            parameters,
            {},
        )
        return self


class RadiusMixin(SearchMixin):
    """The search for all rows within a distance, too."""

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Return object arrays of shape (queries,), of the distances and indices within a radius of each query."""

        def ours() -> Any:
            if sort_results and not return_distance:
                raise ValueError("sort_results=True needs return_distance=True")
            distances, indices = _within(self, X, self.radius if radius is None else radius, sort_results)
            return (distances, indices) if return_distance else indices

        original = super().radius_neighbors
        return route_search(
            self, "radius_neighbors", X, ours, lambda: original(X, radius, return_distance, sort_results)
        )


def _checked(model: Any, X: Any, masked: bool, **more: Any) -> Any:
    # A change of sparse format can drop the stored zeros that a masked metric counts as values.
    formats, finite = (True, "allow-nan") if masked else ("csr", True)
    return validate_data(model, X, accept_sparse=formats, ensure_all_finite=finite, order="C", **more)


def _is_only_ours(model: Any, X: Any) -> bool:
    return model._fastknn_indexes is not None or (is_masked(model.metric) and issparse(X))


def route_search(
    model: Any, method: str, X: Any, ours: Callable[[], Any], original: Callable[[], Any]
) -> Any:
    return route(f"{type(model).__name__}.{method}", ours, original, _is_only_ours(model, X))


def nearest(model: Any, X: Any, n_neighbors: Any, scrambled: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Search on the kernels, or hand over. A slot that no row fills holds (NaN, -1)."""
    k = model.n_neighbors if n_neighbors is None else n_neighbors
    searcher, queries, _, dtype = _search(model, X, k, scrambled=scrambled)
    if check_count(k, "n_neighbors") > (most := model.n_samples_fit_ - (X is None)):
        raise (ValueError if _is_only_ours(model, X) else HandOver)(
            f"n_neighbors = {k} is more than the {most} rows that can be neighbours, having fitted "
            f"n_samples = {model.n_samples_fit_}; ask for fewer"
        )
    distances, indices = searcher.nearest(queries, k)
    return np.asarray(distances, dtype), indices


def _search(model: Any, X: Any, k: int, radius: Any = None, scrambled: bool = False) -> _Search:
    """Return what the kernels need to find k rows, or those within a radius; or hand over."""
    if _is_only_ours(model, X):
        from .searcher import Searcher

        check_is_fitted(model)
        queries = None if X is None else _checked(model, X, masked=True, reset=False)
        make = partial(Searcher, model._fit_X, fitted_metric(model), model.n_jobs, scrambled)
        return _Search(kept_index(model, (scrambled, model.n_jobs), make), queries, queries, None)
    job, metric = known_job(model, X), fitted_metric(model)
    check_size(model, metric, job, k)
    check_estimator(model, *_PATH)
    checked = None if X is None else _checked(model, X, metric.masked, reset=False)
    queries, rows, dtype = known_tables(model, metric, checked, in_float64=radius is not None)
    if radius is not None:
        check_radius(model, metric, job, radius)

    from .searcher import Searcher

    searcher = Searcher(rows, metric, model.n_jobs, scrambled, skips_own=X is None and queries is not None)
    return _Search(searcher, queries, model._fit_X if X is None else checked, dtype)


def known_job(model: Any, X: Any) -> Job:
    if not model._fastknn_has_rows:
        raise HandOver("it was not fitted on rows by the drop-in")
    return job_of(model._fit_X if X is None else X, model._fit_X)


def fitted_metric(model: Any) -> PeerMetric:
    return translate(model.effective_metric_, model.effective_metric_params_)


def _within(model: Any, X: Any, radius: float, sort_results: bool) -> tuple[np.ndarray, np.ndarray]:
    """Search on the kernels, or hand over. scikit-learn settles the queries that have a row on the radius."""
    searcher, queries, checked, dtype = _search(model, X, 1, radius)
    if _is_only_ours(model, X):
        return _by_query(searcher.within(queries, radius), sort_results)
    low, high = rounding_band(fitted_metric(model), radius, checked, model._fit_X)
    found = searcher.within(queries, high)
    doubtful = np.unique(found.tocoo().row[found.data >= low])
    found.data = found.data.astype(dtype, copy=False)
    distances, indices = _by_query(found, sort_results)
    if len(doubtful):
        settled = unnamed(model).radius_neighbors(checked[doubtful], radius, True, sort_results)
        for query, near, neighbors in zip(doubtful, *settled, strict=True):
            kept = neighbors != query if X is None else slice(None)
            distances[query], indices[query] = near[kept], neighbors[kept]
    return distances, indices


def _by_query(found: csr_array, sort_results: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return object arrays of each query's distances and rows."""
    rows, (distances, indices) = found.indices.astype(np.intp), np.empty((2, found.shape[0]), object)
    for query, (start, stop) in enumerate(pairwise(found.indptr.tolist())):
        near = found.data[start:stop]
        order = np.argsort(near, kind="stable") if sort_results else slice(None)
        distances[query], indices[query] = near[order], rows[start:stop][order]
    return distances, indices


def _name_undefined(indices: np.ndarray, skips_own: bool) -> None:
    """Replace each -1 by the first row not yet listed. Callers index with these, and -1 would pick the last."""
    k, short = indices.shape[1], np.flatnonzero(indices[:, -1] < 0)
    if not len(short):
        return
    listed = indices[short]
    # Rows 0 to k always suffice. One more column takes the -1s and all later rows.
    taken = np.zeros((len(short), k + 2), bool)
    excluded = np.column_stack([listed, short]) if skips_own else listed
    np.put_along_axis(taken, np.minimum(excluded, k + 1), True, axis=1)
    free = np.argsort(taken[:, :-1], axis=1, kind="stable")
    indices[short] = np.where(
        listed < 0, np.take_along_axis(free, np.cumsum(listed < 0, axis=1) - 1, axis=1), listed
    )
