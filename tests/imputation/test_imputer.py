"""`Imputer`: new rows, scikit-learn's conventions, and bad input."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastknn as fk
from tests.distances.helpers import run_python

from .samples import binned, curved, holed

N = np.nan


def shop(rows=120):
    X = curved(rows, 4)
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(town=np.array(list("xyz"))[binned(X[:, 3], 3)])
    return holed(frame)


@pytest.mark.parametrize("options", [{}, {"k": 3}], ids=str)
def test_transforming_the_fitted_table_is_imputing_it(options):
    X = shop()
    model, expected = fk.Imputer(**options).fit(X), fk.impute(X, **options)
    X.iloc[:60] = X.iloc[60:].to_numpy()
    for each in model, pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(each.transform(shop()), expected)
    pd.testing.assert_frame_equal(model.transform(shop()[::-1].iloc[:9, ::-1]), expected[::-1][:9])
    assert model.transform(pl.from_pandas(shop()[:9])).rows() == pl.from_pandas(expected[:9]).rows()
    assert model.transform(X[:0]).shape == (0, 4)


def test_the_plain_method_fills_new_rows_as_scikit_learn_does():
    X, new = np.split(holed(curved(150, 6)), [120])
    np.testing.assert_allclose(
        fk.Imputer(k=3).fit(X).transform(new), KNNImputer(n_neighbors=3).fit(X).transform(new)
    )


def test_a_new_category_stays_and_informs_nothing():
    model, new = fk.Imputer().fit(shop()), shop()[:20]
    found = model.transform(new.assign(town="new"))
    assert set(found.town) == {"new"}
    pd.testing.assert_frame_equal(found[list("abc")], model.transform(new.assign(town=None))[list("abc")])


def test_a_wild_new_value_gives_an_estimate_within_the_range():
    X = curved(100, 2)
    assert X[:, 1].min() <= fk.Imputer().fit(X).transform([[1e308, N]])[0, 1] <= X[:, 1].max()


def test_in_a_pipeline_and_a_grid_search():
    X = curved(90, 5)
    table, y = holed(X[:, 1:]), X[:, 0]
    pipeline = make_pipeline(fk.Imputer(n_jobs=1), Ridge())
    expected = Ridge().fit(fk.impute(table), y).predict(fk.impute(table))
    np.testing.assert_allclose(clone(pipeline).fit(table, y).predict(table), expected)
    search = GridSearchCV(pipeline, {"imputer__k": [None, 1]}, cv=2, error_score="raise").fit(table, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    alone = clone(make_pipeline(fk.Imputer()).set_output(transform="pandas")).fit(table)
    assert alone.transform(table).columns.tolist() == ["x0", "x1", "x2", "x3"]
    parts = make_column_transformer((fk.Imputer(), ["b", "town"])).fit(shop())
    assert parts.get_feature_names_out().tolist() == ["imputer__b", "imputer__town"]
    assert repr(pipeline[0]) == "Imputer(n_jobs=1)"


def test_scikit_learn_is_not_imported():
    code = """
        import sys
        import fastknn as fk

        fk.Imputer().fit([[1.0], [3.0]]).transform([[None]])
        print(*{"sklearn", "pandas"} & set(sys.modules))
    """
    assert run_python(code) == ""


def test_an_empty_column_stays_with_a_note_and_a_lone_one_gets_its_mean(capsys):
    with pytest.warns(fk.UnfilledWarning, match="the gaps of 1 stay"):
        np.testing.assert_array_equal(fk.impute([[1, N], [N, N], [5, N]]), [[1, N], [3, N], [5, N]])
    assert fk.impute(np.zeros((0, 3))).shape == (0, 3)
    fk.impute(shop(), progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fk.Imputer().transform([[1]]), "not fitted yet"),
        (lambda: fk.Imputer().fit([[1, 2]]).transform([[1]]), "X has 1 columns.*fitted on 2"),
        (
            lambda: fk.Imputer().fit(shop()).transform(shop().rename(columns={"a": "z"})),
            "lacks 'a' and also has 'z'",
        ),
        (lambda: fk.Imputer().fit(shop()).transform(np.zeros((2, 4))), "as a frame too"),
        (lambda: fk.Imputer().fit(shop()).transform(shop().assign(a="text")), "column 'a' of X holds text"),
        (lambda: fk.Imputer().fit(np.zeros((0, 2))), "nothing to learn from"),
        (lambda: fk.impute([[N, N]]), "nothing to learn from: it has no known value"),
        (lambda: fk.impute(pd.DataFrame({"name": [*"abcd", None]})), "nothing to learn from: every column"),
        (lambda: fk.impute([[1, 2], [-np.inf, N]]), "^X holds an infinite"),
        (lambda: fk.impute([[1, 2], [-np.inf, N]], k=1), "^X holds an infinite"),
        (lambda: fk.impute([1, N]), "must be 2-D"),
        (lambda: fk.impute(pd.DataFrame({"a": [1j, 2], "b": ["x", None]})), "column 'a' of X holds complex"),
        (lambda: fk.Imputer(method="blend", k=3), 'no use for k; .* method="neighbors"'),
        (lambda: fk.Imputer(method="blend").set_params(metric="gower"), "no use for metric"),
        (lambda: fk.Imputer(method="forest"), "method must be"),
        (lambda: fk.Imputer(n_neighbors=3), "did you mean 'k'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
