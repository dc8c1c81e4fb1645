"""Every benchmark row. A module here adds its own by listing them in `WORKLOADS`."""

import os
from importlib import import_module
from pkgutil import iter_modules

from ..workload import SIZES, Size, Workload

# The order of the report. Other modules follow, by name.
_LEADING = ("dense", "sparse", "scoring", "overheads", "files", "nearby")


def select(names: list[str]) -> list[Workload]:
    """Return the rows with these names, families or modules, or all rows. "Memory" is a family too."""
    found = sorted(module.name for module in iter_modules(__path__))
    rows = [
        (workload, _names_of(workload, module))
        for module in dict.fromkeys([*_LEADING, *found])
        for workload in getattr(import_module(f".{module}", __name__), "WORKLOADS", [])
    ]
    for name in names:
        if not any(name.lower() in known for _, known in rows):
            raise LookupError(f"no row is called {name!r}; --list shows them")
    wanted = {name.lower() for name in names}
    return [workload for workload, known in rows if not wanted or wanted & known]


def suite() -> list[Workload]:
    """Return the rows that pytest-benchmark and asv track."""
    return [row for row in select(["dense", "sparse", "scoring", "Latency", "Read-CSV"]) if not row.long]


def suite_size() -> Size:
    """Return the size that FASTKNN_BENCHMARK_SIZE names: "full", the default, or "tiny"."""
    return SIZES[os.environ.get("FASTKNN_BENCHMARK_SIZE", "full")]


def _names_of(workload: Workload, module: str) -> set[str]:
    names = {workload.name.lower(), workload.name.lower().partition("-")[0], module}
    return names | {"memory"} if workload.memory and not workload.long else names
