"""The flags that only `evaluate` has."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Context, Option

from ..metrics import METRIC_SPELLINGS
from .flags import METRIC_HELP, Estimate, Weighing, modelling, optional


@dataclass(frozen=True)
class Comparison:
    context: Context
    metrics: Annotated[
        list[str] | None,
        optional(
            "--metric",
            metavar="NAME",
            help=f"{METRIC_HELP} Repeatable; by default the vote, pearson, cosine, euclidean and manhattan.",
        ),
    ] = None
    plot: Annotated[
        Path | None, optional(metavar="FILE", help="Draw the comparison as .png, .svg or .pdf.")
    ] = None

    def __post_init__(self) -> None:
        # Older releases of Typer cannot check a list of literals.
        for name in self.metrics or ():
            if name not in METRIC_SPELLINGS:
                choices = ", ".join(map(repr, METRIC_SPELLINGS))
                raise BadParameter(f"{name!r} is not one of {choices}.", param_hint="--metric")


@dataclass(frozen=True)
class EitherKind(Estimate, Weighing):
    weights: Annotated[
        Literal["learned", "similarity", "uniform", "distance"] | None,
        modelling(
            metavar="NAME",
            help="For lists learned or similarity; for ratings similarity, uniform or distance.",
        ),
    ] = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Evaluation:
    split: Annotated[
        str | None,
        optional(
            metavar="NAME",
            help="What is held out: time (default with times), latest, random, or all after a date.",
        ),
    ] = None
    folds: Annotated[
        int | None, optional(min=2, metavar="N", help="Parts of a random split; 5 by default.")
    ] = None
    test: Annotated[
        list[str] | None,
        optional(metavar="FILE", help="Judge on these ratings, and hold nothing out. Repeatable."),
    ] = None
    lists: Annotated[
        list[str] | None,
        optional(metavar="FILE", help="Lists from any tool, to judge on --test. Repeatable."),
    ] = None
    predictions: Annotated[
        list[str] | None,
        optional(metavar="FILE", help="Predicted ratings from any tool, to judge on --test. Repeatable."),
    ] = None
    n: Annotated[int, Option("-n", "--n", min=1, metavar="N", help="The length of the lists.")] = 10
    only: Annotated[
        Literal["predictor", "recommender"] | None, optional(help="Judge one kind of model, not both.")
    ] = None
    threshold: Annotated[
        float | None,
        optional(help="The lowest rating that is relevant; three quarters up the scale, or any count."),
    ] = None
    rng: Annotated[int, Option("--rng", "--seed", min=0, metavar="N", help="The seed of the split.")] = 0

    def __post_init__(self) -> None:
        for flag, paths, other in (
            ("--lists", self.lists, "predictor"),
            ("--predictions", self.predictions, "recommender"),
        ):
            if paths and not self.test:
                raise BadParameter("give --test, with ratings that their maker never saw.", param_hint=flag)
            if paths and self.only == other:
                raise BadParameter(f"--only {other} would leave them out.", param_hint=flag)
        if self.test and (self.split or self.folds):
            raise BadParameter(
                "it is a split already, so leave out --split and --folds.", param_hint="--test"
            )
        if self.folds and self.split not in (None, "random"):
            raise BadParameter(f"--split {self.split} makes one cut, so leave it out.", param_hint="--folds")
