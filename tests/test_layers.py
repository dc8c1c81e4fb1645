"""Imports point down the layers, and heavy packages load only when needed."""

import ast
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fastknn as fk
from fastknn import search
from tests.distances.helpers import run_python

PACKAGE = Path(fk.__file__).parent
LAYERS = [
    "kernels",
    "runtime",
    "data",
    "metrics",
    "search",
    "ratings",
    "donors",
    "imputation",
    "scoring",
    "evaluation",
    "io",
    "cluster",
    "compat",
    "cli",
]


@cache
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
    return {
        getattr(fk, part).__module__.split(".")[1] if part in fk.__all__ and part != "reference" else part
        for part in parts
    }


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_down(layer):
    assert not layers_used_by(layer) & {*LAYERS[LAYERS.index(layer) + 1 :], "reference"}


def test_the_oracle_shares_no_code_with_what_it_checks():
    assert layers_used_by("reference") == {"reference"}
    assert not [name for name in imports_of("reference") if name.startswith("numba") or name == "fastknn"]


@pytest.mark.parametrize("layer", [*LAYERS[1:], "reference"])
def test_only_kernels_touch_the_compiler(layer):
    assert not [name for name in imports_of(layer) if name.startswith(("numba.core", "llvmlite"))]


@pytest.mark.parametrize("layer", LAYERS[LAYERS.index("search") + 1 :])
def test_the_search_is_used_through_its_public_names(layer):
    used = [
        name.removeprefix("fastknn.search.")
        for name in imports_of(layer)
        if name.startswith("fastknn.search.")
    ]
    assert not set(used) - set(search.__all__)


def nodes_of(folder):
    return [
        node for path in (PACKAGE / folder).rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]


@cache
def private_names_defined_in(folder):
    nodes = nodes_of(folder)
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    names |= {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    }
    return {name for name in names if re.match("_[a-z]", name)} - {"_replace", "_make", "_asdict", "_fields"}


@pytest.mark.parametrize("layer", LAYERS)
def test_no_private_name_crosses_a_package(layer):
    foreign = [
        name for name in imports_of(layer) if name.startswith("fastknn.") and name.split(".")[1] != layer
    ]
    assert not [name for name in foreign if re.search(r"\._[a-zA-Z]", name)]
    theirs = set().union(*map(private_names_defined_in, LAYERS[: LAYERS.index(layer)]))
    used = {node.attr for node in nodes_of(layer) if isinstance(node, ast.Attribute)}
    assert sorted(used & theirs - private_names_defined_in(layer)) == []


def test_a_first_search_imports_only_what_it_needs():
    code = """
        import sys
        import fastknn as fk

        print(*{"numba", "numpy"} & set(sys.modules))
        fk.kneighbors([[1.5, None], [2.1, 3.0]], k=1)
        heavy = "scipy.sparse narwhals tqdm pandas polars pyarrow sklearn fastknn.ratings"
        print(*set(heavy.split()) & set(sys.modules))
    """
    assert run_python(code) == ""
