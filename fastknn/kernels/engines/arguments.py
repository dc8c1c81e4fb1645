"""The arguments that the kernels of all engines share."""

from dataclasses import replace
from typing import Any, NamedTuple

from ..simd.lanes import Lanes, smaller, where
from ..simd.tracing import traced
from ..summing import Shared, Sums


class Side(NamedTuple):
    """What is known of the packed rows, by position."""

    ids: Any
    """−1 for padding."""
    totals: Any
    """Shape (sums, positions): the metric's `own_step` over each row. None if the engine takes whole steps."""


class Task(NamedTuple):
    """A rectangle of positions: `top` to `bottom` of the broadcast side, and `left` to `right` of the vector side.

    If both sides are queries, it ends at the diagonal.
    """

    top: Any
    bottom: Any
    left: Any
    right: Any
    broadcast_is_query: Any = True
    vector_is_query: Any = False


class KernelArgs(NamedTuple):
    """All that an engine passes on to `offering.py` without looking at it."""

    metric: Any
    min_overlap: Any
    filled_width: Any
    """The number of columns if gaps read as 0, else 0."""
    to_float32: Any
    broadcast: Side
    vector: Side
    reducer: Any
    fallback: Any
    """None where no sum can be ill-conditioned, which spares compiling the fallback."""
    unit: Any
    """What 1 in a sum of bytes is worth. None where values are packed as they are, or their scale does not matter."""
    unsigned: Any
    """True where the metric multiplies bytes of which none is negative. Otherwise None."""
    task: Task


def count_sums(metric: Any, has_totals: bool) -> int:
    """Return how many sums an engine carries for each pair."""
    return metric.n_cross_sums if has_totals else metric.n_sums


def carried(args: KernelArgs) -> int:
    return count_sums(args.metric, args.vector.totals is not None)


def step(args: KernelArgs, sums: Sums, x: Lanes, y: Lanes, shared: Shared, column: Lanes) -> Sums:
    """Add one column to the sums that an engine carries."""
    shared = replace(shared, unsigned=args.unsigned is not None, column=column)
    return (args.metric.step if args.vector.totals is None else args.metric.cross_step)(sums, x, y, shared)


@traced
def bottom_before(args: KernelArgs, right: Lanes) -> Lanes:
    """Return where the broadcast rows end that pair with the vector side's rows before position `right`."""
    task = args.task
    return where(task.broadcast_is_query & task.vector_is_query, smaller(right, task.bottom), task.bottom)


@traced
def with_vector_side(args: KernelArgs, side: Side) -> KernelArgs:
    """Return the arguments for rows that an engine gathers for each query, and that are no queries themselves."""
    # As constants, which removes the other direction from the compiled code.
    task = args.task._replace(broadcast_is_query=True, vector_is_query=False)
    return args._replace(vector=side, task=task)
