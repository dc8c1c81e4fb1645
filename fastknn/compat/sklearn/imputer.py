"""`KNNImputer`."""

from numbers import Real
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from sklearn import impute
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import savings
from ..inputs import check_values, job_of, values_repeat
from ..metrics import sklearn_lacks, translate
from ..routing import HandOver, require_saving, route
from .base import DropInMixin, check_estimator, kept_index

__all__ = ["KNNImputer"]

_FLOATS = (np.float64, np.float32, np.float16)


class KNNImputer(DropInMixin, impute.KNNImputer):
    """Fill each gap from the nearest rows that have its column, as `sklearn.impute.KNNImputer` does.

    It takes the original's parameters, of which one goes further:

    Parameters
    ----------
    metric : str or callable, default "nan_euclidean"
        "nan_" and any of fastknn's metrics, such as "nan_manhattan".
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep X, an array-like of shape (rows, features), to lend values. `y` is not read."""
        self._fastknn_indexes = {} if sklearn_lacks(self.metric) else None
        return super().fit(X, y)

    def transform(self, X: Any) -> np.ndarray:
        """Return X, of shape (queries, features), with its gaps filled and any indicator columns after it."""
        original, only_ours = super().transform, sklearn_lacks(self.metric)
        return route(
            "KNNImputer.transform", lambda: _fill(self, X, only_ours), lambda: original(X), only_ours
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives, as an array of shape (columns,)."""
        names = super().get_feature_names_out(input_features)
        if not self.keep_empty_features:
            return names
        # The original keeps the empty columns but loses their names, and then cannot return a frame.
        marks = [] if self.indicator_ is None else names[len(names) - len(self.indicator_.features_) :]
        return np.array([*OneToOneFeatureMixin.get_feature_names_out(self, input_features), *marks], object)


def _fill(model: Any, X: Any, only_ours: bool) -> np.ndarray:
    if not only_ours:
        _check_call(model, X)
    check_is_fitted(model)
    if not isinstance(model.missing_values, Real):
        raise TypeError(
            f"missing_values must be a number, not {model.missing_values!r}; the default, NaN, also covers "
            "None and the gaps of nullable columns"
        )
    finite = "allow-nan" if model.missing_values != model.missing_values else True
    checks = {"dtype": _FLOATS, "ensure_all_finite": finite, "force_writeable": not model.copy}
    X = validate_data(model, X, reset=False, **checks)
    gaps = _gaps_of(model, X)
    if not only_ours:
        _check_input(model, X, gaps)

    from .filler import Filler

    metric = translate(model.metric, {})
    filler = kept_index(
        model, metric.name, lambda: Filler(np.where(model._mask_fit_X, np.nan, model._fit_X), metric)
    )
    filled = np.where(gaps, np.nan, X)
    filler.fill(filled, model.n_neighbors, model.weights)
    filled[:, ~model._valid_mask] = 0 if model.keep_empty_features else X[:, ~model._valid_mask]
    kept = filled if model.keep_empty_features else filled[:, model._valid_mask]
    result = model._concatenate_indicator(kept, model._transform_indicator(gaps))
    # Last, as an error on the way must leave the input as it is for the original.
    if not model.copy:
        X[...] = filled
    return X if result is filled and not model.copy else result


def _gaps_of(model: Any, X: np.ndarray) -> np.ndarray:
    return np.isnan(X) if model.missing_values != model.missing_values else model.missing_values == X


def _check_call(model: Any, X: Any) -> None:
    job = job_of(X, model._fit_X)
    require_saving(savings.of_imputing(job, gaps=job.queries * job.width))
    if callable(model.metric) or callable(model.weights) or not isinstance(model.missing_values, Real):
        raise HandOver("the metric or the weights are a function, or missing_values is no number")
    check_estimator(model, "transform", "_calc_impute", "_transform_indicator", "_concatenate_indicator")


def _check_input(model: Any, X: np.ndarray, gaps: np.ndarray) -> None:
    counts = np.count_nonzero(gaps[:, model._valid_mask], axis=1)
    job = job_of(X, model._fit_X)._replace(queries=int(np.count_nonzero(counts)))
    require_saving(
        savings.of_imputing(job, counts.sum()),
        may_tie=lambda: values_repeat(np.where(model._mask_fit_X, np.nan, model._fit_X)),
    )
    # With copy=False the original fills the rows that it has fitted, and then measures against what it filled.
    fills_fitted = not model.copy and np.may_share_memory(X, model._fit_X)
    if fills_fitted or not np.array_equal(_gaps_of(model, model._fit_X), model._mask_fit_X):
        raise HandOver("the fitted rows are filled in place")
    check_values(X[~gaps])
    check_values(model._fit_X[~model._mask_fit_X])


ORIGINALS = SimpleNamespace(KNNImputer=impute.KNNImputer)
