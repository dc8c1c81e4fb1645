"""The base that a `Predictor` measures ratings from, and falls back on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import DTypeLike

from ..data import Compressed
from ..data.compressed import in_row_blocks, mapped_entries, pattern_of, row_sums, row_totals, spans_by_cost
from ..kernels.scoring.biases import sum_column_biases
from ..runtime import run_tasks, tuning

CenterName = Literal["baseline", "mean", "zscore", "global"]
CENTERS = get_args(CenterName)
_ROUNDS = 10
# As if each user, and each item, had this many more ratings that show no bias.
_REGULARIZATION = 15, 10


@dataclass(frozen=True)
class Biases:
    """What each user, or each item, adds to the global mean, and the spread of its ratings."""

    offsets: np.ndarray
    spreads: np.ndarray

    @staticmethod
    def of(count: int, offsets: np.ndarray | float = 0.0, spreads: np.ndarray | float = 1.0) -> "Biases":
        # A last, neutral slot serves the position -1 of an unknown label.
        side = Biases(np.zeros(count + 1), np.ones(count + 1))
        side.offsets[:-1], side.spreads[:-1] = offsets, spreads
        return side


@dataclass(frozen=True)
class Center:
    """base(user, item) = mean + the user's offset + the item's offset."""

    kind: str
    by: str
    mean: float
    users: Biases
    items: Biases
    regularization: tuple[float, float] = _REGULARIZATION

    @staticmethod
    def fit(
        kind: str,
        by: str,
        users: Compressed,
        items: Compressed,
        n_threads: int = 1,
        regularization: tuple[float, float] = _REGULARIZATION,
    ) -> "Center":
        """Learn the base from the same ratings, compressed by user and by item."""
        mean = float(users.values.mean(dtype=np.float64))
        center = Center(kind, by, mean, Biases.of(len(users)), Biases.of(len(items)), regularization)
        if kind == "baseline":
            _, biases = alternating_biases(users, items, mean, _ROUNDS, regularization, n_threads)
            center = replace(center, items=Biases.of(len(items), biases))
        elif kind != "global" and by == "item":
            center = replace(center, items=_own_means(items, mean, kind, n_threads))
        return center.for_users(users, n_threads)

    def for_users(self, users: Compressed, n_threads: int = 1) -> "Center":
        """Return the base for other people, from their own ratings of the same items."""
        side = Biases.of(len(users))

        def fit_biases(span: slice, rows: Compressed) -> None:
            excess = row_sums(rows, rows.values - self.items.offsets[rows.columns] - self.mean)
            side.offsets[span] = excess / (rows.lengths() + self.regularization[0])

        if self.kind == "baseline":
            in_row_blocks(fit_biases, users, n_threads)
        elif self.kind != "global" and self.by == "user":
            side = _own_means(users, self.mean, self.kind, n_threads)
        return replace(self, users=side)

    def base(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.mean + self.users.offsets[users] + self.items.offsets[items]

    def spread(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the unit of a residual. At most one side has spreads other than 1."""
        return self.users.spreads[users] * self.items.spreads[items]

    def residuals(self, ratings: Compressed, n_threads: int = 1, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Return each rating's distance from its base, in spreads. The columns of `ratings` are what `by` names."""
        of_columns, of_rows = (self.users, self.items) if self.by == "user" else (self.items, self.users)
        bases = self.mean + of_columns.offsets
        # A row whose ratings are all equal has a z-score of 0.
        column_units, row_units = (
            np.where(side.spreads > 0, side.spreads, np.inf) for side in (of_columns, of_rows)
        )

        def subtract(span: slice, rows: Compressed) -> np.ndarray:
            residuals, lengths = rows.values - bases[rows.columns], rows.lengths()
            residuals -= np.repeat(of_rows.offsets[span], lengths)
            residuals /= column_units[rows.columns] * np.repeat(row_units[span], lengths)
            return residuals

        return mapped_entries(subtract, ratings, dtype, n_threads)


def alternating_biases(
    users: Compressed,
    items: Compressed,
    mean: float,
    rounds: int,
    regularization: tuple[float, float],
    n_threads: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the users' and the items' biases, each fitted in turn to what the other leaves, items first."""
    fit_users = _bias_fitter(users, mean, regularization[0], n_threads)
    fit_items = _bias_fitter(items, mean, regularization[1], n_threads)
    user_biases, item_biases = np.zeros(len(users)), np.zeros(len(items))
    for _ in range(rounds):
        item_biases = fit_items(user_biases)
        user_biases = fit_users(item_biases)
    return user_biases, item_biases


def _bias_fitter(
    ratings: Compressed, mean: float, regularization: float, n_threads: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from the biases of the columns to those of the rows."""
    pattern, lengths = pattern_of(ratings), ratings.lengths()
    excess, explained = row_totals(ratings, n_threads) - mean * lengths, np.empty(len(ratings))
    tasks = list(spans_by_cost(lengths, tuning.RATINGS_PER_TASK))

    def fit(biases: np.ndarray) -> np.ndarray:
        run_tasks(
            lambda span: sum_column_biases(pattern, biases, span.start, span.stop, explained),
            tasks,
            n_threads,
        )
        return (excess - explained) / (lengths + regularization)

    return fit


def _own_means(ratings: Compressed, mean: float, kind: str, n_threads: int) -> Biases:
    side = Biases.of(len(ratings))

    def measure(span: slice, rows: Compressed) -> None:
        lengths, starts, values = rows.lengths(), rows.starts, rows.values
        counts, filled = np.maximum(lengths, 1), lengths > 0
        # Measured from the row's first value, a constant row has a spread of exactly 0.
        firsts = np.full(len(rows), mean)
        firsts[filled] = values[starts[:-1][filled]]
        shifted = values - np.repeat(firsts, lengths)
        shifts = row_sums(rows, shifted) / counts
        side.offsets[span] = firsts + shifts - mean
        if kind == "zscore":
            # A power of two, which rounds nothing, keeps the squares in range.
            unit = np.ldexp(0.5, np.frexp(np.abs(shifted).max(initial=0))[1])
            variances = row_sums(rows, ((shifted - np.repeat(shifts, lengths)) / unit) ** 2) / counts
            side.spreads[span] = np.sqrt(variances) * unit

    in_row_blocks(measure, ratings, n_threads)
    return side
