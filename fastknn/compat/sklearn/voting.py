"""The classifier's and the regressor's predictions: the kernels find the neighbours, and scikit-learn counts."""

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from ...metrics import check_options
from ...runtime import warn_caller
from ..metrics import is_masked, translate
from ..routing import HandOver, overrides
from .base import called_weights
from .search import SearchMixin, fitted_metric, known_job, nearest, route_search


class VotingMixin(SearchMixin):
    def predict(self, X: Any) -> np.ndarray:
        """Return targets of shape (queries,) or (queries, outputs). X=None asks of each fitted row, left out."""
        return vote(self, "predict", X)

    def _fit(self, X: Any, *targets: Any, **keywords: Any) -> Self:
        super()._fit(X, *targets, **keywords)
        if self._fastknn_indexes is not None and isinstance(self.weights, str):
            from ...donors.weighting import check_weights

            check_weights(self.weights, check_options(metric=fitted_metric(self).name))
        return self


def vote(model: Any, method: str, X: Any) -> Any:
    """Return what `predict` or `predict_proba` returns."""
    original = partial(getattr(super(VotingMixin, model), method), X)
    if not is_masked(model.metric):
        return route_search(
            model, method, X, lambda: _count(model, method, X, *_known_voters(model, X)), original
        )
    if overrides(model, "kneighbors"):
        return original()
    # Whoever finds the neighbours, those at an undefined distance must lose their vote.
    ours, theirs = partial(nearest, model, X, None, scrambled=True), partial(model.kneighbors, X)
    return _count_defined(model, method, X, *route_search(model, method, X, ours, theirs))


def _known_voters(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    known_job(model, X)
    if overrides(model, "predict", "predict_proba"):
        raise HandOver("the program has its own version of a method")
    # By brute force, the original's classifier goes by these parameters and not by what it fitted.
    stated = translate(model.metric, {"p": model.p} if model.metric == "minkowski" else {})
    if model.metric_params or stated != fitted_metric(model):
        raise HandOver("its metric depends on the algorithm")
    return nearest(model, X, None, scrambled=True)


def _count(model: Any, method: str, X: Any, distances: Any, indices: np.ndarray, weights: Any = None) -> Any:
    """Return the original's prediction from these neighbours, and from these weights if there are any."""
    twin: Any = copy(model)
    twin._fit_method = None  # With "brute", the classifier would search by itself.
    twin.kneighbors = lambda *_, return_distance=True: (distances, indices) if return_distance else indices
    if weights is not None:
        twin.weights = lambda _: weights
    return getattr(super(VotingMixin, twin), method)(X)


def _count_defined(model: Any, method: str, X: Any, distances: np.ndarray, indices: np.ndarray) -> Any:
    defined = ~np.isnan(distances)
    if defined.all():
        return _count(model, method, X, distances, indices)
    rule = _inverse if model.weights == "distance" else model.weights
    weights, alone = called_weights(rule, distances) if callable(rule) else 1.0 * defined, ~defined[:, 0]
    weights[alone] = 1
    predicted = _count(model, method, X, distances, indices, weights)
    if alone.any():
        warn_caller(
            f"{np.count_nonzero(alone):,} of the {len(alone):,} queries have no defined distance to any fitted "
            "row, so all fitted rows count equally for them",
            UserWarning,
        )
        everyone = np.arange(model.n_samples_fit_)[None]
        usual = _count(model, method, [[0]], everyone, everyone, weights=np.ones(everyone.shape))
        outputs = zip(predicted, usual, strict=True) if isinstance(usual, list) else [(predicted, usual)]
        for output, value in outputs:
            output[alone] = value
    return predicted


def _inverse(distances: np.ndarray) -> np.ndarray:
    """Return scikit-learn's weights by distance, under which exact matches share all the weight."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    exact = np.isinf(weights)
    return np.where(exact.any(axis=1, keepdims=True), exact, weights)
