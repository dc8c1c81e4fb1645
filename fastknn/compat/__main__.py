"""`python -m fastknn.compat`: run a script or a module with the drop-ins in place of the originals."""

import argparse
import builtins
import logging
import sys
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from .patching import patch


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m fastknn.compat",
        usage="%(prog)s [-v] (script.py | -m module) [arguments ...]",
        description="Run unchanged code with fastknn's drop-ins for scikit-learn, SciPy, pandas and Surprise.",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="say which way each call goes")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script or module, and its arguments")
    given = parser.parse_args()
    if not given.command:
        parser.error("name a script, or -m and a module")
    if given.verbose:
        handler, log = logging.StreamHandler(), logging.getLogger("fastknn")
        handler.setFormatter(logging.Formatter("fastknn: %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)
        log.propagate = False
    target, sys.argv[:] = given.command[0], given.command
    patch()
    if given.is_module:
        spec: Any = find_spec(target.partition(".")[0]) and find_spec(target)
        if spec and spec.submodule_search_locations is not None:
            spec = find_spec(f"{target}.__main__")
        if spec is None:
            parser.error(f"there is no module named {target} to run")
        sys.argv[0] = spec.origin
        _run_as_main(module_from_spec(spec), spec.loader.get_code(spec.name))
    elif (path := Path(target).absolute()).is_file():
        if not sys.flags.safe_path:
            sys.path[0] = str(path.resolve().parent)
        script = ModuleType("__main__")
        script.__file__ = str(path)
        _run_as_main(script, compile(path.read_bytes(), path, "exec"))
    else:
        parser.error(f"there is no file {target}")


def _run_as_main(module: ModuleType, code: Any) -> None:
    """runpy would take `__main__` away again at the end, though exit handlers and threads still need it."""
    vars(module).update(__name__="__main__", __builtins__=builtins)
    sys.modules["__main__"] = module
    exec(code, vars(module))


if __name__ == "__main__":
    main()
