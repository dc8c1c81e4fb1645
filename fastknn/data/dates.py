"""Dates and durations as numbers of seconds, which mean the same in any unit and time zone, and back."""

from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from .values import gap_types

_SECOND, _EPOCH = np.timedelta64(1, "s"), np.datetime64(0, "s")
_STEPS = 86_400, 3600, 60, 1
"""In seconds."""


class Clock(NamedTuple):
    """How a column tells time: in moments or durations, and in multiples of which step, in microseconds."""

    is_duration: bool
    step: int

    @staticmethod
    def of(values: np.ndarray, seconds: np.ndarray) -> "Clock":
        """Return the clock of a column, whose values are these seconds."""
        is_known = ~np.isnan(seconds)
        is_duration = values.dtype.kind == "m" or any(
            isinstance(value, timedelta | np.timedelta64) for value in values[is_known][:1]
        )
        known = seconds[is_known]
        finest = 1 if (np.round(known % 1 * 10**6) % 1000).any() else 1000
        step = next((step * 10**6 for step in _STEPS if not (known % step).any()), finest)
        return Clock(is_duration, step)

    def times(self, seconds: np.ndarray) -> np.ndarray:
        """Return seconds as durations, or as moments in UTC, to the nearest step."""
        microseconds = np.round(seconds * (10**6 / self.step)).astype(np.int64) * self.step
        return microseconds.view("m8[us]" if self.is_duration else "M8[us]")


def as_seconds(values: np.ndarray) -> np.ndarray:
    """Return durations, or the time since 1970 began, with NaN for a gap. A moment without a zone is in UTC."""
    if values.dtype != object:
        return (values - _EPOCH if values.dtype.kind == "M" else values) / _SECOND
    gaps = gap_types()
    return np.array(
        [np.nan if type(value) in gaps or value != value else _seconds(value) for value in values]
    )


def _seconds(value: Any) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    return float(as_seconds(np.array([np.datetime64(value) if isinstance(value, date) else value]))[0])
