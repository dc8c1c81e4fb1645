"""What a search is asked to do."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.simd import cpu
from ..metrics import Arithmetic
from ..runtime import tuning
from .operand import Operand


class Nearest(NamedTuple):
    """Each query's k nearest rows."""

    k: int


class Within(NamedTuple):
    """All rows up to and at a distance from each query."""

    radius: float


class AllPairs(NamedTuple):
    """Every distance or, given that of `unrelated` rows, every similarity."""

    unrelated: float | None = None


Goal = Nearest | Within | AllPairs


class Search(NamedTuple):
    """Some queries, the rows to search among, and what is wanted of their distances."""

    queries: Operand
    rows: Operand
    arithmetic: Arithmetic
    goal: Goal
    n_threads: int
    allowed: np.ndarray | None = None
    """For each row, whether it may be a neighbour."""
    self_join: bool = False
    """Whether the queries are the rows, so that one sum may serve both ends of a pair."""
    as_is: bool = False
    """True to measure the rows as they are, without first studying them for bounds or outliers."""

    @property
    def k(self) -> int:
        """How many neighbours a query can get, or 0 unless the goal is the nearest."""
        return min(self.goal.k, self.rows.n_rows) if isinstance(self.goal, Nearest) else 0

    @property
    def wants_all(self) -> bool:
        return isinstance(self.goal, AllPairs)

    @property
    def kind(self) -> tuple:
        """What searches share that bounds prune alike. A radius is seldom asked twice, so it counts only roughly."""
        radius = self.goal.radius if isinstance(self.goal, Within) else 0
        return self.k, radius and math.floor(16 * math.log2(min(abs(radius), 1e300))), self.has_gaps

    @property
    def n_pairs(self) -> float:
        return self.queries.n_rows * self.rows.n_rows / (2 if self.self_join else 1)

    @property
    def sides(self) -> list[Operand]:
        """The queries and the rows, or only one if they are the same."""
        return [self.rows] if self.queries is self.rows else [self.queries, self.rows]

    @property
    def is_mapped(self) -> bool:
        return self.rows.is_mapped or self.queries.is_mapped

    @property
    def is_dense(self) -> bool:
        """Whether both sides are stored densely, and may be added as the dense engine adds."""
        return self.arithmetic.dense_agrees and not (self.queries.is_compressed or self.rows.is_compressed)

    @property
    def is_complete(self) -> bool:
        return self.queries.summary.density == self.rows.summary.density == 1

    @property
    def has_gaps(self) -> bool:
        """Whether the sums must skip any value."""
        return not (self.arithmetic.fills or self.is_complete)

    @property
    def fits_bytes(self) -> bool:
        return bool(self.arithmetic.byte_step) and cpu.HAS_BYTE_PRODUCTS and tuning.current().use_bytes

    @property
    def may_prune(self) -> bool:
        return not (self.wants_all or self.as_is) and tuning.current().pruning

    def of_queries(self, queries: np.ndarray | slice) -> "Search":
        """Return the search for some of the queries."""
        is_span = isinstance(queries, slice)
        some = self.queries.part(queries, self.n_threads) if is_span else self.queries.take(queries)  # type: ignore[arg-type]
        return self._replace(queries=some, self_join=False)

    def among(self, rows: np.ndarray | slice) -> "Search":
        """Return the search among some of the rows, given in rising order."""
        some = self.rows.part(rows, self.n_threads) if isinstance(rows, slice) else self.rows.take(rows)
        return self._replace(
            rows=some, allowed=None if self.allowed is None else self.allowed[rows], self_join=False
        )

    def unnumbered(self) -> "Search":
        """Return the search whose results are numbered by its own queries and rows, and not by the caller's."""
        rows = self.rows.unnumbered()
        return self._replace(
            queries=rows if self.queries is self.rows else self.queries.unnumbered(), rows=rows
        )
