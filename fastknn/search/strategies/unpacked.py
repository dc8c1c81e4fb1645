"""The dense tile with its sides swapped, for a few queries: those are packed, and the rows are broadcast as stored."""

import math
from collections.abc import Iterator

from ...data import scanned
from ...kernels.engines.arguments import KernelArgs, Side, Task
from ...kernels.engines.dense import Visits, dense_tiles
from ...kernels.engines.interleaved import Panels
from ...runtime import for_kernels, padded, spans, tuning
from ..calls import call
from ..operand import ids_of
from ..request import Search
from . import costs
from .base import EngineStrategy
from .dense import is_bounded
from .panels import Layout, panels_of
from .tiled import TilePlan, new_spill_buffer


class Unpacked(EngineStrategy):
    name = "unpacked"
    broadcasts_queries = False
    shares_queries = True

    @staticmethod
    def applies(search: Search) -> bool:
        arithmetic = search.arithmetic
        needs_no_coding = search.rows.matrix.values.dtype == arithmetic.float_sums and not arithmetic.centered
        return needs_no_coding and search.is_dense and search.is_complete

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        if search.rows.reused or search.queries.n_rows > tuning.MOST_BROADCAST_ROWS or not is_bounded(search):
            return math.inf
        return _cycles(search, _layout(search))

    @staticmethod
    def reads_rows_once(search: Search) -> bool:
        return True

    @staticmethod
    def is_replayable(search: Search) -> bool:
        return True

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.layout = layout = _layout(search)
        self.dtype, self.checked = layout.dtype, search.arithmetic.checked_dense
        self.cycles = _cycles(search, layout)
        # Totals would take a pass of their own over the rows, so each pair carries all its sums.
        self.broadcast, self.vector = Side(ids_of(search.rows), None), Side(ids_of(search.queries), None)
        height = 8 if search.arithmetic.metric.n_sums == 1 else 3
        self.tiling = TilePlan.of(search, layout).tiling._replace(rows=(True,) * height, panels=(True,))
        self.queries = panels_of(search.queries, layout, n_threads=search.n_threads)
        self.rows = Panels(for_kernels(search.rows.matrix.values), self.queries.presence)

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        n_rows, width = self.search.rows.n_rows, padded(self.search.queries.n_rows, self.layout.n_lanes)
        size = min(
            math.ceil(n_rows * task_cycles / self.cycles),
            tuning.rows_within(tuning.PASSING_BYTES, self.layout.row_bytes, len(self.tiling.rows)),
        )
        return (Task(span.start, span.stop, 0, width, False, True) for span in spans(n_rows, size))

    def run_kernel(self, args: KernelArgs) -> None:
        if self.row_summaries is not None:
            self.row_summaries.append(scanned(self.search.rows.matrix.slice(args.task.top, args.task.bottom)))
        call(dense_tiles, args, self.tiling, self.rows, self.queries, Visits(1, 1), new_spill_buffer())


def _layout(search: Search) -> Layout:
    return Layout.of(search.arithmetic, search.rows.n_columns, search.arithmetic.float_sums)


def _cycles(search: Search, layout: Layout) -> float:
    metric, n_rows = search.arithmetic.metric, search.rows.n_rows
    adding = costs.UNPACKED_STEP * layout.n_steps * costs.step(metric, False)
    vector = adding + costs.offering(metric, layout.n_lanes, search.wants_all)
    storing = costs.STORE_DOWN * search.n_pairs * search.wants_all
    measuring = vector * n_rows * math.ceil(search.queries.n_rows / layout.n_lanes) + storing
    return max(measuring, costs.reading(n_rows * layout.row_bytes)) + costs.selection(search, layout.n_lanes)
