"""Predicting, recommending and imputing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import fastknn as fk
from fastknn import reference
from fastknn.reference.distances import as_dense

from .. import data
from ..agreement import best_of_rows, largest_error, spread
from ..workload import Rival, Size, Step, Target, Trial, Workload, steps_after_setup
from .sparse import ORDINARY_COSINE, surprise_trainset


def holdout(R: Any) -> tuple[sparse.csr_array, np.ndarray, np.ndarray, np.ndarray]:
    """Return 80% of the ratings, and the users, items and values of the rest in random order."""
    entries = R.tocoo()
    test, train = np.split(np.random.default_rng(0).permutation(R.nnz), [R.nnz // 5])
    kept = sparse.csr_array((entries.data[train], (entries.row[train], entries.col[train])), shape=R.shape)
    return kept, entries.row[test], entries.col[test], entries.data[test]


def prediction(size: Size) -> Trial:
    train, users, items, truth = holdout(data.movielens_1m(size))

    def peer(ours: Any) -> Rival:
        from surprise import KNNBaseline

        pairs = size.sample(len(truth), 0.03, least=2000)
        trainset = surprise_trainset(train)
        testset = list(
            zip(users[:pairs].tolist(), items[:pairs].tolist(), truth[:pairs].tolist(), strict=True)
        )
        model = KNNBaseline(sim_options={"user_based": False}, verbose=False)

        def excess_error(predictions: list) -> float:
            # The two models differ, so the check is that fastknn's RMSE is no worse.
            estimates = np.array([ours.rating[:pairs], [prediction.est for prediction in predictions]])
            our_rmse, their_rmse = np.sqrt(np.mean((estimates - truth[:pairs]) ** 2, axis=1))
            return our_rmse - their_rmse

        steps = [Step(lambda: model.fit(trainset)), Step(lambda: model.test(testset), len(truth) / pairs)]
        return Rival(steps, excess_error, 0.01)

    def oracle(ours: Any) -> Rival:
        dense = as_dense(train)

        def predict(pairs: int) -> np.ndarray:
            return reference.predict(dense, users[:pairs], items[:pairs], metric="pearson", shrinkage=50)[0]

        steps = steps_after_setup(partial(predict, 1), partial(predict, 50), len(truth) / 50)
        return Rival(steps, partial(largest_error, ours.rating[:50], relative=True), 1e-5)

    return Trial(lambda: fk.Predictor(method="neighbors").fit(train).predict(users, items), peer, oracle)


def recommendation(size: Size, *, source: Callable = data.movielens_1m, share: float = 1) -> Trial:
    R = source(size)
    peer = partial(_similaripy_recommendation, R=R, users=spread(R.shape[0], size.sample(R.shape[0], share)))

    def oracle(ours: Any) -> Rival:
        dense, user = as_dense(R), R.shape[0] // 2
        settings = {"neutral": R.data.max() / 2, **ORDINARY_COSINE}
        step = Step(lambda: reference.recommend(dense, user, **settings)[1], R.shape[0])
        return Rival([step], partial(largest_error, ours.score[ours.user == user], relative=True), 1e-5)

    return Trial(lambda: fk.Recommender(by="user").fit(R).recommend(n=10), peer, oracle)


def large_recommendation(size: Size) -> Trial:
    R = data.movielens_25m(size)
    trial = recommendation(size, source=data.movielens_25m, share=0.02)
    # The oracle would hold these ratings densely.
    return replace(trial, reference=None, input_bytes=R.data.nbytes + R.indices.nbytes + R.indptr.nbytes)


def _similaripy_recommendation(ours: Any, R: Any, users: np.ndarray) -> Rival:
    import similaripy

    # A copy, because similaripy deletes stored zeros in place.
    liking = R.copy()
    liking.data -= R.data.max() / 2

    def recommend(rows: np.ndarray | None) -> Any:
        # A user is their own nearest neighbour here, but votes only for items that the filter removes.
        similar = similaripy.cosine(liking, k=41, target_rows=rows, verbose=False, format_output="csr")
        return similaripy.dot_product(similar, liking, k=10, target_rows=rows, filter_cols=R, verbose=False)

    def share_of_users_who_differ(theirs: Any) -> float:
        # A tie for the last neighbour changes a few users' scores.
        scores = np.zeros((R.shape[0], 10))
        scores[ours.user, ours.rank - 1] = np.maximum(ours.score, 0)
        return float(np.mean(np.abs(scores - best_of_rows(theirs, 10))[users].max(axis=1) > 1e-3))

    steps = [Step(partial(recommend, None))]
    if len(users) < R.shape[0]:
        steps = steps_after_setup(
            partial(recommend, users[:1]), partial(recommend, users), R.shape[0] / len(users)
        )
    return Rival(steps, share_of_users_who_differ, 0.02)


def imputation_input(size: Size) -> np.ndarray:
    """Return X of P3."""
    return data.normal(size.of(10_000), 100, np.float64, gaps=0.2)


def imputation(size: Size) -> Trial:
    X = imputation_input(size)

    def peer(ours: np.ndarray) -> Rival:
        from sklearn.impute import KNNImputer

        rows = size.sample(len(X), 0.1)
        step = Step(lambda: KNNImputer(n_neighbors=5).fit(X).transform(X[:rows]), len(X) / rows)
        return Rival([step], partial(largest_error, ours[:rows]), 1e-9)

    def oracle(_: Any) -> Rival:
        part = X[:800]
        step = Step(lambda: reference.impute(part, k=5), (len(X) / len(part)) ** 2)
        return Rival([step], partial(largest_error, fk.impute(part, k=5)), 1e-10)

    return Trial(lambda: fk.impute(X, k=5), peer, oracle)


WORKLOADS = [
    Workload(
        "P1",
        "Fit on 80% of 1M ratings and predict the rest",
        "Surprise item KNNBaseline (one thread)",
        prediction,
        Target(40, 100),
    ),
    Workload(
        "P2",
        "Fit by user and recommend 10 to 6,040 users, 1M ratings",
        "similaripy cosine and dot_product",
        recommendation,
        Target(1, 2),
    ),
    Workload(
        "P3", "Impute 10,000 × 100 float64, 20% NaN", "scikit-learn KNNImputer", imputation, Target(25, 60)
    ),
    Workload(
        "Scale",
        "Fit by user and recommend 10 to 160,000 users, 25M ratings",
        "similaripy cosine and dot_product",
        large_recommendation,
        Target(None, 1),
        memory=Target(2000, 1500, at_most=True),
        long=True,
    ),
]
