"""The reducer that keeps the pairs within a radius."""

from typing import Any, NamedTuple

from .protocol import Limits, Pair


class PairsWithin(NamedTuple):
    """Pairs in order of arrival. `count` runs on past the end of the arrays."""

    queries: Any
    rows: Any
    distances: Any
    count: Any
    limits: Limits

    def keep(self, metric: Any, pair: Pair) -> None:
        slot = self.count[0]
        self.count[0] = slot + 1
        if slot < self.rows.size:
            self.queries[slot], self.rows[slot], self.distances[slot] = pair.query, pair.row, pair.distance
