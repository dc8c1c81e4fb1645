"""The collector of all distances."""

import math

import numpy as np

from ...kernels.engines.arguments import Task
from ...kernels.reducers.everything import Everything, fill_matrix
from ...runtime import Advance, unreported
from ..calls import call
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

        def fill(task: Task) -> None:
            if (
                engine.passed_over is not None
            ):  # In the task, which then finds its part of the matrix in the cache.
                value = (
                    engine.passed_over if math.isnan(self.unrelated) else self.unrelated - engine.passed_over
                )
                call(fill_matrix, reducer, value, task.top, task.bottom)
            engine.offer(reducer, task)

        engine.each_task(fill, self.advance)
