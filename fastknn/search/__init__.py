"""The distance functions and `Index`, and the search beneath them.

One search runs through these modules, each of which imports only from those below it::

    functions.py, index.py   check the input, and state the request
    replay.py                repeats the kernel calls of a small search for new values
    single_pass.py           checks the rows in the pass that searches them
    asking.py                the steps from checked input to a result
    parts/                   cuts what is not all in memory into tiles, for threads or a cluster
    dispatch.py              runs the cheapest strategy, a slab of queries at a time
    strategies/              the ways to search: each says whether it applies and what it costs
    collectors/              keep the top k, the pairs within a radius, or a matrix
    engine.py                a kernel with its packed rows, cut into tasks
    request.py, operand.py   what is asked, and the rows that it is asked of

Threads share the work in one of two ways. With many queries, each thread takes a slab of them and does everything
for it alone. With few, or in a self-join, all threads share each step, and may serve the same query under a lock.
"""

from .asking import as_searched
from .fitting import fit_options
from .functions import (
    kneighbors,
    pairwise_distances,
    pairwise_overlap,
    pairwise_similarities,
    radius_neighbors,
)
from .index import Index
from .neighbors import Neighbors, ThinOverlapWarning, warn_if_thin
from .operand import Operand
from .parts.remote import RemoteNearest, TileRequest
from .parts.shares import Share, SharedSelfJoin
from .parts.tiles import Tile, grid, most_queries, triangle

__all__ = [
    "Index",
    "Neighbors",
    "Operand",
    "RemoteNearest",
    "Share",
    "SharedSelfJoin",
    "ThinOverlapWarning",
    "Tile",
    "TileRequest",
    "as_searched",
    "fit_options",
    "grid",
    "kneighbors",
    "most_queries",
    "pairwise_distances",
    "pairwise_overlap",
    "pairwise_similarities",
    "radius_neighbors",
    "triangle",
    "warn_if_thin",
]
