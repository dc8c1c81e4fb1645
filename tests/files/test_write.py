import csv
import io

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import fastknn as fk
from fastknn.io.write import write_csv, write_parquet
from fastknn.runtime import tuning, whole_or_absent

FORMULAS = ["=SUM(A1)", "+1+1", "-2+3", "@x", " =1", "\t1", "＝1", "'=1"]
HARMLESS = ["007", "NA", "'Til", "-5", 'say "hi", twice', "a\nb", "é=1"]
TABLE = fk.Table(item=FORMULAS + HARMLESS, score=np.linspace(-1, 1, 15) / 3)
BLOCKS = [TABLE[:0], TABLE[:5], TABLE[5:]]


def test_csv_defuses_formulas_and_keeps_every_digit():
    file = io.BytesIO()
    with pytest.warns(UserWarning, match="8 ids"):
        assert write_csv(BLOCKS, file) == 15
    header, *rows = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    assert header == ["item", "score"]
    assert [item for item, _ in rows] == [f"'{formula}" for formula in FORMULAS] + HARMLESS
    assert [float(score) for _, score in rows] == TABLE.score.tolist()


@pytest.mark.parametrize(("long_id", "dtype"), [(2**60 + 1, np.int64), (2**63 + 1, np.uint64)])
def test_pandas_reads_long_reasons_beside_a_null_exactly(long_id, dtype):
    file, reasons = io.BytesIO(), np.array([long_id, None], object)
    write_parquet([fk.Table(item=np.array([1, 2], dtype), title=["a", "b"], because=reasons)], file)
    assert pd.read_parquet(file).to_dict("list") == {
        "item": [1, 2],
        "title": ["a", "b"],
        "because": [long_id, None],
    }


@pytest.mark.parametrize("group", [1, 4, 100])
def test_parquet_keeps_labels_as_they_are(tmp_path, monkeypatch, group):
    monkeypatch.setattr(tuning, "PARQUET_GROUP_ROWS", group)
    with whole_or_absent(tmp_path / "out") as file:
        assert write_parquet(BLOCKS, file) == 15
    assert pq.read_table(tmp_path / "out").to_pydict() == {
        "item": FORMULAS + HARMLESS,
        "score": list(TABLE.score),
    }


@pytest.mark.parametrize("writer", [write_csv, write_parquet])
def test_each_block_is_written_before_the_next_is_made(writer, monkeypatch):
    monkeypatch.setattr(tuning, "PARQUET_GROUP_ROWS", 1)
    file, sizes = io.BytesIO(), []

    def blocks():
        for _ in range(3):
            yield TABLE[len(FORMULAS) :]
            sizes.append(file.tell())

    writer(blocks(), file)
    assert 0 < sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize("writer", [write_csv, write_parquet])
def test_an_interruption_leaves_the_earlier_file(tmp_path, writer):
    def blocks():
        yield TABLE
        raise KeyboardInterrupt

    path = tmp_path / "out"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), whole_or_absent(path) as file:
        writer(blocks(), file)
    assert [(found, found.read_text()) for found in tmp_path.iterdir()] == [(path, "earlier")]


def test_replacing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with whole_or_absent(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)
