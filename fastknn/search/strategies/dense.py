"""Every pair, in register tiles of floats, or of bytes where those hold the values exactly."""

import math
from functools import partial

from ...data import scanned
from ...kernels.engines.arguments import KernelArgs, Side
from ...kernels.engines.interleaved import Panels
from ...runtime import BYTE, is_affordable, tuning, with_scratch
from ..operand import Operand, ids_of
from ..request import Search
from . import costs
from .base import EngineStrategy
from .panels import Layout, add_up, interleave, packing_cycles, panels_of, totals_of
from .tiled import TiledEngine, TilePlan

_LEAST_DENSITY = 1 / 16
"""Below this, spreading sparse rows out would take memory out of proportion to them."""


def plan_of(search: Search) -> TilePlan:
    dtype = BYTE if search.fits_bytes else search.arithmetic.float_sums
    return TilePlan.of(search, Layout.of(search.arithmetic, search.rows.n_columns, dtype))


def is_bounded(search: Search) -> bool:
    """Tell whether panels would take memory in proportion to the rows."""
    rows = search.rows
    is_filled = not rows.is_compressed or rows.summary.density >= _LEAST_DENSITY
    return is_filled and is_affordable(8 * tuning.PADDING * rows.n_columns, rows.summary.cells)


def packs_in_passing(search: Search, plan: TilePlan | None = None) -> bool:
    """Tell whether the rows will be read just once. Each task then packs its own, while they are in the cache."""
    is_once = not search.rows.reused and search.rows is not search.queries
    return is_once and search.queries.n_rows <= (plan or plan_of(search)).block_height(search)


class Dense(EngineStrategy, TiledEngine):
    name = "dense"
    symmetric = True

    @staticmethod
    def applies(search: Search) -> bool:
        return search.arithmetic.dense_agrees

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        if search.arithmetic.sparse_agrees and not is_bounded(search):
            return math.inf
        return plan_of(search).cycles(search) + costs.packing(search, packing_cycles)

    reads_rows_once = staticmethod(packs_in_passing)

    @staticmethod
    def is_replayable(search: Search) -> bool:
        return search.rows.reused or not search.rows.is_compressed

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.plan = plan_of(search)
        self.cycles, self.dtype = self.plan.cycles(search), self.plan.layout.dtype
        self.checked = search.arithmetic.checked_dense
        self.broadcast, self.query_panels = self._pack(search.queries)
        self.in_passing = packs_in_passing(search, self.plan)
        if self.in_passing:
            self.vector = Side(ids_of(search.rows), None)
            self.cycles += packing_cycles(search.rows)
            self.most_task_rows = tuning.rows_within(
                tuning.PASSING_BYTES, self.plan.layout.row_bytes, self.plan.width
            )
            self.buffers: list[Panels] = []
        else:
            self.vector, self.row_panels = self._pack(search.rows)

    def _pack(self, operand: Operand) -> tuple[Side, Panels]:
        (layout, has_totals, _, chunk, _), n_threads = self.plan, self.search.n_threads
        totals = (
            totals_of(operand, layout, self.search.arithmetic, chunk, n_threads=n_threads)
            if has_totals
            else None
        )
        return Side(ids_of(operand), totals), panels_of(operand, layout, n_threads=n_threads)

    def run_kernel(self, args: KernelArgs) -> None:
        if not self.in_passing:
            super().run_kernel(args)
            return
        allocate = partial(self.plan.layout.allocate, min(self.most_task_rows, self.search.rows.n_positions))
        with_scratch(self.buffers, allocate, partial(self._pack_and_run, args))

    def _pack_and_run(self, args: KernelArgs, buffer: Panels) -> None:
        (layout, has_totals, _, chunk, _), rows = self.plan, self.search.rows
        left, right = args.task.left, args.task.right
        panels = Panels(*(array[: (right - left) // layout.n_lanes] for array in buffer))
        if rows.is_compressed:
            panels.presence.fill(0)
        part = rows.matrix.slice(min(left, rows.n_rows), right)
        if self.row_summaries is not None:
            self.row_summaries.append(scanned(part))
        interleave(Operand(part, rows.summary), layout, panels, 1)
        side = Side(
            self.vector.ids[left:right],
            add_up(panels, self.search.arithmetic, chunk, 1) if has_totals else None,
        )
        self.run_tiles(
            args._replace(vector=side, task=args.task._replace(left=0, right=right - left)), panels
        )
