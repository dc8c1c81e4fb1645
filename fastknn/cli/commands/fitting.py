"""Fitting a model for a command, and the command `fit`, which saves one."""

from typing import Any

from ...runtime.memory import format_size
from ...scoring.predictor import Predictor
from ...scoring.recommender import Recommender
from ..flags import Input, JobOutput
from ..inputs.data import Data, load
from ..messages import say
from ..outputs.delivery import announce_reading, fit_progress, writing
from ..outputs.large import fitted


def run_fit(source: Input, options: dict[str, Any], is_predictor: bool, output: JobOutput) -> None:
    model: Predictor | Recommender
    announce_reading(output, source.ratings)
    if is_predictor:
        model = Predictor(**options).fit(load(source).ratings)
    else:
        Recommender(**options)  # Refuses bad flags before the ratings are read.
        data = load(source, feedback=options.get("feedback"), timed=options.get("recency") is not False)
        progress = fit_progress(output, len(data.ratings))
        model = recommender_for(data, options | {"progress": progress}, output.scheduler)
    with writing(output.path):
        model.save(output.path)
    say(
        f"Saved the {type(model).__name__.lower()} to {output.path} ({format_size(output.path.stat().st_size)})."
    )


def recommender_for(data: Data, options: dict[str, Any], scheduler: str | None) -> Recommender:
    """Return the saved recommender, or fit one and say how it read the ratings."""
    if isinstance(data.model, Recommender):
        return data.model
    if data.model is not None:
        raise ValueError(
            "that model is a predictor, which makes no lists. Run fastknn fit without --predictor."
        )
    model = fitted(Recommender(**options), data.ratings, scheduler)
    say_reading(model.feedback_, model.neutral_)
    if model.recency_:
        say("The ratings have times, so later and rising items count more (--no-recency).")
    return model


def predictor_for(data: Data, options: dict[str, Any]) -> Predictor:
    """Return the saved predictor, or fit one. A saved recommender has the ratings for that."""
    return data.model if isinstance(data.model, Predictor) else Predictor(**options).fit(data.ratings)


def say_reading(kind: str, neutral: float) -> None:
    """Say what the values were taken to mean."""
    if kind == "counts":
        say("The values are read as counts (--feedback): every event counts for its item.")
        return
    say(
        f"The values are read as {kind} (--feedback). "
        f"Ratings above {neutral:g} count for an item, and those below it against (--neutral)."
    )
