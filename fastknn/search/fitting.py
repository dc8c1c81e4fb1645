"""The options that depend on Y: its columns' weights and bounds, and the prior."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Matrix, Outline, Summary, bounds_from, column_extremes, prior_from, row_moments
from ..metrics import Options, PerColumn, weights_in_order

EachPart = Callable[[Callable[[Matrix], Any]], list]
"""Applies a function to parts that cover Y, wherever those lie."""


def needs_fitting(options: Options) -> bool:
    metric = options.definition
    return options.w is not None or metric.needs_bounds or bool(options.shrinkage and metric.has_prior)


def fit_options(options: Options, Y: Matrix | Outline, summary: Summary, each_part: EachPart) -> Options:
    """Return the options with all that they leave to Y filled in."""
    if options.w is not None:
        options = replace(options, w=weights_in_order(options.w, Y.shape[1], Y.labels))
    if options.definition.needs_bounds:
        bounds = bounds_from(each_part(column_extremes), options.missing == "zero", Y.categories)
        options = replace(options, bounds=PerColumn(bounds))
    if options.shrinkage and options.definition.has_prior and summary.count:
        options = replace(options, prior=default_prior(options, each_part))
    return options


def default_prior(options: Options, each_part: EachPart) -> float:
    """Return the option `prior`, or else an estimate from Y."""
    prior, p = options.prior, options.p
    if p is None or not options.definition.has_prior:
        raise ValueError(f"a prior belongs to a finite p, not to metric={options.metric!r}")
    if prior is None:
        prior = prior_from(np.concatenate(each_part(row_moments)), p)
    if prior == 0:
        cause = "prior is 0" if options.prior == 0 else "all values of Y are equal, so the default prior is 0"
        raise ValueError(f"{cause}; pass a prior above 0, the typical difference between unrelated values")
    return prior
