"""One tile of a self-join: two parts that are stacked, and whose rows meet only those of the other part."""

from ...runtime import tuning
from ..collectors import Collector
from ..dispatch import run_search
from ..engine import Engine
from ..request import Search
from ..strategies import STRATEGIES, cheapest


def run_across(search: Search, seam: int, collector: Collector) -> None:
    """Pair the rows before `seam` with those from it on or, if there are none, with each other."""
    n_rows = search.rows.n_rows
    if seam == n_rows:
        run_search(search, collector)
        return
    strategy, chosen, _ = cheapest(search._replace(as_is=True), STRATEGIES)
    if chosen.self_join and issubclass(strategy, Engine) and seam % tuning.PADDING == 0:
        engine = strategy(chosen)
        # An engine that sorts the rows may have mixed the two parts.
        if engine.query_ids[:seam].max() < seam:
            engine.seam = seam
            collector.collect(engine)
            return
    collector.expect_pieces()
    halves = slice(0, seam), slice(seam, n_rows)
    for queries, rows in halves, halves[::-1]:
        run_search(search.of_queries(queries).among(rows), collector)
