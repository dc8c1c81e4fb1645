"""What a benchmark row is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple


class Unavailable(Exception):
    """A row cannot run here, for want of data or hardware. It is reported as skipped."""


@dataclass(frozen=True)
class Size:
    """How large to make a workload: `factor` multiplies its numbers of rows."""

    factor: float = 1
    sample_peers: bool = True

    def of(self, rows: int, *, least: int = 64) -> int:
        """Return a number of rows at this size."""
        return max(round(rows * self.factor), min(least, rows))

    def sample(self, rows: int, share: float, *, least: int = 16) -> int:
        """Return how many of some rows a slow peer is given."""
        return max(round(rows * share), min(least, rows)) if self.sample_peers else rows


FULL, TINY = Size(), Size(0.01)
SIZES = {"full": FULL, "tiny": TINY}


class Step(NamedTuple):
    """A timed call, whose time counts `scale` times if it does only a sample of the work."""

    run: Callable[[], Any]
    scale: float = 1


def steps_after_setup(least: Callable[[], Any], sample: Callable[[], Any], scale: float) -> list[Step]:
    """Return steps that scale up a sample, but count its setup (timed as the `least` work) once."""
    return [Step(least, 1 - scale), Step(sample, scale)]


@dataclass(frozen=True)
class Rival:
    """Another way to do a trial's work.

    Attributes
    ----------
    steps : list of Step
        Run in order. Their scaled times add up to the rival's time.
    difference : callable or None
        Given the last step's result, says how far it is from fastknn's. None if it does other work.
    tolerance : float
        A larger difference fails the run.
    """

    steps: list[Step]
    difference: Callable[[Any], float] | None = None
    tolerance: float = 0


Rivals = dict[str, Callable[[Any], Rival]]


class Amount(NamedTuple):
    """A size in bytes, and the size that it should stay within."""

    what: str
    n_bytes: float
    goal: str
    most_bytes: float

    def __str__(self) -> str:
        verdict = "within" if self.n_bytes <= self.most_bytes else "OVER"
        return f"{self.what}: {self.n_bytes / 1e6:,.1f} MB, {verdict} {self.goal} ({self.most_bytes / 1e6:,.1f} MB)"


@dataclass(frozen=True)
class Trial:
    """A workload with its input made.

    Attributes
    ----------
    run : callable
        The timed call, through the public API.
    peer, reference : callable or None
        Given the result of `run`, each returns a `Rival`. Peers are imported only then.
    calls : int
        How many calls `run` makes, where one is too short to time. Times are shown for one.
    input_bytes : int
        Counted in the memory figure, where the target covers the input too.
    multiply_adds : (float, dtype) or None
        The work of a matrix product of the same shape, for the share of the machine's peak.
    rivals : dict
        The candidates for strongest rival, by name, each made as `peer` is. The quickest counts.
    amounts : list of callable
        Each measures an `Amount`, which becomes a note.
    """

    run: Callable[[], Any]
    peer: Callable[[Any], Rival] | None = None
    reference: Callable[[Any], Rival] | None = None
    calls: int = 1
    input_bytes: int = 0
    multiply_adds: tuple[float, Any] | None = None
    rivals: Rivals = field(default_factory=dict)
    amounts: list[Callable[[], Amount]] = field(default_factory=list)


class Target(NamedTuple):
    """A first and a tuned goal. With `at_most`, a ratio is fastknn's time over the peer's."""

    first: float | None = None
    tuned: float | None = None
    at_most: bool = False


NO_TARGET = Target()


class Race(NamedTuple):
    """A row's contest with its strongest rival, and the goal for that rival's time over fastknn's."""

    name: str
    target: float | None = None


@dataclass(frozen=True)
class Workload:
    """One row of the benchmarks. List it in `WORKLOADS` in any module of `benchmarks.workloads`.

    Attributes
    ----------
    name : str
        The part before a hyphen names a family, such as D6 in "D6-p3".
    title, peer : str
        What is done, and by whom else.
    build : callable
        Makes the `Trial` for a `Size`.
    target, memory : Target
        Goals for the ratio of times, and for peak memory growth in MB.
    memory_share : Target
        A goal for that growth as a share of the peer's.
    long : bool
        Warmed up at a tenth of its size and timed once, and left out of the pytest and asv suites.
    overhead : bool
        Its peer is a yardstick and not a competitor, so it has a table of its own.
    race : Race or None
        For a row whose trial has `rivals`.
    turns : int
        How often fastknn and the others take turns at being timed, if they are quick enough.
    """

    name: str
    title: str
    peer: str
    build: Callable[[Size], Trial]
    target: Target = NO_TARGET
    memory: Target | None = None
    memory_share: Target | None = None
    long: bool = False
    overhead: bool = False
    race: Race | None = None
    turns: int = 3

    @property
    def label(self) -> str:
        """The row's name, after its race's where that differs."""
        return (
            self.name if not self.race or self.race.name == self.name else f"{self.race.name} ({self.name})"
        )


def race(name: str, target: float, title: str, build: Callable[..., Trial], **options: Any) -> Workload:
    """Return a row that has rivals and no peer. `build` is called with a `Size` and the options."""
    return Workload(name, title, "", partial(build, **options), race=Race(name, target))
