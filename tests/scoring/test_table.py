import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

from fastknn import Table

from .samples import assert_same


@pytest.fixture
def table():
    return Table(item=["Up", "Cars", "Coco"], rank=[1, 2, 3], score=[1.5, 0.25, 0.0])


def test_columns_rows_and_slices(table):
    assert len(table) == 3
    assert table.item.dtype == object
    assert table["rank"] is table.rank is table.columns["rank"]
    assert table[-1] == {"item": "Coco", "rank": 3, "score": 0.0}
    assert table[table.score > 0].item.tolist() == ["Up", "Cars"]
    with pytest.raises(AttributeError, match="item, rank, score"):
        _ = table.user


def test_repr_aligns_columns(table):
    assert repr(table).splitlines() == [
        "item  rank   score",
        "Up       1  1.5000",
        "Cars     2  0.2500",
        "Coco     3  0.0000",
    ]


def test_repr_of_a_long_table_is_short_and_escapes_control_codes():
    text = repr(Table(item=["\x1b[2J"] * 5000))
    assert len(text.splitlines()) < 25
    assert "5,000 rows" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("rows", [3, 0])
def test_frames(table, rows):
    table = table[:rows]
    expected = {name: column.tolist() for name, column in table.columns.items()}
    assert table.to_pandas().to_dict("list") == expected
    assert table.to_polars().to_dict(as_series=False) == expected
    assert str(table.to_polars().schema["item"]) == "String"


def test_concatenate_and_pickle(table):
    assert_same(Table.concatenate(iter([table[:1], table[:0], table[1:]])), table)
    assert_same(pickle.loads(pickle.dumps(table)), table)


def test_mismatches_are_refused(table):
    with pytest.raises(ValueError, match="one length"):
        Table(a=[1], b=[1, 2])
    with pytest.raises(ValueError, match="1-D"):
        Table(a=np.zeros((2, 2)))
    with pytest.raises(ValueError, match="same columns"):
        Table.concatenate([table, Table(a=[1])])


def test_a_notebook_shows_a_table_whose_labels_stay_text():
    html = Table(item=["<b>&", *"abcdefghijklmnopqrstuvwxy"], score=np.arange(26) / 4)._repr_html_()
    rows = [[cell.text for cell in row] for row in ElementTree.fromstring(f"<div>{html}</div>").iter("tr")]
    assert (rows[:2], rows[11], len(rows)) == ([["item", "score"], ["<b>&", "0.0000"]], ["...", "..."], 22)
    assert "26 rows" in html
