"""Packing compressed rows, for the strategies on sparse data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...kernels.compressed import Entries
from ...kernels.engines.arguments import Side, count_sums
from ...kernels.engines.entries import arrange, sum_entries
from ...kernels.engines.storage import values_per_lane
from ...kernels.summing import MISSING_BYTE
from ...metrics import Arithmetic
from ...runtime import BYTE, FLOAT32, FLOAT64, offsets, read_only
from ..calls import call_in_ranges
from ..operand import (
    Operand,
    centers_of,
    compressed_of,
    ids_in_order,
    ids_of,
    lengths_of,
    longest_row,
    packed,
)
from ..request import Search
from . import costs

_FLOAT32_WHOLE = 2**24
_FEW_COLUMNS = 2**16


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns as the engines number them. The last of the `width` is one that no searched row has."""

    width: int
    used: np.ndarray | None
    """Those that the searched rows have, if they are so few of so many that they are numbered afresh."""


def columns_for(search: Search) -> Columns:
    return _columns(search.rows, search.arithmetic.metric.reads_columns)


@packed
def _columns(rows: Operand, keeps_numbers: bool) -> Columns:
    if keeps_numbers or rows.n_columns <= max(_FEW_COLUMNS, rows.summary.count):
        return Columns(rows.n_columns + 1, None)
    used = np.unique(compressed_of(rows).columns)
    return Columns(len(used) + 1, used)


@packed
def columns_of(operand: Operand, columns: Columns) -> np.ndarray:
    """Return each entry's column as the engines number them."""
    own, used = compressed_of(operand).columns, columns.used
    if used is None:
        return own
    places = np.searchsorted(used, own)
    return np.where(np.append(used, -1)[places] == own, places, len(used)).astype(np.int32)


class EntryLayout(NamedTuple):
    """How compressed rows are packed."""

    columns: Columns
    dtype: np.dtype
    scale: float
    centered: bool

    @staticmethod
    def of(search: Search, dtype: np.dtype) -> "EntryLayout":
        arithmetic = search.arithmetic
        scale = 1 / arithmetic.byte_step if dtype == BYTE else 1.0
        return EntryLayout(columns_for(search), dtype, scale, arithmetic.centered and not arithmetic.fills)


def sum_dtype(search: Search) -> np.dtype:
    """Return float32 if it holds every sum exactly, or if it is all that the arithmetic asks for."""
    term, n_columns = search.arithmetic.largest_term, search.rows.n_columns
    if search.rows.n_rows >= _FLOAT32_WHOLE:  # Overlaps and ids are kept beside the sums.
        return FLOAT64
    if not term:
        return search.arithmetic.sums if n_columns < _FLOAT32_WHOLE else FLOAT64
    if term * n_columns < _FLOAT32_WHOLE:
        return FLOAT32
    longest = max(longest_row(search.queries), longest_row(search.rows))
    return FLOAT32 if term * longest < _FLOAT32_WHOLE else FLOAT64


def n_sums(search: Search) -> int:
    return count_sums(search.arithmetic.metric, search.arithmetic.fills)


def packing_cycles(side: Operand) -> float:
    compressing = (
        0 if side.is_compressed else costs.COMPRESS_CELL * side.matrix.values.size + costs.COMPRESS_START
    )
    return costs.PACK_ENTRY * side.n_values + compressing


def is_one_sparse_query(search: Search) -> bool:
    """Such a query of an index goes to the postings, as an estimate would take longer than the search."""
    return search.queries.n_rows == 1 and search.rows.reused and search.rows.summary.density < 0.1


def query_bytes(search: Search) -> float:
    return 12 * search.queries.n_values / search.queries.n_rows


def as_stored(search: Search, operand: Operand, layout: EntryLayout) -> tuple[Side, Entries]:
    """Return an operand's entries as floats, copying only what must change. Its rows are not padded."""
    source = _source(operand, layout, search.n_threads)
    side = Side(
        ids_of(operand), _totals(source, ids_of(operand), layout, search.arithmetic, search.n_threads)
    )
    return side, source._replace(values=read_only(source.values.astype(layout.dtype, copy=False)))


@packed
def order_of(operand: Operand, by_length: bool) -> np.ndarray:
    """Return the id at each position, for rows in their own order or the shortest first."""
    if not by_length:
        return ids_of(operand)
    lengths = lengths_of(operand)
    # NumPy sorts 16-bit keys in linear time.
    return ids_in_order(
        np.argsort(lengths.astype(np.uint16) if longest_row(operand) < 2**16 else lengths, kind="stable")
    )


@packed
def side_of(
    operand: Operand, layout: EntryLayout, by_length: bool, arithmetic: Arithmetic, *, n_threads: int
) -> Side:
    ids = order_of(operand, by_length)
    return Side(
        ids,
        _totals(_source(operand, layout, n_threads), ids, layout, arithmetic, n_threads)
        if arithmetic.fills
        else None,
    )


@packed
def entries_of(operand: Operand, layout: EntryLayout, by_length: bool, *, n_threads: int) -> Entries:
    source, order = _source(operand, layout, n_threads), order_of(operand, by_length)[: operand.n_rows]
    lengths, n_values = np.zeros(operand.n_positions, np.int64), len(source.values)
    lengths[: operand.n_rows] = lengths_of(operand)[order]
    if layout.dtype == BYTE:
        # Rows fill whole steps, with missing values in the column that no searched row has.
        starts = offsets(-(-lengths // values_per_lane(BYTE)) * values_per_lane(BYTE))
        columns = np.full(starts[-1], layout.columns.width - 1, np.int32)
        entries = Entries(starts, columns, np.full(starts[-1], MISSING_BYTE, BYTE))
    else:
        entries = Entries(offsets(lengths), np.empty(n_values, np.int32), np.empty(n_values, layout.dtype))
    call_in_ranges(arrange, (source, order, layout.scale, entries), operand.n_rows, 2 * n_values, n_threads)
    return entries


def _source(operand: Operand, layout: EntryLayout, n_threads: int) -> Entries:
    matrix = compressed_of(operand, n_threads=n_threads)
    values = matrix.values
    if layout.centered:
        values = values - np.repeat(centers_of(operand, False, n_threads=n_threads), lengths_of(operand))
    return Entries(
        read_only(matrix.starts), read_only(columns_of(operand, layout.columns)), read_only(values)
    )


def _totals(
    source: Entries, ids: np.ndarray, layout: EntryLayout, arithmetic: Arithmetic, n_threads: int
) -> np.ndarray | None:
    if not arithmetic.fills:
        return None
    totals = np.zeros(
        (arithmetic.metric.n_totals, len(ids)), FLOAT32 if layout.dtype == BYTE else layout.dtype
    )
    arguments = arithmetic.metric, source, ids, layout.scale, totals
    call_in_ranges(sum_entries, arguments, len(source.starts) - 1, 4 * len(source.values), n_threads)
    return totals
