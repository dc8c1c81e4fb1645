"""The three figures of the performance page."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .measure import Result, best_time, measure
from .pages import read_run, run_file
from .workload import Size
from .workloads import select

_BLUE, _ORANGE, _GREY = "#2a6fb0", "#d9772b", "#444444"
# Each row whose growth is drawn, with its number of searched rows at full size.
_GROWING = {"D3": 50_000, "S1": 6040, "S3": 200_000}
_GROWTH_FACTORS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


def write_plots(results: list[Result], size: Size, folder: Path) -> None:
    """Draw speedup.png from this CPU's run in `folder`, and peak.png and growth.png if all their rows were run."""
    races, measured = read_run(run_file(folder)), {result.workload.name for result in results}
    figures = {"speedup": _speedups([row for row in races.values() if row.get("Over rival")])}
    if measured >= {workload.name for workload in select(["dense"])}:
        figures["peak"] = _shares_of_peak(results)
    if measured >= _GROWING.keys():
        figures["growth"] = _growth(size)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / "images" / f"{name}.png", dpi=110)


def _speedups(rows: list[dict[str, str]]) -> Any:
    figure, axes = _bar_chart([row["Job"] for row in rows])
    ratios = [float(row["Over rival"].strip("~×").replace(",", "")) for row in rows]
    for place, (row, ratio) in enumerate(zip(rows, ratios, strict=True)):
        axes.barh(place, ratio - 1, left=1, height=0.6, color=_BLUE if ratio >= 1 else _ORANGE)
        _label_bar(axes, row["Over rival"], max(ratio, 1), place)
    axes.set(xscale="log", xlim=(max(min([1, *ratios]), 0.01) * 0.8, max([1, *ratios]) * 2.5))
    axes.set(title="Speed-up over the strongest exact rival", xlabel="its time over fastknn's (log scale)")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.axvline(1, color=_GREY, linewidth=1)
    return figure


def _shares_of_peak(results: list[Result]) -> Any:
    rates = [(row, *row.multiply_adds) for row in results if row.multiply_adds and row.peak_rate]
    shares = {}
    for result, work, dtype in rates:
        peak = max(row.peak_rate for row, _, kind in rates if kind == dtype)
        shares[result.workload.title] = 100 * work / result.seconds / peak
    figure, axes = _bar_chart(list(shares))
    for place, share in enumerate(shares.values()):
        axes.barh(place, share, height=0.6, color=_BLUE)
        _label_bar(axes, f"{share:.0f}%" if share >= 10 else f"{share:.1f}%", share, place)
    axes.axvline(100, color=_GREY, linewidth=1)
    axes.set(
        title="Share of the machine's matrix-product peak", xlim=(0, 1.12 * max([100, *shares.values()]))
    )
    axes.set_xlabel(
        "pairs × columns per second, in % of BLAS's multiply-adds\nper second in the input's dtype"
    )
    return figure


def add_peak_rate(result: Result, side: int = 2048) -> None:
    """Time BLAS just after a row that is to be plotted. Timed once and later, it may fall in a slow spell."""
    if result.multiply_adds and result.workload.target.tuned and not result.workload.overhead:
        A, B = np.random.default_rng(0).random((2, side, side)).astype(result.multiply_adds[1])
        out = np.empty_like(A)
        result.peak_rate = side**3 / best_time(lambda: np.matmul(A, B, out=out), patience=0.5)
        time.sleep(0.3)  # Until BLAS's threads stop spinning.


def _growth(size: Size) -> Any:
    figure = _figure(10, 4.2)
    time_axes, memory_axes = figure.subplots(1, 2)
    sizes = [Size(size.factor * factor) for factor in _GROWTH_FACTORS]
    for name, full_rows in _GROWING.items():
        workload = select([name])[0]
        results = [measure(replace(workload, turns=2), step, peer=False, reference=False) for step in sizes]
        rows = [step.of(full_rows) for step in sizes]
        time_axes.loglog(rows, [result.seconds for result in results], "o-", label=workload.title)
        memory_axes.loglog(rows, [result.megabytes or np.nan for result in results], "o-")
    time_axes.set(title="Time", ylabel="seconds")
    memory_axes.set(title="Peak memory growth", ylabel="MB")
    for axes in (time_axes, memory_axes):
        axes.set_xlabel("rows searched; the queries grow in step")
        axes.grid(alpha=0.3)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", frameon=False, fontsize=9, title="At the last point:")
    return figure


def _figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def _bar_chart(labels: list[str]) -> tuple[Any, Any]:
    figure = _figure(10, 1.3 + 0.27 * len(labels))
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    return figure, axes


def _label_bar(axes: Any, text: str, x: float, y: int) -> None:
    axes.annotate(text, (x, y), xytext=(4, 0), textcoords="offset points", va="center", fontsize=9)
