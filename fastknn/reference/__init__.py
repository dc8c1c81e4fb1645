"""fastknn's definitions in plain NumPy: slow, short, and independent of the rest of the package."""

from .distances import (
    kneighbors,
    pairwise_distances,
    pairwise_overlap,
    pairwise_similarities,
    radius_neighbors,
)

__all__ = [
    "kneighbors",
    "pairwise_distances",
    "pairwise_overlap",
    "pairwise_similarities",
    "radius_neighbors",
]
