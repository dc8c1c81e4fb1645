"""Links between items: how much a liking of one item counts for each of some others."""

from dataclasses import dataclass, replace

import numpy as np

from ..data import Compressed
from ..data.compressed import transposed
from ..donors.weighting import similarities, similarity_scale
from ..kernels.scoring.best import Catalog
from ..kernels.scoring.weights import SimilarityScale
from ..metrics import Options
from ..runtime import offsets, thread_count
from ..search import Index, Neighbors
from .regression import Regressions, balanced


class Fitter:
    """Does the two long steps of a fit on this machine's threads. A cluster has its own."""

    def nearest(self, index: Index, rows: Compressed, k: int) -> Neighbors:
        """Return the k nearest others of each of the `rows`, which are those of the index."""
        return index.kneighbors(k=k)

    def solve(self, regressions: Regressions, options: Options) -> np.ndarray:
        """Return the weights of every item's members."""
        return regressions.solve(np.arange(len(regressions.sizes)), thread_count(options.n_jobs))


@dataclass(frozen=True)
class ItemLinks:
    """The weights, and the neighbours that they came from."""

    weights: Compressed
    """A row for each voting item, and a column for each item voted on."""
    neighbors: Neighbors
    standing: np.ndarray | None = None
    """Learned weights belong to the neighbours of the item voted on, and those are numbered by standing."""

    def nearness(self, voters: np.ndarray, item: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distance and the overlap of an item and each of some that vote on it."""
        owners, others = voters, np.full_like(voters, item)
        if self.standing is not None:
            owners, others = self.standing[others], self.standing[owners]
        slots = np.nonzero(self.neighbors.indices[owners] == others[:, None])[1]
        return self.neighbors.distances[owners, slots], self.neighbors.overlap[owners, slots]


def similarity_rows(neighbors: Neighbors, scale: SimilarityScale, width: int) -> Compressed:
    """Return the positive similarities as compressed rows, each with its nearest neighbour first."""
    weights = similarities(neighbors.distances, neighbors.overlap, scale)
    kept = weights > 0
    starts = offsets(kept.sum(axis=1))
    return Compressed((len(kept), width), weights[kept], starts, neighbors.indices.astype(np.int32)[kept])


def similar_links(likings: Compressed, options: Options, k: int, fitter: Fitter) -> ItemLinks:
    """Let each item vote for its k nearest, by their similarity."""
    neighbors, scale = _nearest(transposed(likings), options, k, fitter)
    return ItemLinks(similarity_rows(neighbors, scale, likings.shape[1]), neighbors)


def learned_links(
    likings: Compressed, catalog: Catalog, options: Options, k: int, ridge: float, fitter: Fitter
) -> ItemLinks:
    """Let each item's k nearest vote for it, with the weights that rebuild it best."""

    def by_item(rows: Compressed) -> Compressed:
        return transposed(replace(rows, columns=catalog.standing[rows.columns]))

    items, metric = by_item(balanced(likings)), options.definition
    # Only a metric of angles keeps its meaning when each user's likings are in a unit of their own.
    compares_angles = metric.missing_in_lists == "zero" and metric.degree == 0
    neighbors, scale = _nearest(items if compares_angles else by_item(likings), options, k, fitter)
    is_related = similarities(neighbors.distances, neighbors.overlap, scale) > 0
    regressions = Regressions(items, np.where(is_related, neighbors.indices, -1), ridge)
    weights = fitter.solve(regressions, options)
    voting = regressions.neighbor_slots()
    voters = catalog.in_order[regressions.members.view(np.int32)[voting]]
    links = transposed(Compressed((len(items),) * 2, weights[voting], offsets(regressions.sizes - 1), voters))
    return ItemLinks(replace(links, columns=catalog.in_order[links.columns]), neighbors, catalog.standing)


def _nearest(
    items: Compressed, options: Options, k: int, fitter: Fitter
) -> tuple[Neighbors, SimilarityScale]:
    index = Index.over(items, options)
    scale = similarity_scale(index, items)
    return fitter.nearest(index, items, min(k, len(items))), scale
