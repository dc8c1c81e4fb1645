import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
import surprise
from surprise.model_selection import GridSearchCV, KFold, cross_validate, train_test_split

from fastknn.compat import surprise as compat
from fastknn.runtime import tuning

from .samples import dataset

ALGORITHMS = ["KNNBasic", "KNNWithMeans", "KNNWithZScore", "KNNBaseline"]
SIMILARITIES = ["msd", "cosine", "pearson", "pearson_baseline"]


pytestmark = pytest.mark.usefixtures("on_kernels")


def stars(users, items, count, seed=0):
    """Whole stars in random order, which leaves many ties for the training order to break."""
    rng = np.random.default_rng(seed)
    cells = rng.choice(users * items, count, replace=False)
    return dataset([(f"u{cell // items}", cell % items + 100, rng.integers(1, 6)) for cell in cells.tolist()])


@cache
def split(users=60, items=45, count=600):
    """Return a trainset, and a testset that also has trained pairs and unknown ids."""
    trainset, testset = train_test_split(stars(users, items, count), test_size=0.25, random_state=0)
    user, item, _ = testset[0]
    strangers = [("new", item, 3.0), (user, "new", 3.0), ("new", "new", None)]
    return trainset, testset + trainset.build_testset()[::7] + strangers


def fit_both(name, trainset, sim_options, **options):
    return [
        getattr(module, name)(sim_options=dict(sim_options), verbose=False, **options).fit(trainset)
        for module in (compat, surprise)
    ]


def assert_same_predictions(ours, theirs):
    def facts(prediction):
        return *prediction[:3], prediction.details

    assert {type(prediction) for prediction in ours} == {surprise.Prediction}
    assert list(map(facts, ours)) == list(map(facts, theirs))
    np.testing.assert_allclose([p.est for p in ours], [p.est for p in theirs], rtol=0, atol=1e-9)


@pytest.mark.parametrize("user_based", [True, False])
@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("name", ALGORITHMS)
def test_equals_surprise(name, similarity, user_based):
    trainset, testset = split()
    ours, theirs = fit_both(name, trainset, {"name": similarity, "user_based": user_based}, k=3)
    for min_k in (1, 3):
        ours.min_k = theirs.min_k = min_k
        assert_same_predictions(ours.test(testset), theirs.test(testset))
        one_by_one = [
            [model.predict(*triple, clip=False) for triple in testset[-60:]] for model in (ours, theirs)
        ]
        assert_same_predictions(*one_by_one)
    for row in range(0, ours.n_x, 5):
        assert ours.get_neighbors(row, 8) == theirs.get_neighbors(row, 8)
    for attribute in {"sim", "means", "sigmas", "overall_sigma", "bu", "bi", "bx", "by"} & vars(
        theirs
    ).keys():
        expected = getattr(theirs, attribute)
        assert getattr(ours, attribute) == (None if expected is None else pytest.approx(expected, abs=1e-12))


@pytest.mark.parametrize("similarity", ["msd", "cosine", "pearson"])
def test_star_similarities_round_as_surprises_do(similarity):
    ours, theirs = fit_both("KNNBasic", split()[0], {"name": similarity})
    np.testing.assert_array_equal(ours.sim, 1 - (1 - theirs.sim))


@pytest.mark.parametrize("similarity", ["msd", "pearson"])
def test_ratings_on_no_grid(similarity):
    rng = np.random.default_rng(0)
    triples = [(user, item, rng.uniform(-10, 10)) for user in range(30) for item in range(40)]
    trainset, testset = train_test_split(dataset(triples, (-10, 10)), random_state=0)
    ours, theirs = fit_both("KNNWithZScore", trainset, {"name": similarity}, k=5)
    assert_same_predictions(ours.test(testset), theirs.test(testset))


@pytest.mark.parametrize("shape", [(300, 12, 3000), (500, 400, 1500)], ids=["filled", "nearly empty"])
def test_every_route_to_the_neighbors_breaks_ties_by_training_order(shape):
    trainset, testset = split(*shape)
    ours, theirs = fit_both("KNNWithMeans", trainset, {}, k=2)
    with tuning.forced(task_cycles=1e5):
        assert_same_predictions(ours.test(testset), theirs.test(testset))
    one_item = [(trainset.to_raw_uid(user), testset[0][1], 3.0) for user in trainset.all_users()]
    assert_same_predictions(ours.test(one_item), theirs.test(one_item))


@pytest.mark.parametrize(
    ("sim_options", "bsl_options"),
    [
        ({"name": "MSD", "min_support": 3}, {"n_epochs": 3, "reg_u": 1, "reg_i": 4.5}),
        ({"name": "cosine", "min_support": 4, "shrinkage": 5}, {"n_epochs": 0}),
        ({"name": "pearson_baseline", "shrinkage": 0}, {"method": "sgd"}),
        (
            {"name": "pearson_baseline", "shrinkage": 7, "min_support": 3, "user_based": False},
            {"method": "sgd", "n_epochs": 4, "learning_rate": 0.03, "reg": 0.1},
        ),
    ],
)
@pytest.mark.parametrize("name", ["KNNBasic", "KNNBaseline"])
def test_options(name, sim_options, bsl_options):
    trainset, testset = split()
    ours, theirs = fit_both(name, trainset, sim_options, bsl_options=bsl_options)
    np.testing.assert_allclose(
        *(np.concatenate(model.compute_baselines()) for model in (ours, theirs)), atol=1e-12
    )
    assert_same_predictions(ours.test(testset), theirs.test(testset))


@pytest.fixture(scope="module")
def films(real_data):
    frame = pd.read_csv(real_data / "ml-latest-small" / "ratings.csv").iloc[:, :3]
    # A share of the films, which keeps Surprise's matrices small.
    return train_test_split(dataset(frame[frame.movieId % 7 == 0], (0.5, 5)), test_size=0.15, random_state=0)


@pytest.mark.parametrize(
    ("name", "similarity", "user_based"), list(zip(ALGORITHMS, SIMILARITIES, [True, False] * 2, strict=True))
)
def test_real_ratings(films, name, similarity, user_based):
    models = fit_both(name, films[0], {"name": similarity, "user_based": user_based}, k=20)
    ours, theirs = (np.array([prediction.est for prediction in model.test(films[1])]) for model in models)
    assert np.mean(np.abs(ours - theirs) <= 1e-6) >= 0.999


def test_cross_validate_and_grid_search():
    data, folds = stars(40, 30, 500), KFold(3, random_state=0)
    grid = {
        "k": [2, 20],
        "verbose": [False],
        "sim_options": {"name": ["msd", "pearson"], "user_based": [False]},
    }
    scores = []
    for module in (compat, surprise):
        results = cross_validate(
            module.KNNBaseline(verbose=False), data, cv=folds, return_train_measures=True
        )
        search = GridSearchCV(module.KNNWithMeans, grid, ["rmse", "fcp"], cv=folds, refit=True)
        search.fit(data)
        searched = search.cv_results["mean_test_rmse"]
        scores.append(
            [*results["test_rmse"], *results["train_mae"], *searched, search.predict("u1", 101).est]
        )
    np.testing.assert_allclose(*scores, rtol=1e-9)


def test_refit_and_dump(tmp_path):
    trainset, testset = split()
    model = compat.KNNBaseline(k=3, verbose=False).fit(split(300, 12, 3000)[0])
    assert model.sim.shape == (300, 300)
    surprise.dump.dump(tmp_path / "model", algo=model.fit(trainset))
    _, model = surprise.dump.load(tmp_path / "model")
    theirs = surprise.KNNBaseline(k=3, sim_options={}, verbose=False).fit(trainset)
    assert_same_predictions(model.test(iter(testset)), theirs.test(testset))
    assert model.sim == pytest.approx(theirs.sim)
    assert model.test([]) == []


def test_no_square_matrix_unless_sim_is_read():
    trainset, testset = split(4000, 50, 20_000)
    model = compat.KNNBasic(verbose=False, n_jobs=1)
    model.fit(trainset).test(testset)
    tracemalloc.start()
    model.fit(trainset).test(testset)
    model.get_neighbors(0, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * trainset.n_users**2 / 5


def test_a_subclass_is_heard():
    def variants(base):
        class Halved(base):
            def estimate(self, u, i):
                return super().estimate(u, i)[0] / 2

        class Gloomy(base):
            def default_prediction(self):
                return 1.5

        return Halved, Gloomy

    trainset, testset = split()
    for kinds in zip(variants(compat.KNNBasic), variants(surprise.KNNBasic), strict=True):
        assert_same_predictions(*(kind(sim_options={}).fit(trainset).test(testset) for kind in kinds))


def test_pairs_that_surprise_cannot_divide_for_are_not_similar():
    trainset = dataset(
        [("a", "x", 0), ("b", "x", 2), ("b", "y", 4), ("c", "z", 1)], (0, 5)
    ).build_full_trainset()
    model = compat.KNNBasic(min_k=0, sim_options={"name": "cosine", "min_support": 0}).fit(trainset)
    assert model.predict("a", "y").details["was_impossible"]
    assert model.sim.tolist() == np.eye(3).tolist()


@pytest.mark.parametrize(("name", "similarity"), [("KNNBasic", "msd"), ("KNNBaseline", "Cosine")])
def test_it_prints_what_surprise_prints(name, similarity, capsys):
    trainset, testset = split()
    printed = []
    for module in (compat, surprise):
        model = getattr(module, name)(sim_options={"name": similarity, "unknown": 1}, random_state=0)
        model.fit(trainset).test(testset[-5:], verbose=True)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
    assert printed[0].count("\n") >= 7


def test_a_changed_matrix_is_used_until_the_next_fit():
    trainset, testset = split()
    models = fit_both("KNNWithZScore", trainset, {})
    before = models[1].test(testset)
    for model in models:
        model.sim[:, ::2] = 0
    assert_same_predictions(*(model.test(testset) for model in models))
    assert_same_predictions(models[0].fit(trainset).test(testset), before)
