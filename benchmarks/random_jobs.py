"""Draw jobs from a seed, time each beside the best rival that applies, and print the distribution and the ten worst."""

import argparse
import random
import statistics
import sys
import warnings
from collections.abc import Iterable

from . import processor
from .measure import Result, measure
from .report import duration, machine, times
from .workload import FULL, TINY, Size, Workload

_ALLOWED_SECONDS = 20e-6
"""What a call may take beyond its rival's time, for its checks."""
_BANDS = (0, 0.5, 0.8, 1, 2, 4, 10)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.random_jobs", description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER", help="run only these jobs")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="a new one by default")
    parser.add_argument("--jobs", type=int, default=100, help="how many to draw")
    parser.add_argument("--tiny", action="store_true", help="only show that it works")
    arguments = parser.parse_args()
    processor.release_blas()
    print(f"{machine()}\nSeed {arguments.seed}. Shapes are queries × rows × columns.\n")
    numbers = arguments.numbers or range(arguments.jobs)
    results = _run(arguments.seed, numbers, TINY if arguments.tiny else FULL)
    _summarize([result for result in results if result.rival])
    return int(any(result.disagrees for result in results))


def _run(seed: int, numbers: Iterable[int], size: Size) -> list[Result]:
    # Only now may NumPy load.
    from fastknn import ThinOverlapWarning

    from .drawing import draw
    from .rivals.general import trial_of

    warnings.simplefilter("ignore", ThinOverlapWarning)
    results = []
    for number in numbers:
        title, job = draw(seed, number, size)
        result = measure(Workload(str(number), title, "", lambda _, job=job: trial_of(job), turns=2), size)
        results.append(result)
        print(_line(result), *(f"     {note}" for note in result.notes), sep="\n", flush=True)
    return results


def _ratio(result: Result, allowed_seconds: float = 0) -> float:
    return (result.rival.seconds + allowed_seconds) / result.seconds


def _line(result: Result) -> str:
    row = result.workload
    against = f"{times(_ratio(result)):>7} {result.rival.name}" if result.rival else "no rival"
    return f"{row.name:>3}  {row.title:<84}{duration(result.seconds):>9} {against}"


def _summarize(results: list[Result]) -> None:
    ratios = [_ratio(result, _ALLOWED_SECONDS) for result in results]
    print(
        f"\nThe median job is {times(statistics.median(map(_ratio, results)))} its best rival; the target is 2×."
    )
    print(f"Allowing {duration(_ALLOWED_SECONDS)} a call, none should be under 0.8×:")
    for low, high in zip(_BANDS, [*_BANDS[1:], float("inf")], strict=True):
        print(f"  from {low:>3g}×  {sum(low <= ratio < high for ratio in ratios):>3}")
    print("\nThe ten worst:")
    for result in sorted(results, key=lambda result: _ratio(result, _ALLOWED_SECONDS))[:10]:
        print(_line(result))


if __name__ == "__main__":
    sys.exit(main())
