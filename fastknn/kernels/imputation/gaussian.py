"""Fill the gaps of rows with their conditional means under a Gaussian.

With the precision P, a row's gaps g have the covariance C = P[g, g]⁻¹, and lie −C P[g, :] x from their means,
where x holds the known values' distances from theirs, and 0 for a gap.
"""

from typing import NamedTuple

import numpy as np

from ..jit import inline, kernel
from .algebra import add_combination, add_gram, clear, dot, invert

ROWS_AT_ONCE = 32
MOST_LEVERAGE = 0.8


class Gaussian(NamedTuple):
    """`width` is the number of features, padded."""

    means: np.ndarray  # (features,)
    precision: np.ndarray  # (features, width)
    n_rows: float  # How many rows it was fitted to, with those that the prior is worth.


class Workspace(NamedTuple):
    gaps: np.ndarray  # int64 (features,)
    covariance: np.ndarray  # (features, width): C in its corner
    rows: np.ndarray  # (ROWS_AT_ONCE, width): filled rows, less the means
    vectors: np.ndarray  # (3, width)
    gap_rows: np.ndarray  # (features, width): P[g, :]


@kernel
def add_moments(
    Z: np.ndarray, model: Gaussian, work: Workspace, sums: np.ndarray, products: np.ndarray
) -> None:
    """Add up the filled rows, and in a lower triangle their expected products: the expectation step of EM."""
    for first in range(0, len(Z), ROWS_AT_ONCE):
        rows = work.rows[: len(Z) - first]
        for place in range(len(rows)):
            row = rows[place]
            n_gaps = _fill(Z[first + place], model, work, row)
            for a in range(n_gaps):
                for b in range(a + 1):
                    products[work.gaps[a], work.gaps[b]] += work.covariance[a, b]
            for feature in range(Z.shape[1]):
                row[feature] += model.means[feature]
                sums[feature] += row[feature]
        add_gram(products, rows, Z.shape[1])


@kernel
def fill_rows(
    Z: np.ndarray,
    model: Gaussian,
    work: Workspace,
    filled: np.ndarray,
    leverages: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """Write the filled rows and the leverage that each had on the model. `residuals` is empty unless it is wanted."""
    row, pull, own = work.rows[0], work.vectors[0], work.vectors[2]
    for place in range(len(Z)):
        n_gaps = _fill(Z[place], model, work, row)
        for feature in range(Z.shape[1]):
            known = Z[place, feature]
            filled[place, feature] = known if known == known else row[feature] + model.means[feature]
        clear(pull)
        add_combination(pull, row[: Z.shape[1]], model.precision, len(pull))
        distance = dot(row, pull)
        leverages[place] = _leverage(distance, model)
        if len(residuals):
            _find_own_precisions(model, work, n_gaps, own)
            for feature in range(Z.shape[1]):
                error = pull[feature] / max(own[feature], 1e-9)
                # The model has seen this cell. Dividing makes its error as large as that of an unseen one.
                residuals[place, feature] = error / (1 - _leverage(distance - error * pull[feature], model))
            for gap in work.gaps[:n_gaps]:
                residuals[place, gap] = 0


@inline
def _fill(z: np.ndarray, model: Gaussian, work: Workspace, row: np.ndarray) -> int:
    """Write a filled row less the means, leave its gaps and their covariance in the workspace, and count those."""
    gaps, covariance, pull, n_gaps = work.gaps, work.covariance, work.vectors[0], 0
    for feature in range(len(z)):
        is_gap = z[feature] != z[feature]
        row[feature] = 0.0 if is_gap else z[feature] - model.means[feature]
        gaps[n_gaps] = feature
        n_gaps += is_gap
    for a in range(n_gaps):
        of_gap = model.precision[gaps[a]]
        pull[a] = dot(of_gap, row)
        for b in range(n_gaps):
            covariance[a, b] = of_gap[gaps[b]]
        for b in range(n_gaps, min(n_gaps + 3, covariance.shape[1])):
            covariance[a, b] = 0
    invert(covariance, n_gaps)
    shifts = work.vectors[1]
    clear(shifts)
    add_combination(shifts, pull[:n_gaps], covariance, n_gaps)
    for a in range(n_gaps):
        row[gaps[a]] = -shifts[a]
    return n_gaps


@inline
def _find_own_precisions(model: Gaussian, work: Workspace, n_gaps: int, own: np.ndarray) -> None:
    """Write each known feature's precision, given the other known ones: the diagonal of P − P[:, g] C P[g, :]."""
    slopes, gap_rows = work.vectors[1], work.gap_rows
    for feature in range(len(model.means)):
        own[feature] = model.precision[feature, feature]
    for a in range(n_gaps):
        of_gap = model.precision[work.gaps[a]]
        for feature in range(len(own)):
            gap_rows[a, feature] = of_gap[feature]
    for a in range(n_gaps):
        clear(slopes)
        add_combination(slopes, work.covariance[a, :n_gaps], gap_rows, len(slopes))
        for feature in range(len(own)):
            own[feature] -= slopes[feature] * gap_rows[a, feature]


@inline
def _leverage(squared_distance: float, model: Gaussian) -> float:
    return min((max(squared_distance, 0.0) + 1) / model.n_rows, MOST_LEVERAGE)
