import numpy as np
import pandas as pd
import pytest

from fastknn.compat.pandas import corr

from .samples import normal

pytestmark = pytest.mark.usefixtures("on_kernels")


def assert_like_pandas(frame, **options):
    before = frame.copy()
    ours, theirs = corr(frame, **options), frame.corr(**options)
    pd.testing.assert_frame_equal(ours, theirs, rtol=0, atol=1e-10)
    pd.testing.assert_frame_equal(frame, before)
    assert ours.attrs == theirs.attrs


@pytest.mark.parametrize("min_periods", [None, 0, 1, 2, 9, 1000])
def test_equals_pandas(min_periods):
    frame = pd.DataFrame(normal(30, 20, gaps=0.45))
    frame[3], frame[4], frame[5] = np.nan, 2.7, frame[6] * -2
    frame.iloc[0, 7], frame.iloc[1, 8] = np.inf, -np.inf
    assert_like_pandas(frame, min_periods=min_periods)


@pytest.mark.parametrize(
    "columns",
    [
        pd.Index(["b", "a", "c", "a"], name="film"),
        pd.MultiIndex.from_product([["x", "y"], [2, 1]], names=["outer", "inner"]),
        pd.date_range("2020-01-01", periods=4),
    ],
)
def test_labels_survive(columns):
    frame = pd.DataFrame(normal(9, 4, gaps=0.1), columns=columns)
    frame.attrs["unit"] = "stars"
    assert_like_pandas(frame)


def test_mixed_dtypes():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None, 3, 7, 2], "Int64"),
            "single": np.float32([0.1, 0.7, 0.3, 0.9, 0.2]),
            "flag": [True, False, True, True, False],
        }
    )
    assert_like_pandas(frame)
    assert_like_pandas(frame[["single"]])
    frame = frame.assign(text=list("abcde"), span=pd.to_timedelta(range(5)), kind=pd.Categorical(range(5)))
    assert_like_pandas(frame, numeric_only=True)


@pytest.mark.parametrize("shape", [(1, 2), (70_000, 3)])
def test_edge_shapes(shape):
    assert_like_pandas(pd.DataFrame(normal(*shape)))


def test_a_subclass_gives_its_own_kind():
    class Table(pd.DataFrame):
        _constructor = property(lambda self: Table)

    assert type(corr(Table(normal(9, 3)))) is Table


@pytest.mark.parametrize("min_periods", [0, 14])
@pytest.mark.parametrize("gaps", [0, 0.35])
def test_spearman(gaps, min_periods):
    frame = pd.DataFrame(normal(30, 20, gaps))
    frame[[0, 1, 2]], frame[3] = frame[[0, 1, 2]].round(), 2.7
    frame[4] = np.nan if gaps else frame[5]
    assert_like_pandas(frame, method="spearman", min_periods=min_periods)
