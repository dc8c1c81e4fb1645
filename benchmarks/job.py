"""One search of any kind, as fastknn and the general rivals are given it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from scipy import sparse

import fastknn as fk


class Job(NamedTuple):
    """With neither `k` nor `radius` it asks for the matrix. Sparse rows read their gaps as 0."""

    X: Any
    Y: Any
    """It may be X itself. Each row is then its own nearest neighbour, as it is for the rivals."""
    metric: str = "euclidean"
    k: int | None = None
    radius: float | None = None
    built: bool = False
    """Whether an index is built beforehand, untimed."""
    has_gaps: bool = False
    most_within: int = 0
    """What the rivals are told for free: whether there is a NaN, and how many rows a radius takes in at most."""

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.Y)

    def searcher(self) -> Callable[[Any], Any]:
        """Return fastknn's search, as a function of the queries."""
        options = {"metric": self.metric} | ({"missing": "zero"} if self.is_sparse else {})
        if self.k:
            names, goal = ("kneighbors", "kneighbors"), {"k": self.k}
        elif self.radius is not None:
            names, goal = ("radius_neighbors", "radius_neighbors"), {"radius": self.radius}
        else:
            names, goal = ("distances", "pairwise_distances"), {}
        if self.built:
            return partial(getattr(fk.Index(self.Y, **options), names[0]), **goal)
        return partial(getattr(fk, names[1]), Y=self.Y, **goal, **options)
