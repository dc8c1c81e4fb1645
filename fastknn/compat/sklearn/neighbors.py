"""The estimators and functions of `sklearn.neighbors`."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from sklearn import neighbors

from ...runtime import check_choice
from ..metrics import sklearn_lacks
from .search import RadiusMixin, SearchMixin
from .voting import VotingMixin, vote

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "kneighbors_graph",
    "radius_neighbors_graph",
]


class NearestNeighbors(RadiusMixin, neighbors.NearestNeighbors):
    """Search for the k nearest rows, or for all within a radius, as `sklearn.neighbors.NearestNeighbors` does.

    It takes the original's parameters. Here and in the other drop-ins of `sklearn.neighbors`, these go further:

    Parameters
    ----------
    metric : str or callable, default "minkowski"
        Any of scikit-learn's, where an absent sparse entry is 0. Or "nan_" and any of fastknn's, such as
        "nan_pearson", to skip NaN and absent entries. "nan_minkowski" takes `p`.
    metric_params : dict, optional
        scikit-learn's, and for the `nan_*` metrics `rescale`, `min_overlap`, `shrinkage` and `prior`.
    n_jobs : int, optional
        Threads. The kernels use all usable cores by default.
    """


class KNeighborsTransformer(SearchMixin, neighbors.KNeighborsTransformer):
    """`sklearn.neighbors.KNeighborsTransformer`, with the metrics of `NearestNeighbors`."""


class KNeighborsClassifier(VotingMixin, neighbors.KNeighborsClassifier):
    """`sklearn.neighbors.KNeighborsClassifier`, with the metrics of `NearestNeighbors`."""

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote, of shape (queries, classes); a list for several outputs."""
        return vote(self, "predict_proba", X)


class KNeighborsRegressor(VotingMixin, neighbors.KNeighborsRegressor):
    """`sklearn.neighbors.KNeighborsRegressor`, with the metrics of `NearestNeighbors`."""


class LocalOutlierFactor(SearchMixin, neighbors.LocalOutlierFactor):
    """`sklearn.neighbors.LocalOutlierFactor`, with the metrics of `NearestNeighbors`."""


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: str | Callable = "minkowski",
    p: float = 2,
    metric_params: dict | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the (rows, rows) graph of `sklearn.neighbors.kneighbors_graph`, by a metric of `NearestNeighbors`."""
    options = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    return _graph("kneighbors_graph", X, {"n_neighbors": n_neighbors}, mode, include_self, options)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: str | Callable = "minkowski",
    p: float = 2,
    metric_params: dict | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the (rows, rows) graph of `sklearn.neighbors.radius_neighbors_graph`, by the same metrics."""
    options = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    return _graph("radius_neighbors_graph", X, {"radius": radius}, mode, include_self, options)


def _graph(name: str, X: Any, reach: dict, mode: str, include_self: Any, options: dict) -> Any:
    model = X if hasattr(X, name) else NearestNeighbors(**reach, **options).fit(X)
    if not sklearn_lacks(options["metric"]):
        return getattr(ORIGINALS, name)(model, **reach, mode=mode, include_self=include_self, **options)
    if isinstance(include_self, str):
        check_choice(include_self, "include_self", ("auto",))
        include_self = mode == "connectivity"
    return getattr(model, name)(model._fit_X if include_self else None, **reach, mode=mode)


ORIGINALS = SimpleNamespace(**{name: getattr(neighbors, name) for name in __all__})
