"""`impute` and `Imputer`."""

from importlib import import_module
from typing import Any, Literal, Self, Unpack

import numpy as np

from ..data import Matrix, frame_library, has_categories
from ..data.compressed import column_lengths
from ..donors.methods import PLAIN, chosen_method, given
from ..donors.weighting import WeightsName, check_weights
from ..metrics import DistanceOptions, Options, check_options
from ..runtime import check_choice, check_count, warn_caller
from ..spelling import listed
from .blend import Blend
from .neighbors import NeighborFill
from .schema import Schema

Method = Literal["blend", "neighbors"]
_OUTPUTS = ("default", "pandas", "polars")


class UnfilledWarning(UserWarning):
    """Some gaps stay gaps, because their column holds identifiers or had no value to learn from."""


def impute(
    X: Any,
    *,
    method: Method | None = None,
    k: int | None = None,
    weights: WeightsName | None = None,
    **options: Unpack[DistanceOptions],
) -> Any:
    """Fill the gaps of a table.

    By default each gap gets a blend of its column's mean, a linear model and its own nearest rows, in shares that
    are learned on the known cells. That has one setting for all data, and needs no scaling. Text, categories and
    booleans are filled by a vote. Identifiers inform nothing, and their gaps stay, with an `UnfilledWarning`.

    Giving any option but `n_jobs` and `progress` chooses the plain method: the mean, or the vote, of the k nearest
    rows that have the gap's column. It compares a frame with text, categories or dates by Gower's distance.

    Parameters
    ----------
    X : array_like, sparse matrix or frame of shape (rows, columns)
        Never modified.
    method : {"blend", "neighbors"}, optional
        The blend, or the plain method.
    k : int, default 5
    weights : {"uniform", "distance", "similarity"}, default "uniform"
        As for `Predictor`.
    **options
        As for `kneighbors`.

    Returns
    -------
    ndarray or frame of shape (rows, columns)
        An array is float32 if X is, and otherwise float64. A frame comes back as one of the same kind and labels,
        in which each column keeps its dtype if the filled values fit it. The plain method does that only with
        "gower" or "hamming", and otherwise gives floats. An empty column stays empty.

    See Also
    --------
    Imputer : Fills new rows from a training table.

    Examples
    --------
    >>> impute([[2, 4], [None, 1], [3, None]], k=2).tolist()
    [[2.0, 4.0], [2.0, 1.0], [3.0, 4.0]]
    """
    return Imputer(method=method, k=k, weights=weights, **options).fit_transform(X)


class Imputer:
    """Fill the gaps of new rows from a training table, as `impute` fills that table's own.

    It works as a step of a scikit-learn `Pipeline`. A row's result does not depend on the rows that come with it.

    Parameters
    ----------
    method, k, weights, **options
        As for `impute`.

    Attributes
    ----------
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (columns,)
        Only after fitting a frame whose labels are all text.
    """

    def __init__(
        self,
        *,
        method: Method | None = None,
        k: int | None = None,
        weights: WeightsName | None = None,
        **options: Unpack[DistanceOptions],
    ) -> None:
        self._parameters: dict[str, Any] = {"method": method, "k": k, "weights": weights, **options}
        self._settings()

    def __repr__(self) -> str:
        return (
            f"Imputer({', '.join(f'{name}={value!r}' for name, value in given(**self._parameters).items())})"
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a table of shape (rows, columns), which may have gaps of its own. `y` is ignored."""
        self._fit(X, must_learn=True)
        return self

    def transform(self, X: Any) -> Any:
        """Return rows with their gaps filled, in the form that `impute` gives.

        X must have the fitted columns. A frame's may come in any order, and are returned in the fitted one.
        """
        self._check_fitted()
        X = self._schema.aligned(X)
        return self._filled(X, self._schema.read(X), is_fitted=False)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Do as ``fit(X).transform(X)``, and read X only once."""
        return self._filled(X, self._fit(X, must_learn=False), is_fitted=True)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options, as scikit-learn's estimators do."""
        return dict(self._parameters)

    def set_params(self, **parameters: Any) -> Self:
        """Change some options, for the next fit."""
        self._parameters = Imputer(**self._parameters | parameters)._parameters
        return self

    def set_output(self, *, transform: Literal["default", "pandas", "polars"] | None = None) -> Self:
        """Have an array come back as a frame of that library, as scikit-learn's transformers do."""
        if transform is not None:
            # scikit-learn's `clone` copies an attribute of this name.
            self._sklearn_output_config = {"transform": check_choice(transform, "transform", _OUTPUTS)}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the columns' names, of shape (columns,): those given, those fitted, or x0, x1 and so on."""
        self._check_fitted()
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", [f"x{n}" for n in range(self.n_features_in_)])
        return np.array(input_features, object)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is imported already.
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(allow_nan=True, sparse=True, categorical=True, string=True)
        return Tags(
            None, TargetTags(required=False), TransformerTags(["float64", "float32"]), input_tags=inputs
        )

    def _settings(self, X: Any = None) -> tuple[Options, tuple[int, str] | None]:
        """Return the checked distance options for a table, and the plain method's k and weights if it is chosen."""
        options = given(**self._parameters)
        method = options.pop("method", None)
        plain: dict[str, Any] = {name: options.pop(name) for name in ("k", "weights") if name in options}
        if chosen_method(method, "blend", plain, options) != PLAIN:
            return check_options(**options), None
        if "metric" not in options and has_categories(X):
            options["metric"] = "gower"
        checked = check_options(**options)
        return checked, (
            check_count(plain.get("k", 5), "k"),
            check_weights(plain.get("weights", "uniform"), checked),
        )

    def _fit(self, X: Any, *, must_learn: bool) -> Matrix:
        """Learn from X, and return its rows. Unless it `must_learn`, a table that needs no blend may be empty."""
        # A refit that fails halfway must not leave parts of two models in use.
        for name in "n_features_in_", "feature_names_in_":
            vars(self).pop(name, None)
        options, plain = self._settings(X)
        self._keeps_dtypes = plain is None or options.definition.takes_categories
        schema, rows = Schema.of(X, is_mixed=self._keeps_dtypes, finds_identifiers=plain is None)
        counts = column_lengths(rows)
        self._unfilled = np.union1d(np.flatnonzero(counts == 0), schema.identifiers).astype(int)
        if len(self._unfilled) == rows.shape[1] and (
            must_learn or (plain is None and (counts < len(rows)).any())
        ):
            cause = "every column holds identifiers or is empty" if counts.any() else "it has no known value"
            raise ValueError(
                f"X has nothing to learn from: {cause}; give it some numbers, dates or categories"
            )
        self._model: Blend | NeighborFill
        self._model = (
            NeighborFill.fit(rows, *plain, options) if plain else Blend.fit(rows, schema.identifiers, options)
        )
        if schema.labels and all(isinstance(label, str) for label in schema.labels):
            self.feature_names_in_ = np.array(schema.labels, object)
        self._schema, self.n_features_in_ = schema, rows.shape[1]
        return rows

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise ValueError("this Imputer is not fitted yet; call fit(X) first")

    def _filled(self, X: Any, rows: Matrix, *, is_fitted: bool) -> Any:
        if isinstance(self._model, NeighborFill):
            filled = self._model.filled(rows, is_fitted)
        else:
            filled = self._model.filled(rows)
            self._warn_of_gaps(filled)
        result = self._schema.written(X, rows, filled, keeps_dtypes=self._keeps_dtypes)
        library = vars(self).get("_sklearn_output_config", {}).get("transform", "default")
        if library == "default" or frame_library(result):
            return result
        return import_module(library).DataFrame(
            dict(zip(self.get_feature_names_out(), result.T, strict=True))
        )

    def _warn_of_gaps(self, filled: np.ndarray) -> None:
        left = self._unfilled[np.isnan(filled[:, self._unfilled]).any(axis=0)].tolist()
        if left:
            names = [self._schema.labels[place] for place in left] if self._schema.labels else left
            warn_caller(
                f"the gaps of {listed(names)} stay gaps: a column of identifiers, or one without a known value, "
                "has nothing that another row could lend. Fill it yourself, or leave it out",
                UnfilledWarning,
            )
