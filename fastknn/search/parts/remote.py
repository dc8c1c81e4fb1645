"""A top-k search whose tiles run elsewhere: each is asked for with plain data, and its answer is merged here."""

from typing import NamedTuple

import numpy as np

from ...metrics import Arithmetic
from ..collectors import Found, NearestCollector
from ..dispatch import run_search
from ..neighbors import Neighbors
from ..operand import Operand
from ..request import Nearest, Search
from .across import run_across
from .tiles import Tile


class TileRequest(NamedTuple):
    """All that it takes to search one tile, but for its rows."""

    arithmetic: Arithmetic
    k: int
    bounds: np.ndarray
    """The largest distance that each query still wants."""
    excluded: np.ndarray | None
    n_queries: int

    def answer(self, queries: Operand, rows: Operand | None) -> Found:
        """Search the tile on one thread. For a self-join, `queries` holds both its parts, and there are no `rows`."""
        search = Search(queries, rows or queries, self.arithmetic, Nearest(self.k), 1, self_join=rows is None)
        collector = NearestCollector(
            queries.n_rows, search.k, self.arithmetic.result, self.excluded, bounds=self.bounds
        )
        if rows is None:
            run_across(search, self.n_queries, collector)
        else:
            run_search(search, collector)
        return Found.among(collector.result())


class RemoteNearest:
    """Each query's k nearest rows so far, which bound each later tile. The order of the tiles changes nothing.

    If `excludes_self`, query i never wants row i. `order` gives the row at each position of a self-join's tiles.
    """

    def __init__(
        self,
        n_queries: int,
        k: int,
        arithmetic: Arithmetic,
        excludes_self: bool,
        order: np.ndarray | None = None,
    ) -> None:
        self.k, self.arithmetic, self.excludes_self, self.order = k, arithmetic, excludes_self, order
        self.collector = NearestCollector(n_queries, k, arithmetic.result)
        self.collector.expect_pieces()

    def request(self, tile: Tile) -> TileRequest:
        queries, excluded = self._queries(tile), None
        if self.excludes_self:
            excluded = np.arange(len(queries)) if tile.self_join else queries - tile.rows.start
        return TileRequest(self.arithmetic, self.k, self.collector.bounds[queries], excluded, tile.shape[0])

    def add(self, tile: Tile, found: Found) -> None:
        queries = self._queries(tile)
        rows = queries[found.indices] if tile.self_join else found.indices + np.int64(tile.rows.start)
        self.collector.merge(found._replace(indices=rows), queries)

    def result(self) -> Neighbors:
        return self.collector.result()

    def _queries(self, tile: Tile) -> np.ndarray:
        positions = np.r_[tile.spans if tile.self_join else tile.queries]
        return positions if self.order is None else self.order[positions]
