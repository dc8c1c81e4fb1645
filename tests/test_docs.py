"""The Python blocks of the README and of each page in docs/ run as written, in order.

A block that needs the reader's own files follows the line `<!-- not run -->`, and is only compiled. On a page
that makes its own files, the `fastknn` commands run too.
"""

import re
import shlex
from pathlib import Path

import pytest

import fastknn
from fastknn import cluster, compat
from fastknn.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(<!-- not run -->\s*)?^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text(encoding="utf-8")
]
WITH_COMMANDS = {"shop-log.md"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block[2] == "sh":
            for line in block[3].replace("\\\n", "").splitlines() if page.name in WITH_COMMANDS else ():
                assert main(shlex.split(line)[1:]) == 0, line
            continue
        # Padded, so that a traceback gives the page's own line numbers.
        code = compile("\n" * text.count("\n", 0, block.start(3)) + block[3], page, "exec")
        if not block[1]:
            exec(code, namespace)


@pytest.mark.parametrize("package", [fastknn, cluster, compat], ids=lambda package: package.__name__)
def test_the_api_reference_has_every_public_name(package):
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.rst"))
    listed = re.findall(r"^\.\. auto\w+:: (?:[\w.]+\.)?(\w+)$", pages, re.MULTILINE)
    assert not set(package.__all__) - set(listed)
