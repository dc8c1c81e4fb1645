"""Tiles, and the orders in which they cover a search."""

from collections.abc import Iterator
from typing import NamedTuple

from ...runtime import tuning


class Tile(NamedTuple):
    """Some queries and some rows of Y. In a self-join both are rows of Y, and each pair serves both its ends."""

    queries: slice
    rows: slice
    self_join: bool = False

    @property
    def spans(self) -> tuple[slice, ...]:
        return (self.rows,) if self.self_join and self.queries == self.rows else (self.queries, self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return self.queries.stop - self.queries.start, self.rows.stop - self.rows.start

    @property
    def n_pairs(self) -> int:
        return self.shape[0] * self.shape[1] * (len(self.spans) if self.self_join else 1)


def grid(query_spans: list[slice], row_spans: list[slice]) -> Iterator[Tile]:
    """Yield every tile, with those of one part of Y together so that it is packed once."""
    return (Tile(queries, rows) for rows in row_spans for queries in query_spans)


def triangle(parts: list[slice]) -> Iterator[Tile]:
    """Yield each part alone, which gives every row a bound, and then each two. Later parts come first."""
    yield from (Tile(part, part, True) for part in reversed(parts))
    for first in reversed(range(len(parts))):
        yield from (Tile(parts[first], later, True) for later in parts[first + 1 :])


def most_queries(k: int) -> int:
    """Return how many queries' partial lists may be held at once, by the kernel, in a piece and in the merge."""
    return tuning.rows_within(tuning.SLAB_BYTES, 64 * k, tuning.PADDING)
