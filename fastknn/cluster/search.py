"""Top-k on a cluster: the tiles of a search as Dask's tasks."""

import math
from collections.abc import Iterator
from typing import Any, Unpack

from ..data import Matrix, Summary, align_columns, check_widths, stacked, with_codes_of
from ..metrics import DistanceOptions, Options, check_options, choose_arithmetic
from ..runtime import check_count, padded, progress_bar, thread_count, tuning
from ..search import (
    Neighbors,
    Operand,
    RemoteNearest,
    Tile,
    TileRequest,
    as_searched,
    fit_options,
    grid,
    most_queries,
    triangle,
    warn_if_thin,
)
from .sources import CallerRows, DaskRows, Source, checked, is_dask
from .workers import Workers, connected

_ROWS_PER_MERGE = 16
"""A merged slot takes the caller about as long as this many pairs take a worker, several times over."""


def kneighbors(
    X: Any, Y: Any = None, *, k: int = 10, client: Any = None, **options: Unpack[DistanceOptions]
) -> Neighbors:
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
    given, name = (X, "X") if Y is None else (Y, "Y")
    searched = checked(given, name) if is_dask(given) else as_searched(given, settings, name)
    if Y is not None:
        has_codes = settings.definition.takes_categories and not is_dask(Y)
        X = checked(with_codes_of(X, searched) if has_codes else X, "X", allow_1d=True)
    with connected(client, settings.n_jobs) as workers:
        rows = queries = _source(workers, searched, name, settings)
        if Y is not None:
            queries = _source(workers, X if is_dask(X) else align_columns(X, rows.outline), "X", settings)
            # A Dask array's width may be unknown until now.
            check_widths(queries.outline.shape[1], rows.outline.shape[1])
        neighbors = find_nearest(workers, queries, rows, settings, k)
        if settings.warns_if_thin:
            warn_if_thin(neighbors, queries.lengths)
    return neighbors


def _source(workers: Workers, X: Any, name: str, options: Options) -> Source:
    if is_dask(X):
        return DaskRows(workers, X, name)
    return CallerRows(workers, X, name, thread_count(options.n_jobs))


def find_nearest(workers: Workers, queries: Source, rows: Source, options: Options, k: int) -> Neighbors:
    """Return the nearest `rows` to each of the `queries`. If they are one object, no row is its own."""
    (n_queries, n_columns), n_rows = queries.outline.shape, rows.outline.shape[0]
    options = fit_options(options, rows.outline, rows.summary, rows.each_part)
    arithmetic = choose_arithmetic(options, n_columns, queries.summary, rows.summary)
    order = None
    tiles: Iterator[Tile] = iter(())
    if queries is rows and n_rows and pays_to_pair(workers, n_rows, k):
        order, parts = rows.in_blocks(workers.part_bytes / 2, _block_rows(workers, n_rows))
        tiles = triangle(parts)
    elif n_queries and n_rows:
        # Split the queries, and split Y as well if a worker cannot hold it.
        parts = rows.outline.spans(workers.part_bytes)
        n_parts = math.ceil(tuning.TILES_PER_WORKER_THREAD * workers.n_threads / len(parts))
        size = min(padded(math.ceil(n_queries / n_parts)), most_queries(k))
        tiles = grid(queries.outline.spans(min(workers.part_bytes, tuning.SLAB_BYTES), size), parts)
    nearest = RemoteNearest(n_queries, k, arithmetic, queries is rows, order)
    with progress_bar(n_queries * n_rows, options.progress, "Search") as advance:
        for tile, found in workers.run(_search_tile, _tasks(workers, queries, rows, tiles, nearest)):
            nearest.add(tile, found)
            advance(tile.n_pairs)
    return nearest.result()


def _block_rows(workers: Workers, n_rows: int) -> int:
    return padded(math.ceil(n_rows / math.sqrt(2 * tuning.TILES_PER_WORKER_THREAD * workers.n_threads)))


def pays_to_pair(workers: Workers, n_rows: int, k: int) -> bool:
    """Tell whether measuring each pair of rows once saves more than the caller then spends on merging."""
    return _block_rows(workers, n_rows) >= _ROWS_PER_MERGE * k * workers.n_threads


def _tasks(
    workers: Workers, queries: Source, rows: Source, tiles: Iterator[Tile], nearest: RemoteNearest
) -> Iterator[tuple[Tile, tuple, Any]]:
    """Yield each tile's task only when it is needed, so that its request profits from the answers before it."""
    span = packed = None
    for tile in tiles:
        if not tile.self_join and tile.rows != span:
            span = tile.rows
            packed = workers.submit(Operand, rows.part(span), workers.place(rows.summary), True)
        parts = [queries.part(part) for part in (tile.spans if tile.self_join else [tile.queries])]
        yield tile, (parts, None if tile.self_join else packed), (queries.summary, nearest.request(tile))


def _search_tile(parts: list[Matrix], rows: Operand | None, terms: tuple[Summary, TileRequest]) -> Any:
    summary, request = terms
    return request.answer(Operand(stacked(parts), summary), rows)
