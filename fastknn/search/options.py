"""The options that every distance function takes, checked and put in one form."""

import math
import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from .machine import usable_cores

# Each name that a caller may use, with the metric and the p that it stands for.
METRICS: dict[str, tuple[str, float | None]] = {
    "euclidean": ("minkowski", 2.0),
    "manhattan": ("minkowski", 1.0),
    "cityblock": ("minkowski", 1.0),
    "minkowski": ("minkowski", 2.0),
    "chebyshev": ("chebyshev", math.inf),
    "pearson": ("pearson", None),
    "correlation": ("pearson", None),
    "cosine": ("cosine", None),
}
OPTION_NAMES = (
    "metric",
    "p",
    "missing",
    "rescale",
    "min_overlap",
    "shrinkage",
    "prior",
    "n_jobs",
    "progress",
)
# What other libraries call these.
_OTHER_NAMES = {"n_neighbors": "k", "min_support": "min_overlap", "min_periods": "min_overlap"}
_MOST_COLUMNS = 2**31 - 1


@dataclass(frozen=True)
class Options:
    """Checked options.

    Attributes
    ----------
    metric : {"minkowski", "chebyshev", "pearson", "cosine"}
        Manhattan and Euclidean are "minkowski" with their p.
    p : float or None
        Infinite for Chebyshev, and None for Pearson and cosine.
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
    """

    metric: str
    p: float | None
    missing: str
    rescale: bool
    min_overlap: int
    shrinkage: float
    prior: float | None
    n_jobs: int | None
    progress: bool
    overlap_chosen: bool


def check_options(
    *,
    metric: str = "euclidean",
    p: float | None = None,
    missing: str = "skip",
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
        name = next(iter(unknown))
        hint = _suggest(_OTHER_NAMES.get(name, name), (*OPTION_NAMES, *({"k"} - {name})))
        raise TypeError(f"unknown option {name!r}{hint}; the options are {', '.join(OPTION_NAMES)}")
    metric, p = _check_metric(metric, p)
    missing = check_choice(missing, "missing", ("skip", "zero"))
    options = Options(
        metric=metric,
        p=p,
        missing=missing,
        rescale=check_flag(rescale, "rescale"),
        min_overlap=_check_min_overlap(min_overlap, missing),
        shrinkage=0.0 if shrinkage is None else check_amount(shrinkage, "shrinkage"),
        prior=None if prior is None else check_amount(prior, "prior"),
        n_jobs=_check_n_jobs(n_jobs),
        progress=check_flag(progress, "progress"),
        overlap_chosen=min_overlap is not None or shrinkage is not None,
    )
    if options.shrinkage and options.p is not None:
        _check_minkowski_shrinkage(options)
    return options


def check_count(value: Any, name: str, *, least: int = 1) -> int:
    """Return a whole number of at least `least`, such as k, as an int."""
    if type(value) is not int:
        value = _check_integer(value, name)
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return value


def check_amount(value: Any, name: str, *, finite: bool = True) -> float:
    """Return a number that is not negative, such as a shrinkage or a radius, as a float."""
    number = _check_real(value, name)
    if not number >= 0 or (finite and number == math.inf):
        raise ValueError(f"{name} must be a {'finite ' if finite else ''}number of at least 0, not {value}")
    return number


def check_flag(value: Any, name: str) -> bool:
    """Return True or False as a bool. Text such as "false" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    """Return one of the named choices, or raise an error that lists them."""
    if isinstance(value, str) and value in choices:
        return str(value)
    message = f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}"
    if not isinstance(value, str):
        raise TypeError(message)
    raise ValueError(message + _suggest(value, choices))


def thread_count(n_jobs: int | None) -> int:
    """Return the number of threads that a checked `n_jobs` asks for."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, usable_cores() + 1 + n_jobs)
    for variable in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        # OpenMP allows a list, with one count for each level of nesting.
        count = os.environ.get(variable, "").partition(",")[0].strip()
        if count.isdecimal() and int(count) > 0:
            return int(count)
    return usable_cores()


def _check_metric(name: Any, p: Any) -> tuple[str, float | None]:
    metric, usual_p = METRICS[check_choice(name, "metric", tuple(METRICS))]
    if p is None:
        return metric, usual_p
    if name != "minkowski":
        raise ValueError(f"p applies only to metric='minkowski', not to {name!r}; use that metric or drop p")
    p = _check_real(p, "p")
    if not p > 0:
        raise ValueError(f"p must be greater than 0, not {p}")
    return ("chebyshev" if p == math.inf else metric), p


def _check_min_overlap(min_overlap: Any, missing: str) -> int:
    if min_overlap is None:
        return 1 if missing == "skip" else 0
    min_overlap = check_count(min_overlap, "min_overlap", least=0)
    if min_overlap == 0 and missing == "skip":
        raise ValueError(
            "min_overlap must be at least 1 with missing='skip', where rows that share no column have no "
            "distance; use missing='zero' to compare them"
        )
    return min(min_overlap, _MOST_COLUMNS)


def _check_minkowski_shrinkage(options: Options) -> None:
    if options.metric == "chebyshev":
        raise ValueError("shrinkage needs a finite p, and Chebyshev's is infinite; use min_overlap instead")
    if options.missing == "zero":
        raise ValueError(
            "shrinkage with a Minkowski metric needs missing='skip'; with missing='zero' use min_overlap, "
            "or Pearson or cosine"
        )
    if not options.rescale:
        raise ValueError("shrinkage needs rescale=True; with rescale=False use min_overlap instead")
    if options.prior == 0:
        raise ValueError("prior must be greater than 0 for shrinkage; leave it out to estimate it from Y")


def _check_n_jobs(n_jobs: Any) -> int | None:
    if n_jobs is None:
        return None
    n_jobs = _check_integer(n_jobs, "n_jobs")
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use a number of threads, or -1 or None for all cores")
    return n_jobs


def _check_integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return int(value)


def _check_real(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def _suggest(word: str, choices: tuple[str, ...]) -> str:
    from difflib import get_close_matches

    matches = get_close_matches(word.lower(), choices, n=1)
    return f" (did you mean {matches[0]!r}?)" if matches else ""
