"""What one pass over all values tells: enough to prove each fast path's precondition."""

import math
from functools import reduce
from typing import NamedTuple

from ..runtime import FLOAT32, for_kernels, run_ranges
from .matrix import Matrix


class Summary(NamedTuple):
    """The present values of a matrix. `a.merged(b)` describes the rows of both."""

    cells: int
    count: int  # type: ignore[assignment]
    largest: float
    """The largest magnitude."""
    smallest: float
    """The smallest magnitude above 0."""
    has_negative: bool
    """Off a grid, where nothing depends on it, this is always true."""
    grid_step: float
    """The largest of 1, ½, ¼ and ⅛ that divides every value; 0 if none does."""
    is_float32: bool = False

    def merged(self, other: "Summary") -> "Summary":
        return Summary(
            self.cells + other.cells,
            self.count + other.count,
            max(self.largest, other.largest),
            min(self.smallest, other.smallest),
            self.has_negative or other.has_negative,
            min(self.grid_step, other.grid_step),
            self.is_float32 and other.is_float32,
        )

    @property
    def density(self) -> float:
        return self.count / self.cells if self.cells else 1.0


def summarize(matrix: Matrix, name: str, n_threads: int = 1) -> Summary:
    """Scan every value, and refuse an infinite one."""
    return finite(scanned(matrix, n_threads), name)


def scanned(matrix: Matrix, n_threads: int = 1) -> Summary:
    from ..kernels.rows import scan  # Ratings and tables do without Numba.

    values, parts = for_kernels(matrix.values.reshape(-1)), []
    if matrix.values.dtype.kind != "f":  # Booleans or bytes, which have no gaps and lie on a grid.
        least, most = (float(values.min(initial=0)), float(values.max(initial=1)))
        return Summary(len(values), len(values), max(-least, most), 1.0, least < 0, 1.0)

    def work(first: int, stop: int) -> None:
        cells = math.prod(matrix.shape) if stop == len(values) else 0  # Only the last range counts them.
        parts.append(Summary._make((cells, *scan(values[first:stop]), values.dtype == FLOAT32)))

    run_ranges(work, len(values), len(values) / 2, n_threads)
    return reduce(Summary.merged, parts)


def finite(summary: Summary, name: str) -> Summary:
    if summary.largest == math.inf:
        raise ValueError(
            f"{name} holds an infinite value; replace it with a finite one, or with NaN if it is missing"
        )
    return summary
