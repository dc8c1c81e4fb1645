"""The drop-ins: what each costs over the native call, and Surprise's beside the original."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastknn as fk

from .. import data
from ..agreement import largest_error
from ..workload import Rival, Size, Step, Target, Trial, Workload
from .dense import matrix_input, search_input
from .scoring import holdout, imputation_input
from .sparse import surprise_trainset


def euclidean_matrix(size: Size) -> Trial:
    from fastknn.compat.sklearn import nan_euclidean_distances

    X, Y = matrix_input(size)
    return _beside(lambda: nan_euclidean_distances(X, Y), lambda: fk.pairwise_distances(X, Y))


def pearson_matrix(size: Size) -> Trial:
    import pandas as pd

    from fastknn.compat.pandas import corr

    X, _ = matrix_input(size)
    frame = pd.DataFrame(X.T)
    return _beside(lambda: corr(frame).to_numpy(), lambda: fk.pairwise_similarities(X))


def masked_search(size: Size) -> Trial:
    from fastknn.compat.sklearn import NearestNeighbors

    (X, Y), model = search_input(size), NearestNeighbors(n_neighbors=10, metric="nan_euclidean")
    return _beside(lambda: model.fit(Y).kneighbors(X)[0], lambda: fk.kneighbors(X, Y).distances)


def minkowski_matrix(size: Size, *, p: float) -> Trial:
    from fastknn.compat.scipy import cdist

    X, Y = matrix_input(size, gaps=0)
    native = partial(fk.pairwise_distances, X, Y, metric="minkowski", p=p)
    return _beside(lambda: cdist(X, Y, "minkowski", p=p), native)


def imputation(size: Size) -> Trial:
    from fastknn.compat.sklearn import KNNImputer

    X = imputation_input(size)
    return _beside(lambda: KNNImputer(n_neighbors=5).fit_transform(X), lambda: fk.impute(X, k=5))


def condensed_matrix(size: Size) -> Trial:
    from scipy.spatial import distance

    from fastknn.compat.scipy import pdist

    X, _ = matrix_input(size, gaps=0)
    return _beside(lambda: pdist(X), lambda: distance.pdist(X))


def _beside(look_alike: Callable[[], np.ndarray], other: Callable[[], np.ndarray]) -> Trial:
    return Trial(look_alike, lambda ours: Rival([Step(other)], partial(largest_error, ours), 1e-9))


def surprise_prediction(size: Size, *, algorithm: str, **sim_options: Any) -> Trial:
    import surprise

    from fastknn.compat import surprise as look_alike

    train, *columns = holdout(data.movielens_1m(size))
    trainset = surprise_trainset(train)
    testset = list(zip(*(column.tolist() for column in columns), strict=True))

    def make(module: Any) -> Any:
        return getattr(module, algorithm)(sim_options=dict(sim_options), verbose=False)

    def peer(ours: list) -> Rival:
        model, pairs = make(surprise), size.sample(len(testset), 0.02)

        def fit() -> None:
            model.sim = None  # The matrix of an earlier run would count towards this one's memory.
            model.fit(trainset)

        def share_that_differs(theirs: list) -> float:
            return float(np.mean([abs(a.est - b.est) > 1e-6 for a, b in zip(ours, theirs, strict=False)]))

        steps = [
            Step(fit),
            Step(lambda: model.test(testset[:pairs]), len(testset) / pairs),
        ]
        return Rival(steps, share_that_differs, 0.001)

    return Trial(lambda: make(look_alike).fit(trainset).test(testset), peer)


def _against_native(name: str, call: str, build: Callable[[Size], Trial]) -> Workload:
    return Workload(
        f"Dropin-{name}", f"{name} through {call}", "the native call", build, Target(0.8), overhead=True
    )


def _against_surprise(algorithm: str, by: str, similarity: str) -> Workload:
    return Workload(
        f"Surprise-{by}-{similarity.rpartition('_')[2]}",
        f"The drop-in {algorithm} by {by}, {similarity}: fit on 80% of 1M ratings and test the rest",
        "Surprise (one thread)",
        partial(surprise_prediction, algorithm=algorithm, name=similarity, user_based=by == "user"),
        Target(20),
        memory_share=Target(0.2, at_most=True),
    )


WORKLOADS = [
    _against_native("D1", "nan_euclidean_distances", euclidean_matrix),
    _against_native("D2", "corr", pearson_matrix),
    _against_native("D3", "NearestNeighbors", masked_search),
    *(_against_native(f"D6-p{p}", "cdist", partial(minkowski_matrix, p=p)) for p in (3, 1.5)),
    _against_native("P3", "KNNImputer", imputation),
    Workload(
        "Dropin-pdist", "Euclidean pdist of 3,072 × 512 float64", "SciPy pdist (one thread)", condensed_matrix
    ),
    _against_surprise("KNNBasic", "user", "msd"),
    _against_surprise("KNNBaseline", "item", "msd"),
    _against_surprise("KNNBaseline", "item", "pearson_baseline"),
]
