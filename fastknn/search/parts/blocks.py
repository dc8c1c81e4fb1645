"""All distances, for a result that no kernel can write in place: in blocks of whole rows, or condensed."""

from collections.abc import Callable

import numpy as np

from ...data import is_mapped, part_spans
from ...runtime import Advance, spans, tuning, usable_memory
from ..collectors import MatrixCollector
from ..dispatch import run_first_alone
from ..request import Search
from .mapped import run_anywhere

Consume = Callable[[int, np.ndarray], object]


def is_written_in_place(out: np.ndarray) -> bool:
    # Writing all over a large file would send each of its pages to disk many times.
    is_large_file = is_mapped(out) and out.nbytes > usable_memory() / 4
    return out.flags.c_contiguous and out.flags.aligned and not is_large_file


def fill_in_strips(search: Search, out: np.ndarray, unrelated: float | None, advance: Advance) -> None:
    """Write every distance into a matrix of any layout, by strips that touch few of its pages at a time."""
    for strip in part_spans(search.rows.matrix, tuning.STRIP_COLUMNS):

        def write(first: int, block: np.ndarray, strip: slice = strip) -> None:
            out[first : first + len(block), strip] = block if unrelated is None else unrelated - block

        map_blocks(search.among(strip), write, advance)


def map_blocks(search: Search, consume: Consume, advance: Advance) -> None:
    """Call `consume(first_query, block)` on threads, for blocks of whole rows that cover the queries."""
    n_bytes = tuning.MAPPED_BLOCK_BYTES if search.is_mapped else tuning.BLOCK_BYTES
    row_bytes = search.rows.n_rows * search.arithmetic.result.itemsize
    # Whole tiles of the engines, unless even one is many times a block.
    multiple = tuning.PADDING // (1 if tuning.PADDING * row_bytes <= 8 * tuning.BLOCK_BYTES else 4)
    query_spans = part_spans(search.queries.matrix, tuning.rows_within(n_bytes, row_bytes, multiple))
    if len(query_spans) > 1:
        search = search._replace(rows=search.rows.for_reuse())

    def run_block(n_threads: int, span: slice) -> None:
        block = np.empty((span.stop - span.start, search.rows.n_rows), search.arithmetic.result)
        some = search if len(query_spans) == 1 else search._replace(n_threads=n_threads).of_queries(span)
        consume(span.start, _filled(some, block, advance))

    run_first_alone(run_block, query_spans, search.n_threads, 1 if search.is_mapped else search.n_threads)


def fill_condensed(search: Search, out: np.ndarray, advance: Advance) -> None:
    """Write the distance from row 0 to each later row, then from row 1, and so on. No pair is measured twice."""
    n_rows = search.rows.n_rows
    buffer = np.empty(min(tuning.BAND_ROWS, n_rows) * n_rows, out.dtype)
    for band in spans(n_rows, tuning.BAND_ROWS):
        of_band = search.of_queries(band)
        with_itself = of_band._replace(rows=of_band.queries, self_join=True)
        later = slice(band.stop, n_rows)
        for tile, rows in (with_itself, band), (of_band.among(later), later):
            shape = tile.queries.n_rows, tile.rows.n_rows
            block = _filled(tile, buffer[: shape[0] * shape[1]].reshape(shape), advance)
            for row, distances in enumerate(block, band.start):
                origin, first = row * (2 * n_rows - row - 3) // 2 - 1, max(rows.start, row + 1)
                out[origin + first : origin + rows.stop] = distances[first - rows.start :]


def _filled(search: Search, block: np.ndarray, advance: Advance) -> np.ndarray:
    run_anywhere(search._replace(as_is=True).unnumbered(), MatrixCollector(block, advance=advance))
    return block
