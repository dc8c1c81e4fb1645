"""The blend, which is the default of `impute`: its definition, its bits and its quality."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn import datasets

import fastknn as fk
from fastknn import reference
from fastknn.imputation import blend, column_search
from fastknn.runtime import tuning

from .samples import binned, by_means, curved, error, holed


def assert_close(found, expected, X):
    np.testing.assert_allclose((found - expected) / np.nanstd(X, axis=0), 0, atol=2e-4)


# The shapes cross the edges of the kernels' blocks, and the numbers of neighbours, of their columns and of trials.
@pytest.mark.parametrize(
    ("rows", "columns", "share"), [(27, 2, 0.2), (33, 5, 0.3), (90, 16, 0.1), (70, 19, 0.5), (520, 3, 0.1)]
)
def test_numbers_agree_with_the_oracle(rows, columns, share):
    X, new = np.split(holed(curved(rows + 9, columns), share), [rows])
    new[0] = np.nan
    expected = reference.blend(X)
    assert_close(fk.impute(X), expected, X)
    assert_close(fk.Imputer().fit(X).transform(new), reference.blend(X, new), X)
    assert np.abs((expected - by_means(X)) / np.nanstd(X, axis=0)).max() > 0.1


@pytest.mark.parametrize(("rows", "columns", "share"), [(30, 60, 0.2), (90, 300, 0.3), (200, 120, 0.9)])
def test_wide_and_sparse_tables_agree_with_the_oracle(rows, columns, share):
    X, new = np.split(holed(curved(rows + 9, columns), share), [rows])
    new[0] = np.nan
    assert_close(fk.impute(X), reference.blend(X, wide=True), X)
    assert_close(fk.Imputer().fit(X).transform(new), reference.blend(X, new, wide=True), X)


@pytest.mark.parametrize("wide", [False, True])
def test_categories_agree_with_the_oracle(wide, monkeypatch):
    monkeypatch.setattr(blend, "_suits_full_covariance", lambda *_: not wide)
    X, rng = curved(rows := 240, 8), np.random.default_rng(0)
    X[:, 0], X[:, 1], X[:, 2] = binned(X[:, 0], 2), binned(X[:, 1], 5), binned(X[:, 2], 4)
    # A category of many values, which explains half of a column.
    X[:, 3] = rng.integers(0, 40, rows)
    X[:, 4] = rng.normal(size=40)[X[:, 3].astype(int)] + X[:, 5] / X[:, 5].std()
    X = holed(X, 0.15)
    # fastknn numbers an unordered category from 1, in the order in which its values appear.
    for column in 1, 3:
        X[:, column] = np.where(np.isnan(X[:, column]), np.nan, pd.factorize(X[:, column])[0] + 1)
    dtypes = {
        0: "boolean",
        1: "category",
        2: pd.CategoricalDtype([0.0, 1, 2, 3], ordered=True),
        3: "category",
    }
    found = fk.impute(pd.DataFrame(X).astype(dtypes)).to_numpy(float)
    assert_close(found, reference.blend(X, categories=[0, 1, 3], ordered=[2], wide=wide), X)


@pytest.mark.parametrize("shape", [(700, 21), (60, 280)])
def test_no_bit_depends_on_the_threads_or_on_the_other_new_rows(shape, monkeypatch):
    monkeypatch.setattr(tuning, "PRODUCTS_PER_TASK", 2**12)
    monkeypatch.setattr(tuning, "MOMENTS_BYTES", 2**14)
    X = holed(curved(*shape))
    model = fk.Imputer(n_jobs=1)
    whole = model.fit_transform(X)
    for row in 0, 7, 59:
        np.testing.assert_array_equal(model.transform(X[row : row + 1])[0], whole[row])
    np.testing.assert_array_equal(fk.impute(X, n_jobs=3), whole)
    monkeypatch.setattr(tuning, "PAIRS_PER_COLUMN_TASK", (0, 0))
    for name in "QUERIES_PER_THREAD", "REGRESSIONS_PER_TASK":
        monkeypatch.setattr(tuning, name, 17)
    monkeypatch.setattr(tuning, "GAPS_PER_BATCH", 999)
    np.testing.assert_array_equal(fk.Imputer(n_jobs=3).fit(X).transform(X), whole)


@pytest.mark.filterwarnings("ignore::fastknn.UnfilledWarning", "error::RuntimeWarning")
@given(
    arrays(
        np.float64,
        st.tuples(st.integers(1, 12), st.sampled_from([1, 2, 3, 5, 40])),
        elements=st.sampled_from([np.nan, np.nan, 0, 1]) | st.floats(allow_infinity=False),
    )
)
def test_any_table_keeps_its_known_cells_and_is_filled_within_their_range(X):
    X[0, 0] = 1
    filled, known = fk.impute(X), ~np.isnan(X)
    np.testing.assert_array_equal(filled[known], X[known])
    is_within = (np.fmin.reduce(X) <= filled) & (filled <= np.fmax.reduce(X))
    np.testing.assert_array_equal(is_within, np.broadcast_to(known.any(axis=0), X.shape))


@pytest.mark.parametrize(("scale", "shift"), [(2.0**-900, 0), (2.0**900, 0), (-3, 1e5)])
def test_units_do_not_matter(scale, shift):
    X = holed(curved(60, 4))
    assert_close((fk.impute(X * scale + shift) - shift) / scale, fk.impute(X), X)


@pytest.mark.parametrize(
    ("name", "most"), [("iris", 0.476), ("wine", 0.721), ("diabetes", 0.759), ("breast_cancer", 0.361)]
)
def test_the_error_on_real_tables(name, most):
    X = getattr(datasets, f"load_{name}")().data
    table = holed(X, 0.3, seed=7)
    assert error(fk.impute(table), X, table) <= most


@pytest.mark.parametrize("shape", [(8, 3), (30, 25), (300, 8), (40, 300)])
@pytest.mark.parametrize("share", [0.2, 0.7])
@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy"])
def test_unrelated_columns_do_as_well_as_their_means(shape, share, draw):
    X = getattr(np.random.default_rng(0), draw)(shape)
    table = np.vstack([X[:1], holed(X[1:], share)])
    assert error(fk.impute(table), X, table) <= 1.03 * error(by_means(table), X, table)


@pytest.mark.parametrize(("rows", "columns", "wide"), [(120, 5, False), (40, 50, True)])
@pytest.mark.parametrize("seed", range(3))
def test_a_wild_value_in_each_column_does_no_harm(rows, columns, wide, seed):
    X, rng = curved(rows, columns, seed=seed), np.random.default_rng(seed)
    X[rng.integers(0, rows, columns), range(columns)] += 30 * X.std(axis=0)
    table = holed(X)
    filled = fk.impute(table)
    assert error(filled, X, table) < error(by_means(table), X, table)
    if seed == 0:
        assert_close(filled, reference.blend(table, wide=wide), table)


@pytest.mark.parametrize("columns", [4, 280])
@pytest.mark.parametrize("ordered", [False, True])
def test_an_unrelated_category_gets_its_commonest_value(columns, ordered):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(curved(200, columns))
    frame["kind"] = holed(pd.DataFrame(rng.choice(list("abc"), 200, p=[0.4, 0.25, 0.35])))[0]
    frame["kind"] = frame["kind"].astype(pd.CategoricalDtype(list("abc"), ordered))
    assert set(fk.impute(frame)["kind"][frame["kind"].isna()]) == {frame["kind"].mode()[0]}


def test_nearly_empty_rows_are_not_everyones_donors():
    rng = np.random.default_rng(0)
    is_big = rng.random(300) < 0.5
    truth = pd.DataFrame(
        {
            "site": rng.choice(["north", "south"], 300),
            "length": np.where(is_big, 50, 30) + rng.normal(0, 2, 300),
            "kind": np.where(is_big, "big", "small"),
        }
    )
    table = truth.copy()
    table.loc[:29, "length"] = table.loc[250:, "kind"] = None
    assert fk.impute(table)["kind"].equals(truth["kind"])


def test_thin_overlap_needs_no_shrinkage():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2)) @ rng.normal(size=(2, 30)) + 0.3 * rng.normal(size=(600, 30))
    table = holed(X, 0.7)
    assert error(fk.impute(table), X, table) < error(fk.impute(table, shrinkage=5), X, table) < 0.8


def test_rows_of_one_group_lend_to_each_other():
    rng = np.random.default_rng(0)
    countries = rng.integers(0, 100, 800)
    truth = pd.DataFrame({"size": rng.normal(size=100)[countries], "year": rng.normal(size=800)})
    table = holed(truth)
    filled = fk.impute(table.assign(country=countries.astype(str)))
    assert error(filled[["size"]], truth[["size"]], table[["size"]]) < 0.3


def test_a_sorted_table_with_ties_is_filled_without_bias_even_from_a_sample_of_its_rows(monkeypatch):
    monkeypatch.setattr(column_search, "_MOST_PAIRS", 0)
    monkeypatch.setattr(column_search, "_FEWEST_DONORS", 500)
    levels = np.arange(3000) % 3
    X = np.column_stack([levels, np.linspace(0, 1, 3000) + 5 * (levels == 1)])
    table = np.column_stack([levels, holed(X[:, 1])])
    filled = fk.impute(table)
    assert error(filled, X, table) < 0.15
    assert abs((filled - X)[np.isnan(table)].mean()) < 0.1


def test_sparse_and_float32_input():
    X = holed(curved(50, 4))
    np.testing.assert_array_equal(fk.impute(sparse.csr_array(np.nan_to_num(X))), fk.impute(X))
    single = fk.impute(X.astype(np.float32))
    assert single.dtype == np.float32
    assert_close(single, fk.impute(X), X)
