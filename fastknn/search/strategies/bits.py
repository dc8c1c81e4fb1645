"""Complete rows of zeros and ones: register tiles on a bit for each value."""

import math
from dataclasses import replace

import numpy as np

from ...kernels.engines.arguments import Side
from ...kernels.engines.interleaved import Panels
from ...metrics.definitions.bits import OnBits
from ...runtime import FLOAT32, aligned_zeros, run_ranges, tuning
from ..operand import Operand, ids_of, packed
from ..request import Search
from . import costs
from .base import EngineStrategy
from .panels import BITS, Layout
from .tiled import TiledEngine, TilePlan

_FEWEST_COLUMNS = 8
_MOST_COLUMNS = 2**24
"""Float32 must hold each count."""


class Bits(EngineStrategy, TiledEngine):
    name = "bits"
    symmetric = True
    dtype, checked = BITS, False

    @staticmethod
    def applies(search: Search) -> bool:
        arithmetic = search.arithmetic
        if not (arithmetic.largest_term and arithmetic.metric.is_summed and arithmetic.metric.n_sums):
            return False
        both = search.rows.summary.merged(search.queries.summary)
        is_binary = both.density == both.grid_step == 1 and both.largest <= 1 and not both.has_negative
        return is_binary and search.is_dense and _FEWEST_COLUMNS <= search.rows.n_columns < _MOST_COLUMNS

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        if not tuning.current().use_bytes:
            return math.inf
        return _plan(_on_bits(search)).cycles(search) + costs.packing(search, _packing_cycles)

    def __init__(self, search: Search) -> None:
        super().__init__(_on_bits(search))
        self.plan = _plan(self.search)
        self.cycles, layout = self.plan.cycles(search), self.plan.layout
        self.broadcast, self.query_panels = _bits_of(search.queries, layout, n_threads=search.n_threads)
        self.vector, self.row_panels = _bits_of(search.rows, layout, n_threads=search.n_threads)


def _on_bits(search: Search) -> Search:
    return search._replace(arithmetic=replace(search.arithmetic, metric=OnBits(search.arithmetic.metric)))


def _plan(search: Search) -> TilePlan:
    return TilePlan.of(search, Layout(BITS, search.rows.n_columns), OnBits.step_cycles)


def _packing_cycles(operand: Operand) -> float:
    return costs.PACK_BITS_PER_BYTE * operand.matrix.values.nbytes


@packed
def _bits_of(operand: Operand, layout: Layout, *, n_threads: int) -> tuple[Side, Panels]:
    n_lanes, n_words, values = layout.n_lanes, layout.n_steps, operand.matrix.values
    panels = aligned_zeros((operand.n_positions // n_lanes, n_words, n_lanes), BITS)
    totals = aligned_zeros((1, operand.n_positions), FLOAT32)
    size = tuning.rows_within(tuning.BROADCAST_BYTES, values[:1].nbytes, n_lanes)

    def pack(first: int, stop: int) -> None:
        for top in range(first, stop, size):
            rows = values[top : min(top + size, stop)]
            words = np.zeros((-(-len(rows) // n_lanes) * n_lanes, n_words), np.uint32)
            octets = np.packbits(rows.astype(bool, copy=False), axis=1)
            words.view(np.uint8)[: len(rows), : octets.shape[1]] = octets
            totals[0, top : top + len(words)] = np.bitwise_count(words).sum(axis=1)
            interleaved = words.view(BITS).reshape(-1, n_lanes, n_words).swapaxes(1, 2)
            panels[top // n_lanes :][: len(interleaved)] = interleaved

    run_ranges(pack, operand.n_rows, _packing_cycles(operand), n_threads, n_lanes)
    return Side(ids_of(operand), totals), Panels(panels, panels)
