"""fastknn's definitions in plain NumPy: slow, short, and independent of the rest of the package."""

from .blend import blend
from .distances import (
    kneighbors,
    pairwise_distances,
    pairwise_overlap,
    pairwise_similarities,
    radius_neighbors,
)
from .item_vote import vote
from .scoring import ages, impute, learned_weights, likings, predict, recommend, scores, trends

__all__ = [
    "ages",
    "blend",
    "impute",
    "kneighbors",
    "learned_weights",
    "likings",
    "pairwise_distances",
    "pairwise_overlap",
    "pairwise_similarities",
    "predict",
    "radius_neighbors",
    "recommend",
    "scores",
    "trends",
    "vote",
]
