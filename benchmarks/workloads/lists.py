"""Lists from learned weights, and what more users or one odd user cost the models."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

import fastknn as fk
from fastknn import cli

from .. import data
from ..agreement import spread
from ..workload import Rival, Size, Step, Target, Trial, Workload
from .scoring import holdout

_EASE_RIDGE = 500


def learned_lists(R: Any, n: int = 10) -> fk.Table:
    return fk.Recommender(by="item", weights="learned").fit(R).recommend(n=n)


def ease_lists(R: Any, n: int = 10) -> np.ndarray:
    """Return each user's best items by Steck's EASE, in float32, with one dense inverse."""
    liking = R.copy()
    liking.data -= R.data.max() / 2
    X = liking.toarray()
    gram = X.T @ X
    gram[np.diag_indices_from(gram)] += _EASE_RIDGE
    weights = np.linalg.inv(gram)
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    scores = X @ weights
    scores[R.nonzero()] = -np.inf
    best = np.argpartition(-scores, n)[:, :n]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)


def beside_ease(size: Size) -> Trial:
    R = data.movielens_1m(size)
    return Trial(partial(learned_lists, R), yardstick(partial(ease_lists, R)))


def beside_similaripy(size: Size) -> Trial:
    R = data.gowalla(size)

    def peer(_: Any) -> Rival:
        import similaripy

        def lists() -> Any:
            similar = similaripy.cosine(R.T.tocsr(), k=101, verbose=False, format_output="csr")
            return similaripy.dot_product(R, similar, k=20, filter_cols=R, verbose=False, format_output="csr")

        return Rival([Step(lists)])

    return Trial(partial(learned_lists, R, 20), peer)


def tenfold_users(size: Size) -> Trial:
    few, many = (data.movielens_1m(Size(size.factor * times)) for times in (1, 10))
    return Trial(partial(learned_lists, many), yardstick(partial(learned_lists, few)))


def many_ratings(size: Size) -> Trial:
    R = data.movielens_25m(size)
    return Trial(partial(learned_lists, R), input_bytes=R.data.nbytes + R.indices.nbytes + R.indptr.nbytes)


def one_list(size: Size) -> Trial:
    R = data.movielens_1m(size)
    users = spread(R.shape[0], 200).tolist()

    def asking(**settings: Any) -> Callable[[], list]:
        model = fk.Recommender(**settings).fit(R)
        return lambda: [model.recommend(user) for user in users]

    return Trial(asking(by="item", weights="learned"), yardstick(asking(by="user")), calls=len(users))


def thin_ratings(size: Size) -> sparse.csr_array:
    """Return 200,000 ratings of 40,000 × 20,000, to which one full row or column adds a tenth or a fifth."""
    return data.ratings(size.of(40_000), size.of(20_000), per_user=5, most=1000, item_skew=1.5)


def with_full(R: sparse.csr_array, side: str) -> sparse.csr_array:
    """Add one user who rated everything, or one item that everyone rated."""
    shape, stack = ((1, R.shape[1]), sparse.vstack) if side == "user" else ((R.shape[0], 1), sparse.hstack)
    return stack([R, sparse.csr_array(data.stars(*shape))], format="csr")


def odd_lists(size: Size, *, source: Callable) -> Trial:
    R = source(size)
    return Trial(partial(learned_lists, with_full(R, "user")), yardstick(partial(learned_lists, R)))


def odd_estimates(size: Size, *, side: str, by: Any) -> Trial:
    def predicting(R: Any) -> Callable[[], fk.Table]:
        train, users, items, _ = holdout(R)
        return lambda: fk.Predictor(by).fit(train).predict(users, items)

    R = thin_ratings(size)
    return Trial(predicting(with_full(R, side)), yardstick(predicting(R)))


def odd_folder(size: Size, *, side: str) -> Trial:
    home, R = TemporaryDirectory(), thin_ratings(size)

    def recommending(R: Any, name: str) -> Callable[[], None]:
        sparse.save_npz(Path(home.name, name), R)

        def run() -> None:
            with TemporaryDirectory() as folder:
                if status := cli.main(["recommend", str(Path(home.name, name)), "-o", f"{folder}/"]):
                    raise RuntimeError(f"fastknn recommend exited with {status}")

        return run

    return Trial(recommending(with_full(R, side), "odd.npz"), yardstick(recommending(R, "plain.npz")))


def yardstick(run: Callable[[], Any]) -> Callable[[Any], Rival]:
    """Return a rival that does other work, so that there is no result to agree with."""
    return lambda _: Rival([Step(run)])


_AT_MOST_THRICE = Target(3, at_most=True)
_odd = partial(Workload, peer="the same without", target=_AT_MOST_THRICE, overhead=True)

WORKLOADS = [
    Workload(
        "Lists-1M",
        "Learn weights and recommend 10 to 6,040 users, 1M ratings",
        "EASE by one dense NumPy inverse",
        beside_ease,
        Target(4),
    ),
    Workload(
        "Lists-Gowalla",
        "Learn weights and recommend 20 to Gowalla's 29,858 users",
        "similaripy's plain cosine and dot_product",
        beside_similaripy,
        _AT_MOST_THRICE,
        overhead=True,
    ),
    Workload(
        "Lists-tenfold",
        "Learn weights and recommend 10 to 60,400 users, 10M ratings",
        "a tenth of the users",
        tenfold_users,
        Target(12, at_most=True),
        overhead=True,
    ),
    Workload(
        "Lists-25M",
        "Learn weights and recommend 10 to 160,000 users, 25M ratings",
        "",
        many_ratings,
        memory=Target(2000, at_most=True),
        long=True,
    ),
    Workload(
        "Lists-one",
        "One user's list from learned weights, 1M ratings",
        'the same with by="user"',
        one_list,
        Target(1, at_most=True),
        overhead=True,
    ),
    _odd(
        "Odd-lists",
        "Lists-1M, and one user who rated everything",
        build=partial(odd_lists, source=data.movielens_1m),
    ),
    _odd(
        "Odd-thin",
        "The same with 200,000 ratings of 20,000 items",
        build=partial(odd_lists, source=thin_ratings),
    ),
    _odd(
        "Odd-predict-user",
        "Predict by item from 200,000 ratings, and one user who rated everything",
        build=partial(odd_estimates, side="user", by="item"),
    ),
    _odd(
        "Odd-vote",
        "The same by the vote",
        build=partial(odd_estimates, side="user", by=None),
    ),
    _odd(
        "Odd-predict-item",
        "Predict by user from them, and one item that everyone rated",
        build=partial(odd_estimates, side="item", by="user"),
    ),
    _odd(
        "Odd-folder-user",
        "fastknn recommend -o folder/ on them, and one user who rated everything",
        build=partial(odd_folder, side="user"),
    ),
    _odd(
        "Odd-folder-item",
        "The same, and one item that everyone rated",
        build=partial(odd_folder, side="item"),
    ),
]
