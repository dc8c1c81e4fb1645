"""Search rows that stay in a memory-mapped file, a part at a time and in bounded memory."""

from itertools import pairwise

import numpy as np

from ...data import ROW_OVERHEAD, Dense, Mapped, Matrix, convert, part_bytes, part_spans, stacked
from ...metrics import is_dense
from ...runtime import offsets, spans, tuning, with_scratch
from ..collectors import Collector
from ..dispatch import run_first_alone, run_search
from ..operand import Operand
from ..request import Search
from ..strategies import Choice
from ..strategies.dense import packs_in_passing
from .across import run_across
from .tiles import Tile, most_queries, triangle

_ANY = 2**31


def run_anywhere(search: Search, collector: Collector) -> Choice | None:
    """Run any search. Return the choice of strategy, if there was just one."""
    if search.queries.n_rows and search.rows.n_rows and not search.is_mapped:
        return run_search(search, collector)
    collector.expect_pieces()
    if search.queries.n_rows and search.rows.n_rows:
        (_run_self_join if search.k and search.self_join else _run_grid)(search, collector)
    return None


def _run_grid(search: Search, collector: Collector) -> None:
    queries, rows, n_at_once = search.queries, search.rows, 1
    query_spans = part_spans(queries.matrix, most_queries(search.k) if search.k else _ANY)
    if not rows.is_mapped:
        row_spans = [slice(0, rows.n_rows)]
    elif _is_read_in_place(search):
        search = search._replace(as_is=True)
        size = tuning.rows_within(part_bytes(rows.matrix), ROW_OVERHEAD, tuning.PADDING)
        row_spans = list(spans(rows.n_rows, size))
    else:
        row_spans, n_at_once = part_spans(rows.matrix, _ANY, search.n_threads), search.n_threads
        # Each part packs the queries anew, so they must be fewer than its rows.
        if queries.n_rows > row_spans[0].stop // 2 or not _is_short(queries.n_rows, rows.matrix, row_spans):
            row_spans, n_at_once = part_spans(rows.matrix), 1

    def run_part(n_threads: int, span: slice) -> None:
        part = search._replace(n_threads=n_threads)
        part = part.among(span) if rows.is_mapped else part
        part = part._replace(rows=part.rows.for_reuse(part.rows.reused or len(query_spans) > 1))
        for some in query_spans:
            run_search(part.of_queries(some), collector)

    run_first_alone(run_part, row_spans, search.n_threads, n_at_once)


def _run_self_join(search: Search, collector: Collector) -> None:
    """Let each two parts meet once, for the good of both."""
    matrix, most_rows, n_at_once = search.rows.matrix, most_queries(2 * search.k), search.n_threads
    parts = part_spans(matrix, most_rows, n_at_once)
    if not _is_short(parts[0].stop, matrix, parts):
        parts, n_at_once = part_spans(matrix, most_rows), 1
    stacks: list[_Stack] = []

    def run_tile(n_threads: int, tile: Tile) -> None:
        def run_stacked(stack: _Stack) -> None:
            numbers = np.r_[tile.spans]
            both = Operand(stack.of(matrix, tile.spans, n_threads), search.rows.summary, numbers=numbers)
            both.history = search.rows.history
            allowed = None if search.allowed is None else search.allowed[numbers]
            joined = search._replace(queries=both, rows=both, allowed=allowed, n_threads=n_threads)
            run_across(joined, tile.shape[0], collector)

        with_scratch(stacks, _Stack, run_stacked)

    run_first_alone(run_tile, list(triangle(parts)), search.n_threads, n_at_once)


def _is_short(n_queries: int, rows: Matrix, parts: list[slice]) -> bool:
    """Tell whether threads would spend much of a tile waiting for each other, so that each should take its own."""
    return n_queries * rows.values.size / len(parts) <= tuning.SHORT_TILE_TERMS


def _is_read_in_place(search: Search) -> bool:
    """Tell whether these few queries can be served straight from the file."""
    rows = search.rows
    is_ready = type(rows.matrix) is Mapped and rows.matrix.is_ready and is_dense(rows.summary, rows.n_columns)
    once = search._replace(rows=rows.for_reuse(False))
    return is_ready and search.is_dense and packs_in_passing(once)


class _Stack:
    """A buffer in which to join one or two parts. Each result may overwrite the last."""

    def __init__(self) -> None:
        self.buffer, self.on_top = np.empty((0, 0)), slice(0)

    def of(self, matrix: Matrix, parts: tuple[slice, ...], n_threads: int) -> Matrix:
        if matrix.outline.starts is not None:
            return stacked([matrix.slice(part.start, part.stop) for part in parts])
        edges = offsets(np.array([part.stop - part.start for part in parts]))
        if len(self.buffer) < edges[-1]:
            self.buffer = np.empty((2 * edges[1], matrix.shape[1]), f"f{matrix.outline.itemsize}")
            self.on_top = slice(0)
        for part, (first, stop) in zip(parts, pairwise(edges), strict=True):
            if first or part != self.on_top:
                convert(matrix.values[part], self.buffer[first:stop], n_threads)
        self.on_top = parts[0]
        return Dense((int(edges[-1]), matrix.shape[1]), self.buffer[: edges[-1]])
