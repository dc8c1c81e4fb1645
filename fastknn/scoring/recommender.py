"""Rank the items that a user has not rated."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np

from ..kernels.scoring.votes import Catalog
from ..search.index import Index
from ..search.matrix import Matrix, offsets
from ..search.memory import require_memory
from ..search.neighbors import Neighbors
from ..search.options import check_count
from .compressed import entry_rows, parts, spans, take_rows, transposed
from .labels import as_labels
from .model import Model, warn_unknown, with_defaults
from .ranking import catalog_of, rank, restricted
from .similar import neighbor_blocks
from .table import BYTES_PER_ROW, ROWS_PER_BLOCK, Table
from .weighting import similarities, similarity_scale


class Recommender(Model):
    """Score items by the votes of similar users, or of the items that a user rated.

    An item's score is ``Σ similarity × (rating − neutral)`` over the user's k nearest users with positive
    similarity. With ``by="item"``, each item that the user rated votes that way for its k nearest items.

    Parameters
    ----------
    by : {"user", "item"}
        What is compared. Items are compared during `fit`, and users when a list is asked for.
    k : int
    metric : str
    neutral : float, optional
        The rating that counts neither for nor against an item. By default half the highest rating, or 0
        if any is negative or fewer than a quarter reach that half, as with play counts.
    **options
        As for `kneighbors`, but `missing` defaults to "zero" for cosine, and `shrinkage` to 50 where
        values are skipped and the metric allows it.

    Attributes
    ----------
    ratings_ : Ratings
        What the model was fitted on.
    neutral_ : float
        The value of `neutral` in use.
    """

    def __init__(
        self,
        by: str = "user",
        k: int = 40,
        metric: str = "cosine",
        *,
        neutral: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(by, k, with_defaults({"metric": metric, **options}, zero_for_cosine=True))
        if neutral is not None and not (isinstance(neutral, Real) and math.isfinite(neutral)):
            raise ValueError(f"neutral must be a finite number or None, not {neutral!r}")
        self.neutral = neutral

    def fit(self, ratings: Any) -> Self:
        """Learn from a `Ratings`, or from anything that `Ratings.from_matrix` takes."""
        ratings = self._accept(ratings)
        self.neutral_ = _usual_neutral(ratings.rows.values) if self.neutral is None else float(self.neutral)
        self._liking = self._above_neutral(ratings.rows)
        rows = self._liking if self.by == "user" else transposed(self._liking)
        index = Index(rows, **self._index_options(needs_similarity=True))
        self._scale = similarity_scale(index, rows)
        if self.by == "user":
            self._index = index
        else:
            self._item_neighbors = index.kneighbors(k=min(self.k, len(rows)))
            self._item_links = self._links(self._item_neighbors, len(rows))
        self._catalog = catalog_of(ratings.rows)
        self.ratings_ = ratings
        return self

    def recommend(
        self, users: Any = None, *, n: int = 10, candidates: Any = None, exclude: Any = None
    ) -> Table:
        """List the n best items that each user has not rated.

        Ties go to the more rated item. An item without votes scores 0, so the most rated items fill
        a short list, or that of an unknown user, ahead of any that the neighbours dislike.

        Parameters
        ----------
        users : label or sequence of labels, optional
            By default all.
        n : int
        candidates, exclude : label or sequence of labels, optional
            List only these items, and never those.

        Returns
        -------
        Table
            Columns user, rank (from 1), item, score and n_neighbors (how many voted on the item).
        """
        labels, positions = self._users(users)
        n, catalog = check_count(n, "n"), self._allowed(candidates, exclude)
        rows = len(labels) * min(n, len(catalog.in_order))
        require_memory(rows * BYTES_PER_ROW, "the table of recommendations", "use recommend_blocks")
        return Table.concatenate(self._blocks(labels, positions, n, catalog, ROWS_PER_BLOCK))

    def recommend_blocks(
        self,
        users: Any = None,
        *,
        n: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        block_rows: int = ROWS_PER_BLOCK,
    ) -> Iterator[Table]:
        """Return the rows of `recommend` in tables of whole users, with at most about `block_rows` rows."""
        n, block_rows = check_count(n, "n"), check_count(block_rows, "block_rows")
        return self._blocks(*self._users(users), n, self._allowed(candidates, exclude), block_rows)

    def recommend_for(
        self, ratings: Any, *, n: int = 10, candidates: Any = None, exclude: Any = None
    ) -> Table:
        """Do as `recommend` for people that the model was not fitted on.

        Parameters
        ----------
        ratings : dict from item to rating, or Ratings
            One person, who is labelled "new", or many. Unknown items are ignored with a warning.
        """
        n, catalog = check_count(n, "n"), self._allowed(candidates, exclude)
        names, rated = self._new_people(ratings)

        def block(span: slice) -> Table:
            liking = self._above_neutral(rated.slice(span.start, span.stop))
            k = min(self.k, len(self._liking))
            neighbors = self._index.kneighbors(liking, k=k) if self.by == "user" else None
            return self._table(names[span], liking, neighbors, n, catalog)

        return Table.concatenate(map(block, spans(len(names), self._people_per_block(n, ROWS_PER_BLOCK))))

    def explain(self, user: Any, item: Any) -> Table:
        """List the votes behind one score, nearest first. Σ weight × (rating − neutral_) is the score.

        Returns
        -------
        Table
            Columns neighbor, distance, overlap, weight and rating: the neighbouring user's rating of
            the item, or the user's rating of the neighbouring item.
        """
        (row, (column,)), ratings = self._pair(user, item), self._ratings
        if self.by == "user":
            _, neighbors = next(neighbor_blocks(self._index, self._liking, row, self.k, 1))
            distances, voters, overlap = (field[0] for field in neighbors)
            rated = take_rows(ratings.rows, voters)
            entries = np.flatnonzero(rated.columns == column)
            slots = entry_rows(rated)[entries]
            labels, distances, overlap = ratings.users[voters[slots]], distances[slots], overlap[slots]
        else:
            rated = take_rows(ratings.rows, row)
            voters = parts(rated)[1]
            distances, linked, overlap = (field[voters] for field in self._item_neighbors)
            entries, slots = np.nonzero(linked == column)
            labels = ratings.items[voters[entries]]
            distances, overlap = distances[entries, slots], overlap[entries, slots]
        weights = similarities(distances, overlap, self._scale)
        table = Table(
            neighbor=labels, distance=distances, overlap=overlap, weight=weights, rating=rated.values[entries]
        )
        return table[weights > 0][np.argsort(distances[weights > 0], kind="stable")]

    def _above_neutral(self, rated: Matrix) -> Matrix:
        return replace(rated, values=rated.values - self.neutral_) if self.neutral_ else rated

    def _links(self, neighbors: Neighbors, width: int) -> Matrix:
        """Return the positive similarities as compressed rows, each with its nearest neighbour first."""
        weights = similarities(neighbors.distances, neighbors.overlap, self._scale)
        kept = weights > 0
        starts = offsets(kept.sum(axis=1))
        return Matrix((len(kept), width), weights[kept], starts, neighbors.indices[kept].astype(np.int32))

    def _allowed(self, candidates: Any, exclude: Any) -> Catalog:
        lookup = self._ratings.item_lookup
        if candidates is None and exclude is None:
            return self._catalog
        # Unknown labels, at position -1, fall in a spare last slot.
        allowed = np.full(len(lookup.labels) + 1, candidates is None)
        if candidates is not None:
            labels = as_labels(candidates, "candidates", mixed=True)
            positions = lookup.find(labels)
            allowed[positions] = True
            if (positions < 0).any():
                warn_unknown(labels[positions < 0], stacklevel=4)
        if exclude is not None:
            allowed[lookup.find(as_labels(exclude, "exclude", mixed=True))] = False
        return restricted(self._catalog, allowed[:-1])

    def _people_per_block(self, n: int, block_rows: int) -> int:
        n_users, n_items = self._liking.shape
        return min(block_rows // min(n, n_items), ROWS_PER_BLOCK // min(self.k, n_users))

    def _blocks(
        self, labels: np.ndarray, users: np.ndarray, n: int, catalog: Catalog, block_rows: int
    ) -> Iterator[Table]:
        size = self._people_per_block(n, block_rows)
        blocks: Iterator[tuple[slice, Neighbors | None]]
        if self.by == "user":
            blocks = neighbor_blocks(self._index, self._liking, users, self.k, size)
        else:
            blocks = ((span, None) for span in spans(len(users), size))
        for span, neighbors in blocks:
            yield self._table(labels[span], take_rows(self._liking, users[span]), neighbors, n, catalog)

    def _table(
        self, labels: np.ndarray, liking: Matrix, neighbors: Neighbors | None, n: int, catalog: Catalog
    ) -> Table:
        if neighbors is None:
            voters, ballots = liking, self._item_links
        else:
            voters, ballots = self._links(neighbors, len(self._liking)), self._liking
        best = rank(voters, ballots, liking, catalog, n, self._checked.n_jobs)
        found = best.items >= 0
        rows, slots = found.nonzero()
        return Table(
            user=labels[rows],
            rank=slots + 1,
            item=self._ratings.items[best.items[found]],
            score=best.scores[found],
            n_neighbors=best.votes[found].astype(np.int64),
        )


def _usual_neutral(values: np.ndarray) -> float:
    half = float(values.max()) / 2
    looks_like_stars = values.min() >= 0 and 4 * np.count_nonzero(values >= half) >= len(values)
    return half if looks_like_stars else 0.0
