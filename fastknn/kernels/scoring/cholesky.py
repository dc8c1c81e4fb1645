"""Solve many small regressions by Cholesky's method, with one system in each lane of a vector.

A system A holds the item to be rebuilt among its members. With A x = 1 for that member and 0 for the others,
its regression on the others is −x / x[own], whatever its place. Lanes never mix, and a short system is padded
with the identity, so no system's bits depend on those solved beside it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..simd import cpu
from ..simd.lanes import Lanes, constant, mul_add, root, transposed, where
from ..simd.memory import Memory
from ..simd.tracing import traced
from .gram import Systems

LANES = cpu.VECTOR_BYTES // 4
# A square of this many rows and columns stays in registers.
TILE = 4 if cpu.REGISTERS >= 32 else 3


class Workspace(NamedTuple):
    """The arrays for one group of systems. `side` is the largest size, rounded up to whole tiles."""

    matrix: np.ndarray  # float32 (side, side + LANES, LANES). Its factor keeps 1 / the diagonal.
    panel: np.ndarray  # float32 (side, LANES, LANES): the members' values for some long users
    solution: np.ndarray  # float32 (side, LANES)
    offsets: np.ndarray  # int64 (LANES,)
    sizes: np.ndarray  # int32 (LANES,)


@kernel
def solve_systems(
    systems: Systems,
    own: np.ndarray,
    long: np.ndarray,
    first: int,
    stop: int,
    work: Workspace,
    out: np.ndarray,
) -> None:
    """Write the weights of a range of systems to their rows of `out`. `own` is the place of each one's item.

    `long`, of shape (items, a multiple of LANES), holds the values of users that the triangles still lack.
    """
    for group in range(first, stop, LANES):
        size = 0
        for lane in range(LANES):
            system = min(group + lane, stop - 1)
            work.sizes[lane], work.offsets[lane] = systems.sizes[system], systems.starts[system]
            size = max(size, systems.sizes[system])
        side = (size + TILE - 1) // TILE * TILE
        for row in range(side):
            for column in range(0, row + 1, LANES):
                _load_entries(systems.triangles, work, row, column)
            _pad_diagonal(work, row)
        for user in range(0, long.shape[1], LANES):
            for row in range(side):
                for lane in range(LANES):
                    member = systems.members[min(group + lane, stop - 1), min(row, work.sizes[lane] - 1)]
                    work.offsets[lane] = member * long.shape[1] + user
                _load_users(long, work, row)
            _add_panel(work, side)
        _factor(work.matrix, side)
        for row in range(side):
            for lane in range(LANES):
                work.solution[row, lane] = row == own[min(group + lane, stop - 1)]
        _substitute(work.matrix, work.solution, side)
        for lane in range(min(LANES, stop - group)):
            scale = np.float32(-1) / work.solution[own[group + lane], lane]
            for row in range(work.sizes[lane]):
                out[group + lane, row] = work.solution[row, lane] * scale


@inline
def _add_panel(work: Workspace, side: int) -> None:
    for row in range(0, side, TILE):
        for column in range(0, row + 1, TILE):
            tile = _load_tile(work.matrix, row, column)
            for user in range(LANES):
                tile = _add_products(tile, work.panel, row, column, user)
            _store_tile(work.matrix, row, column, tile)


@inline
def _factor(matrix: np.ndarray, side: int) -> None:
    for row in range(0, side, TILE):
        for column in range(0, row + 1, TILE):
            tile = _load_tile(matrix, row, column)
            for earlier in range(column):
                tile = _subtract_products(tile, matrix, row, column, earlier)
            if column < row:
                _store_tile(matrix, row, column, _divided(tile, matrix, column))
            else:
                _store_tile(matrix, row, column, _factored(tile))


@inline
def _substitute(matrix: np.ndarray, solution: np.ndarray, side: int) -> None:
    for row in range(side):
        value = _unknown(solution, row)
        for column in range(row):
            value = _less(value, matrix, row, column, _unknown(solution, column))
        _settle(solution, matrix, row, value)
    for row in range(side - 1, -1, -1):
        value = _settle(solution, matrix, row, _unknown(solution, row))
        for column in range(row):
            _set_unknown(solution, column, _less(_unknown(solution, column), matrix, row, column, value))


def _at(matrix: Memory, row: Any, column: Any) -> Lanes:
    return (matrix.shape[1] * row + column) * LANES


def _entry(matrix: Memory, row: Any, column: Any) -> Lanes:
    return matrix.load(_at(matrix, row, column), LANES)


def _across(source: Memory, work: Any, shift: Any, row: Lanes) -> list[Lanes]:
    """Read LANES values for each system, and return each as a vector across the systems that have this row."""
    has_row = work.sizes.load(0, LANES) > row.to(np.int32)
    runs = [source.load(work.offsets.load(lane) + shift, LANES) for lane in range(LANES)]
    return [where(has_row, vector, 0.0) for vector in transposed(runs)]


@traced
def _load_entries(triangles: Memory, work: Any, row: Lanes, column: Lanes) -> None:
    for step, vector in enumerate(_across(triangles, work, (row * (row + 1) >> 1) + column, row)):
        work.matrix.store(_at(work.matrix, row, column + step), vector)


@traced
def _load_users(long: Memory, work: Any, row: Lanes) -> None:
    for user, vector in enumerate(_across(long, work, 0, row)):
        work.panel.store(_at(work.panel, row, user), vector)


@traced
def _pad_diagonal(work: Any, row: Lanes) -> None:
    diagonal = _entry(work.matrix, row, row)
    work.matrix.store(_at(work.matrix, row, row), where(diagonal > 0, diagonal, 1.0))


@traced
def _load_tile(matrix: Memory, row: Lanes, column: Lanes) -> list:
    return [[_entry(matrix, row + a, column + b) for b in range(TILE)] for a in range(TILE)]


@traced
def _store_tile(matrix: Memory, row: Lanes, column: Lanes, tile: Any) -> None:
    for a, b in np.ndindex(TILE, TILE):
        matrix.store(_at(matrix, row + a, column + b), tile[a][b])


def _products(tile: Any, source: Memory, row: Lanes, column: Lanes, term: Lanes, negated: bool) -> list:
    lefts, rights = ([_entry(source, first + a, term) for a in range(TILE)] for first in (row, column))
    return [
        [
            mul_add(-left if negated else left, right, total)
            for right, total in zip(rights, totals, strict=True)
        ]
        for left, totals in zip(lefts, tile, strict=True)
    ]


@traced
def _add_products(tile: Any, source: Memory, row: Lanes, column: Lanes, term: Lanes) -> list:
    return _products(tile, source, row, column, term, negated=False)


@traced
def _subtract_products(tile: Any, source: Memory, row: Lanes, column: Lanes, term: Lanes) -> list:
    return _products(tile, source, row, column, term, negated=True)


@traced
def _divided(tile: Any, matrix: Memory, column: Lanes) -> list:
    """Finish a tile below the diagonal, by the factor's tile on it."""
    rows = [list(row) for row in tile]
    for b in range(TILE):
        for row in rows:
            for earlier in range(b):
                row[b] = mul_add(-row[earlier], _entry(matrix, column + b, column + earlier), row[b])
            row[b] = row[b] * _entry(matrix, column + b, column + b)
    return rows


@traced
def _factored(tile: Any) -> list:
    """Finish a tile on the diagonal."""
    rows = [[constant(0, np.float32, LANES)] * TILE for _ in range(TILE)]
    for a in range(TILE):
        for b in range(a + 1):
            value = tile[a][b]
            for earlier in range(b):
                value = mul_add(-rows[a][earlier], rows[b][earlier], value)
            rows[a][b] = value * rows[b][b] if b < a else 1.0 / root(value)
    return rows


@traced
def _unknown(solution: Memory, row: Lanes) -> Lanes:
    return solution.load(row * LANES, LANES)


@traced
def _set_unknown(solution: Memory, row: Lanes, value: Lanes) -> None:
    solution.store(row * LANES, value)


@traced
def _less(value: Lanes, matrix: Memory, row: Lanes, column: Lanes, known: Lanes) -> Lanes:
    return mul_add(-_entry(matrix, row, column), known, value)


@traced
def _settle(solution: Memory, matrix: Memory, row: Lanes, value: Lanes) -> Lanes:
    value = value * _entry(matrix, row, row)
    _set_unknown(solution, row, value)
    return value
