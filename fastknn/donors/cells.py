"""The cells that need donors, in the order of their queries."""

from typing import NamedTuple

import numpy as np


class Requested(NamedTuple):
    """Cells that need donors, as arrays of shape (cells,), sorted by query."""

    positions: np.ndarray  # In the caller's order.
    queries: np.ndarray
    columns: np.ndarray

    @property
    def n_queries(self) -> int:
        return int(np.count_nonzero(np.diff(self.queries, prepend=-1)))

    def take(self, key: np.ndarray | slice) -> "Requested":
        return Requested(self.positions[key], self.queries[key], self.columns[key])


class ByQuery(NamedTuple):
    """Requested cells, with their distinct queries and where each one's cells begin."""

    requested: Requested
    queries: np.ndarray
    starts: np.ndarray

    @staticmethod
    def of(requested: Requested) -> "ByQuery":
        firsts = np.flatnonzero(np.diff(requested.queries, prepend=-1))
        return ByQuery(requested, requested.queries[firsts], np.append(firsts, len(requested.queries)))

    def part(self, span: slice) -> "ByQuery":
        starts = self.starts[span.start : span.stop + 1]
        return ByQuery(
            self.requested.take(slice(starts[0], starts[-1])), self.queries[span], starts - starts[0]
        )

    def slots(self) -> np.ndarray:
        """Return the position of each cell's query among the distinct ones."""
        return np.repeat(np.arange(len(self.queries), dtype=np.int32), np.diff(self.starts))
