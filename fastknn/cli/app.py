"""The commands and their flags. Each checks what it can, and only then imports the code that does the work."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Exit, Option, Typer

from .. import __version__
from .flags import (
    METRIC_HELP,
    Distance,
    Estimate,
    Input,
    JobOutput,
    Metric,
    Neighborhood,
    Output,
    given,
    modelling,
    with_groups,
)
from .large import check_job_output, run_job
from .output import PLOT_ENDINGS, check_target, search_progress

app = Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

optional = partial(Option, show_default=False)
Users = Annotated[list[str] | None, optional("--user", metavar="USER", help="Only this user. Repeatable.")]
Rates = Annotated[
    list[str] | None, optional("--rate", metavar="ITEM=RATING", help="A new person's rating. Repeatable.")
]
Titles = Annotated[
    str | None, optional(metavar="FILE", help="Item ids and titles: items can then be named by title.")
]
TitlesEncoding = Annotated[str | None, optional(metavar="NAME", help="If the titles are not in Unicode.")]
OneMetric = Annotated[Metric, modelling(metavar="NAME", help=METRIC_HELP, show_default=True)]
Neutral = Annotated[float | None, modelling(help="The rating that counts neither for nor against an item.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fastknn {__version__}")
        raise Exit


@app.callback()
def fastknn(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Recommendations, predictions and nearest neighbours from a file of ratings.

    Results are a table on a terminal, and CSV through a pipe. Try: fastknn recommend
    """


@app.command()
@with_groups
def recommend(
    *,
    users: Users = None,
    rates: Rates = None,
    n: Annotated[int, Option("-n", "--n", min=1, metavar="N", help="Items for each user.")] = 10,
    titles: Titles = None,
    titles_encoding: TitlesEncoding = None,
    candidates: Annotated[
        list[str] | None, optional(metavar="ITEM", help="List only these items. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, optional(metavar="ITEM", help="Never list this item. Repeatable.")
    ] = None,
    predicted: Annotated[bool, optional(help="Show the predicted rating beside each score.")] = True,
    output: JobOutput,
    metric: OneMetric = "cosine",
    neighborhood: Neighborhood,
    neutral: Neutral = None,
    distance: Distance,
    source: Input,
) -> None:
    """List the best items that each user has not rated."""
    check_job_output(output, [source.ratings, titles])
    from .data import load
    from .jobs import recommend_job

    data = load(source, titles, titles_encoding)
    progress = search_progress(output, len(data.ratings))
    options = given(neighborhood, distance, metric=metric, neutral=neutral, progress=progress)
    run_job(recommend_job(data, users, rates, options, n, candidates, exclude, predicted), output)


@app.command()
@with_groups
def predict(
    *,
    pairs: Annotated[
        str | None, optional(metavar="FILE", help="The users and items to predict, a pair to a row.")
    ] = None,
    users: Users = None,
    rates: Rates = None,
    titles: Titles = None,
    titles_encoding: TitlesEncoding = None,
    output: JobOutput,
    metric: OneMetric = "pearson",
    neighborhood: Neighborhood,
    estimate: Estimate,
    distance: Distance,
    source: Input,
) -> None:
    """Estimate the ratings of given pairs, or else fill every gap."""
    if pairs is not None and (users or rates):
        raise BadParameter("it names its own users, so leave out --user and --rate.", param_hint="--pairs")
    check_job_output(output, [source.ratings, titles, pairs])
    from .data import load
    from .jobs import predict_job

    options = given(neighborhood, estimate, distance, metric=metric)
    run_job(predict_job(load(source, titles, titles_encoding), users, rates, pairs, options), output)


@app.command()
@with_groups
def similar(
    *,
    item: Annotated[
        list[str] | None, optional("--item", metavar="ITEM", help="Items like this one. Repeatable.")
    ] = None,
    user: Annotated[
        list[str] | None, optional("--user", metavar="USER", help="Users like this one. Repeatable.")
    ] = None,
    items: Annotated[bool, Option("--items", help="The neighbours of every item.")] = False,
    users: Annotated[bool, Option("--users", help="The neighbours of every user.")] = False,
    k: Annotated[int, Option("-k", "--k", min=1, metavar="N", help="Neighbours for each.")] = 10,
    titles: Titles = None,
    titles_encoding: TitlesEncoding = None,
    output: JobOutput,
    metric: OneMetric = "pearson",
    distance: Distance,
    source: Input,
) -> None:
    """List the nearest items to an item, or the nearest users to a user."""
    chosen = sum(map(bool, (item, user, items, users)))
    if chosen > 1 or (not chosen and source.ratings is not None):
        raise BadParameter("give exactly one of --item, --user, --items and --users.")
    check_job_output(output, [source.ratings, titles])
    from .data import load
    from .jobs import similar_job

    by = "user" if user or users else "item"
    data = load(source, titles, titles_encoding)
    options = given(distance, metric=metric, k=k, progress=search_progress(output, len(data.ratings)))
    run_job(similar_job(data, by, user or item, options), output)


@app.command()
@with_groups
def evaluate(
    *,
    metrics: Annotated[
        list[Metric] | None,
        optional("--metric", metavar="NAME", help=f"{METRIC_HELP} Repeatable; by default the first four."),
    ] = None,
    plot: Annotated[
        Path | None, optional(metavar="FILE", help="Draw the comparison as .png, .svg or .pdf.")
    ] = None,
    only: Annotated[
        Literal["predictor", "recommender"] | None, optional(help="Judge one kind of model, not both.")
    ] = None,
    folds: Annotated[int, Option(min=2, metavar="N", help="Parts to split each user's ratings into.")] = 5,
    threshold: Annotated[
        float | None, optional(help="The lowest rating that is relevant; three quarters up the scale.")
    ] = None,
    rng: Annotated[int, Option("--rng", "--seed", min=0, metavar="N", help="The seed of the split.")] = 0,
    output: Output,
    neighborhood: Neighborhood,
    estimate: Estimate,
    neutral: Neutral = None,
    distance: Distance,
    source: Input,
) -> None:
    """Compare metrics on held-out ratings, beside baselines that use no neighbours."""
    check_target(output.path, [source.ratings])
    check_target(plot, [source.ratings], PLOT_ENDINGS)
    from .comparison import candidates, compare
    from .data import load

    ratings = load(source).ratings
    options = {
        "predictor": given(neighborhood, distance, estimate),
        "recommender": given(neighborhood, distance, neutral=neutral),
    }
    models = candidates(ratings, metrics, options, only)
    compare(ratings, models, given(folds=folds, threshold=threshold, rng=rng), plot, output)


@app.command()
@with_groups
def bench(
    *,
    k: Annotated[int, Option("-k", "--k", min=1, metavar="N", help="Neighbours for each user.")] = 10,
    n_jobs: Annotated[int | None, optional(help="Threads. By default, all cores.")] = None,
    output: Output,
    source: Input,
) -> None:
    """Time each metric beside the plain NumPy reference, and measure its error."""
    check_target(output.path, [source.ratings])
    from .bench import EXAMPLE_USERS, run_bench
    from .data import load

    run_bench(load(source, example_users=EXAMPLE_USERS).ratings, k, n_jobs, output)
