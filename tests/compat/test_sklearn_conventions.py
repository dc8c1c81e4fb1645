import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import impute, neighbors
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fastknn import reference
from fastknn.compat import sklearn as compat
from fastknn.compat.sklearn.base import KNOWN_PARAMETERS

from .samples import assert_same, normal

SEARCHERS = [
    compat.NearestNeighbors,
    compat.KNeighborsTransformer,
    compat.KNeighborsClassifier,
    compat.KNeighborsRegressor,
]
# The checks provoke these on purpose.
pytestmark = [
    pytest.mark.filterwarnings(
        "ignore:Can't check dok",
        "ignore:.*have no defined distance",
        "ignore:X .* feature names",
        "ignore:Duplicate values",
    ),
    pytest.mark.usefixtures("no_thresholds"),
]
ESTIMATORS = [
    compat.NearestNeighbors(),
    compat.KNeighborsTransformer(metric="nan_manhattan"),
    compat.KNeighborsClassifier(metric="nan_manhattan"),
    compat.KNeighborsRegressor(),
    compat.LocalOutlierFactor(n_neighbors=5),
    compat.KNNImputer(add_indicator=True, weights="distance"),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_estimator_checks(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("kind", [*SEARCHERS, compat.KNNImputer])
def test_feature_name_checks(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())
    if hasattr(kind, "transform"):
        estimator_checks.check_transformer_get_feature_names_out(kind.__name__, kind())
        estimator_checks.check_transformer_get_feature_names_out_pandas(kind.__name__, kind())
        estimator_checks.check_get_feature_names_out_error(kind.__name__, kind())
        estimator_checks.check_set_output_transform_pandas(kind.__name__, kind())
        estimator_checks.check_global_output_transform_pandas(kind.__name__, kind())


def test_each_parameter_of_this_scikit_learn_is_known():
    assert {name for estimator in ESTIMATORS for name in estimator.get_params()} == KNOWN_PARAMETERS


def groups_with_gaps():
    classes = np.arange(90) % 3
    return normal(90, 12, gaps=0.15) + 6 * np.eye(3)[classes].repeat(4, axis=1), classes


def test_a_grid_search_over_a_pipeline_scores_as_sklearns_does():
    X, y = normal(90, 6, gaps=0.15), np.arange(90) % 3
    grid = {"knnimputer__n_neighbors": [2, 5], "kneighborsclassifier__weights": ["uniform", "distance"]}
    ours = GridSearchCV(make_pipeline(compat.KNNImputer(), compat.KNeighborsClassifier()), grid, cv=3)
    theirs = GridSearchCV(make_pipeline(impute.KNNImputer(), neighbors.KNeighborsClassifier()), grid, cv=3)
    assert_same(*(search.fit(X, y).cv_results_["mean_test_score"] for search in (ours, theirs)))
    assert_same(ours.predict_proba(X + 0.1), theirs.predict_proba(X + 0.1))


def test_clone_pickle_and_set_output():
    X, y = groups_with_gaps()
    frame = pd.DataFrame(X).add_prefix("film ")
    pipeline = make_pipeline(
        compat.KNNImputer(add_indicator=True), compat.KNeighborsRegressor(metric="cosine")
    )
    expected = pipeline.fit(X, y).predict(X)
    assert_same(pickle.loads(pickle.dumps(pipeline)).predict(X), expected)
    with sklearn.config_context(transform_output="pandas"):
        twin = clone(pipeline).fit(frame, y)
        assert_same(twin.predict(frame), expected)
    assert twin[-1].feature_names_in_[[0, -1]].tolist() == ["film 0", "missingindicator_film 11"]


@pytest.mark.parametrize("metric", ["nan_euclidean", "nan_manhattan"])
def test_the_transformer_feeds_dbscan(metric):
    X, classes = groups_with_gaps()
    distances = reference.pairwise_distances(X, metric=metric.removeprefix("nan_"))
    dbscan = DBSCAN(eps=np.quantile(distances, 0.15), metric="precomputed")
    found = make_pipeline(compat.KNeighborsTransformer(n_neighbors=40, metric=metric), dbscan).fit_predict(X)
    assert_same(found, clone(dbscan).fit_predict(distances))
    assert adjusted_rand_score(classes, found) > 0.9


def test_the_transformer_feeds_tsne():
    X, classes = groups_with_gaps()
    tsne = TSNE(metric="precomputed", init="random", perplexity=8, max_iter=300, random_state=0)
    graph = compat.KNeighborsTransformer(n_neighbors=26, metric="nan_euclidean")
    embedding = make_pipeline(graph, tsne).fit_transform(X)
    assert neighbors.KNeighborsClassifier().fit(embedding, classes).score(None, classes) > 0.95
