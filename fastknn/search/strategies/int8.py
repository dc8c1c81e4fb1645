"""Int8 quantization with exact re-ranking: find candidates by lower bounds, and measure only those.

A query's candidates are all rows whose bounds are below some reach. If the query wants nothing that far, its answer
is certain. So their number and the reach may be guessed freely: a query for which they fall short is searched again.
"""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from ...kernels.engines.listed import Candidates
from ...runtime import FLOAT64, Advance, is_affordable, padded, tuning, unreported, usable_memory
from ..collectors import Collector, NearestCollector
from ..request import Nearest, Search, Within
from . import costs, quantized
from .base import Strategy, pilot_of, retried
from .listed import Reranking

_REMEMBERED = 64
"""The number of latest queries by which the next lists of candidates are sized."""
_RETRY_AFTER = 256
"""So many searches after it did not pay, it is tried again."""


class Int8(Strategy):
    name = "int8"
    symmetric = True

    @staticmethod
    def applies(search: Search) -> bool:
        return search.may_prune and quantized.has_lower_bounds(search)

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        is_small = to_beat < 2 * costs.INT8_START or search.rows.n_rows < tuning.FEWEST_QUANTIZED_ROWS
        if is_small or search.fits_bytes:
            return math.inf
        needs = _needs(search)
        if len(needs) < tuning.PILOT_QUERIES // 4:
            best_case = _cycles(search, 2 * search.k + 1, search.k)
            # A search that cannot repay a trial takes its chance, and shows the next one, if any, what is needed.
            if best_case >= to_beat or search.queries.n_rows <= 4 * tuning.PILOT_QUERIES:
                return best_case * (1 if search.rows.reused else 1.5)
            _rerank(*pilot_of(search), _generous_depth(search), math.inf, needs)
        unsettled_share = needs.count(math.inf) / max(len(needs), 1)
        cycles = _cycles(search, _depth(search), _usual_need(search))
        cycles += unsettled_share * to_beat * (2 if search.self_join else 1)
        if cycles >= to_beat:
            search.rows.history.n_declined += 1
            if search.rows.history.n_declined % _RETRY_AFTER == 0:
                needs.clear()
        return cycles

    def run(self, collector: Collector) -> Iterable[Search]:
        search, depth = self.search, _depth(self.search)
        is_long = (
            search.queries.n_rows > tuning.PILOT_QUERIES
            and search.rows.n_rows >= 4 * tuning.SAMPLED_ONE_IN * depth
        )
        reach = _likely_reach(search, collector) if is_long else math.inf
        unsettled = _rerank(search, collector, depth, reach, _needs(search), collector.advance)
        # Once more with longer lists, unless they fell short for many queries.
        if 0 < 4 * len(unsettled) <= search.queries.n_rows:
            again, longer = search.of_queries(unsettled), min(4 * depth, search.rows.n_rows)
            unsettled = unsettled[_rerank(again, collector, longer, math.inf, deque())]
        return retried(search, unsettled)


def _needs(search: Search) -> deque[float]:
    """Return how many candidates the latest queries with this goal needed."""
    return search.rows.history.candidates_needed.setdefault(search.kind, deque(maxlen=_REMEMBERED))


def _settled_needs(search: Search) -> list[float]:
    return sorted(need for need in _needs(search).copy() if need < math.inf)


def _generous_depth(search: Search) -> int:
    return min(padded(8 * search.k + 48 if search.k else 256, 8), search.rows.n_rows)


def _usual_need(search: Search) -> float:
    needs = _settled_needs(search)
    return sum(needs) / len(needs) if needs else _generous_depth(search)


def _depth(search: Search) -> int:
    """Return how many candidates to keep for each query."""
    if tuning.current().strategy == Int8.name:  # Short lists, so that tests meet the retries too.
        return min(2 * search.k + 8, search.rows.n_rows)
    needs = _settled_needs(search)
    if len(needs) < tuning.PILOT_QUERIES // 4:
        return _generous_depth(search)
    depth = padded(int(1.2 * needs[-1 - len(needs) // 24]) + 4, 8)
    return min(depth if search.queries.n_rows > tuning.PILOT_QUERIES else 2 * depth, search.rows.n_rows)


def _cycles(search: Search, depth: int, n_measured: float) -> float:
    n_queries = search.queries.n_rows
    n_bytes = tuning.CANDIDATE_BYTES * depth * n_queries
    if search.self_join and not is_affordable(n_bytes, 0) and n_bytes > usable_memory() / 4:
        return math.inf
    bounding = quantized.for_lower_bounds(search)._replace(goal=Within(0))
    reranking = costs.CANDIDATE_SLOT * depth + (n_measured + 8) * costs.listed_pair(search)
    packing = costs.packing(search, lambda side: costs.QUANTIZE * side.n_rows * side.n_columns)
    return costs.INT8_START + quantized.plan_of(bounding).cycles(bounding) + n_queries * reranking + packing


def _rerank(
    search: Search,
    collector: Collector,
    depth: int,
    reach: np.ndarray | float,
    needs: deque[float],
    advance: Advance = unreported,
) -> np.ndarray:
    """Measure the queries' candidates, note how many they needed, and return those that may want other rows."""
    reach = np.minimum(collector.bounds_of(search.queries), reach)
    engine = Reranking(search, find_candidates(search, collector, depth, reach, advance), reach)
    unsettled = collector.collect(engine)
    assert unsettled is not None
    needs.extend(engine.n_needed[:: len(engine.n_needed) // _REMEMBERED + 1].tolist())
    return unsettled


def _likely_reach(search: Search, collector: Collector) -> np.ndarray:
    """Guess from a sample of the rows a bound that holds those which a query needs. The others then enter no list."""
    expected = _usual_need(search) / tuning.SAMPLED_ONE_IN
    rank = math.ceil(expected + 2.2 * math.sqrt(expected) + 0.8)
    one_way, bounds = search._replace(self_join=False), collector.bounds_of(search.queries)
    return find_candidates(one_way, collector, rank, bounds, unreported, tuning.SAMPLED_ONE_IN).bounds[:, -1]


def find_candidates(
    search: Search, collector: Collector, depth: int, reach: np.ndarray, advance: Advance, one_in: int = 1
) -> Candidates:
    """Return, for each query, the rows whose lower bounds are least and within its reach."""
    least = NearestCollector(
        search.queries.n_rows, depth, FLOAT64, collector.excluded_in(search), advance, reach
    )
    bounding = quantized.for_lower_bounds(search.unnumbered())._replace(goal=Nearest(depth))
    least.collect(quantized.LowerBounds(bounding, one_in))
    return Candidates(least.result().indices, least.result().distances)
