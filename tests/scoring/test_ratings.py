import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fastknn import Ratings
from fastknn.ratings.labels import Lookup, as_labels
from fastknn.ratings.ratings import RatedTwiceError
from fastknn.reference.distances import as_dense

from .samples import N

LONG = {"userId": ["bo", "al", "bo", "cy"], "movieId": [30, 4, 4, 30], "rating": [0, 2.5, 5, None]}


def contents(ratings):
    cells = np.nan_to_num(as_dense(ratings.matrix), nan=-99)
    return ratings.users.tolist(), ratings.items.tolist(), cells.tolist()


@pytest.mark.parametrize(
    "build",
    [
        lambda: Ratings.from_triples(*LONG.values()),
        lambda: Ratings.from_triples(*(column[::-1] for column in LONG.values())),
        lambda: Ratings.from_triples(np.array(LONG["userId"]), np.array([30.0, 4, 4, 30]), [0, 2.5, 5, N]),
        lambda: Ratings.from_frame(pd.DataFrame(LONG)),
        lambda: Ratings.from_frame(pd.DataFrame(LONG).convert_dtypes()),
        lambda: Ratings.from_frame(pd.DataFrame(LONG).astype({"userId": "category", "movieId": "category"})),
        lambda: Ratings.from_frame(pl.DataFrame(LONG, strict=False)),
        lambda: Ratings.from_codes(
            ["cy", "?", "bo", "al", "bo"], [30, 4], [2, 3, 4, 0], [0, 1, 1, 0], LONG["rating"]
        ),
        lambda: Ratings.from_matrix([[2.5, N], [5, 0], [N, N]], ["al", "bo", "cy"], [4, 30]),
        lambda: Ratings.from_matrix(pd.DataFrame({4: [2.5, 5, N], 30: [N, 0, N]}, index=["al", "bo", "cy"])),
        lambda: pickle.loads(pickle.dumps(Ratings.from_triples(*LONG.values()))),
    ],
)
def test_every_source_gives_the_same_ratings(build):
    ratings = build()
    assert contents(ratings) == (["al", "bo", "cy"], [4, 30], [[2.5, -99], [5, 0], [-99, -99]])
    assert len(ratings) == 3
    assert repr(ratings) == "<Ratings: 3 users, 2 items, 3 ratings from 0 to 5>"


def test_a_matrix_keeps_its_order_and_is_copied():
    X = sparse.csr_array([[1.0, 2.0]])
    ratings = Ratings.from_matrix(X, items=["z", "a"])
    X.data[:] = 7
    assert contents(ratings) == ([0], ["z", "a"], [[1, 2]])
    ratings.matrix.data[:] = 7
    assert ratings.matrix.data.tolist() == [1, 2]


def test_a_frame_without_ratings_is_all_ones():
    assert Ratings.from_frame(pd.DataFrame(LONG), rating=None).matrix.data.tolist() == [1] * 4


@pytest.mark.parametrize(
    "labels", [[-(2**63), 0, 2**63 - 1], [1, 2**64 - 1], ["", "007", "7", "NA", "x\0", "é"]]
)
def test_labels_come_back_as_given(labels):
    assert Ratings.from_triples(labels[::-1], [0] * len(labels), [1] * len(labels)).users.tolist() == labels


@pytest.mark.parametrize("spacing", [1, 3, 10**15])
def test_integer_lookups_agree_with_a_dict(spacing):
    rng = np.random.default_rng(0)
    known = rng.permutation(np.arange(-20, 20)) * spacing
    asked = np.append(rng.integers(-30, 30, 200) * spacing + rng.integers(0, 2, 200), [-(2**63), 2**63 - 1])
    positions = {label: position for position, label in enumerate(known.tolist())}
    found = Lookup(known, "user").find(as_labels(asked, "users"))
    assert found.tolist() == [positions.get(label, -1) for label in asked.tolist()]


def test_a_pair_rated_twice():
    triples = ["b", "a", "b", "a", "b"], ["x"] * 5, [1, 4, 1, 4, 4]
    with pytest.raises(RatedTwiceError, match=r"'b'.*'x' twice, as 1 and 4.*duplicates") as caught:
        Ratings.from_triples(*triples)
    assert pickle.loads(pickle.dumps(caught.value)).positions == (2, 4)
    assert Ratings.from_triples(*triples, duplicates="last").matrix.data.tolist() == [4, 4]
    assert Ratings.from_triples(*triples, duplicates="mean").matrix.data.tolist() == [4, 2]
    assert Ratings.from_triples(*(column[:4] for column in triples)).matrix.data.tolist() == [4, 1]


def test_the_mean_of_repeats_does_not_depend_on_their_order():
    orders = [0.1, 0.2, 0.3], [0.3, 0.2, 0.1], [0.2, 0.3, 0.1]
    assert (
        len({Ratings.from_triples([0] * 3, [0] * 3, v, duplicates="mean").matrix[0, 0] for v in orders}) == 1
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Ratings.from_triples([1, "a"], [1, 2], [1, 2]), "users must be all integers or all text"),
        (lambda: Ratings.from_triples([1, 2], ["a", None], [1, 2]), "items .* none missing"),
        (lambda: Ratings.from_triples([1, N], [1, 2], [1, 2]), r"users\[1\] is nan"),
        (lambda: Ratings.from_triples([1.5], [1], [1]), "integers or text"),
        (lambda: Ratings.from_triples([2**70], [1], [1]), "as text"),
        (lambda: Ratings.from_triples([1, 2], [1], [1, 2]), "one length"),
        (lambda: Ratings.from_triples([1], [1], ["5"]), "values holds text"),
        (lambda: Ratings.from_triples([1], [1], [np.inf]), "infinite"),
        (lambda: Ratings.from_triples([1], [1], [1], duplicates="first"), "duplicates must be"),
        (lambda: Ratings.from_codes(["a"], ["x"], [1], [0], [1]), "user_codes"),
        (lambda: Ratings.from_codes(["a"], ["x"], [0], [-1], [1]), "item_codes"),
        (lambda: Ratings.from_frame(pd.DataFrame(LONG), item="film"), "no column 'film'.*movieId"),
        (lambda: Ratings.from_matrix([[1, np.inf]]), "infinite"),
        (lambda: Ratings.from_matrix([[1, 2]], items=["a"]), "2 items, but 1"),
        (lambda: Ratings.from_matrix([[1], [2]], users=["Chris", "Chris"]), "repeated: 'Chris'"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_ratings_and_tables_do_not_load_numba():
    code = "import sys, fastknn as fk; fk.Table(), fk.Ratings.from_matrix([[1]]); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
