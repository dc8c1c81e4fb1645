"""Look-alikes of scikit-learn's neighbour estimators, `KNNImputer` and `nan_euclidean_distances`.

The estimators inherit their arguments and conventions from the originals, and replace all that computes.
"""

from ..extras import require_peer

require_peer("sklearn")

from .imputer import KNNImputer, nan_euclidean_distances  # noqa: E402
from .neighbors import KNeighborsTransformer, NearestNeighbors  # noqa: E402
from .supervised import KNeighborsClassifier, KNeighborsRegressor  # noqa: E402

__all__ = [
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "nan_euclidean_distances",
]
