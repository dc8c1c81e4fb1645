"""Everyday calls: single queries, filters, and small or lopsided shapes, beside what a user would call otherwise."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import fastknn as fk

from .. import data
from ..job import Job
from ..rivals import products
from ..rivals.general import trial_of
from ..rivals.libraries import same_values
from ..workload import Rival, Size, Trial, race


def one_query_of_index(size: Size, *, shape: tuple[int, int], dtype: type) -> Trial:
    X, Y = data.normal(1, shape[1], dtype, seed=1), data.normal(size.of(shape[0]), shape[1], dtype)
    return trial_of(Job(X, Y, k=5, built=True))


def filtered(size: Size) -> Trial:
    X, Y = data.embeddings(1, 384, seed=1), data.embeddings(size.of(100_000, least=1000), 384)
    index, allowed = fk.Index(Y, metric="dot"), np.random.default_rng(0).random(len(Y)) < 0.02

    def gathered() -> np.ndarray:
        return products.smallest(-X @ Y[np.flatnonzero(allowed)].T, 10)[0]

    return Trial(
        partial(index.kneighbors, X, k=10, allowed=allowed),
        rivals={"NumPy on the allowed rows": lambda ours: same_values(ours.distances, gathered)},
    )


def embeddings(size: Size, *, shape: tuple[int, int, int], metric: str) -> Trial:
    n_queries, n_rows, n_columns = shape
    X, Y = data.embeddings(n_queries, n_columns, seed=1), data.embeddings(size.of(n_rows), n_columns)
    return trial_of(Job(X, Y, metric, k=10))


def nearest_centre(size: Size) -> Trial:
    X, Y = data.normal(size.of(500_000), 32, np.float32), data.normal(256, 32, np.float32, seed=1)
    return trial_of(Job(X, Y, k=1))


def nearest_place(size: Size) -> Trial:
    X, Y = (np.random.default_rng(n).random((size.of(n), 2)) for n in (1_000_000, 50_000))
    return trial_of(Job(X, Y, k=1))


def cosine_matrix(size: Size) -> Trial:
    X, Y = (data.normal(size.of(n), 300, np.float32, seed=n) for n in (3000, 4000))
    return trial_of(Job(X, Y, "cosine"))


def tall_correlation(size: Size) -> Trial:
    columns = data.normal(size.of(500_000), 30, np.float64).T
    return Trial(
        partial(fk.pairwise_similarities, columns),
        rivals={"numpy.corrcoef": lambda ours: same_values(ours, partial(np.corrcoef, columns))},
    )


def sparse_matrix(size: Size) -> Trial:
    R = sparse.csr_matrix(data.ratings(size.of(6000), 50_000, per_user=30))

    def rival(ours: Any) -> Rival:
        from sklearn.metrics.pairwise import cosine_similarity

        return same_values(ours, partial(cosine_similarity, R))

    return Trial(
        partial(fk.pairwise_similarities, R, metric="cosine", missing="zero"),
        rivals={"scikit-learn cosine_similarity": rival},
    )


WORKLOADS = [
    race(
        "call-small-index",
        0.7,
        "One query of a built index, 2,000 × 32 float32",
        one_query_of_index,
        shape=(2000, 32),
        dtype=np.float32,
    ),
    race(
        "call-map-index",
        0.7,
        "One query of a built index of 300,000 map points",
        one_query_of_index,
        shape=(300_000, 2),
        dtype=np.float64,
    ),
    race("call-filtered", 1, "One query of 100,000 × 384 embeddings, of which 2% are allowed", filtered),
    race(
        "call-one-query",
        0.8,
        "One query of 200,000 × 384 embeddings, without an index",
        embeddings,
        shape=(1, 200_000, 384),
        metric="dot",
    ),
    race(
        "call-few-queries",
        1.1,
        "200 queries of 50,000 × 768 embeddings, without an index",
        embeddings,
        shape=(200, 50_000, 768),
        metric="euclidean",
    ),
    race("call-nearest-centre", 1.3, "The nearest of 256 centres for 500,000 × 32 float32", nearest_centre),
    race("call-nearest-place", 1.1, "The nearest of 50,000 places for a million map points", nearest_place),
    race("call-cosine-matrix", 0.95, "Cosine matrix, 3,000 × 4,000 × 300 float32", cosine_matrix),
    race("call-tall-correlation", 1, "Correlations of the 30 columns of 500,000 rows", tall_correlation),
    race("call-sparse-matrix", 1, "Cosine matrix of 6,000 users with 30 ratings each", sparse_matrix),
]
