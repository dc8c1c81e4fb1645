"""The `evaluate` command: which settings serve these ratings best."""

from pathlib import Path
from typing import Any

import numpy as np

from ...data.table import Table
from ...evaluation.comparison import BASELINES, evaluate
from ...evaluation.given import read_table
from ...evaluation.splits import check_split, why_not_by_time
from ...io import FileError, read_lists
from ...ratings.column_names import names_predictions
from ...ratings.feedback import usual_value
from ...ratings.ratings import Ratings
from ...requirements import require
from ...runtime import progress_bar
from ..evaluation_flags import Evaluation
from ..flags import Input, Output
from ..inputs.data import load, read
from ..messages import as_flag, say
from ..outputs.delivery import new_file, on_terminal, write
from .grid import Candidate, candidates, usual_values

_FOLDS = 5
_MEASURES = {
    "predictor": ("Predicting ratings: a lower RMSE is better", ["rmse", "mae", "coverage"]),
    "recommender": (
        "Recommending {n} items: a higher nDCG is better",
        ["ndcg", "recall", "precision", "catalog_coverage"],
    ),
}
_HELD_OUT = {
    "random": "{folds} folds of every user's ratings",
    "latest": "the latest fifth of each user's ratings",
    "time": "the latest fifth of all ratings",
}


def run_evaluation(
    source: Input,
    evaluation: Evaluation,
    values: dict[str, dict[str, list]],
    plot: Path | None,
    output: Output,
) -> None:
    """Judge a model for each combination of `values`, which holds the options of each kind, and any given results."""
    if plot is not None:
        require("matplotlib", extra="cli")
    stated = values["recommender"].get("feedback", [])
    feedback = stated[0] if len(stated) == 1 else None
    check_split(evaluation.split or "random")
    paths = {"predictor": evaluation.predictions or [], "recommender": evaluation.lists or []}
    given = [_given(path, kind, source) for kind, each in paths.items() for path in each]
    ratings, rivals = None, []
    if source.ratings is not None or not given:
        timed = not (evaluation.folds or evaluation.split == "random")
        ratings = load(source, feedback=feedback, timed=timed).ratings
        kinds = [kind for kind in values if paths[kind] or (not given and evaluation.only in (None, kind))]
        rivals = candidates(_to_try(ratings, values, kinds, bool(given)))
    elif any(values.values()):
        raise ValueError(
            "model flags need RATINGS to fit on. Give them, or leave the flags out to judge only the files."
        )
    settings: dict[str, Any] = {
        "n": evaluation.n,
        "threshold": evaluation.threshold,
        "rng": evaluation.rng,
        "feedback": feedback,
    }
    if evaluation.test:
        test, how = read(evaluation.test, source, feedback)
        say(f"{how}: {len(test):,} ratings to judge on (--test).")
        settings["test"] = test
    else:
        assert ratings is not None
        settings |= _split(ratings, evaluation, len(rivals))
    with progress_bar(len(rivals) * settings.get("folds", 1), output.shows_progress) as advance:
        for rival in rivals:
            rival.model.on_fit = lambda: advance(1)
        table = evaluate(ratings, {f"{one.kind} {one.name}": one.model for one in given + rivals}, **settings)
    names = [row["model"].removeprefix(f"{row['kind']} ") for row in table]
    table = Table(table.columns | {"model": names})
    kinds = [kind for kind in _MEASURES if any(one.kind == kind for one in given + rivals)]
    table = table[np.isin(table.kind, kinds)]
    if "recommender" in kinds:
        everyone = settings.get("test") or ratings
        assert everyone is not None
        say(
            f"Lists were judged on the {table.n_users[-1]:,} of {len(everyone.users):,} users who have a relevant "
            f"value: {table.threshold[-1]:g} or more (--threshold)."
        )
    if on_terminal(output):
        for kind in kinds:
            title, measures = _MEASURES[kind]
            _show(table[table.kind == kind], title.format(n=evaluation.n), measures)
    else:
        write([table], output.path)
    for kind in kinds:
        _say_best(table[table.kind == kind], {one.name: one.flags for one in rivals if one.kind == kind})
    if plot is not None:
        from ..outputs.plot import draw_comparison

        with new_file(plot) as file:
            draw_comparison(table, evaluation.n).savefig(file, format=plot.suffix[1:].lower())
        say(f"Drew the comparison in {plot}.")


def _given(path: str, kind: str, source: Input) -> Candidate:
    """Return another tool's results, which must be of the kind that their flag says."""
    table = read_lists(path, source.read_options())
    if kind == "predictor":
        columns = {name: column for name, column in table.columns.items() if name != "rank"}
        if "score" in columns:
            scores = columns.pop("score")
            # Beside the true ratings or alone, but not beside predictions under their own name.
            columns = columns if any(map(names_predictions, columns)) else columns | {"prediction": scores}
        table = Table(columns)
    has_predictions = read_table(table).predictions is not None
    if kind == "predictor" and not has_predictions:
        raise FileError(f'{path}: it has no predictions. Head their column "prediction".')
    if kind == "recommender" and has_predictions:
        raise FileError(
            f"{path}: it has ratings but no rank or score. If they are predictions, use --predictions."
        )
    return Candidate(kind, path, "", table)


def _to_try(
    ratings: Ratings, values: dict[str, dict[str, list]], kinds: list[str], beside_given: bool
) -> dict[str, dict[str, list]]:
    """Return the options of the kinds of model that suit the ratings, each with its metrics."""
    # The usual metrics are compared only if nothing else is.
    one_metric = beside_given or any(len(each) > 1 for own in values.values() for each in own.values())
    if "recommender" in kinds:
        feedback, neutral = (values["recommender"].get(name, [None]) for name in ("feedback", "neutral"))
        stated = feedback[0] if len(feedback) == 1 else None
        kind = ratings.meaning(stated, neutral[0] or None).kind
        say(f"The values are read as {kind} (--feedback).")
        if kind == "counts" or usual_value(ratings.rows.values) is not None:
            say("There are no ratings to predict, so only lists are judged.")
            kinds, one_metric = ["recommender"], True
    return {kind: usual_values(kind, values[kind], one_metric) for kind in kinds}


def _split(ratings: Ratings, evaluation: Evaluation, n_models: int) -> dict[str, Any]:
    """Choose what to hold out, and say so. Random folds flatter a model, so times are used if there are any."""
    split, why = evaluation.split or "random", ""
    if evaluation.split is None and ratings.events is not None:
        reason = why_not_by_time(ratings, "time")
        split, why = ("random", f", since {reason}") if reason else ("time", ", since the ratings have times")
    folds = evaluation.folds or _FOLDS
    held_out = _HELD_OUT.get(split, "all after that moment").format(folds=folds)
    say(f"Judging {n_models} model{'s' * (n_models > 1)} on {held_out} ({as_flag('split', split)}){why}.")
    return {"split": split} | ({"folds": folds} if split == "random" else {})


def _say_best(table: Table, flags: dict[str, str]) -> None:
    """Name the best of several models as the flags of the command that runs it."""
    if len(flags) < 2:
        return
    is_predictor = table.kind[0] == "predictor"
    merit = -table.rmse if is_predictor else table.ndcg
    place = max(np.flatnonzero(np.isin(table.model, list(flags))), key=merit.__getitem__)
    best = table[int(place)]
    baseline = max(np.flatnonzero(np.isin(table.model, list(BASELINES))), key=merit.__getitem__)
    if merit[baseline] >= merit[place]:
        say(f"Note: no model beats the baseline {table.model[baseline]!r}.")
    elif place and best["low"] <= 0 <= best["high"]:
        say(f"Note: the best is not clearly better than the first, {table.model[0]!r}.")
    say(f"Best flags for fastknn {'predict' if is_predictor else 'recommend'}: {flags[best['model']]}")


def _show(table: Table, title: str, measures: list[str]) -> None:
    from ..outputs.terminal import show

    rows = zip(table.difference[1:], table.low[1:], table.high[1:], strict=True)
    differences = ["", *(f"{difference:+.4f} ({low:+.4f}, {high:+.4f})" for difference, low, high in rows)]
    columns = {
        "catalog" if name == "catalog_coverage" else name: table[name] for name in ["model", *measures]
    }
    first = "first" if "=" in table.model[0] else table.model[0]
    show(Table(columns | {f"{measures[0]} vs {first} (95%)": differences}), title)
