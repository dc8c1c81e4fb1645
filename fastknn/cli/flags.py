"""The groups of flags that several commands share. None stands for the library's own default."""

import os
import sys
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ..metrics import METRIC_NAMES, METRIC_SPELLINGS
from ..ratings.options import DecimalMark, Duplicates, Layout, Negatives, ReadOptions
from .outputs.places import expanded

if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[METRIC_SPELLINGS]
METRIC_HELP = f"One of {', '.join(METRIC_NAMES)}."
QUOTE_HELP = "How text is quoted: double, single, backslash or none."

reading = partial(Option, rich_help_panel="Reading the file", show_default=False)
optional = partial(Option, show_default=False)
modelling = partial(Option, rich_help_panel="Model", show_default=False)


@dataclass(frozen=True)
class Input:
    ratings: Annotated[
        list[str] | None,
        Argument(
            metavar="RATINGS",
            help="Files or folders of CSV or other delimited text, JSON Lines, Parquet, Excel, .npy, .npz or "
            ".mtx; - is standard input. Without any, a simulated example.",
            show_default=False,
        ),
    ] = None
    layout: Annotated[
        Layout | None,
        reading(
            metavar="NAME",
            help="long (a row per rating), wide (a row per user), lists (a user, then items) or baskets.",
        ),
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
        Duplicates,
        reading(metavar="RULE", help="For a pair rated twice: error, last, mean, sum, count or max."),
    ] = "error"
    values: Annotated[
        list[str] | None,
        reading(
            "--value", metavar="EVENT=NUMBER", help="What a kind of event is worth, as view=1. Repeatable."
        ),
    ] = None
    negatives: Annotated[
        Negatives | None,
        reading(metavar="RULE", help="For values below 0: error (default among counts), drop or keep."),
    ] = None
    time_column: Annotated[
        str | None, reading(metavar="NAME", help="When each row happened; none does without times.")
    ] = None
    time_format: Annotated[str | None, reading(metavar="CODES", help="Such as %d/%m/%Y.")] = None
    sheet: Annotated[str | None, reading(metavar="NAME", help="A workbook's sheet.")] = None
    encoding: Annotated[str | None, reading(metavar="NAME", help="Such as cp1251.")] = None
    separator: Annotated[str | None, reading(metavar="CHAR", help="A character, ::, tab or space.")] = None
    decimal: Annotated[DecimalMark | None, reading(help="The decimal mark.")] = None
    quote: Annotated[str | None, reading(metavar="NAME", help=QUOTE_HELP)] = None

    def __post_init__(self) -> None:
        vars(self).update({name: getattr(self, name) or None for name in ("ratings", "na_values", "values")})

    def and_files(self, *others: str | list[str] | None) -> list[str | None]:
        """Return every path that a command reads: these, and those of some other flags."""
        return [
            path for each in (self.ratings, *others) for path in (each if isinstance(each, list) else [each])
        ]

    def read_options(self) -> ReadOptions:
        options = {name.removesuffix("_column"): value for name, value in asdict(self).items()}
        del options["ratings"]
        options["values"] = self.values and _worth(self.values)
        return ReadOptions(**options)


def _worth(texts: list[str]) -> dict[str, float]:
    values: dict[str, float] = {}
    for text in texts:
        word, _, number = (part.strip() for part in text.rpartition("="))
        try:
            value = float(number)
        except ValueError:
            word = ""
        if not word or "=" in word:
            raise ValueError(
                f'--value needs an event, "=" and a number, as in --value view=1 --value buy=5, not {text!r}.'
            )
        if str(values.setdefault(word, value)) != str(value):
            raise ValueError(f"--value gives {word!r} two values, {values[word]:g} and {value:g}. Keep one.")
    return values


@dataclass(frozen=True)
class People:
    users: Annotated[
        list[str] | None, optional("--user", metavar="USER", help="Only this user. Repeatable.")
    ] = None
    rates: Annotated[
        list[str] | None, optional("--rate", metavar="ITEM=RATING", help="A new person's rating. Repeatable.")
    ] = None
    users_file: Annotated[
        list[str] | None, optional(metavar="FILE", help="Only the users in this file. Repeatable.")
    ] = None


@dataclass(frozen=True)
class Listing:
    candidates: Annotated[
        list[str] | None, optional(metavar="ITEM", help="List only these items. Repeatable.")
    ] = None
    exclude: Annotated[
        list[str] | None, optional(metavar="ITEM", help="Never list this item. Repeatable.")
    ] = None
    candidates_file: Annotated[
        list[str] | None, optional(metavar="FILE", help="Candidates: items, or users and items. Repeatable.")
    ] = None
    exclude_file: Annotated[
        list[str] | None, optional(metavar="FILE", help="What never to list: likewise. Repeatable.")
    ] = None
    predicted: Annotated[bool, optional(help="Show the predicted rating beside each score.")] = True
    basket: Annotated[
        list[str] | None,
        optional(metavar="ITEM", help="An item that a new person bought or loves. Repeatable."),
    ] = None
    include_seen: Annotated[bool, Option("--include-seen", help="List the user's own items too.")] = False
    because: Annotated[
        bool | None,
        optional(help="Show which of the user's items counted most. By default, unless --by user."),
    ] = None


@dataclass(frozen=True)
class TitlesFile:
    titles: Annotated[
        str | None, optional(metavar="FILE", help="Item ids and titles: items can then be named by title.")
    ] = None
    titles_encoding: Annotated[
        str | None, optional(metavar="NAME", help="If the titles are not in Unicode.")
    ] = None
    titles_quote: Annotated[str | None, optional(metavar="NAME", help="As --quote, for the titles.")] = None


@dataclass(frozen=True)
class Output:
    path: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write a .csv or .parquet file.", show_default=False),
    ] = None
    progress: Annotated[
        bool | None, Option(help="Show progress. By default, only on a terminal.", show_default=False)
    ] = None

    def __post_init__(self) -> None:
        vars(self).update(path=self.path and expanded(self.path))

    @property
    def shows_progress(self) -> bool:
        return sys.stderr is not None and (sys.stderr.isatty() if self.progress is None else self.progress)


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
    exact_labels: Annotated[
        bool,
        Option("--exact-labels", help="In CSV, put no apostrophe before text that a spreadsheet would run."),
    ] = False
    folder: Path | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.path is not None:
            path = expanded(self.path)
            is_folder = self.path.endswith(("/", os.sep)) or (path.is_dir() and not path.suffix)
            vars(self).update(path=path, folder=path if is_folder else None)


@dataclass(frozen=True)
class OneMetric:
    metric: Annotated[
        Metric | None,
        modelling(metavar="NAME", help=f"{METRIC_HELP} By default cosine, or to predict, pearson."),
    ] = None


@dataclass(frozen=True)
class ModelFile:
    model: Annotated[
        str | None,
        optional(metavar="FILE", help="Answer from a model that fastknn fit saved, in place of RATINGS."),
    ] = None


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
        modelling(help="What is compared. By default items."),
    ] = None
    k: Annotated[
        int | None,
        modelling("-k", "--k", help="Neighbours; 100 with learned weights, else 40.", min=1, metavar="N"),
    ] = None


@dataclass(frozen=True)
class Weighing:
    weights: Annotated[
        Literal["learned", "similarity"] | None,
        modelling(metavar="NAME", help="Of neighbours: learned (default by item) or similarity."),
    ] = None
    ridge: Annotated[
        float | None, modelling(help="The pull of learned weights towards 0; 50 by default.")
    ] = None
    recency: Annotated[
        bool | None, modelling(help="Favour later and rising items. By default, if there are times.")
    ] = None


@dataclass(frozen=True)
class Meaning:
    feedback: Annotated[
        Literal["stars", "counts", "signed"] | None,
        modelling(metavar="KIND", help="What the values mean: stars, counts or signed. Told from them."),
    ] = None
    neutral: Annotated[
        float | None, modelling(help="The rating that counts neither for nor against an item.")
    ] = None


@dataclass(frozen=True)
class Estimate:
    method: Annotated[
        Literal["vote", "neighbors"] | None,
        modelling(metavar="NAME", help="vote (default), or neighbors, which a flag such as -k chooses too."),
    ] = None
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
