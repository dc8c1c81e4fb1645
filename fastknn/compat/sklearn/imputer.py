"""The two names that let a caller choose which value marks a gap: `KNNImputer` and its metric."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn import impute
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ...kernels.scoring.selection import Selection
from ...scoring.compressed import transposed
from ...scoring.donors import Donors
from ...scoring.imputation import fill_gaps
from ...scoring.weighting import Weighting
from ...search.functions import pairwise_distances
from ...search.index import Index
from ...search.inputs import as_matrix
from ...search.options import check_count, check_flag
from ..metrics import translate
from .neighbors import checked_feature_names
from .supervised import check_weights

_FLOATS = (np.float64, np.float32, np.float16)


def nan_euclidean_distances(
    X: Any, Y: Any = None, *, squared: bool = False, missing_values: float = np.nan, copy: bool = True
) -> np.ndarray:
    """Return Euclidean distances over shared columns, as `sklearn.metrics.nan_euclidean_distances` does.

    Parameters
    ----------
    X : array-like of shape (queries, features)
    Y : array-like of shape (rows, features), optional
        X by default.
    squared : bool
    missing_values : float
        The value that marks a gap.
    copy : bool
        False allows the input to be overwritten. It never is.

    Returns
    -------
    ndarray of shape (queries, rows)
        NaN where two rows share no column.
    """
    check_flag(squared, "squared")
    check_flag(copy, "copy")
    checks = _value_checks(missing_values)

    def read(array: Any, name: str) -> np.ndarray:
        return _gaps_as_nan(check_array(array, input_name=name, **checks), missing_values)

    distances = pairwise_distances(read(X, "X"), None if Y is None or Y is X else read(Y, "Y"))
    return np.square(distances, out=distances) if squared else distances


class KNNImputer(impute.KNNImputer):
    """Fill each gap from the nearest rows that have its column, as `sklearn.impute.KNNImputer` does.

    Parameters
    ----------
    missing_values : float, default NaN
        The value that marks a gap.
    n_neighbors : int, default 5
    weights : {"uniform", "distance"} or callable, default "uniform"
        A callable turns distances of shape (gaps, neighbours) into weights of that shape. It is
        called on worker threads, with NaN where a gap has fewer neighbours.
    metric : {"nan_euclidean", "nan_manhattan", "nan_cosine", "nan_pearson"}, default "nan_euclidean"
    copy : bool, default True
        False fills the array given to `transform` in place, if it holds floats and can be written.
    add_indicator : bool, default False
        Whether to append, for each column that had gaps in `fit`, one that marks the gaps.
    keep_empty_features : bool, default False
        Whether a column that was empty in `fit` comes back as zeros, or is dropped.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of X, an array-like of shape (rows, features), to lend values. `y` is not read."""
        self._weighting()
        for flag in ("copy", "add_indicator", "keep_empty_features"):
            check_flag(getattr(self, flag), flag)
        options = translate(self.metric, {}, {}).options
        X = validate_data(self, X, **_value_checks(self.missing_values))
        rows = as_matrix(_gaps_as_nan(X, self.missing_values), "X").copy()
        self._donors = Donors(Index(rows, **options), rows, transposed(rows))
        indicator = impute.MissingIndicator(missing_values=self.missing_values, error_on_new=False)
        self.indicator_ = indicator.fit(X) if self.add_indicator else None
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return X, of shape (queries, features), with its gaps filled and any indicator columns after it."""
        check_is_fitted(self, "indicator_")
        checks = _value_checks(self.missing_values)
        filled = validate_data(self, X, reset=False, copy=self.copy, force_writeable=True, **checks)
        if not _is_nan(self.missing_values):
            filled[filled == self.missing_values] = np.nan
        marks = None if self.indicator_ is None else np.isnan(filled[:, self.indicator_.features_])
        queries = as_matrix(filled, "X")
        # Among the fitted rows themselves, each pair is measured once and not twice.
        own = _same_bits(queries.values, self._donors.rows.values)
        fill_gaps(filled, self._donors, self._weighting(), None if own else queries)
        filled[:, self._donors.lengths == 0] = 0
        if not (kept := self._kept_columns()).all():
            filled = filled[:, kept]
        return filled if marks is None else np.hstack([filled, marks])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives, as an array of shape (columns,)."""
        names = checked_feature_names(self, input_features)
        marks = [] if self.indicator_ is None else [self.indicator_.get_feature_names_out(names)]
        return np.concatenate([names[self._kept_columns()], *marks])

    def _kept_columns(self) -> np.ndarray:
        return (self._donors.lengths > 0) | self.keep_empty_features

    def _weighting(self) -> Weighting:
        k, weights = check_count(self.n_neighbors, "n_neighbors"), check_weights(self.weights)
        return (
            _CalledWeighting(k, "", 0.0, None, weights)
            if callable(weights)
            else Weighting(k, weights, 0.0, None)
        )


@dataclass(frozen=True)
class _CalledWeighting(Weighting):
    function: Callable[[np.ndarray], Any]

    def weigh(self, picks: Selection, overlap: np.ndarray) -> np.ndarray:
        filled = np.arange(picks.distances.shape[1]) < picks.counts[:, None]
        distances = np.where(filled, picks.distances, np.nan)
        # Nearest first, for a function that weighs by rank; then back to the order of the picks.
        order, weights = np.argsort(distances, axis=1, kind="stable"), np.empty(distances.shape)
        np.put_along_axis(weights, order, self.function(np.take_along_axis(distances, order, axis=1)), axis=1)
        return np.where(np.isnan(weights), 0.0, weights)


def _same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    return a.dtype == b.dtype and np.array_equal(a.view(np.uint32), b.view(np.uint32))


def _is_nan(missing_values: Any) -> bool:
    if not isinstance(missing_values, Real):
        raise TypeError(
            f"missing_values must be a number, not {missing_values!r}; the default, NaN, also covers None and the "
            "gaps of nullable columns"
        )
    return bool(missing_values != missing_values)


def _value_checks(missing_values: Any) -> dict[str, Any]:
    return {"dtype": _FLOATS, "ensure_all_finite": "allow-nan" if _is_nan(missing_values) else True}


def _gaps_as_nan(X: np.ndarray, missing_values: float) -> np.ndarray:
    return X if _is_nan(missing_values) else np.where(missing_values == X, np.nan, X)
