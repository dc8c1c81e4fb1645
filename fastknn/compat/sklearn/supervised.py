"""The classifier and the regressor: a weighted vote or mean of the neighbours' targets."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import neighbors
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets

from ...scoring.compressed import spans
from ...search.options import check_choice
from .neighbors import SearchMixin

_TALLIES_AT_ONCE = 2**22


class _Voters(NamedTuple):
    """Each query's neighbours. A slot that no row fills has the index -1 and the weight 0."""

    indices: np.ndarray  # (queries, k)
    weights: np.ndarray  # (queries, k)
    alone: np.ndarray  # (queries,): whether no slot is filled.

    def tally(self, labels: np.ndarray, n_classes: int) -> np.ndarray:
        """Return the weight behind each class, of shape (queries, classes)."""
        n_queries = len(self.indices)
        cells = labels[self.indices] + n_classes * np.arange(n_queries)[:, None]
        votes = np.bincount(cells.ravel(), self.weights.ravel(), n_queries * n_classes).reshape(n_queries, -1)
        if self.alone.any():
            votes[self.alone] = np.bincount(labels, minlength=n_classes)
        return votes

    def winners(self, labels: np.ndarray, n_classes: int) -> np.ndarray:
        """Return each query's heaviest class, the first if several tie."""
        runs = spans(len(self.indices), _TALLIES_AT_ONCE // n_classes)
        groups = (_Voters(*(field[run] for field in self)) for run in runs)
        return np.concatenate([group.tally(labels, n_classes).argmax(axis=1) for group in groups])

    def mean(self, targets: np.ndarray) -> np.ndarray:
        """Return the weighted mean of one target, of shape (queries,)."""
        totals = np.where(self.alone, 1, self.weights.sum(axis=1))
        means = (targets[self.indices] * self.weights).sum(axis=1) / totals
        if self.alone.any():
            means[self.alone] = targets.mean()
        return means


class _VotingMixin(SearchMixin):
    weights: Any

    def _fit_with_targets(self, X: Any, y: Any, numeric: bool) -> np.ndarray:
        check_weights(self.weights)
        if issparse(y):
            raise TypeError("y is sparse; pass y.toarray()")
        return self._fit_rows(X, y=y, multi_output=True, y_numeric=numeric)

    def _voters(self, X: Any) -> _Voters:
        distances, indices = self._nearest(X)
        rule = check_weights(self.weights)
        weights = np.where(indices < 0, 0.0, (rule if callable(rule) else _RULES[rule])(distances))
        alone = indices[:, 0] < 0
        if alone.any():
            warnings.warn(
                f"{np.count_nonzero(alone):,} of the {len(alone):,} queries have no defined distance to any fitted "
                "row, so all fitted rows count equally for them",
                stacklevel=3,
            )
        if not (weights.any(axis=1) | alone).all():
            raise ValueError("weights gave 0 to every neighbour of a query; let at least one count")
        return _Voters(indices, weights, alone)


class KNeighborsClassifier(_VotingMixin, neighbors.KNeighborsClassifier):
    """Classify by a vote of the nearest rows, as `sklearn.neighbors.KNeighborsClassifier` does.

    A row at an undefined distance has no vote.

    Parameters
    ----------
    weights : {"uniform", "distance"} or callable, default "uniform"
        A callable turns distances of shape (queries, n_neighbors) into weights of that shape.
    n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Index X, of shape (rows, features), with classes y of shape (rows,) or (rows, outputs)."""
        y = self._fit_with_targets(X, y, numeric=False)
        if y.shape[1:] == (1,):
            warnings.warn("y is a single column; pass y.ravel()", DataConversionWarning, stacklevel=2)
        check_classification_targets(y)
        self._outputs = [np.unique(column, return_inverse=True) for column in y.reshape(len(y), -1).T]
        self.outputs_2d_ = len(self._outputs) > 1
        self.classes_ = [classes for classes, _ in self._outputs] if self.outputs_2d_ else self._outputs[0][0]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return classes of shape (queries,) or (queries, outputs). X=None asks of each fitted row, left out."""
        voters = self._voters(X)
        columns = [classes[voters.winners(labels, len(classes))] for classes, labels in self._outputs]
        return np.column_stack(columns) if self.outputs_2d_ else columns[0]

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote, of shape (queries, classes); a list for several outputs."""
        voters = self._voters(X)
        tallies = [voters.tally(labels, len(classes)) for classes, labels in self._outputs]
        for votes in tallies:
            votes /= votes.sum(axis=1, keepdims=True)
        return tallies if self.outputs_2d_ else tallies[0]


class KNeighborsRegressor(_VotingMixin, neighbors.KNeighborsRegressor):
    """Predict the mean target of the nearest rows, as `sklearn.neighbors.KNeighborsRegressor` does.

    A row at an undefined distance does not count.

    Parameters
    ----------
    n_neighbors, weights, algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `KNeighborsClassifier`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Index X, of shape (rows, features), with targets y of shape (rows,) or (rows, outputs)."""
        self._targets = np.array(self._fit_with_targets(X, y, numeric=True))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return targets of shape (queries,) or (queries, outputs). X=None asks of each fitted row, left out."""
        voters, targets = self._voters(X), self._targets
        means = np.column_stack([voters.mean(column) for column in targets.reshape(len(targets), -1).T])
        if targets.dtype.kind == "f" and self.weights in (None, "uniform"):
            means = means.astype(targets.dtype, copy=False)
        return means.reshape(-1, *targets.shape[1:])


def check_weights(weights: Any) -> Any:
    """Return "uniform", "distance" or the callable."""
    if callable(weights):
        return weights
    return check_choice("uniform" if weights is None else weights, "weights", tuple(_RULES))


def _inverse(distances: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    exact = np.isinf(weights)
    return np.where(exact.any(axis=1, keepdims=True), exact, weights)


_RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "uniform": lambda distances: np.ones(distances.shape),
    "distance": _inverse,
}
