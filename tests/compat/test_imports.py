import ast
import os
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

import fastknn
from fastknn.kernels import jit

ROOT = Path(fastknn.__file__).parents[1]
PEERS = ("sklearn", "pandas", "surprise")


def test_a_peer_is_imported_only_by_its_own_look_alike():
    code = (
        "import sys, fastknn, fastknn.compat.scipy\n"
        f"assert not {set(PEERS)} & set(sys.modules)\n"
        "import fastknn.compat.pandas\n"
        "assert not {'sklearn', 'surprise'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize("peer", PEERS)
def test_a_missing_peer_names_its_extra(peer, monkeypatch):
    monkeypatch.setitem(sys.modules, peer, None)
    monkeypatch.delitem(sys.modules, f"fastknn.compat.{peer}", raising=False)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{peer}\]"'):
        import_module(f"fastknn.compat.{peer}")


def test_nothing_private_is_imported_from_a_peer():
    imported = [
        f"{node.module}.{alias.name}"
        for path in (ROOT / "fastknn" / "compat").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and not node.level
        for alias in node.names
    ]
    assert "surprise.Prediction" in imported
    assert not [name for name in imported if "._" in name]


def test_a_zip_of_the_sources_imports_and_knows_what_its_kernels_depend_on(tmp_path):
    with zipfile.ZipFile(tmp_path / "sources.zip", "w") as archive:
        for path in (ROOT / "fastknn").rglob("*.py"):
            archive.write(path, path.relative_to(ROOT))
    code = (
        "import fastknn as fk; from fastknn.kernels import jit\n"
        "assert 'sources.zip' in fk.__file__\n"
        "print(len(jit._SOURCES), fk.__all__, fk.Index.__name__)"
    )
    paths = {"PYTHONPATH": str(tmp_path / "sources.zip")}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | paths, text=True
    )
    assert printed == f"{len(jit._SOURCES)} {fastknn.__all__} Index\n"
