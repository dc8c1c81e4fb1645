"""The reducer that keeps a whole matrix."""

from typing import Any, NamedTuple

from ..simd.tracing import traced
from .protocol import Pair


class Everything(NamedTuple):
    """Every distance, in a C-ordered array of shape (queries, rows)."""

    distances: Any
    limits: None = None

    def keep(self, metric: Any, pair: Pair) -> None:
        _write(self.distances, pair)


@traced
def _write(distances: Any, pair: Pair) -> None:
    distances.store(pair.query * distances.shape[1] + pair.row, pair.distance)
