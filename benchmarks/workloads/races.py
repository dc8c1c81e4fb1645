"""Each job against its strongest exact rival. A row of another module that gains rivals here is still timed once."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import fastknn as fk
from fastknn.kernels.simd import cpu

from .. import data
from ..agreement import oracle_matrix, oracle_neighbors
from ..rivals import libraries, products
from ..workload import Race, Rival, Rivals, Size, Step, Trial, Workload, race
from . import dense, scoring, sparse
from .dense import GAPS, matrix_input, search_input, search_trial

_ONE, _TWO, _SIX = "one BLAS product", "two BLAS products", "six BLAS products"
_FAISS, _SIMILARIPY = "faiss knn", "similaripy cosine"
_ORDINARY = {row.name: row for module in (dense, sparse, scoring) for row in module.WORKLOADS}


def _written(function: Callable, *inputs: Any) -> Callable[[Any], Rival]:
    def rival(ours: Any) -> Rival:
        products.prepare()
        return libraries.same_values(ours, partial(function, *inputs))

    return rival


def _library(function: Callable, *inputs: Any, **options: Any) -> Callable[[Any], Rival]:
    return lambda ours: function(ours, *inputs, **options)


def _imputation_rivals(size: Size) -> Rivals:
    X = scoring.imputation_input(size)

    def rival(ours: np.ndarray) -> Rival:
        def share_of_rows_that_differ(theirs: np.ndarray) -> float:
            # Its lists hold float32, which now and then swaps the last donor and the next.
            return float(np.mean(~(np.abs(ours - theirs) <= 1e-9).all(axis=1)))

        products.prepare()
        return Rival([Step(partial(products.impute, X, 5))], share_of_rows_that_differ, 0.002)

    return {_TWO: rival}


def _correlation_trial(X: np.ndarray, rivals: Rivals) -> Trial:
    return Trial(
        partial(fk.pairwise_similarities, X, metric="pearson"),
        reference=lambda ours: oracle_matrix(1 - ours, X, None, metric="pearson"),
        rivals=rivals,
    )


def few_gaps(size: Size) -> Trial:
    X = matrix_input(size, gaps=0)[0]
    X[::50, 7] = np.nan
    return _correlation_trial(
        X, {f"{_ONE}, then those rows again": _written(products.correlations_with_few_gaps, X)}
    )


def complete_pearson(size: Size) -> Trial:
    X = data.normal(size.of(3072), 2000, np.float64)
    return _correlation_trial(X, {"numpy.corrcoef": _written(np.corrcoef, X)})


def wide_pearson(size: Size) -> Trial:
    X = data.normal(size.of(10_000), 1000, np.float32, gaps=GAPS)
    return _search(X, None, {_SIX: _written(products.pearson_search, X, 40)}, k=40, metric="pearson")


def embeddings(size: Size, *, metric: str) -> Trial:
    X, Y = data.embeddings(size.of(2000), 768), data.embeddings(size.of(40_000), 768, seed=1)
    ours, theirs = {
        "euclidean": (products.complete_search, libraries.faiss_euclidean),
        "cosine": (products.cosine_search, libraries.faiss_cosine),
    }[metric]
    return _search(
        X, Y, {_ONE: _written(ours, X, Y, 10), _FAISS: _library(theirs, X, Y, 10)}, k=10, metric=metric
    )


def built_index(size: Size, *, n_queries: int, n_calls: int) -> Trial:
    X, Y = (
        data.embeddings(size.of(n_queries), 384),
        data.embeddings(size.of(100_000, least=1000), 384, seed=1),
    )
    index, batches = fk.Index(Y), np.split(X, n_calls)

    def search() -> Any:
        found = [index.kneighbors(batch, k=10) for batch in batches]
        return fk.Neighbors(*map(np.concatenate, zip(*found, strict=True)))

    recipes = {"faiss flat index": "Flat", "faiss Panorama": "PCA384,FlatL2Panorama12_1024"}
    rivals = {
        name: _library(libraries.faiss_index, batches, Y, 10, recipe=recipe)
        for name, recipe in recipes.items()
    }
    return Trial(
        search, reference=lambda ours: oracle_neighbors(ours, X, Y, k=10), calls=n_calls, rivals=rivals
    )


def whole_bytes(size: Size) -> Trial:
    rng = np.random.default_rng(0)
    X, Y = (rng.integers(0, 256, (size.of(rows), 128), np.uint8) for rows in (4000, 100_000))
    return _search(X, Y, {"NumKong": _library(libraries.numkong, X, Y, 10)}, k=10)


def bits(size: Size) -> Trial:
    rng = np.random.default_rng(0)
    X, Y = (rng.integers(0, 2, (size.of(rows), 1024), bool) for rows in (2000, 50_000))
    rivals = {
        "NumKong": _library(libraries.numkong, X, Y, 10),
        "faiss knn_hamming": _library(libraries.faiss_bits, X, Y, 10),
    }
    return _search(X, Y, rivals, k=10, metric="manhattan")


def points(size: Size, *, shape: tuple[int, int, int], share: float = 1) -> Trial:
    X, Y = search_input(size, gaps=0, shape=shape, dtype=np.float64)
    trees = {"pykdtree": libraries.pykdtree, "SciPy cKDTree": libraries.scipy_tree}
    rivals = {
        name: _library(tree, X, Y, 10, queries=size.sample(len(X), share)) for name, tree in trees.items()
    }
    return _search(X, Y, rivals, k=10)


def places(size: Size, *, k: int) -> Trial:
    R = data.gowalla(size).T.tocsr()
    rivals = {
        _SIMILARIPY: _library(libraries.similaripy_cosine, R, k),
        "LensKit's item kNN kernel": _library(libraries.lenskit, R, k),
    }
    return _search(R, None, rivals, k=k, **sparse.ORDINARY_COSINE)


def place_lists(size: Size) -> Trial:
    R, k, n = data.gowalla(size), 100, 20

    def recommend(R: Any) -> Any:
        return fk.Recommender(by="item", k=k, neutral=0, weights="similarity").fit(R).recommend(n=n)

    rival = _library(libraries.similaripy_item_lists, R, k, n, recommend=recommend)
    return Trial(partial(recommend, R), rivals={f"{_SIMILARIPY} and dot_product": rival})


def _search(X: Any, Y: Any, rivals: Rivals, **options: Any) -> Trial:
    return replace(search_trial(X, Y, None, **options), rivals=rivals)


def _for_this_cpu(targets: tuple[float, float]) -> float:
    """Return the target for AVX2, which comes first, or that for AVX-512."""
    return targets[cpu.VECTOR_BYTES > 32]


def _joined(
    name: str, targets: tuple[float, float], row_name: str, rivals: Callable[[Size], Rivals]
) -> Workload:
    row = _ORDINARY[row_name]
    return replace(
        row,
        race=Race(name, _for_this_cpu(targets)),
        build=lambda size: replace(row.build(size), rivals=rivals(size)),
    )


def _race(name: str, targets: tuple[float, float], title: str, build: Callable, **options: Any) -> Workload:
    return race(name, _for_this_cpu(targets), title, build, **options)


_EMBEDDINGS, _INDEX = (
    "2,000 × 40,000 × 768 float32 embeddings",
    "a built index, 100,000 × 384 float32 embeddings",
)

WORKLOADS = [
    _joined(
        "masked-topk",
        (3, 4.5),
        "D3",
        lambda size: {_TWO: _written(products.masked_search, *search_input(size), 10)},
    ),
    _joined(
        "masked-matrix",
        (2.6, 3),
        "D1",
        lambda size: {_TWO: _written(products.masked_matrix, *matrix_input(size))},
    ),
    _joined("impute", (4.4, 5.5), "P3", _imputation_rivals),
    _joined(
        "pearson-matrix",
        (1.9, 2.2),
        "D2",
        lambda size: {_SIX: _written(products.pearson_matrix, matrix_input(size)[0])},
    ),
    _race(
        "pearson-few-gaps", (1.2, 1.5), "Pearson matrix of 3,072 × 512 float64, a gap in 2% of rows", few_gaps
    ),
    _race(
        "pearson-complete", (1, 1.2), "Pearson matrix of 3,072 × 2,000 float64, complete", complete_pearson
    ),
    _race("pearson-dense-topk", (2, 3.5), "Pearson top-40 of 10,000 × 1,000 float32, gaps", wide_pearson),
    _joined(
        "pearson-corated",
        (28, 40),
        "S1",
        lambda size: {_SIX: _written(products.densified_pearson_search, data.movielens_1m(size), 40)},
    ),
    _joined(
        "complete-64",
        (1.4, 2.2),
        "D4",
        lambda size: {_ONE: _written(products.complete_search, *search_input(size, gaps=0), 10)},
    ),
    _race("complete-768", (2, 3), f"Euclidean top-10, {_EMBEDDINGS}", embeddings, metric="euclidean"),
    _race("complete-cosine", (2, 3), f"Cosine top-10, {_EMBEDDINGS}", embeddings, metric="cosine"),
    _race("pruned-batch", (2.5, 4), f"1,000 queries of {_INDEX}", built_index, n_queries=1000, n_calls=1),
    _race("one-query", (1.5, 2), f"One query of {_INDEX}", built_index, n_queries=40, n_calls=40),
    _race("bytes-128", (2, 2.7), "Euclidean top-10, 4,000 × 100,000 × 128 uint8 from 0 to 255", whole_bytes),
    _race("bits-1024", (1.5, 1.8), "Manhattan top-10, 2,000 × 50,000 × 1,024 booleans", bits),
    _race(
        "lowdim-3",
        (1.3, 1.5),
        "Euclidean top-10, 150,000 × 150,000 × 3 float64",
        points,
        shape=(150_000, 150_000, 3),
    ),
    _race(
        "lowdim-8",
        (3, 3.5),
        "Euclidean top-10, 100,000 × 100,000 × 8 float64",
        points,
        shape=(100_000, 100_000, 8),
        share=0.1,
    ),
    _joined(
        "cosine-1m",
        (5.6, 9),
        "S2",
        lambda size: {_ONE: _written(products.densified_cosine_search, data.movielens_1m(size), 40)},
    ),
    _joined(
        "cosine-sparse",
        (2.4, 2.8),
        "S3",
        lambda size: {"sparse_dot_topn": _library(libraries.sparse_dot_topn, data.very_sparse(size), 40)},
    ),
    _race("cosine-gowalla", (2.3, 2.5), "Cosine top-100 of Gowalla's 40,981 places", places, k=100),
    _race("cosine-gowalla-500", (1.6, 1.8), "Cosine top-500 of Gowalla's 40,981 places", places, k=500),
    _race(
        "recommend-gowalla",
        (2.8, 3.3),
        "Fit by item similarity, k = 100, and recommend 20 to Gowalla's 29,858 users",
        place_lists,
    ),
]
