"""Which way a call goes: to fastknn's kernels, or to the original. Earlier calls have no say in it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")

LEAST_SAVING = 0.25
"""Seconds, nearly what it takes to start the kernels in a process."""
LEAST_SAVING_WITH_TIES = 1.0
"""A smaller saving does not justify another choice among equally near rows."""

_LOG = logging.getLogger("fastknn")
# The originals call each other by names that the patch replaces, and must not meet the kernels halfway.
_IS_INSIDE_A_CALL = ContextVar("is_inside_a_call", default=False)
_has_thresholds = True
_has_warned = False


class HandOver(Exception):
    """The original should take this call. The message says why."""


def route(
    name: str, ours: Callable[[], Result], original: Callable[[], Result], only_ours: bool = False
) -> Result:
    """Return the result of `ours` or, if that hands over or fails, of `original`.

    So bad input gets the original's own error, unless the call is `only_ours`, as with most `nan_*` metrics.
    """
    if _IS_INSIDE_A_CALL.get() and not only_ours:
        return original()
    token = _IS_INSIDE_A_CALL.set(True)
    try:
        try:
            result = ours()
        except Exception as error:
            if only_ours:
                raise
            has_failed = not isinstance(error, HandOver)
            reason = repr(error) if has_failed else str(error)
        else:
            _LOG.debug("%s ran on fastknn's kernels", name)
            return result
        _LOG.debug("%s goes to the original: %s", name, reason)
        result = original()
        if has_failed:  # The original took the input, so the fault lies with Numba, a changed library or us.
            warn_once(f"fastknn could not run {name}, and leaves such calls to the original: {reason}")
        return result
    finally:
        _IS_INSIDE_A_CALL.reset(token)


def warn_once(message: str) -> None:
    """Report the first failure in a process. One cause, such as a broken Numba, leads to many."""
    global _has_warned
    if not _has_warned:
        # Not at the top: it loads NumPy, before which a launched script may want to set variables.
        from ..runtime import warn_caller

        _has_warned = True
        try:
            warn_caller(message, RuntimeWarning)
        except RuntimeWarning:  # A program that turns warnings into errors goes on, too.
            _LOG.warning(message)


def is_small(size: float, least: float) -> bool:
    """Tell whether a size is under a threshold that applies."""
    return _has_thresholds and size < least


def require_saving(seconds: float, may_tie: Callable[[], bool] = lambda: False) -> None:
    """Hand over unless the kernels would save enough time, which is more if neighbours may tie."""
    if is_small(seconds, LEAST_SAVING):
        raise HandOver("the kernels would save too little time")
    if is_small(seconds, LEAST_SAVING_WITH_TIES) and may_tie():
        raise HandOver("it has its own order of ties, and this job is short")


def overrides(instance: Any, *methods: str) -> bool:
    """Tell whether the program has its own version of a method: in a subclass, a mixin or by assignment."""
    owners = (instance, *type(instance).__mro__)
    versions = [vars(owner)[name] for owner in owners for name in methods if name in vars(owner)]
    # A function's globals tell where it was written, even if it has copied another's `__module__`.
    homes = (getattr(version, "__globals__", {}).get("__name__", "") for version in versions)
    return not all(home.startswith(("fastknn.", "sklearn.", "surprise.")) for home in homes)


@contextmanager
def without_thresholds() -> Iterator[None]:
    """Give the kernels each call that they are known to get right, however small. It is for tests."""
    global _has_thresholds
    before, _has_thresholds = _has_thresholds, False
    try:
        yield
    finally:
        _has_thresholds = before
