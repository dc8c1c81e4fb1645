"""Calls of kernels, which can be recorded so that `replay.py` may repeat them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from ..runtime import run_ranges

Calls = list[tuple[Callable, tuple]]

_RECORDED: ContextVar[Calls | None] = ContextVar("recorded", default=None)


def call(kernel: Callable, *arguments: Any) -> Any:
    if (calls := _RECORDED.get()) is not None:
        calls.append((kernel, arguments))
    return kernel(*arguments)


def call_in_ranges(
    kernel: Callable, arguments: tuple, length: int, cycles: float, n_threads: int, align: int = 1
) -> None:
    """Call `kernel(*arguments, first, stop)` on threads, as `run_ranges` does."""
    run_ranges(partial(call, kernel, *arguments), length, cycles, n_threads, align)


@contextmanager
def recorded() -> Iterator[Calls]:
    """Yield a list that gains each kernel called within this context, with its arguments."""
    calls: Calls = []
    token = _RECORDED.set(calls)
    try:
        yield calls
    finally:
        _RECORDED.reset(token)
