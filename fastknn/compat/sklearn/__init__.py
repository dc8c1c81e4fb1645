"""Drop-ins for scikit-learn's neighbours, imputers and pairwise metrics, and the rest of those as it is.

The estimators are subclasses that are fitted as the originals are, and replace only the calls that search::

    neighbors, imputer, pairwise   the public names
    voting                         the predictions of the classifier and the regressor
    search                         fitting, `kneighbors` and `radius_neighbors`, and which way those calls go
    searcher                       the fitted rows on the kernels
    base                           what every estimator shares
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ...requirements import require
from ..patching import public_name

require("sklearn", extra="sklearn")

if TYPE_CHECKING:
    from .imputer import *  # noqa: F403
    from .neighbors import *  # noqa: F403
    from .pairwise import *  # noqa: F403

_MODULES = ("sklearn.neighbors", "sklearn.impute", "sklearn.metrics.pairwise", "sklearn.metrics")


def __getattr__(name: str) -> Any:
    # Not at import: the patch loads each module of drop-ins while scikit-learn is still importing the others.
    if name == "__all__":
        estimators = [public for module in _MODULES[:2] for public in import_module(module).__all__]
        return sorted([*estimators, "cosine_similarity", "nan_euclidean_distances", "pairwise_distances"])
    return public_name(name, __name__, *_MODULES)
