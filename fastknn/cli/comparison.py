"""The `evaluate` command: which metric serves these ratings best."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..io import require_extra
from ..scoring.evaluation import evaluate
from ..scoring.predictor import Predictor
from ..scoring.ratings import Ratings
from ..scoring.recommender import Recommender
from ..scoring.table import Table
from .flags import Output
from .messages import say
from .output import new_file, on_terminal, progress_bar, write

# Each kind's default comes first, since the others are measured against the first.
_USUAL_METRICS = {
    "predictor": ["pearson", "cosine", "euclidean", "manhattan"],
    "recommender": ["cosine", "pearson", "euclidean", "manhattan"],
}
_MEASURES = {
    "predictor": ("Predicting ratings: a lower RMSE is better", ["rmse", "mae", "coverage"]),
    "recommender": (
        "Recommending 10 items: a higher nDCG is better",
        ["ndcg", "recall", "precision", "catalog_coverage"],
    ),
}


class _Counted:
    """Makes a model report each fold that it starts on."""

    on_fit: Callable[[], object]

    def fit(self, ratings: Any) -> Any:
        self.on_fit()
        return super().fit(ratings)  # type: ignore[misc]


class _CountedPredictor(_Counted, Predictor): ...


class _CountedRecommender(_Counted, Recommender): ...


_MODELS = {"predictor": _CountedPredictor, "recommender": _CountedRecommender}


def candidates(
    ratings: Ratings, metrics: list[Any] | None, options: dict[str, dict], only: str | None
) -> dict[str, Any]:
    """Return a model of each kind for each metric, named like "predictor pearson"."""
    kinds = [only] if only else list(_MODELS)
    if np.ptp(ratings.rows.values) == 0 and only != "predictor":
        say("Every rating is the same, so there are none to predict, and only lists are judged.")
        kinds, metrics = ["recommender"], metrics or ["cosine"]
    models = {}
    for kind in kinds:
        chosen = metrics or _USUAL_METRICS[kind]
        for metric in chosen:
            # -p is meant for Minkowski alone. If that is not there, the model objects.
            not_meant = {"p": None} if metric != "minkowski" and "minkowski" in chosen else {}
            models[f"{kind} {metric}"] = _MODELS[kind](metric=metric, **options[kind] | not_meant)
    return models


def compare(
    ratings: Ratings, models: dict[str, Any], options: dict[str, Any], plot: Path | None, output: Output
) -> None:
    if plot is not None:
        require_extra("matplotlib")
    say(
        f"Judging {len(models)} model{'s' * (len(models) > 1)} on {options['folds']} folds of every user's ratings."
    )
    with progress_bar(output, total=len(models) * options["folds"], unit=" fits") as bar:
        for model in models.values():
            model.on_fit = bar.update
        table = evaluate(ratings, models, **options)
    table = Table(table.columns | {"model": [name.split()[-1] for name in table.model]})
    kinds = list(dict.fromkeys(name.split()[0] for name in models))
    table = table[np.isin(table.kind, kinds)]
    if on_terminal(output):
        for kind in kinds:
            _show(table[table.kind == kind], *_MEASURES[kind])
    else:
        write([table], output.path)
    if plot is not None:
        from .plot import draw_comparison

        with new_file(plot) as file:
            draw_comparison(table).savefig(file, format=plot.suffix[1:].lower())
        say(f"Drew the comparison in {plot}.")


def _show(table: Table, title: str, measures: list[str]) -> None:
    from .terminal import show

    rows = zip(table.difference[1:], table.low[1:], table.high[1:], strict=True)
    differences = ["", *(f"{difference:+.4f} ({low:+.4f}, {high:+.4f})" for difference, low, high in rows)]
    columns = {
        "catalog" if name == "catalog_coverage" else name: table[name] for name in ["model", *measures]
    }
    show(Table(columns | {f"{measures[0]} vs {table.model[0]} (95%)": differences}), title)
