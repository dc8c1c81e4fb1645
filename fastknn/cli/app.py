"""The commands and their flags. Each checks what it can, and only then imports the code that does the work."""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import BadParameter, Exit, Option, Typer
from typer.main import get_group

from .. import __version__
from . import flags
from .command import Command, RepeatingCommand
from .evaluation_flags import Comparison, EitherKind, Evaluation
from .flags import given, optional
from .outputs.delivery import search_progress
from .outputs.large import check_job_output, run_job
from .outputs.places import check_plot, check_target, expanded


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


@dataclass(frozen=True)
class ListLength:
    n: Annotated[int, Option("-n", "--n", min=1, metavar="N", help="Items for each user.")] = 10


def recommend(
    people: flags.People,
    length: ListLength,
    catalog: flags.TitlesFile,
    listing: flags.Listing,
    output: flags.JobOutput,
    metric: flags.CosineByDefault,
    neighborhood: flags.Neighborhood,
    weighing: flags.Weighing,
    meaning: flags.Meaning,
    distance: flags.Distance,
    source: flags.Input,
) -> None:
    """List the best items that each user has not rated."""
    check_job_output(
        output,
        source.and_files(catalog.titles, people.users_file, listing.candidates_file, listing.exclude_file),
    )
    from .commands.jobs import recommend_job
    from .inputs.data import load

    data = load(source, catalog, meaning.feedback, timed=weighing.recency is not False)
    progress = search_progress(output, len(data.ratings))
    options = given(neighborhood, weighing, distance, meaning, metric, progress=progress)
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
    output: flags.JobOutput,
    metric: flags.PearsonByDefault,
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
    check_job_output(output, source.and_files(catalog.titles, people.users_file, asked.pairs))
    from .commands.jobs import predict_job
    from .inputs.data import load

    options = given(neighborhood, estimate, distance, metric)
    run_job(predict_job(load(source, catalog), people, asked.pairs, options), output)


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
    output: flags.JobOutput,
    metric: flags.CosineByDefault,
    meaning: flags.Meaning,
    distance: flags.Distance,
    source: flags.Input,
) -> None:
    """List the nearest items to an item, or the nearest users to a user."""
    chosen = sum(map(bool, (asked.item, asked.user, asked.items, asked.users)))
    if chosen > 1 or (not chosen and source.ratings is not None):
        raise BadParameter("give exactly one of --item, --user, --items and --users.")
    check_job_output(output, source.and_files(catalog.titles))
    from .commands.jobs import similar_job
    from .inputs.data import load

    by = "user" if asked.user or asked.users else "item"
    data = load(source, catalog, meaning.feedback)
    progress = search_progress(output, len(data.ratings))
    options = given(distance, meaning, metric, k=asked.k, progress=progress)
    run_job(similar_job(data, by, asked.user or asked.item, options), output)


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
    foreign = {
        "predictor": {"ridge", "recency", *asdict(meaning)},
        "recommender": set(asdict(weighing)) - {"weights", "ridge", "recency"},
    }
    by_kind = {
        kind: {name: values[name] for name in values if name not in names} for kind, names in foreign.items()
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


_root = Typer(
    callback=fastknn, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
)
app = get_group(_root)
for command in (
    Command(recommend),
    Command(predict),
    Command(similar),
    RepeatingCommand(evaluate),
    Command(bench),
):
    app.add_command(command)
