"""The reducer that keeps a whole matrix."""

from typing import Any, NamedTuple

from ..simd.lanes import Lanes
from ..simd.tracing import traced
from .protocol import Pair


class Everything(NamedTuple):
    """Every distance, in a C-ordered array of shape (queries, rows)."""

    distances: Any
    limits: None = None

    def keep(self, metric: Any, pair: Pair) -> None:
        _keep_one(self, pair)

    def keep_run(self, query: Lanes, first_row: Lanes, distances: Lanes) -> None:
        self.distances.store(query * self.distances.shape[1] + first_row, distances)


@traced
def _keep_one(reducer: Everything, pair: Pair) -> None:
    reducer.keep_run(pair.query, pair.row, pair.distance)
