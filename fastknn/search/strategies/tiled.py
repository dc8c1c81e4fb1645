"""The dense engine, which the strategies on floats, bytes and bits share."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...kernels.engines.arguments import KernelArgs, Task, count_sums
from ...kernels.engines.dense import Visits, dense_tiles
from ...kernels.engines.interleaved import Panels
from ...kernels.engines.storage import SPILL_VECTORS
from ...kernels.engines.tile import Tiling
from ...kernels.simd import cpu
from ...runtime import BYTE, FLOAT64, aligned_zeros, padded, tuning
from ..calls import call
from ..engine import Engine, scattered, scattered_stride
from ..request import Search
from . import costs
from .panels import Layout

FEW_QUERIES = 16
"""So few that the time goes to reading the rows, which is quickest in order."""


class TilePlan(NamedTuple):
    """The register tile that suits a search of some panels, and what it costs."""

    layout: Layout
    has_totals: bool
    tiling: Tiling
    chunk: int
    """The steps after which sums are widened, whether or not the rows have so many."""
    vector_cycles: float
    """The cost of one vector of pairs."""

    @staticmethod
    def of(
        search: Search, layout: Layout, step_cycles: float | None = None, byte_chunk: int = tuning.BYTE_CHUNK
    ) -> "TilePlan":
        """Plan the tile. A metric that takes sums of its own, from totals, gives its `step_cycles`."""
        metric, gaps, complete = search.arithmetic.metric, search.has_gaps, search.is_complete
        has_totals = step_cycles is not None or (not gaps and metric.n_cross_sums < metric.n_sums)
        if step_cycles is None:
            step_cycles = costs.dense_step(metric, layout.dtype, has_totals, gaps)
        if layout.dtype == FLOAT64 or not metric.is_summed:
            chunk = layout.n_steps + 1
        elif layout.dtype.kind == "f":
            chunk = tuning.CENTERED_CHUNK if layout.centered else tuning.FLOAT32_CHUNK
        else:
            chunk = byte_chunk
        height, n_panels = _shape(search, layout, max(1, count_sums(metric, has_totals)))
        tiling = Tiling(
            rows=(True,) * height,
            panels=(True,) * n_panels,
            gaps=gaps or None,
            counts=not complete or None,
            n_columns=layout.n_columns,
            chunk=chunk if layout.n_steps > chunk else None,
        )
        cycles = layout.n_steps * step_cycles + (0 if complete else costs.COUNT_WORD * layout.n_words)
        return TilePlan(
            layout,
            has_totals,
            tiling,
            chunk,
            cycles + costs.offering(metric, layout.n_lanes, search.wants_all),
        )

    @property
    def width(self) -> int:
        return len(self.tiling.panels) * self.layout.n_lanes

    def block_height(self, search: Search) -> int:
        """Return how many queries stay in the cache, with their lists, while all rows pass by."""
        query_bytes = self.layout.row_bytes + 4 * search.k
        return min(
            tuning.rows_within(tuning.BROADCAST_BYTES, query_bytes, self.width), tuning.MOST_BROADCAST_ROWS
        )

    def cycles(self, search: Search) -> float:
        n_queries = search.queries.n_rows
        # A tile of a few queries costs as much as a full one, and one that is a single row waits for its loads.
        n_idle = max(1, max(len(self.tiling.rows), 2) / n_queries)
        selection = costs.selection(search, n_queries if search.self_join else self.width)
        adding = self.vector_cycles / self.layout.n_lanes * search.n_pairs * n_idle
        if search.wants_all and search.self_join:
            adding += search.n_pairs * costs.STORE_DOWN
        return max(adding, costs.reading(search.rows.n_rows * self.layout.row_bytes)) + selection


def _shape(search: Search, layout: Layout, n_sums: int) -> tuple[int, int]:
    """Return a tile's height in rows and its width in panels, so that its sums fill the registers."""
    n_cells = 1 << max(2, cpu.SUM_REGISTERS // n_sums).bit_length() - 1
    if search.queries.n_rows == 1 and search.rows.reused:
        return 1, min(n_cells, tuning.PADDING // layout.n_lanes)
    if layout.dtype == BYTE and 2 * n_sums >= cpu.SUM_REGISTERS:
        return 1, 1  # Products of bytes need registers of their own, and a second cell's sums would spill.
    # Wide is better where it fits, as broadcasting a value costs a cycle.
    n_panels = 4 if n_cells >= 16 else 2
    # A long step needs the registers itself, and hides the latency of its sums.
    step_cycles = search.arithmetic.metric.step_cycles
    tallest = 1 if step_cycles > 20 else 2 if step_cycles >= 5 else 8
    return min(n_cells // n_panels, tallest, layout.n_lanes), n_panels


def new_spill_buffer() -> np.ndarray:
    return aligned_zeros((SPILL_VECTORS * cpu.VECTOR_BYTES // 4,), np.dtype(np.int32))


class TiledEngine(Engine):
    """Queries are broadcast. A task is a block of them, small enough to stay in cache, and a range of rows."""

    shares_queries = True
    plan: TilePlan
    query_panels: Panels
    row_panels: Panels
    most_task_rows = 2**31
    one_in = 1
    """Only one in so many tiles is visited."""

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        search, width, height = self.search, self.plan.width, self.plan.block_height(self.search)
        n_queries, n_positions, self_join = (
            search.queries.n_rows,
            padded(search.rows.n_rows, width),
            search.self_join,
        )
        task_pairs = task_cycles * search.n_pairs / self.cycles
        length = min(math.ceil(task_pairs / min(height, n_queries) / width) * width, self.most_task_rows)
        # Ranges outermost, so that threads mostly serve different queries.
        for part in scattered(-(-n_positions // length)):
            left, right = part * length, min((part + 1) * length, n_positions)
            for block in scattered(-(-(min(right, n_queries) if self_join else n_queries) // height)):
                top, bottom = block * height, min((block + 1) * height, n_queries)
                yield Task(top, bottom, max(left, top) if self_join else left, right, True, self_join)

    def run_kernel(self, args: KernelArgs) -> None:
        self.run_tiles(args, self.row_panels)

    def run_tiles(self, args: KernelArgs, row_panels: Panels) -> None:
        visits = self.visits(args.task)
        call(dense_tiles, args, self.plan.tiling, self.query_panels, row_panels, visits, new_spill_buffer())

    def visits(self, task: Task) -> Visits:
        if self.search.queries.n_rows <= FEW_QUERIES or self.search.wants_all:
            return Visits(1, self.one_in)
        return Visits(scattered_stride((task.right - task.left) // self.plan.width), self.one_in)
