"""Every pair of sparse rows: a panel of them is spread out densely, and the others stream past it."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...kernels.compressed import Entries
from ...kernels.engines.arguments import KernelArgs, Side, Task
from ...kernels.engines.panel import PanelWorkspace, panel_vectors, sparse_panels
from ...kernels.engines.storage import blank_of, lanes_of
from ...runtime import BYTE, FLOAT32, aligned_empty, is_affordable, padded, with_scratch
from ..engine import scattered, split_by_cost
from ..operand import Operand, lengths_of
from ..request import Search
from . import costs, entries
from .base import EngineStrategy
from .tiled import new_spill_buffer


class _Plan:
    """The kind of panel that suits a search, and which side to spread."""

    def __init__(self, search: Search) -> None:
        metric, sums = search.arithmetic.metric, entries.sum_dtype(search)
        self.dtype = BYTE if sums == FLOAT32 and search.fits_bytes else sums
        n_vectors, n_lanes = panel_vectors(entries.n_sums(search), self.dtype), lanes_of(self.dtype)
        self.width = n_vectors * n_lanes
        n_slots = min(search.rows.n_columns, self.width * search.rows.n_values / search.rows.n_rows)
        n_bytes = n_slots * self.width * self.dtype.itemsize + 4 * entries.columns_for(search).width
        self.entry_cycles = n_vectors * costs.panel_entry(
            metric, self.dtype, search.arithmetic.fills, n_bytes
        )
        vector_cycles = costs.PANEL_VECTOR + costs.offering(metric, n_lanes, search.wants_all)
        self.row_cycles = costs.PANEL_ROW + n_vectors * vector_cycles
        if search.self_join:
            lengths = np.sort(lengths_of(search.rows))
            shorter = float((lengths * np.arange(len(lengths) + self.width / 2, self.width / 2, -1)).sum())
            self.cycles = (shorter * self.entry_cycles + search.n_pairs * self.row_cycles) / self.width
            self.cycles += (
                costs.selection(search, len(lengths))
                + search.wants_all * search.n_pairs * costs.STORE_ANYWHERE
            )
            self.spreads_queries = True
        else:
            both_ways = (
                self._cycles(search.queries, search.rows)
                + costs.selection(search, self.width)
                + search.wants_all * search.n_pairs * costs.STORE_DOWN,
                self._cycles(search.rows, search.queries) + costs.selection(search, search.queries.n_rows),
            )
            self.cycles, self.spreads_queries = min(both_ways), both_ways[0] <= both_ways[1]

    def _cycles(self, spread: Operand, streamed: Operand) -> float:
        streaming = streamed.n_values * self.entry_cycles + streamed.n_rows * self.row_cycles
        return math.ceil(spread.n_rows / self.width) * streaming + spread.n_values * costs.SPREAD_ENTRY


class Panel(EngineStrategy):
    """A task is a few panels and a range of the broadcast rows."""

    name = "panel"
    symmetric = shares_queries = True
    query_bytes = staticmethod(entries.query_bytes)

    @staticmethod
    def applies(search: Search) -> bool:
        return search.arithmetic.sparse_agrees

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        if entries.is_one_sparse_query(search):
            return math.inf
        packing = costs.packing(search, entries.packing_cycles)
        # A floor from the counts alone, as the full estimate counts each row's values.
        fewer = min(search.queries.summary.density, search.rows.summary.density) * search.rows.n_columns
        if search.n_pairs * fewer / 32 + costs.selection(search, 1) + packing >= to_beat:
            return math.inf
        plan = _Plan(search)
        spread = search.queries if plan.spreads_queries else search.rows
        n_bytes = min(spread.n_columns, spread.n_values) * plan.width * plan.dtype.itemsize
        is_bounded = is_affordable(n_bytes, sum(side.n_values for side in search.sides))
        return plan.cycles + packing if is_bounded else math.inf

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.plan = _Plan(search)
        self.cycles, self.dtype = self.plan.cycles, self.plan.dtype
        self.checked = search.arithmetic.checked_sparse
        self.layout = entries.EntryLayout.of(search, self.dtype)
        self.broadcasts_queries = not self.plan.spreads_queries
        self.operands = (
            (search.queries, search.rows) if self.broadcasts_queries else (search.rows, search.queries)
        )
        (self.broadcast, self.x_rows), (self.vector, self.y_rows) = map(self._pack, self.operands)
        self.workspaces: list[PanelWorkspace] = []

    def _pack(self, operand: Operand) -> tuple[Side, Entries]:
        arithmetic, n_threads = self.search.arithmetic, self.search.n_threads
        return (
            entries.side_of(operand, self.layout, self.search.self_join, arithmetic, n_threads=n_threads),
            entries.entries_of(operand, self.layout, self.search.self_join, n_threads=n_threads),
        )

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        plan, self_join = self.plan, self.search.self_join
        n_broadcast, n_spread = (operand.n_rows for operand in self.operands)
        starts = self.x_rows.starts[: n_broadcast + 1]
        running_costs = starts * plan.entry_cycles + np.arange(len(starts)) * plan.row_cycles
        n_positions = padded(n_spread, plan.width)
        length = max(1, int(task_cycles / running_costs[-1])) * plan.width
        are_queries = self.broadcasts_queries or self_join, not self.broadcasts_queries
        for group in scattered(-(-n_positions // length)):
            left, right = group * length, min((group + 1) * length, n_positions)
            stop = min(right, n_broadcast) if self_join else n_broadcast
            for top, bottom in reversed(split_by_cost(running_costs, stop, task_cycles)):
                yield Task(top, bottom, left, right, *are_queries)

    def run_kernel(self, args: KernelArgs) -> None:
        with_scratch(
            self.workspaces, self._new_workspace, partial(sparse_panels, args, self.x_rows, self.y_rows)
        )

    def _new_workspace(self) -> PanelWorkspace:
        n_columns, width = self.layout.columns.width, self.plan.width
        most_entries = int(np.diff(self.y_rows.starts[::width]).max())
        panel = aligned_empty((min(n_columns, most_entries) + 2, width), self.dtype)
        panel[0] = blank_of(self.dtype)
        return PanelWorkspace(np.zeros(n_columns, np.int32), panel, new_spill_buffer())
