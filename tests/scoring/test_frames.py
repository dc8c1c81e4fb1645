"""Frames and matrices as people really hold them give the ratings that they mean, or an error."""

from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fastknn as fk
from fastknn.ratings.ratings import as_ratings

from .samples import N, assert_same, sample

X = sample(fill=0.3)
USERS, ITEMS = np.nonzero(~np.isnan(X))
LONG = pd.DataFrame({"userId": USERS + 100, "movieId": ITEMS + 500, "rating": X[USERS, ITEMS]})
WIDE = LONG.pivot(index="userId", columns="movieId", values="rating")


def triples(ratings):
    ratings = as_ratings(ratings)
    cells = ratings.matrix.tocoo()
    labels = ratings.users[cells.row].astype(str), ratings.items[cells.col].astype(str)
    return sorted(zip(*labels, cells.data, strict=True))


STARS = triples(fk.Ratings.from_frame(LONG))
ONES = [(user, item, 1) for user, item, _ in STARS]


@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        LONG.assign(timestamp=10**9, title="x").iloc[:, ::-1],
        LONG.set_axis(["Customer ID", "product_id", "Stars"], axis=1),
        LONG.set_axis(["user", "wine", "rating"], axis=1),
        LONG.set_axis(["user", "game", "hours"], axis=1).reset_index(),
        LONG.set_axis(list("abc"), axis=1),
        pl.from_pandas(LONG).pivot("userId", index="movieId"),
        pl.from_pandas(LONG).rename({"userId": "no"}).pivot("movieId", index="no"),
        LONG.set_index(["userId", "movieId"]),
        LONG.set_index(["userId", "movieId"]).rating.rename(None),
        LONG.set_index(["userId", "movieId"]).rating,
        pl.from_pandas(LONG),
        pa.table(LONG),
        WIDE,
        WIDE.reset_index(),
        pl.from_pandas(LONG).pivot("movieId", index="userId"),
        pl.from_pandas(LONG)
        .cast({"userId": str})
        .rename({"userId": "taster"})
        .pivot("movieId", index="taster"),
        pl.from_pandas(LONG).pivot("movieId", index="userId").to_arrow(),
        WIDE.fillna(0).astype(pd.SparseDtype(float, 0)),
        WIDE.astype(pd.SparseDtype(float)),
        fk.Ratings.from_matrix(WIDE.fillna(0), na_values=0),
        fk.Ratings.from_matrix(WIDE.fillna(-1), na_values=[-1, 99]),
    ],
)
def test_stars_in_any_shape(frame):
    assert triples(frame) == STARS


@pytest.mark.parametrize(
    "frame",
    [
        LONG[["userId", "movieId"]],
        LONG[["userId", "movieId"]].assign(transactionid=7, timestamp=10**9),
        WIDE.notna(),
        WIDE.notna().astype("boolean"),
        WIDE.notna().astype(pd.SparseDtype(bool)),
        pl.from_pandas(WIDE.notna().rename(columns=str).reset_index()),
        fk.Ratings.from_matrix(WIDE.notna().to_numpy(), WIDE.index, WIDE.columns),
        fk.Ratings.from_matrix(WIDE.notna().to_numpy().tolist(), WIDE.index, WIDE.columns),
        fk.Ratings.from_matrix(pd.crosstab(LONG.userId, LONG.movieId), na_values=0),
    ],
)
@pytest.mark.filterwarnings("ignore:.*rating of 1")
def test_clicks_in_any_shape(frame):
    assert triples(frame) == ONES


def test_every_model_takes_a_long_frame():
    ratings = fk.Ratings.from_frame(LONG)
    model = fk.Recommender().fit(LONG)
    assert_same(model.recommend(), fk.Recommender().fit(ratings).recommend())
    assert_same(model.recommend_for(LONG), model.recommend_for(ratings))
    assert_same(fk.similar_items(LONG), fk.similar_items(ratings))
    assert_same(fk.evaluate(LONG, model, folds=2), fk.evaluate(ratings, model, folds=2))


def test_films_may_have_the_names_of_roles():
    wide = WIDE.rename(columns=str).rename(columns={"501": "Game", "502": "Reader"})
    assert as_ratings(wide).shape == WIDE.shape


@pytest.mark.parametrize(
    ("items", "labels"),
    [
        ([7, "A", 7.0], ["7", "A"]),
        ([b"a", b"\xff", b"a"], ["a", "ff"]),
        (pd.array([2**60 + 1, None, 2**60], "Int64"), [2**60, 2**60 + 1]),
        (["7", "NULL", "8"], ["7", "8"]),
    ],
)
@pytest.mark.filterwarnings("ignore:Left out")
def test_labels_of_any_type(items, labels):
    assert as_ratings(pd.DataFrame({"user": [1, 2, 3], "item": items})).items.tolist() == labels


def test_arrow_views_and_columns_of_lists():
    names = pa.array(["Ana", "Eli"], pa.string_view())
    table = pa.table({"Name": names, "Up": [4, 5], "Cars": [3, None], "tags": [["a"], ["b", "c"]]})
    with pytest.warns(UserWarning, match="left out: 'tags'"):
        assert triples(table) == [("Ana", "Cars", 3), ("Ana", "Up", 4), ("Eli", "Up", 5)]


def test_a_huge_sparse_frame_stays_sparse():
    matrix = sparse.csr_array(([4.0], ([7], [3])), (10**6, 400))
    assert triples(pd.DataFrame.sparse.from_spmatrix(matrix)) == [("7", "3", 4)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WIDE.fillna(0), "na_values=0"),
        (WIDE.fillna(0).to_numpy(), "na_values=0"),
        (np.nan_to_num(sample(fill=0.7)), "na_values=0"),
        (pd.crosstab(LONG.userId, LONG.movieId).replace({2: N}), "na_values=0"),
        (WIDE.fillna(0).stack().rename("rating").reset_index(), "na_values=0.*from_frame"),
        (LONG.to_numpy(), "from_triples"),
        (LONG.assign(rating=LONG.rating.replace(1, 99)), "na_values=99"),
        (WIDE.fillna(99).to_numpy(), "na_values=99"),
        (pd.concat([LONG, LONG.assign(rating=1)]), "duplicates=.* to Ratings.from_frame"),
        (LONG.set_axis(list("abc"), axis=1).sample(frac=1, random_state=0), "from_frame"),
        (LONG.set_axis(["user", "item", "a"], axis=1).assign(b=2), "holds the ratings"),
        (LONG.set_axis(["user", "a", "b"], axis=1), "holds the items"),
        (np.nan_to_num(X, nan=3), "nothing to recommend"),
    ],
)
def test_what_is_unclear_is_an_error(table, message):
    with pytest.raises(ValueError, match=message):
        fk.Recommender().fit(table).recommend()


def test_the_remedies_work():
    assert len(fk.Ratings.from_matrix(WIDE.fillna(0), na_values="")) == WIDE.size
    wide = pl.from_pandas(LONG).rename({"userId": "no"}).pivot("movieId", index="no")
    with pytest.raises(ValueError, match="users='no'"):
        fk.Ratings.from_matrix(wide)
    assert triples(fk.Ratings.from_matrix(wide, users="no")) == STARS
    with pytest.raises(ValueError, match="from_frame"):
        fk.Ratings.from_matrix(LONG)


@pytest.mark.parametrize(
    "convert", [lambda table: table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_a_null_in_a_dictionary_column_is_missing(convert):
    gappy, full = pa.array([4, None, 2]).dictionary_encode(), pa.array([1, 2, 3])
    table = convert(pa.table({"userId": full, "movieId": full, "rating": gappy}))
    assert triples(table) == [("1", "1", 4), ("3", "3", 2)]
    with pytest.warns(UserWarning, match="1 row with no user or item; the first is position 1"):
        assert len(as_ratings(convert(pa.table({"userId": gappy, "movieId": full, "rating": full})))) == 2
    wide = convert(pa.table({"a": gappy, "b": full}))
    assert len(as_ratings(wide)) == 5
    assert np.asarray(fk.impute(wide, metric="euclidean")["a"]).tolist() == [4, 3, 2]


@pytest.mark.parametrize("library", [pd.DataFrame, pa.table, pl.DataFrame])
def test_uuids_and_decimals_are_labels(library):
    users, items = [UUID(int=1), UUID(int=1), UUID(int=2)], [Decimal(7), Decimal(8), Decimal(7)]
    ids = pa.array([user.bytes for user in users], pa.uuid()) if library is pa.table else users
    ratings = fk.Ratings.from_frame(library({"userId": ids, "movieId": items, "rating": items}))
    assert (ratings.users.tolist(), ratings.items.tolist()) == ([str(users[0]), str(users[2])], [7, 8])
    assert fk.Recommender().fit(ratings).recommend(users[2], candidates=items).item.tolist() == [8]
    assert fk.Ratings.from_triples([Decimal("1.5"), Decimal("2.0")], [1, 1], [1, 1]).users.tolist() == [
        "1.5",
        "2.0",
    ]


def test_an_array_whose_gaps_are_zeros_is_refused_as_a_frame_is():
    with pytest.raises(ValueError, match="na_values=0"):
        fk.Ratings.from_matrix(WIDE.fillna(0).to_numpy())
