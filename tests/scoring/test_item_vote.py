"""The vote, which is `Predictor`'s default."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.runtime import tuning
from fastknn.scoring import item_similarities

from .samples import F, N, assert_same, every_cell, real_data, sample

# Rows that are cached, rows that are computed whole, and rows of which only a few columns are.
SHAPES = [(300, 12, 0.8), (40, 70, 0.3), (150, 400, 0.01)]


def assert_as_oracle(table, X, users, items, **settings):
    estimates, counts = reference.vote(X, users, items, **settings)
    np.testing.assert_array_equal(table.n_neighbors, counts)
    np.testing.assert_allclose(table.rating, estimates, atol=2e-6, rtol=0)
    np.testing.assert_array_equal(table.source, np.where(counts > 0, "neighbors", "baseline"))
    assert counts.any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("clip", "dtype"), [(True, np.float32), (False, np.float64), ((2, 4), np.float64)])
def test_fitted_and_new_people_agree_with_the_oracle(shape, clip, dtype):
    X, new = sample(*shape), sample(6, shape[1], 0.4, seed=1)
    model, cells = fk.Predictor(clip=clip).fit(X.astype(dtype)), every_cell(X)[:, ::7]
    assert_as_oracle(model.predict(*cells), X, *cells, clip=clip)
    table = model.predict_for(fk.Ratings.from_matrix(new), items=range(shape[1]))
    assert_as_oracle(table, X, *every_cell(new), new=new, clip=clip)


@pytest.mark.parametrize("shape", SHAPES)
def test_no_bit_depends_on_the_batch_the_threads_the_cache_or_pickling(shape, monkeypatch):
    X = sample(*shape, stars=False)
    model = fk.Predictor(n_jobs=1).fit(X)
    whole = model.predict_missing()
    assert_same(model.predict_missing(), whole)
    copy = pickle.loads(pickle.dumps(model))
    for row in np.flatnonzero(whole.n_neighbors)[::23][:30]:
        assert copy.predict(whole.user[row], whole.item[row])[0] == whole[row]
    np.testing.assert_array_equal(
        copy.predict_for(pd.Series(X[1])).rating,
        model.predict_for(fk.Ratings.from_matrix(X[:2])).rating[-np.isnan(X[1]).sum() :],
    )
    for name in "ENTRIES_PER_BLOCK", "RATINGS_PER_TASK", "RATINGS_PER_USER_BLOCK":
        monkeypatch.setattr(tuning, name, 50)
    monkeypatch.setattr(tuning, "row_cache_bytes", lambda _: 12 * shape[1])
    with tuning.forced(task_cycles=1):
        blocks = fk.Predictor(n_jobs=3).fit(X).predict_missing_blocks(block_rows=9000)
        assert_same(fk.Table.concatenate(blocks), whole)


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_and_intersections_give_the_same_bits(shape, monkeypatch):
    X, new = sample(*shape, stars=False), fk.Ratings.from_matrix(sample(6, shape[1], 0.4, seed=1))
    monkeypatch.setattr(tuning, "row_cache_bytes", lambda _: 0)
    monkeypatch.setattr(item_similarities, "_PLANNING_CYCLES", 0)
    model, found = fk.Predictor().fit(X), []
    # The row of an item that nobody rated costs nothing.
    cells = np.array(np.nonzero(np.broadcast_to(np.isfinite(X).any(axis=0), X.shape)))
    for cycles, unused in (0, "vote_by_intersections"), (10**9, "vote_by_rows"):
        with monkeypatch.context() as patch:
            patch.setattr(item_similarities, "_PRODUCT_CYCLES", cycles)
            patch.setattr(item_similarities, unused, lambda *_: pytest.fail("the other way was taken"))
            found.append(fk.Table.concatenate([model.predict(*cells), model.predict_for(new, cells[1, :5])]))
    assert_same(*found)


def test_callers_on_many_threads_share_one_model():
    X = sample(400, 30, 0.7)
    expected, model = fk.Predictor().fit(X).predict_missing(), fk.Predictor().fit(X)
    with ThreadPoolExecutor(4) as pool:
        assert_same(fk.Table.concatenate(pool.map(model.predict_missing, range(400))), expected)


def test_a_costly_row_is_computed_once_and_is_not_pickled():
    model = fk.Predictor().fit(sample(300, 12, 0.8))
    size, first = len(pickle.dumps(model)), model.predict(0, 2)
    model._fitted.similarities.by_item.values[:] = 0
    assert_same(model.predict(0, 2), first)
    assert len(pickle.dumps(model)) == size
    assert pickle.loads(pickle.dumps(model)).predict(0, 2).rating != first.rating


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_an_explanation_adds_up_to_the_estimate(shape):
    X = sample(*shape)
    model = fk.Predictor(clip=False).fit(X)
    estimate, table = model.predict(1, 2)[0], model.explain(1, 2)
    assert list(table.columns) == ["neighbor", "distance", "overlap", "weight", "rating", "contribution"]
    # An unknown user or item leaves the other side's part of the base.
    of_user, of_item, of_neither = model.predict([1, 999, 999], [999, 2, 999]).rating
    assert of_user + of_item - of_neither + table.contribution.sum() == pytest.approx(estimate["rating"])
    assert len(table) == estimate["n_neighbors"] > 1
    assert (np.diff(table.distance) >= 0).all()
    np.testing.assert_array_equal(table.rating, X[1, table.neighbor])
    np.testing.assert_array_equal(table.overlap, reference.pairwise_overlap(X.T)[2, table.neighbor])
    assert len(model.explain(3, 2)) == len(model.explain(1, 5)) == 0


@pytest.mark.parametrize(("scale", "shift"), [(2.0**-700, 0), (2.0**700, 0), (-20, 1e6)])
def test_the_scale_does_not_matter(scale, shift):
    X = sample()
    usual, scaled = (fk.Predictor().fit(Y).predict_missing() for Y in (X, X * scale + shift))
    np.testing.assert_allclose((scaled.rating - shift) / scale, usual.rating, rtol=1e-6)


@pytest.mark.parametrize("X", [[[1, 5]], [[1], [5]], [[1, N], [N, 5]], [[1, 1, N], [5, 5, 5]]])
def test_the_smallest_tables(X):
    cells = every_cell(np.array(X))
    np.testing.assert_allclose(
        fk.Predictor().fit(X).predict(*cells).rating, reference.vote(X, *cells)[0], 1e-6
    )


@pytest.mark.parametrize(
    "option",
    [
        {"by": "item"},
        {"k": 40},
        {"metric": "pearson"},
        {"center": "baseline"},
        {"weights": "similarity"},
        {"damping": 0.5},
        {"min_neighbors": 1},
        {"shrinkage": 50},
        {"rescale": True},
    ],
    ids=str,
)
def test_an_option_of_the_plain_method_chooses_it(option):
    plain = fk.Predictor(method="neighbors").fit(F).predict_missing()
    assert_same(fk.Predictor(**option).fit(F).predict_missing(), plain)
    with pytest.raises(ValueError, match=f'no use for {next(iter(option))}; .* method="neighbors"'):
        fk.Predictor(method="vote", **option)


def test_other_options_choose_nothing(capsys):
    model = fk.Predictor(clip=False, n_jobs=1, progress=True, k=None, shrinkage=None)
    assert model.method == "vote"
    assert repr(model) == "Predictor(method='vote', clip=False, n_jobs=1, progress=True)"
    model.fit(F).predict_missing()
    assert "100%" in capsys.readouterr().err
    with pytest.raises(TypeError, match="did you mean 'n_jobs'"):
        fk.Predictor(method="vote", n_job=1)
    with pytest.raises(ValueError, match="method must be"):
        fk.Predictor(method="blend")


def test_the_error_on_movielens():
    frame = pd.read_csv(real_data("ml-latest-small/ratings.csv"))
    held_out = np.random.default_rng(2).random(len(frame)) < 0.2
    test = frame[held_out]
    estimates = fk.Predictor().fit(frame[~held_out]).predict(test.userId, test.movieId).rating
    assert np.sqrt(np.mean((estimates - test.rating) ** 2)) < 0.83
