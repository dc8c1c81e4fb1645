"""What the kernels cannot do, or would do more slowly, gets the original's answer or error."""

import inspect
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
import surprise
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn import impute, neighbors
from sklearn.metrics import pairwise

from fastknn.compat import patch, routing
from fastknn.compat import scipy as our_scipy
from fastknn.compat import sklearn as our_sklearn
from fastknn.compat import surprise as our_surprise

from .samples import OURS, THEIRS, assert_same, dataset, normal
from .test_surprise import split

X, GAPPY, LABELS = normal(12, 3), normal(12, 3, gaps=0.3), np.arange(12) % 2
FRAME, WITH_ZEROS = pd.DataFrame(GAPPY), np.where(LABELS[:, None], X, 0)
TENTHS = np.random.default_rng(0).integers(1, 6, (40, 12)) / 10


@pytest.fixture
def low_thresholds(monkeypatch):
    """A millisecond is worth saving, so that small jobs show how large ones go."""
    monkeypatch.setattr(routing, "LEAST_SAVING", 1e-3)


def with_own_similarities(base):
    class Custom(base):
        def compute_similarities(self):
            return np.ones((self.n_x, self.n_x))

    return Custom(verbose=False).fit(split()[0]).predict("u1", 101).est


def with_own_filling(base):
    class Zeros(base):
        def _calc_impute(self, *_):
            return 0

    return Zeros().fit_transform(GAPPY)


def with_own_shares(base):
    class Balanced(base):
        def predict_proba(self, X):
            return super().predict_proba(X) * [1, 9]

    return Balanced(algorithm="brute").fit(X, LABELS).predict(X)


def with_assigned_shares(base):
    model = base(algorithm="brute").fit(X, LABELS)
    model.predict_proba = lambda X: np.tile([0, 1], (len(X), 1))
    return model.predict(X)


def with_a_search_further_down(base):
    class Reversed(THEIRS.NearestNeighbors):
        def kneighbors(self, *arguments):
            return super().kneighbors(*arguments)[1][::-1]

    bases = (Reversed,) if base is THEIRS.NearestNeighbors else (base, Reversed)
    return type("Both", bases, {})().fit(X).kneighbors(X)


def filled_in_place(base):
    model, rows = base(copy=False), GAPPY.copy()
    return model.fit_transform(rows), model.transform(GAPPY[::-1] + 0.1), rows


def asked_with_the_fitted_array(base):
    return base(n_neighbors=1, metric="cosine").fit(WITH_ZEROS).kneighbors(WITH_ZEROS)


BEYOND_THE_KERNELS = [
    lambda m: m.cdist(X, X, "mahalanobis"),
    lambda m: m.cdist(X, X, lambda a, b, n_jobs: a @ b + n_jobs, n_jobs=2),
    lambda m: m.cdist(X, GAPPY, "chebyshev"),
    lambda m: m.cdist(X, np.where(X > 1, np.inf, X)),
    lambda m: m.cdist(X, np.full((2, 3), 0.1), "correlation"),
    lambda m: m.pdist(X.astype(np.longdouble)),
    lambda m: m.pdist(X[:0]),
    lambda m: m.pdist(X * 1e200),
    lambda m: m.pdist(WITH_ZEROS, "cosine"),
    lambda m: m.pdist(X, "minkowski", p=500),
    lambda m: m.pdist(TENTHS),
    lambda m: m.cdist(TENTHS, TENTHS, "cosine"),
    lambda m: m.pairwise_distances(TENTHS, metric="sqeuclidean"),
    lambda m: m.nan_euclidean_distances(GAPPY.copy(), copy=False),
    lambda m: m.pdist(X[:, :0]),
    lambda m: m.corr(FRAME, "kendall").to_numpy(),
    lambda m: m.corr(FRAME, np.dot, 5).to_numpy(),
    lambda m: m.pairwise_distances(X[:, :2], metric="haversine"),
    lambda m: m.pairwise_distances(X, squared=True),
    lambda m: m.pairwise_distances(GAPPY, metric="sqeuclidean", ensure_all_finite=False),
    lambda m: m.cosine_similarity(sparse.csr_array(X), dense_output=False),
    lambda m: m.NearestNeighbors(metric="precomputed").fit(distance.cdist(X, X)).kneighbors(),
    lambda m: m.NearestNeighbors().fit(X).radius_neighbors(X, np.linspace(1, 2, 12)),
    lambda m: m.NearestNeighbors(metric="braycurtis").fit(X).kneighbors(),
    lambda m: m.KNeighborsClassifier(metric=distance.euclidean).fit(X, LABELS).predict_proba(X),
    lambda m: m.NearestNeighbors().fit(neighbors.KDTree(X, metric="manhattan")).kneighbors(X),
    lambda m: m.NearestNeighbors().fit(THEIRS.NearestNeighbors(p=1).fit(X)).kneighbors(X),
    lambda m: (
        m.NearestNeighbors(metric="cosine").fit(np.float32(X * np.logspace(-8, 0, 12)[:, None])).kneighbors()
    ),
    lambda m: m.NearestNeighbors(p=1).fit(sparse.csr_array(X)[:, ::-1][:, [2, 0, 1]]).kneighbors(),
    lambda m: m.NearestNeighbors().fit(X).radius_neighbors(X, 0),
    lambda m: m.KNeighborsClassifier(algorithm="brute").fit(X, LABELS).set_params(p=1).predict_proba(X),
    lambda m: asked_with_the_fitted_array(m.NearestNeighbors),
    lambda m: with_own_shares(m.KNeighborsClassifier),
    lambda m: with_assigned_shares(m.KNeighborsClassifier),
    lambda m: with_a_search_further_down(m.NearestNeighbors),
    lambda m: filled_in_place(m.KNNImputer),
    lambda m: m.KNNImputer(weights=np.sqrt).fit_transform(GAPPY),
    lambda m: m.KNNImputer(metric=lambda a, b, missing_values: np.nansum(abs(a - b))).fit_transform(GAPPY),
    lambda m: with_own_filling(m.KNNImputer),
    lambda m: with_own_similarities(m.KNNBasic),
    lambda m: (
        m.KNNBasic().fit(dataset([("a", "x", 1), ("b", "x", 2), ("b", "x", 5)]).build_full_trainset()).sim
    ),
]
BAD_INPUT = [
    lambda m: m.cdist(X[0], X),
    lambda m: m.cdist(X[:, :2], X),
    lambda m: m.cdist(X, sparse.csr_array(X)),
    lambda m: m.cdist(X, X, "nearness"),
    lambda m: m.cdist(X, X, 5),
    lambda m: m.cdist(X, X, p=3),
    lambda m: m.cdist(X, X, shrinkage=3),
    lambda m: m.cdist(X, X, "minkowski", p=None),
    lambda m: m.cdist(X, X, w=[1, -1, 1]),
    lambda m: m.cdist(X, X, w=[1, 1]),
    lambda m: m.cdist(X, X, out=np.empty((12, 12), order="F")),
    lambda m: m.pdist(X, out=np.empty(2)),
    lambda m: m.pdist(X, out=np.empty(66, np.float32)),
    lambda m: m.pdist([[1, 2], [3]]),
    lambda m: m.pdist([["a", "b"], ["c", "d"]]),
    lambda m: m.corr(FRAME.assign(text="a")),
    lambda m: m.corr(FRAME, "linear"),
    lambda m: m.corr(FRAME, 5),
    lambda m: m.corr(FRAME, min_periods="5"),
    lambda m: m.pairwise_distances(GAPPY),
    lambda m: m.pairwise_distances(X, n_jobs=0),
    lambda m: m.pairwise_distances(sparse.csr_array(X), metric="chebyshev"),
    lambda m: m.nan_euclidean_distances(X, squared="yes"),
    lambda m: m.cosine_similarity(X, X[:, :2]),
    lambda m: m.NearestNeighbors().kneighbors(X),
    lambda m: m.NearestNeighbors(n_neighbors=0).fit(X),
    lambda m: m.NearestNeighbors(metric="cosine", algorithm="kd_tree").fit(X),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(GAPPY),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(X, 2.5),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(n_neighbors=12),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(sparse.csr_array(X)),
    lambda m: m.KNeighborsRegressor().predict(X),
    lambda m: m.KNeighborsClassifier(weights=np.zeros_like).fit(X, LABELS).predict(X),
    lambda m: m.kneighbors_graph(X, 2, mode="weights"),
    lambda m: m.KNNImputer(metric="euclidean").fit(X),
    lambda m: m.KNNImputer().transform(X),
    lambda m: m.KNNImputer().fit(X).transform(X[:, :2]),
    lambda m: m.KNNBasic(sim_options={"name": "jaccard"}).fit(split()[0]),
    lambda m: m.KNNBaseline(bsl_options={"method": "newton"}).fit(split()[0]),
    lambda m: m.KNNBasic().fit(split()[0]).get_neighbors("u1", 3),
]


def source_of(call):
    return inspect.getsource(call).strip().removeprefix("lambda m: ")


@pytest.mark.filterwarnings("error:fastknn", "ignore:.* encountered in")
@pytest.mark.parametrize("call", BEYOND_THE_KERNELS, ids=source_of)
def test_the_original_answers_what_the_kernels_cannot(call, no_thresholds, ways):
    assert_same(call(OURS), call(THEIRS), tolerance=0)
    assert set(ways()) == {"theirs"}


@pytest.mark.filterwarnings("error:fastknn")
@pytest.mark.parametrize("call", BAD_INPUT, ids=source_of)
def test_bad_input_gets_the_originals_type_of_error(call, no_thresholds):
    kinds = []
    for module in (OURS, THEIRS):
        with pytest.raises((ValueError, TypeError, NameError, IndexError)) as caught:
            call(module)
        kinds.append(caught.type)
    assert kinds[0] is kinds[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: OURS.cdist(X[:, :2], X, "nan_cosine"), "XA has 2 columns but XB has 3"),
        (lambda: OURS.cdist(X, X, "nan_cosine", p=3), "'nan_cosine' has no parameter 'p'"),
        (lambda: OURS.pdist(X * np.inf, "nan_cosine"), "infinite"),
        (lambda: OURS.pdist(X, "nan_cosine", out=np.empty(2)), "out must have the shape"),
        (lambda: OURS.pdist(X[:3], "nan_cosine", out=X[0]), "shares memory"),
        (lambda: OURS.corr(FRAME, 5), "write min_periods=5"),
        (lambda: OURS.corr(X), "must be a pandas DataFrame"),
    ],
)
def test_what_only_fastknn_offers_has_its_own_errors(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("name", sorted(vars(OURS).keys() - {"corr"}))
def test_signatures_are_the_originals(name):
    ours, theirs = getattr(OURS, name), getattr(THEIRS, name)
    assert ours is not theirs
    assert not isinstance(ours, type) or issubclass(ours, theirs)
    methods = [key for key in dir(theirs) if key[0] != "_" and inspect.isfunction(getattr(theirs, key))]
    for pair in [(ours, theirs), *((getattr(ours, key), getattr(theirs, key)) for key in methods)]:
        first, second = (
            [(p.name, p.kind, repr(p.default)) for p in inspect.signature(f).parameters.values()]
            for f in pair
        )
        assert first == second


@pytest.mark.parametrize("name", [name for name, value in vars(OURS).items() if isinstance(value, type)])
def test_a_drop_in_takes_no_private_name_that_a_subclass_may_use(name, no_thresholds):
    models = [getattr(m, name)() for m in (OURS, THEIRS)]
    data = (split()[0],) if isinstance(models[0], surprise.AlgoBase) else (normal(30, 3), np.arange(30) % 2)
    ours, theirs = (set(dir(model.fit(*data))) for model in models)
    assert not [added for added in ours - theirs if re.match("_(?!_|fastknn_)", added)]


def test_every_other_public_name_imports():
    from fastknn.compat.pandas import DataFrame
    from fastknn.compat.scipy import squareform
    from fastknn.compat.sklearn import BallTree, SimpleImputer, accuracy_score, rbf_kernel
    from fastknn.compat.surprise import Dataset

    assert (squareform, SimpleImputer, Dataset) == (
        distance.squareform,
        impute.SimpleImputer,
        surprise.Dataset,
    )
    assert (BallTree, rbf_kernel, DataFrame) == (neighbors.BallTree, pairwise.rbf_kernel, pd.DataFrame)
    assert accuracy_score([1], [1]) == 1
    for module in (our_scipy, our_sklearn, our_surprise):
        assert all(hasattr(module, name) for name in module.__all__)
        assert not hasattr(module, "no_such_name")


def test_tiny_jobs_go_to_the_original_and_take_n_jobs(ways):
    OURS.cdist(X, X, n_jobs=2), OURS.pdist(X, n_jobs=2), OURS.corr(FRAME, n_jobs=2)
    OURS.KNeighborsClassifier(algorithm="ball_tree", leaf_size=5).fit(X, LABELS).predict(X)
    OURS.KNNImputer().fit_transform(GAPPY)
    assert OURS.KNNBasic(verbose=False, n_jobs=2).fit(split()[0]).n_jobs == 2
    assert ways() == ["theirs"] * 6


def test_shapes_that_suit_the_original_go_to_it(low_thresholds, ways):
    OURS.pdist(normal(600, 2))
    OURS.cdist(normal(1, 30), normal(20_000, 30))
    OURS.NearestNeighbors().fit(normal(20_000, 3)).kneighbors(normal(50, 3))
    OURS.NearestNeighbors().fit(normal(4000, 2) @ normal(2, 12)).kneighbors()  # A plane suits its tree.
    assert ways() == ["theirs"] * 4
    OURS.pdist(normal(600, 400))
    OURS.NearestNeighbors().fit(normal(2000, 12)).kneighbors()
    OURS.KNNImputer().fit_transform(normal(600, 12, gaps=0.1))
    assert ways() == ["ours"] * 3


def test_earlier_calls_change_no_calls_way(low_thresholds, ways):
    small, large = normal(120, 200), normal(300, 200)
    for _ in range(20):
        OURS.cdist(small, small), OURS.cdist(large, large)
    assert ways() == ["theirs", "ours"] * 20


def test_a_search_sees_what_has_become_of_the_fitted_array(no_thresholds):
    rows = X.copy()
    models = [m.NearestNeighbors(algorithm="brute").fit(rows) for m in (OURS, THEIRS)]
    models[0].kneighbors()
    rows[:6] *= 3
    assert_same(*(model.kneighbors() for model in models))


@pytest.mark.parametrize(("scale", "way"), [(1, "theirs"), (10, "ours")])
def test_linkage_of_tied_values_is_scipys(scale, way, no_thresholds, ways):
    rows = (scale * TENTHS).round(1)
    expected = hierarchy.linkage(rows, "complete")
    with patch():
        assert_same(hierarchy.linkage(rows, "complete"), expected, tolerance=0)
    assert ways() == [way]


def test_a_setting_that_may_change_the_answer_hands_over(no_thresholds, ways):
    with sklearn.config_context(assume_finite=True):
        (
            OURS.NearestNeighbors().fit(X).kneighbors(),
            OURS.pairwise_distances(X),
            OURS.KNNImputer().fit_transform(GAPPY),
        )
    assert ways() == ["theirs"] * 3


def test_a_parameter_of_a_later_release_hands_over_if_it_is_used(no_thresholds, ways, monkeypatch):
    construct = THEIRS.NearestNeighbors.__init__

    def later(self, *, mutual=False):
        construct(self)
        self.mutual = mutual

    monkeypatch.setattr(THEIRS.NearestNeighbors, "__init__", later)
    for mutual in (False, True):
        OURS.NearestNeighbors(mutual=mutual).fit(X).kneighbors()
    assert ways() == ["ours", "theirs"]


@pytest.mark.parametrize("action", ["always", "error"])
def test_a_moved_private_name_gives_one_warning_and_the_originals_answer(action, no_thresholds, ways, caplog):
    model, expected = (
        OURS.NearestNeighbors(algorithm="brute").fit(X),
        THEIRS.NearestNeighbors().fit(X).kneighbors(),
    )
    del model._tree  # By brute force, the original does without it.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter(action)
        for _ in range(2):
            assert_same(model.kneighbors(), expected)
    logged = [record.message for record in caplog.records if record.levelname == "WARNING"]
    (message,) = [str(warning.message) for warning in caught] + logged
    assert "leaves such calls to the original: AttributeError" in message


def test_ties_in_a_short_job_fall_as_in_the_original(low_thresholds, ways):
    rng = np.random.default_rng(0)
    stars, classes = rng.integers(1, 6, (2500, 20)).astype(float), rng.integers(3, size=2500)
    gappy = np.where(rng.random(stars.shape) < 0.05, np.nan, stars)[:700]
    for call in [
        lambda m: m.NearestNeighbors(p=1).fit(stars).kneighbors(stars[:500]),
        lambda m: m.NearestNeighbors(p=1).fit(np.tile(normal(500, 20), (2, 1))).kneighbors(),
        lambda m: m.KNeighborsClassifier(p=1).fit(stars, classes).predict_proba(stars[:500]),
        lambda m: m.KNNImputer().fit_transform(gappy),
    ]:
        assert_same(call(OURS), call(THEIRS), tolerance=0)
    assert ways() == ["theirs"] * 4


def test_a_sorted_table_that_is_handed_over_gets_the_originals_answer(ways):
    years = np.linspace(0, 100, 2400)
    assert_same(
        *(m.KNeighborsRegressor().fit(years[:, None] // 50, years).predict([[0]]) for m in (OURS, THEIRS))
    )
    assert ways() == ["theirs"]


def test_a_radius_on_which_many_distances_fall_is_left_to_the_original(low_thresholds, ways, monkeypatch):
    monkeypatch.setattr(routing, "LEAST_SAVING_WITH_TIES", 0)
    grid = np.unique(np.random.default_rng(0).integers(0, 8, (3000, 4)), axis=0)
    for radius in (3**0.5, 1.5):
        OURS.NearestNeighbors(algorithm="brute").fit(grid).radius_neighbors(radius=radius)
    assert ways() == ["theirs", "ours"]


@pytest.mark.parametrize("metric", ["euclidean", "nan_manhattan"])
def test_a_pickle_holds_the_version_and_nothing_that_searches_prepared(metric, no_thresholds, monkeypatch):
    model = OURS.KNeighborsRegressor(metric=metric, algorithm="brute").fit(X, LABELS)
    before, expected = pickle.dumps(model), model.predict(X)
    assert pickle.dumps(model) == before
    assert_same(pickle.loads(before).predict(X), expected)
    monkeypatch.setattr(sklearn, "__version__", "99")
    with pytest.warns(sklearn.exceptions.InconsistentVersionWarning):
        pickle.loads(before)
