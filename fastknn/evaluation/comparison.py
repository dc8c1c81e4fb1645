"""Compare models on held-out ratings."""

import copy
from collections.abc import Iterable, Mapping
from datetime import date
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..data.compressed import entry_rows
from ..data.table import Table
from ..ratings.feedback import Feedback, Kind, check_feedback
from ..ratings.labels import Lookup
from ..ratings.ratings import Ratings, as_ratings
from ..runtime import check_count
from ..scoring.base import check_comparable
from ..scoring.history import with_times
from ..scoring.predictor import Predictor
from ..scoring.recommender import Recommender
from ..spelling import option, option_name
from .given import GivenTable, given_estimates, given_lists, is_table, read_table
from .measures import Tallies, biases, errors, estimates_of, hits, lists_of, popular_lists
from .splits import Fold, check_split, fold_by_time, given_fold, only_test, random_folds

RESAMPLES = 1000
MEASURES = ("rmse", "mae", "coverage", "ndcg", "recall", "precision", "mrr", "catalog_coverage", "popularity")
BASELINES = {"biases": "predictor", "popularity": "recommender", "recent popularity": "recommender"}
_HEADLINES = {"predictor": "rmse", "recommender": "ndcg"}


class _Entry(NamedTuple):
    """One row of the result. A baseline has no model."""

    name: str
    kind: str
    model: Predictor | Recommender | GivenTable | None


class _HeldOut(NamedTuple):
    """The folds, and the users and values of all their held-out ratings."""

    folds: Iterable[Fold]
    users: np.ndarray
    values: np.ndarray
    has_times: bool
    lookups: list[Lookup]
    """Of a given test's users and items."""


def evaluate(
    ratings: Any,
    models: Any,
    *,
    split: str | float | date | np.datetime64 = "random",
    folds: int = 5,
    test: Any = None,
    n: int = 10,
    rng: Any = 0,
    threshold: float | None = None,
    feedback: Kind | None = None,
) -> Table:
    """Measure models on held-out ratings, beside the baselines that use no neighbours.

    Parameters
    ----------
    ratings : Ratings, long frame, or anything that `Ratings.from_matrix` takes
        It may be None if all models are tables.
    models : dict from name to Predictor, Recommender or table, or one of them
        Copies are fitted; these are left as they are. A Table or a frame of users and items holds another tool's
        results, and needs `test`. With a column rank or score it is lists, in that order. Otherwise it is
        predictions if it has a column such as prediction or rating, and else lists in the order of its rows.
    split : {"random", "latest", "time"}, or a moment
        "latest" holds out the latest fifth of each user's ratings, rounded down. "time" holds out everything
        after the moment that leaves a fifth, and a date or a number everything after that moment. Under "random"
        no model is given the times, which would tell it about the held-out ratings.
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
        A row for each predictor, for "biases", for each recommender, for "popularity", and where times are used
        for "recent popularity". Its columns are model and kind; rmse, mae and coverage (the share of estimates
        that neighbours backed) for the kind "predictor"; ndcg, recall, precision, mrr, catalog_coverage and
        popularity (the mean share of users who have a listed item) for "recommender"; and difference, low and
        high: the RMSE or nDCG minus that of the first row of the same kind, with a 95% interval from a paired
        bootstrap over users. Last come threshold and n_users, the number of users who were judged. What does
        not apply is NaN.
    """
    split, folds, n = check_split(split), check_count(folds, "folds", least=2), check_count(n, "n")
    entries, generator = _entries(models), np.random.default_rng(rng)
    _check_test(entries, ratings, test, split)
    basis, held_out = _hold_out(ratings, test, split, folds, generator)
    for _, _, model in entries:
        if isinstance(model, Predictor | Recommender):
            check_comparable(basis, model.checked_options)
    meaning = basis.meaning(_stated_feedback(feedback, entries))
    threshold = meaning.threshold if threshold is None else _check_threshold(threshold, basis.rows.values)
    n_users, n_judged = _count_judged(
        held_out, threshold, any(kind == "recommender" for _, kind, _ in entries)
    )
    if ratings is not None:
        names = list(BASELINES)[: None if held_out.has_times else -1]
        entries += [_Entry(name, BASELINES[name], None) for name in names]
    entries.sort(key=lambda entry: entry.kind)
    judge = _Judge(
        basis, meaning, threshold, n, held_out.lookups, ignores_times=str(split) == "random" and test is None
    )
    totals: list[Tallies] = [{} for _ in entries]
    for fold in held_out.folds:
        for total, entry in zip(totals, entries, strict=True):
            total.update(
                {name: total.get(name, 0) + tally for name, tally in judge.tallies(entry, fold).items()}
            )
    kinds = [entry.kind for entry in entries]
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
        {"model": [entry.name for entry in entries], "kind": kinds, **measures},
        **dict(zip(("difference", "low", "high"), differences, strict=True)),
        threshold=[np.nan if kind == "predictor" else threshold for kind in kinds],
        n_users=[n_users if kind == "predictor" else n_judged for kind in kinds],
    )


class _Judge(NamedTuple):
    """What is the same for every model and every fold."""

    ratings: Ratings
    meaning: Feedback
    threshold: float
    n: int
    lookups: list[Lookup]
    ignores_times: bool

    def tallies(self, entry: _Entry, fold: Fold) -> Tallies:
        model, n = entry.model, self.n
        if isinstance(model, Predictor):
            return errors(*estimates_of(model, fold), fold)
        if entry.kind == "predictor":
            if isinstance(model, GivenTable):
                return errors(*given_estimates(model, fold, self.lookups), fold)
            return errors(biases(fold), np.zeros(len(fold.values)), fold)
        if model is None:
            lists = popular_lists(fold, self.meaning, n, recent=entry.name == "recent popularity")
        elif isinstance(model, GivenTable):
            lists = given_lists(model, fold, self.lookups, n, self.threshold)
        else:
            has_own = model.feedback is not None or model.neutral is not None
            meaning = self.ratings.meaning(model.feedback, model.neutral) if has_own else self.meaning
            if self.ignores_times:
                model = copy.copy(model)
                model.recency = False
            lists = lists_of(model, fold, meaning, n)
        return hits(lists, fold, self.threshold, n)


def _entries(models: Any) -> list[_Entry]:
    if isinstance(models, Predictor | Recommender):
        models = {type(models).__name__: models}
    elif is_table(models):
        (entry,) = _entries({"": models})
        return [entry._replace(name="predictions" if entry.kind == "predictor" else "lists")]
    if not isinstance(models, Mapping) or not all(
        isinstance(model, Predictor | Recommender) or is_table(model) for model in models.values()
    ):
        raise TypeError(
            "models must be a dict from a name to a Predictor, a Recommender or a table of results"
        )
    entries = []
    for name, given in models.items():
        if name in BASELINES:
            raise ValueError(f"the name {name!r} belongs to a baseline; rename that model")
        model = read_table(given) if is_table(given) else given
        predicts = (
            model.predictions is not None if isinstance(model, GivenTable) else isinstance(model, Predictor)
        )
        entries.append(_Entry(str(name), "predictor" if predicts else "recommender", model))
    return entries


def _check_test(entries: list[_Entry], ratings: Any, test: Any, split: Any) -> None:
    are_tables = [isinstance(entry.model, GivenTable) for entry in entries]
    if ratings is None and not (are_tables and all(are_tables)):
        raise ValueError(
            "models need ratings to be fitted on; only lists and predictions are judged without them"
        )
    if test is None and any(are_tables):
        raise ValueError(
            f"predictions and lists need {option('test')}: ratings that were kept from whatever made them"
        )
    if test is not None and str(split) != "random":
        raise ValueError(f"{option_name('test')} is a split already; leave out {option('split', str(split))}")


def _hold_out(
    ratings: Any, test: Any, split: Any, folds: int, generator: np.random.Generator
) -> tuple[Ratings, _HeldOut]:
    """Return the ratings, or the test if there are none, and what is held out."""
    is_random, times = str(split) == "random", None
    if ratings is not None and test is not None:
        basis, times = with_times(ratings, None)
    else:
        basis = as_ratings(test if ratings is None else ratings, timed=not is_random)
    if not len(basis):
        raise ValueError("there are no ratings: every value is missing")
    lookups = [basis.user_lookup, basis.item_lookup]
    if ratings is None:
        fold = only_test(basis)
    elif test is not None:
        fold, lookups = given_fold(basis, times, as_ratings(test))
    elif is_random:
        rows = basis.rows
        return basis, _HeldOut(
            random_folds(rows, folds, generator), entry_rows(rows), rows.values, False, lookups
        )
    else:
        fold = fold_by_time(basis, split, generator)
    return basis, _HeldOut([fold], fold.users, fold.values, fold.train.events is not None, lookups)


def _count_judged(held_out: _HeldOut, threshold: float, has_lists: bool) -> tuple[int, int]:
    """Return how many users have a held-out rating, and how many a relevant one."""
    users, values = held_out.users, held_out.values
    n_users, n_judged = (int(np.count_nonzero(np.bincount(of))) for of in (users, users[values >= threshold]))
    if has_lists and n_judged < max(min(20, n_users / 4), n_users / 100):
        raise ValueError(
            f"only {n_judged:,} of {n_users:,} users have a rating of {threshold:g} or more, which is too few to "
            f"judge lists by; pass a lower {option('threshold')}, or {option('feedback', 'counts')} if every "
            "positive value is relevant"
        )
    return n_users, n_judged


def _stated_feedback(feedback: str | None, entries: list[_Entry]) -> str | None:
    check_feedback(feedback)
    recommenders = [model for _, _, model in entries if isinstance(model, Recommender)]
    stated = {model.feedback for model in recommenders} - {None}
    return feedback or (stated.pop() if len(stated) == 1 and all(m.feedback for m in recommenders) else None)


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
    with np.errstate(invalid="ignore"):  # Beside predictions, the baseline's lists may have nobody to judge.
        return np.sqrt(total / count) if measure == "rmse" else total / count


def _differences(measure: str, tallies: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return the difference from the first model, and its bounds, for tallies of shape (models, 2, users)."""
    if len(tallies) == 1:
        return np.zeros((3, 1))
    tallies = tallies[:, :, tallies[0, 1] > 0]
    n_users = tallies.shape[2]
    if not n_users:
        return np.full((3, len(tallies)), np.nan)

    def differences(times_drawn: np.ndarray) -> np.ndarray:
        values = _ratio(measure, *(tallies * times_drawn).sum(axis=2).T)
        return values - values[0]

    draws = (
        np.bincount(generator.integers(n_users, size=n_users), minlength=n_users) for _ in range(RESAMPLES)
    )
    bounds = np.quantile([differences(draw) for draw in draws], [0.025, 0.975], axis=0)
    return np.vstack([differences(np.ones(n_users)), bounds])
