"""Out-of-core searches: each part of the queries meets each part of Y, under the arithmetic of the whole."""

import threading
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import blocks, collect, pairs
from .arithmetic import DENSE_FROM
from .machine import usable_memory
from .mapped import MappedMatrix, convert, float_type, is_mapped, is_ready, part_spans, uncopied_spans
from .matrix import Matrix, offsets
from .memory import require_memory
from .merge import excluded_within, merge_nearest, most_queries
from .neighbors import Neighbors
from .operand import Operand
from .plans import DensePlan, Search
from .threads import Advance, run_tasks, with_scratch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Stack = Callable[[tuple[slice, ...]], Matrix]

_MOST_OUT_COLUMNS = 8192
"""A strip of the result this wide touches few enough pages at a time, in either memory order."""
_SHORT_TILE_TERMS = 2**30
"""A tile of up to so many queries × values ends soon after Ctrl-C, even on one thread."""
_ALL = slice(None)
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
    if search.mirrored:
        _fill_by_pairs(search, k, neighbors, advance)
        return
    lock = threading.Lock()

    def improve(tile: Tile) -> None:
        with lock:
            bounds = neighbors.distances[tile.queries, k - 1].copy()
        found = pairs.nearest_within(tile.search, k, bounds, tile.excluded(excluded))
        with lock:
            merge_nearest(neighbors, found, np.r_[tile.queries], tile.rows.start)
        tile.advance(tile.search.queries.n_rows)

    _run_tiles(search, improve, advance, most_asking=most_queries(k))


def _fill_by_pairs(search: Search, k: int, neighbors: Neighbors, advance: Advance) -> None:
    """Let each two parts meet once, for the good of both."""
    matrix, lock, spares = search.rows.matrix, threading.Lock(), list[Stack]()
    parts, n_at_once = part_spans(matrix, most_queries(2 * k), search.n_threads), search.n_threads
    if not _is_short(parts[0].stop, matrix, parts):
        parts, n_at_once = part_spans(matrix, most_queries(2 * k)), 1
    n_threads = search.n_threads // n_at_once

    def meet(spans: tuple[slice, ...], stack: Stack) -> None:
        both, members = Operand(stack(spans), search.rows.summary), np.r_[spans]
        with lock:
            bounds = neighbors.distances[members, k - 1]
        pair = search._replace(queries=both, rows=both, n_threads=n_threads)
        found = pairs.nearest_across(pair, spans[0].stop - spans[0].start, k, bounds)
        with lock:
            merge_nearest(neighbors, found, members, members)
        advance(pairs.n_pairs(spans) / search.rows.n_rows)

    def work(spans: tuple[slice, ...]) -> None:
        with_scratch(spares, partial(_stacker, matrix, parts[0].stop, n_threads), partial(meet, spans))

    meetings = pairs.meetings(parts)
    work(next(meetings))  # Compiles here, where Ctrl-C can reach it.
    run_tasks(work, meetings, n_at_once)


def _is_short(n_queries: int, rows: Matrix, parts: list[slice]) -> bool:
    """Tell whether threads would spend much of a tile waiting for each other, so that each should take its own."""
    return n_queries * rows.values.size / len(parts) <= _SHORT_TILE_TERMS


def _stacker(matrix: Matrix, part_rows: int, n_threads: int) -> Stack:
    """Return a function that joins one or two parts. Each of its results may overwrite the last."""
    if matrix.starts is not None:
        return lambda spans: pairs.stacked([matrix.slice(span.start, span.stop) for span in spans])
    room, held = np.empty((2 * part_rows, matrix.shape[1]), float_type(matrix.values)), slice(0)

    def stack(spans: tuple[slice, ...]) -> Matrix:
        nonlocal held
        edges = offsets(np.array([span.stop - span.start for span in spans]))
        for span, (first, stop) in zip(spans, pairwise(edges), strict=True):
            if first or span != held:
                convert(matrix.values[span], room[first:stop], n_threads)
        held = spans[0]
        return Matrix((int(edges[-1]), matrix.shape[1]), room[: edges[-1]])

    return stack


def find_within(search: Search, radius: float, excluded: np.ndarray | None, advance: Advance) -> "csr_array":
    """Do as `collect.find_within`."""
    from scipy.sparse import csr_array

    dtype, count = search.arithmetic.result, 0
    pieces = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, dtype))]

    def add(tile: Tile) -> None:
        nonlocal count
        near = collect.find_within(tile.search, radius, tile.excluded(excluded), tile.advance).tocoo()
        count += near.nnz
        what = f"the {count:,} pairs found within the radius so far"
        require_memory(count * (16 + 2 * dtype.itemsize), what, "lower the radius, or use kneighbors")
        pieces.append((near.row + tile.queries.start, near.col + tile.rows.start, near.data))

    _run_tiles(search, add, advance)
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

    def fill(tile: Tile) -> None:
        blocks.fill_any(tile.search, out[tile.queries, tile.rows], tile.advance)

    _run_tiles(search, fill, advance, most_rows=_MOST_OUT_COLUMNS)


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


def _run_tiles(
    search: Search,
    work: Callable[[Tile], None],
    advance: Advance,
    most_asking: int = 2**31,
    most_rows: int = 2**31,
) -> None:
    """Call `work` for tiles that cover all pairs, perhaps from many threads. Each part of Y is packed once."""
    query_spans, n_rows = part_spans(search.queries.matrix, most_asking), search.rows.n_rows
    if not query_spans or not n_rows:
        return

    def search_part(row_span: slice, n_threads: int = search.n_threads) -> None:
        rows = search.rows if row_span is _ALL else _part(search.rows, row_span, n_threads)
        rows, among = rows.made_lasting() if len(query_spans) > 1 else rows, slice(*row_span.indices(n_rows))
        allowed = None if search.allowed is None else search.allowed[among]
        for asking in query_spans:
            # Afresh for each part of Y, as the sparse engines number the queries' columns after it.
            queries = _part(search.queries, asking, n_threads)
            part = search._replace(queries=queries, rows=rows, n_threads=n_threads, allowed=allowed)
            work(Tile(asking, among, part, lambda amount: advance(amount * rows.n_rows / n_rows)))

    if type(search.rows.matrix) is not MappedMatrix and n_rows <= most_rows:
        search_part(_ALL)
        return
    if len(query_spans) == 1 and _is_read_in_place(search):
        # A sparse engine would copy them.
        search = search._replace(arithmetic=search.arithmetic._replace(sparse_agrees=False))
        run_tasks(search_part, uncopied_spans(search.rows.matrix, most_rows), 1)
        return
    small = part_spans(search.rows.matrix, most_rows, search.n_threads)
    n_queries = search.queries.n_rows
    # Each part packs the queries anew, so they must be fewer than its rows.
    if n_queries <= small[0].stop // 2 and _is_short(n_queries, search.rows.matrix, small):
        search_part(small[0], 1)  # Compiles here, where Ctrl-C can reach it.
        run_tasks(partial(search_part, n_threads=1), small[1:], search.n_threads)
    else:
        run_tasks(search_part, part_spans(search.rows.matrix, most_rows), 1)


def _is_read_in_place(search: Search) -> bool:
    """Tell whether the dense engine can serve these few queries straight from the file."""
    rows = Operand(search.rows.matrix, search.rows.summary)
    if (
        rows.matrix.starts is not None
        or rows.summary.density < DENSE_FROM
        or not is_ready(rows.matrix.values)
    ):
        return False
    return DensePlan.packs_in_passing(search._replace(rows=rows))


def _part(operand: Operand, span: slice, n_threads: int) -> Operand:
    """Return some rows under the summary of all, so that every part takes the same kernels."""
    matrix = operand.matrix
    if isinstance(matrix, MappedMatrix):
        return Operand(matrix.slice(span.start, span.stop, n_threads), operand.summary)
    return Operand(matrix.slice(span.start, span.stop), operand.summary)
