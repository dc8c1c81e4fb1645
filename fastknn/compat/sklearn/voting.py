"""The classifier's and the regressor's predictions: a weighted vote or mean of the neighbours' targets."""

import warnings
from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from ...metrics import check_options
from ...runtime import spans, tuning
from ..metrics import MASKED, is_masked
from ..routing import HandOver
from .preparations import Preparations
from .search import SearchMixin

_FEWEST_SCRAMBLED = 2000
"""A smaller table gives exactly the original's answers, as the small sets in its examples should."""
_STRETCHES = 16
_DRIFT = 4
"""In a shuffled table, the means of its stretches vary this much more than expected once in millions."""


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
        runs = spans(len(self.indices), tuning.TALLIES_AT_ONCE // n_classes)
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
    def _fit_own(self, X: Any, y: Any) -> None:
        from ...donors.weighting import check_weights

        super()._fit_own(X, y)
        if isinstance(self.weights, str):
            check_weights(self.weights, check_options(metric=MASKED[self.metric]))

    def _vote(self, method: str, X: Any, count: Callable[[_Voters], Any]) -> Any:
        original = getattr(super(), method)
        if getattr(self.kneighbors, "__func__", None) is not SearchMixin.kneighbors:
            return original(X)  # The caller's own search must choose the voters.

        def with_original_search() -> Any:
            if not hasattr(self, "_prepared"):
                return original(X)
            if self._prepared.get("biased", self._is_biased_by_order):
                (shuffled, order), twin = self._prepared.get("shuffled", self._shuffled), copy(self)
                twin.__dict__.update(shuffled)
                found = getattr(twin, method)(X)
                if X is not None:
                    return found
                places = np.argsort(order)
                return [part[places] for part in found] if isinstance(found, list) else found[places]
            if not is_masked(self.metric):
                return original(X)
            distances, indices = self.kneighbors(X)
            return count(self._voters(distances, np.where(np.isnan(distances), -1, indices)))

        def ours() -> Any:
            return count(self._voters(*self._nearest(X, None, scrambled=True)))

        return self._route(method, X, ours, with_original_search)

    def _is_biased_by_order(self) -> bool:
        """Tell whether the original, whose earlier rows win ties, would lean towards the top of the table."""
        y = self._y
        if self.n_samples_fit_ < _FEWEST_SCRAMBLED or self.metric == "precomputed":
            return False
        if not isinstance(y, np.ndarray) or y.dtype.kind not in "biuf":
            return False
        length = len(y) // _STRETCHES
        stretches = y[: length * _STRETCHES].reshape(_STRETCHES, length, -1)
        drift = length * stretches.mean(axis=1).var(axis=0, ddof=1)
        return bool((drift > _DRIFT * y.var(axis=0)).any()) and self._is_coarse()

    def _shuffled(self) -> tuple[dict[str, Any], np.ndarray]:
        """Return the fitted attributes for the rows in a fixed random order, and that order."""
        order, tree = np.random.default_rng(0).permutation(self.n_samples_fit_), None
        rows = (self._fit_X if self._tree is None else np.asarray(self._fit_X))[order]
        if self._tree is not None:
            tree = type(self._tree)(
                rows, self.leaf_size, self.effective_metric_, **self.effective_metric_params_
            )
        prepared = Preparations()
        prepared.get("biased", lambda: False)
        return {"_fit_X": rows, "_y": self._y[order], "_tree": tree, "_prepared": prepared}, order

    def _voters(self, distances: np.ndarray, indices: np.ndarray) -> _Voters:
        alone = indices[:, 0] < 0
        if not callable(self.weights):
            rule = _inverse(distances) if self.weights == "distance" else 1.0
            weights = np.where(indices < 0, 0.0, rule)
        elif is_masked(self.metric):
            weights = called_weights(self.weights, distances, np.where(alone, 0, distances.shape[1]))
        else:
            found = self.weights(distances)
            weights = np.ones(distances.shape) if found is None else np.asarray(found, float)
            if weights.shape != distances.shape or not ((weights >= 0) & (weights < np.inf)).all():
                raise HandOver("some weights are negative or not finite")
        if alone.any():
            warnings.warn(
                f"{np.count_nonzero(alone):,} of the {len(alone):,} queries have no defined distance to any fitted "
                "row, so all fitted rows count equally for them",
                stacklevel=7,
            )
        if not (weights.any(axis=1) | alone).all():
            raise ValueError("weights gave 0 to every neighbour of a query; let at least one count")
        return _Voters(indices, weights, alone)


class ClassifyingMixin(_VotingMixin):
    def predict(self, X: Any) -> np.ndarray:
        """Return classes of shape (queries,) or (queries, outputs). X=None asks of each fitted row, left out."""

        def count(voters: _Voters) -> np.ndarray:
            columns = [classes[voters.winners(labels, len(classes))] for classes, labels in self._outputs()]
            return np.column_stack(columns) if self.outputs_2d_ else columns[0]

        return self._vote("predict", X, count)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote, of shape (queries, classes); a list for several outputs."""

        def count(voters: _Voters) -> Any:
            tallies = [voters.tally(labels, len(classes)) for classes, labels in self._outputs()]
            for votes in tallies:
                votes /= votes.sum(axis=1, keepdims=True)
            return tallies if self.outputs_2d_ else tallies[0]

        return self._vote("predict_proba", X, count)

    def _outputs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return (
            list(zip(self.classes_, self._y.T, strict=True))
            if self.outputs_2d_
            else [(self.classes_, self._y)]
        )


class RegressingMixin(_VotingMixin):
    def predict(self, X: Any) -> np.ndarray:
        """Return targets of shape (queries,) or (queries, outputs). X=None asks of each fitted row, left out."""

        def count(voters: _Voters) -> np.ndarray:
            targets = self._y
            if issparse(targets):
                raise TypeError("y is sparse; pass y.toarray()")
            if targets.dtype.kind not in "biuf" and not is_masked(self.metric):
                raise HandOver("the targets are not plain numbers")
            columns = targets.reshape(len(targets), -1).T
            means = np.column_stack([voters.mean(column) for column in columns]).astype(
                np.float64, copy=False
            )
            if targets.dtype.kind == "f" and self.weights in (None, "uniform"):
                means = means.astype(targets.dtype, copy=False)
            return means.reshape(-1, *targets.shape[1:])

        return self._vote("predict", X, count)


def called_weights(
    function: Callable[[np.ndarray], Any], distances: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """Return a caller's weights for the first `widths[row]` distances of each row, which end with any NaN."""
    weights, defined = np.zeros(distances.shape), ~np.isnan(distances)

    def weigh(lengths: np.ndarray) -> None:
        for length in np.unique(lengths[lengths > 0]):
            rows = lengths == length
            found = function(distances[rows, :length])
            weights[rows, :length] = 1 if found is None else found

    weigh(widths)
    # One NaN spoils a whole row for a function that takes the row's mean, so ask again without it.
    weigh(np.where((np.isnan(weights) & defined).any(axis=1) & ~defined[:, -1], defined.sum(axis=1), 0))
    return np.where(defined & ~np.isnan(weights), weights, 0.0)


def _inverse(distances: np.ndarray) -> np.ndarray:
    # In NumPy, as it also weighs what the original found, where no kernel has been loaded.
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    exact = np.isinf(weights)
    return np.where(exact.any(axis=1, keepdims=True), exact, weights)
