import numpy as np
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.scoring.similar import similar_blocks

from .samples import F, assert_same, sample


@pytest.mark.parametrize(("function", "by"), [(fk.similar_users, "user"), (fk.similar_items, "item")])
@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({}, {"metric": "pearson", "shrinkage": 50}),
        ({"metric": "cosine"}, {"metric": "cosine", "missing": "zero", "min_overlap": 1}),
        ({"metric": "manhattan", "rescale": False}, {"metric": "manhattan", "rescale": False}),
    ],
)
def test_lists_and_defaults_agree_with_the_oracle(function, by, given, meant):
    X = sample(fill=0.25)
    expected = reference.kneighbors(X if by == "user" else X.T, k=10, **meant)
    rows, slots = np.nonzero(expected.indices >= 0)
    table = function(fk.Ratings.from_matrix(X, np.arange(30) + 100, np.arange(24) + 100), **given)
    assert list(table.columns) == [by, "rank", "neighbor", "distance", "overlap"]
    np.testing.assert_array_equal(table[by], rows + 100)
    np.testing.assert_array_equal(table.rank, slots + 1)
    np.testing.assert_array_equal(table.neighbor, expected.indices[rows, slots] + 100)
    np.testing.assert_allclose(table.distance, expected.distances[rows, slots], atol=1e-10)
    np.testing.assert_array_equal(table.overlap, expected.overlap[rows, slots])


def test_some_labels_and_blocks_are_parts_of_the_whole():
    X = sample(stars=False)
    whole = fk.similar_users(X, k=4)
    assert_same(fk.Table.concatenate(similar_blocks(X, by="user", k=4, block_rows=30)), whole)
    assert_same(
        fk.similar_users(X, [9, 2], k=4), fk.Table.concatenate(whole[whole.user == u] for u in (9, 2))
    )
    assert_same(fk.similar_users(X, [], k=4), whole[:0])


def test_a_duplicate_is_a_neighbour_but_the_row_itself_is_not():
    table = fk.similar_users(F, [0, 1], k=10**9, metric="manhattan", shrinkage=0)
    assert table.neighbor.tolist() == [1, 2, 3, 0, 2, 3]


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="no item 7"):
        fk.similar_items(F, [0, 7])
    with pytest.raises(ValueError, match="cosine"):
        fk.similar_items(np.ones((3, 3)))
