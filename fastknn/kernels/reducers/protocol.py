"""What an engine may ask of a reducer.

A reducer is a `NamedTuple` with a method `keep` and a field `limits`: what is still worth offering,
or None if everything is. Such a reducer also has the traced methods `are_adjacent` and `keep_run`, for a
vector of consecutive rows.
"""

from typing import Any, NamedTuple

from ..jit import by_class, kernel
from ..simd.lanes import Lanes, where
from ..simd.tracing import traced

NO_ROW = 2**31 - 1


class Limits(NamedTuple):
    """By position. A query wants a row only if (distance, id) is below its (`worst`, `worst_ids`)."""

    worst: Any
    worst_ids: Any
    thresholds: Any
    """`worst`, restated by the metric so that unfinished sums can be tested against it."""
    excluded: Any
    """The one row that each query never wants, or −1."""
    allowed: Any
    """By id, and not by position: whether any query may want a row. Empty if all rows are allowed."""


class Pair(NamedTuple):
    position: Any
    query: Any
    row: Any
    distance: Any
    overlap: Any


@by_class
def keep(reducer: Any, metric: Any, pair: Pair) -> None:
    """Take one pair that passed the reducer's limits."""


@traced
def tighten(limits: Limits, metric: Any, position: Lanes, distance: Lanes, row: Lanes) -> None:
    """Make (distance, row) the first pair that a query no longer wants."""
    # The id first. Readers take no lock, and a new distance beside an old id could lose them a tie.
    limits.worst_ids.store(position, row)
    limits.worst.publish(position, distance)
    # The margin passes all that could round to the distance, even if result and threshold are float32.
    margin = where(distance < 0, distance.like(1 - 2.0**-19), 1 + 2.0**-19)
    limits.thresholds.store(position, metric.threshold(distance * margin + 2.0**-148))


@kernel
def set_thresholds(limits: Limits, metric: Any, first: int, stop: int) -> None:
    """Let the queries at these positions want every row up to and at their `worst`."""
    for position in range(first, stop):
        tighten(limits, metric, position, limits.worst[position], NO_ROW)
