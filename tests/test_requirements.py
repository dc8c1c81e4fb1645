"""The versions that fastknn says it needs, and how it tells users to install them."""

import re
import tomllib
from pathlib import Path

import pyarrow
import pytest

from fastknn.cli import main
from fastknn.requirements import OLDEST, require

ROOT = Path(__file__).parents[1]


def test_the_code_checks_the_minimums_that_pyproject_states():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    tools = "dev", "bench", "docs"
    extras = [lines for name, lines in project["optional-dependencies"].items() if name not in tools]
    stated = {re.sub(r"\[.*\]", "", line) for lines in [project["dependencies"], *extras] for line in lines}
    assert stated == {f"{name}>={oldest}" for name, oldest in OLDEST.values()}


def test_an_old_library_is_named_with_its_minimum(monkeypatch, capsys):
    monkeypatch.setattr(pyarrow, "__version__", "9.0.0")
    assert main(["recommend"]) == 2
    assert re.search(r'pyarrow \S+ or later, but 9.0.0 is .*pip install ".\[cli\]"', capsys.readouterr().err)


def test_a_library_is_checked_without_being_imported(monkeypatch):
    monkeypatch.setitem(OLDEST, "python_calamine", ("python-calamine", "1000"))
    with pytest.raises(ImportError, match="python-calamine 1000 or later"):
        require("python_calamine")


def test_nothing_tells_users_to_install_a_published_package():
    texts = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("fastknn/**/*.py")]
    advice = re.compile(r"fastknn\[|pip install [\"']?fastknn")
    assert not [path for path in texts if advice.search(path.read_text("utf-8"))]
