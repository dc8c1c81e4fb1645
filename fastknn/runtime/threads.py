"""Run short tasks of compiled work on one pool of threads.

Numba's `parallel=True` can abort when two threads call it, breaks forked children and ignores Ctrl-C. Here the
caller's thread works too, and borrows helpers that are idle or starts new ones. So calls from many threads never
wait for each other, and a forked child simply starts helpers of its own.
"""

import os
import threading
from collections.abc import Callable, Iterable, Sized
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from . import tuning
from .machine import usable_cores

Task = TypeVar("Task")
Workspace = TypeVar("Workspace")

_NO_TASK = object()


class _CancelledError(Exception):
    """Ends a task whose batch has failed elsewhere."""


class _Batch:
    """The tasks of one call, which any thread may serve until none is left or one has failed."""

    def __init__(self, work: Callable[[Any], object], tasks: Iterable) -> None:
        self.work, self.tasks = work, iter(tasks)
        self.errors: list[BaseException] = []
        self.n_helping = 0
        # Not a Condition: its `with` is Python code, in which Ctrl-C would leave the lock taken for ever.
        self.lock = threading.Lock()
        self.departures: SimpleQueue[None] = SimpleQueue()

    def serve(self) -> None:
        token = _CURRENT_BATCH.set(self)
        try:
            while not self.errors:
                with self.lock:
                    task = next(self.tasks, _NO_TASK)
                if task is _NO_TASK:
                    break
                self.work(task)
        except BaseException as error:
            self.errors.append(error)
        finally:
            _CURRENT_BATCH.reset(token)

    def help(self, helper: "_Helper") -> None:
        with self.lock:
            self.n_helping += 1
        self.serve()
        _IDLE_HELPERS.append(helper)  # Before the caller goes on, so that its next call finds this helper.
        with self.lock:
            self.n_helping -= 1
        self.departures.put(None)

    def wait(self) -> None:
        """Wait for the tasks that are running. A helper that arrives later finds nothing to do."""
        while self.n_helping:
            self.departures.get()


class _Helper(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="fastknn", daemon=True)
        self.inbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def run(self) -> None:
        while job := self.inbox.get():
            job()
            del job  # It holds the caller's arrays.


_IDLE_HELPERS: list[_Helper] = []
_CURRENT_BATCH: ContextVar[_Batch | None] = ContextVar("batch", default=None)


def _borrow_helper() -> _Helper:
    try:
        return _IDLE_HELPERS.pop()
    except IndexError:
        helper = _Helper()
        helper.start()
        return helper


def _dismiss_helpers() -> None:
    with suppress(IndexError):
        while helper := _IDLE_HELPERS.pop():
            helper.inbox.put(None)
            helper.join()


if hasattr(os, "register_at_fork"):
    # Python warns of a fork in a process that has threads.
    os.register_at_fork(before=_dismiss_helpers, after_in_child=_IDLE_HELPERS.clear)


def run_tasks(work: Callable[[Task], object], tasks: Iterable[Task], n_threads: int) -> None:
    """Call `work` on each task, from up to `n_threads` threads of which the caller's is one.

    After an error or Ctrl-C no new task starts, not even within a running one, and the error is raised once the
    running ones end. More threads than cores would only take turns, so there are no more.
    """
    if isinstance(tasks, Sized):
        n_threads = min(n_threads, len(tasks))
    if n_threads <= 1:
        outer = _CURRENT_BATCH.get()
        for task in tasks:
            if outer and outer.errors:
                raise _CancelledError
            work(task)
        return

    batch = _Batch(work, tasks)
    try:
        with suppress(RuntimeError):  # Where the system allows no more threads, fewer will do.
            for _ in range(min(n_threads, usable_cores()) - 1):
                helper = _borrow_helper()
                helper.inbox.put(partial(copy_context().run, batch.help, helper))
        batch.serve()
        batch.wait()
    except BaseException as error:
        batch.errors.append(error)
        batch.wait()
    if batch.errors:
        raise batch.errors[0]


def run_ranges(
    work: Callable[[int, int], object], length: int, cycles: float, n_threads: int, align: int = 1
) -> None:
    """Call `work(first, stop)` on ranges that cover `length` items, which together take about `cycles`."""
    share = tuning.task_cycles(cycles, n_threads)
    if share >= cycles:
        work(0, length)
        return
    size = max(1, int(length * share / cycles) // align) * align
    work(0, 0)  # Compiles here, where Ctrl-C can reach it.
    run_tasks(lambda first: work(first, min(first + size, length)), range(0, length, size), n_threads)


def with_scratch(
    pool: list[Workspace], make: Callable[[], Workspace], use: Callable[[Workspace], object]
) -> None:
    """Lend one thread a workspace that would be slow to make for each task. It must leave it fit for the next."""
    try:
        workspace = pool.pop()
    except IndexError:
        workspace = make()
    use(workspace)
    pool.append(workspace)
