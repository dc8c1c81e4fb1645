"""What every drop-in estimator shares, and the settings of scikit-learn that the drop-ins know."""

import warnings
from collections.abc import Callable
from copy import copy
from inspect import signature
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import sklearn

from ..metrics import is_masked
from ..routing import HandOver, overrides

if TYPE_CHECKING:
    # The mixins go before a scikit-learn estimator, which brings the arguments and the fitted attributes.
    Estimator = Any
else:
    Estimator = object

Prepared = TypeVar("Prepared")

_SEARCHING = {"n_neighbors", "radius", "algorithm", "leaf_size", "metric", "p", "metric_params", "n_jobs"}
_IMPUTING = {"missing_values", "copy", "add_indicator", "keep_empty_features"}
KNOWN_PARAMETERS = {"weights", "mode", "contamination", "novelty", *_SEARCHING, *_IMPUTING}
# These change no distance. Any other setting must have its default.
_OF_OUTPUT = {
    "display",
    "print_changed_only",
    "transform_output",
    "sparse_interface",
    "enable_metadata_routing",
}
_OF_SPEED = {
    "working_memory",
    "pairwise_dist_chunk_size",
    "enable_cython_pairwise_dist",
    "skip_parameter_validation",
}
# The patch imports this before a program can change a setting.
_DEFAULTS = sklearn.get_config() | {"assume_finite": False, "array_api_dispatch": False}


def check_configuration() -> None:
    for setting, value in sklearn.get_config().items():
        if value != _DEFAULTS[setting] and setting not in _OF_OUTPUT | _OF_SPEED:
            raise HandOver(f"{setting} is set")


class DropInMixin(Estimator):
    """Takes the `nan_*` metrics, and pickles as the original does.

    The drop-ins add no private method, and put "fastknn" in each attribute's name, so that none meets a subclass's.
    """

    _fastknn_indexes: dict[Any, Any] | None = None
    """Kept between calls only for the metrics that the original lacks, whose rows nobody else can change."""

    def _validate_params(self) -> None:
        stand_in = self
        if is_masked(self.metric):
            stand_in = copy(self)
            stand_in.metric = "nan_euclidean"
        super(DropInMixin, stand_in)._validate_params()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self._fastknn_indexes:
            state["_fastknn_indexes"] = {}
        # scikit-learn records its version only for its own classes.
        if type(self).__module__.startswith("fastknn."):
            state["_sklearn_version"] = sklearn.__version__
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved_by = state.pop("_sklearn_version", sklearn.__version__)
        if saved_by != sklearn.__version__:
            changed = sklearn.exceptions.InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=saved_by,
            )
            warnings.warn(changed, stacklevel=2)
        super().__setstate__(state)


def check_estimator(model: Any, *path: str) -> None:
    """Hand over unless the methods on the call's path, the parameters and the settings are known."""
    if overrides(model, *path):
        raise HandOver("the program has its own version of a method")
    for name, parameter in signature(super(DropInMixin, model).__init__).parameters.items():
        if name not in KNOWN_PARAMETERS and getattr(model, name, parameter.default) != parameter.default:
            raise HandOver(f"fastknn does not know the parameter {name}")
    check_configuration()


def kept_index(model: Any, key: Any, make: Callable[[], Prepared]) -> Prepared:
    """Return what `make` returns, which is kept if the model keeps its indexes."""
    # No lock: two threads may both prepare, and get equal results.
    kept = {} if model._fastknn_indexes is None else model._fastknn_indexes
    if key not in kept:
        kept[key] = make()
    return kept[key]


def called_weights(function: Callable[[np.ndarray], Any], distances: np.ndarray) -> np.ndarray:
    """Return the program's weights for rows of distances that end with any NaN, and 0 for each NaN."""
    weights, defined = np.zeros(distances.shape), ~np.isnan(distances)

    def weigh(lengths: np.ndarray) -> None:
        for length in np.unique(lengths[lengths > 0]):
            rows = lengths == length
            found = function(distances[rows, :length])
            weights[rows, :length] = 1 if found is None else found

    weigh(np.where(defined[:, 0], distances.shape[1], 0))
    # One NaN spoils a whole row for a function that takes the row's mean, so ask again without it.
    weigh(np.where((np.isnan(weights) & defined).any(axis=1) & ~defined[:, -1], defined.sum(axis=1), 0))
    return np.where(defined & ~np.isnan(weights), weights, 0.0)
