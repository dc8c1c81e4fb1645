"""The dense engine: every pair of a task, a register tile at a time."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import kernel
from ..simd.lanes import Lanes
from ..simd.tracing import traced
from .arguments import KernelArgs, bottom_before
from .interleaved import Panels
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
    task, width = args.task, len(tiling.panels) * x_rows.presence.shape[2]
    n_tiles = (task.right - task.left) // width
    for visit in range(-(-n_tiles // visits.one_in)):
        left = task.left + visit * visits.stride % n_tiles * width
        top, bottom = task.top, bottom_before(args, left + width)
        while top < bottom:
            offer_tile(args, tiling, x_rows, _consecutive(tiling, top), bottom - top, y_rows, left, spilled)
            top += len(tiling.rows)


@traced
def _consecutive(tiling: Tiling, top: Lanes) -> list:
    return [(top, offset) for offset in range(len(tiling.rows))]
