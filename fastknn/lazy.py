"""Load a package's names on first use."""

import ast
from collections import defaultdict
from importlib.util import find_spec
from typing import Any

import lazy_loader


def attach(package: str) -> Any:
    """Return `__getattr__`, `__dir__` and `__all__` for the imports that the package's exports.py lists.

    The package's stub shows that list to type checkers. It is not in the stub itself, as `lazy_loader.attach_stub`
    would have it, since a zip of the sources, such as Spark and Dask send to workers, may hold no stubs.
    """
    spec: Any = find_spec(f"{package}.exports")
    names: dict[Any, list[str]] = defaultdict(list)
    for node in ast.parse(spec.loader.get_source(spec.name)).body:
        if isinstance(node, ast.ImportFrom):
            names[node.module] += [alias.name for alias in node.names]
    return lazy_loader.attach(package, submodules=names.pop(None, []), submod_attrs=names)
