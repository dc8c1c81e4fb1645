"""Each route to "the k nearest rows that have this column" against a stable sort."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastknn as fk
from fastknn.data.compressed import transposed
from fastknn.data.inputs import as_matrix
from fastknn.data.ties import STRIDE
from fastknn.donors import selection as module
from fastknn.kernels.compressed import Entries
from fastknn.kernels.scoring.runs import RUN
from fastknn.kernels.scoring.selection import Cells, Selection, Workspace, select_from_block
from fastknn.runtime import tuning

from .samples import N, assert_same, every_cell, sample

DISTANCES = st.one_of(st.sampled_from([0, 0.5, 1, 1e300, np.inf, N]), st.floats(0, 2), st.floats(0, 1e-300))


def by_sorting(distances, k, limit, stride=0):
    usable = np.flatnonzero(distances <= limit)
    usable = usable[np.argsort((usable + 1) * stride % 2**32, kind="stable")]
    return np.sort(usable[np.argsort(distances[usable], kind="stable")[:k]])


def select_one(distances, k, limit):
    n, first = len(distances), np.zeros(1, np.int32)
    picks = Selection(first.copy(), np.zeros((1, k), np.int64), np.zeros((1, k)))
    work = Workspace(*(np.empty(n + RUN, dtype) for dtype in (float, np.uint32, float, np.int64)))
    postings = Entries(np.array([0, n]), np.arange(n, dtype=np.uint32))
    select_from_block(distances[None], Cells(first, first, first - 1), postings, limit, work, picks)
    return picks.entries[0, : picks.counts[0]]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(DISTANCES, min_size=1, max_size=100), st.integers(1, 20), st.sampled_from([0.0, 1.0, np.inf]))
def test_selection_is_a_stable_sort(distances, k, limit):
    distances = np.array(distances, float)
    np.testing.assert_array_equal(select_one(distances, k, limit), by_sorting(distances, k, limit))


@pytest.mark.parametrize("length", [RUN - 1, RUN, RUN + 1, 1000])
def test_selection_in_long_sorted_tied_and_lopsided_columns(length):
    rising, rng = np.arange(float(length)), np.random.default_rng(0)
    for distances in rising, rising[::-1].copy(), rising * 0, rising % 3, np.exp(rng.normal(0, 50, length)):
        for k in 1, 7, length - 1, length:
            np.testing.assert_array_equal(select_one(distances, k, np.inf), by_sorting(distances, k, np.inf))


@pytest.fixture
def routes(monkeypatch):
    """Make every batch tiny, and note which routes settle any cells."""
    sizes = {"SLOTS_PER_CHUNK": 50, "CELLS_PER_TASK": 90, "PAIRS_PER_BATCH": 900, "FULL_PAIRS_PER_VALUE": 0}
    for name, size in sizes.items():
        monkeypatch.setattr(tuning if hasattr(tuning, name) else module, name, size)
    used = set()

    def watch(name, route):
        def watched(search, requested):
            rest = route(search, requested)
            if len(rest.positions) < len(requested.positions):
                used.add(name)
            return rest

        monkeypatch.setattr(module._Search, f"from_{name}", watched)

    for name in "donors", "shortlists", "columns", "lists", "blocks":
        watch(name, getattr(module._Search, f"from_{name}"))
    return used


def mostly_filled():
    X = sample(200, 8, fill=0.8)
    # Rows that lack the first column keep close together, so their shortlists hold no donor for it.
    X[:40] += 20
    X[:40, 0] = N
    return X


def gaps_in_groups():
    X = sample(260, 8, fill=1)
    X[:120] += 20
    X[:80, :2] = X[40:120, 5] = N
    return X


def a_few_busy_rows():
    X = sample(120, 60, fill=0.03)
    X[:4] = sample(4, 60, fill=0.9)
    return X


@pytest.mark.parametrize(
    ("X", "columns", "expected"),
    [
        (sample(), None, {"blocks", "lists"}),
        (mostly_filled(), None, {"shortlists", "columns"}),
        (gaps_in_groups(), [0, 1, 5], {"columns"}),
        (a_few_busy_rows(), None, {"lists", "blocks"}),
        (sample(80, 12, fill=0.15), [1, 5], {"donors"}),
    ],
)
@pytest.mark.parametrize(("asking", "limit"), [("others", np.inf), ("new", np.inf), ("others", 9.0)])
@pytest.mark.parametrize("stride", [0, STRIDE])
def test_every_route_picks_as_a_sort_does(routes, X, columns, expected, asking, limit, stride):
    k, rows = 3, as_matrix(X, "X").compressed()
    donors = module.Donors(fk.Index(rows, metric="manhattan", min_overlap=1), rows, transposed(rows), stride)
    cells = np.random.default_rng(0).permutation(every_cell(X), axis=1)
    if columns:
        cells = cells[:, np.isin(cells[1], columns)]
    found = [[] for _ in cells[0]]

    def consume(requested, picks):
        for cell, count, entries, distances in zip(requested.positions, *picks, strict=True):
            found[cell].append(
                (donors.postings.columns[entries[:count]].tolist(), distances[:count].tolist())
            )

    queries = as_matrix(X[::-1], "X").compressed() if asking == "new" else None
    donors.select(*cells, consume, k=k, queries=queries, limit=limit)

    D = donors.index.distances(queries)
    if asking == "others":
        np.fill_diagonal(D, N)
    for (row, column), picks in zip(cells.T, found, strict=True):
        nearest = by_sorting(np.where(np.isnan(X[:, column]), N, D[row]), k, limit, stride)
        assert picks == [(nearest.tolist(), D[row, nearest].tolist())]
    if stride and "columns" in expected:
        assert "columns" not in routes
    elif (asking, limit) == ("others", np.inf):
        assert routes == expected


@pytest.mark.parametrize("by", ["user", "item"])
def test_one_full_row_or_column_leaves_the_others_their_short_lists(routes, monkeypatch, by):
    X = sample(400, 300, 0.008, stars=False)
    X[0] = np.linspace(1, 5, 300)
    X = X if by == "item" else X.T
    users, items = every_cell(X)[:, :: 7 if by == "item" else 5]
    model, asked = fk.Predictor(by, k=3).fit(X), []
    measure = fk.Index.map_distances
    monkeypatch.setattr(
        fk.Index, "map_distances", lambda index, X, use: (asked.append(len(X)), measure(index, X, use))
    )
    table = model.predict(users, items)
    assert "lists" in routes
    assert sum(asked) < 30
    some = np.flatnonzero(table.n_neighbors)
    assert ((users if by == "item" else items)[some] == 0).sum() > 10
    monkeypatch.setattr(module._Search, "from_lists", lambda _, requested: requested)
    assert_same(table, model.predict(users, items))
