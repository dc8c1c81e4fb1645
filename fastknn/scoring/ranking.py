"""Turn weighted votes into each person's list of items."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..data import Compressed
from ..data.compressed import column_lengths, entries_of
from ..data.ties import inverted
from ..kernels.scoring.best import Catalog, Tally
from ..kernels.scoring.runs import RUN
from ..kernels.scoring.votes import Hub, Ranking, rank_items, strongest_voters
from ..runtime import run_tasks, spans, thread_count, tuning, with_scratch

_NO_HUB = Hub(-1, np.zeros(0), np.zeros((2, 0), np.int32))


def catalog_of(ratings: Compressed) -> Catalog:
    """Return every item, standing by its number of ratings and then by position."""
    in_order = np.argsort(-column_lengths(ratings), kind="stable").astype(np.int32)
    return Catalog(inverted(in_order), in_order)


def hub_of(ballots: Compressed, catalog: Catalog) -> Hub:
    """Return the voter with the longest ballot, ready to be looked up, if that is long enough to repay it."""
    lengths = ballots.lengths()
    voter = int(lengths.argmax())
    if lengths[voter] < max(tuning.SHORTEST_HUB, ballots.shape[1] / 4):
        return _NO_HUB
    ballot, values = ballots.slice(voter, voter + 1), np.full(ballots.shape[1], np.nan)
    values[ballot.columns] = ballot.values
    # A dislike alone cannot raise a score above 0.
    losses = -np.nan_to_num(values), np.fmax(values, 0)
    orders = [np.lexsort((catalog.standing, loss)) for loss in losses]
    return Hub(voter, values, np.array(orders, np.int32))


def rank(
    voters: Compressed,
    ballots: Compressed,
    barred: Compressed,
    catalog: Catalog,
    n: int,
    n_jobs: int | None,
    candidates: tuple[np.ndarray, Compressed] | None = None,
    hub: Hub = _NO_HUB,
) -> Ranking:
    """Return each person's n best items by ``voters @ ballots``, apart from those in their row of `barred`.

    `candidates` holds each person's row, or -1, in a matrix of the only items that they may get.
    The `hub` of the ballots only saves time.
    """
    n_items, shape = len(catalog.standing), (len(barred), max(1, min(n, len(catalog.in_order))))
    out = Ranking(np.empty(shape, np.int32), np.empty(shape), np.empty(shape, np.int32))
    matrices = entries_of(voters), entries_of(ballots), hub, entries_of(barred)

    def new_tally() -> Tally:
        return Tally(np.zeros((n_items, 2)), np.empty(n_items + 1, np.int32), np.empty(n_items + RUN))

    def work(span: slice, tally: Tally) -> None:
        if candidates is None:
            rank_items(*matrices, catalog, (span.start, span.stop), tally, out)
            return
        for person, own in enumerate(_own_catalogs(catalog, candidates[0][span], candidates[1]), span.start):
            rank_items(*matrices, own, (person, person + 1), tally, out)

    _for_people(work, len(barred), new_tally, n_jobs)
    return out


def strongest(
    voters: Compressed, ballots: Compressed, hub: Hub, items: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return the voter that adds most to the score of each listed item, or -1 if none adds anything."""
    out = np.empty(items.shape, np.int32), np.empty(items.shape)
    matrices = entries_of(voters), entries_of(ballots), hub

    def work(span: slice, slots: np.ndarray) -> None:
        strongest_voters(*matrices, (span.start, span.stop), items, slots, out)

    _for_people(work, len(items), partial(np.full, ballots.shape[1], -1, np.int32), n_jobs)
    return out[0]


def _for_people(
    work: Callable[[slice, Any], None], count: int, scratch: Callable, n_jobs: int | None
) -> None:
    if count <= tuning.PEOPLE_PER_TASK:
        work(slice(0, count), scratch())
        return
    spares: list = []
    tasks = list(spans(count, tuning.PEOPLE_PER_TASK))
    run_tasks(lambda span: with_scratch(spares, scratch, partial(work, span)), tasks, thread_count(n_jobs))


def _own_catalogs(catalog: Catalog, rows: np.ndarray, candidates: Compressed) -> Iterator[Catalog]:
    """Yield the catalogue narrowed to each row of candidates. Each is valid until the next."""
    standing = np.full_like(catalog.standing, -1)
    for row in rows.tolist():
        if row < 0:
            yield catalog
            continue
        items = candidates.columns[candidates.starts[row] : candidates.starts[row + 1]]
        standing[items] = places = catalog.standing[items]
        yield Catalog(standing, items[np.argsort(places)[np.count_nonzero(places < 0) :]])
        standing[items] = -1
