"""All block sizes, and a way for tests and benchmarks to overrule the choices made from them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import NamedTuple

LONGEST_TASK_CYCLES = 20e6
"""Some milliseconds: long beside a call from Python, and short beside a person's wait after Ctrl-C."""
SHORTEST_TASK_CYCLES = 1.5e6
"""Less work than this does not pay for starting a thread."""
TASKS_PER_THREAD = 8

SINGLES_BYTES = 256 * 2**10
"""The dense engine keeps this much of the queries in the level 2 cache while all rows pass by."""
MOST_SINGLES = 256
PASSING_BYTES = 2 * 2**20
"""The most rows that one task packs for itself."""
FLOAT32_CHUNK = 128
"""So many float32 additions err by under 1e-5 at worst, and keep star ratings exact."""
BYTE_CHUNK = 2**14

SLAB_BYTES = 16 * 2**20
"""Queries are packed, and their heaps held, this much at a time."""
BLOCK_BYTES = 4 * 2**20
"""The distances that `Index.map_distances` hands over at once."""


class Forced(NamedTuple):
    engine: str | None = None
    task_cycles: float | None = None
    use_bytes: bool = True


_FORCED: ContextVar[Forced] = ContextVar("forced", default=Forced())  # noqa: B039 - a tuple cannot change
current = _FORCED.get


@contextmanager
def forced(
    engine: str | None = None, task_cycles: float | None = None, use_bytes: bool = True
) -> Iterator[None]:
    """Within this context and thread, use one engine ("dense", "panel" or "scatter"), task size, or no bytes."""
    token = _FORCED.set(Forced(engine, task_cycles, use_bytes))
    try:
        yield
    finally:
        _FORCED.reset(token)


def inheriting(function: Callable[[], None]) -> Callable[[], None]:
    """Return `function`, bound to this thread's context so that another thread may run it."""
    return partial(copy_context().run, function)


def task_cycles(total_cycles: float, n_threads: int) -> float:
    """Return how much of a job one task should be."""
    fair = total_cycles / (TASKS_PER_THREAD * n_threads) if n_threads > 1 else total_cycles
    return current().task_cycles or min(max(fair, SHORTEST_TASK_CYCLES), LONGEST_TASK_CYCLES)


def rows_within(n_bytes: int, row_bytes: float, multiple: int) -> int:
    """Return how many rows fit in `n_bytes`, as a positive multiple of `multiple`."""
    return (
        multiple if current().task_cycles else max(1, int(n_bytes / max(row_bytes, 1)) // multiple) * multiple
    )
