"""Rows quantized to int8, and the engine that finds lower bounds of their distances."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...kernels.engines.arguments import Side
from ...kernels.engines.interleaved import Panels
from ...kernels.engines.quantize import INT16_COLUMNS, WORD, Quantizer, quantize_rows
from ...kernels.simd import cpu
from ...metrics.definitions.lower_bounds import Bound, bound_for
from ...runtime import BYTE, FLOAT32, FLOAT64, aligned_zeros, for_kernels, padded, run_ranges
from ..operand import Operand, ids_of, packed
from ..request import Search
from . import costs
from .panels import Layout
from .tiled import FEW_QUERIES, TiledEngine, TilePlan

_MOST_COLUMNS = 2**15
"""Beyond this a sum of products of bytes could overflow."""
_SAMPLE_ROWS = 256


def has_lower_bounds(search: Search) -> bool:
    """Tell whether the metric has lower bounds, and float32 can hold them for these values."""
    metric, n_columns = search.arithmetic.metric, search.rows.n_columns
    if not (
        metric.bounded_as and cpu.HAS_BYTE_PRODUCTS and search.is_dense and WORD <= n_columns <= _MOST_COLUMNS
    ):
        return False
    both = search.rows.summary.merged(search.queries.summary)
    return both.smallest > 2.0**-400 and max(both.largest, metric.prior_total, metric.shrinkage) < 2.0**40


def for_lower_bounds(search: Search) -> Search:
    """Return the search whose distances are the lower bounds of this one's."""
    metric = search.arithmetic.metric
    arithmetic = replace(
        search.arithmetic,
        metric=bound_for(metric, search.has_gaps),
        result=FLOAT64,
        float32_thresholds=metric.shrinkage < 1e6,
    )
    return search._replace(arithmetic=arithmetic)


def plan_of(search: Search) -> TilePlan:
    bound, layout = search.arithmetic.metric, Layout(BYTE, search.rows.n_columns)
    if bound.sums_in_int16:
        return TilePlan.of(
            search, layout, bound.step_cycles + costs.INT16_EXTRA * bound.n_cross_sums, INT16_COLUMNS // 4
        )
    return TilePlan.of(search, layout, bound.step_cycles + costs.BYTE_PRODUCT_EXTRA * bound.n_cross_sums)


class LowerBounds(TiledEngine):
    """Takes a search from `for_lower_bounds`. It may meet only one in so many tiles, as a sample."""

    dtype, checked = BYTE, False

    def __init__(self, search: Search, one_in: int = 1) -> None:
        self.search, self.one_in, plan = search, one_in, plan_of(search)
        is_read_once = search.queries.n_rows <= FEW_QUERIES
        self.plan = plan._replace(tiling=plan.tiling._replace(prefetches=is_read_once or None))
        self.cycles = plan.cycles(search) / one_in
        bound = search.arithmetic.metric
        both = search.rows.summary.merged(search.queries.summary)
        # Float32 is twice as quick, where no value cancels against a level or needs a factor beyond its range.
        is_narrow = (
            all(side.matrix.values.itemsize <= 4 for side in search.sides) and both.smallest > 2.0**-60
        )
        dtype = FLOAT32 if is_narrow and not bound.ignores_level else FLOAT64
        grid = _grid_of(
            search.rows, _Kind(type(bound), search.has_gaps, search.arithmetic.fills, dtype, bound)
        )
        recipe = grid, plan.layout, not search.is_complete
        self.broadcast, self.query_panels = _quantized(search.queries, *recipe, n_threads=search.n_threads)
        self.vector, self.row_panels = _quantized(search.rows, *recipe, n_threads=search.n_threads)


@dataclass(frozen=True)
class _Kind:
    """What rows are quantized for."""

    bound_class: type
    has_gaps: bool
    fills: bool
    dtype: np.dtype
    bound: Bound = field(compare=False)
    """Only its weights are not told by its class, and those are the same for all searches of some rows."""


@dataclass(frozen=True, eq=False)
class _Grid:
    quantizer: Quantizer


@packed
def _quantized(
    operand: Operand, grid: _Grid, layout: Layout, keeps_presence: bool, *, n_threads: int
) -> tuple[Side, Panels]:
    panels, totals = layout.allocate(operand.n_positions), aligned_zeros((4, operand.n_positions), FLOAT32)
    values = for_kernels(operand.matrix.values)

    def quantize(first: int, stop: int) -> None:
        buffer = np.full(padded(operand.n_columns, INT16_COLUMNS), np.nan, FLOAT32)
        quantize_rows(values, grid.quantizer, panels, totals, buffer, first, stop)

    run_ranges(quantize, operand.n_rows, costs.QUANTIZE * values.size, n_threads, layout.n_lanes)
    if not keeps_presence:
        panels = panels._replace(presence=panels.presence[:0].copy())
    return Side(ids_of(operand), totals), panels


@packed
@np.errstate(invalid="ignore")  # A NaN may be of the kind that signals.
def _grid_of(rows: Operand, kind: _Kind) -> _Grid:
    """Choose where the bytes lie from a sample of the rows. A poor choice only makes the measured errors larger."""
    bound, middle, step = kind.bound, np.zeros(rows.n_columns), 0.0
    scales = None if bound.weights is None else bound.weights.astype(FLOAT64) ** (1 / bound.error_norm)
    factors = np.ones_like(middle) if scales is None else scales
    if bound.shifts_columns:
        sample = rows.matrix.values[:: rows.n_rows // _SAMPLE_ROWS + 1].astype(FLOAT64)
        sample = np.nan_to_num(sample) if kind.fills else sample
        if bound.unit_rows:
            sample -= np.average(sample, 1, factors**2, keepdims=True) if bound.ignores_level else 0
            sample /= np.maximum(np.linalg.norm(sample * factors, axis=1, keepdims=True), 1e-300)
        ordered = np.sort(sample.T, axis=1)  # Gaps come last.
        middle = np.nan_to_num(
            ordered[np.arange(len(ordered)), np.count_nonzero(sample == sample, axis=0) // 2]
        )
        if bound.shares_step:
            reaches = np.sort(np.fmax.reduce(np.abs(sample - middle) * factors, axis=1, initial=0))
            step = np.clip(reaches[len(reaches) * 49 // 50] / bound.levels, 2.0**-60, bound.widest_step)
    quantizer = Quantizer(
        middle=middle.astype(kind.dtype),
        step=float(step),
        levels=bound.levels,
        blank=bound.blank * kind.has_gaps,
        takes_level=bool(bound.ignores_level),
        takes_gain=bound.unit_rows,
        fills=kind.fills,
        marks_gaps=kind.has_gaps and bound.skips_zeros,
        sums_errors=bound.error_norm == 1,
        sums_in_int16=bound.sums_in_int16,
        scales=None if scales is None else scales.astype(kind.dtype),
    )
    return _Grid(quantizer)
