"""The progress bar."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], object]


def unreported(amount: float) -> None:
    """Stand in for an `Advance` where nobody watches."""


@contextmanager
def progress_bar(total: float | None, shown: bool, phase: str = "") -> Iterator[Advance]:
    """Yield a function that advances a bar on standard error, or that does nothing."""
    if not shown:
        yield unreported
        return
    from tqdm import tqdm

    lock = threading.Lock()
    layout = f"{phase:8}" * bool(phase) + "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    # A log keeps the finished bar. On a terminal it would stand above the results.
    with tqdm(total=total, bar_format=layout, leave=not sys.stderr.isatty()) as bar:

        def advance(amount: float) -> None:
            with lock:
                bar.update(amount if total is None else min(amount, total - bar.n))

        yield advance
        advance(total or 0)
