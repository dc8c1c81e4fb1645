"""The plan for the dense engine."""

import math
from collections.abc import Iterator

import numpy as np

from ...kernels.engines import dense
from ...kernels.engines.dense import Panels, Walk
from ...kernels.engines.meeting import Meeting, Side, Task
from ...kernels.metrics.protocol import MISSING_BYTE
from ...kernels.simd import cpu
from .. import tuning
from ..arithmetic import FLOAT32, FLOAT64
from ..memory import require_memory
from ..operand import Operand, aligned_zeros, padded
from ..threads import run_ranges
from .base import Plan, Search, scattered, scattered_stride
from .costs import offer_cycles, step_cycles

_BYTE = np.dtype(np.int8)
_LEAST_DENSITY = 1 / 16
"""Below this, spreading sparse rows out would take memory out of proportion to them."""
_FEW_QUERIES = 16
"""So few that the time goes to reading Y, which is quickest in order."""


class _Layout:
    """The kind of panel that suits a search."""

    def __init__(self, search: Search) -> None:
        arithmetic, metric = search.arithmetic, search.arithmetic.measure.metric
        if arithmetic.byte_step and cpu.HAS_BYTE_PRODUCTS and tuning.current().use_bytes:
            self.dtype, self.step, self.chunk = _BYTE, arithmetic.byte_step, tuning.BYTE_CHUNK
        else:
            self.dtype, self.step = FLOAT32 if arithmetic.largest_term else arithmetic.sums, 1.0
            adds_float32 = self.dtype == FLOAT32 and arithmetic.degree != math.inf
            self.chunk = tuning.FLOAT32_CHUNK if adds_float32 else 2**31
        n_columns, self.n_lanes = search.rows.n_columns, dense.lanes_of(self.dtype)
        self.word = np.dtype(np.int64 if self.dtype == FLOAT64 else np.int32)
        self.n_steps = -(-n_columns // 4) if self.dtype == _BYTE else n_columns
        self.n_words = -(-n_columns // (8 * self.word.itemsize))
        self.row_bytes = self.n_steps * self.word.itemsize
        self.complete = search.queries.summary.density == search.rows.summary.density == 1
        self.gaps = not (self.complete or arithmetic.fills)
        self.has_totals = not self.gaps and metric.n_sums > 0 and metric.n_cross_sums < metric.n_sums

        step = step_cycles(metric, self.has_totals) + (0.5 if self.gaps else 0) if metric.n_sums else 0
        vector = self.n_steps * step * (1.6 if self.dtype == _BYTE else 1)
        vector += 2 * self.n_words * (not self.complete) + offer_cycles(
            metric, self.n_lanes, search.keeps_all
        )
        self.pair_cycles = vector / self.n_lanes
        # A tile of a few queries costs as much as a full one.
        self.cycles = self.pair_cycles * search.n_pairs * max(1, 6 / search.queries.n_rows)


class DensePlan(Plan):
    """Queries are the singles. A task is a block of them, small enough to stay in cache, and a range of rows."""

    @staticmethod
    def estimate(search: Search, to_beat: float) -> float:
        rows = search.rows
        bounded = rows.matrix.starts is None or rows.summary.density >= _LEAST_DENSITY
        if not search.arithmetic.dense_agrees or (search.arithmetic.sparse_agrees and not bounded):
            return math.inf
        return _Layout(search).cycles + search.packing_cycles(lambda side: 4 * side.n_rows * side.n_columns)

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.layout = layout = _Layout(search)
        self.cycles, self.careful = layout.cycles, search.arithmetic.careful_dense
        self.walk = Walk(
            gaps=True if layout.gaps else None,
            chunk=layout.chunk,
            unit=layout.step**search.arithmetic.degree if layout.dtype == _BYTE else 1.0,
            n_words=0 if layout.complete else layout.n_words,
            base_overlap=search.rows.n_columns if layout.complete else 0,
            stride=1,
        )
        self.singles, self.query_panels = self._pack(search.queries)
        side, self.row_panels = self._pack(search.rows)
        self.lanes, self.query_ids = self.restricted(side), self.singles.ids

    def _pack(self, operand: Operand) -> tuple[Side, Panels]:
        key = "panels", self.layout.dtype, self.layout.step, self.search.arithmetic.centered
        panels = operand.packed(key, lambda: self._interleave(operand))
        totals = (
            operand.packed((*key, "totals"), lambda: self._sum(panels)) if self.layout.has_totals else None
        )
        return Side(operand.packed("ids", operand.ids), totals), panels

    def _interleave(self, operand: Operand) -> Panels:
        layout, arithmetic, n_threads = self.layout, self.search.arithmetic, self.search.n_threads
        require_memory(
            operand.n_positions * layout.row_bytes, "the packed copy of the rows", "search fewer at a time"
        )
        n_panels = operand.n_positions // layout.n_lanes
        panels = Panels(
            aligned_zeros(
                (n_panels, layout.n_steps, cpu.VECTOR_BYTES // layout.dtype.itemsize), layout.dtype
            ),
            aligned_zeros((n_panels, layout.n_words, layout.n_lanes), layout.word),
        )
        centers = (
            operand.centers(arithmetic.fills, n_threads) if arithmetic.centered else np.zeros(operand.n_rows)
        )
        missing = MISSING_BYTE if layout.dtype == _BYTE else math.nan
        blanks = 0.0 - centers if arithmetic.fills else np.full(operand.n_rows, missing, np.float64)
        arguments = operand.rows(), centers, 1 / layout.step, blanks, operand.n_columns, panels
        cycles = 4 * operand.n_rows * operand.n_columns
        run_ranges(
            lambda *span: dense.pack_panels(*arguments, *span),
            operand.n_rows,
            cycles,
            n_threads,
            layout.n_lanes,
        )
        return panels

    def _sum(self, panels: Panels) -> np.ndarray:
        metric, n_lanes = self.search.arithmetic.measure.metric, self.layout.n_lanes
        totals = aligned_zeros((metric.n_totals, len(panels.values) * n_lanes), FLOAT64)
        arguments, cycles = (metric, panels, self.walk, totals), panels.values.nbytes / 8
        run_ranges(
            lambda *span: dense.sum_panels(*arguments, *span),
            totals.shape[1],
            cycles,
            self.search.n_threads,
            n_lanes,
        )
        return totals

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        width, n_queries, mirrored = (
            dense.TILE_PANELS * self.layout.n_lanes,
            self.search.queries.n_rows,
            self.search.mirrored,
        )
        height = min(
            tuning.rows_within(tuning.SINGLES_BYTES, self.layout.row_bytes, width), tuning.MOST_SINGLES
        )
        length = (
            max(1, int(task_cycles * self.search.n_pairs / (self.cycles * min(height, n_queries) * width)))
            * width
        )
        n_positions = padded(self.search.rows.n_rows, width)
        # Ranges outermost, so that threads mostly serve different queries.
        for part in scattered(-(-n_positions // length)):
            left, right = part * length, min((part + 1) * length, n_positions)
            for block in scattered(-(-(min(right, n_queries) if mirrored else n_queries) // height)):
                top = block * height
                yield Task(
                    top,
                    min(top + height, n_queries),
                    max(left, top) if mirrored else left,
                    right,
                    True,
                    mirrored,
                )

    def meet(self, meeting: Meeting) -> None:
        task, n_lanes = meeting.task, self.layout.n_lanes
        walk = self.walk
        if self.search.queries.n_rows > _FEW_QUERIES and not self.search.keeps_all:
            walk = walk._replace(
                stride=scattered_stride(
                    (task.stop_lane - task.first_lane) // (dense.TILE_PANELS * n_lanes) or 1
                )
            )
        spilled = aligned_zeros((dense.MOST_TILE_SUMS * n_lanes,), FLOAT64)
        dense.dense_tiles(meeting, self.query_panels, self.row_panels, walk, spilled)
