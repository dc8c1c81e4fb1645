"""Linear algebra on small float64 matrices, whose rows are padded with zeros to a multiple of `WIDTH`."""

import math
from operator import add

import numpy as np

from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, folded, mul_add
from ..simd.memory import Memory
from ..simd.tracing import traced

WIDTH = 16
_STEP = 4
_MOST_SWEEPS = 16


@inline
def add_combination(out: np.ndarray, factors: np.ndarray, rows: np.ndarray, width: int) -> None:
    """Add Σ factors[k] × rows[k] to at least the first `width` values of `out`."""
    for start in range(0, width, WIDTH):
        total = load(out, start)
        for k in range(len(factors)):
            total = _add_scaled(total, factors[k], rows, k * rows.shape[1] + start)
        store(out, start, total)


@inline
def add_gram(out: np.ndarray, rows: np.ndarray, size: int) -> None:
    """Add the products of the first `size` columns of `rows` to the lower triangle of `out`."""
    for column in range(size):
        add_combination(out[column], rows[:, column], rows, column + 1)


@inline
def mirror(matrix: np.ndarray, size: int) -> None:
    """Copy the lower triangle to the upper one."""
    for row in range(size):
        for column in range(row):
            matrix[column, row] = matrix[row, column]


@inline
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = zeros()
    for start in range(0, len(a), WIDTH):
        total = _add_product(total, load(a, start), load(b, start))
    return _added_lanes(total)


@inline
def clear(values: np.ndarray) -> None:
    for start in range(0, values.size, WIDTH):
        store(values, start, zeros())


@inline
def invert(matrix: np.ndarray, size: int) -> None:
    """Invert a positive definite corner of a matrix in place, by Gauss–Jordan elimination."""
    stride = matrix.shape[1]
    for pivot in range(size):
        reciprocal = 1 / matrix[pivot, pivot]
        for row in range(size):
            if row != pivot:
                factor = -matrix[row, pivot] * reciprocal
                for start in range(0, size, _STEP):
                    _add_to_row(matrix, row * stride + start, factor, pivot * stride + start)
                matrix[row, pivot] = factor
        for start in range(0, size, _STEP):
            _scale_row(matrix, pivot * stride + start, reciprocal)
        matrix[pivot, pivot] = reciprocal


@kernel
def invert_whole(matrix: np.ndarray) -> None:
    invert(matrix, len(matrix))


@kernel
def diagonalize(matrix: np.ndarray, vectors: np.ndarray) -> None:
    """Turn a positive definite matrix until only its eigenvalues remain, by Jacobi's method, and `vectors` with it."""
    for _ in range(_MOST_SWEEPS):
        for p in range(len(matrix)):
            for q in range(p):
                if matrix[p, q] ** 2 > 1e-30 * matrix[p, p] * matrix[q, q]:
                    angle = 0.5 * math.atan(2 * matrix[p, q] / (matrix[p, p] - matrix[q, q]))
                    cos, sin = math.cos(angle), math.sin(angle)
                    _rotate(matrix[p], matrix[q], cos, sin)
                    _rotate(matrix[:, p], matrix[:, q], cos, sin)
                    _rotate(vectors[:, p], vectors[:, q], cos, sin)
                    matrix[p, q] = matrix[q, p] = 0


@inline
def _rotate(a: np.ndarray, b: np.ndarray, cos: float, sin: float) -> None:
    for place in range(len(a)):
        a[place], b[place] = cos * a[place] + sin * b[place], cos * b[place] - sin * a[place]


@traced
def zeros() -> Lanes:
    return constant(0, np.float64, WIDTH)


@traced
def load(values: Memory, start: Lanes) -> Lanes:
    return values.load(start, WIDTH).to(np.float64)


@traced
def store(values: Memory, start: Lanes, lanes: Lanes) -> None:
    values.store(start, lanes)


@traced
def _add_scaled(total: Lanes, factor: Lanes, rows: Memory, start: Lanes) -> Lanes:
    return mul_add(factor, load(rows, start), total)


@traced
def _add_product(total: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return mul_add(a, b, total)


@traced
def _added_lanes(total: Lanes) -> Lanes:
    return folded(add, total)


@traced
def _add_to_row(matrix: Memory, target: Lanes, factor: Lanes, source: Lanes) -> None:
    matrix.store(target, mul_add(factor, matrix.load(source, _STEP), matrix.load(target, _STEP)))


@traced
def _scale_row(matrix: Memory, start: Lanes, factor: Lanes) -> None:
    matrix.store(start, matrix.load(start, _STEP) * factor)
