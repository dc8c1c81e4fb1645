"""Distances and scores are compared `RUN` at a time, and so are padded to a multiple of it."""

import numpy as np

from ..jit import inline

RUN = 64


@inline
def pad_run(buffer: np.ndarray, count: int) -> int:
    """Put NaN after the first `count` values, and return their padded number."""
    tail = buffer[count:]
    for place in range(RUN):
        tail[place] = np.nan
    return (count + RUN - 1) // RUN * RUN
