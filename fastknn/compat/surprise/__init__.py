"""Drop-ins for Surprise's four neighbour algorithms, and the rest of Surprise as it is.

They keep no matrix of all similarities, and compute those that a prediction needs::

    algorithms   the public classes, and which way their calls go
    donors       the ratings on the kernels, with Surprise's similarities
    trainset     a `Trainset` as arrays, and its baselines
"""

from typing import TYPE_CHECKING, Any

from ...requirements import require
from ..patching import public_name

require("surprise", extra="surprise")

import surprise  # noqa: E402 - only once it is known to be there

if TYPE_CHECKING:
    from .algorithms import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore

__all__ = list(surprise.__all__)


def __getattr__(name: str) -> Any:
    return public_name(name, __name__, "surprise")
