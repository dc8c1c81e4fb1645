"""Every benchmark row. A module here adds its own by listing them in `WORKLOADS`."""

import os
from importlib import import_module
from pkgutil import iter_modules

from ..workload import SIZES, Size, Workload

# The order of the report. Other modules follow, by name. Where two list a name, the first one's row counts.
_LEADING = ("races", "everyday", "structured", "dense", "sparse", "scoring", "overheads", "files", "nearby")


def select(names: list[str]) -> list[Workload]:
    """Return the rows with these names, families or modules, or all rows. "Memory" is a family too."""
    rows: dict[str, tuple[Workload, set[str]]] = {}
    for module in dict.fromkeys([*_LEADING, *sorted(found.name for found in iter_modules(__path__))]):
        for workload in getattr(import_module(f".{module}", __name__), "WORKLOADS", []):
            rows.setdefault(workload.name, (workload, _names_of(workload)))[1].add(module)
    for name in names:
        if not any(name.lower() in known for _, known in rows.values()):
            raise LookupError(f"no row is called {name!r}; --list shows them")
    wanted = {name.lower() for name in names}
    return [workload for workload, known in rows.values() if not wanted or wanted & known]


def suite() -> list[Workload]:
    """Return the rows that pytest-benchmark and asv track."""
    tracked = select(["races", "dense", "sparse", "scoring", "Latency", "Read-CSV"])
    return [row for row in tracked if not row.long]


def suite_size() -> Size:
    """Return the size that FASTKNN_BENCHMARK_SIZE names: "full", the default, or "tiny"."""
    return SIZES[os.environ.get("FASTKNN_BENCHMARK_SIZE", "full")]


def _names_of(workload: Workload) -> set[str]:
    own = {workload.name.lower(), (workload.race or workload).name.lower()}
    names = own | {name.partition("-")[0] for name in own}
    return names | {"memory"} if workload.memory and not workload.long else names
