"""Random tables and options. `pytest --hypothesis-profile=thorough` tries many more."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fastknn as fk
from fastknn.runtime.tuning import forced

from .combinations import over
from .helpers import (
    ENGINES,
    SHORT_LIST,
    N,
    assert_same,
    check_both,
    check_lists,
    metrics,
    stars,
    takes,
    to_sparse,
)


@st.composite
def tables(draw, dtype):
    """Draw X and Y of one width, each with its own kind of values."""
    columns = draw(st.integers(1, 20))
    bits = np.finfo(dtype).bits
    # Half the range, so that a difference never overflows on its own.
    huge = float(np.finfo(dtype).max / 2)
    kinds = st.sampled_from(
        [
            st.integers(0, 5).map(float),
            st.integers(-20, 20).map(lambda value: value / 2),
            st.floats(-10, 10, width=bits, allow_subnormal=False),
            st.floats(-huge, huge, width=bits, allow_subnormal=False),
        ]
    )

    def table(most_rows):
        values = draw(kinds)
        shape = (draw(st.integers(1, most_rows)), columns)
        return draw(arrays(dtype, shape, elements=values | st.just(N), fill=values | st.just(N)))

    return table(8), table(SHORT_LIST)


@st.composite
def options_for(draw, metric):
    chosen = {**metric, "missing": "skip", "min_overlap": draw(st.integers(1, 3))}
    if takes({**chosen, "shrinkage": 1}) and draw(st.booleans()):
        return {**chosen, "shrinkage": draw(st.floats(0.125, 100)), "prior": draw(st.floats(0.125, 10))}
    return {**chosen, "rescale": draw(st.booleans())}


@over("engine", "dtype", metrics=["euclidean", "pearson"], main=["euclidean"])
@given(data=st.data(), k=st.integers(1, 12), sparse=st.booleans())
def test_search_agrees_with_the_oracle(engine, metric, dtype, data, k, sparse):
    options, drawn = data.draw(options_for(metric)), data.draw(tables(dtype))
    X, Y = map(to_sparse, drawn) if sparse else drawn
    check_lists(X, Y, k=k, **options)
    distances = check_both(Y, k=k, **options)
    assert_same(distances, distances.T)


@over("engine", "dtype", metrics=["euclidean", "cosine"], main=[], others="scatter")
@given(data=st.data(), min_overlap=st.integers(0, 2))
def test_missing_as_zero_agrees_with_the_oracle(engine, metric, dtype, data, min_overlap):
    check_lists(*map(to_sparse, data.draw(tables(dtype))), missing="zero", min_overlap=min_overlap, **metric)


@metrics()
@given(drawn=tables(np.float64), data=st.data(), min_overlap=st.integers(0, 1))
def test_every_metric_agrees_with_the_oracle(metric, drawn, data, min_overlap):
    X, Y = drawn
    # An empty query and one off the grid keep every example on the kernels that other tests have compiled.
    X = np.vstack([X, np.outer([N, 0.1], np.ones(X.shape[1]))])
    with forced(strategy="dense"):
        check_lists(X, Y, **data.draw(options_for(metric)))
    with forced(strategy="scatter"):
        check_lists(X, to_sparse(Y), missing="zero", min_overlap=min_overlap, **metric)


@given(
    shape=st.tuples(st.integers(1, 140), st.integers(1, 140)),
    gaps=st.sampled_from([0, 0.3, 0.9]),
    metric=st.sampled_from(["euclidean", "pearson"]),
    k=st.integers(1, SHORT_LIST),
    n_jobs=st.integers(1, 4),
)
def test_engines_agree_on_stars_of_any_shape(shape, gaps, metric, k, n_jobs):
    X = stars(*shape, gaps=gaps, step=0.5)
    expected = fk.kneighbors(X, k=k, metric=metric, missing="skip")
    for engine in ENGINES:
        with forced(strategy=engine, task_cycles=1):
            assert_same(fk.kneighbors(X, k=k, metric=metric, missing="skip", n_jobs=n_jobs), expected)
