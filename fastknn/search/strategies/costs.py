"""The table of costs, in CPU cycles. Only their ratios matter; `python -m benchmarks.sweep` checks the choices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.reducers.nearest import MOST_SORTED
from ...kernels.simd import cpu
from ...runtime import BYTE
from ..operand import Operand
from ..request import Search

# Choosing
CHOOSING = 1.5e5
"""A strategy that needs no more than this is done before the others would be weighed."""
CHOOSING_ANEW = 7.5e5
"""The same for a search with a filter, which is never replayed, so that every call pays for the choice."""
SEARCH_START = 3e5
"""Planning one more search."""
WORTH_ANOTHER_KERNEL = 1e9
"""A shorter search could not save the time that a kernel for large ones takes to compile."""
FORCED = 1e6
"""What a strategy is taken to cost when a test forces it."""
SELF_JOIN_PAYS_UP_TO_K = 64
"""With longer lists, serving both ends of a pair may cost more in cache misses than it saves."""

# Packing one value
PACK_IN_SQUARES, PACK_SINGLY = 1.2, 5
PACK_BITS_PER_BYTE = 0.4
PACK_ENTRY, COMPRESS_CELL, COMPRESS_START = 8, 25, 2e5
SPREAD_ENTRY = 14
QUANTIZE = 3
SORT = 60
CENTER = 8
COPY = 1

# One vector of pairs
BYTE_PRODUCT_EXTRA = 0.0 if cpu.HAS_VNNI or cpu.HAS_ARM_DOT else 1.0
"""Plain AVX2 takes three instructions for a sum of products of bytes, where the others take one."""
INT16_EXTRA = 0.2
COUNT_WORD = 1.5
LISTED_STEP, TRANSPOSE, LISTED_ROW = 4, 2, 6
"""With a single vector of sums, each step waits for the last."""
UNPACKED_STEP = 1.5
"""How many times a packed step it takes, as each value that is broadcast serves a single vector."""
SKIPPING_STEP, SKIPPING_COLUMN, SKIPPING_VECTOR = 1.9, 0.12, 40
"""For a column that a row has, for any column and sum, and for putting the sums together."""
STORE_DOWN, STORE_ANYWHERE = 5, 50
"""For one pair of a matrix that is not stored with a run of others: down a column, or at both ends in any order."""
PANEL_ROW, PANEL_VECTOR = 30, 5
RANKED_ENTRY, RANKED_ROW = 6, 100

# The scatter engine, for one update, one collected row, one row that shares nothing, and one entry of a query
SCATTER_UPDATE, SCATTER_COLLECT, SCATTER_DISJOINT, SCATTER_LIST = 5, 4, 12, 60
CACHED_RECORDS, CACHED_DISCOUNT = 2**15, 0.7
# The full scatter engine, for one update, one entry of a query, and one sum of a vector of rows
FULL_SCATTER_UPDATE, FULL_SCATTER_LIST, FULL_SCATTER_VECTOR = 2.3, 100, 6

# Pruning
TREE_SPLIT = 20
"""For one row and level."""
TREE_VALUE = 8
"""Choosing the splits, enclosing and packing, for one value."""
TREE_START, TREE_QUERY, TREE_NODE, TREE_LEAF = 1e6, 300, 70, 30
PILOT_START, PILOT_SHARE = 3e6, 0.03
"""What trying a strategy costs at least, and the share of the best other one's time that it may take."""
INDEX_QUERIES = 1000
"""An index is taken to get so many queries, when judging whether to build a tree for it."""
CANDIDATE_SLOT, CANDIDATE_FETCH = 300, 40
PREFIX_QUERY, PREFIX_ENTRY, PREFIX_POSTING = 1500, 150, 10
PREFIX_LEAST_PER_NEIGHBOR = 1500
"""Texts take 2,400 or more. Where this is too much already, a trial would only compile a kernel in vain."""
MEASURE_ROW, MEASURE_ENTRY = 90, 4
INT8_START = 1e6


def reading(n_bytes: float) -> float:
    """Return the cost of one pass over an array, from the cache that holds it or from memory."""
    return n_bytes / (20 if n_bytes < 2**24 else 6)


def step(metric: Any, has_totals: bool) -> float:
    """Return the arithmetic of one step, before any masking."""
    return metric.step_cycles * (metric.n_cross_sums / min(metric.n_sums, 3) if has_totals else 1)


def dense_step(metric: Any, dtype: np.dtype, has_totals: bool, gaps: bool) -> float:
    masking = 0.0 if not gaps or not metric.n_sums else 0.6 if metric.n_sums == 1 else 1.0
    return (step(metric, has_totals) + masking) * (2 if dtype == BYTE else 1)


def panel_entry(metric: Any, dtype: np.dtype, has_totals: bool, panel_bytes: float) -> float:
    """Return the cost of one broadcast entry: its arithmetic, or its load from the cache that holds the panel."""
    loading = 1.2 if panel_bytes < 2**15 else 2.2 if panel_bytes < 2**20 else 3.5
    arithmetic = step(metric, has_totals) + 1
    return max(3 * arithmetic, loading) / 4 if dtype == BYTE else max(arithmetic, loading)


def offering(metric: Any, n_lanes: int, wants_all: bool) -> float:
    """Return the cost of testing a vector of sums, or of finishing and storing them all."""
    return 3 + n_lanes * (0.4 * metric.n_sums + (4 if wants_all else 0))


def listed_pair(search: Search, in_order: bool = False) -> float:
    """Return the cost of measuring one pair straight from the rows as they are stored."""
    arithmetic = search.arithmetic
    masking = 0 if search.is_complete and not arithmetic.centered else 2
    vector = max(LISTED_STEP, TRANSPOSE + masking + arithmetic.metric.step_cycles)
    n_lanes = cpu.VECTOR_BYTES / arithmetic.float_sums.itemsize
    return (LISTED_ROW if in_order else CANDIDATE_FETCH) + vector * search.rows.n_columns / n_lanes


def selection(search: Search, n_at_once: int) -> float:
    """Return the cost of keeping the top k, in `n_at_once` lists in turn, for rows in random order."""
    k, n_queries = search.k, search.queries.n_rows
    if not k:
        return 0.0
    one = 40 + min(k, MOST_SORTED)
    list_bytes = 16 * min(k, MOST_SORTED) * min(n_at_once, n_queries)
    misses = min(3, 1 + 0.22 * math.log2(max(1, list_bytes / 2**18)))
    return n_queries * k * (1 + math.log(search.rows.n_rows / k)) * one * misses


def packing(search: Search, of_side: Callable[[Operand], float]) -> float:
    """Add up the cost of packing each side, but for rows that stay packed."""
    return sum(of_side(side) for side in search.sides if not side.reused)
