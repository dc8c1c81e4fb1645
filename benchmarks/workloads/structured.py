"""Data with structure, real and made, where bounds skip most pairs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastknn as fk

from .. import data
from ..job import Job
from ..rivals import products
from ..rivals.general import trial_of
from ..workload import Rival, Size, Trial, Workload, race, steps_after_setup

_SHORTLIST = 32


def among_themselves(size: Size, *, rows: Callable[[Size], Any], **goal: Any) -> Trial:
    X = rows(size).astype(np.float32)
    return trial_of(Job(X, X, **goal))


def _complete_flights(size: Size) -> np.ndarray:
    X = data.flight_numbers(size)
    return X[~np.isnan(X).any(axis=1)]


def impute_flights(size: Size) -> Trial:
    """The rival finds only a shortlist for each row with a gap, which is too short for some cells."""
    X = data.flight_numbers(size)
    gappy = np.flatnonzero(np.isnan(X).any(axis=1))
    sample = gappy[: size.sample(len(gappy), 0.1)]

    def shortlists(rows: np.ndarray) -> np.ndarray:
        return products.nearest(products.masked_squares(X)(X[rows]), len(rows), len(X), _SHORTLIST)[1]

    def rival(ours: np.ndarray) -> Rival:
        def share_of_cells_that_differ(nearest: np.ndarray) -> float:
            is_known = ~np.isnan(X[nearest])
            is_taken = is_known & (is_known.cumsum(axis=1) <= 5)
            cells = np.isnan(X[sample]) & (is_taken.sum(axis=1) == 5)
            means = np.where(is_taken, X[nearest], 0).sum(axis=1) / 5
            return float(np.mean(~np.isclose(means, ours[sample])[cells]))

        products.prepare()
        least, some = partial(shortlists, sample[:1]), partial(shortlists, sample)
        # Its expanded squares in float32 lists swap near ties.
        return Rival(
            steps_after_setup(least, some, len(gappy) / len(sample)), share_of_cells_that_differ, 0.1
        )

    return Trial(partial(fk.impute, X, k=5), rivals={"two BLAS products": rival})


def impute_scattered(size: Size) -> Trial:
    X = data.low_rank(size.of(1_000_000), 20)
    X += 0.1 * data.normal(*X.shape, np.float64, gaps=0.02)
    return Trial(partial(fk.impute, X, k=5))


_TITLES = {"rows": data.title_trigrams, "metric": "cosine"}

WORKLOADS = [
    race(
        "real-flights",
        8,
        "Euclidean top-10 of 236,000 real flights, 21 columns",
        among_themselves,
        rows=_complete_flights,
        k=10,
    ),
    race("real-flights-impute", 10, "Fill the gaps of 280,000 flights from five neighbours", impute_flights),
    race(
        "real-factors",
        2.5,
        "Euclidean top-10 of 41,000 × 64 ALS factors",
        among_themselves,
        rows=data.place_factors,
        k=10,
    ),
    race(
        "real-titles", 5, "Cosine top-10 of 20,000 film titles by trigrams", among_themselves, **_TITLES, k=10
    ),
    race(
        "real-titles-radius",
        15,
        "All pairs of those titles with a cosine of 0.8 or more",
        among_themselves,
        **_TITLES,
        radius=0.2,
    ),
    race(
        "made-clusters",
        20,
        "Euclidean top-15 of 100,000 × 50 in 200 clusters",
        among_themselves,
        rows=lambda size: data.clusters(size.of(100_000), 50),
        k=15,
    ),
    race(
        "made-low-rank",
        15,
        "Euclidean top-10 of 100,000 × 30 near four dimensions",
        among_themselves,
        rows=lambda size: data.low_rank(size.of(100_000), 30),
        k=10,
    ),
    Workload(
        "made-scattered-impute",
        "Fill 2% scattered gaps in 1,000,000 × 20 correlated columns from five neighbours",
        "",
        impute_scattered,
        long=True,
    ),
]
