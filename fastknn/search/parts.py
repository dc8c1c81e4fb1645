"""Out-of-core searches: each part of the queries meets each part of Y, under the arithmetic of the whole."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import blocks, collect, tuning
from .machine import usable_memory
from .mapped import MappedMatrix, is_mapped, part_spans
from .memory import require_memory
from .merge import excluded_within, merge_nearest
from .neighbors import Neighbors, unfilled
from .operand import PADDING, Operand
from .plans import Search
from .threads import Advance

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_OUT_COLUMNS = 8192
"""A strip of the result this wide touches few enough pages at a time, in either memory order."""
_BYTES_PER_SLOT = 128
"""A neighbour's place in a heap, in a partial list and in the merge."""
_BLOCK_BYTES = 32 * 2**20
"""Each block of whole rows costs a pass over Y, so these are larger than in memory."""


class Tile(NamedTuple):
    """Some queries, some rows of Y, and the search that is theirs."""

    queries: slice
    rows: slice
    search: Search
    advance: Advance

    def excluded(self, excluded: np.ndarray | None) -> np.ndarray | None:
        return None if excluded is None else excluded_within(excluded[self.queries], self.rows)


def is_needed(search: Search) -> bool:
    return type(search.rows.matrix) is MappedMatrix or type(search.queries.matrix) is MappedMatrix


def fill_nearest(search: Search, neighbors: Neighbors, excluded: np.ndarray | None, advance: Advance) -> None:
    """Do as `collect.fill_nearest`."""
    k = min(neighbors.indices.shape[1], search.rows.n_rows)
    neighbors.distances[:], neighbors.indices[:], neighbors.overlap[:] = np.inf, -1, 0
    most_queries = tuning.rows_within(tuning.SLAB_BYTES, k * _BYTES_PER_SLOT, PADDING)
    for tile in _tiles(search, advance, most_queries=most_queries):
        found = unfilled(
            tile.search.queries.n_rows, min(k, tile.search.rows.n_rows), search.arithmetic.result
        )
        collect.fill_nearest(tile.search, found, tile.excluded(excluded), tile.advance)
        merge_nearest(neighbors, tile.queries, found, tile.rows.start)


def find_within(search: Search, radius: float, excluded: np.ndarray | None, advance: Advance) -> "csr_array":
    """Do as `collect.find_within`."""
    from scipy.sparse import csr_array

    dtype, count = search.arithmetic.result, 0
    pieces = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, dtype))]
    for tile in _tiles(search, advance):
        near = collect.find_within(tile.search, radius, tile.excluded(excluded), tile.advance).tocoo()
        count += near.nnz
        what = f"the {count:,} pairs found within the radius so far"
        require_memory(count * (16 + 2 * dtype.itemsize), what, "lower the radius, or use kneighbors")
        pieces.append((near.row + tile.queries.start, near.col + tile.rows.start, near.data))
    queries, rows, distances = map(np.concatenate, zip(*pieces, strict=True))
    pieces.clear()
    result = csr_array((distances, (queries, rows)), shape=(search.queries.n_rows, search.rows.n_rows))
    result.sort_indices()
    return result


def fill_matrix(search: Search, out: np.ndarray, advance: Advance) -> None:
    """Write every distance into `out`, in strips if it or the input is too large to take at once."""
    if not is_needed(search) and not _outgrows_memory(out):
        blocks.fill_any(search, out, advance)
        return
    for tile in _tiles(search, advance, most_rows=_MOST_OUT_COLUMNS):
        blocks.fill_any(tile.search, out[tile.queries, tile.rows], tile.advance)


def map_blocks(search: Search, consume: blocks.Consume, advance: Advance) -> None:
    """Do as `blocks.map_blocks`, for any input."""
    if not is_needed(search):
        blocks.map_blocks(search, consume, advance)
        return
    size = blocks.queries_per_block(search, _BLOCK_BYTES)
    for span in part_spans(search.queries.matrix, size):
        queries = _part(search.queries, span, search.n_threads)
        block = np.empty((queries.n_rows, search.rows.n_rows), search.arithmetic.result)
        fill_matrix(search._replace(queries=queries), block, advance)
        consume(span.start, block)


def _outgrows_memory(out: np.ndarray) -> bool:
    """Tell whether writing all over `out` would send each of its pages to disk many times."""
    return is_mapped(out) and out.nbytes > usable_memory() / 4


def _tiles(
    search: Search, advance: Advance, most_queries: int = 2**31, most_rows: int = 2**31
) -> Iterator[Tile]:
    """Yield tiles that cover all pairs. Each part of Y is read and packed once."""
    query_spans, n_rows = part_spans(search.queries.matrix, most_queries), search.rows.n_rows
    if not query_spans or not n_rows:
        return
    whole = type(search.rows.matrix) is not MappedMatrix and n_rows <= most_rows
    for row_span in [slice(0, n_rows)] if whole else part_spans(search.rows.matrix, most_rows):
        rows = search.rows if whole else _part(search.rows, row_span, search.n_threads)
        if len(query_spans) > 1:
            rows = rows.made_lasting()
        allowed = None if search.allowed is None else search.allowed[row_span]
        for query_span in query_spans:
            # Afresh for each part of Y, as the sparse engines number the queries' columns after it.
            queries = _part(search.queries, query_span, search.n_threads)
            tile = search._replace(queries=queries, rows=rows, allowed=allowed)
            yield Tile(query_span, row_span, tile, _scaled(advance, rows.n_rows / n_rows))


def _part(operand: Operand, span: slice, n_threads: int) -> Operand:
    """Return some rows under the summary of all, so that every part takes the same kernels."""
    matrix = operand.matrix
    if isinstance(matrix, MappedMatrix):
        return Operand(matrix.slice(span.start, span.stop, n_threads), operand.summary)
    return Operand(matrix.slice(span.start, span.stop), operand.summary)


def _scaled(advance: Advance, share: float) -> Advance:
    return lambda amount: advance(amount * share)
