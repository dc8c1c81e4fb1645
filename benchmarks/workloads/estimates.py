"""The default estimates: the vote for ratings, and the blend for tables."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastknn as fk

from .. import data
from ..workload import Rival, Size, Step, Target, Trial, Workload
from .lists import yardstick
from .scoring import holdout, imputation_input

_PARTS = 30


def predicting(R: Any, **options: Any) -> Callable[[], fk.Table]:
    train, users, items, _ = holdout(R)
    return lambda: fk.Predictor(**options).fit(train).predict(users, items)


def vote(size: Size) -> Trial:
    R = data.movielens_1m(size)
    return Trial(predicting(R), yardstick(predicting(R, method="neighbors")))


def tenfold_users(size: Size) -> Trial:
    few, many = (data.movielens_1m(Size(size.factor * times)) for times in (1, 10))
    return Trial(predicting(many), yardstick(predicting(few)))


def vote_in_parts(size: Size, *, source: Callable) -> Trial:
    """Estimate ten items for each user, as the column of a list does. The more rated an item, the likelier."""
    R = source(size)
    users = np.arange(R.shape[0]).repeat(10)
    items = np.random.default_rng(0).choice(R.indices, len(users))

    def in_parts(n_parts: int) -> list[fk.Table]:
        model = fk.Predictor().fit(R)
        return list(model.predict_blocks(users, items, block_rows=-(-len(users) // n_parts)))

    return Trial(partial(in_parts, _PARTS), yardstick(partial(in_parts, 1)))


def one_estimate(size: Size) -> Trial:
    train, users, items, _ = holdout(data.movielens_1m(size))
    pairs = list(zip(users[:200].tolist(), items[:200].tolist(), strict=True))

    def asking(**options: Any) -> Callable[[], list]:
        model = fk.Predictor(**options).fit(train)
        return lambda: [model.predict(*pair) for pair in pairs]

    return Trial(asking(), yardstick(asking(method="neighbors")), calls=len(pairs))


def curved_input(size: Size) -> np.ndarray:
    return data.curved(size.of(10_000), 100, gaps=0.2)


def blend_beside_knn_imputer(size: Size, *, source: Callable) -> Trial:
    X = source(size)

    def peer(_: Any) -> Rival:
        from sklearn.impute import KNNImputer

        rows = size.sample(len(X), 0.1)
        return Rival([Step(lambda: KNNImputer().fit(X).transform(X[:rows]), len(X) / rows)])

    return Trial(partial(fk.impute, X), peer)


def iteratively_imputed(X: np.ndarray) -> np.ndarray:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return IterativeImputer(random_state=0).fit_transform(X)


def blend_beside_iterative_imputer(size: Size, *, source: Callable) -> Trial:
    # The peer's time hardly falls with the rows, so a small run has fewer columns too.
    X = source(size)[:, : size.of(100, least=8)].copy()
    return Trial(partial(fk.impute, X), yardstick(partial(iteratively_imputed, X)))


def blend_of_flights(size: Size) -> Trial:
    frame = data.flights(size)
    return Trial(partial(fk.impute, frame), yardstick(partial(fk.impute, frame, method="neighbors")))


def wide_blend(size: Size) -> Trial:
    return Trial(partial(fk.impute, data.curved(200, size.of(20_000, least=300), gaps=0.2)))


def tall_blend(size: Size) -> Trial:
    few, many = (data.curved(size.of(rows), 6, gaps=0.1) for rows in (250_000, 1_000_000))
    return Trial(partial(fk.impute, many), yardstick(partial(fk.impute, few)))


_yardstick_row = partial(Workload, overhead=True)
_TABLES = {"noise": ("unrelated", imputation_input), "curved": ("nonlinearly related", curved_input)}

WORKLOADS = [
    _yardstick_row(
        "Vote-1M",
        "Fit the default Predictor on 80% of 1M ratings and predict the rest",
        "the plain method",
        vote,
        Target(1.5, at_most=True),
    ),
    _yardstick_row(
        "Vote-tenfold",
        "The same with 10M ratings",
        "a tenth of the users",
        tenfold_users,
        Target(12, at_most=True),
    ),
    _yardstick_row(
        "Vote-one", "One estimate, 1M ratings", "the plain method", one_estimate, Target(1, at_most=True)
    ),
    _yardstick_row(
        "Vote-parts",
        f"Ten estimates for each user in {_PARTS} parts, 1M ratings",
        "in one part",
        partial(vote_in_parts, source=data.movielens_1m),
        Target(2, at_most=True),
    ),
    _yardstick_row(
        "Vote-parts-sparse",
        "The same with 2M ratings of 100,000 items",
        "in one part",
        partial(vote_in_parts, source=data.very_sparse),
        Target(2, at_most=True),
    ),
    *(
        Workload(
            f"Blend-{name}-{short}",
            f"Default impute of 10,000 × 100 with 20% gaps, {kind} columns",
            f"scikit-learn {peer}",
            partial(build, source=source),
            Target(5),
            turns=1,
        )
        for name, (kind, source) in _TABLES.items()
        for short, peer, build in (
            ("knn", "KNNImputer", blend_beside_knn_imputer),
            ("iterative", "IterativeImputer", blend_beside_iterative_imputer),
        )
    ),
    _yardstick_row(
        "Blend-flights",
        "Default impute of the 336,776 flights, with their text",
        "the plain method",
        blend_of_flights,
        Target(1, at_most=True),
        # Twelve times the table as float64.
        memory=Target(780, at_most=True),
        long=True,
    ),
    Workload(
        "Blend-wide",
        "Default impute of 200 × 20,000 with 20% gaps",
        "",
        wide_blend,
        memory=Target(390, at_most=True),
    ),
    _yardstick_row(
        "Blend-tall",
        "Default impute of 1,000,000 × 6 with 10% gaps",
        "a quarter of the rows",
        tall_blend,
        Target(5, at_most=True),
        long=True,
    ),
]
