"""Compare models on held-out ratings."""

import copy
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..data.compressed import entry_rows
from ..data.table import Table
from ..ratings.feedback import Feedback, check_feedback
from ..ratings.frames import is_frame
from ..ratings.ratings import Ratings, as_ratings
from ..runtime import check_choice, check_count
from ..scoring.base import check_comparable
from ..scoring.predictor import Predictor
from ..scoring.recommender import Recommender
from ..spelling import option, option_name
from .measures import ListedItems, Tallies, errors, given_lists, hits, lists_of
from .splits import SPLITS, Fold, fold_by_time, given_fold, only_test, random_folds

RESAMPLES = 1000
MEASURES = ("rmse", "mae", "coverage", "ndcg", "recall", "precision", "catalog_coverage")
_HEADLINES = {"predictor": "rmse", "recommender": "ndcg"}
_BASELINES = {"predictor": "biases", "recommender": "popularity"}


def evaluate(
    ratings: Any,
    models: Any,
    *,
    split: str = "random",
    folds: int = 5,
    test: Any = None,
    n: int = 10,
    rng: Any = 0,
    threshold: float | None = None,
    feedback: str | None = None,
) -> Table:
    """Measure models on held-out ratings, beside the baselines that use no neighbours.

    Parameters
    ----------
    ratings : Ratings, long frame, or anything that `Ratings.from_matrix` takes
        It may be None if all models are lists.
    models : dict from name to Predictor, Recommender or lists, or one of them
        Copies are fitted; these are left as they are. Lists need `test`, and are a Table or a frame with
        the columns user and item, in the order of its rank, its falling score, or else its rows.
    split : {"random", "latest", "time"}
        "latest" holds out the latest fifth of each user's ratings, rounded down, and "time" everything
        after the moment that leaves a fifth. Both need ratings with times.
    folds : int
        With "random", each user's ratings are dealt into this many folds, the same for every model.
    test : Ratings, or what `ratings` may be, optional
        Fit on all of `ratings`, and judge on these. Users and items that only they have count too.
    n : int
        The length of the lists that are judged.
    rng : int or numpy.random.Generator
    threshold : float, optional
        A held-out rating is relevant from this value up. By default every positive count is, and other
        values are from three quarters up their scale. It is an error if hardly any user has a relevant one.
    feedback : {"stars", "counts", "signed"}, optional
        What the values mean, here and for each `Recommender` that does not say. By default it is what
        the recommenders say, or else is told from the values.

    Returns
    -------
    Table
        A row for each predictor, for "biases", for each recommender and for "popularity". Its columns are
        model and kind; rmse, mae and coverage (the share of estimates that neighbours backed) for the kind
        "predictor"; ndcg, recall, precision and catalog_coverage, for lists of n, for "recommender"; and
        difference, low and high: the RMSE or nDCG minus that of the first row of the same kind, with
        a 95% interval from a paired bootstrap over users. Last come threshold and n_users, the number of
        users who were judged. What does not apply is NaN.
    """
    check_choice(split, "split", SPLITS)
    folds, n = check_count(folds, "folds", least=2), check_count(n, "n")
    entries, generator = _entries(models, baselines=ratings is not None), np.random.default_rng(rng)
    _check_test(entries, ratings, test, split)
    ratings = None if ratings is None else as_ratings(ratings, timed=split != "random")
    test = None if test is None else as_ratings(test)
    basis = ratings if ratings is not None else test
    for _, _, model in entries:
        if isinstance(model, Predictor | Recommender):
            check_comparable(basis, model.checked_options)
    if not len(basis):
        raise ValueError("there are no ratings: every value is missing")
    recommenders = [model for _, _, model in entries if isinstance(model, Recommender)]
    meaning = basis.meaning(_stated_feedback(feedback, recommenders))
    threshold = meaning.threshold if threshold is None else _check_threshold(threshold, basis.rows.values)
    entries = [(name, kind, _with_meaning(model, meaning, basis)) for name, kind, model in entries]
    parts: Iterable[Fold]
    if test is not None:
        fold, *lookups = (
            (only_test(test), test.user_lookup, test.item_lookup)
            if ratings is None
            else given_fold(ratings, test)
        )
        entries = [
            (name, kind, given_lists(model, lookups[0], lookups[1], n) if _is_table(model) else model)
            for name, kind, model in entries
        ]
        parts, users, values = [fold], fold.users, fold.values
    elif split == "random":
        parts = random_folds(basis.rows, folds, generator)
        users = entry_rows(basis.rows)
        values = basis.rows.values
    else:
        fold = fold_by_time(basis, split, generator)
        parts, users, values = [fold], fold.users, fold.values
    has_lists = any(kind == "recommender" and model is not None for _, kind, model in entries)
    n_users, n_judged = _count_judged(users, values, threshold, has_lists)
    totals: list[Tallies] = [{} for _ in entries]
    for fold in parts:
        for total, (_, kind, model) in zip(totals, entries, strict=True):
            if kind == "predictor":
                tallies = errors(model, fold)
            else:
                tallies = hits(
                    model if isinstance(model, ListedItems) else lists_of(model, fold, n), fold, threshold, n
                )
            if ratings is None:
                del tallies["catalog_coverage"]
            total.update({name: total.get(name, 0) + tally for name, tally in tallies.items()})
    names, kinds, _ = zip(*entries, strict=True)
    measures = {
        name: [_ratio(name, *total[name].sum(axis=1)) if name in total else np.nan for total in totals]
        for name in MEASURES
    }
    differences = np.concatenate(
        [
            _differences(name, np.array([total[name] for total in totals if name in total]), generator)
            for kind, name in _HEADLINES.items()
            if kind in kinds
        ],
        axis=1,
    )
    return Table(
        {"model": names, "kind": kinds, **measures},
        **dict(zip(("difference", "low", "high"), differences, strict=True)),
        threshold=[np.nan if kind == "predictor" else threshold for kind in kinds],
        n_users=[n_users if kind == "predictor" else n_judged for kind in kinds],
    )


def _is_table(model: Any) -> bool:
    return isinstance(model, Table) or is_frame(model)


def _entries(models: Any, baselines: bool) -> list[tuple[str, str, Any]]:
    """Return the name, kind and model of each row. A baseline's model is None."""
    if isinstance(models, Predictor | Recommender) or _is_table(models):
        models = {"lists" if _is_table(models) else type(models).__name__: models}
    if not isinstance(models, Mapping) or not all(
        isinstance(model, Predictor | Recommender) or _is_table(model) for model in models.values()
    ):
        raise TypeError("models must be a dict from a name to a Predictor, a Recommender or a table of lists")
    entries: list[tuple[str, str, Any]] = []
    for kind, baseline in _BASELINES.items():
        if baseline in models:
            raise ValueError(f"the name {baseline!r} belongs to a baseline; rename that model")
        own = {
            name: one for name, one in models.items() if isinstance(one, Predictor) == (kind == "predictor")
        }
        entries += [(str(name), kind, model) for name, model in own.items()] + [
            (baseline, kind, None)
        ] * baselines
    return entries


def _check_test(entries: list[tuple[str, str, Any]], ratings: Any, test: Any, split: str) -> None:
    are_lists = [_is_table(model) for _, _, model in entries]
    if ratings is None and not (are_lists and all(are_lists)):
        raise ValueError("models need ratings to be fitted on; only lists are judged without them")
    if test is None and any(are_lists):
        raise ValueError(f"lists need {option('test')}: ratings that were kept from whatever made them")
    if test is not None and split != "random":
        raise ValueError(f"{option_name('test')} is a split already; leave out {option('split', split)}")


def _count_judged(
    users: np.ndarray, values: np.ndarray, threshold: float, has_lists: bool
) -> tuple[int, int]:
    """Return how many users have a held-out rating, and how many a relevant one."""
    n_users, n_judged = (int(np.count_nonzero(np.bincount(of))) for of in (users, users[values >= threshold]))
    if n_judged < (max(min(20, n_users / 4), n_users / 100) if has_lists else 1):
        raise ValueError(
            f"only {n_judged:,} of {n_users:,} users have a rating of {threshold:g} or more, which is too few to "
            f"judge lists by; pass a lower {option('threshold')}, or {option('feedback', 'counts')} if every "
            "positive value is relevant"
        )
    return n_users, n_judged


def _stated_feedback(feedback: str | None, recommenders: list[Recommender]) -> str | None:
    check_feedback(feedback)
    stated = {model.feedback for model in recommenders} - {None}
    return feedback or (stated.pop() if len(stated) == 1 and all(m.feedback for m in recommenders) else None)


def _with_meaning(model: Any, meaning: Feedback, ratings: Ratings) -> Any:
    """Return a recommender that reads every fold as it would read all the ratings."""
    if not isinstance(model, Recommender):
        return model
    if model.feedback is not None or model.neutral is not None:
        meaning = ratings.meaning(model.feedback, model.neutral)
    model = copy.copy(model)
    model._settled = meaning
    return model


def _check_threshold(threshold: Any, values: np.ndarray) -> float:
    high = float(values.max())
    with np.errstate(over="ignore"):
        # Rounded as the ratings were, so that 0.7 reaches a float32 0.7.
        rounded = float(values.dtype.type(float(threshold))) if isinstance(threshold, Real) else np.nan
    if not rounded <= high:
        raise ValueError(
            f"{option('threshold')} must be a number no higher than the highest rating, {high:g}, not {threshold!r}"
        )
    return rounded


def _ratio(measure: str, total: Any, count: Any) -> Any:
    return np.sqrt(total / count) if measure == "rmse" else total / count


def _differences(measure: str, tallies: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return the difference from the first model, and its bounds, for tallies of shape (models, 2, users)."""
    if len(tallies) == 1:
        return np.zeros((3, 1))
    tallies = tallies[:, :, tallies[0, 1] > 0]
    n_users = tallies.shape[2]

    def differences(times_drawn: np.ndarray) -> np.ndarray:
        values = _ratio(measure, *(tallies * times_drawn).sum(axis=2).T)
        return values - values[0]

    draws = (
        np.bincount(generator.integers(n_users, size=n_users), minlength=n_users) for _ in range(RESAMPLES)
    )
    bounds = np.quantile([differences(draw) for draw in draws], [0.025, 0.975], axis=0)
    return np.vstack([differences(np.ones(n_users)), bounds])
