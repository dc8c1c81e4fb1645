"""The distance functions and `Index`, and the loop over tiles beneath them."""

from .functions import (
    kneighbors,
    pairwise_distances,
    pairwise_overlap,
    pairwise_similarities,
    radius_neighbors,
)
from .index import Index, as_searched
from .neighbors import Neighbors, ThinOverlapWarning, unfilled, warn_if_thin
from .operand import Operand
from .plans.base import Search
from .settling import settled
from .tiles.loop import Calls, Request, run_tiles
from .tiles.nearest import Nearest
from .tiles.schedule import Tile, grid, most_queries, triangle

__all__ = [
    "Calls",
    "Index",
    "Nearest",
    "Neighbors",
    "Operand",
    "Request",
    "Search",
    "ThinOverlapWarning",
    "Tile",
    "as_searched",
    "grid",
    "kneighbors",
    "most_queries",
    "pairwise_distances",
    "pairwise_overlap",
    "pairwise_similarities",
    "radius_neighbors",
    "run_tiles",
    "settled",
    "triangle",
    "unfilled",
    "warn_if_thin",
]
