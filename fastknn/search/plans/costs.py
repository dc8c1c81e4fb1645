"""Cycles per vector of pairs, fitted with `python -m benchmarks.sweep`. Only their ratios matter."""

from typing import Any

from ...kernels.metrics.chebyshev import Chebyshev
from ...kernels.metrics.minkowski import Minkowski, WholePower


def step_cycles(metric: Any, has_totals: bool) -> float:
    """Return the arithmetic of one column, before any masking."""
    if not isinstance(metric, Minkowski):
        return 1.0 if has_totals else max(1.0, 0.6 * metric.n_sums)
    if isinstance(metric, WholePower):
        one = max(1.0, 0.6 * len(metric.factors))
    else:
        one = 1.5 if isinstance(metric, Chebyshev) else 28.0
    return one * (3 if has_totals else 1)


def offer_cycles(metric: Any, n_lanes: int, keeps_all: bool) -> float:
    """Return the cost of screening a vector of sums, or of finishing and storing them all."""
    return 6 + n_lanes * (0.3 * metric.n_sums + (9 if keeps_all else 0.4))
