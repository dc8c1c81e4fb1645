"""A top-k self-join in shares, for workers that each hold all the rows and pack them once."""

from collections.abc import Iterator
from typing import NamedTuple

from ...data import Compressed, summarize_rows
from ...data.compressed import spans_by_cost
from ...metrics import Options, choose_arithmetic
from ...runtime import thread_count, tuning
from ..collectors import Found, NearestCollector
from ..engine import split_by_cost
from ..operand import Operand
from ..request import Nearest, Search
from ..strategies import STRATEGIES, cheapest
from ..strategies.full_scatter import FullScatter, running_cycles
from .remote import RemoteNearest, TileRequest
from .tiles import Tile


class Share(NamedTuple):
    """Some queries with all rows or, in a self-join, a band of `FullScatter`'s positions with all later ones."""

    tile: Tile
    request: TileRequest
    band: tuple[int, int] | None = None

    def answer(self, rows: Operand) -> Found:
        request = self.request
        if self.band is None:
            return request.answer(rows.part(self.tile.queries).unnumbered(), rows)
        search = Search(rows, rows, request.arithmetic, Nearest(request.k), 1, self_join=True)
        collector = NearestCollector(
            rows.n_rows, search.k, request.arithmetic.result, request.excluded, bounds=request.bounds
        )
        collector.collect(FullScatter(search, self.band))
        return Found.among(collector.result())

    def pack(self, rows: Operand) -> None:
        """Give the rows the forms that `answer` is likely to need."""
        if self.band is not None:
            FullScatter(
                Search(rows, rows, self.request.arithmetic, Nearest(self.request.k), 1, self_join=True)
            )
        else:
            self.answer(rows)


class SharedSelfJoin:
    """Deals out the search of some rows among themselves. `options` are those of an `Index` of them.

    Attributes
    ----------
    rows : Operand
        What each worker needs.
    nearest : RemoteNearest
        Takes the answers.
    needs_tiles : bool
        Whether the best strategy measures each pair once, but cannot be cut into bands.
    """

    def __init__(self, rows: Compressed, options: Options, k: int) -> None:
        n_threads = thread_count(options.n_jobs)
        summary = summarize_rows(rows, "the ratings", n_threads)
        arithmetic, self.rows = (
            choose_arithmetic(options, rows.shape[1], summary, summary),
            Operand(rows, summary, True),
        )
        self.nearest = RemoteNearest(len(rows), k, arithmetic, excludes_self=True)
        search = Search(self.rows, self.rows, arithmetic, Nearest(k), n_threads, self_join=True, as_is=True)
        strategy, self._search, _ = cheapest(search, STRATEGIES)
        self.needs_tiles = self._search.self_join and strategy is not FullScatter

    def shares(self, n_threads: int, may_pair: bool) -> Iterator[tuple[Share, float]]:
        """Yield each share, with its part of the whole, only when it is needed: the answers so far bound it."""
        n_rows = self.rows.n_rows
        if self._search.self_join and may_pair:
            running, whole = running_cycles(self._search), Tile(slice(0, n_rows), slice(0, n_rows), True)
            size = running[-1] / (tuning.BANDS_PER_WORKER_THREAD * n_threads)
            for top, bottom in reversed(split_by_cost(running, n_rows, size)):
                share = Share(whole, self.nearest.request(whole), (top, bottom))
                yield share, (running[bottom] - running[top]) / running[-1]
            return
        work = self.rows.matrix.lengths() + self.nearest.k
        size = min(work.sum() // (tuning.TILES_PER_WORKER_THREAD * n_threads) + 1, tuning.ROWS_PER_BLOCK)
        for span in spans_by_cost(work, size):
            tile = Tile(span, slice(0, n_rows))
            yield Share(tile, self.nearest.request(tile)), work[span].sum() / work.sum()
