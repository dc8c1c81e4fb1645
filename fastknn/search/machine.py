"""How many cores and how much memory this process may use, in a container too."""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PROC = Path("/proc")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Return the number of cores that affinity and any CPU quota allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _core_quota())


def usable_memory() -> float:
    """Return the most bytes that a new array could take, or infinity if the system does not say."""
    limits = [_free_memory()]
    for group in _control_groups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    if sys.platform != "win32":
        import resource

        address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
        if address_space != resource.RLIM_INFINITY:
            limits.append(address_space)
    return min(limits)


def _free_memory() -> float:
    fields = dict(line.split()[:2] for line in _read(_PROC / "meminfo").splitlines())
    if "MemAvailable:" in fields:
        return 1024 * (int(fields["MemAvailable:"]) + int(fields.get("SwapFree:", 0)))
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return math.inf


@cache
def _core_quota() -> int:
    quotas = [sys.maxsize]
    for group in _control_groups("cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        quota_and_period = [number for file in files for number in _numbers(group / file)]
        if len(quota_and_period) == 2:
            quotas.append(math.ceil(quota_and_period[0] / quota_and_period[1]))
    return min(quotas)


def _control_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group and of its ancestors, whose limits bind too."""
    for line in _read(_PROC / "self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (_CONTROL_GROUPS / controllers / folder for folder in (group, *group.parents))


def _numbers(path: Path) -> list[int]:
    # "max" and "-1" both mean that there is no limit.
    return [int(word) for word in _read(path).split() if word.isdigit()]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
