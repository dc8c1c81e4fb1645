"""Imports point down the layers, and heavy packages load only when needed."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fastknn as fk

from .helpers import run_python

PACKAGE = Path(fk.__file__).parent
LAYERS = ["kernels", "search", "scoring", "io", "cluster", "compat", "cli"]


def imports_of(folder):
    """Return each module that a folder's files import, at the top or inside a function."""
    names = set()
    for path in (PACKAGE / folder).rglob("*.py"):
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                names.update(f"{module}.{alias.name}" for alias in node.names)
    return names


def layers_used_by(folder):
    parts = {name.split(".")[1] for name in imports_of(folder) if name.startswith("fastknn.")}
    return {fk._HOMES.get(part, part).partition(".")[0] for part in parts}


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_down(layer):
    assert not layers_used_by(layer) & {*LAYERS[LAYERS.index(layer) + 1 :], "reference"}


def test_the_oracle_shares_no_code_with_what_it_checks():
    assert layers_used_by("reference") == {"reference"}
    assert not [name for name in imports_of("reference") if name.startswith("numba") or name == "fastknn"]


@pytest.mark.parametrize("layer", [*LAYERS[1:], "reference"])
def test_only_kernels_touch_the_compiler(layer):
    assert not [name for name in imports_of(layer) if name.startswith(("numba.core", "llvmlite"))]


def test_a_first_search_imports_only_what_it_needs():
    code = """
        import sys
        import fastknn as fk

        print(*{"numba", "numpy"} & set(sys.modules))
        fk.kneighbors([[1.5, None], [2.1, 3.0]], k=1)
        heavy = "scipy.sparse narwhals tqdm pandas polars pyarrow sklearn fastknn.scoring"
        print(*set(heavy.split()) & set(sys.modules))
    """
    assert run_python(code) == ""
