"""Labelled lists of the most similar users or items."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np

from ..data import Compressed
from ..data.compressed import column_lengths, take_rows, transposed
from ..data.table import Table
from ..donors.weighting import similarities, similarity_scale
from ..kernels.scoring.weights import SimilarityScale
from ..metrics import DistanceOptions, MetricOptions, Options, check_options
from ..ratings.feedback import Kind, check_feedback
from ..ratings.labels import as_labels
from ..ratings.ratings import as_ratings
from ..runtime import check_choice, check_count, spans, thread_count, tuning
from ..search import Index, Neighbors
from ..spelling import option
from .base import check_comparable, likings_of, with_defaults
from .job import Blocks, Job

# A film with ten ratings would otherwise be nearest to those that only one of its raters has seen.
SHRINKAGE_WITH_ZEROS = 10

FindAll = Callable[[Compressed, Options, int], Neighbors]
"""Finds every row's k nearest others somewhere else, such as on a cluster."""


class _SimilarOptions(DistanceOptions, total=False):
    k: int
    feedback: Kind | None
    neutral: float | None


def similar_items(
    ratings: Any,
    items: Any = None,
    *,
    k: int = 10,
    metric: str = "cosine",
    feedback: Kind | None = None,
    neutral: float | None = None,
    **options: Unpack[MetricOptions],
) -> Table:
    """List the k nearest other items for some items, or for all.

    Parameters
    ----------
    ratings : Ratings, long frame, or anything that `Ratings.from_matrix` takes
    items : label or sequence of labels, optional
        An unknown one is an error.
    k : int
    metric : str
    feedback, neutral
        As for `Recommender`. Cosine and dot compare likings, and the other metrics the values themselves.
        A matrix without gaps, such as a table of factors, is compared as it is: no likings and no shrinkage.
    **options
        As for `kneighbors`, but `missing` defaults to "zero" for cosine, `min_overlap` to 1, and
        `shrinkage` to 10 for cosine with gaps read as zero, and to 50 where they are skipped.

    Returns
    -------
    Table
        Columns item, rank, neighbor, distance, overlap and similarity, which is 1 for an equal item and
        0 for an unrelated one. An item with fewer than k defined distances has fewer rows.
    """
    return _whole(
        ratings, items, by="item", k=k, metric=metric, feedback=feedback, neutral=neutral, **options
    )


def similar_users(
    ratings: Any,
    users: Any = None,
    *,
    k: int = 10,
    metric: str = "cosine",
    feedback: Kind | None = None,
    neutral: float | None = None,
    **options: Unpack[MetricOptions],
) -> Table:
    """List the k nearest other users, as `similar_items` does for items.

    Returns
    -------
    Table
        Columns user, rank, neighbor, distance, overlap and similarity.
    """
    return _whole(
        ratings, users, by="user", k=k, metric=metric, feedback=feedback, neutral=neutral, **options
    )


def _whole(ratings: Any, labels: Any, *, by: Literal["item", "user"], **options: Any) -> Table:
    table = Table.concatenate(similar_blocks(ratings, labels, by=by, **options))
    if labels is None and not len(table):
        raise ValueError(
            f"no two {by}s share enough ratings to be compared; {option('metric', 'cosine')} needs only one, "
            "and Pearson two that differ"
        )
    return table


def similar_blocks(
    ratings: Any,
    labels: Any = None,
    *,
    by: Literal["item", "user"],
    block_rows: int = tuning.ROWS_PER_BLOCK,
    **options: Unpack[_SimilarOptions],
) -> Blocks:
    """Return the rows of `similar_users` or `similar_items` in tables of about `block_rows` rows."""
    return Blocks(SimilarRows(ratings, by=by, **options).job(labels, block_rows))


class SimilarRows:
    """Users or items, indexed once for any number of lists. It pickles."""

    def __init__(
        self,
        ratings: Any,
        *,
        by: str,
        k: int = 10,
        metric: str = "cosine",
        feedback: Kind | None = None,
        neutral: float | None = None,
        **options: Any,
    ) -> None:
        self.by, self.k = check_choice(by, "by", ("user", "item")), check_count(k, "k")
        check_feedback(feedback, neutral)
        ratings = as_ratings(ratings)
        rows, self.meaning = ratings.rows, None
        is_complete = _has_no_gaps(rows)
        checked = _with_defaults({"metric": metric, **options}, is_complete)
        check_comparable(ratings, checked)
        are_opinions = not is_complete or (feedback, neutral, ratings.stated) != (None, None, None)
        # Where a gap is read as 0, that must stand for indifference.
        if are_opinions and checked.definition.missing_in_lists == "zero":
            self.meaning = ratings.meaning(feedback, neutral)
            rows = likings_of(ratings, self.meaning, in_units=checked.definition.is_unitless)
        self.lookup = ratings.user_lookup if by == "user" else ratings.item_lookup
        self.rows = rows if by == "user" else transposed(rows, thread_count(checked.n_jobs))
        self.index = Index.over(self.rows, checked, reused=True)
        self._scale: SimilarityScale | None
        try:
            self._scale = similarity_scale(self.index, self.rows)._replace(noise=-math.inf)
        except ValueError:
            # Values that are all equal have distances, but no typical difference to measure them against.
            self._scale = None

    def job(self, labels: Any = None, block_rows: int = tuning.ROWS_PER_BLOCK) -> Job:
        """Return the work of listing for some labels, or for all, in tables of about `block_rows` rows."""
        known, k = self.lookup.labels, min(self.k, len(self.rows))
        asked = (
            np.arange(len(known)) if labels is None else self.lookup.require(as_labels(labels, f"{self.by}s"))
        )
        keys = Table({self.by: known[asked], f"{self.by}_position": asked})
        return Job(keys, partial(self._blocks, check_count(block_rows, "block_rows") // k), k)

    def _blocks(self, size: int, keys: Table) -> Iterator[Table]:
        labels, asked = keys.columns.values()
        for span, neighbors in neighbor_blocks(self.index, self.rows, asked, self.k, size):
            found = neighbors.indices >= 0
            rows, slots = np.nonzero(found)
            distances, overlap = neighbors.distances[found], neighbors.overlap[found]
            yield Table(
                {self.by: labels[span][rows]},
                rank=slots + 1,
                neighbor=self.lookup.labels[neighbors.indices[found]],
                distance=distances,
                overlap=overlap,
                similarity=similarities(distances, overlap, self._scale)
                if self._scale
                else np.full(len(rows), np.nan),
            )


def _has_no_gaps(rows: Compressed) -> bool:
    """Tell whether all rows have the same columns, apart from any that are empty."""
    lengths = rows.lengths()
    longest = lengths.max(initial=0)
    if len(rows.values) < np.count_nonzero(lengths) * longest:
        return False
    return np.count_nonzero(column_lengths(rows)) == longest


def _with_defaults(given: dict[str, Any], is_complete: bool) -> Options:
    options, checked = with_defaults(given, for_lists=True)
    if checked.missing == "zero":
        options.setdefault("min_overlap", 1)
    if given.get("shrinkage") is None and not checked.definition.why_no_shrinkage(checked):
        # Shrinkage distrusts a small overlap. Without gaps all overlaps are equal, and it would only distort.
        options["shrinkage"] = 0 if is_complete else options.get("shrinkage", SHRINKAGE_WITH_ZEROS)
    return check_options(**options)


def neighbor_blocks(
    index: Index, rows: Compressed, asked: np.ndarray, k: int, size: int, find_all: FindAll | None = None
) -> Iterator[tuple[slice, Neighbors]]:
    """Yield the nearest other rows for `size` of the asked rows at a time. Row -1 stands for an empty one."""
    k = min(k, len(rows))
    everyone = len(asked) == len(rows) and np.array_equal(asked, np.arange(len(rows)))
    at_once = everyone and len(rows) * k <= tuning.NEIGHBORS_AT_ONCE
    whole = find_all(rows, index.options, k) if find_all else index.kneighbors(k=k) if at_once else None
    for span in spans(len(asked), size):
        if whole is None:
            yield span, index.kneighbors(take_rows(rows, asked[span]), k=k, exclude=asked[span])
        else:
            yield span, Neighbors(*(field[span] for field in whole))
