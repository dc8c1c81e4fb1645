"""The order of the items for someone of whom nothing is known, which also breaks every tie."""

from typing import NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import column_lengths
from ..data.ties import inverted
from ..kernels.scoring.best import Catalog
from .recency import Trend


class Popularity(NamedTuple):
    order: np.ndarray
    """int32 (items,): by recent popularity if there is a trend, then by number of ratings, then by position."""
    trend: Trend | None = None

    @staticmethod
    def of(ratings: Compressed, trend: Trend | None = None, n_threads: int = 1) -> "Popularity":
        order = np.argsort(-column_lengths(ratings, n_threads), kind="stable").astype(np.int32)
        if trend is not None:
            order = order[np.argsort(-trend.recent_popularity[order], kind="stable")]
        return Popularity(order, trend)

    def catalog(self) -> Catalog:
        return Catalog(inverted(self.order), self.order)
