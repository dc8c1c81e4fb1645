"""Compile the kernels of the default paths ahead of their first use, by running a small job of each kind."""

import warnings
from itertools import product

import numpy as np

from .imputation.imputer import impute
from .kernels.jit import cache_folders
from .ratings.ratings import Ratings
from .runtime.tuning import forced
from .scoring.predictor import Predictor
from .scoring.recommender import Recommender
from .scoring.similar import similar_items, similar_users
from .search import Index, kneighbors, pairwise_distances

# Each dtype, narrow and wide, without and with gaps. Wide rows are summed in parts, by other kernels.
_TABLES = list(product((np.float32, np.float64), (20, 150), (False, True)))


def warm_up() -> None:
    """Compile the kernels that default settings use, and keep them on disk for every later process.

    Call it while building an image, or before a service takes requests. It covers `Recommender`, `Predictor`,
    `similar_items`, `similar_users`, `impute`, and Euclidean neighbours and distances of float32 and float64
    arrays. Any other metric, dtype or option still compiles on its first use.

    Kernels suit one model of CPU, so run it on the kind of machine that will do the work.
    """
    rng = np.random.default_rng(0)
    # Stars, clicks, and a catalogue so small that its items keep short lists of neighbours.
    for n_items, highest in (300, 5), (300, 1), (20, 5):
        _recommend(_made_up_ratings(rng, n_items, highest))
    _predict(_made_up_ratings(rng, 5000, 5))
    # Only a large fit counts its entries in a kernel.
    Recommender().fit(_made_up_ratings(rng, 12_000, 5))
    for dtype, n_columns, has_gaps in _TABLES:
        table = rng.standard_normal((2100, n_columns)).astype(dtype)
        if has_gaps:
            table[rng.random(table.shape) < 0.2] = np.nan
            impute(table[:100, :5])
            impute(table[:500, :20])
        _search(table)
    if not any(any(folder.glob("*.kernel")) for folder in cache_folders()):
        message = "no folder took the kernels, so each process will compile them again"
        warnings.warn(f"{message}; set NUMBA_CACHE_DIR to one that can be written", stacklevel=2)


def _made_up_ratings(rng: np.random.Generator, n_items: int, highest: int) -> Ratings:
    """Return ratings from 1 to `highest`, of a few popular items and of many that are seldom rated."""
    shares = 0.005 + 0.7 / np.arange(1, n_items + 1)
    users, items = np.nonzero(rng.random((400, n_items)) < shares)
    values = rng.integers(1, highest + 1, len(users))
    return Ratings.from_triples(users, items, values, time=rng.permutation(len(users)))


def _recommend(ratings: Ratings) -> None:
    # The size and shape of the real data will decide between these.
    for strategy in "scatter", "dense", "panel", "prefix":
        with forced(strategy=strategy):
            model = Recommender().fit(ratings)
            similar_items(ratings)
            similar_users(ratings)
    model.recommend(because=True)
    model.explain(ratings.users[0], ratings.items[0])


def _predict(ratings: Ratings) -> None:
    # Popular and rare items take different kernels.
    Predictor().fit(ratings).predict(ratings.users[0], ratings.items)


def _search(table: np.ndarray) -> None:
    queries = table[:200]
    for strategy in "dense", "int8", "tree":
        with forced(strategy=strategy):
            kneighbors(queries, table, k=10)
    kneighbors(queries, table, k=10)
    kneighbors(queries[:1], table, k=10)
    Index(table).kneighbors(queries[:1], k=10)
    pairwise_distances(queries, table)
