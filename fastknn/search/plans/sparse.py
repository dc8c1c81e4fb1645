"""Packing for the two sparse engines."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from ...kernels.engines.entries import Entries, reorder, sum_entries
from ...kernels.engines.meeting import Side, count_sums
from ..arithmetic import FLOAT32, FLOAT64
from ..matrix import offsets
from ..operand import Operand
from ..summary import read_only
from .base import Search, longest_row

Scratch = TypeVar("Scratch")

_FLOAT32_WHOLE = 2**24
_FEW_COLUMNS = 2**16


class Packed(NamedTuple):
    side: Side
    entries: Entries


def sum_dtype(search: Search) -> np.dtype:
    """Return float32 if it holds every sum exactly, or if it is all that the arithmetic asks for."""
    term, sides = search.arithmetic.largest_term, (search.queries, search.rows)
    if term and (
        term * search.rows.n_columns < _FLOAT32_WHOLE or term * max(map(longest_row, sides)) < _FLOAT32_WHOLE
    ):
        return FLOAT32
    counts_fit = search.rows.n_columns < _FLOAT32_WHOLE
    return search.arithmetic.sums if counts_fit and not term else FLOAT64


def n_sums(search: Search) -> int:
    return count_sums(search.arithmetic.measure.metric, search.arithmetic.fills)


def compressing_cycles(side: Operand) -> float:
    return 12 * side.n_values + (6 * side.matrix.values.size + 2e5 if side.matrix.starts is None else 0)


def used_columns(rows: Operand) -> np.ndarray | None:
    """Return the columns that Y has, if they are so few of so many that the engines must number them afresh."""
    if rows.n_columns <= max(_FEW_COLUMNS, rows.summary.count):
        return None
    return rows.packed("used", lambda: np.unique(rows.compressed().columns))


def width(rows: Operand) -> int:
    """Return the number of columns as the engines number them."""
    used = used_columns(rows)
    return rows.n_columns if used is None else len(used) + 1


def columns_of(operand: Operand, rows: Operand) -> np.ndarray:
    """Return each entry's column as the engines number them. Those that Y lacks may share a last, empty one."""
    columns, used = operand.compressed().columns, used_columns(rows)
    assert columns is not None
    if used is None:
        return columns

    def renumber() -> np.ndarray:
        places = np.searchsorted(used, columns)
        return np.where(np.append(used, -1)[places] == columns, places, len(used)).astype(np.int32)

    return operand.packed("columns", renumber)


def pack(search: Search, operand: Operand, dtype: np.dtype, by_length: bool = False) -> Packed:
    """Return an operand's entries in `dtype`, with rows in their own order or the shortest first."""
    centered = search.arithmetic.centered and not search.arithmetic.fills
    return operand.packed(
        ("entries", dtype, centered, by_length), lambda: _pack(search, operand, dtype, centered, by_length)
    )


def _pack(search: Search, operand: Operand, dtype: np.dtype, centered: bool, by_length: bool) -> Packed:
    matrix, lengths, order = operand.compressed(), operand.lengths(), None
    assert matrix.starts is not None
    values = matrix.values
    if centered:
        values = values - np.repeat(operand.centers(False, search.n_threads), lengths)
    entries = _padded(
        operand, matrix.starts, columns_of(operand, search.rows), values.astype(dtype, copy=False)
    )
    if by_length:
        order = np.argsort(lengths, kind="stable")
        ordered = Entries(
            offsets(lengths[order]), np.empty_like(entries.columns), np.empty_like(entries.values)
        )
        reorder(entries, order, ordered)
        entries = _padded(operand, *ordered)
    totals = None
    if search.arithmetic.fills:
        totals = np.empty((search.arithmetic.measure.metric.n_totals, operand.n_positions))
        sum_entries(search.arithmetic.measure.metric, entries, totals)
    return Packed(Side(operand.ids(order), totals), entries)


def _padded(operand: Operand, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Entries:
    longer = np.empty(operand.n_positions + 1, np.int64)
    longer[: len(starts)], longer[len(starts) :] = starts, len(values)
    return Entries(longer, read_only(columns), read_only(values))


@contextmanager
def borrowed(rows: Operand, key: tuple, make: Callable[[], Scratch]) -> Iterator[Scratch]:
    """Lend one thread scratch space that the kernel leaves clean, and that would be slow to make for each task."""
    spares: list[Scratch] = rows.packed(("scratch", *key), list)
    try:
        scratch = spares.pop()
    except IndexError:
        scratch = make()
    yield scratch
    spares.append(scratch)
