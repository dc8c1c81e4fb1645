"""Turn weighted votes into each person's list of items."""

import numpy as np

from ..kernels.scoring.votes import Catalog, Ranking, Rows, Tally, rank_items
from ..search.matrix import Matrix
from ..search.options import thread_count
from ..search.threads import run_tasks
from .compressed import column_lengths, parts, spans

PEOPLE_PER_TASK = 256


def catalog_of(ratings: Matrix) -> Catalog:
    """Return every item, standing by its number of ratings and then by position."""
    in_order = np.argsort(-column_lengths(ratings), kind="stable").astype(np.int32)
    standing = np.empty_like(in_order)
    standing[in_order] = np.arange(len(in_order))
    return Catalog(standing, in_order)


def restricted(catalog: Catalog, allowed: np.ndarray) -> Catalog:
    """Return the catalogue with only the items that a mask allows."""
    return Catalog(np.where(allowed, catalog.standing, -1), catalog.in_order[allowed[catalog.in_order]])


def rank(
    voters: Matrix, ballots: Matrix, rated: Matrix, catalog: Catalog, n: int, n_jobs: int | None
) -> Ranking:
    """Return each person's n best items by ``voters @ ballots``, apart from those in their row of `rated`."""
    n_items, shape = len(catalog.standing), (len(rated), max(1, min(n, len(catalog.in_order))))
    out = Ranking(np.empty(shape, np.int32), np.empty(shape), np.empty(shape, np.int32))
    matrices = Rows(*parts(voters)), Rows(*parts(ballots)), Rows(*parts(rated))

    def work(span: slice) -> None:
        tally = Tally(np.zeros(n_items), np.zeros(n_items, np.int32), np.empty(n_items + 1, np.uint32))
        rank_items(*matrices, catalog, (span.start, span.stop), tally, out)

    if len(rated) <= PEOPLE_PER_TASK:
        work(slice(0, len(rated)))
    else:
        run_tasks(work, list(spans(len(rated), PEOPLE_PER_TASK)), thread_count(n_jobs))
    return out
