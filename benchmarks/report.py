"""Results as lines for a terminal and as Markdown."""

import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from .measure import Comparison, Result
from .workload import NO_TARGET, Target, Workload

HEADINGS = (
    "Row",
    "fastknn",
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
    "A ratio is the peer's time over fastknn's; beside a target with ≤ it is fastknn's over the peer's. "
    "First and Tuned are the project's two levels of target. "
    "~ marks a time scaled up from a sample. The speed-up over `fastknn.reference` and the largest error "
    "against it come from a sample of the queries. Memory is the peak growth of the process in one call."
)
_WIDTHS = (22, 9, 10, 8, 6, 6, 8, 15, 8, 8)
_PACKAGES = "fastknn numba numpy scipy scikit-learn faiss-cpu numbagg scikit-surprise similaripy pandas"
_BEGIN, _END = "<!-- benchmarks:begin -->", "<!-- benchmarks:end -->"


def cells(result: Result, *, judge: bool = True) -> list[str]:
    """Return a result's text under each of `HEADINGS`. Targets hold only at full size, hence `judge`."""
    target, reference = result.workload.target, result.reference
    return [
        result.workload.name,
        duration(result.seconds),
        _rival_time(result.peer),
        times(result.ratio),
        *_goals(target, "×"),
        _verdict(result.ratio, target) if judge else "",
        times(reference.seconds / result.seconds) if reference else "",
        f"{reference.difference:.0e}" if reference and reference.difference is not None else "",
        _megabytes(result.megabytes),
    ]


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


def duration(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_three_digits(seconds * factor)} {unit}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{_three_digits(ratio)}×"


def machine() -> str:
    """Describe the hardware and the installed peers."""
    from fastknn.search.options import thread_count

    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        description = Path("/proc/cpuinfo").read_text()
        processor = re.findall(r"model name\s*: (.*)", description)[0]
        processor += " (AVX-512)" if "avx512f" in description else " (AVX2)" if "avx2" in description else ""
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES.split():
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    threads = f"{thread_count(None)} threads on {os.cpu_count()} cores"
    return f"{threads} of {processor}, {platform.system()}; {', '.join(versions)}."


def write_markdown(results: list[Result], page: Path) -> None:
    """Put the tables between the page's two markers, and keep the text around them."""
    speed: dict[str, list[list[str]]] = {}
    for result in results:
        name, *figures = cells(result)
        row = [name, result.workload.title, result.workload.peer, *figures]
        speed.setdefault(_section(result.workload), []).append(row)
    memory = [
        [result.workload.name, *memory_cells(result)]
        for result in results
        if result.workload.memory or result.workload.memory_share
    ]
    parts = [
        _BEGIN,
        f"Measured with {machine()}",
        LEGEND,
        *(
            _table(title, ["Row", "Workload", "Against", *HEADINGS[1:]], speed[title])
            for title in sorted(speed)
        ),
        _table("Memory", ["Row", "Peak memory", "First", "Tuned", "Reaches"], memory),
        *(f"{result.workload.name}: {note}." for result in results for note in result.notes),
        _END,
    ]
    text = page.read_text(encoding="utf-8") if page.exists() else "# Performance\n"
    if _BEGIN not in text or _END not in text:
        text += f"\n{_BEGIN}{_END}\n"
    before, after = text.partition(_BEGIN)[0], text.rpartition(_END)[2]
    page.write_text(before + "\n\n".join(parts) + after, encoding="utf-8")


def _section(workload: Workload) -> str:
    if workload.overhead:
        return "Overheads, against yardsticks"
    return "Other shapes and real data" if workload.target == NO_TARGET else "Against peers"


def _table(title: str, headings: list[str], rows: list[list[str]]) -> str:
    columns = [
        (heading, "---", *texts) for heading, *texts in zip(headings, *rows, strict=True) if any(texts)
    ]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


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
