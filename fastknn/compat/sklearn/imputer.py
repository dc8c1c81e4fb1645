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
from .base import DropInMixin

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
        self._prepared = {} if sklearn_lacks(self.metric) else None
        return super().fit(X, y)

    def transform(self, X: Any) -> np.ndarray:
        """Return X, of shape (queries, features), with its gaps filled and any indicator columns after it."""
        original, only_ours = super().transform, sklearn_lacks(self.metric)
        return route("KNNImputer.transform", lambda: self._fill(X, only_ours), lambda: original(X), only_ours)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives, as an array of shape (columns,)."""
        names = super().get_feature_names_out(input_features)
        if not self.keep_empty_features:
            return names
        # The original keeps the empty columns but loses their names, and then cannot return a frame.
        marks = [] if self.indicator_ is None else names[len(names) - len(self.indicator_.features_) :]
        return np.array([*OneToOneFeatureMixin.get_feature_names_out(self, input_features), *marks], object)

    def _fill(self, X: Any, only_ours: bool) -> np.ndarray:
        if not only_ours:
            self._check_call(X)
        check_is_fitted(self)
        if not isinstance(self.missing_values, Real):
            raise TypeError(
                f"missing_values must be a number, not {self.missing_values!r}; the default, NaN, also covers "
                "None and the gaps of nullable columns"
            )
        finite = "allow-nan" if self.missing_values != self.missing_values else True
        checks = {"dtype": _FLOATS, "ensure_all_finite": finite, "force_writeable": not self.copy}
        X = validate_data(self, X, reset=False, **checks)
        gaps = self._gaps_of(X)
        if not only_ours:
            self._check_input(X, gaps)

        from .filler import Filler

        metric = translate(self.metric, {})
        filler = self._prepare(
            metric.name, lambda: Filler(np.where(self._mask_fit_X, np.nan, self._fit_X), metric)
        )
        filled = np.where(gaps, np.nan, X)
        filler.fill(filled, self.n_neighbors, self.weights)
        filled[:, ~self._valid_mask] = 0 if self.keep_empty_features else X[:, ~self._valid_mask]
        kept = filled if self.keep_empty_features else filled[:, self._valid_mask]
        result = self._concatenate_indicator(kept, self._transform_indicator(gaps))
        # Last, as an error on the way must leave the input as it is for the original.
        if not self.copy:
            X[...] = filled
        return X if result is filled and not self.copy else result

    def _gaps_of(self, X: np.ndarray) -> np.ndarray:
        return np.isnan(X) if self.missing_values != self.missing_values else self.missing_values == X

    def _check_call(self, X: Any) -> None:
        job = job_of(X, self._fit_X)
        require_saving(savings.of_imputing(job, gaps=job.queries * job.width))
        if callable(self.metric) or callable(self.weights) or not isinstance(self.missing_values, Real):
            raise HandOver("the metric or the weights are a function, or missing_values is no number")
        self._check_estimator("transform", "_calc_impute", "_transform_indicator", "_concatenate_indicator")

    def _check_input(self, X: np.ndarray, gaps: np.ndarray) -> None:
        counts = np.count_nonzero(gaps[:, self._valid_mask], axis=1)
        job = job_of(X, self._fit_X)._replace(queries=int(np.count_nonzero(counts)))
        require_saving(
            savings.of_imputing(job, counts.sum()),
            may_tie=lambda: values_repeat(np.where(self._mask_fit_X, np.nan, self._fit_X)),
        )
        # With copy=False the original fills the rows that it has fitted, and then measures against what it filled.
        fills_fitted = not self.copy and np.may_share_memory(X, self._fit_X)
        if fills_fitted or not np.array_equal(self._gaps_of(self._fit_X), self._mask_fit_X):
            raise HandOver("the fitted rows are filled in place")
        check_values(X[~gaps])
        check_values(self._fit_X[~self._mask_fit_X])


ORIGINALS = SimpleNamespace(KNNImputer=impute.KNNImputer)
