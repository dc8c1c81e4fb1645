"""Top-k on a cluster: parts of the queries meet parts of Y, and the caller merges their lists."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..search import pairs, tuning
from ..search.arithmetic import FLOAT32, FLOAT64
from ..search.index import Index, checked_prior, needs_prior
from ..search.inputs import align_columns
from ..search.mapped import row_spans
from ..search.matrix import Matrix, offsets
from ..search.merge import Found, excluded_within, merge_nearest, most_queries
from ..search.neighbors import Neighbors, unfilled, warn_if_thin
from ..search.operand import padded
from ..search.options import Options, check_count, check_options, thread_count
from ..search.prior import prior_from
from ..search.summary import Summary
from ..search.threads import Advance, progress_bar
from .sources import CallerRows, DaskRows, Source, checked, is_dask
from .workers import Workers, connected

_TASKS_PER_THREAD = 16
_ROWS_PER_MERGE = 16
"""A merged slot takes the caller about as long as this many pairs take a worker, several times over."""


class _Terms(NamedTuple):
    """What is settled once, from the whole of Y, and holds for every task."""

    options: Options
    whole: Summary
    dtype: np.dtype
    k: int

    def indexed(self, rows: Matrix) -> Index:
        return Index.over(self.typed(rows), self.options, whole=self.whole)

    def typed(self, rows: Matrix) -> Matrix:
        return replace(rows, values=rows.values.astype(self.dtype, copy=False))


def kneighbors(X: Any, Y: Any = None, *, k: int = 10, client: Any = None, **options: Any) -> Neighbors:
    """Do as `fastknn.kneighbors` on a Dask cluster, with the same result bit for bit.

    Parameters
    ----------
    X, Y : Dask array, or anything that `fastknn.kneighbors` takes
        A Dask array may have any chunks, dense or SciPy sparse, and may be larger than a worker.
    k : int, default 10
    client : distributed.Client or str, optional
        A client, or a scheduler's address. By default the current client, or else a local cluster
        on loopback that lasts for this call.
    **options
        As for `fastknn.kneighbors`. Each worker uses its own threads: `n_jobs` only sizes a local cluster.

    Returns
    -------
    Neighbors
        `distances`, `indices` and `overlap`: NumPy arrays of shape (queries, k).
    """
    k, settings = check_count(k, "k"), check_options(**options)
    if X is None:
        raise TypeError("X is None; pass the rows to compare, as an array, a sparse matrix or a frame")
    X, Y = checked(X, "X", allow_1d=Y is not None), None if Y is None else checked(Y, "Y")
    with connected(client, settings.n_jobs) as workers:
        if Y is None:
            rows = queries = _source(workers, X, "X", settings)
        else:
            rows = _source(workers, Y, "Y", settings)
            queries = _source(workers, X if is_dask(X) else align_columns(X, rows.outline), "X", settings)
            align_columns(queries.outline, rows.outline)  # A Dask array's width may be unknown until now.
        neighbors = find_nearest(workers, queries, rows, settings, k)
        if settings.missing == "skip" and not settings.overlap_chosen:
            warn_if_thin(neighbors, queries, stacklevel=2)  # type: ignore[arg-type]
    return neighbors


def _source(workers: Workers, X: Any, name: str, options: Options) -> Source:
    return (
        DaskRows(workers, X, name)
        if is_dask(X)
        else CallerRows(workers, X, name, thread_count(options.n_jobs))
    )


def find_nearest(workers: Workers, queries: Source, rows: Source, options: Options, k: int) -> Neighbors:
    """Return the nearest `rows` to each of the `queries`. If they are one object, no row is its own."""
    narrow = queries.outline.values.dtype.type is rows.outline.values.dtype.type is np.float32
    if needs_prior(options, rows.summary):
        assert options.p is not None
        options = replace(options, prior=checked_prior(prior_from(rows.moments(), options.p), options))
    terms = _Terms(options, rows.summary, FLOAT32 if narrow else FLOAT64, k)
    best = unfilled(len(queries.outline), k, terms.dtype)
    if not len(queries.outline) or not len(rows.outline):
        return best
    with progress_bar(len(queries.outline) * len(rows.outline), options.progress) as advance:
        if queries is rows and pays_to_pair(workers, len(rows.outline), k):
            _fill_by_pairs(workers, rows, terms, best, advance)
        else:
            _fill_by_tiles(workers, queries, rows, terms, best, advance)
    return best


def _fill_by_tiles(
    workers: Workers, queries: Source, rows: Source, terms: _Terms, best: Neighbors, advance: Advance
) -> None:
    """Split the queries, and split Y as well if a worker cannot hold it."""
    row_parts = row_spans(rows.outline, workers.part_bytes)
    n_parts = math.ceil(_TASKS_PER_THREAD * workers.n_threads / len(row_parts))
    size = min(padded(math.ceil(len(queries.outline) / n_parts)), most_queries(terms.k))
    query_parts = row_spans(queries.outline, min(workers.part_bytes, tuning.SLAB_BYTES), size)

    def calls() -> Iterator[tuple[Any, tuple, Any]]:
        for among in row_parts:
            index = workers.submit(_Terms.indexed, workers.place(terms), rows.part(among))
            for asking in query_parts:
                own = excluded_within(np.r_[asking], among) if queries is rows else None
                yield (asking, among), (index, queries.part(asking)), (terms, best.distances[asking, -1], own)

    for (asking, among), found in workers.run(_search_tile, calls()):
        merge_nearest(best, found, np.r_[asking], among.start)
        advance((asking.stop - asking.start) * (among.stop - among.start))


def _search_tile(
    index: Index, queries: Matrix, request: tuple[_Terms, np.ndarray, np.ndarray | None]
) -> Found:
    terms, bounds, excluded = request
    return pairs.nearest_within(index._search(terms.typed(queries)), terms.k, bounds, excluded)


def _block_rows(workers: Workers, n_rows: int) -> int:
    return padded(math.ceil(n_rows / math.sqrt(2 * _TASKS_PER_THREAD * workers.n_threads)))


def pays_to_pair(workers: Workers, n_rows: int, k: int) -> bool:
    """Tell whether measuring each pair of rows once saves more than the caller then spends on merging."""
    return _block_rows(workers, n_rows) >= _ROWS_PER_MERGE * k * workers.n_threads


def _fill_by_pairs(workers: Workers, rows: Source, terms: _Terms, best: Neighbors, advance: Advance) -> None:
    """Cut the rows into blocks, and let each two blocks meet once for the good of both."""
    size, outline = _block_rows(workers, len(rows.outline)), rows.outline
    ids = np.arange(len(outline))
    if isinstance(rows, CallerRows) and rows.keeps and rows.summary.density < 1:
        # The sparse engine serves both blocks at once only if all rows of the first are the shorter.
        lengths = rows.lengths()
        ids = rows.order = np.argsort(lengths, kind="stable")
        outline = outline if outline.starts is None else replace(outline, starts=offsets(lengths[ids]))
    spans = row_spans(outline, workers.part_bytes / 2, size)
    for span in spans:
        ids[span].sort()  # Ties go by the order within a block.

    def calls() -> Iterator[tuple[Any, tuple, Any]]:
        for blocks in pairs.meetings(spans):
            members = np.concatenate([ids[block] for block in blocks])
            request = terms, best.distances[members, -1]
            yield (blocks, members), ([rows.part(block) for block in blocks],), request

    for (blocks, members), found in workers.run(_search_pair, calls()):
        merge_nearest(best, found, members, members)
        advance(pairs.n_pairs(blocks))


def _search_pair(blocks: list[Matrix], request: tuple[_Terms, np.ndarray]) -> Found:
    terms, bounds = request
    search = terms.indexed(pairs.stacked(blocks))._search(None)
    return pairs.nearest_across(search, len(blocks[0]), terms.k, bounds)
