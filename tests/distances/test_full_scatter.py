"""The strategy for long sparse rows gives the bits of the others, in a self-join and one way."""

import numpy as np
import pytest
from scipy import sparse

import fastknn as fk
from fastknn.runtime.tuning import forced

from .helpers import as_fields, assert_same, awkward, check_neighbors, floats, to_sparse


@pytest.mark.kernels
@pytest.mark.parametrize(
    "options", [{"metric": "cosine", "missing": "zero"}, {"metric": "pearson"}], ids=["zero", "skip"]
)
def test_it_agrees_with_the_oracle_and_the_panel(options, chosen):
    Y = to_sparse(awkward(floats(131, 40, gaps=0.5, dtype=np.float32)))
    for pair in [(Y,), (Y[:7], Y), (Y[:2],)]:
        with forced(strategy="full_scatter", task_cycles=1e4):
            found = check_neighbors(*pair, k=6, n_jobs=2, **options)
        with forced(strategy="panel"):
            assert_same(fk.kneighbors(*pair, k=6, **options), found)
    assert "full_scatter" in chosen


def test_a_radius(chosen):
    index = fk.Index(to_sparse(awkward(floats(70, 40, dtype=np.float32))), metric="cosine", missing="zero")
    found = []
    for strategy in "full_scatter", "panel":
        with forced(strategy=strategy):
            found.append(as_fields(index.radius_neighbors(radius=0.8)))
    assert_same(*found)
    assert "full_scatter" in chosen


def test_long_queries_get_no_trial_of_prefix_filtering(monkeypatch):
    monkeypatch.setattr("fastknn.search.strategies.costs.PILOT_SHARE", 1e9)
    monkeypatch.delattr("fastknn.search.strategies.prefix._try_some_queries")
    rows = sparse.csr_array(np.float32(floats(256, 4000, gaps=0) > 2.5) * np.float32(0.3))
    assert (fk.kneighbors(rows, k=6, metric="cosine", missing="zero").indices >= 0).all()
