"""What one pass over all values tells: enough to prove each fast path's precondition."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..kernels.rows import GRID_STEPS, OFF_GRID, scan
from .matrix import Matrix
from .threads import run_ranges


class Summary(NamedTuple):
    """The present values of a matrix. `a.merged(b)` describes the rows of both."""

    cells: int
    count: int  # type: ignore[assignment]
    largest: float
    """The largest magnitude."""
    smallest: float
    """The smallest magnitude above 0."""
    has_negative: bool
    grid_bits: int

    def merged(self, other: "Summary") -> "Summary":
        return Summary(
            self.cells + other.cells,
            self.count + other.count,
            max(self.largest, other.largest),
            min(self.smallest, other.smallest),
            self.has_negative or other.has_negative,
            self.grid_bits | other.grid_bits,
        )

    @property
    def density(self) -> float:
        return self.count / self.cells if self.cells else 1.0

    @property
    def grid_step(self) -> float:
        """The largest of 1, ½, ¼ and ⅛ that divides every value; 0 if none does."""
        bits = self.grid_bits | GRID_STEPS
        return 0.0 if bits & OFF_GRID else (bits & -bits) / GRID_STEPS


def summarize(matrix: Matrix, name: str, n_threads: int = 1) -> Summary:
    """Scan every value, and refuse an infinite one."""
    values, parts = read_only(matrix.values.reshape(-1)), []
    run_ranges(
        lambda first, stop: parts.append(Summary(0, *scan(values[first:stop]))),
        len(values),
        len(values),
        n_threads,
    )
    summary = reduce(Summary.merged, parts)._replace(cells=math.prod(matrix.shape))
    if summary.largest == math.inf:
        raise ValueError(
            f"{name} holds an infinite value; replace it with a finite one, or with NaN if it is missing"
        )
    return summary


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a view that cannot be written. Numba would compile again for each mix of the two kinds."""
    view = array.view()
    view.setflags(write=False)
    return view
