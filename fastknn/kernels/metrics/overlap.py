"""Not a distance: the number of columns that two rows share, which every engine counts anyway."""

from typing import NamedTuple

from ..simd.lanes import Lanes
from .protocol import Counts, Shared, Sums


class _Parameters(NamedTuple):
    unused: None = None
    """Numba takes all tuples without fields for one type."""


class Overlap(_Parameters):
    """It serves whole matrices only, and is always exact, so it needs little of the protocol."""

    n_sums = 0
    tile_rows = 8

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return ()

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        return counts.overlap
