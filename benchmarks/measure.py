"""Time a workload beside its peer, its rivals and the oracle, and check that they agree."""

import ctypes
import gc
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .workload import TINY, Rival, Size, Step, Unavailable, Workload

# A contender's turns may take this long on average, so a slow one has fewer. The strongest rivals matter most.
_TURN_SECONDS, _RIVAL_TURN_SECONDS = 1, 2
# Within a turn, short calls repeat for this long, since a few of them are mostly luck.
_PATIENCE_SECONDS = 0.25
# Idle threads of BLAS and OpenMP spin for a while, and would slow the next contender.
_SETTLING_SECONDS = 0.15
_ORACLE = "the reference"


@dataclass
class Comparison:
    """A rival's time, scaled to the whole work, and its distance from fastknn's result."""

    seconds: float
    sampled: bool
    difference: float | None
    megabytes: float | None = None
    name: str = ""


@dataclass
class Result:
    """What was measured for one workload. Times are for one call."""

    workload: Workload
    seconds: float
    megabytes: float | None
    multiply_adds: tuple[float, Any] | None
    peer: Comparison | None = None
    reference: Comparison | None = None
    rival: Comparison | None = None
    """The quickest of the trial's rivals and its peer, if any of the former ran."""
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


class _Contender:
    """Some timed steps, and the best time of each so far."""

    def __init__(self, steps: list[Step], turn_seconds: float = _TURN_SECONDS) -> None:
        self.steps, self.turn_seconds, self.best = steps, turn_seconds, []

    def first_turn(self) -> Any:
        """Time each step once, note the growth in memory, and return the last step's result."""

        def run() -> Any:
            for step in self.steps:
                seconds, result = timed(step.run)
                self.best.append(seconds)
            return result

        self.megabytes, result = peak_growth(run)
        return result

    def take_turn(self, turn: int, n_turns: int) -> None:
        if turn * sum(self.best) <= n_turns * self.turn_seconds:
            time.sleep(_SETTLING_SECONDS)
            self.best = [
                min(best, best_time(step.run)) for best, step in zip(self.best, self.steps, strict=True)
            ]

    @property
    def seconds(self) -> float:
        total = sum(step.scale * best for step, best in zip(self.steps, self.best, strict=True))
        # At tiny sizes, noise in a subtracted setup can exceed the sample's own time.
        return max(total, self.best[-1])


def measure(workload: Workload, size: Size, *, peer: bool = True, reference: bool = True) -> Result:
    """Run one workload. A tiny size only shows that it works, so each call is timed once."""
    is_tiny = size.factor <= TINY.factor
    if workload.long and not is_tiny:
        workload.build(replace(size, factor=size.factor / 10)).run()
    trial = workload.build(size)
    if not workload.long:
        trial.run()
    fastknn = _Contender([Step(trial.run)])
    ours = fastknn.first_turn()
    megabytes = None if fastknn.megabytes is None else fastknn.megabytes + trial.input_bytes / 1e6
    result = Result(workload, 0, megabytes, trial.multiply_adds)

    makers = {**trial.rivals, **({workload.peer: trial.peer} if trial.peer else {})} if peer else {}
    entered = {
        name: entry
        for name, make in makers.items()
        if (entry := _enter(result, name, make, ours, is_rival=name in trial.rivals))
    }
    # A shared machine is slow for seconds at a time, which must not fall on one side alone.
    n_turns = 1 if is_tiny or workload.long else workload.turns
    for turn in range(2, n_turns + 1):
        for contender in (fastknn, *(contender for contender, _ in entered.values())):
            contender.take_turn(turn, n_turns)

    def compared(name: str, contender: _Contender, difference: float | None) -> Comparison:
        sampled = any(step.scale != 1 for step in contender.steps)
        return Comparison(contender.seconds / trial.calls, sampled, difference, contender.megabytes, name)

    comparisons = {name: compared(name, *entry) for name, entry in entered.items()}
    result.seconds, result.peer = fastknn.seconds / trial.calls, comparisons.get(workload.peer)
    if comparisons.keys() & trial.rivals.keys():
        result.rival = min(comparisons.values(), key=lambda comparison: comparison.seconds)
    for amount in trial.amounts if peer else ():
        try:
            result.notes.append(str(amount()))
        except (ModuleNotFoundError, Unavailable) as error:
            result.notes.append(f"a size was not measured: {error}")
    if reference and trial.reference and (entry := _enter(result, _ORACLE, trial.reference, ours)):
        result.reference = compared(_ORACLE, *entry)
    return result


def _enter(
    result: Result, name: str, make: Callable[[Any], Rival], ours: Any, *, is_rival: bool = False
) -> tuple[_Contender, float | None] | None:
    """Run another way to do the work once, and return it with its difference from `ours`. Faults go to `result`."""
    try:
        rival = make(ours)
    except (ModuleNotFoundError, Unavailable) as error:
        result.notes.append(f"not compared with {name}: {error}")
        return None
    contender = _Contender(rival.steps, _RIVAL_TURN_SECONDS if is_rival else _TURN_SECONDS)
    theirs = contender.first_turn()
    difference = rival.difference(theirs) if rival.difference else None
    if difference is not None and not difference <= rival.tolerance:
        result.disagrees = True
        result.notes.append(f"DISAGREES with {name}: by {difference:.2g}, above {rival.tolerance:.2g}")
    return contender, difference


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def best_time(run: Callable[[], Any], *, patience: float = _PATIENCE_SECONDS) -> float:
    """Return the best time of as many calls as it takes to fill `patience` seconds."""
    times = [timed(run)[0]]
    while sum(times) < patience:
        times.append(timed(run)[0])
    return min(times)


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
