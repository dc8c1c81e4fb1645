"""The progress bar."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], object]


def unreported(amount: float) -> None:
    """Stand in for an `Advance` where nobody watches."""


@contextmanager
def progress_bar(total: float | None, shown: bool) -> Iterator[Advance]:
    """Yield a function that advances a bar on standard error, or that does nothing."""
    if not shown:
        yield unreported
        return
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(total=total, bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}", leave=False) as bar:

        def advance(amount: float) -> None:
            with lock:
                bar.update(amount if total is None else min(amount, total - bar.n))

        yield advance
        advance(total or 0)
