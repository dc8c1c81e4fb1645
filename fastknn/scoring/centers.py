"""The base that a `Predictor` measures ratings from, and falls back on."""

from dataclasses import dataclass, replace

import numpy as np

from ..data import Compressed
from ..data.compressed import row_sums

CENTERS = ("baseline", "mean", "zscore", "global")
_ROUNDS = 10
# As if each user and item had this many more ratings that show no bias.
_USER_REGULARIZATION, _ITEM_REGULARIZATION = 15, 10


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

    @staticmethod
    def fit(kind: str, by: str, users: Compressed, items: Compressed) -> "Center":
        """Learn the base from the same ratings, compressed by user and by item."""
        mean = float(users.values.mean(dtype=np.float64))
        center = Center(kind, by, mean, Biases.of(len(users)), Biases.of(len(items)))
        if kind == "baseline":
            _, biases = alternating_biases(users, items, mean)
            return replace(center, items=Biases.of(len(items), biases)).for_users(users)
        if kind != "global" and by == "item":
            return replace(center, items=_own_means(items, mean, kind))
        return center.for_users(users)

    def for_users(self, users: Compressed) -> "Center":
        """Return the base for other people, from their own ratings of the same items."""
        side = Biases.of(len(users))
        if self.kind == "baseline":
            excess = row_sums(users, users.values - self.items.offsets[users.columns] - self.mean)
            side = Biases.of(len(users), excess / (users.lengths() + _USER_REGULARIZATION))
        elif self.kind != "global" and self.by == "user":
            side = _own_means(users, self.mean, self.kind)
        return replace(self, users=side)

    def base(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.mean + self.users.offsets[users] + self.items.offsets[items]

    def spread(self, users: np.ndarray, items: np.ndarray) -> np.ndarray | float:
        """Return the unit of a residual."""
        if self.kind != "zscore":
            return 1.0
        return self.users.spreads[users] if self.by == "user" else self.items.spreads[items]

    def residuals(self, holders: Compressed) -> np.ndarray:
        """Return each rating's distance from its base. The columns of `holders` are what `by` names."""
        compared, other = (self.users, self.items) if self.by == "user" else (self.items, self.users)
        residuals = holders.values - (self.mean + compared.offsets)[holders.columns]
        residuals -= np.repeat(other.offsets[:-1], holders.lengths())
        if self.kind == "zscore":
            # A row whose ratings are all equal has a z-score of 0.
            residuals /= np.where(compared.spreads > 0, compared.spreads, np.inf)[holders.columns]
        return residuals


def alternating_biases(
    users: Compressed,
    items: Compressed,
    mean: float,
    rounds: int = _ROUNDS,
    regularization: tuple[float, float] = (_USER_REGULARIZATION, _ITEM_REGULARIZATION),
) -> tuple[np.ndarray, np.ndarray]:
    """Return the users' and the items' biases, each fitted in turn to what the other leaves, items first."""
    user_counts, item_counts = users.lengths(), items.lengths()
    user_excess = row_sums(users, users.values) - mean * user_counts
    item_excess = row_sums(items, items.values) - mean * item_counts
    rated = replace(users, values=np.ones(len(users.values))).to_csr()
    user_biases, item_biases = np.zeros(len(users)), np.zeros(len(items))
    for _ in range(rounds):
        item_biases = (item_excess - user_biases @ rated) / (item_counts + regularization[1])
        user_biases = (user_excess - rated @ item_biases) / (user_counts + regularization[0])
    return user_biases, item_biases


def _own_means(rows: Compressed, mean: float, kind: str) -> Biases:
    lengths, starts, values = rows.lengths(), rows.starts, rows.values
    counts, filled = np.maximum(lengths, 1), lengths > 0
    # Measured from the row's first value, a constant row has a spread of exactly 0.
    firsts = np.full(len(rows), mean)
    firsts[filled] = values[starts[:-1][filled]]
    shifted = values - np.repeat(firsts, lengths)
    shifts = row_sums(rows, shifted) / counts
    if kind == "mean":
        return Biases.of(len(rows), firsts + shifts - mean)
    # A power of two, which rounds nothing, keeps the squares in range.
    unit = np.ldexp(0.5, np.frexp(np.abs(shifted).max(initial=0))[1])
    variances = row_sums(rows, ((shifted - np.repeat(shifts, lengths)) / unit) ** 2) / counts
    return Biases.of(len(rows), firsts + shifts - mean, np.sqrt(variances) * unit)
