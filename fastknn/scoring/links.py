"""Links between items: how much a liking of one item counts for each of some others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import in_slot_blocks, mapped_entries, transposed
from ..donors.weighting import similarities, similarity_scale
from ..metrics import Options
from ..runtime import offsets, progress_bar, thread_count
from ..search import Index, Neighbors
from .popularity import Popularity
from .regression import Regressions, balanced
from .similar_table import SimilarTable, padded_square, position_dtype


class Fitter:
    """Does the two long steps of a fit on this machine's threads. A cluster has its own."""

    def nearest(self, index: Index, rows: Compressed, k: int) -> Neighbors:
        """Return the k nearest others of each of the `rows`, which are those of the index."""
        return index.kneighbors(k=k)

    def solve(self, regressions: Regressions, options: Options) -> np.ndarray:
        """Return the weights of every item's members."""
        with progress_bar(1, options.progress, "Weights") as advance:
            return regressions.solve(np.arange(len(regressions.sizes)), thread_count(options.n_jobs), advance)


class ItemLinks(NamedTuple):
    """All that a fit by item learns."""

    weights: Compressed
    """A row for each voting item, and a column for each item voted on. The columns have a `position_dtype`."""
    similar: SimilarTable

    def with_items(self, n_items: int) -> "ItemLinks":
        """Return the links of a longer catalogue, whose new items have none."""
        return ItemLinks(padded_square(self.weights, n_items), self.similar.with_items(n_items))


def positive_rows(weights: np.ndarray, columns: np.ndarray, width: int) -> Compressed:
    """Return the positive ones of some neighbours' weights as compressed rows, in the neighbours' order."""
    kept = weights > 0
    starts = offsets(kept.sum(axis=1))
    return Compressed((len(kept), width), weights[kept], starts, columns.astype(np.int32)[kept])


def similar_links(likings: Compressed, options: Options, k: int, fitter: Fitter) -> ItemLinks:
    """Let each item vote for its k nearest, by their similarity."""
    n_items, items = likings.shape[1], transposed(likings, thread_count(options.n_jobs))
    neighbors, weights, similar = _nearest(items, np.arange(n_items), options, k, fitter)
    return ItemLinks(_narrowed(positive_rows(weights, neighbors, n_items)), similar)


def learned_links(likings: Compressed, options: Options, k: int, ridge: float, fitter: Fitter) -> ItemLinks:
    """Let each item's k nearest vote for it, with the weights that rebuild it best."""
    n_threads = thread_count(options.n_jobs)
    # The regressions want the most rated item first, which also makes it win a tie in the search.
    ranks, order, _ = Popularity.of(likings, n_threads=n_threads).catalog()

    def by_item(matrix: Compressed) -> Compressed:
        columns = mapped_entries(lambda _, rows: ranks.take(rows.columns), matrix, np.int32, n_threads)
        return transposed(replace(matrix, columns=columns), n_threads)

    items = by_item(balanced(likings, n_threads))
    # Other metrics would lose their meaning when each user's likings are in a unit of their own.
    compared = items if options.definition.is_normalized else by_item(likings)
    del likings
    neighbors, related, similar = _nearest(compared, order, options, k, fitter)
    del compared, related
    regressions = Regressions(items, neighbors, ridge, n_threads)
    del neighbors  # They take more memory than the weights.
    voters = regressions.voters(fitter.solve(regressions, options), ranks, order, n_threads)
    return ItemLinks(_narrowed(transposed(voters, n_threads)), similar)


def _narrowed(rows: Compressed) -> Compressed:
    return replace(rows, columns=rows.columns.astype(position_dtype(len(rows))))


def _nearest(
    rows: Compressed, items: np.ndarray, options: Options, k: int, fitter: Fitter
) -> tuple[np.ndarray, np.ndarray, SimilarTable]:
    """Return the nearest rows, their similarities, and the table of similar items. Row r is the item `items[r]`.

    A row that is not similar at all is given as -1.
    """
    index, n_threads = Index.over(rows, options), thread_count(options.n_jobs)
    scale = similarity_scale(index, rows)
    neighbors = fitter.nearest(index, rows, min(k, len(rows)))
    del index  # Its packed rows are as large as the ratings.
    values = np.empty(neighbors.indices.shape)

    def weigh(span: slice) -> None:
        values[span] = similarities(neighbors.distances[span], neighbors.overlap[span], scale)
        np.putmask(neighbors.indices[span], values[span] <= 0, -1)

    in_slot_blocks(weigh, values.shape, n_threads)
    table = SimilarTable.of(neighbors, values, items, not options.shrinkage, n_threads)
    return neighbors.indices, values, table
