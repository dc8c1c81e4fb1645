"""The options that hold a number for each column: the weights `w`, and the bounds of Y's columns."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import numpy as np

from ..data import as_floats, frame_library
from ..runtime import read_only
from ..spelling import listed, option_name

LEAST_WEIGHT = 1e-30
"""As a share of the largest. Products of smaller weights could underflow."""


class PerColumn:
    """Float64 `values` whose last axis runs over the columns, or over `labels`. It compares and hashes by content."""

    def __init__(self, values: np.ndarray, labels: tuple | None = None) -> None:
        self.values, self.labels = read_only(np.array(values, np.float64, order="C")), labels
        self.digest = sha256(self.values.tobytes() + ascii(labels).encode()).hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PerColumn) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<{self.values.shape[-1]:,} columns, {self.digest}>"


def check_weights(w: Any) -> PerColumn:
    """Return weights that were given in the order of the columns, or by their labels."""
    if isinstance(w, PerColumn):
        return w
    name, labels = option_name("w"), None
    if isinstance(w, Mapping) or (frame_library(w) == "pandas" and w.ndim == 1):
        labels, w = tuple(label for label, _ in w.items()), [weight for _, weight in w.items()]
    values = np.asarray(w, object if isinstance(w, list | tuple) else None)
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one weight for each column, but has the shape {values.shape}")
    values = as_floats(values, name).astype(np.float64)
    if len(bad := values[~((values >= 0) & (values < np.inf))]):
        raise ValueError(
            f"{name} holds {bad[0]:g}, but a weight must be finite and not negative; 0 ignores a column"
        )
    if not values.any():
        raise ValueError(f"{name} must give at least one column a weight above 0")
    if (least := values[values > 0].min()) < LEAST_WEIGHT * values.max():
        raise ValueError(
            f"{name} holds {least:g}, but the limit is {LEAST_WEIGHT:g} times the largest weight; "
            "set such weights to 0"
        )
    return PerColumn(values, labels)


def weights_in_order(w: PerColumn, n_columns: int, labels: tuple | None) -> PerColumn:
    """Return one weight for each of these columns."""
    name, are_positions = option_name("w"), w.labels in (None, tuple(range(len(w.values))))
    if w.labels is None or w.labels == labels or (are_positions and not {*w.labels} & {*(labels or ())}):
        if len(w.values) != n_columns:
            raise ValueError(
                f"{name} has {len(w.values):,} weights but there are {n_columns:,} columns; give one for each"
            )
        return w if w.labels is None else PerColumn(w.values)
    if labels is None:
        raise ValueError(
            f"{name} has labels but the columns have none; pass a list of weights, in their order"
        )
    weight_of = dict(zip(w.labels, w.values, strict=True))
    if len(weight_of) < len(w.labels):
        raise ValueError(f"{name} has repeated labels; give each column one weight")
    if lacking := [label for label in labels if label not in weight_of]:
        raise ValueError(f"{name} has no weight for {listed(lacking, 5)}; give one for each column")
    return check_weights(np.array([weight_of[label] for label in labels]))
