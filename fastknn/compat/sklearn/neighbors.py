"""What the four neighbour estimators share, and the two that need no targets."""

import math
import warnings
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config, neighbors
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ...search.matrix import offsets
from ...search.options import check_choice, check_count
from ..metrics import MASKED, PeerMetric, translate
from .searcher import Searcher

_PLAIN = {
    **{
        name: name
        for name in ("minkowski", "euclidean", "sqeuclidean", "manhattan", "cityblock", "chebyshev")
    },
    **{
        "l1": "manhattan",
        "l2": "euclidean",
        "infinity": "chebyshev",
        "cosine": "cosine",
        "correlation": "pearson",
    },
}
_NAMED_POWERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_MODES = ("connectivity", "distance")
_DEFAULT_LEAF_SIZE = 30


class SearchMixin:
    """Fitting and k-nearest search. It goes before a scikit-learn estimator, which brings the arguments."""

    n_neighbors: Any
    metric: Any
    metric_params: Any
    p: Any
    algorithm: Any
    leaf_size: Any
    n_jobs: Any

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Find each query's nearest fitted rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (queries, features), optional
            Without it, the fitted rows meet each other, and none is its own neighbour.
        n_neighbors : int, optional
            The estimator's by default.
        return_distance : bool

        Returns
        -------
        distances : ndarray of shape (queries, n_neighbors)
            Only with `return_distance`. Rows at an undefined distance come last, with NaN.
        indices : ndarray of shape (queries, n_neighbors)
        """
        distances, indices = self._nearest(X, n_neighbors)
        _name_undefined(indices, bars_self=X is None)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a graph, nearest first in each row. An undefined distance makes no edge.

        Parameters
        ----------
        X, n_neighbors
            As for `kneighbors`.
        mode : {"connectivity", "distance"}
            Whether an edge holds 1 or the distance.

        Returns
        -------
        CSR matrix of shape (queries, fitted rows)
        """
        check_choice(mode, "mode", _MODES)
        distances, indices = self._nearest(X, n_neighbors)
        found = indices >= 0
        edges = distances[found] if mode == "distance" else np.ones(np.count_nonzero(found))
        container = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        starts = offsets(np.count_nonzero(found, axis=1))
        return container((edges, indices[found], starts), shape=(len(indices), self.n_samples_fit_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = isinstance(self.metric, str) and self.metric in MASKED
        return tags

    def _fit_rows(self, X: Any, **targets: Any) -> Any:
        """Check the arguments and index X. Given `y` and its checks as `targets`, return it checked."""
        if self.algorithm not in ("auto", "brute") or self.leaf_size != _DEFAULT_LEAF_SIZE:
            raise ValueError(
                f"fastknn builds no tree, so it cannot honour algorithm={self.algorithm!r} with "
                f"leaf_size={self.leaf_size!r}; leave both out, which finds the same neighbours"
            )
        if self.n_neighbors is not None:
            check_count(self.n_neighbors, "n_neighbors")
        parameters = self._metric_parameters()
        metric = translate(self.metric, parameters, _PLAIN)
        checked = self._checked(X, metric, **targets)
        X, y = checked if targets else (checked, None)
        self._searcher, self.n_samples_fit_ = Searcher(X, metric, self.n_jobs), X.shape[0]
        self.effective_metric_, self.effective_metric_params_ = self.metric, parameters
        if self.metric == "minkowski":
            self.effective_metric_ = _NAMED_POWERS.get(self._searcher.index.options.p or 0, "minkowski")
            general = self.effective_metric_ == "minkowski"
            self.effective_metric_params_ = {"p": parameters["p"], "w": None} if general else {}
        return y

    def _metric_parameters(self) -> dict[str, Any]:
        if not isinstance(self.metric_params, dict | None):
            raise TypeError(f"metric_params must be a dict or None, not {self.metric_params!r}")
        parameters = dict(self.metric_params or {})
        if self.metric in ("minkowski", "nan_minkowski"):
            p = parameters.setdefault("p", self.p)
            if self.p not in (None, 2, p):
                warnings.warn(f"p={p} in metric_params overrules p={self.p}", SyntaxWarning, stacklevel=4)
        return parameters

    def _checked(self, X: Any, metric: PeerMetric, **more: Any) -> Any:
        # A change of sparse format can drop the stored zeros that a masked metric counts as values.
        sparse, finite = (True, "allow-nan") if metric.masked else ("csr", True)
        return validate_data(self, X, accept_sparse=sparse, ensure_all_finite=finite, **more)

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self, "n_samples_fit_")
        return None if X is None else self._checked(X, self._searcher.metric, reset=False)

    def _nearest(self, X: Any, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        queries = self._queries(X)
        k = check_count(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        if k > (most := self.n_samples_fit_ - (X is None)):
            raise ValueError(
                f"n_neighbors = {k} is more than the {most} rows that can be neighbours, having fitted "
                f"n_samples = {self.n_samples_fit_}; ask for fewer"
            )
        return self._searcher.nearest(queries, k)


class NearestNeighbors(SearchMixin, neighbors.NearestNeighbors):
    """Search for the k nearest rows, or for all within a radius, as `sklearn.neighbors.NearestNeighbors` does.

    Parameters
    ----------
    n_neighbors : int, default 5
    radius : float, default 1.0
    algorithm : {"auto", "brute"}, default "auto"
    leaf_size : {30}
        There is no tree, so another value is an error.
    metric : str, default "minkowski"
        "minkowski", "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine" or "correlation" for
        complete data, where an absent sparse entry is 0. "nan_euclidean", "nan_manhattan", "nan_minkowski",
        "nan_cosine" or "nan_pearson" to skip NaN and absent entries.
    p : float, default 2
        The power of "minkowski" and "nan_minkowski".
    metric_params : dict, optional
        `p`, and for the `nan_*` metrics `rescale`, `min_overlap`, `shrinkage` and `prior`.
    n_jobs : int, optional
        Threads. All usable cores by default.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index a copy of X, an array-like or sparse matrix of shape (rows, features). `y` is not read."""
        self._fit_rows(X)
        return self

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the fitted rows within a distance of each query.

        Parameters
        ----------
        X, return_distance
            As for `kneighbors`.
        radius : float, optional
            The estimator's by default. Rows at exactly this distance are included.
        sort_results : bool
            Whether to order each query's rows by distance, and not by index.

        Returns
        -------
        distances, indices : object ndarray of shape (queries,)
            An array for each query. The distances come only with `return_distance`.
        """
        if sort_results and not return_distance:
            raise ValueError("sort_results=True needs return_distance=True")
        queries = self._queries(X)
        found = self._searcher.within(queries, self.radius if radius is None else radius)
        columns = found.indices.astype(np.intp)
        distances, indices = np.empty((2, found.shape[0]), object)
        for query, (start, stop) in enumerate(pairwise(found.indptr.tolist())):
            near = found.data[start:stop]
            order = np.argsort(near, kind="stable") if sort_results else slice(None)
            distances[query], indices[query] = near[order], columns[start:stop][order]
        return (distances, indices) if return_distance else indices


class KNeighborsTransformer(SearchMixin, neighbors.KNeighborsTransformer):
    """Turn rows into a graph of nearest neighbours, as `sklearn.neighbors.KNeighborsTransformer` does.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        With "distance" each row gets one neighbour more, as the nearest to a fitted row is itself.
    n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index a copy of X, an array-like or sparse matrix of shape (rows, features). `y` is not read."""
        check_choice(self.mode, "mode", _MODES)
        self._fit_rows(X)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each column of the graph, as an array of shape (fitted rows,)."""
        checked_feature_names(self, input_features)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{row}" for row in range(self.n_samples_fit_)], object)


def checked_feature_names(estimator: Any, input_features: Any) -> np.ndarray:
    """Return the names of a fitted estimator's input, or raise an error if `input_features` contradicts them."""
    return OneToOneFeatureMixin.get_feature_names_out(estimator, input_features)


def _name_undefined(indices: np.ndarray, bars_self: bool) -> None:
    """Replace each -1 by the first row not yet listed. Callers index with these, and -1 would pick the last."""
    k, short = indices.shape[1], np.flatnonzero(indices[:, -1] < 0)
    if not len(short):
        return
    listed = indices[short]
    # Rows 0 to k always suffice. One more column takes the -1s and all later rows.
    taken = np.zeros((len(short), k + 2), bool)
    barred = np.column_stack([listed, short]) if bars_self else listed
    np.put_along_axis(taken, np.minimum(barred, k + 1), True, axis=1)
    free = np.argsort(taken[:, :-1], axis=1, kind="stable")
    indices[short] = np.where(
        listed < 0, np.take_along_axis(free, np.cumsum(listed < 0, axis=1) - 1, axis=1), listed
    )
