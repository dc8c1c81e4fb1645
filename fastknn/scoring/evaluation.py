"""Compare models by cross-validation."""

import copy
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..search.matrix import Matrix
from ..search.options import check_count
from .centers import Center
from .compressed import entry_rows, keep_entries, transposed
from .model import check_comparable
from .predictor import Predictor
from .ranking import catalog_of, rank
from .ratings import Ratings, as_ratings
from .recommender import Recommender
from .table import Table

LIST_LENGTH = 10
RESAMPLES = 1000
MEASURES = ("rmse", "mae", "coverage", "ndcg", "recall", "precision", "catalog_coverage")
_HEADLINES = {"predictor": "rmse", "recommender": "ndcg"}
_BASELINES = {"predictor": "biases", "recommender": "popularity"}

# For each measure, sums and counts of shape (2, users). Their totals' ratio is the measure, or RMSE's square.
Tallies = dict[str, np.ndarray]


class _Fold(NamedTuple):
    """Ratings to fit on, labelled by position, and the held-out ones."""

    train: Ratings
    users: np.ndarray
    items: np.ndarray
    values: np.ndarray


def evaluate(
    ratings: Any, models: Any, *, folds: int = 5, rng: Any = 0, threshold: float | None = None
) -> Table:
    """Measure models on held-out ratings, beside the baselines that use no neighbours.

    Parameters
    ----------
    ratings : Ratings, or anything that `Ratings.from_matrix` takes
    models : dict from name to Predictor or Recommender, or one model
        Copies are fitted; these are left as they are.
    folds : int
        Each user's ratings are dealt at random into this many folds, the same for every model.
    rng : int or numpy.random.Generator
    threshold : float, optional
        A held-out rating is relevant from this value up. By default three quarters up the scale.

    Returns
    -------
    Table
        A row for each predictor, for "biases", for each recommender and for "popularity". Its columns are
        model and kind; rmse, mae and coverage (the share of estimates that neighbours backed) for the kind
        "predictor"; ndcg, recall, precision and catalog_coverage, for lists of 10, for "recommender"; and
        difference, low and high: the RMSE or nDCG minus that of the first row of the same kind, with
        a 95% interval from a paired bootstrap over users. What does not apply is NaN.
    """
    entries, folds = _entries(models), check_count(folds, "folds", least=2)
    ratings, generator = as_ratings(ratings), np.random.default_rng(rng)
    for _, _, model in entries:
        if model is not None:
            check_comparable(ratings, model._checked)
    if len(ratings) < folds:
        raise ValueError(f"{len(ratings):,} ratings cannot fill {folds:,} folds; use fewer folds")
    threshold = _check_threshold(threshold, ratings.rows.values)
    fold_of = deal_folds(ratings.rows, folds, generator)
    totals: list[Tallies] = [{} for _ in entries]
    for number in range(folds):
        fold = _split(ratings.rows, fold_of == number)
        for total, (_, kind, model) in zip(totals, entries, strict=True):
            tallies = _errors(model, fold) if kind == "predictor" else _hits(model, fold, threshold)
            total.update({name: total.get(name, 0) + tally for name, tally in tallies.items()})
    names, kinds, _ = zip(*entries, strict=True)
    measures = {
        name: [_ratio(name, *total[name].sum(axis=1)) if name in total else np.nan for total in totals]
        for name in MEASURES
    }
    differences = np.concatenate(
        [
            _differences(name, np.array([total[name] for total in totals if name in total]), generator)
            for name in _HEADLINES.values()
        ],
        axis=1,
    )
    return Table(
        {"model": names, "kind": kinds, **measures},
        **dict(zip(("difference", "low", "high"), differences, strict=True)),
    )


def deal_folds(rows: Matrix, folds: int, generator: np.random.Generator) -> np.ndarray:
    """Return the fold of each rating: every user's are shuffled, and dealt out in turn like cards."""
    shuffled = generator.permutation(len(rows.values))
    order = shuffled[np.argsort(entry_rows(rows)[shuffled], kind="stable")]
    fold_of = np.empty(len(order), np.int32)
    # The deal carries on from one user to the next, so that users with few ratings fill all folds alike.
    fold_of[order] = np.arange(len(order)) % folds
    return fold_of


def _entries(models: Any) -> list[tuple[str, str, Any]]:
    """Return the name, kind and model of each row. A baseline's model is None."""
    if isinstance(models, Predictor | Recommender):
        models = {type(models).__name__: models}
    if not isinstance(models, Mapping) or not all(
        isinstance(m, Predictor | Recommender) for m in models.values()
    ):
        raise TypeError("models must be a dict from a name to a Predictor or a Recommender")
    entries: list[tuple[str, str, Any]] = []
    for kind, cls in (("predictor", Predictor), ("recommender", Recommender)):
        if _BASELINES[kind] in models:
            raise ValueError(f"the name {_BASELINES[kind]!r} belongs to a baseline; rename that model")
        entries += [(str(name), kind, model) for name, model in models.items() if isinstance(model, cls)]
        entries.append((_BASELINES[kind], kind, None))
    return entries


def _check_threshold(threshold: Any, values: np.ndarray) -> float:
    low, high = float(values.min()), float(values.max())
    if threshold is None:
        return low + 0.75 * (high - low)
    with np.errstate(over="ignore"):
        # Rounded as the ratings were, so that 0.7 reaches a float32 0.7.
        rounded = float(values.dtype.type(float(threshold))) if isinstance(threshold, Real) else np.nan
    if not rounded <= high:
        raise ValueError(
            f"threshold must be a number no higher than the highest rating, {high:g}, not {threshold!r}"
        )
    return rounded


def _split(rows: Matrix, held_out: np.ndarray) -> _Fold:
    train = Ratings(np.arange(len(rows)), np.arange(rows.shape[1]), keep_entries(rows, ~held_out))
    test = keep_entries(rows, held_out)
    assert test.columns is not None
    return _Fold(train, entry_rows(test), test.columns, test.values)


def _errors(model: Predictor | None, fold: _Fold) -> Tallies:
    rows = fold.train.rows
    if model is None:
        base = Center.fit("baseline", "user", rows, transposed(rows)).base(fold.users, fold.items)
        estimates, backed = np.clip(base, rows.values.min(), rows.values.max()), np.zeros(len(base))
    else:
        table = copy.copy(model).fit(fold.train).predict(fold.users, fold.items)
        estimates, backed = table.rating, table.source == "neighbors"
    errors, counts = estimates - fold.values, np.bincount(fold.users, minlength=len(rows))
    terms = {"rmse": errors**2, "mae": np.abs(errors), "coverage": backed}
    return {
        name: np.array([np.bincount(fold.users, term, len(rows)), counts]) for name, term in terms.items()
    }


def _hits(model: Recommender | None, fold: _Fold, threshold: float) -> Tallies:
    rows, (n_users, n_items) = fold.train.rows, fold.train.shape
    if model is None:
        nobody = keep_entries(rows, np.zeros(len(rows.values), bool))
        lists = rank(nobody, nobody, rows, catalog_of(rows), LIST_LENGTH, None).items
        (users, slots), items = np.nonzero(lists >= 0), lists[lists >= 0]
    else:
        table = copy.copy(model).fit(fold.train).recommend(n=LIST_LENGTH)
        users, slots, items = table.user, table.rank - 1, table.item
    relevant = fold.values >= threshold
    hit = np.isin(
        users * n_items + items, fold.users[relevant].astype(np.int64) * n_items + fold.items[relevant]
    )
    n_relevant, n_hits = (np.bincount(of, minlength=n_users) for of in (fold.users[relevant], users[hit]))
    gains = 1 / np.log2(np.arange(LIST_LENGTH) + 2)
    best_gain = np.cumsum(gains)[np.clip(n_relevant, 1, LIST_LENGTH) - 1]
    judged = n_relevant > 0
    return {
        "ndcg": np.array([np.bincount(users[hit], gains[slots[hit]], n_users) / best_gain, judged]),
        "recall": np.array([n_hits / np.maximum(n_relevant, 1), judged]),
        "precision": np.array([n_hits / LIST_LENGTH, judged]),
        "catalog_coverage": np.array([[len(np.unique(items))], [n_items]]),
    }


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
