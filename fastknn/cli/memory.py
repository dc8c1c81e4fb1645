"""Running out of memory, which libraries report in many ways, and which must end in one message and status 1."""

import ctypes
import errno
import os
import re
import signal
import sys

# How Python, Arrow and the system's loader word it when a limit on memory stops them.
_NO_ROOM = re.compile(
    "start new thread|launch worker thread|bad_alloc|failed to map segment|annot allocate memory"
    "|NULL without setting an exception|error return without exception"
)
_M_ARENA_MAX = -8


def prepare_for_limit() -> None:
    """Under `ulimit -v`, claim no address space that may never be used, and take an abort for a want of it."""
    if sys.platform == "win32":
        return
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        return
    libc = ctypes.CDLL(None)
    # Arrow and LLVM abort where some allocations fail. A handler from `signal.signal` would never get to run.
    libc.signal(signal.SIGABRT, _on_abort)
    # Arrow's usual allocator claims a gigabyte, and the GNU C library 64 MB for each thread.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)
    import pyarrow

    pyarrow.set_cpu_count(1)


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def _on_abort(_: int) -> None:
    try:
        os.write(2, b"Error: there is not enough memory under the limit of ulimit -v.\n")
    finally:
        os._exit(1)


def shortage(error: BaseException | None) -> str | None:
    """Return the end of a sentence on the memory that ran out, or None if an error has another cause."""
    while error is not None:
        # Our own errors are ValueErrors, and may quote anything that a file holds.
        worded = not isinstance(error, ValueError) and _NO_ROOM.search(str(error))
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM or worded:
            detail = str(error).strip().rpartition("\n")[2].rstrip(".")
            return f": {detail}." if detail else "."
        error = error.__cause__ or error.__context__
    return None
