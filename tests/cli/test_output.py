"""Terminals, pipes, signals and full disks."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastknn as fk

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
HOSTILE = ["[bold red]x[/]", "[/oops]", "\x1b]0;title\x07", ":smile:", "=SUM(A1)"]


@pytest.fixture
def terminal(run, monkeypatch):
    def run_on_terminal(*arguments, columns=80):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", str(columns))
        monkeypatch.setattr("rich.console.Console.is_terminal", False)
        return run(*arguments)

    return run_on_terminal


def start(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(Path(fk.__file__).parents[1])}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, *arguments], env=environment, **options)


@pytest.fixture
def many_gaps(tmp_path):
    """A small file whose predictions run to a hundred million rows."""
    rng = np.random.default_rng(0)
    users, items = np.arange(40_000) // 4, rng.permutation(40_000) % 10_000
    frame = pd.DataFrame({"user": users, "item": items, "rating": rng.integers(1, 6, len(users))})
    frame.drop_duplicates(["user", "item"]).to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path / "ratings.csv"


def test_closed_standard_output(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        result = run("recommend")
    assert "standard output is closed" in result.error


@posix
def test_standard_input_is_not_overwritten(many_gaps):
    with many_gaps.open() as file:
        process = start("-m", "fastknn", "recommend", "-", "-o", many_gaps, stdin=file)
        assert "is also an input" in process.communicate()[1]


def test_the_example_fits_a_screen_in_whole_lists(terminal, example):
    result = terminal("recommend")
    rows = [re.split(r"\s{2,}", line.strip()) for line in result.out.splitlines()[3:] if line.strip()]
    expected = fk.Recommender().fit(example).recommend([1, 2], because=True)
    assert [row[-4] for row in rows] == [f"{score:.2f}" for score in expected.score]
    assert [row[-1] for row in rows] == expected.because.tolist()
    assert f"first {len(expected)} rows" in result.err


def test_a_terminal_gets_only_the_start_of_a_vast_result(terminal, many_gaps, monkeypatch):
    monkeypatch.setattr("fastknn.cli.outputs.terminal.MOST_ROWS", 30)
    assert "first 30 rows" in terminal("predict", many_gaps).err


def test_an_evaluation_fits_the_width(terminal):
    lines = terminal("evaluate", "--metric", "pearson", "--folds", 2).out.splitlines()
    assert [line.split()[0] for line in lines if line.strip().endswith(")") and "0." in line] == [
        "biases",
        "popularity",
    ]


def test_a_narrow_window_loses_no_column(terminal, films):
    words = terminal("similar", *films, "--item", "Toy Story", "-k", 1, columns=30).out.split()
    assert {"overlap", "distance", "Story"} <= set(words)


def test_results_do_not_need_standard_error(run, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert len(run("similar").frame) == 200


def test_labels_are_not_obeyed(terminal):
    rows = [(user, item, user + place) for user in (1, 2, 3) for place, item in enumerate(HOSTILE)]
    pd.DataFrame(rows, columns=["user", "item", "rating"]).to_csv("ratings.csv", index=False)
    result = terminal("similar", "ratings.csv", "--items")
    assert all(repr(label)[1:-1] in result.out for label in HOSTILE)
    assert "\x1b" not in result.out + result.err + terminal("recommend", "\x1b[2J.csv").err


def test_files_hold_what_a_pipe_gets(run):
    piped = run("recommend")
    assert "Wrote" in run("recommend", "-o", "out.CSV").err
    assert Path("out.CSV").read_text() == piped.out
    run("recommend", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), piped.frame)


@pytest.mark.parametrize(
    "cause",
    [MemoryError(), OSError(errno.ENOMEM, "No room"), RuntimeError("can't start new thread")],
    ids=repr,
)
@pytest.mark.parametrize("wrapped", [False, True])
def test_memory_that_runs_out_is_not_blamed_on_the_input(run, monkeypatch, cause, wrapped):
    def load(*_, **__):
        if wrapped:
            raise ValueError("it is damaged") from cause
        raise cause

    monkeypatch.setattr("fastknn.cli.inputs.data.load", load)
    status, _, messages = run("recommend")
    assert (status, messages.startswith("Error: there is not enough memory")) == (1, True)


@posix
def test_under_a_limit_arrow_claims_no_spare_address_space_and_an_abort_is_a_want_of_memory():
    code = """
import os, resource
from fastknn.cli import main
resource.setrlimit(resource.RLIMIT_AS, (2**40, 2**40))
main(["--version"])
import pyarrow
print(pyarrow.default_memory_pool().backend_name, pyarrow.cpu_count(), flush=True)
os.abort()
"""
    printed, said = (process := start("-c", code)).communicate()
    assert (process.returncode, printed.split()[-2:]) == (1, ["system", "1"])
    assert said.startswith("Error: there is not enough memory")


def test_nothing_is_imported_beside_the_threads_that_read(tmp_path):
    """Ctrl-C in an import that another thread waits for can deadlock."""
    code = """
import sys, threading
import fastknn as fk

def watch(event, details):
    if event == "import" and threading.current_thread() is not threading.main_thread():
        print(details[0])

sys.addaudithook(watch)
print(len(fk.read_ratings(sys.argv[1])))
"""
    pd.DataFrame({"user": [1, 2], "item": ["a", "b"], "rating": [4, 5]}).to_parquet(tmp_path / "r.parquet")
    assert start("-c", code, tmp_path / "r.parquet").communicate() == ("2\n", "")


def test_progress_goes_to_standard_error(run):
    shown = run("similar", "--progress")
    assert "0%|" in shown.err
    assert shown.out == run("similar").out


def test_help_and_usage_errors_import_nothing_heavy():
    code = """
import sys
from fastknn.cli import main
commands = "--help", "--version", "recommend --help", "predict --metric x", "similar x.csv", "bench -o x"
print([main(command.split()) for command in commands], {"numba", "numpy", "pyarrow"} & set(sys.modules))
"""
    assert start("-c", code).communicate()[0].splitlines()[-1] == "[0, 0, 0, 2, 2, 2] set()"


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "typer", None)
    assert 'pip install ".[cli]"' in run("recommend").error


@posix
def test_a_closed_pipe_ends_the_run_quietly(many_gaps):
    with start("-m", "fastknn", "predict", many_gaps) as process:
        assert process.stdout.readline().startswith("user,item,rating")
        process.stdout.close()
        assert (len(process.stderr.readlines()), process.wait()) == (1, 141)


@posix
@pytest.mark.parametrize(("stop", "name"), [(signal.SIGINT, "out.csv"), (signal.SIGTERM, "out.parquet")])
def test_a_signal_leaves_the_earlier_file(many_gaps, tmp_path, stop, name):
    out = tmp_path / name
    out.write_text("earlier")
    # A shell ignores Ctrl-C on behalf of its background jobs, and the tests may be one.
    listen = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start("-m", "fastknn", "predict", many_gaps, "-o", out, **listen) as process:
        while process.poll() is None and not any(draft.stat().st_size for draft in tmp_path.glob(".*.tmp")):
            time.sleep(0.02)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + stop
    assert (out.read_text(), set(tmp_path.iterdir())) == ("earlier", {many_gaps, out})


@posix
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk_leaves_the_earlier_file(run, tmp_path, name):
    import resource

    assert run("predict", "--user", 1, "-o", name).status == 0
    earlier, usual = Path(name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, usual[1]))
    try:
        result = run("predict", "-o", name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert result.status == 1
    assert result.err.endswith(f"Error: {name}: File too large. Nothing was written.\n")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


def test_a_terminal_gives_reasons_by_title(terminal, films):
    lines = terminal("recommend", *films, "--basket", "Up (2000)", "-n", 1).out.strip().splitlines()
    assert lines[0].split()[-2:] == ["neighbors", "because"]
    assert "Up" in lines[2].split()[-2:]
