"""The groups of flags that several commands share. None stands for the library's own default."""

import inspect
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ..io.options import ReadOptions

Metric = Literal[
    "pearson", "cosine", "euclidean", "manhattan", "minkowski", "chebyshev", "correlation", "cityblock"
]
METRIC_HELP = "pearson, cosine, euclidean, manhattan, minkowski or chebyshev."

reading = partial(Option, rich_help_panel="Reading the file", show_default=False)
modelling = partial(Option, rich_help_panel="Model", show_default=False)


@dataclass(frozen=True)
class Input:
    ratings: Annotated[
        str | None,
        Argument(
            metavar="RATINGS",
            help="CSV or other delimited text, Parquet, Excel, .npy, .npz or .mtx; - is standard input. "
            "Without it, a simulated example.",
            show_default=False,
        ),
    ] = None
    layout: Annotated[
        Literal["long", "wide"] | None,
        reading(metavar="NAME", help="long (a row per rating) or wide (a row per user)."),
    ] = None
    items_in_rows: Annotated[bool | None, reading(help="Whether a wide table has a row per item.")] = None
    user_column: Annotated[str | None, reading(metavar="NAME", help="By name, or position from 1.")] = None
    item_column: Annotated[str | None, reading(metavar="NAME", help="Likewise.")] = None
    rating_column: Annotated[
        str | None,
        reading("--rating-column", "--rating", metavar="NAME", help="Likewise; none counts every row as 1."),
    ] = None
    header: Annotated[bool | None, reading(help="Whether the first row names the columns.")] = None
    na_values: Annotated[
        list[str] | None, reading(metavar="MARK", help="Another mark for a missing rating. Repeatable.")
    ] = None
    duplicates: Annotated[
        Literal["error", "last", "mean"],
        reading(metavar="RULE", help="For a pair rated twice: error, last or mean."),
    ] = "error"
    sheet: Annotated[str | None, reading(metavar="NAME", help="A workbook's sheet.")] = None
    encoding: Annotated[str | None, reading(metavar="NAME", help="Such as cp1251.")] = None
    separator: Annotated[str | None, reading(metavar="CHAR", help="A character, ::, tab or space.")] = None
    decimal: Annotated[Literal[".", ","] | None, reading(help="The decimal mark.")] = None

    def read_options(self) -> ReadOptions:
        options = {name.removesuffix("_column"): value for name, value in asdict(self).items()}
        del options["ratings"]
        return ReadOptions(**options)


@dataclass(frozen=True)
class Output:
    path: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write a .csv or .parquet file.", show_default=False),
    ] = None
    progress: Annotated[
        bool | None, Option(help="Show progress. By default, only on a terminal.", show_default=False)
    ] = None


@dataclass(frozen=True)
class JobOutput(Output):
    # As text, since a Path would drop the slash that marks a folder.
    path: Annotated[
        Any,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            parser=str,
            help="Write a .csv or .parquet file, or Parquet parts to a FOLDER/ that a rerun completes.",
            show_default=False,
        ),
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.", show_default=False)
    ] = None
    folder: Path | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.path is not None:
            path = Path(self.path)
            is_folder = self.path.endswith(("/", os.sep)) or (path.is_dir() and not path.suffix)
            vars(self).update(path=path, folder=path if is_folder else None)


@dataclass(frozen=True)
class Distance:
    p: Annotated[float | None, modelling("-p", "--p", help="The power of --metric minkowski.")] = None
    missing: Annotated[
        Literal["skip", "zero"] | None, modelling(help="Skip the gaps in a pair, or read them as 0.")
    ] = None
    rescale: Annotated[bool | None, modelling(help="Correct Minkowski sums for their overlap.")] = None
    min_overlap: Annotated[int | None, modelling(help="The fewest ratings that a pair must share.")] = None
    shrinkage: Annotated[
        float | None, modelling(help="Distrust of small overlaps; 50 where gaps are skipped.")
    ] = None
    prior: Annotated[float | None, modelling(help="The typical difference of unrelated ratings.")] = None
    n_jobs: Annotated[int | None, modelling(help="Threads. By default, all cores.")] = None


@dataclass(frozen=True)
class Neighborhood:
    by: Annotated[
        Literal["user", "item"] | None,
        modelling(help="What is compared. By default users to recommend, items to predict."),
    ] = None
    k: Annotated[
        int | None, modelling("-k", "--k", help="Neighbours; 40 by default.", min=1, metavar="N")
    ] = None


@dataclass(frozen=True)
class Estimate:
    center: Annotated[
        Literal["baseline", "mean", "zscore", "global"] | None,
        modelling(
            metavar="NAME", help="The base of an estimate: baseline (default), mean, zscore or global."
        ),
    ] = None
    weights: Annotated[
        Literal["similarity", "uniform", "distance"] | None,
        modelling(metavar="NAME", help="Of neighbours: similarity (default), uniform or distance."),
    ] = None
    damping: Annotated[float | None, modelling(help="The pull of estimates towards their base.")] = None
    min_neighbors: Annotated[int | None, modelling(help="With fewer, the estimate is the base.")] = None
    clip: Annotated[bool | None, modelling(help="Keep estimates within the range of the ratings.")] = None


def given(*groups: Any, **more: Any) -> dict[str, Any]:
    """Return the options that the user set, as keyword arguments."""
    options = {name: value for group in groups for name, value in asdict(group).items()} | more
    return {name: value for name, value in options.items() if value is not None}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass among a command's parameters, and hand the command the group."""
    parameters = inspect.signature(command).parameters
    groups = {name: one.annotation for name, one in parameters.items() if is_dataclass(one.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]

    @wraps(command)
    def regroup(**flags: Any) -> None:
        for name, group in groups.items():
            flags[name] = group(**{flag: flags.pop(flag) for flag in fields[name]})  # type: ignore[operator]
        command(**flags)

    flat = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for flag in fields.get(name, {name: parameter}).values()
    ]
    regroup.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    regroup.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return regroup
