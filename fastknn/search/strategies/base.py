"""What a strategy provides, and how one is chosen."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...runtime import tuning
from ..collectors import Collector, NearestCollector, WithinCollector
from ..engine import Engine
from ..request import Search, Within
from . import costs


class Strategy(ABC):
    """One way to search. Making an instance prepares a search, and `run` carries it out."""

    name: str
    """What `tuning.forced` calls it."""
    rewrites = False
    """Whether it only turns a search into others. It then needs no cost, and is taken wherever it applies."""
    symmetric = False
    """Whether it can serve both ends of a pair with one sum, in a self-join."""
    takes_slabs = True
    """Whether it may be given a slab of the queries at a time."""

    search: Search

    def __init__(self, search: Search) -> None:
        self.search = search

    @staticmethod
    @abstractmethod
    def applies(search: Search) -> bool:
        """Tell whether it would give the right bits."""

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        """Return the CPU cycles that it would take, or anything from `to_beat` up if they are more."""
        return math.inf

    @abstractmethod
    def run(self, collector: Collector) -> Iterable[Search]:
        """Give the collector what it finds, and return the searches that are left to do."""

    @staticmethod
    def query_bytes(search: Search) -> float:
        """Return the memory that one packed query takes."""
        return 8 * search.queries.n_columns

    @staticmethod
    def query_order(search: Search) -> np.ndarray | None:
        """Return the order in which to cut the queries into slabs, or None for their own."""
        return None

    @staticmethod
    def reads_rows_once(search: Search) -> bool:
        """Tell whether it is an engine that reads the rows just once, and can fill in `row_summaries`."""
        return False

    @staticmethod
    def is_replayable(search: Search) -> bool:
        """Tell whether it reads the values, but for reused rows, only in kernels that it calls through `calls.py`."""
        return False


class EngineStrategy(Strategy, Engine):
    """A strategy that is one run of an engine."""

    def run(self, collector: Collector) -> Iterable[Search]:
        unsettled = collector.collect(self)
        return [] if unsettled is None else retried(self.search, unsettled)


def retried(search: Search, queries: np.ndarray) -> list[Search]:
    """Return what is left to do for the queries that a bound could not settle: to measure all their pairs."""
    if not len(queries):
        return []
    # As if the rows were searched just once, so that a few queries do not cost an index a packed copy.
    return [search.of_queries(queries)._replace(rows=search.rows.for_reuse(False), as_is=True)]


def pilot_of(search: Search) -> tuple[Search, Collector]:
    """Return the search of a few queries, from which a strategy may learn how well it prunes, and its collector."""
    n_queries, dtype = search.queries.n_rows, search.arithmetic.result
    queries = np.linspace(0, n_queries - 1, min(n_queries, tuning.PILOT_QUERIES)).astype(int)
    pilot, excluded = (
        search.of_queries(queries).unnumbered(),
        queries if search.queries is search.rows else None,
    )
    if isinstance(search.goal, Within):
        return pilot, WithinCollector((len(queries), search.rows.n_rows), search.goal.radius, dtype, excluded)
    return pilot, NearestCollector(len(queries), search.k, dtype, excluded)


class Choice(NamedTuple):
    strategy: type[Strategy]
    search: Search
    """It is no longer a self-join if the strategy serves one end of a pair at a time."""
    cycles: float


def cheapest(search: Search, strategies: Sequence[type[Strategy]]) -> Choice:
    """Return the strategy of least estimated work, or the first that needs very little."""
    one_way, forced = (
        search._replace(self_join=False) if search.self_join else search,
        tuning.current().strategy,
    )
    if forced:
        strategies = sorted(strategies, key=lambda each: (not each.rewrites, each.name != forced))
    best = None
    for strategy in strategies:
        if not strategy.applies(search):
            continue
        if strategy.rewrites:
            return Choice(strategy, search, math.inf)
        ways = [search if strategy.symmetric else one_way]
        if strategy.name == forced:
            return Choice(strategy, ways[0], costs.FORCED)
        if ways[0].self_join and (search.wants_all or search.k > costs.SELF_JOIN_PAYS_UP_TO_K):
            ways.append(one_way)
        for way in ways:
            cycles = strategy.cost(way, best.cycles if best else math.inf)
            if best is None or cycles < best.cycles:
                best = Choice(strategy, way, cycles)
        if best and best.cycles < (costs.CHOOSING if search.allowed is None else costs.CHOOSING_ANEW):
            break
    assert best is not None
    return best
