"""The ``fastknn`` command. Nothing heavy is imported until its arguments have been checked.

    app.py       The commands. Each takes some groups of flags from flags.py, which command.py puts together.
    inputs/      The ratings that a command reads, and the users and items that it was asked about
    commands/    The work behind each command
    outputs/     Where results go: a terminal, a pipe, a file or a folder
    messages.py  What is said on standard error
    memory.py    What happens when memory runs out

`main` turns each error and signal into one message and an exit status.
"""

import atexit
import errno
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ..requirements import require
from ..spelling import spelled_by
from . import memory
from .messages import as_flag, say

FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_NOT_THE_INPUT = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if arguments is None:
        _collect_seldom()
    # Leaving by an exception, unlike the default, removes a half-written file.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(), spelled_by(as_flag):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"Note: {message}")
            return _run(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if shortage := memory.shortage(error):
            return _fail(f"there is not enough memory{shortage}", FAILED)
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            status = FAILED if error.errno in _NOT_THE_INPUT else BAD_INPUT
            return _fail(f"{place}{error.strerror or error}", status)
        if isinstance(error, ValueError | TypeError | ImportError):
            return _fail(str(error), BAD_INPUT)
        raise
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _collect_seldom() -> None:
    """In the command's own process, spare the collector its walks over Numba's objects: a quarter of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _run(arguments: list[str]) -> int:
    require("typer", "rich", "pyarrow", extra="cli")
    memory.prepare_for_limit()
    from typer import BadParameter

    from .app import app
    from .outputs.delivery import OutputClosedError

    # The base of all usage errors, which is Click's or Typer's own, depending on Typer's release.
    usage_error: Any = [kind for kind in BadParameter.__mro__ if hasattr(kind, "format_message")][-1]
    try:
        return app(arguments or ["--help"], prog_name="fastknn", standalone_mode=False) or 0
    except usage_error as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "fastknn")
        return _fail(
            f"{error.format_message().replace('Value error, ', '').rstrip('.')}. See '{command} --help'.",
            BAD_INPUT,
        )
    except OutputClosedError as closed:
        # Python would otherwise try to flush the rest at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if closed.cause.errno == errno.EPIPE:
            return PIPE_CLOSED
        return _fail(f"standard output: {closed.cause.strerror}", FAILED)


def _fail(message: str, status: int) -> int:
    say(f"Error: {message}")
    return status
