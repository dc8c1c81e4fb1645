"""Distances in bounded blocks of whole rows, for whoever cannot or need not hold them all."""

from collections.abc import Callable

import numpy as np

from . import collect, tuning
from .operand import PADDING
from .plans import Search
from .threads import Advance, run_tasks

Consume = Callable[[int, np.ndarray], object]


def map_blocks(search: Search, consume: Consume, advance: Advance) -> None:
    """Call `consume(first_query, block)` on threads, for blocks that cover the queries."""
    n_queries, n_rows, dtype = search.queries.n_rows, search.rows.n_rows, search.arithmetic.result
    size = queries_per_block(search, tuning.BLOCK_BYTES)
    rows = search.rows.made_lasting() if n_queries > size else search.rows

    def work(first: int, n_threads: int = 1) -> None:
        queries = search.queries.slice(first, first + size)
        block = np.empty((queries.n_rows, n_rows), dtype)
        collect.fill_matrix(search._replace(queries=queries, rows=rows, n_threads=n_threads), block, advance)
        consume(first, block)

    if n_queries:
        work(0, search.n_threads)  # Alone, so that Y is packed and the kernel compiled once.
        run_tasks(work, range(size, n_queries, size), search.n_threads)


def queries_per_block(search: Search, n_bytes: int) -> int:
    row_bytes = search.rows.n_rows * search.arithmetic.result.itemsize
    # Whole tiles, unless even one is many times a block.
    multiple = PADDING if PADDING * row_bytes <= 8 * tuning.BLOCK_BYTES else PADDING // 4
    return tuning.rows_within(n_bytes, row_bytes, multiple)


def fill_any(search: Search, out: np.ndarray, advance: Advance) -> None:
    """Write every distance into `out`, whatever its order."""
    if out.flags.c_contiguous and out.flags.aligned:
        collect.fill_matrix(search, np.asarray(out), advance)
    else:
        map_blocks(search, lambda first, block: np.copyto(out[first : first + len(block)], block), advance)
