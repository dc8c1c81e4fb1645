"""Run a search that is all in memory: choose its strategy, and give that a slab of queries at a time."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..runtime import padded, run_tasks, spans, tuning
from .collectors import Collector
from .request import Search
from .strategies import STRATEGIES, Choice, Strategy, cheapest


def run_search(search: Search, collector: Collector) -> Choice:
    """Give the collector all that it wants of a search with at least one query and one row."""
    choice = cheapest(search, STRATEGIES)
    strategy, search = choice.strategy, choice.search
    size, n_at_once = _slab_size(choice)
    order = strategy.query_order(search)
    if size >= search.queries.n_rows and order is None:
        _run(strategy, search, collector)
        return choice

    slabs = [span if order is None else order[span] for span in spans(search.queries.n_rows, size)]
    search = search._replace(rows=search.rows.for_reuse())

    def run_slab(n_threads: int, slab: slice) -> None:
        _run(strategy, search._replace(n_threads=n_threads).of_queries(slab), collector)

    run_first_alone(run_slab, slabs, search.n_threads, n_at_once)
    return choice


def run_first_alone(
    work: Callable[[int, Any], None], pieces: Sequence, n_threads: int, n_at_once: int
) -> None:
    """Call `work(n_threads, piece)` with all threads for each piece in turn, or with one for several at once.

    The first piece runs alone in any case, to compile where Ctrl-C can reach it and to pack what the others share.
    """
    n_alone = 1 if n_at_once > 1 else len(pieces)
    for piece in pieces[:n_alone]:
        work(n_threads, piece)
    run_tasks(partial(work, 1), pieces[n_alone:], n_at_once)


def _run(strategy: type[Strategy], search: Search, collector: Collector) -> None:
    for remaining in strategy(search).run(collector):
        run_search(remaining, collector)


def _slab_size(choice: Choice) -> tuple[int, int]:
    """Return how many queries to pack and keep lists for at a time, and how many such slabs run at once."""
    strategy, search, cycles = choice
    n_queries, n_threads = search.queries.n_rows, search.n_threads
    if n_queries <= tuning.PADDING or search.self_join or not strategy.takes_slabs:
        return n_queries, 1
    query_bytes = strategy.query_bytes(search) + 32 * search.k
    # Every step of a slab that one thread takes is parallel work, needs no lock, and stays in that core's cache.
    n_slabs = max(2 * n_threads, min(tuning.TASKS_PER_THREAD * n_threads, tuning.AMPLE_SLABS))
    own = min(
        padded(math.ceil(n_queries * tuning.SLAB_CYCLES / cycles)),
        n_queries // n_slabs,
    )
    own = min(
        max(own, tuning.MOST_BROADCAST_ROWS),
        tuning.rows_within(tuning.OWN_SLAB_BYTES, query_bytes, tuning.PADDING),
    )
    is_even = not search.queries.is_compressed and cycles * own / n_queries > tuning.SLAB_CYCLES / 8
    if is_even and n_queries >= n_slabs * own:
        return own, n_threads
    n_bytes = tuning.SLAB_BYTES * math.ceil(n_threads / tuning.THREADS_PER_SLAB)
    return tuning.rows_within(n_bytes, query_bytes, tuning.PADDING), 1
