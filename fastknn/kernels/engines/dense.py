"""The dense engine: every pair of a task, a register tile at a time."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import kernel
from ..simd.lanes import Lanes, smaller
from ..simd.tracing import traced
from .arguments import KernelArgs, bottom_before
from .interleaved import Panels, is_unpacked
from .tile import Tiling, offer_tile


class Visits(NamedTuple):
    """The order in which a task's columns of tiles are visited."""

    stride: Any
    """They are visited this far apart, so that rows sorted worst first do not each displace the last."""
    one_in: Any
    """Only one in so many is visited."""


@kernel
def dense_tiles(
    args: KernelArgs, tiling: Tiling, x_rows: Panels, y_rows: Panels, visits: Visits, spilled: np.ndarray
) -> None:
    """Offer every pair of the task, whose bounds are multiples of the tile's width but for its bottom."""
    task, width = args.task, len(tiling.panels) * y_rows.presence.shape[2]
    n_tiles = (task.right - task.left) // width
    for visit in range(-(-n_tiles // visits.one_in)):
        left = task.left + visit * visits.stride % n_tiles * width
        top, bottom = task.top, bottom_before(args, left + width)
        while top < bottom:
            places = _consecutive(tiling, x_rows, top)
            offer_tile(args, tiling, x_rows, places, bottom - top, y_rows, left, spilled)
            top += len(tiling.rows)


@traced
def _consecutive(tiling: Tiling, x_rows: Panels, top: Lanes) -> list:
    if is_unpacked(x_rows.values):  # No padding follows, so the last row fills the last tile.
        return [(smaller(top + offset, x_rows.values.shape[0] - 1), 0) for offset in range(len(tiling.rows))]
    return [(top, offset) for offset in range(len(tiling.rows))]
