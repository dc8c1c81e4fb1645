"""Calls drawn at random give the original's result, warnings, error and changes to the input.

`--hypothesis-profile thorough` draws forty times as many, with every metric.
"""

import warnings
from contextlib import redirect_stdout
from copy import deepcopy
from io import StringIO
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import surprise
from hypothesis import settings
from scipy import sparse

from .samples import OURS, THEIRS, assert_same, dataset

N_CALLS = 2 * settings().max_examples
IS_THOROUGH = N_CALLS > 100
# Each metric compiles kernels of its own.
MORE_METRICS = (
    "sqeuclidean chebyshev correlation canberra braycurtis hamming jaccard l1 l2 cityblock p infinity"
)
METRICS = ["euclidean", "manhattan", "cosine", "minkowski", *MORE_METRICS.split() * IS_THOROUGH]
SETTINGS = [
    {"assume_finite": True},
    {"enable_cython_pairwise_dist": False},
    {"working_memory": 0.002},
    {"transform_output": "pandas"},
    {"skip_parameter_validation": True},
]


def unsorted(X):
    flipped = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr), X.shape)


def stored_twice(X):
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data.repeat(2), X.indices.repeat(2), 2 * X.indptr), X.shape)


def read_only(X):
    X.flags.writeable = False
    return X


DENSE = [
    np.asfortranarray,
    np.ndarray.tolist,
    read_only,
    lambda X: X.repeat(2, axis=1)[:, ::2],
    lambda X: pd.DataFrame(X).add_prefix("x"),
    lambda X: pl.DataFrame(X.astype(float), orient="row"),
    lambda X: np.ma.masked_greater(X, 1),
]
SPARSE = [sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.coo_array, unsorted, stored_twice]


class Draw(Random):
    def usually(self, usual, *others):
        return usual if self.random() < 0.8 else self.choice(others)

    def tables(self, gaps=0.0, may_tie=True):
        """Return rows and queries of one width. Unless they `may_tie`, no two distances are equal."""
        rng, width = np.random.default_rng(self.getrandbits(32)), self.choice([3, 8, 17])
        self.dtype = self.choice(
            [np.float64, np.float32, self.usually(np.float64, np.float16, ">f8", object)]
        )
        if may_tie and not gaps:
            self.dtype = self.usually(self.dtype, np.int64, np.uint8, bool)
        step = self.choice([0, 1, 0.1]) if may_tie else 0
        layout = self.choice([np.array, np.array, self.choice(DENSE), self.usually(np.array, *SPARSE)])

        def table(n_rows):
            X = rng.uniform(self.usually(-1, 0.1), 3, (n_rows, width))
            X = np.round(X) * step if step else X
            X[:, 2:][rng.random((n_rows, width - 2)) < gaps] = np.nan
            if may_tie:
                X[2] = self.usually(X[2], 0, 0, X[3], X[2] * 1e-7, X[2] * 1e200, 1, np.nan, np.inf)
            elif gaps:
                X[:, -1] = self.usually(X[:, -1], np.nan, 1)
            with np.errstate(all="ignore"):
                X = X.astype(self.usually(self.dtype, self.dtype, np.float64))
            is_odd = X.dtype in (np.float16, np.dtype(">f8"), object)
            return X if is_odd else self.usually(layout, np.array, sparse.csr_array)(X)

        self.width, self.n_rows = width, self.randint(12, 40)
        return table(self.n_rows), table(self.randint(4, 9))

    def metric(self, may_tie=True):
        """Return a name and its parameters."""
        names = [name for name in METRICS if may_tie or name not in ("hamming", "jaccard", "canberra")]
        name = self.usually(
            self.choice(names), "nan_euclidean", "nan_euclidean", "seuclidean", "Euclidean", "eu"
        )
        parameters = (
            {"p": self.usually(self.choice([1, 2, 3]), 0.5, 300, None)} if name == "minkowski" else {}
        )
        weights = np.linspace(self.usually(1, 0, -1), 2, self.width)
        return name, parameters | self.usually({}, {"w": weights if IS_THOROUGH else None}, {"squared": True})

    def model(self, name, may_tie, **options):
        """Return a function that makes the estimator from a library's names."""
        metric, parameters = self.metric(may_tie)
        if "p" in parameters and self.random() < 0.8:
            options["p"] = parameters.pop("p")
        options |= {
            "metric": metric,
            "metric_params": parameters or None,
            "n_neighbors": self.usually(self.randint(1, 6), 11, 99),
            "algorithm": self.usually(self.choice(["auto", "brute"]), "kd_tree", "ball_tree"),
            "n_jobs": self.usually(None, 1, 1, 2),
        }
        return self.estimator(name, options, ["kneighbors", "predict_proba", "_kneighbors_reduce_func"])

    def estimator(self, name, options, methods):
        replaced = self.usually(None, "nothing", *methods)

        def make(library):
            base = getattr(library, name)
            if replaced is None:
                return base(**deepcopy(options))

            def reverse(self, *arguments, **keywords):
                found = getattr(base, replaced)(self, *arguments, **keywords)
                return tuple(part[::-1] for part in found) if isinstance(found, tuple) else found[::-1]

            return type("Subclass", (base,), {replaced: reverse})(**deepcopy(options))

        return make


def scipy_call(draw):
    (X, Y), (metric, parameters) = draw.tables(), draw.metric()
    metric = {"nan_euclidean": "mahalanobis", "manhattan": "cityblock", "l2": "euclidean"}.get(metric, metric)
    name, tables = draw.choice([("cdist", (X, Y)), ("cdist", (X, X)), ("pdist", (X,))])
    out = draw.usually(None, np.zeros(draw.n_rows * (draw.n_rows - 1) // 2), np.zeros((draw.n_rows,) * 2))
    return lambda m, out, *tables: getattr(m, name)(*tables, metric, out=out, **parameters), (out, *tables)


def pairwise_call(draw):
    name = draw.choice(["pairwise_distances"] * 2 + ["cosine_similarity", "nan_euclidean_distances"])
    X, Y = draw.tables(gaps=0.3 * (name == "nan_euclidean_distances"))
    if name == "pairwise_distances":
        metric, options = draw.metric()
        options |= {"metric": metric, "n_jobs": draw.usually(None, 2, 1)}
        options |= draw.usually({}, {"ensure_all_finite": False}, {"ensure_all_finite": "yes"})
        if metric == "nan_euclidean":  # With sparse input or `w`, only fastknn has it.
            options.pop("w", None)
            X, Y = (table.toarray() if sparse.issparse(table) else table for table in (X, Y))
    elif name == "cosine_similarity":
        options = {"dense_output": draw.usually(True, False)}
    else:
        options = {"squared": draw.random() < 0.3, "copy": draw.usually(True, False)}
        options["missing_values"] = draw.usually(np.nan, 0, 1)
    return lambda m, *tables: getattr(m, name)(*tables, **options), draw.choice([(X,), (X, X), (X, Y)])


def searched(draw, name, may_tie, **options):
    """Return a function that makes an estimator, with its rows and queries."""
    while True:
        X, Y = draw.tables(may_tie=may_tie)
        make = draw.model(name, may_tie, **options)
        model, is_sparse = make(THEIRS), any(map(sparse.issparse, (X, Y)))
        is_only_ours = model.metric == "nan_euclidean" and (model.metric_params or is_sparse)
        # On sparse queries, scikit-learn's Bray–Curtis differs from run to run.
        if not is_only_ours and not (model.metric == "braycurtis" and is_sparse):
            return make, (X, draw.choice([Y, Y, X if may_tie else Y, None]))


def nearest_call(draw):
    may_tie = draw.random() < 0.5
    make, tables = searched(draw, "NearestNeighbors", may_tie)
    source = draw.usually(None, None, sklearn.neighbors.KDTree)

    def call(m, X, queries):
        model = make(m).fit(X if source is None else source(X, metric="manhattan"))
        distances, indices = model.kneighbors(queries)
        return distances if may_tie else (distances, indices, model.kneighbors_graph(queries))

    return call, tables


def radius_call(draw):
    make, tables = searched(draw, "NearestNeighbors", may_tie=True)
    radius = draw.usually(draw.choice([0.2, 0.5, 1, 3**0.5, 0.1 * 3**0.5, 2, 4, 6]), 0, np.inf, -1)

    def call(m, X, queries):
        distances, indices = make(m).fit(X).radius_neighbors(queries, radius)
        return [
            (near[np.argsort(rows)], np.sort(rows)) for near, rows in zip(distances, indices, strict=True)
        ]

    return call, tables


def prediction_call(draw):
    name = draw.choice(["KNeighborsClassifier", "KNeighborsRegressor", "LocalOutlierFactor"])
    weights = draw.usually(draw.choice(["uniform", "distance"]), None, lambda distances: 1 / (1 + distances))
    options = {"novelty": True} if name == "LocalOutlierFactor" else {"weights": weights}
    make, tables = searched(draw, name, may_tie=False, **options)
    y = np.random.default_rng(0).integers(3, size=draw.usually(draw.n_rows, (draw.n_rows, 2)))
    y = y.astype(draw.usually(int, np.float32, str, object))
    methods = [
        method for method in ("predict", "predict_proba", "score_samples") if hasattr(make(THEIRS), method)
    ]

    def call(m, X, queries):
        model = make(m).fit(X, y)
        return [getattr(model, method)(queries) for method in methods]

    return call, tables


def imputer_call(draw):
    marker, fills_fitted = draw.usually(np.nan, -9, None), draw.random() < 0.5
    tables = draw.tables(gaps=0.3, may_tie=False)
    if marker == -9:
        tables = [np.nan_to_num(X, nan=-9) if type(X) is np.ndarray else X for X in tables]
    options = {
        "missing_values": marker,
        "n_neighbors": draw.choice([1, 3, 99]),
        "weights": draw.usually(draw.choice(["uniform", "distance"]), None, lambda distances: 1 + distances),
        **{flag: draw.random() < 0.5 for flag in ("copy", "add_indicator")},
        # With frames as output, the original cannot keep an empty column.
        "keep_empty_features": draw.random() < 0.5 and "transform_output" not in draw.settings,
    }
    make = draw.estimator("KNNImputer", options, ["_calc_impute"])

    def call(m, X, queries):
        model = make(m)
        first = model.fit_transform(X) if fills_fitted else model.fit(X).n_features_in_
        return first, model.transform(queries)

    return call, tables


def corr_call(draw):
    X = draw.tables(gaps=draw.choice([0, 0.3]))[0]
    frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else np.asarray(X).astype(float))
    frame = draw.usually(
        frame, frame.convert_dtypes(), frame.assign(text="a"), frame.assign(flag=frame[0] > 1)
    )
    method = draw.usually(draw.choice(["pearson", "spearman"]), "kendall", "linear")
    options = {"min_periods": draw.usually(1, None, 0, 9, -1, 2.5), "numeric_only": draw.random() < 0.5}
    return lambda m, frame: m.corr(frame, method, **options), (frame,)


def surprise_call(draw):
    cells = draw.sample(range(15 * 12), 110)
    triples = [(cell // 12, f"item {cell % 12}", draw.randint(2, 10) / 2) for cell in cells]
    trainset = dataset(triples[:80] + draw.usually([], [], triples[:1])).build_full_trainset()
    testset = [*triples[70:], (99, "item 1", 3), (1, "new", 3)]
    similarity = {
        "name": draw.usually(draw.choice(["msd", "cosine", "pearson", "pearson_baseline"]), "MSD", "jaccard"),
        "user_based": draw.random() < 0.5,
        "min_support": draw.usually(1, 3, 2.5),
        "shrinkage": draw.usually(100, 0.5, 7),
    }
    options = {"k": draw.usually(40, 3, 0), "min_k": draw.usually(1, 3), "sim_options": similarity}
    options["bsl_options"] = draw.usually({}, {"method": "sgd"}, {"n_epochs": 2, "reg_u": 1}, {"reg_i": -0.5})
    name = draw.choice(["KNNBasic", "KNNWithMeans", "KNNWithZScore", "KNNBaseline"])
    make = draw.estimator(name, options, ["compute_similarities", "compute_baselines"])
    edited = draw.usually(None, "means", "sigmas", "bu", "sim")

    def call(m):
        with redirect_stdout(StringIO()) as printed:
            model = make(m).fit(trainset)
        if edited and getattr(model, edited, None) is not None:
            getattr(model, edited)[::2] *= 2
        predictions = [*model.test(testset), *(model.predict(*triple) for triple in testset[-9:])]
        assert {type(prediction) for prediction in predictions} == {surprise.Prediction}
        details = [repr((*prediction[:3], prediction.details)) for prediction in predictions]
        return np.array([prediction.est for prediction in predictions]), details, printed.getvalue()

    return call, ()


def outcome(call, library, inputs, configuration):
    """Return the result or the type of the error, the input afterwards, and the kinds of warning."""
    inputs = deepcopy(inputs)
    with warnings.catch_warnings(record=True) as caught, sklearn.config_context(**configuration):
        warnings.simplefilter("always")
        try:
            result = call(library, *inputs)
        except Exception as error:
            return type(error).__name__
    values = [table.toarray() if sparse.issparse(table) else table for table in inputs]
    return result, values, sorted({str(warning.message)[:40] for warning in caught})


def tolerance_of(draw, draw_call):
    """SciPy and pandas work in float64, whatever they are given."""
    is_single = draw.dtype is np.float32 and draw_call not in (scipy_call, corr_call)
    return 1e-4 if is_single else 1e-9


@pytest.mark.parametrize(
    "draw_call",
    [
        scipy_call,
        pairwise_call,
        nearest_call,
        radius_call,
        prediction_call,
        imputer_call,
        corr_call,
        surprise_call,
    ],
)
def test_a_drawn_call_does_what_the_original_does(draw_call, no_thresholds, ways):
    n_on_kernels, failures = 0, []
    for seed in range(N_CALLS):
        draw = Draw(seed)
        draw.settings, draw.dtype = draw.usually({}, *SETTINGS), np.float64
        call, inputs = draw_call(draw)
        ours, theirs = (outcome(call, library, inputs, draw.settings) for library in (OURS, THEIRS))
        taken = ways()
        n_on_kernels += "ours" in taken
        try:
            tolerance = tolerance_of(draw, draw_call) if "ours" in taken else 0
            assert_same(ours, theirs, tolerance, zero=tolerance**0.5)
        except AssertionError as error:
            failures.append(f"seed {seed}: {error}")
    assert not failures
    assert n_on_kernels > N_CALLS / 5
