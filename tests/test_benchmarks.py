"""The benchmarks' own arithmetic and checks. Nothing here depends on speed."""

import numpy as np
import pytest

import fastknn as fk
from benchmarks import data, measure, report
from benchmarks.agreement import largest_error, oracle_neighbors
from benchmarks.workload import FULL, TINY, Rival, Step, Target, Trial, Workload, steps_after_setup


@pytest.fixture
def run(monkeypatch):
    """Measure a made-up row on a clock where each call takes as many seconds as it returns."""
    monkeypatch.setattr(measure, "timed", lambda call: (call(), call()))
    monkeypatch.setattr(measure, "peak_growth", lambda call: (None, call()))

    def run(rival, target):
        trial = Trial(lambda: 2.0, lambda _: rival)
        return measure.measure(Workload("Row", "Some work", "a peer", lambda _: trial, target), TINY)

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


def test_writing_the_table_keeps_the_rest_of_the_page(run, tmp_path):
    page, result = tmp_path / "performance.md", run(Rival([Step(lambda: 5.0)]), Target())
    page.write_text("Before\n<!-- benchmarks:begin -->stale<!-- benchmarks:end -->\nAfter\n")
    report.write_markdown([result], page)
    text = page.read_text(encoding="utf-8")
    assert text.startswith("Before\n")
    assert text.endswith("\nAfter\n")
    assert "stale" not in text
    assert "| Row | Some work | a peer | 2.00 s | 5.00 s | 2.50× |" in text


def test_the_synthetic_million_is_shaped_like_movielens():
    R = data.movielens_1m(FULL)
    lengths, counts = np.diff(R.indptr), np.bincount(R.indices)
    assert (R.shape, lengths.min(), set(R.data)) == ((6040, 3706), 20, {1, 2, 3, 4, 5})
    figures = R.nnz, np.median(lengths), lengths.max(), counts @ counts
    assert figures == pytest.approx((1e6, 96, 2300, 8e8), rel=0.05)
