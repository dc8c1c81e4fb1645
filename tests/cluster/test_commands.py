"""`--scheduler` and `-o FOLDER/`."""

import errno
import pkgutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from fastknn.cli import main
from fastknn.cluster import workers
from fastknn.runtime import tuning

from .helpers import assert_same_table, dead_address, read_folder, snapshot, some_ratings

COMMANDS = [
    "recommend --titles titles.csv",
    "recommend --rate 1=5 --rate 2=1 --user 13 -n 3",
    "recommend --rate 1=5",
    "predict",
    "predict --pairs pairs.csv --titles titles.csv",
    "similar --users -k 3",
    "similar --items --titles titles.csv",
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command on a file of ratings, and return its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    ratings = some_ratings()
    entries = ratings.matrix.tocoo()
    long = pd.DataFrame(
        {"user": ratings.users[entries.row], "item": ratings.items[entries.col], "rating": entries.data}
    )
    long.to_csv("ratings.csv", index=False)
    strangers = pd.DataFrame({"user": 10, "item": ["lost"] * 200})
    pd.concat([long[["user", "item"]][::9], strangers]).to_csv("pairs.csv", index=False)
    pd.DataFrame({"item": range(1, 50), "title": [f"Film {item}" for item in range(1, 50)]}).to_csv(
        "titles.csv", index=False
    )
    return lambda line: (main([*line.split(), "ratings.csv"]), *capsys.readouterr())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_way_to_run_gives_the_same_rows(run, client, monkeypatch, command):
    monkeypatch.setattr(tuning, "MOST_PART_PAIRS", 400)
    remote = f"{command} --scheduler {client.scheduler.address}"
    for line in f"{command} -o whole.parquet", f"{command} -o here/", f"{remote} -o there/":
        status, _, messages = run(line)
        assert status == 0, messages
    for folder in "here", "there":
        assert_same_table(read_folder(folder), read_folder("whole.parquet"))
    assert run(remote) == run(command)


def test_a_folder_serves_with_and_without_a_cluster_and_any_threads(run, client):
    assert run("recommend -o out/")[0] == 0
    Path("out/part-00002.parquet").unlink()
    status, _, messages = run(f"recommend -o out --n-jobs 1 --scheduler {client.scheduler.address}")
    assert status == 0
    assert "Kept 3 of 4 parts" in messages
    assert "rows in 4 parts" in messages


@pytest.mark.parametrize(
    "other",
    [
        "recommend -n 9",
        "recommend --no-predicted",
        "recommend --titles titles.csv",
        "recommend --rate 1=5",
        "predict",
    ],
)
def test_a_folder_of_another_command_is_refused(run, other):
    assert run("recommend -o out/")[0] == 0
    before = snapshot(Path("out"))
    status, _, messages = run(f"{other} -o out/")
    assert (status, snapshot(Path("out"))) == (2, before)
    assert "other input or options" in messages


def test_bad_places_are_refused_before_the_file_is_read(run, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with dead_address() as address:
        for flags, cause in [
            ("-o ./", "did not write: 'pairs.csv'"),
            ("-o pairs.csv/", "is a file, not a folder"),
            ("-o no/such/", "there is no folder no"),
            (f"-o out/ --scheduler {address}", f"no Dask scheduler answered at {address}"),
            ("--scheduler 127.0.0.1", "missing port"),
            (f"--scheduler {address.replace('tcp', 'tls')}", "needs certificates"),
            ("--scheduler carrier://127.0.0.1", "not a scheduler's address"),
        ]:
            status, _, messages = run(f"similar --users {flags}")
            assert status == 2
            (message,) = messages.splitlines()
            assert cause in message
    assert not Path("out").exists()


# The third part is in the making when the process dies.
_DIES_WHILE_WRITING = """
import os, signal, sys
from fastknn.cli import main

def fsync(file, calls=[]):
    calls.append(file)
    if len(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = fsync
main(sys.argv[1:])
"""


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_killed_command_loses_and_repeats_no_row(run, client, monkeypatch, on_cluster):
    monkeypatch.setenv("PYTHONPATH", str(Path(workers.__file__).parents[2]))
    line = "recommend -o out/" + f" --scheduler {client.scheduler.address}" * on_cluster
    killed = subprocess.run([sys.executable, "-c", _DIES_WHILE_WRITING, *line.split(), "ratings.csv"])
    assert killed.returncode == -signal.SIGKILL
    left = snapshot(Path("out"))
    parts = {name: file for name, file in left.items() if name.startswith("part")}
    assert (len(parts), len(left), "_SUCCESS" in left) == (2, 4, False)

    assert run(line)[0] == run("recommend -o whole.parquet")[0] == 0
    assert_same_table(read_folder("out"), read_folder("whole.parquet"))
    finished = snapshot(Path("out"))
    assert finished.items() >= parts.items()
    assert (len(finished), "_SUCCESS" in finished) == (6, True)


@pytest.mark.parametrize(
    ("step", "n_calls", "n_kept"),
    [
        ("fastknn.scoring.links.Fitter.nearest", 0, 0),
        ("fastknn.scoring.links.Fitter.solve", 0, 0),
        ("fastknn.scoring.ranking.Ranker.best", 1, 1),
        ("fastknn.scoring.item_vote.ItemVote.shifts", 2, 2),
        ("pathlib.Path.touch", 0, 0),  # The fingerprint
        ("os.fsync", 3, 3),
        ("pathlib.Path.touch", 1, 4),  # _SUCCESS
    ],
)
@pytest.mark.parametrize(
    ("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "Full"), 1)]
)
def test_a_rerun_completes_after_a_fault_in_any_phase(run, monkeypatch, step, n_calls, n_kept, fault, status):
    works, calls = pkgutil.resolve_name(step), iter(range(n_calls))

    def failing(*arguments):
        if next(calls, None) is None:
            raise fault
        return works(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(step, failing)
        assert run("recommend -o out/")[0] == status
    assert not Path("out/_SUCCESS").exists()
    assert len(list(Path().glob("out/*part*"))) == n_kept

    assert run("recommend -o out/ --n-jobs 1")[0] == run("recommend -o whole.parquet")[0] == 0
    assert Path("out/_SUCCESS").exists()
    assert_same_table(read_folder("out"), read_folder("whole.parquet"))


@pytest.mark.parametrize("output", ["out/", "out.csv"])
def test_each_long_phase_shows_its_progress(run, monkeypatch, output):
    for limit in "_LONG_SEARCH", "_LONG_READ_BYTES":
        monkeypatch.setattr(f"fastknn.cli.outputs.delivery.{limit}", 0)
    shown = run(f"recommend --progress -o {output}")[2]
    phases = "Reading", "Search  100%", "Weights 100%", "predicted ratings", "Results 100%"
    assert sorted(phases, key=shown.index) == list(phases)


def test_a_scheduler_does_the_fit_too(run, client, monkeypatch):
    expected = run("recommend")
    monkeypatch.delattr("fastknn.scoring.links.Fitter.solve")
    assert run(f"recommend --scheduler {client.scheduler.address}") == expected
