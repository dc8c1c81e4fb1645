"""Look-alikes of Surprise's four neighbour algorithms, which hold no matrix of all similarities."""

from ..extras import require_peer

require_peer("surprise")

from .algorithms import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore  # noqa: E402

__all__ = ["KNNBaseline", "KNNBasic", "KNNWithMeans", "KNNWithZScore"]
