"""Check the rows in the same pass that searches them, where a few queries meet many rows just once.

The arithmetic depends on a summary of all values. Here that is guessed from a sample. Each task scans its rows while
they are in the cache, and the result stands only if the true summary would have led to the same kernel.
"""

from functools import reduce

import numpy as np

from ..data import Matrix, Summary, finite, summarize
from ..metrics import choose_arithmetic
from .collectors import Collector
from .engine import Engine
from .request import Search
from .strategies import STRATEGIES, cheapest
from .strategies.tiled import FEW_QUERIES

_FEWEST_BYTES = 4 * 2**20
"""Fewer rows are still in the cache after a pass of their own."""
_SAMPLE_ROWS = 64


def guess_summary(queries: Matrix, rows: Matrix, name: str) -> Summary | None:
    """Return the likely summary of the rows, if a single pass would be quicker than two."""
    if not (
        0 < len(queries) <= FEW_QUERIES < len(rows) // _SAMPLE_ROWS and rows.values.nbytes >= _FEWEST_BYTES
    ):
        return None
    sample = summarize(rows.take(np.arange(0, len(rows), len(rows) // _SAMPLE_ROWS)), name)
    return sample._replace(cells=rows.values.size, count=int(sample.density * rows.values.size))


def run_checking(search: Search, collector: Collector, name: str) -> tuple[Summary | None, bool]:
    """Run a search whose rows have a guessed summary. Return the true one if known, and whether the result stands."""
    strategy, search, _ = cheapest(search, STRATEGIES)
    if not (strategy.reads_rows_once(search) and issubclass(strategy, Engine)):
        return None, False
    engine = strategy(search)
    engine.row_summaries = summaries = list[Summary]()
    collector.collect(engine)
    found = finite(reduce(Summary.merged, summaries), name)
    return found, _kernel_for(search, found) == _kernel_for(search, search.rows.summary)


def _kernel_for(search: Search, rows: Summary) -> tuple:
    """Return all that the rows' summary decides of a kernel."""
    arithmetic = choose_arithmetic(
        search.arithmetic.options, search.rows.n_columns, search.queries.summary, rows
    )
    return arithmetic, arithmetic.metric, rows.density == 1, rows.has_negative
