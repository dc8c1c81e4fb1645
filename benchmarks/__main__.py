"""Time fastknn beside the installed peers, check that they agree, and print each ratio and its target."""

import argparse
import sys
from pathlib import Path

from . import pages, processor
from .measure import Result, measure
from .report import HEADINGS, LEGEND, TARGETS_LEGEND, cells, line, machine, memory_cells
from .workload import TINY, Size, Unavailable, Workload


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    processor.release_blas()
    if arguments.avx2:
        processor.hold_to_avx2()
    # Only now may NumPy and Numba load.
    from .plots import add_peak_rate, write_plots
    from .workloads import select

    try:
        workloads = select(pages.PAGE_ROWS if arguments.page else arguments.rows)
    except LookupError as error:
        parser.error(error.args[0])
    if arguments.list:
        print(
            "\n".join(
                f"{row.label:26}{row.title}" + f"; against {row.peer}" * bool(row.peer) for row in workloads
            )
        )
        return 0
    size = Size(arguments.size, sample_peers=not arguments.whole_peers)
    print(machine(), "", line(HEADINGS), sep="\n")
    results = []
    for result in filter(None, (_run(row, size, arguments) for row in workloads)):
        results.append(result)
        # Row by row, so that a run that is cut short keeps what it measured.
        if arguments.write and not result.disagrees:
            pages.write(result, arguments.write)
        if arguments.write:
            add_peak_rate(result)
    print(f"\n{LEGEND} {TARGETS_LEGEND}")
    if arguments.write and results:
        write_plots([result for result in results if not result.disagrees], size, arguments.write)
    if any(result.disagrees for result in results):
        print("Some results disagree, so their times mean nothing.", file=sys.stderr)
        return 1
    return 0


def _run(workload: Workload, size: Size, arguments: argparse.Namespace) -> Result | None:
    try:
        result = measure(workload, size, peer=not arguments.no_peers, reference=not arguments.no_reference)
    except (ModuleNotFoundError, Unavailable) as error:
        if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("fastknn"):
            raise
        print(f"{workload.label:24} skipped: {error}", flush=True)
        return None
    judge = size.factor == 1
    rival = f"  {result.rival.name}" if result.rival else ""
    print(
        line(cells(result, judge=judge)) + rival,
        *(f"  {note}" for note in result.notes),
        sep="\n",
        flush=True,
    )
    if (workload.memory or workload.memory_share) and judge:
        print("  memory {}; first {}, tuned {}: reaches {}".format(*memory_cells(result)), flush=True)
    return result


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="names, families or modules, such as D1, Latency or races")
    add("--list", action="store_true", help="describe the rows and stop")
    add("--size", type=float, default=1, metavar="FACTOR", help="multiply the numbers of rows")
    add("--tiny", action="store_const", const=TINY.factor, dest="size", help="only show that each row works")
    add("--no-peers", action="store_true", help="leave out the peers and rivals")
    add("--no-reference", action="store_true", help="leave out the NumPy oracle")
    add("--whole-peers", action="store_true", help="give slow peers all the work, not a sample")
    add("--avx2", action="store_true", help="hold everyone to AVX2")
    add("--page", action="store_true", help="run the rows of the performance page")
    add(
        "--write",
        type=Path,
        metavar="FOLDER",
        help="record these rows in that folder, as in docs, and update its page and the README",
    )
    return parser


if __name__ == "__main__":
    sys.exit(main())
