"""Check fastknn on AArch64: that the tile's inner loops do not spill, and that each path agrees with the oracle.

.ci/arm runs this under emulation, and an ARM machine can run it as it is. Words select cases: `arm_check.py bytes`.
"""

import platform
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_name
from numba.core.caching import NullCache
from scipy import sparse

import fastknn as fk
from fastknn import reference
from fastknn.kernels.engines.dense import dense_tiles
from fastknn.kernels.simd import cpu
from fastknn.runtime.tuning import forced

N_QUERIES, N_ROWS, K = 37, 203, 5


class Case(NamedTuple):
    name: str
    rows: Any
    options: dict[str, Any]
    path: dict[str, Any]
    needs: str | None = None
    """An instruction of the dense tile's inner loop, without which the case did not take its path."""


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    complete = rng.standard_normal((N_QUERIES + N_ROWS, 45), np.float32)
    floats = np.where(rng.random(complete.shape) < 0.3, np.nan, complete)
    stars = np.clip(np.round(floats + 3.5), 1, 5)
    dense = {"strategy": "dense"}
    for metric in ("euclidean", "pearson", "cosine"):
        options = {"metric": metric, "min_overlap": 2}
        yield Case(f"dense {metric} floats", floats, options, dense, "fmla")
        yield Case(f"dense {metric} bytes", stars, options, dense, "sdot")
    yield Case("int8", floats, {"min_overlap": 2}, {"strategy": "int8"}, "sdot")
    yield Case("gap skipping", floats, {"metric": "pearson", "min_overlap": 2}, {"strategy": "gap skipping"})
    yield Case("unpacked", complete, {}, {"strategy": "unpacked"})
    yield Case("tree", complete[:, :3].copy(), {}, {"strategy": "tree"})
    yield Case(
        "bits", rng.random((len(floats), 150)) < 0.5, {"metric": "manhattan"}, {"strategy": "bits"}, "cnt"
    )
    ratings = sparse.csr_array(np.nan_to_num(stars))
    yield Case("panel", ratings, {"metric": "pearson", "min_overlap": 2}, {"strategy": "panel"})
    yield Case("scatter", ratings, {"metric": "cosine", "missing": "zero"}, {"strategy": "scatter"})
    yield Case("prefix", ratings, {"metric": "cosine", "missing": "zero"}, {"strategy": "prefix"})


def inner_loop(assembly: str, instruction: str) -> list[str]:
    """Return the branch-free loop that uses an instruction most, or nothing."""
    loops = re.findall(r"^(\.?LBB\w+):.*\n((?:\t.*\n)*?\t(?:b\.|cbn?z|tbn?z).*\1)$", assembly, re.MULTILINE)
    bodies = [re.findall(r"^\t([a-z].*)", body, re.MULTILINE) for _, body in loops]
    using = [body for body in bodies if count(body, instruction)]
    return max(using, key=lambda body: count(body, instruction), default=[])


def count(loop: list[str], pattern: str) -> int:
    return sum(re.search(rf"\b({pattern})\b", line) is not None for line in loop)


def loop_figures(assembly: str, instruction: str) -> tuple[int, int, int]:
    """Return how many instructions the inner loop has, how many touch the stack, and how many are `sdot`."""
    loop = inner_loop(assembly, instruction)
    # x29 is an ordinary register, unless it is made the frame pointer.
    stack = "sp|x29" if re.search(r"\t(mov|add)\tx29, sp\b", assembly) else "sp"
    return len(loop), count(loop, stack), count(loop, "sdot")


def check(case: Case) -> bool:
    X, Y, known = case.rows[:N_QUERIES], case.rows[N_QUERIES:], set(dense_tiles.signatures)
    with forced(**case.path):
        found = fk.kneighbors(X, Y, k=K, n_jobs=1, **case.options)
    matrix = reference.pairwise_distances(X, Y, **case.options)
    best = np.sort(matrix, axis=1)[:, :K]
    floor = 1e-5 if case.options.get("metric") in ("pearson", "cosine") else 0
    agrees = all(
        np.allclose(found.distances, expected, rtol=1e-5, atol=floor)
        for expected in (best, np.take_along_axis(matrix, found.indices, axis=1))
    )
    faults, figures = ["WRONG ANSWER"] * (not agrees), ("", "", "")
    if case.needs:
        compiled = [dense_tiles.inspect_asm(each) for each in set(dense_tiles.signatures) - known]
        figures = max((loop_figures(assembly, case.needs) for assembly in compiled), default=(0, 0, 0))
        faults += [f"NO LOOP WITH {case.needs}"] * (not figures[0]) + ["SPILLS"] * bool(figures[1])
    show(case.name, *figures, ", ".join(faults) or "right")
    return not faults


def show(*cells: Any) -> None:
    print("{:24}{:>13}{:>7}{:>6}  {}".format(*cells), flush=True)


def main() -> int:
    if not cpu.HAS_ARM_DOT:
        sys.exit(f"This needs AArch64 with the byte dot product, not this {platform.machine()}. Run .ci/arm.")
    chosen = [case for case in cases() if not sys.argv[1:] or set(sys.argv[1:]) & set(case.name.split())]
    if not chosen:
        sys.exit(f"The cases are: {', '.join(case.name for case in cases())}.")
    # A kernel from the disk has no assembly to show.
    dense_tiles._cache = NullCache()
    print(f"LLVM takes this CPU for {get_host_cpu_name()}. Features: {' '.join(cpu.FEATURES)}")
    show("Case", "Instructions", "Stack", "sdot", "Verdict")
    return [check(case) for case in chosen].count(False)


if __name__ == "__main__":
    sys.exit(main())
