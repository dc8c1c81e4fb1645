"""Time fastknn beside the installed peers, check that they agree, and print each ratio and its target."""

import argparse
import os
import sys
from pathlib import Path

from .measure import Result, measure
from .report import HEADINGS, LEGEND, cells, line, machine, memory_cells, write_markdown
from .workload import TINY, Size, Unavailable, Workload


def main() -> int:
    # These pin OpenBLAS to a slower kernel, which would flatter fastknn. NumPy reads them as it loads.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    from .plots import add_peak_rate, write_plots
    from .workloads import select

    parser = _parser()
    arguments = parser.parse_args()
    try:
        workloads = select(arguments.rows)
    except LookupError as error:
        parser.error(error.args[0])
    if arguments.list:
        print("\n".join(f"{row.name:24}{row.title}; against {row.peer}" for row in workloads))
        return 0
    size = Size(arguments.size, sample_peers=not arguments.whole_peers)
    print(machine(), "", line(HEADINGS), sep="\n")
    results = []
    for result in filter(None, (_run(row, size, arguments) for row in workloads)):
        results.append(result)
        if arguments.write:
            add_peak_rate(result)
    print(f"\n{LEGEND}")
    if any(result.disagrees for result in results):
        print("Some results disagree, so their times mean nothing.", file=sys.stderr)
        return 1
    if arguments.write:
        write_plots(results, size, arguments.write / "images")
        write_markdown(results, arguments.write / "performance.md")
    return 0


def _run(workload: Workload, size: Size, arguments: argparse.Namespace) -> Result | None:
    try:
        result = measure(workload, size, peer=not arguments.no_peers, reference=not arguments.no_reference)
    except (ModuleNotFoundError, Unavailable) as error:
        if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("fastknn"):
            raise
        print(f"{workload.name:22} skipped: {error}", flush=True)
        return None
    judge = size.factor == 1
    print(line(cells(result, judge=judge)), *(f"  {note}" for note in result.notes), sep="\n", flush=True)
    if (workload.memory or workload.memory_share) and judge:
        print("  memory {}; first {}, tuned {}: reaches {}".format(*memory_cells(result)), flush=True)
    return result


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="names, families or modules, such as D1, Latency or dense")
    add("--list", action="store_true", help="describe the rows and stop")
    add("--size", type=float, default=1, metavar="FACTOR", help="multiply the numbers of rows")
    add("--tiny", action="store_const", const=TINY.factor, dest="size", help="only show that each row works")
    add("--no-peers", action="store_true", help="leave out the peers")
    add("--no-reference", action="store_true", help="leave out the NumPy oracle")
    add("--whole-peers", action="store_true", help="give slow peers all the work, not a sample")
    add("--write", type=Path, metavar="FOLDER", help="update performance.md and images/ there, as in docs")
    return parser


if __name__ == "__main__":
    sys.exit(main())
