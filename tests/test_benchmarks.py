"""The benchmarks' own arithmetic and checks. Nothing here depends on speed."""

import signal
import time
from dataclasses import replace

import numpy as np
import pytest

import fastknn as fk
from benchmarks import cliffs, data, measure, pages, report
from benchmarks.agreement import largest_error, oracle_neighbors
from benchmarks.drawing import draw
from benchmarks.rivals.libraries import same_values
from benchmarks.workload import FULL, TINY, Race, Rival, Step, Target, Trial, Workload, steps_after_setup
from benchmarks.workloads import select, suite


@pytest.fixture
def run(monkeypatch):
    """Measure a made-up row on a clock where each call takes as many seconds as it returns."""
    monkeypatch.setattr(measure, "timed", lambda call: (call(), call()))
    monkeypatch.setattr(measure, "peak_growth", lambda call: (None, call()))

    def run(peer, target=Target(), name="Row", size=TINY, **rivals):  # noqa: B008 - a tuple cannot change
        trial = Trial(lambda: 2.0, lambda _: peer, rivals=rivals)
        race = Race("a-race", 3) if rivals else None
        return measure.measure(
            Workload(name, "Some work", "a peer", lambda _: trial, target, race=race), size
        )

    return run


@pytest.mark.parametrize(
    ("target", "ratio", "verdict"),
    [
        (Target(10, 20), "16.5×", "first"),
        (Target(10, 16), "16.5×", "tuned"),
        (Target(0.05, 0.01, at_most=True), "0.06×", "neither"),
    ],
)
def test_a_sample_is_scaled_and_its_setup_counts_once(run, target, ratio, verdict):
    result = run(Rival(steps_after_setup(lambda: 3.0, lambda: 6.0, 10)), target)
    row = dict(zip(report.HEADINGS, report.cells(result), strict=True))
    assert (row["Peer"], row["Ratio"], row["Reaches"]) == ("~33.0 s", ratio, verdict)


@pytest.mark.parametrize(("difference", "disagrees"), [(0.01, False), (0.5, True), (np.nan, True)])
def test_a_peer_must_agree(run, difference, disagrees):
    assert run(Rival([Step(lambda: 1.0)], lambda _: difference, 0.1), Target()).disagrees == disagrees


def taking(seconds):
    return Rival([Step(lambda: seconds)])


def not_installed(_):
    raise ModuleNotFoundError("No module named 'absent'")


@pytest.mark.parametrize(
    ("peer", "name", "ratio", "goal"), [(9.0, "quick", "3.50×", "3×"), (5.0, "a peer", "2.50×", "3×!")]
)
def test_the_quickest_of_the_rivals_and_the_peer_counts(run, peer, name, ratio, goal):
    result = run(taking(peer), slow=lambda _: taking(8.0), quick=lambda _: taking(7.0), absent=not_installed)
    row = dict(zip(report.HEADINGS, report.cells(result), strict=True))
    assert (result.rival.name, row["Over rival"], row["Target"]) == (name, ratio, goal)
    assert (result.peer.seconds, result.notes) == (
        peer,
        ["not compared with absent: No module named 'absent'"],
    )


def test_a_peer_does_not_stand_in_for_a_missing_rival(run):
    assert run(taking(9.0), absent=not_installed).rival is None


def test_a_rival_must_agree_even_if_it_is_not_the_quickest(run):
    wrong = replace(taking(8.0), difference=lambda _: 1.0)
    assert run(taking(9.0), quick=lambda _: taking(7.0), wrong=lambda _: wrong).disagrees


@pytest.mark.parametrize(
    ("times", "best"), [([0.9, 0.5, 0.6, 0.1], 0.5), ([1.4, 1.3, 0.1], 1.3), ([4, 0.1], 4)]
)
def test_a_slow_peer_has_fewer_turns(run, monkeypatch, times, best):
    monkeypatch.setattr(measure, "timed", lambda call: (call(),) * 2)
    monkeypatch.setattr(measure, "_SETTLING_SECONDS", 0)
    assert run(Rival([Step(iter(times).__next__)]), size=FULL).peer.seconds == best


def test_other_distances_do_not_pass_for_fastknns():
    ours = np.array([[0.0, 1000, np.inf]])
    rival = same_values(ours, lambda: None)
    for error, agrees in (([1e-5, 0.01, 0], True), ([1e-3, 0, 0], False), ([0, 1, 0], False)):
        assert (rival.difference(ours + error) <= rival.tolerance) == agrees


def test_a_race_and_its_familiar_row_are_one():
    (row,) = select(["D3", "masked-topk"])
    assert (row.label, row.peer) == ("masked-topk (D3)", "scikit-learn NearestNeighbors")
    races = select(["races"])
    assert len(races) == 22
    assert {race.name for race in races if race.race.target} <= {row.name for row in suite()}
    assert set(pages.README_ROWS) <= {row.name for row in select(pages.PAGE_ROWS)} == set(pages.PAGE_ROWS)


def test_a_gap_on_one_side_is_an_infinite_error():
    ours = np.array([np.nan, np.inf, 0, 3])
    assert largest_error(ours, np.array([np.nan, np.inf, 0, 2]), relative=True) == 0.5
    assert largest_error(ours, np.array([1, np.inf, 0, 3])) == np.inf


def test_the_oracle_notices_a_missed_neighbour():
    X = data.normal(30, 8, np.float64, gaps=0.1)
    found = fk.reference.kneighbors(X, k=4)
    for slots, agrees in (([0, 1, 2], True), ([0, 1, 3], False)):
        rival = oracle_neighbors(fk.Neighbors(*(field[:, slots] for field in found)), X, None, k=3)
        assert (rival.difference(rival.steps[0].run()) <= rival.tolerance) == agrees


def test_writing_a_row_keeps_the_other_rows_and_the_text(run, tmp_path):
    page, readme = tmp_path / "docs" / "performance.md", tmp_path / "README.md"
    page.parent.mkdir()
    for path in (page, readme):
        path.write_text("Before\n<!-- benchmarks:begin -->stale<!-- benchmarks:end -->\nAfter\n")

    def race(seconds):
        return run(taking(40.0), name="D3", BLAS=lambda _: taking(seconds))

    for result in (race(6.0), run(taking(5.0), name="D5"), run(taking(7.0), name="Other"), race(8.0)):
        pages.write(result, page.parent)

    text, headlines = (path.read_text(encoding="utf-8") for path in (page, readme))
    for each in (text, headlines):
        assert each.startswith("Before\n")
        assert each.endswith("\nAfter\n")
        assert not any(word in each for word in ("stale", "3.00×", "3.50×"))
    assert "| Some work | 2.00 s | a peer | 2.50× |" in text
    assert "| Some work | 2.00 s | BLAS | 4.00× |" in text
    assert "| Some work | 2.00 s | 4.00× BLAS | 20.0× a peer |" in headlines
    assert pages.read_run(pages.run_file(page.parent))["Other"]["Over peer"] == "3.50×"


def test_a_seed_draws_the_same_jobs_and_another_seed_others():
    titles = [[draw(seed, number, TINY)[0] for number in (0, 3, 4)] for seed in (1, 1, 2)]
    assert titles[0] == titles[1] != titles[2]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs the system's timer")
def test_the_wait_after_ctrl_c_is_measured():
    def slow_to_stop():
        try:
            time.sleep(60)
        finally:
            time.sleep(0.05)

    assert 0.05 <= cliffs.seconds_to_stop(slow_to_stop, 0.2) < 59
    assert cliffs.seconds_to_stop(lambda: None, 60) == 0


def test_the_synthetic_million_is_shaped_like_movielens():
    R = data.movielens_1m(FULL)
    lengths, counts = np.diff(R.indptr), np.bincount(R.indices)
    assert (R.shape, lengths.min(), set(R.data)) == ((6040, 3706), 20, {1, 2, 3, 4, 5})
    figures = R.nnz, np.median(lengths), lengths.max(), counts @ counts
    assert figures == pytest.approx((1e6, 96, 2300, 8e8), rel=0.05)
