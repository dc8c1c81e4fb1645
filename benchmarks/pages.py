"""A recorded run for each CPU, as CSV, and the tables that the performance page and the README show of them."""

import csv
import re
from pathlib import Path

from .measure import Result
from .report import cpu_name, figures, machine

_SECTIONS = {
    "Data with gaps": [
        "D3",
        "D1",
        "P3",
        "D2",
        "pearson-few-gaps",
        "pearson-dense-topk",
        "S1",
        "Spearman",
    ],
    "Complete data": [
        "D4",
        "complete-768",
        "complete-cosine",
        "pruned-batch",
        "pearson-complete",
        "D5",
        "bytes-128",
        "bits-1024",
        "lowdim-3",
        "lowdim-8",
    ],
    "Sparse data": ["S2", "S3", "cosine-gowalla", "cosine-gowalla-500"],
    "Data with structure": [
        "real-flights",
        "real-flights-impute",
        "real-factors",
        "real-titles",
        "real-titles-radius",
        "made-clusters",
        "made-low-rank",
        "made-scattered-impute",
    ],
    "Everyday calls": [
        "call-small-index",
        "call-map-index",
        "one-query",
        "call-filtered",
        "call-one-query",
        "call-few-queries",
        "call-nearest-centre",
        "call-nearest-place",
        "call-cosine-matrix",
        "call-tall-correlation",
        "call-sparse-matrix",
    ],
    "Lists, estimates and imputing": [
        "recommend-gowalla",
        "Lists-1M",
        "Serve-list",
        "Serve-basket",
        "Serve-similar",
        "P1",
        "Blend-curved-knn",
        "Blend-curved-iterative",
    ],
}
PAGE_ROWS = [name for names in _SECTIONS.values() for name in names]
README_ROWS = ["D3", "D2", "P3", "S1", "S3", "complete-cosine", "real-flights", "call-small-index"]
_BEGIN, _END = "<!-- benchmarks:begin -->", "<!-- benchmarks:end -->"

Row = dict[str, str]
Run = dict[str, Row]
"""Rows by the name of their workload."""


def run_file(folder: Path) -> Path:
    return folder / "results" / f"{re.sub('[^a-z0-9]+', '-', cpu_name().lower()).strip('-')}.csv"


def read_run(path: Path) -> Run:
    if not path.exists():
        return {}
    with path.open(encoding="utf-8", newline="") as file:
        return {row["Row"]: row for row in csv.DictReader(file)}


def write(result: Result, folder: Path) -> None:
    """Record one result in this CPU's run, and update the page in `folder` and the README beside it."""
    path, name = run_file(folder), result.workload.name
    run = read_run(path) | {name: figures(result) | {"Row": name, "CPU": cpu_name(), "Machine": machine()}}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(run[name]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(run.values())
    write_tables(folder, run)


def write_tables(folder: Path, latest: Run) -> None:
    """The page shows every CPU's run side by side, and the README the latest."""
    runs = [read_run(path) for path in sorted((folder / "results").glob("*.csv"))]
    parts = []
    for title, names in _SECTIONS.items():
        if rows := [_side_by_side(name, runs) for name in names if any(name in run for run in runs)]:
            parts += [f"### {title}", _table(rows)]
    _replace_block(folder / "performance.md", parts)
    if rows := [latest[name] for name in README_ROWS if name in latest]:
        headlines = [f"On {rows[0]['CPU']}:", _table([_headline(row) for row in rows])]
        _replace_block(folder.resolve().parent / "README.md", headlines)


def _side_by_side(name: str, runs: list[Run]) -> Row:
    cells: Row = {}
    for row in (run[name] for run in runs if name in run):
        where = f", {row['CPU']}" if len(runs) > 1 else ""
        cells |= {
            "Job": row["Job"],
            f"fastknn{where}": row["fastknn"],
            f"Strongest rival{where}": row["Strongest rival"] or row["Peer"],
            f"Speed-up{where}": row["Over rival"] or row["Over peer"],
        }
    return cells


def _headline(row: Row) -> Row:
    return {
        "Job": row["Job"],
        "fastknn": row["fastknn"],
        "Over the strongest rival": f"{row['Over rival']} {row['Strongest rival']}",
        "Over the usual library": f"{row['Over peer']} {row['Peer']}".strip(),
    }


def _table(rows: list[Row]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings), *([row.get(each, "") for each in headings] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _replace_block(page: Path, parts: list[str]) -> None:
    if page.exists() and _BEGIN in (text := page.read_text(encoding="utf-8")):
        block = "\n\n".join([_BEGIN, *parts, _END])
        page.write_text(text.partition(_BEGIN)[0] + block + text.rpartition(_END)[2], encoding="utf-8")
