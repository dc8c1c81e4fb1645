"""The four algorithms. An estimate is a base plus the neighbours' weighted residuals, and only the base differs."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property, partial, wraps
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
_FITTING_PATH = ("compute_similarities", "compute_baselines", "switch")


class _NeighborAlgorithm(knns.SymmetricAlgo):
    """Predicts without a matrix of all similarities. It goes before one of Surprise's algorithms.

    As in Surprise, x is a user and y an item, or the reverse if `user_based` is false. The helpers are
    functions, so that no private name meets a subclass's.
    """

    _fastknn_donors: "SurpriseDonors | None" = None
    n_jobs: int | None = None

    def fit(self, trainset: Any) -> Self:
        """Index a Surprise `Trainset`. Similarities are computed when predictions need them."""
        self._fastknn_donors, original = None, super().fit
        self.__dict__.pop("sim", None)
        return route(f"{type(self).__name__}.fit", lambda: _index(self, trainset), lambda: original(trainset))

    @cached_property
    def sim(self) -> np.ndarray:
        """All similarities, of shape (n_x, n_x). They may be changed, so Surprise predicts from them afterwards."""
        if self._fastknn_donors is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'sim'")
        return route(
            f"{type(self).__name__}.sim", self._fastknn_donors.all_similarities, self.compute_similarities
        )

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """Return the inner ids of the k users or items most similar to the one with this inner id."""

        def ours(donors: "SurpriseDonors") -> list[int]:
            ranked = np.argsort(-donors.similarities_to(known_number(iid, Integral)), kind="stable")
            return ranked[ranked != iid][: known_number(k, Integral)].tolist()

        return _route(self, "get_neighbors", ours, iid, k)

    def estimate(self, u: Any, i: Any) -> Any:
        """Return the unclipped estimate for a pair of inner ids, and its details."""
        if self._fastknn_donors is None or not (self.trainset.knows_user(u) and self.trainset.knows_item(i)):
            return super().estimate(u, i)

        def ours(donors: "SurpriseDonors") -> tuple[float, dict] | None:
            (x, y), (k, min_k) = self.switch(u, i), _counts(self)
            neighbors, weights, ratings = donors.nearest(x, y, k)
            base, unit = _scale(self, x, y)
            if len(neighbors) >= min_k:
                base = base + unit * (weights @ _residuals(self, ratings, neighbors, y)) / weights.sum()
            elif isinstance(self, knns.KNNBasic):
                return None
            return base, {"actual_k": len(neighbors)}

        if (found := _route(self, "estimate", ours, u, i)) is None:
            raise PredictionImpossible(_TOO_FEW)
        return found

    def test(self, testset: Iterable, verbose: bool = False) -> list[Prediction]:
        """Return a `Prediction` for each (raw user id, raw item id, true rating), scored as one batch."""
        if self._fastknn_donors is None or verbose or overrides(self, "estimate", "predict"):
            return super().test(testset, verbose)
        triples = list(testset)
        if is_small(len(triples) * _RATINGS_PER_PAIR, self.trainset.n_ratings):
            return super().test(triples)
        return _route(self, "test", lambda donors: _test(self, donors, triples), triples)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        # A new worker imports the program without the patch, so its subclass is one of Surprise's own there.
        if self._fastknn_donors is not None and not type(self).__module__.startswith("fastknn."):
            donors = state.pop("_fastknn_donors")
            state["sim"] = state["sim"] if "sim" in state else donors.all_similarities()
        return state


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


class KNNWithZScore(_NeighborAlgorithm, knns.KNNWithZScore):
    """Predict from the z-scores of neighbours' ratings, as `surprise.KNNWithZScore` does."""

    __init__ = _keeping_n_jobs(knns.KNNWithZScore.__init__)


class KNNBaseline(_NeighborAlgorithm, knns.KNNBaseline):
    """Predict from how far neighbours rate above a baseline, as `surprise.KNNBaseline` does."""

    __init__ = _keeping_n_jobs(knns.KNNBaseline.__init__)


def _index(model: Any, trainset: Any) -> Any:
    if type(trainset) is not Trainset or overrides(model, *_FITTING_PATH):
        raise HandOver("the program has its own trainset, similarities or baselines")
    by_user, name = model.sim_options["user_based"], model.sim_options.get("name", "msd").lower()
    n_rows, columns = (trainset.n_users, trainset.ir) if by_user else (trainset.n_items, trainset.ur)
    n_products = sum(len(postings) ** 2 for postings in columns.values())
    require_saving(savings.of_surprise(n_rows, trainset.n_ratings, n_products))
    _counts(model)  # Odd counts are handed over now, while Surprise can still do all the work.

    from .donors import SurpriseDonors
    from .trainset import fit_biases, read_ratings

    rows, postings = read_ratings(trainset, by_user)
    has_biases = name == "pearson_baseline" or isinstance(model, knns.KNNBaseline)
    biases: tuple = None, None
    if has_biases:
        biases = fit_biases(trainset, model.bsl_options, *model.switch(rows, postings))
    baseline = (trainset.global_mean, *model.switch(*biases)) if name == "pearson_baseline" else None
    donors = SurpriseDonors.of(rows, postings, name, model.sim_options, baseline, model.n_jobs)
    # Surprise's own `fit` does the rest, on a copy that is spared these two slow steps.
    spared = {"compute_similarities": lambda: None, "compute_baselines": lambda: biases}
    draft = copy(model)
    vars(draft).update(spared)
    super(_NeighborAlgorithm, draft).fit(trainset)
    vars(model).update({key: value for key, value in vars(draft).items() if key not in ("sim", *spared)})
    model._fastknn_donors, (model.bu, model.bi) = donors, biases
    if model.verbose:
        if has_biases:
            print(f"Estimating biases using {model.bsl_options.get('method', 'als')}...")
        print(f"Computing the {name} similarity matrix...\nDone computing similarity matrix.")
    return model


def _test(model: Any, donors: "SurpriseDonors", triples: list) -> list[Prediction]:
    from .trainset import inner_ids

    users = inner_ids([user for user, _, _ in triples], model.trainset.to_inner_uid)
    items = inner_ids([item for _, item, _ in triples], model.trainset.to_inner_iid)
    known = (users >= 0) & (items >= 0)
    (x, y), (k, min_k) = model.switch(users[known], items[known]), _counts(model)
    means, counts = donors.means(x, y, k, partial(_residuals, model))
    base, unit = _scale(model, x, y)
    lowest, highest = model.trainset.rating_scale
    estimates = np.clip(base + unit * np.where(counts >= min_k, means, 0), lowest, highest)
    scored = zip(estimates.tolist(), counts.tolist(), strict=True)
    least = min_k if isinstance(model, knns.KNNBasic) else 0

    def prediction(user: Any, item: Any, truth: Any) -> Prediction:
        estimate, count = next(scored)
        if count >= least:
            return Prediction(user, item, truth, estimate, {"actual_k": count, "was_impossible": False})
        estimate = max(lowest, min(highest, model.default_prediction()))
        return Prediction(user, item, truth, estimate, {"was_impossible": True, "reason": _TOO_FEW})

    # Surprise needs no similarity for an unknown user or item.
    ways = model.predict, prediction
    return [ways[is_known](*triple) for triple, is_known in zip(triples, known.tolist(), strict=True)]


def _route(model: Any, method: str, ours: Callable[["SurpriseDonors"], Any], *arguments: Any) -> Any:
    donors, original = model._fastknn_donors, getattr(super(_NeighborAlgorithm, model), method)
    if donors is None or "sim" in vars(model):
        return original(*arguments)
    return route(f"{type(model).__name__}.{method}", lambda: ours(donors), lambda: original(*arguments))


# The next three read the attributes at each call, since Surprise lets a program change them after `fit`.


def _counts(model: Any) -> tuple[int, int]:
    return known_number(model.k, Integral, least=1), max(known_number(model.min_k, Integral), 1)


def _scale(model: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """Return the base that a rating is measured from, and the unit that it is measured in."""
    if isinstance(model, knns.KNNBaseline):
        return model.trainset.global_mean + model.bx[x] + model.by[y], 1.0
    if isinstance(model, knns.KNNBasic):
        return 0.0, 1.0
    return model.means[x], model.sigmas[x] if isinstance(model, knns.KNNWithZScore) else 1.0


def _residuals(model: Any, ratings: np.ndarray, x: Any, y: Any) -> np.ndarray:
    base, unit = _scale(model, x, y)
    return (ratings - base) / unit


_NAMES = ("KNNBasic", "KNNWithMeans", "KNNWithZScore", "KNNBaseline")
ORIGINALS = SimpleNamespace(**{name: getattr(knns, name) for name in _NAMES})
