"""How values of each dtype sit in a vector, and how a tile of sums leaves the registers and comes back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..simd import cpu
from ..simd.lanes import Lanes, constant
from ..simd.tracing import traced
from ..summing import MISSING_BYTE

SPILL_VECTORS = 64
"""Enough for the largest tile and its overlaps, even with its sums widened to float64."""


def values_per_lane(dtype: np.dtype) -> int:
    """Bytes go four to a lane, and are summed into one int32."""
    return 4 if dtype.itemsize == 1 else 1


def lanes_of(dtype: np.dtype) -> int:
    """Return the number of pairs that one vector serves."""
    return cpu.VECTOR_BYTES // (dtype.itemsize * values_per_lane(dtype))


def blank_of(dtype: np.dtype) -> float:
    """Return what stands for a missing value."""
    return math.nan if dtype.kind == "f" else MISSING_BYTE


def zero_sum(dtype: np.dtype) -> Lanes:
    return constant(0, dtype if dtype.kind == "f" else np.int32, lanes_of(dtype))


def _words(lanes: Lanes) -> int:
    return lanes.count * lanes.dtype.itemsize // 4


@traced
def spill(tile: tuple, spilled: Any) -> None:
    """Store a tile of cells, each a tuple of vectors, in an int32 array. A loop can then pick out any cell."""
    at = 0
    for lanes in (lanes for cell in tile for lanes in cell):
        spilled.store(at, lanes.view(np.int32))
        at += _words(lanes)


def unspill(like: Sequence[Lanes], spilled: Any, cell: Lanes | int) -> list[Lanes]:
    """Load one cell of a spilled tile whose cells are `like` this one."""
    at, loaded = cell * sum(map(_words, like)), []
    for lanes in like:
        loaded.append(spilled.load(at, _words(lanes)).view(lanes.dtype))
        at = at + _words(lanes)
    return loaded
