"""The reducer that keeps a whole matrix."""

from typing import Any, NamedTuple

from ..jit import kernel
from ..simd.lanes import Lanes, where
from ..simd.tracing import traced
from .protocol import Pair


class Everything(NamedTuple):
    """Every distance, in a C-ordered matrix."""

    matrix: Any
    query_numbers: Any
    row_numbers: Any
    """By id, each query's row of the matrix, and each row's column. They rise."""
    unrelated: Any
    """NaN to keep the distances. Otherwise the similarities are kept, which are this less the distances."""
    limits: None = None

    def keep(self, metric: Any, pair: Pair) -> None:
        _keep_one(self, pair)

    def are_adjacent(self, first_row: Lanes, last_row: Lanes) -> Lanes:
        return self.row_numbers.load(last_row) - self.row_numbers.load(first_row) == last_row - first_row

    def keep_run(self, query: Lanes, first_row: Lanes, distances: Lanes) -> None:
        start = self.query_numbers.load(query) * self.matrix.shape[1] + self.row_numbers.load(first_row)
        self.matrix.store(
            start, where(self.unrelated == self.unrelated, self.unrelated - distances, distances)
        )


@kernel
def fill_matrix(reducer: Everything, value: float, first: int, stop: int) -> None:
    """Write one value for all pairs of some queries."""
    rows = reducer.row_numbers
    is_run = rows[-1] - rows[0] < rows.size
    for query in range(first, stop):
        line = reducer.matrix[reducer.query_numbers[query], rows[0] :]
        if is_run:
            for row in range(rows.size):
                line[row] = value
        else:
            for row in range(rows.size):
                line[rows[row] - rows[0]] = value


@traced
def _keep_one(reducer: Everything, pair: Pair) -> None:
    reducer.keep_run(pair.query, pair.row, pair.distance)
