"""The options that every distance function takes, checked and put in one form."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ..runtime import check_amount, check_choice, check_count, check_flag, check_integer, check_real, suggest
from ..spelling import option, option_name
from .columns import PerColumn, check_weights
from .registry import METRIC_SPELLINGS, metric_named, takes_p
from .settings import Settings

if TYPE_CHECKING:
    from .definitions.base import Metric

# What other libraries call these.
_OTHER_NAMES = {
    "n_neighbors": "k",
    "min_support": "min_overlap",
    "min_periods": "min_overlap",
    "weights": "w",
}
_MOST_COLUMNS = 2**31 - 1


class MetricOptions(TypedDict, total=False):
    """The distance options but for `metric`, for a signature that names that one itself."""

    p: float | None
    w: Any
    missing: Literal["skip", "zero"] | None
    rescale: bool
    min_overlap: int | None
    shrinkage: float | None
    prior: float | None
    n_jobs: int | None
    progress: bool


class DistanceOptions(MetricOptions, total=False):
    """The keywords that `pairwise_distances` describes, for type checkers: ``**options: Unpack[DistanceOptions]``."""

    metric: str


@dataclass(frozen=True, kw_only=True)
class Options(Settings):
    """Checked options.

    Attributes
    ----------
    metric : str
        Manhattan and Euclidean are "minkowski" with their p.
    p : float or None
        Infinite for Chebyshev, and None outside the Minkowski family.
    missing : {"skip", "zero"}
    rescale : bool
    min_overlap : int
        With its default filled in. Pearson's own need for two columns is not included.
    shrinkage : float
    prior : float or None
    n_jobs : int or None
    progress : bool
    overlap_chosen : bool
        Whether the caller gave `min_overlap` or `shrinkage`, and so needs no warning of thin overlap.
    missing_chosen : bool
        Whether the caller gave `missing`.
    definition : Metric
        What the metric says about itself.
    w : PerColumn or None
        The columns' weights.
    bounds : PerColumn or None
        The lows and highs of Y's columns, if the metric needs them and has met Y.
    """

    metric: str
    min_overlap: int
    n_jobs: int | None
    progress: bool
    overlap_chosen: bool
    missing_chosen: bool = field(repr=False)
    definition: "Metric" = field(repr=False)
    w: PerColumn | None = None

    @property
    def warns_if_thin(self) -> bool:
        return self.missing == "skip" and not self.overlap_chosen


def check_options(
    *,
    metric: str = "euclidean",
    p: float | None = None,
    w: Any = None,
    missing: str | None = None,
    rescale: bool = True,
    min_overlap: int | None = None,
    shrinkage: float | None = None,
    prior: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **unknown: Any,
) -> Options:
    """Return the options in canonical form, or raise an error that names the bad one."""
    if unknown:
        name, names = next(iter(unknown)), tuple(check_options.__kwdefaults__ or ())
        hint = suggest(_OTHER_NAMES.get(name, name), (*names, *({"k"} - {name})))
        raise TypeError(f"unknown option {name!r}{hint}; the options are {', '.join(names)}")
    definition = _check_metric(metric, p)
    missing_chosen = missing is not None
    missing = check_choice(missing, "missing", ("skip", "zero")) if missing_chosen else "skip"
    options = Options(
        metric=definition.name,
        p=definition.power,
        missing=missing,
        rescale=check_flag(rescale, "rescale"),
        min_overlap=_check_min_overlap(min_overlap, missing),
        shrinkage=0.0 if shrinkage is None else check_amount(shrinkage, "shrinkage"),
        prior=None if prior is None else check_amount(prior, "prior"),
        n_jobs=_check_n_jobs(n_jobs),
        progress=check_flag(progress, "progress"),
        overlap_chosen=min_overlap is not None or shrinkage is not None,
        missing_chosen=missing_chosen,
        definition=definition,
        w=None if w is None else check_weights(w),
    )
    if options.w is not None and definition.compares_ranks:
        raise ValueError(
            f"{option_name('w')} has no meaning for {option('metric', definition.name)}, in whose ranks each column "
            f"counts once; leave it out, or use {option('metric', 'pearson')}"
        )
    if options.shrinkage and (reason := definition.why_no_shrinkage(options)):
        raise ValueError(f"{option_name('shrinkage')} {reason}")
    if options.shrinkage and definition.has_prior and options.prior == 0:
        raise ValueError(
            f"{option_name('prior')} must be greater than 0 for shrinkage; leave it out to have it estimated"
        )
    return options


def _check_metric(name: Any, p: Any) -> "Metric":
    name = check_choice(name, "metric", METRIC_SPELLINGS)
    if p is None:
        return metric_named(name)
    if not takes_p(name):
        raise ValueError(
            f"{option_name('p')} applies only to {option('metric', 'minkowski')}, not to {name!r}; "
            f"use that metric or drop {option_name('p')}"
        )
    p = check_real(p, "p")
    if not p > 0:
        raise ValueError(f"{option_name('p')} must be greater than 0, not {p}")
    return metric_named(name, p)


def _check_min_overlap(min_overlap: Any, missing: str) -> int:
    if min_overlap is None:
        return 1 if missing == "skip" else 0
    min_overlap = check_count(min_overlap, "min_overlap", least=0)
    if min_overlap == 0 and missing == "skip":
        raise ValueError(
            f"{option_name('min_overlap')} must be at least 1 with {option('missing', 'skip')}, where rows that "
            f"share no column have no distance; use {option('missing', 'zero')} to compare them"
        )
    return min(min_overlap, _MOST_COLUMNS)


def _check_n_jobs(n_jobs: Any) -> int | None:
    if n_jobs is None:
        return None
    n_jobs = check_integer(n_jobs, "n_jobs")
    if n_jobs == 0:
        raise ValueError(
            f"{option_name('n_jobs')} must not be 0; use a number of threads, or -1 for all cores"
        )
    return n_jobs
