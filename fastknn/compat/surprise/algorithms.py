"""The four algorithms. An estimate is a base plus the neighbours' weighted residuals, and only the base differs."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property, wraps
from numbers import Integral
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from surprise import AlgoBase, Prediction, PredictionImpossible, Trainset
from surprise.prediction_algorithms import knns

from .. import savings
from ..inputs import known_number
from ..routing import HandOver, is_small, overrides, require_saving, route

if TYPE_CHECKING:
    from .donors import SurpriseDonors

_TOO_FEW = "Not enough neighbors."  # Scripts print it, so it is worded as Surprise words it.
# A batch first takes the residual of every rating, which costs as much for this many as one pair does alone.
_RATINGS_PER_PAIR = 50_000


class _NeighborAlgorithm(knns.SymmetricAlgo):
    """Predicts without a matrix of all similarities. It goes before one of Surprise's algorithms.

    As in Surprise, x is a user and y an item, or the reverse if `user_based` is false.
    """

    _donors: "SurpriseDonors | None" = None
    n_jobs: int | None = None
    bu: Any
    bi: Any

    def fit(self, trainset: Any) -> Self:
        """Index a Surprise `Trainset`. Similarities are computed when predictions need them."""
        self._donors, original = None, super().fit
        self.__dict__.pop("sim", None)
        return route(f"{type(self).__name__}.fit", lambda: self._index(trainset), lambda: original(trainset))

    @cached_property
    def sim(self) -> np.ndarray:
        """All similarities, of shape (n_x, n_x). They may be changed, so Surprise predicts from them afterwards."""
        if self._donors is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'sim'")
        return route(f"{type(self).__name__}.sim", self._donors.all_similarities, self.compute_similarities)

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """Return the inner ids of the k users or items most similar to the one with this inner id."""

        def ours(donors: "SurpriseDonors") -> list[int]:
            ranked = np.argsort(-donors.similarities_to(known_number(iid, Integral)), kind="stable")
            return ranked[ranked != iid][: known_number(k, Integral)].tolist()

        return self._route("get_neighbors", ours, iid, k)

    def estimate(self, u: Any, i: Any) -> Any:
        """Return the unclipped estimate for a pair of inner ids, and its details."""
        if self._donors is None or not (self.trainset.knows_user(u) and self.trainset.knows_item(i)):
            return super().estimate(u, i)

        def ours(donors: "SurpriseDonors") -> tuple[float, dict] | None:
            (x, y), (k, min_k) = self.switch(u, i), self._counts()
            neighbors, weights, ratings = donors.nearest(x, y, k)
            base, unit = self._scale(x, y)
            if len(neighbors) >= min_k:
                base = base + unit * (weights @ self._residuals(ratings, neighbors, y)) / weights.sum()
            elif isinstance(self, knns.KNNBasic):
                return None
            return base, {"actual_k": len(neighbors)}

        if (found := self._route("estimate", ours, u, i)) is None:
            raise PredictionImpossible(_TOO_FEW)
        return found

    def test(self, testset: Iterable, verbose: bool = False) -> list[Prediction]:
        """Return a `Prediction` for each (raw user id, raw item id, true rating), scored as one batch."""
        if self._donors is None or verbose or overrides(self, "estimate", "predict"):
            return super().test(testset, verbose)
        triples = list(testset)
        if is_small(len(triples) * _RATINGS_PER_PAIR, self.trainset.n_ratings):
            return super().test(triples)
        return self._route("test", lambda donors: self._test(donors, triples), triples)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        # A new worker imports the program without the patch, so its subclass is one of Surprise's own there.
        if self._donors is not None and not type(self).__module__.startswith("fastknn."):
            state |= {
                "_donors": None,
                "sim": state["sim"] if "sim" in state else self._donors.all_similarities(),
            }
        return state

    def _index(self, trainset: Any) -> Self:
        if type(trainset) is not Trainset or overrides(
            self, "compute_similarities", "compute_baselines", "switch"
        ):
            raise HandOver("the program has its own trainset, similarities or baselines")
        by_user, name = self.sim_options["user_based"], self.sim_options.get("name", "msd").lower()
        n_products = sum(
            len(postings) ** 2 for postings in (trainset.ir if by_user else trainset.ur).values()
        )
        n_rows = trainset.n_users if by_user else trainset.n_items
        require_saving(savings.of_surprise(n_rows, trainset.n_ratings, n_products))
        self._counts()

        from .donors import SurpriseDonors
        from .trainset import fit_biases, read_ratings

        rows, postings = read_ratings(trainset, by_user)
        has_biases = name == "pearson_baseline" or isinstance(self, knns.KNNBaseline)
        biases = (
            fit_biases(trainset, self.bsl_options, *self.switch(rows, postings))
            if has_biases
            else (None, None)
        )
        baseline = (trainset.global_mean, *self.switch(*biases)) if name == "pearson_baseline" else None
        donors = SurpriseDonors.of(rows, postings, name, self.sim_options, baseline, self.n_jobs)
        # Surprise's own `fit` does the rest, on a copy that is spared these two slow steps.
        draft, spared = (
            copy(self),
            {"compute_similarities": lambda: None, "compute_baselines": lambda: biases},
        )
        draft.__dict__.update(spared)
        super(_NeighborAlgorithm, draft).fit(trainset)
        self.__dict__.update(
            {key: value for key, value in vars(draft).items() if key not in ("sim", *spared)}
        )
        self._donors, (self.bu, self.bi) = donors, biases
        if self.verbose:
            if has_biases:
                print(f"Estimating biases using {self.bsl_options.get('method', 'als')}...")
            print(f"Computing the {name} similarity matrix...\nDone computing similarity matrix.")
        return self

    def _test(self, donors: "SurpriseDonors", triples: list) -> list[Prediction]:
        from .trainset import inner_ids

        users = inner_ids([user for user, _, _ in triples], self.trainset.to_inner_uid)
        items = inner_ids([item for _, item, _ in triples], self.trainset.to_inner_iid)
        known = (users >= 0) & (items >= 0)
        (x, y), (k, min_k) = self.switch(users[known], items[known]), self._counts()
        means, counts = donors.means(x, y, k, self._residuals)
        base, unit = self._scale(x, y)
        lowest, highest = self.trainset.rating_scale
        estimates = np.clip(base + unit * np.where(counts >= min_k, means, 0), lowest, highest)
        scored = zip(estimates.tolist(), counts.tolist(), strict=True)
        least = min_k if isinstance(self, knns.KNNBasic) else 0

        def prediction(user: Any, item: Any, truth: Any) -> Prediction:
            estimate, count = next(scored)
            if count >= least:
                return Prediction(user, item, truth, estimate, {"actual_k": count, "was_impossible": False})
            estimate = max(lowest, min(highest, self.default_prediction()))
            return Prediction(user, item, truth, estimate, {"was_impossible": True, "reason": _TOO_FEW})

        # Surprise needs no similarity for an unknown user or item.
        ways = self.predict, prediction
        return [ways[is_known](*triple) for triple, is_known in zip(triples, known.tolist(), strict=True)]

    def _route(self, method: str, ours: Callable[["SurpriseDonors"], Any], *arguments: Any) -> Any:
        donors, original = self._donors, getattr(super(), method)
        if donors is None or "sim" in vars(self):
            return original(*arguments)
        return route(f"{type(self).__name__}.{method}", lambda: ours(donors), lambda: original(*arguments))

    # The next three read the attributes at each call, since Surprise lets a program change them after `fit`.

    def _counts(self) -> tuple[int, int]:
        return known_number(self.k, Integral, least=1), max(known_number(self.min_k, Integral), 1)

    def _scale(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Return the base that a rating is measured from, and the unit that it is measured in."""
        return 0.0, 1.0

    def _residuals(self, ratings: np.ndarray, x: Any, y: Any) -> np.ndarray:
        base, unit = self._scale(x, y)
        return (ratings - base) / unit


def _keeping_n_jobs(original: Callable) -> Callable:
    """Surprise accepts any keyword, and drops those that it does not know."""

    @wraps(original)
    def construct(self: AlgoBase, *arguments: Any, **keywords: Any) -> None:
        original(self, *arguments, **keywords)
        self.n_jobs = keywords.get("n_jobs")

    return construct


class KNNBasic(_NeighborAlgorithm, knns.KNNBasic):
    """Predict the neighbours' mean rating, weighted by similarity, as `surprise.KNNBasic` does.

    Like the other three, it takes the original's parameters and `n_jobs`, the number of threads.
    """

    __init__ = _keeping_n_jobs(knns.KNNBasic.__init__)


class KNNWithMeans(_NeighborAlgorithm, knns.KNNWithMeans):
    """Predict from how far neighbours rate above their own means, as `surprise.KNNWithMeans` does."""

    __init__ = _keeping_n_jobs(knns.KNNWithMeans.__init__)

    def _scale(self, x: Any, y: Any) -> tuple[Any, Any]:
        return self.means[x], 1.0


class KNNWithZScore(_NeighborAlgorithm, knns.KNNWithZScore):
    """Predict from the z-scores of neighbours' ratings, as `surprise.KNNWithZScore` does."""

    __init__ = _keeping_n_jobs(knns.KNNWithZScore.__init__)

    def _scale(self, x: Any, y: Any) -> tuple[Any, Any]:
        return self.means[x], self.sigmas[x]


class KNNBaseline(_NeighborAlgorithm, knns.KNNBaseline):
    """Predict from how far neighbours rate above a baseline, as `surprise.KNNBaseline` does."""

    __init__ = _keeping_n_jobs(knns.KNNBaseline.__init__)

    def _scale(self, x: Any, y: Any) -> tuple[Any, Any]:
        return self.trainset.global_mean + self.bx[x] + self.by[y], 1.0


ORIGINALS = SimpleNamespace(
    KNNBasic=knns.KNNBasic,
    KNNWithMeans=knns.KNNWithMeans,
    KNNWithZScore=knns.KNNWithZScore,
    KNNBaseline=knns.KNNBaseline,
)
