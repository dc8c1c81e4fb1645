"""The ``fastknn`` command. Nothing heavy is imported until its arguments have been checked."""

import errno
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from ..io import require_extra
from .messages import as_flags, say

FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_NOT_THE_INPUT = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    # Leaving by an exception, unlike the default, removes a half-written file.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"Note: {as_flags(str(message))}")
            return _run(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        status = FAILED if error.errno in _NOT_THE_INPUT else BAD_INPUT
        return _fail(f"{place}{error.strerror or error}", status)
    except MemoryError as error:
        return _fail(str(error) or "there is not enough memory.", FAILED)
    except (ValueError, TypeError, ImportError) as error:
        return _fail(as_flags(str(error)), BAD_INPUT)
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _run(arguments: list[str]) -> int:
    require_extra("typer", "rich", "pyarrow")
    from typer import TyperException

    from .app import app
    from .output import OutputClosedError

    try:
        return app(arguments or ["--help"], prog_name="fastknn", standalone_mode=False) or 0
    except TyperException as error:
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
