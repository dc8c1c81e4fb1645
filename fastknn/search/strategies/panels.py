"""Packing dense panels, for the strategies that run the register tile."""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.engines.interleaved import Coding, Panels, pack_panels, pack_squares, sum_panels
from ...kernels.engines.storage import blank_of, lanes_of, values_per_lane
from ...metrics import Arithmetic
from ...runtime import BYTE, FLOAT64, aligned_zeros, for_kernels, padded, require_memory
from ..calls import call_in_ranges
from ..operand import Operand, centers_of, packed, rows_of
from . import costs

BITS = np.dtype(np.int32)
"""The dtype of panels that hold a bit for each value."""


class Layout(NamedTuple):
    """How rows are packed into panels."""

    dtype: np.dtype
    n_columns: int
    step: float = 1.0
    """What 1 in a byte is worth."""
    centered: bool = False
    fills: bool = False
    zeroes_gaps: bool = False
    """Whether a gap that is to be skipped is packed as 0 all the same."""

    @staticmethod
    def of(arithmetic: Arithmetic, n_columns: int, dtype: np.dtype) -> "Layout":
        step = arithmetic.byte_step if dtype == BYTE else 1.0
        return Layout(dtype, n_columns, step, arithmetic.centered, arithmetic.fills)

    @property
    def n_lanes(self) -> int:
        return lanes_of(self.dtype)

    @property
    def word(self) -> np.dtype:
        return np.dtype(np.int64 if self.dtype == FLOAT64 else np.int32)

    @property
    def n_words(self) -> int:
        return -(-self.n_columns // (8 * self.word.itemsize))

    @property
    def n_steps(self) -> int:
        return -(-self.n_columns // (32 if self.dtype == BITS else values_per_lane(self.dtype)))

    @property
    def row_bytes(self) -> int:
        return self.n_steps * self.word.itemsize

    def allocate(self, n_positions: int) -> Panels:
        n_panels, vector = n_positions // self.n_lanes, self.n_lanes * values_per_lane(self.dtype)
        require_memory(
            n_positions * self.row_bytes, "the packed copy of the rows", "pass them as a memory-mapped array"
        )
        return Panels(
            aligned_zeros((n_panels, self.n_steps, vector), self.dtype),
            aligned_zeros((n_panels, self.n_words, self.n_lanes), self.word),
        )


def packing_cycles(operand: Operand) -> float:
    return (
        (costs.PACK_SINGLY if operand.is_compressed else costs.PACK_IN_SQUARES)
        * operand.n_rows
        * max(operand.n_columns, 4)
    )


@packed
def panels_of(operand: Operand, layout: Layout, *, n_threads: int) -> Panels:
    return interleave(operand, layout, layout.allocate(operand.n_positions), n_threads)


@packed
def totals_of(
    operand: Operand, layout: Layout, arithmetic: Arithmetic, chunk: int, *, n_threads: int
) -> np.ndarray:
    return add_up(panels_of(operand, layout, n_threads=n_threads), arithmetic, chunk, n_threads)


def interleave(operand: Operand, layout: Layout, panels: Panels, n_threads: int) -> Panels:
    """Pack some rows into panels, and return those."""
    centers = (
        centers_of(operand, layout.fills, n_threads=n_threads)
        if layout.centered
        else np.zeros(operand.n_rows)
    )
    coding = Coding(
        centers, 1 / layout.step, 0.0 if layout.zeroes_gaps else float(blank_of(layout.dtype)), layout.fills
    )
    (n_rows, n_columns), n_lanes, per_row = (
        operand.matrix.shape,
        layout.n_lanes,
        packing_cycles(operand) / max(operand.n_rows, 1),
    )
    # A square may read into the rows that follow it, so the last ones are packed a value at a time.
    n_readable = n_rows - math.ceil((padded(n_columns, n_lanes) - n_columns) / max(n_columns, 1))
    n_squared = 0 if operand.is_compressed else max(n_readable, 0) // n_lanes * n_lanes
    if n_squared:
        squares = for_kernels(operand.matrix.values), coding, panels
        call_in_ranges(pack_squares, squares, n_squared, per_row * n_squared, n_threads, n_lanes)
    if n_squared < n_rows:
        singly, n_singly = (rows_of(operand), coding, n_columns, panels, n_squared), n_rows - n_squared
        call_in_ranges(
            pack_panels, singly, n_singly, costs.PACK_SINGLY * n_singly * n_columns, n_threads, n_lanes
        )
    return panels


def add_up(panels: Panels, arithmetic: Arithmetic, chunk: int, n_threads: int) -> np.ndarray:
    """Return each packed row's own totals, of shape (totals, positions)."""
    n_panels, _, n_lanes = panels.presence.shape
    totals = aligned_zeros((arithmetic.metric.n_totals, n_panels * n_lanes), FLOAT64)
    arguments = arithmetic.metric, panels, chunk, totals
    call_in_ranges(sum_panels, arguments, totals.shape[1], panels.values.nbytes / 8, n_threads, n_lanes)
    return totals
