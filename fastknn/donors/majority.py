"""The category that a cell's nearest donors vote for."""

import numpy as np

from ..kernels.scoring.selection import Selection
from .selection import Donors, Wanted
from .weighting import Weighting


def elect(donors: Donors, weighting: Weighting, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return each cell's category of most weight or, if no donor has any weight, the commonest in its column.

    A tie goes to the category of the nearer donor, and then to that of the earlier row.
    """
    holders = donors.holders
    commonest = np.zeros(len(holders))
    for column in np.unique(columns):
        codes = holders.values[holders.starts[column] : holders.starts[column + 1]]
        ones = np.ones(len(codes))
        commonest[column] = _winners(np.zeros(len(codes), np.int64), codes, ones, ones)[1][0]
    elected = commonest[columns]

    def consume(wanted: Wanted, picks: Selection) -> None:
        weights = weighting.weigh(picks)
        votes = (np.arange(weights.shape[1]) < picks.counts[:, None]) & (weights > 0)
        codes = holders.values[picks.entries[votes]]
        cells, winners = _winners(np.nonzero(votes)[0], codes, weights[votes], picks.distances[votes])
        elected[wanted.positions[cells]] = winners

    donors.select(rows, columns, consume, k=weighting.k, limit=weighting.limit)
    return elected


def _winners(
    cells: np.ndarray, codes: np.ndarray, weights: np.ndarray, distances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells that have votes, and the code that wins in each."""
    _, firsts, ballots = np.unique(
        cells << 32 | codes.astype(np.int64), return_index=True, return_inverse=True
    )
    nearest = np.full(len(firsts), np.inf)
    np.minimum.at(nearest, ballots, distances)
    ranked = firsts[np.lexsort((firsts, nearest, -np.bincount(ballots, weights), cells[firsts]))]
    best = ranked[np.diff(cells[ranked], prepend=-1) > 0]
    return cells[best], codes[best]
