"""What all collectors share."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ...kernels.reducers.protocol import Limits
from ...runtime import Advance, read_only, unreported
from ..engine import Engine
from ..operand import Operand
from ..request import Search

_ALL_ALLOWED = read_only(np.empty(0, bool))


class Collector(ABC):
    """`excluded` holds, for each of the caller's queries, one row that it never wants, or −1."""

    def __init__(self, excluded: np.ndarray | None = None, advance: Advance = unreported) -> None:
        self.excluded, self.advance = excluded, advance

    @abstractmethod
    def collect(self, engine: Engine) -> np.ndarray | None:
        """Run an engine and keep what it finds, but for the queries that it leaves unsettled, which are returned."""

    @abstractmethod
    def result(self) -> Any:
        """Return all that was kept."""

    @abstractmethod
    def replayed(self) -> Any:
        """Return a copy of what the kernels of the last `collect` found when run again, or None if it is not whole."""

    def expect_pieces(self) -> None:
        """Get ready for queries that get their rows from more than one engine, perhaps at the same time."""
        return

    def expect_replay(self) -> None:
        """Get ready for `replayed`."""
        return

    def bounds_of(self, queries: Operand) -> np.ndarray:
        """Return the largest distance that each query may still want."""
        return np.full(queries.n_rows, math.inf)

    def excluded_in(self, search: Search) -> np.ndarray | None:
        """Return `excluded` in a search's own numbering."""
        queries, rows = search.queries.numbers, search.rows.numbers
        if self.excluded is None:
            return None
        excluded = self.excluded if queries is None else self.excluded[queries]
        if rows is None:
            return excluded
        places = np.searchsorted(rows, excluded).clip(max=len(rows) - 1)
        return np.where(rows[places] == excluded, places, -1)

    def limits_for(self, engine: Engine) -> Limits:
        """Return limits that admit nothing until they are set, as those of the padding never are."""
        ids, excluded, allowed = engine.query_ids, self.excluded_in(engine.search), engine.search.allowed
        return Limits(
            worst=np.full(len(ids), -math.inf),
            worst_ids=np.zeros(len(ids), np.int32),
            thresholds=np.full(len(ids), -math.inf, engine.threshold_dtype),
            excluded=np.full(len(ids), -1, np.int32) if excluded is None else excluded.astype(np.int32)[ids],
            allowed=_ALL_ALLOWED if allowed is None else read_only(allowed),
        )
