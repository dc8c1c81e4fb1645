"""The commands and their flags. Each checks what it can, and only then imports the code that does the work."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Exit, Option, Typer
from typer.main import get_group

from .. import __version__
from . import flags
from .command import Command, RepeatingCommand
from .evaluation_flags import Comparison, EitherKind, Evaluation
from .flags import given, optional
from .messages import as_flag
from .outputs.delivery import announce_reading, fit_progress, search_progress
from .outputs.large import check_job_output, check_scheduler, run_job
from .outputs.places import MODEL_ENDINGS, check_plot, check_target, expanded

if TYPE_CHECKING:
    from .inputs.data import Data


# For each kind of model, the flags that only the other kind has.
_FOREIGN = {
    "predictor": set(asdict(flags.Weighing()) | asdict(flags.Meaning())) - {"weights"},
    "recommender": set(asdict(flags.Estimate())) - {"weights"},
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fastknn {__version__}")
        raise Exit


def fastknn(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Recommendations, predictions and nearest neighbours from a file of ratings.

    Results are a table on a terminal, and CSV through a pipe. Try: fastknn recommend
    """


def _data(
    source: flags.Input,
    catalog: flags.TitlesFile,
    saved: flags.ModelFile,
    options: dict[str, Any],
    timed: bool = False,
) -> "Data":
    """Read the ratings for a model with these options, or open the model that was saved."""
    if saved.model is not None and source.ratings is not None:
        raise BadParameter("it holds its own ratings, so leave out RATINGS.", param_hint="--model")
    if saved.model is not None and (settled := [as_flag(name) for name in options if name != "n_jobs"]):
        raise BadParameter(
            f"it is fitted already, so give {settled[0]} to fastknn fit instead.", param_hint="--model"
        )
    from .inputs.data import load, load_saved

    if saved.model is None:
        return load(source, catalog, options.get("feedback"), timed=timed)
    return load_saved(saved.model, source, catalog, options.get("n_jobs"))


@dataclass(frozen=True)
class ListLength:
    n: Annotated[int, Option("-n", "--n", min=1, metavar="N", help="Items for each user.")] = 10


def recommend(
    people: flags.People,
    length: ListLength,
    catalog: flags.TitlesFile,
    listing: flags.Listing,
    saved: flags.ModelFile,
    output: flags.JobOutput,
    metric: flags.OneMetric,
    neighborhood: flags.Neighborhood,
    weighing: flags.Weighing,
    meaning: flags.Meaning,
    distance: flags.Distance,
    source: flags.Input,
) -> None:
    """List the best items that each user has not rated."""
    check_job_output(
        output,
        source.and_files(
            saved.model, catalog.titles, people.users_file, listing.candidates_file, listing.exclude_file
        ),
    )
    options = given(neighborhood, weighing, distance, meaning, metric)
    announce_reading(output, source.ratings)
    data = _data(source, catalog, saved, options, timed=weighing.recency is not False)
    from .commands.jobs import recommend_job

    is_long = search_progress if options.get("by") == "user" else fit_progress
    options["progress"] = is_long(output, len(data.ratings))
    run_job(recommend_job(data, people, length.n, listing, options, output.scheduler), output)


@dataclass(frozen=True)
class PairsFile:
    pairs: Annotated[
        str | None, optional(metavar="FILE", help="The users and items to predict, a pair to a row.")
    ] = None


def predict(
    asked: PairsFile,
    people: flags.People,
    catalog: flags.TitlesFile,
    saved: flags.ModelFile,
    output: flags.JobOutput,
    metric: flags.OneMetric,
    neighborhood: flags.Neighborhood,
    estimate: flags.Estimate,
    distance: flags.Distance,
    source: flags.Input,
) -> None:
    """Estimate the ratings of given pairs, or else fill every gap."""
    if asked.pairs is not None and (people.users or people.rates or people.users_file):
        raise BadParameter(
            "it names its own users, so leave out --user, --users-file and --rate.", param_hint="--pairs"
        )
    check_job_output(output, source.and_files(saved.model, catalog.titles, people.users_file, asked.pairs))
    options = given(neighborhood, estimate, distance, metric)
    data = _data(source, catalog, saved, options)
    from .commands.jobs import predict_job

    run_job(predict_job(data, people, asked.pairs, options), output)


@dataclass(frozen=True)
class Queries:
    item: Annotated[
        list[str] | None, optional("--item", metavar="ITEM", help="Items like this one. Repeatable.")
    ] = None
    user: Annotated[
        list[str] | None, optional("--user", metavar="USER", help="Users like this one. Repeatable.")
    ] = None
    items: Annotated[bool, Option("--items", help="The neighbours of every item.")] = False
    users: Annotated[bool, Option("--users", help="The neighbours of every user.")] = False
    k: Annotated[int, Option("-k", "--k", min=1, metavar="N", help="Neighbours for each.")] = 10


def similar(
    asked: Queries,
    catalog: flags.TitlesFile,
    saved: flags.ModelFile,
    output: flags.JobOutput,
    metric: flags.OneMetric,
    meaning: flags.Meaning,
    distance: flags.Distance,
    source: flags.Input,
) -> None:
    """List the nearest items to an item, or the nearest users to a user."""
    chosen = sum(map(bool, (asked.item, asked.user, asked.items, asked.users)))
    if chosen > 1 or (not chosen and (source.ratings or saved.model)):
        raise BadParameter("give exactly one of --item, --user, --items and --users.")
    check_job_output(output, source.and_files(saved.model, catalog.titles))
    options = given(distance, meaning, metric)
    data = _data(source, catalog, saved, options)
    from .commands.jobs import similar_job

    by = "user" if asked.user or asked.users else "item"
    options |= {"k": asked.k, "progress": search_progress(output, len(data.ratings))}
    run_job(similar_job(data, by, asked.user or asked.item, options), output)


@dataclass(frozen=True)
class Fitting:
    path: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The model's file, which ends in .fastknn.",
            show_default=False,
        ),
    ]
    predictor: Annotated[
        bool, Option("--predictor", help="Fit a predictor of ratings, and not a recommender.")
    ] = False
    scheduler: Annotated[str | None, optional(metavar="ADDRESS", help="Run on this Dask cluster.")] = None
    progress: Annotated[bool | None, optional(help="Show progress. By default, only on a terminal.")] = None


def fit(
    fitting: Fitting,
    metric: flags.OneMetric,
    neighborhood: flags.Neighborhood,
    weighing: EitherKind,
    meaning: flags.Meaning,
    distance: flags.Distance,
    source: flags.Input,
) -> None:
    """Fit a model and save it, for --model and for fastknn.load in Python."""
    output = flags.JobOutput(str(fitting.path), fitting.progress, fitting.scheduler)
    check_target(output.path, source.and_files(), MODEL_ENDINGS)
    options = given(neighborhood, weighing, meaning, distance, metric)
    if foreign := sorted(options.keys() & _FOREIGN["predictor" if fitting.predictor else "recommender"]):
        raise BadParameter(
            f"it {'does not go with' if fitting.predictor else 'needs'} --predictor.",
            param_hint=as_flag(foreign[0]),
        )
    check_scheduler(fitting.scheduler)
    from .commands.fitting import run_fit

    run_fit(source, options, fitting.predictor, output)


def evaluate(
    comparison: Comparison,
    evaluation: Evaluation,
    output: flags.Output,
    neighborhood: flags.Neighborhood,
    weighing: EitherKind,
    meaning: flags.Meaning,
    distance: flags.Distance,
    source: flags.Input,
) -> None:
    """Compare settings on held-out ratings. Repeat any model flag to try every combination."""
    inputs = source.and_files(evaluation.test, evaluation.lists, evaluation.predictions)
    check_target(output.path, inputs)
    plot = comparison.plot and expanded(comparison.plot)
    check_plot(plot, output.path, inputs)
    from .commands.comparison import run_evaluation

    typed = given(neighborhood, weighing, meaning, distance)
    values = {name: comparison.context.meta.get(name, [value]) for name, value in typed.items()}
    values = ({"metric": comparison.metrics} if comparison.metrics else {}) | values
    by_kind = {
        kind: {name: values[name] for name in values if name not in names} for kind, names in _FOREIGN.items()
    }
    run_evaluation(source, evaluation, by_kind, plot, output)


@dataclass(frozen=True)
class Timing:
    k: Annotated[int, Option("-k", "--k", min=1, metavar="N", help="Neighbours for each user.")] = 10
    n_jobs: Annotated[int | None, optional(help="Threads. By default, all cores.")] = None


def bench(
    timing: Timing,
    output: flags.Output,
    source: flags.Input,
) -> None:
    """Time each metric beside the plain NumPy reference, and measure its error."""
    check_target(output.path, source.and_files())
    from .commands.bench import EXAMPLE_USERS, run_bench
    from .inputs.data import load

    run_bench(load(source, example_users=EXAMPLE_USERS).ratings, timing.k, timing.n_jobs, output)


def warm_up() -> None:
    """Compile the kernels that default settings use, as when building an image."""
    from .. import warming

    warming.warm_up()


_root = Typer(
    callback=fastknn, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
)
app = get_group(_root)
for command in (
    Command(recommend),
    Command(predict),
    Command(similar),
    Command(fit),
    RepeatingCommand(evaluate),
    Command(bench),
    Command(warm_up),
):
    app.add_command(command)
