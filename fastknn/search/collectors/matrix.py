"""The collector of all distances."""

import math
from functools import partial

import numpy as np

from ...kernels.reducers.everything import Everything, fill_matrix
from ...runtime import Advance, unreported
from ..calls import call_in_ranges
from ..engine import Engine
from .base import Collector


class MatrixCollector(Collector):
    """Writes into `out`, which is C-ordered and aligned: the distances, or else `unrelated` less them."""

    def __init__(
        self, out: np.ndarray, unrelated: float | None = None, advance: Advance = unreported
    ) -> None:
        super().__init__(None, advance)
        self.out, self.unrelated = out, math.nan if unrelated is None else unrelated

    def result(self) -> np.ndarray:
        return self.out

    def replayed(self) -> np.ndarray:
        return self.out.copy()

    def collect(self, engine: Engine) -> None:
        search = engine.search
        queries, rows = (side.numbers_of(np.arange(side.n_rows)) for side in (search.queries, search.rows))
        reducer = Everything(self.out, queries, rows, self.unrelated)
        if not engine.offers_all_pairs:
            undefined = math.nan if self.out.dtype.kind == "f" else 0.0
            call_in_ranges(fill_matrix, (reducer, undefined), len(queries), search.n_pairs, search.n_threads)
        engine.each_task(partial(engine.offer, reducer), self.advance)
