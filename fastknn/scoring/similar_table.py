"""Each item's most similar items, kept from a recommender's fit so that a request needs no search."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data import Compressed
from ..data.compressed import entry_rows, in_slot_blocks, take_rows
from ..data.table import Table
from ..runtime import offsets
from ..search import Neighbors
from .similar import SHRINKAGE_WITH_ZEROS

# All of a fit's 100 neighbours would make a saved model nearly a third larger.
MOST_KEPT = 50
# What the first shared rater counts for, since one person's taste may be chance.
_FIRST_RATER = 0.1


@dataclass(frozen=True, eq=False)
class SimilarTable:
    """Row i of `similarities` has item i's neighbours as its columns, the most similar first."""

    similarities: Compressed
    overlap: np.ndarray
    """Along those values: how many users rated both items."""

    @staticmethod
    def of(
        neighbors: Neighbors, similarities: np.ndarray, items: np.ndarray, shrinks: bool, n_threads: int
    ) -> "SimilarTable":
        """Keep the best of a search's neighbours. `items` has the position of each of the search's rows."""
        shape = len(items), min(similarities.shape[1], MOST_KEPT)
        best, lengths = np.empty(shape, np.float32), np.empty(len(items), np.int64)
        columns: np.ndarray = np.empty(shape, position_dtype(len(items)))
        overlap = np.empty(shape, np.min_scalar_type(neighbors.overlap.max()))

        def choose(span: slice) -> None:
            values, shared = similarities[span].astype(np.float32), neighbors.overlap[span]
            if shrinks:
                evidence = np.maximum(shared.astype(np.float32) - (1 - _FIRST_RATER), 0)
                values *= evidence / (evidence + SHRINKAGE_WITH_ZEROS)
            # The bits of positive floats sort as their values do. With the slot below them, no argsort is needed.
            slots = np.arange(values.size).reshape(values.shape)
            keys = np.sort(slots - (values.view(np.int32).astype(np.int64) << 32), axis=1)
            slots, rows = keys[:, : shape[1]] & (2**32 - 1), items[span]
            best[rows], overlap[rows] = values.take(slots), shared.take(slots)
            lengths[rows] = np.minimum(np.count_nonzero(values > 0, axis=1), shape[1])
            columns[rows] = items.take(neighbors.indices[span].take(slots))

        in_slot_blocks(choose, similarities.shape, n_threads)
        # Three digits are enough for a number that is only shown, once the order is fixed.
        starts, dtype = offsets(lengths), np.float16 if best[:, 0].max() <= 1 else np.float32
        kept = [np.empty(starts[-1], each) for each in (dtype, columns.dtype, overlap.dtype)]

        def keep(span: slice) -> None:
            is_kept = best[span] > 0
            for target, source in zip(kept, (best, columns, overlap), strict=True):
                target[starts[span.start] : starts[span.stop]] = source[span][is_kept]

        in_slot_blocks(keep, shape, n_threads)
        return SimilarTable(Compressed((len(items),) * 2, kept[0], starts, kept[1]), kept[2])

    def with_items(self, n_items: int) -> Self:
        """Return the table of a longer catalogue, whose new items have no neighbours."""
        return replace(self, similarities=padded_square(self.similarities, n_items))

    def lists(self, labels: np.ndarray, items: np.ndarray, n: int, allowed: np.ndarray | None) -> Table:
        """Return the first n allowed neighbours of the items at some positions."""
        table = self.similarities
        rows = take_rows(table, items)
        owners = entry_rows(rows)
        entries = np.arange(len(owners)) + (table.starts[items] - rows.starts[:-1])[owners]
        if allowed is not None:
            kept = allowed.take(rows.columns)
            owners, entries = owners[kept], entries[kept]
        ranks = np.arange(1, len(owners) + 1) - owners.searchsorted(owners)
        kept = ranks <= n
        entries = entries[kept]
        return Table(
            item=labels[items[owners[kept]]],
            rank=ranks[kept],
            neighbor=labels.take(table.columns[entries]),
            similarity=table.values[entries].astype(np.float64),
            overlap=self.overlap[entries].astype(np.int64),
        )


def position_dtype(count: int) -> type:
    """Return the type for positions among so many items. With 16 bits, a model is a quarter smaller."""
    return np.uint16 if count <= 2**16 else np.uint32


def padded_square(square: Compressed, side: int) -> Compressed:
    """Return a square matrix with more rows and columns, which are empty."""
    return replace(square, shape=(side, side), starts=np.pad(square.starts, (0, side - len(square)), "edge"))
