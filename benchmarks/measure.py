"""Time a workload beside its peer and the oracle, and check that they agree."""

import ctypes
import gc
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .workload import TINY, Rival, Size, Trial, Unavailable, Workload

_REPEATS = _TURNS = 3
_SLOW_SECONDS = 5
# Short calls repeat for this long, since their best of three is mostly luck.
_PATIENCE_SECONDS = 0.7


@dataclass
class Comparison:
    """A rival's time, scaled to the whole work, and its distance from fastknn's result."""

    seconds: float
    sampled: bool
    difference: float | None
    megabytes: float | None = None


@dataclass
class Result:
    """What was measured for one workload. Times are for one call."""

    workload: Workload
    seconds: float
    megabytes: float | None
    multiply_adds: tuple[float, Any] | None
    peer: Comparison | None = None
    reference: Comparison | None = None
    notes: list[str] = field(default_factory=list)
    disagrees: bool = False
    peak_rate: float = 0
    """Multiply-adds a second in a matrix product, if that was timed beside it."""

    @property
    def ratio(self) -> float | None:
        if self.peer is None:
            return None
        speedup = self.peer.seconds / self.seconds
        return 1 / speedup if self.workload.target.at_most else speedup


def measure(workload: Workload, size: Size, *, peer: bool = True, reference: bool = True) -> Result:
    """Run one workload. A tiny size only shows that it works, so each call is timed once."""
    once = size.factor <= TINY.factor
    if workload.long:
        workload.build(replace(size, factor=size.factor / 10)).run()
    trial = workload.build(size)
    if not workload.long:
        trial.run()
    megabytes, (seconds, ours) = peak_growth(lambda: timed(trial.run))
    if not (once or workload.long):
        seconds = min(seconds, best_time(trial.run)[0])
    if megabytes is not None:
        megabytes += trial.input_bytes / 1e6
    result = Result(workload, seconds / trial.calls, megabytes, trial.multiply_adds)
    if peer and trial.peer:
        result.peer = _compare(result, trial, trial.peer, ours, workload.peer, once=once)
    if reference and trial.reference:
        result.reference = _compare(result, trial, trial.reference, ours, "the reference", once=True)
    return result


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def best_time(run: Callable[[], Any], *, patience: float = _PATIENCE_SECONDS) -> tuple[float, Any]:
    """Return the best time of at least three calls, or of one that takes many seconds, and its result."""
    seconds, result = timed(run)
    times = [seconds]
    while seconds < _SLOW_SECONDS and (len(times) < _REPEATS or sum(times) < patience):
        times.append(timed(run)[0])
    return min(times), result


def peak_growth(run: Callable[[], Any]) -> tuple[float | None, Any]:
    """Return by how many MB a call raises resident memory at its peak (Linux only), and its result."""
    gc.collect()
    try:
        # Freed memory that the allocator still holds would hide the call's own.
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None, run()
    before = _resident_megabytes("VmRSS")
    result = run()
    return max(_resident_megabytes("VmHWM") - before, 0), result


def _resident_megabytes(name: str) -> float:
    return int(re.findall(rf"{name}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _compare(
    result: Result, trial: Trial, make: Callable[[Any], Rival], ours: Any, name: str, *, once: bool
) -> Comparison | None:
    try:
        rival = make(ours)
    except (ModuleNotFoundError, Unavailable) as error:
        result.notes.append(f"not compared with {name}: {error}")
        return None
    megabytes, (total, theirs) = peak_growth(lambda: _run_steps(rival, once=once))
    if not (once or result.workload.long) and total < _SLOW_SECONDS:
        # A shared machine is slow for seconds at a time, which must not fall on one side alone.
        for _ in range(_TURNS - 1):
            result.seconds = min(result.seconds, best_time(trial.run)[0] / trial.calls)
            total = min(total, _run_steps(rival, once=False)[0])
    difference = rival.difference(theirs) if rival.difference else None
    if difference is not None and not difference <= rival.tolerance:
        result.disagrees = True
        result.notes.append(f"DISAGREES with {name}: by {difference:.2g}, above {rival.tolerance:.2g}")
    return Comparison(
        total / trial.calls, any(step.scale != 1 for step in rival.steps), difference, megabytes
    )


def _run_steps(rival: Rival, *, once: bool) -> tuple[float, Any]:
    total = 0.0
    for step in rival.steps:
        seconds, result = timed(step.run) if once else best_time(step.run)
        total += step.scale * seconds
    # At tiny sizes, noise in a subtracted setup can exceed the sample's own time.
    return max(total, seconds), result
