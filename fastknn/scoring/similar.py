"""Labelled lists of the most similar users or items."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..search.index import Index
from ..search.matrix import Matrix
from ..search.neighbors import Neighbors
from ..search.options import check_choice, check_count, check_options
from .compressed import spans, take_rows, transposed
from .labels import as_labels
from .model import check_comparable, with_defaults
from .ratings import as_ratings
from .table import ROWS_PER_BLOCK, Table

# Finding every row's neighbours at once measures each pair once and not twice, but must hold them all.
SLOTS_AT_ONCE = 2**23


def similar_items(
    ratings: Any, items: Any = None, *, k: int = 10, metric: str = "pearson", **options: Any
) -> Table:
    """List the k nearest other items for some items, or for all.

    Parameters
    ----------
    ratings : Ratings, or anything that `Ratings.from_matrix` takes
    items : label or sequence of labels, optional
        An unknown one is an error.
    k : int
    metric : str
    **options
        As for `kneighbors`, but `missing` defaults to "zero" for cosine, `min_overlap` to 1, and
        `shrinkage` to 50 where values are skipped and the metric allows it.

    Returns
    -------
    Table
        Columns item, rank, neighbor, distance and overlap. An item with fewer than k defined
        distances has fewer rows.
    """
    return Table.concatenate(similar_blocks(ratings, items, by="item", k=k, metric=metric, **options))


def similar_users(
    ratings: Any, users: Any = None, *, k: int = 10, metric: str = "pearson", **options: Any
) -> Table:
    """List the k nearest other users, as `similar_items` does for items.

    Returns
    -------
    Table
        Columns user, rank, neighbor, distance and overlap.
    """
    return Table.concatenate(similar_blocks(ratings, users, by="user", k=k, metric=metric, **options))


def similar_blocks(
    ratings: Any,
    labels: Any = None,
    *,
    by: str,
    k: int = 10,
    metric: str = "pearson",
    block_rows: int = ROWS_PER_BLOCK,
    **options: Any,
) -> Iterator[Table]:
    """Return the rows of `similar_users` or `similar_items` in tables of about `block_rows` rows."""
    return SimilarRows(ratings, by=by, k=k, metric=metric, **options).blocks(labels, block_rows=block_rows)


class SimilarRows:
    """Users or items, indexed once for any number of lists. It pickles."""

    def __init__(
        self, ratings: Any, *, by: str, k: int = 10, metric: str = "pearson", **options: Any
    ) -> None:
        self.by, self.k = check_choice(by, "by", ("user", "item")), check_count(k, "k")
        options = with_defaults({"metric": metric, **options}, zero_for_cosine=True)
        if options.get("missing") == "zero":
            options.setdefault("min_overlap", 1)
        ratings = as_ratings(ratings)
        check_comparable(ratings, check_options(**options))
        self.lookup = ratings.user_lookup if by == "user" else ratings.item_lookup
        self.rows = ratings.rows if by == "user" else transposed(ratings.rows)
        self.index = Index(self.rows, **options)

    def blocks(self, labels: Any = None, *, block_rows: int = ROWS_PER_BLOCK) -> Iterator[Table]:
        """Return the lists for some labels, or for all, in tables of about `block_rows` rows."""
        known = self.lookup.labels
        asked = (
            np.arange(len(known)) if labels is None else self.lookup.require(as_labels(labels, f"{self.by}s"))
        )
        size = check_count(block_rows, "block_rows") // min(self.k, len(known))
        blocks = neighbor_blocks(self.index, self.rows, asked, self.k, size)
        return (self._table(asked[span], neighbors) for span, neighbors in blocks)

    def _table(self, asked: np.ndarray, neighbors: Neighbors) -> Table:
        found = neighbors.indices >= 0
        rows, slots = np.nonzero(found)
        return Table(
            {self.by: self.lookup.labels[asked[rows]]},
            rank=slots + 1,
            neighbor=self.lookup.labels[neighbors.indices[found]],
            distance=neighbors.distances[found],
            overlap=neighbors.overlap[found],
        )


def neighbor_blocks(
    index: Index, rows: Matrix, asked: np.ndarray, k: int, size: int
) -> Iterator[tuple[slice, Neighbors]]:
    """Yield the nearest other rows for `size` of the asked rows at a time. Row -1 stands for an empty one."""
    k = min(k, len(rows))
    everyone = len(asked) == len(rows) and np.array_equal(asked, np.arange(len(rows)))
    whole = index.kneighbors(k=k) if everyone and len(rows) * k <= SLOTS_AT_ONCE else None
    for span in spans(len(asked), size):
        if whole is None:
            yield span, index.kneighbors(take_rows(rows, asked[span]), k=k, exclude=asked[span])
        else:
            yield span, Neighbors(*(field[span] for field in whole))
