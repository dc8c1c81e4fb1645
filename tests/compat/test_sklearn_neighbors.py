import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn import neighbors as original
from sklearn.metrics import pairwise_distances

from fastknn import reference
from fastknn.compat import sklearn as compat

from .samples import MASKED, assert_same, normal, present_entries

N = np.nan
METRICS = [
    {},
    {"p": None, "metric_params": {"p": 3}},
    {"metric": "euclidean", "p": 1},
    {"metric": "nan_euclidean"},
]
pytestmark = pytest.mark.usefixtures("on_kernels")


def fit_both(name, *data, **options):
    return [getattr(module, name)(**options).fit(*data) for module in (compat, original)]


def assert_same_call(models, method, *arguments, tolerance=1e-9, **options):
    assert_same(*(getattr(model, method)(*arguments, **options) for model in models), tolerance)


@pytest.mark.parametrize("options", METRICS, ids=str)
def test_searches_equal_sklearns(options):
    gaps = 0.2 if options.get("metric") == "nan_euclidean" else 0
    X, Y = normal(30, 16, gaps), normal(90, 16, gaps, seed=1)
    models = ours, theirs = fit_both("NearestNeighbors", Y, **options)
    for attribute in ("effective_metric_", "effective_metric_params_", "n_samples_fit_", "n_features_in_"):
        assert getattr(ours, attribute) == getattr(theirs, attribute)
    for queries in (X, None):
        assert_same_call(models, "kneighbors", queries)
        assert_same_call(models, "kneighbors", queries, 3, return_distance=False)
        for mode in ("connectivity", "distance"):
            assert_same_call(models, "kneighbors_graph", queries, mode=mode)


@pytest.mark.parametrize("metric", ["euclidean", "nan_euclidean"])
def test_radius_searches_equal_sklearns(metric):
    gaps = 0.2 if metric == "nan_euclidean" else 0
    X, Y = normal(30, 16, gaps), normal(90, 16, gaps, seed=1)
    models = fit_both("NearestNeighbors", Y, metric=metric)
    radius = models[1].kneighbors(X)[0].mean()
    for queries in (X, None):
        assert_same_call(models, "radius_neighbors", queries, radius, sort_results=True)
        assert_same_call(models, "radius_neighbors_graph", queries, radius, "distance", sort_results=True)
        unsorted = [model.radius_neighbors(queries, radius, return_distance=False) for model in models]
        assert_same(list(unsorted[0]), list(map(np.sort, unsorted[1])))


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize("step", [1, 0.1])
def test_a_radius_that_falls_on_a_distance_finds_sklearns_rows(step, algorithm):
    grid = step * np.unique(np.random.default_rng(0).integers(0, 6, (60, 3)), axis=0)
    models = fit_both("NearestNeighbors", grid, algorithm=algorithm, p=2 if step == 1 else 1)
    for radius in (step * 3**0.5, step * 2, step * 3):
        for queries in (grid[::2], None):
            found = [model.radius_neighbors(queries, radius, return_distance=False) for model in models]
            assert_same(*(list(map(np.sort, rows)) for rows in found))


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("metric", "n_jobs"), [("euclidean", None), ("manhattan", 2), ("cosine", None)])
def test_float32_input_gives_sklearns_dtype(metric, n_jobs, store):
    Y, options = store(normal(40, 16).astype(np.float32)), {"metric": metric, "n_jobs": n_jobs}
    assert_same_call(fit_both("NearestNeighbors", Y, **options), "kneighbors", tolerance=1e-5)
    assert_same(compat.pairwise_distances(Y, **options), pairwise_distances(Y, **options), 1e-5)


def test_float32_rows_are_compared_in_float64_where_sklearn_does():
    Y = np.float32([[1, 1e-4], [1, 0]])
    assert_same_call(
        fit_both("NearestNeighbors", Y, n_neighbors=1), "kneighbors", np.float32([[0, 0], [2, 0]])
    )


def test_a_ball_tree_means_the_same_by_jaccard():
    Y = normal(40, 11) > 0.5
    models = fit_both("NearestNeighbors", Y, metric="jaccard", algorithm="ball_tree")
    assert_same(*(model.kneighbors(Y[4:])[0] for model in models))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_an_absent_sparse_entry_is_zero(metric):
    X, Y = (present_entries(normal(rows, 20, gaps=0.5, seed=rows)) for rows in (20, 60))
    models = fit_both("NearestNeighbors", Y.tocsc(), metric=metric)
    for queries in (X, X.tocoo(), X.toarray(), None):
        assert_same_call(models, "kneighbors", queries)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array, present_entries])
def test_a_zero_row_is_at_cosine_distance_one(store):
    Y = np.array([[0, 0], [1, 2], [-1, -3], [0, 0], [2, 1.0]])
    ours, theirs = fit_both("NearestNeighbors", store(Y), metric="cosine", n_neighbors=4, radius=1.0)
    for queries in (store(Y[:3]), None):
        assert_same(ours.kneighbors(queries)[0], theirs.kneighbors(queries)[0])
        assert_same_call((ours, theirs), "radius_neighbors", queries)
    assert ours.kneighbors()[1][:2].tolist() == [[1, 2, 3, 4], [4, 0, 3, 2]]


@pytest.mark.parametrize("metric", MASKED)
def test_masked_metrics_equal_the_oracle(metric):
    Y = normal(50, 14, gaps=0.3)
    Y[:, 0] = 0
    options = {"metric": MASKED[metric], "p": 3 if metric == "nan_minkowski" else None}
    expected = reference.kneighbors(Y, k=5, min_overlap=4, shrinkage=2, **options)
    model = compat.NearestNeighbors(metric=metric, p=3, metric_params={"min_overlap": 4, "shrinkage": 2})
    for rows in (Y, present_entries(Y)):
        assert_same(model.fit(rows).kneighbors(), tuple(expected[:2]))


@pytest.mark.parametrize("store", [np.array, present_entries])
def test_masked_matrices_equal_the_oracle(store):
    X = normal(20, 9, gaps=0.4)
    expected = reference.pairwise_distances(X, metric="pearson", min_overlap=3)
    assert_same(compat.pairwise_distances(store(X), metric="nan_pearson", min_overlap=3), expected)


def test_undefined_distances_come_last_with_real_indices_and_make_no_edge():
    Y = np.array([[1, N], [N, 2], [4, N], [N, N], [N, 3]])
    ours, theirs = fit_both("NearestNeighbors", Y, metric="nan_euclidean", n_neighbors=4)
    distances, indices = ours.kneighbors()
    assert indices.tolist() == [[2, 1, 3, 4], [4, 0, 2, 3], [0, 1, 3, 4], [0, 1, 2, 4], [1, 0, 2, 3]]
    assert np.isnan(distances[:, 1:]).all()
    assert_same(ours.kneighbors(Y)[0], theirs.kneighbors(Y)[0])
    assert ours.kneighbors([[N, 0]], 3)[1].tolist() == [[1, 4, 0]]
    for mode in ("connectivity", "distance"):
        assert ours.kneighbors_graph(mode=mode).indices.tolist() == [2, 4, 0, 1]


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_transformer_equals_sklearns(mode, interface):
    if "sparse_interface" not in sklearn.get_config():
        pytest.skip("this scikit-learn has no sparse_interface")
    Y = normal(40, 4)
    models = fit_both("KNeighborsTransformer", Y, mode=mode)
    with sklearn.config_context(sparse_interface=interface):
        assert_same_call(models, "fit_transform", Y)
        assert_same_call(models, "transform", normal(7, 4, seed=1))
    assert_same_call(models, "get_feature_names_out")


WEIGHTS = ["uniform", "distance", None, lambda distances: np.exp(-distances)]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("shape", [(80,), (80, 2)])
def test_classifier_equals_sklearns(weights, shape):
    Y, classes = normal(80, 4), np.random.default_rng(0).choice(["fig", "apple", "pear"], shape)
    models = fit_both("KNeighborsClassifier", Y, classes, n_neighbors=4, weights=weights)
    assert_same(*(model.classes_ for model in models))
    for queries in (np.vstack([Y[:5], normal(30, 4, seed=1)]), None):
        assert_same_call(models, "predict", queries)
        assert_same_call(models, "predict_proba", queries)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    ("shape", "dtype"), [((80,), float), ((80, 1), int), ((80, 3), float), ((80,), np.float32)]
)
def test_regressor_equals_sklearns(weights, shape, dtype):
    Y, targets = normal(80, 4), np.random.default_rng(0).uniform(0, 9, shape).astype(dtype)
    models = fit_both("KNeighborsRegressor", Y, targets, weights=weights)
    for queries in (np.vstack([Y[:5], normal(30, 4, seed=1)]), None):
        assert_same_call(models, "predict", queries, tolerance=1e-6 if dtype is np.float32 else 1e-9)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_a_row_at_an_undefined_distance_has_no_vote(weights):
    Y, y, options = [[1, N], [N, 2], [N, 5], [N, 6]], [0, 1, 1, 1], {"n_neighbors": 3, "weights": weights}
    classifier = compat.KNeighborsClassifier(metric="nan_euclidean", **options).fit(Y, y)
    regressor = compat.KNeighborsRegressor(metric="nan_euclidean", **options).fit(Y, y)
    X = [[3, N], [N, N]]
    for method, expected in [
        (classifier.predict, [0, 1]),
        (classifier.predict_proba, [[1, 0], [0.25, 0.75]]),
        (regressor.predict, [0, 0.75]),
    ]:
        with pytest.warns(UserWarning, match="1 of the 2 queries have no defined distance"):
            assert method(X).tolist() == expected


@pytest.mark.parametrize("novelty", [False, True])
def test_local_outlier_factor_equals_sklearns(novelty):
    models = fit_both("LocalOutlierFactor", normal(70, 5), novelty=novelty, n_neighbors=7, contamination=0.1)
    assert_same(*(model.negative_outlier_factor_ for model in models))
    assert_same_call(models, "decision_function" if novelty else "fit_predict", normal(30, 5, seed=1))


@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize(("name", "reach"), [("kneighbors_graph", 3), ("radius_neighbors_graph", 4.5)])
def test_graph_functions_equal_sklearns(name, reach, mode, include_self, ways):
    X, options = normal(40, 6), {"mode": mode, "include_self": include_self}
    expected = getattr(original, name)(X, reach, metric="manhattan", **options)
    for metric in ("manhattan", "nan_manhattan"):
        found = getattr(compat, name)(X, reach, metric=metric, **options)
        assert type(found) is type(expected)
        assert_same(found.toarray(), expected.toarray())
    assert ways() == ["ours", "ours"]


def test_a_subclass_chooses_the_voters_for_a_masked_metric():
    class Shifted(compat.KNeighborsRegressor):
        def kneighbors(self, X, return_distance=True):
            return super().kneighbors(X, 3, return_distance=False)[:, 2:]

    assert Shifted(1, metric="nan_manhattan").fit([[0], [1], [2]], [5, 6, 7]).predict([[0]]) == 7


def test_a_query_with_no_defined_distance_gets_the_shares_of_each_output():
    y = [["a", "x"], ["b", "x"], ["b", "y"], ["b", "x"]]
    model = compat.KNeighborsClassifier(1, metric="nan_manhattan").fit([[0], [1], [2], [3]], y)
    with pytest.warns(UserWarning, match="no defined distance"):
        shares = model.predict_proba([[N], [2]])
    assert [output.tolist() for output in shares] == [[[0.25, 0.75], [0, 1]], [[0.75, 0.25], [0, 1]]]


def test_a_masked_metric_names_a_bad_argument():
    Y, y = normal(8, 3), np.arange(8) % 2

    def fit(kind=compat.NearestNeighbors, **options):
        return kind(**{"metric": "nan_manhattan", **options}).fit(Y, y)

    for call, message in [
        (lambda: fit().kneighbors(n_neighbors=8), "more than the 7 rows"),
        (lambda: fit().kneighbors(abs(Y) * np.inf), "infinity"),
        (lambda: fit().kneighbors_graph(mode="weights"), "mode"),
        (lambda: fit().radius_neighbors(return_distance=False, sort_results=True), "needs return_distance"),
        (lambda: fit(metric_params={"squared": True}), "'nan_manhattan' has no parameter 'squared'"),
        (lambda: fit(compat.KNeighborsClassifier, weights=np.zeros_like).predict(Y), "zero weights"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    with pytest.warns(SyntaxWarning, match="overrules p=1"):
        fit(metric="nan_minkowski", p=1, metric_params={"p": 3})
