"""Every pair of a cosine or Pearson with gaps, in squares whose rows step through only the columns that they have."""

import math

import numpy as np

from ...kernels.engines.arguments import KernelArgs, Side
from ...kernels.engines.gap_skipping import N_PANELS, WORD, skip_gaps
from ...metrics.definitions.cosine import Cosine
from ...runtime import FLOAT64, aligned_empty, padded
from ..calls import call
from ..operand import ids_of
from ..request import Search
from . import costs
from .base import EngineStrategy
from .dense import is_bounded
from .panels import Layout, packing_cycles, panels_of
from .tiled import TiledEngine, TilePlan


class GapSkipping(EngineStrategy, TiledEngine):
    name = "gap skipping"
    symmetric = True

    @staticmethod
    def applies(search: Search) -> bool:
        is_angle = isinstance(search.arithmetic.metric, Cosine)
        return is_angle and search.has_gaps and search.arithmetic.dense_agrees and search.rows.n_columns > 0

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        if search.fits_bytes or not is_bounded(
            search
        ):  # Masked bytes are quicker than floats without a mask.
            return math.inf
        return _cycles(search, _plan(search)) + costs.packing(search, packing_cycles)

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.plan = _plan(search)
        self.cycles, self.dtype, self.checked = (
            _cycles(search, self.plan),
            self.plan.layout.dtype,
            search.arithmetic.checked_dense,
        )
        self.broadcast, self.vector = Side(ids_of(search.queries), None), Side(ids_of(search.rows), None)
        self.query_panels = panels_of(search.queries, self.plan.layout, n_threads=search.n_threads)
        self.row_panels = panels_of(search.rows, self.plan.layout, n_threads=search.n_threads)

    def run_kernel(self, args: KernelArgs) -> None:
        side, chunk_words = self.plan.width, 1 if self.dtype == FLOAT64 else self.plan.chunk // WORD
        sums = aligned_empty((2, side, args.metric.n_totals + 1, side), np.dtype(np.float64))
        call(skip_gaps, args, self.query_panels, self.row_panels, self.visits(args.task), chunk_words, sums)


def _plan(search: Search) -> TilePlan:
    arithmetic = search.arithmetic
    layout = Layout.of(arithmetic, search.rows.n_columns, arithmetic.float_sums)._replace(zeroes_gaps=True)
    density = (search.queries.summary.density + search.rows.summary.density) / 2
    plan = TilePlan.of(
        search, layout, costs.SKIPPING_STEP * density + costs.SKIPPING_COLUMN * arithmetic.metric.n_sums
    )
    tiling = plan.tiling._replace(panels=(True,) * N_PANELS)
    return plan._replace(tiling=tiling, vector_cycles=plan.vector_cycles + costs.SKIPPING_VECTOR)


def _cycles(search: Search, plan: TilePlan) -> float:
    # A square costs the same however few queries it has.
    return plan.cycles(search) * padded(search.queries.n_rows, plan.width) / search.queries.n_rows
