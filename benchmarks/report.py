"""Results as text: lines for a terminal, with targets, and cells for a recorded run, without."""

import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from .measure import Comparison, Result
from .workload import NO_TARGET, Target

HEADINGS = (
    "Row",
    "fastknn",
    "Rival",
    "Over rival",
    "Target",
    "Peer",
    "Ratio",
    "First",
    "Tuned",
    "Reaches",
    "Over reference",
    "Error",
    "Memory",
)
LEGEND = (
    "\"Over\" is the other's time divided by fastknn's, so above 1× fastknn is faster. "
    "~ marks a figure scaled up from a sample. The speed-up over `fastknn.reference` and the largest error "
    "against it come from a sample of the queries. Memory is the peak growth of the process in one call."
)
TARGETS_LEGEND = (
    "Target is for the ratio over the strongest rival, and ! marks a miss. First and Tuned are for Ratio, which "
    "is the peer's time over fastknn's, or beside ≤ fastknn's over the peer's."
)
_WIDTHS = (24, 9, 9, 10, 7, 9, 7, 6, 6, 8, 15, 6, 8)
_PACKAGES = (
    "numba numpy scipy scikit-learn faiss-cpu numbagg numkong pykdtree scikit-surprise similaripy "
    "sparse-dot-topn lenskit pandas"
)


def cells(result: Result, *, judge: bool = True) -> list[str]:
    """Return a result's text under each of `HEADINGS`. Targets hold only at full size, hence `judge`."""
    target, row = result.workload.target, figures(result)
    return [
        *(row[heading] for heading in ("Row", "fastknn", "Rival's time", "Over rival")),
        _race_goal(result) if judge else "",
        row["Peer's time"],
        times(result.ratio),
        *_goals(target, "×"),
        _verdict(result.ratio, target) if judge else "",
        row["Over reference"],
        row["Error"],
        _megabytes(result.megabytes),
    ]


def figures(result: Result) -> dict[str, str]:
    """Return a result's cells in a recorded run, by heading."""

    def over(other: Comparison | None) -> str:
        return "" if other is None else "~" * other.sampled + times(other.seconds / result.seconds)

    workload, reference = result.workload, result.reference
    return {
        "Row": workload.label,
        "Job": workload.title,
        "fastknn": duration(result.seconds),
        "Strongest rival": result.rival.name if result.rival else "",
        "Rival's time": _rival_time(result.rival),
        "Over rival": over(result.rival),
        "Peer": workload.peer,
        "Peer's time": _rival_time(result.peer),
        "Over peer": over(result.peer),
        "Over reference": over(reference).lstrip("~"),
        "Error": f"{reference.difference:.0e}" if reference and reference.difference is not None else "",
        "Memory": memory_cells(result)[0],
        "Note": "; ".join(result.notes),
    }


def memory_cells(result: Result, *, judge: bool = True) -> list[str]:
    """Return the peak memory, the two targets and the verdict of a row that has a memory target."""
    if (
        (target := result.workload.memory_share)
        and result.megabytes
        and result.peer
        and result.peer.megabytes
    ):
        share = result.megabytes / result.peer.megabytes
        figure = (
            f"{_megabytes(result.megabytes)}, {times(share)} the peer's {_megabytes(result.peer.megabytes)}"
        )
        return [figure, *_goals(target, "×"), _verdict(share, target) if judge else ""]
    target = result.workload.memory or NO_TARGET
    verdict = _verdict(result.megabytes, target) if judge else ""
    return [_megabytes(result.megabytes), *_goals(target, " MB"), verdict]


def line(texts: Sequence[str]) -> str:
    """Return one row of the terminal's table."""
    rest = (text.rjust(width) for text, width in zip(texts[1:], _WIDTHS[1:], strict=True))
    return " ".join([texts[0].ljust(_WIDTHS[0]), *rest])


def sweep_line(label: str, *texts: str) -> str:
    """Return one row of a table of the sweep."""
    return label.ljust(42) + "".join(text.rjust(11) for text in texts)


def duration(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_three_digits(seconds * factor)} {unit}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{_three_digits(ratio)}×"


def cpu_name() -> str:
    """Return the CPU's model, its design as the compiler calls it, and the width of vector in use."""
    from llvmlite.binding import get_host_cpu_name

    from fastknn.kernels.simd import cpu

    model = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    vectors = {32: "AVX2", 64: "AVX-512"}.get(cpu.VECTOR_BYTES, "16-byte vectors")
    return f"{model} ({get_host_cpu_name()}, {vectors})"


def machine() -> str:
    """Describe the hardware and the installed peers."""
    from fastknn import __version__
    from fastknn.runtime.machine import thread_count

    versions = [f"fastknn {__version__}", f"Python {platform.python_version()}"]
    for package in _PACKAGES.split():
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    threads = f"{thread_count(None)} threads on {os.cpu_count()} cores"
    return f"{threads} of {cpu_name()}, {platform.system()}; {', '.join(versions)}."


def _race_goal(result: Result) -> str:
    goal = result.workload.race and result.workload.race.target
    if not goal:
        return ""
    return f"{goal:g}×" + "!" * bool(result.rival and result.rival.seconds < goal * result.seconds)


def _three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 10 else f"{number:.2f}"


def _megabytes(megabytes: float | None) -> str:
    return "" if megabytes is None else f"{megabytes:,.0f} MB"


def _rival_time(rival: Comparison | None) -> str:
    return "" if rival is None else "~" * rival.sampled + duration(rival.seconds)


def _goals(target: Target, unit: str) -> list[str]:
    return ["" if goal is None else f"{'≤' * target.at_most}{goal:g}{unit}" for goal in target[:2]]


def _verdict(figure: float | None, target: Target) -> str:
    if figure is None or (target.first is None and target.tuned is None):
        return ""
    for name, goal in (("tuned", target.tuned), ("first", target.first)):
        if goal is not None and (figure <= goal if target.at_most else figure >= goal):
            return name
    return "neither"
