"""The plan for the sparse panel engine."""

import math
from collections.abc import Iterator

import numpy as np

from ...kernels.engines.meeting import Meeting, Task
from ...kernels.engines.panel import panel_shape, sparse_panels
from ..operand import Operand, aligned_zeros, padded
from . import sparse
from .base import Plan, Search, scattered, split_by_cost
from .costs import offer_cycles, step_cycles

_SMALL_PANEL_BYTES = 4 * 2**20
_PANEL_BYTES_PER_VALUE = 16
"""A larger panel would take memory out of proportion to the input."""
_SPREAD_CYCLES = 12


class _Layout:
    """The kind of panel that suits a search, and which side to spread."""

    def __init__(self, search: Search) -> None:
        metric, self.dtype = search.arithmetic.measure.metric, sparse.sum_dtype(search)
        self.n_vectors, self.n_lanes = panel_shape(sparse.n_sums(search), self.dtype)
        self.width = self.n_vectors * self.n_lanes
        self.n_bytes = sparse.width(search.rows) * self.width * self.dtype.itemsize
        loading = 1.5 if self.n_bytes < 2**15 else 2.2 if self.n_bytes < 2**20 else 3.5
        self.entry_cycles = self.n_vectors * max(step_cycles(metric, search.arithmetic.fills) + 1, loading)
        self.single_cycles = 20 + self.n_vectors * offer_cycles(metric, self.n_lanes, search.keeps_all)
        if search.mirrored:
            lengths = np.sort(search.rows.lengths())
            shorter = float(lengths @ np.arange(len(lengths) + self.width // 2, self.width // 2, -1))
            self.cycles = (shorter * self.entry_cycles + search.n_pairs * self.single_cycles) / self.width
            self.spreads_queries = True
        else:
            costs = self._cycles(search.queries, search.rows), self._cycles(search.rows, search.queries)
            self.cycles, self.spreads_queries = min(costs), costs[0] <= costs[1]

    def _cycles(self, lanes: Operand, singles: Operand) -> float:
        streaming = singles.n_values * self.entry_cycles + singles.n_rows * self.single_cycles
        return math.ceil(lanes.n_rows / self.width) * streaming + lanes.n_values * _SPREAD_CYCLES


class PanelPlan(Plan):
    """A task is a few panels and a range of singles."""

    @staticmethod
    def estimate(search: Search, to_beat: float) -> float:
        packing = search.packing_cycles(sparse.compressing_cycles)
        # A floor from the counts alone, as the full estimate compresses dense input.
        fewer = min(search.queries.summary.density, search.rows.summary.density) * search.rows.n_columns
        if not search.arithmetic.sparse_agrees or packing + search.n_pairs * fewer / 16 >= to_beat:
            return math.inf
        layout = _Layout(search)
        bounded = layout.n_bytes <= max(
            _SMALL_PANEL_BYTES, _PANEL_BYTES_PER_VALUE * search.rows.summary.count
        )
        return (
            layout.cycles + packing + (0 if search.rows.lasting else layout.n_bytes / 2)
            if bounded
            else math.inf
        )

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.layout = layout = _Layout(search)
        self.cycles, self.careful = layout.cycles, search.arithmetic.careful_sparse
        queries = sparse.pack(search, search.queries, layout.dtype, search.mirrored)
        rows = sparse.pack(search, search.rows, layout.dtype, search.mirrored)
        rows = rows._replace(side=self.restricted(rows.side))
        self.query_ids, self.singles_are_queries = queries.side.ids, not layout.spreads_queries
        singles, lanes = (queries, rows) if self.singles_are_queries else (rows, queries)
        (self.singles, self.single_entries), (self.lanes, self.lane_entries) = singles, lanes

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        search, layout, mirrored = self.search, self.layout, self.search.mirrored
        singles, lanes = (
            (search.queries, search.rows) if self.singles_are_queries else (search.rows, search.queries)
        )
        starts = self.single_entries.starts[: singles.n_rows + 1]
        costs = starts * layout.entry_cycles + np.arange(len(starts)) * layout.single_cycles
        n_positions = padded(lanes.n_rows, layout.width)
        length = max(1, int(task_cycles / costs[-1])) * layout.width
        asking = self.singles_are_queries or mirrored, not self.singles_are_queries
        for group in scattered(-(-n_positions // length)):
            left, right = group * length, min((group + 1) * length, n_positions)
            stop = min(right, singles.n_rows) if mirrored else singles.n_rows
            # The longest singles first: they are most like the lanes, and tighten their limits soonest.
            for top, bottom in reversed(split_by_cost(costs, stop, task_cycles)):
                yield Task(top, bottom, left, right, *asking)

    def meet(self, meeting: Meeting) -> None:
        layout = self.layout
        with sparse.borrowed(
            self.search.rows, ("panel", layout.dtype, layout.width), self._scratch
        ) as scratch:
            sparse_panels(meeting, self.single_entries, self.lane_entries, *scratch)

    def _scratch(self) -> tuple[np.ndarray, np.ndarray]:
        panel = aligned_zeros((sparse.width(self.search.rows), self.layout.width), self.layout.dtype)
        panel.fill(np.nan)
        return panel, aligned_zeros((sparse.n_sums(self.search) + 1, self.layout.width), self.layout.dtype)
