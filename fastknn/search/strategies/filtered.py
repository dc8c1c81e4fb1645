"""A selective filter: search a copy of just the rows that are allowed."""

from collections.abc import Iterator

import numpy as np

from ..collectors import Collector
from ..request import Search
from . import costs
from .base import Strategy


class Filtered(Strategy):
    name = "filtered"
    takes_slabs = False

    @staticmethod
    def applies(search: Search) -> bool:
        return search.allowed is not None and not search.as_is

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        assert search.allowed is not None
        rows, share = search.rows, int(np.count_nonzero(search.allowed)) / search.rows.n_rows
        per_value = costs.COPY + (3 * costs.PACK_ENTRY if rows.is_compressed else costs.PACK_IN_SQUARES)
        copying = costs.SEARCH_START + share * per_value * rows.matrix.values.size
        # The others' costs leave out what a filter does to them: every row that is nearer but not allowed is offered.
        return 0 if copying < to_beat / 20 and share < 0.9 else copying + share * to_beat

    def run(self, collector: Collector) -> Iterator[Search]:
        assert self.search.allowed is not None
        if len(rows := np.flatnonzero(self.search.allowed)):
            yield self.search.among(rows)._replace(allowed=None)
        else:
            collector.expect_pieces()  # Of which there are none.
