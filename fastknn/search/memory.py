"""Refuse an array that cannot fit, before the system kills the process for filling it."""

from .machine import usable_memory

_ALWAYS_FITS = 64 * 2**20


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    """Raise a MemoryError if `n_bytes` cannot fit in this machine or container.

    The message reads "`what` needs 8.0 TB of memory, but only 16.0 GB is available; `remedy`".
    """
    if n_bytes <= _ALWAYS_FITS:
        return
    usable = usable_memory()
    if n_bytes > usable:
        raise MemoryError(
            f"{what} needs {format_size(n_bytes)} of memory, but only {format_size(usable)} "
            f"is available; {remedy}"
        )


def format_size(n_bytes: float) -> str:
    """Return a size in decimal units, such as "1.5 GB"."""
    units = ("bytes", "kB", "MB", "GB", "TB", "PB")
    power = min((len(str(int(n_bytes))) - 1) // 3, len(units) - 1)
    return f"{n_bytes / 1000**power:,.1f} {units[power]}"
