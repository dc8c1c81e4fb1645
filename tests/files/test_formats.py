"""Parquet, Excel and matrix files, and the limits on size."""

import gzip
import io
import sys
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp

import fastknn as fk
from fastknn.io import FileError, FileWarning, limits

from .helpers import LONG, TRIPLES, WIDE, rows_of, triples

FRAME = pd.DataFrame(sorted(TRIPLES), columns=["user", "item", "rating"])
DENSE = np.array([[4, np.nan, 0, np.nan, 1], [np.nan] * 5, [np.nan, 2.5, np.nan, np.nan, 3]])
SPARSE = sp.coo_array((DENSE[DENSE >= 0], np.nonzero(DENSE >= 0)), shape=DENSE.shape)
ENTRIES = {(0, 0, 4), (0, 2, 0), (0, 4, 1), (2, 1, 2.5), (2, 4, 3)}
MARKET = "%%MatrixMarket matrix coordinate real general\n"


def saved(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def typed(text):
    """The rows of a CSV, with ratings as numbers."""
    header, *rows = rows_of(text)
    return [
        header,
        *([float(cell) if cell[:1].isdigit() and cell != "007" else cell for cell in row] for row in rows),
    ]


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.astype({"user": "category", "rating": "float32"}),
        FRAME.set_index(["user", "item"]),
        FRAME.sample(frac=1, random_state=0).assign(when=pd.Timestamp(0, tz="UTC"), tags=[[1]] * len(FRAME)),
        FRAME.pivot(index="user", columns="item", values="rating"),
        FRAME.pivot(index="item", columns="user", values="rating"),
    ],
    ids=["plain", "categories", "index", "more columns", "wide", "items in rows"],
)
def test_parquet(read, frame):
    assert triples(read(saved(frame.to_parquet))) == TRIPLES


def test_parquet_from_polars_and_in_parts(tmp_path):
    for part in range(2):
        pl.DataFrame(FRAME[part::2].to_dict("list")).write_parquet(tmp_path / f"part-{part}.parquet")
    assert triples(fk.read_ratings(tmp_path)) == TRIPLES
    (tmp_path / "notes.txt").write_text("not a part")
    with pytest.raises(FileError, match="files of one format"):
        fk.read_ratings(tmp_path)


def test_parquet_columns_of_any_type(read):
    ids = [uuid.UUID(int=number) for number in (1, 2)]
    odd = {
        "bytes": (pa.array([b"\xfe\xff", b"\xff\xff"]), ["feff", "ffff"]),
        "text bytes": (pa.array([b"a", b"b"]), ["a", "b"]),
        "decimal": (pa.array([Decimal(0), Decimal(8)], pa.decimal128(38, 10)), [0, 8]),
        "float": (pa.array([2.0**53, 123456789012.0]), [123456789012, 2**53]),
        "fraction": (pa.array([1.5, 2.0]), ["1.5", "2"]),
        "half": (pa.array(np.float16([1, 2])), [1, 2]),
    }
    if int(pa.__version__.partition(".")[0]) >= 21:  # Earlier ones do not write these.
        odd["view"] = pa.array(["a", "b"], pa.string_view()), ["a", "b"]
        odd["binary view"] = pa.array([b"a", b"b"], pa.binary_view()), ["a", "b"]
    if hasattr(pa, "uuid"):
        odd["uuid"] = pa.array([one.bytes for one in ids], pa.uuid()), list(map(str, ids))
    unused = {name: cells for name, (cells, _) in odd.items()} | {
        "interval": pa.array([b"\xff" * 12, None], pa.binary(12)),
        "duration": pa.array([1, 2], pa.duration("s")),
        "nothing": pa.nulls(2),
    }
    for cells, users in odd.values():
        file = io.BytesIO()
        pq.write_table(pa.table({"user": cells, "item": [1, 1], "rating": [4, 5], **unused}), file)
        assert read(file.getvalue()).users.tolist() == users


def in_parts(folder, **parts):
    for name, columns in parts.items():
        (folder / name).mkdir()
        pq.write_table(pa.table(columns), folder / name / "part.parquet")
    return fk.read_ratings(folder)


def test_parts_of_different_types_are_widened(tmp_path):
    first, second = {"user": [1], "item": ["a"], "rating": [4]}, {"rating": [2.5], "item": [7], "user": [2]}
    assert triples(in_parts(tmp_path, a=first, b=second)) == {(1, "a", 4), (2, "7", 2.5)}


@pytest.mark.parametrize(
    ("first", "second", "users"),
    [
        ([123456789012.0], ["123456789012"], [123456789012]),
        ([7.0], [2**62 + 1], [7, 2**62 + 1]),
        ([Decimal("7.00")], ["c8"], ["7", "c8"]),
    ],
)
def test_an_id_is_the_same_in_parts_of_different_types(tmp_path, first, second, users):
    parts = {name: {"user": ids, "item": [name]} for name, ids in {"a": first, "b": second}.items()}
    assert in_parts(tmp_path, **parts).users.tolist() == users


@pytest.mark.parametrize("ids", [np.array([2**56, 5, np.nan]), np.float32([2**24 + 2, 5, 6])])
@pytest.mark.filterwarnings("ignore:Left out")
def test_ids_that_floats_may_have_rounded(read, ids):
    frame = pd.DataFrame({"user": ids, "item": 1, "rating": 4})
    for content in saved(frame.to_parquet), frame.to_csv(index=False, float_format="%.7e"):
        with pytest.raises(FileError, match="rounded"):
            read(content)
    with pytest.raises(ValueError, match="rounded"):
        fk.Ratings.from_frame(frame)


@pytest.mark.parametrize("first", [{"stars": [4]}, {}])
def test_parts_with_different_columns(tmp_path, first):
    pair = {"user": [1], "item": [1]}
    with pytest.raises(FileError, match=r"differ in the columns .*'rating'"):
        in_parts(tmp_path, a=pair | first, b=pair | {"rating": [2]})


def test_partitions_keep_their_spelling(tmp_path):
    parts = {f"user={user}": {"item": [1], "rating": [4]} for user in ("007", "7", "a%2Fb")}
    assert in_parts(tmp_path, **parts).users.tolist() == ["007", "7", "a/b"]


def test_pandas_parts_with_and_without_row_numbers(tmp_path):
    FRAME[:9].to_parquet(tmp_path / "a.parquet")
    FRAME[9:].to_parquet(tmp_path / "b.parquet")
    assert triples(fk.read_ratings(tmp_path)) == TRIPLES


def test_a_delta_lake_folder(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(FileError, match="_delta_log"):
        in_parts(tmp_path, **{"day=1": FRAME.to_dict("list")})
    with pytest.raises(FileError, match="_delta_log"):
        fk.read_ratings(tmp_path / "day=1")


@pytest.mark.parametrize("error", [pa.ArrowMemoryError("malloc failed"), OSError("thrift: std::bad_alloc")])
def test_a_lack_of_memory_is_not_blamed_on_the_file(read, monkeypatch, error):
    content = saved(FRAME.to_parquet)
    monkeypatch.setattr(pq, "ParquetFile", Mock(side_effect=error))
    with pytest.raises(MemoryError):
        read(content)


@pytest.mark.parametrize(
    ("index", "users"),
    [
        (pd.Index([3, 1, 2], name="taster"), [3, 1, 2]),
        (pd.RangeIndex(1, 4, name="taster"), [1, 2, 3]),
        (pd.Index([7, 2, 5]), ["Ana", "Eli", "Bo"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out")
def test_a_named_index_labels_the_rows_and_row_numbers_do_not(read, index, users):
    wide = pd.DataFrame({"nick": ["Ana", "Eli", "Bo"], "Up": [4, 5, None], "Cars": [3, None, 1]}, index)
    for ratings in (
        read(saved(wide.to_parquet)),
        fk.Ratings.from_matrix(wide),
        fk.Predictor().fit(wide).ratings_,
    ):
        assert (ratings.users.tolist(), ratings.items.tolist()) == (users, ["Up", "Cars"])


def test_parquet_labels(read):
    wide = pd.DataFrame({"10": [4, 5], "20": [None, 3]}, pd.RangeIndex(1, 3, name="userId"))
    assert triples(read(saved(wide.to_parquet))) == {(1, 10, 4), (2, 10, 5), (2, 20, 3)}
    long = pd.DataFrame({"user": [1.0, 2.0], "item": [2**62 + 1, 2**62], "rating": [True, False]})
    assert triples(read(saved(long.to_parquet))) == {(1, 2**62 + 1, 1), (2, 2**62, 0)}
    with pytest.warns(FileWarning, match="1 row with no user or item; the first is row 2"):
        assert triples(read(saved(long.assign(user=[1, None]).to_parquet))) == {(1, 2**62 + 1, 1)}


@pytest.mark.parametrize("text", [LONG, WIDE], ids=["long", "wide"])
def test_excel(read, text):
    rows = [["Film club"], [], *([None, *row] for row in typed(text))]
    assert triples(read(saved(workbook(Ratings=rows).save))) == TRIPLES


def test_excel_ids_and_errors(read):
    rows = [[], ["user", "item", "rating"], [1, 10, 4.5]]
    assert triples(read(saved(workbook(A=rows).save))) == {(1, 10, 4.5)}
    with pytest.raises(FileError, match="row 4: '#DIV/0!'"):
        read(saved(workbook(A=[*rows, [1, 20, "#DIV/0!"]]).save))


def test_a_formula_without_a_value_is_refused_on_the_sheet_that_is_read(read):
    rows = [["Name", "Up", "Cars"], ["Ana", 4, "=1+2"], ["Eli", 5, 1]]
    book = saved(workbook(A=rows, B=typed(LONG)).save)
    with pytest.raises(FileError, match="formula in C2 has no saved value"):
        read(book, sheet="A")
    assert triples(read(book, sheet="B")) == TRIPLES


def test_sheets(read):
    with pytest.warns(FileWarning, match="'Ratings'"):
        assert triples(read(saved(workbook(Notes=[["Read me"]], Ratings=typed(LONG)).save))) == TRIPLES
    book = saved(workbook(March=typed(LONG)[:3], April=typed(LONG)).save)
    with pytest.raises(FileError, match="sheet= to one of 'March', 'April'"):
        read(book)
    assert triples(read(book, sheet="April")) == triples(read(book, sheet=3)) == TRIPLES
    with pytest.raises(FileError, match="no sheet 'May'"):
        read(book, sheet="May")


MATRICES = {
    "npy": saved(np.save, DENSE),
    "fortran npy": saved(np.save, np.asfortranarray(DENSE, ">f4")),
    "csr": saved(sp.save_npz, SPARSE.tocsr()),
    "csc": saved(sp.save_npz, sp.csc_matrix(SPARSE)),
    "coo": saved(sp.save_npz, SPARSE),
    "mtx": saved(scipy.io.mmwrite, SPARSE),
    "dense mtx": saved(scipy.io.mmwrite, DENSE),
    "gzipped mtx": gzip.compress(saved(scipy.io.mmwrite, SPARSE)),
}


@pytest.mark.parametrize("kind", MATRICES)
def test_matrices_keep_zeros_and_empty_rows(read, kind):
    ratings = read(MATRICES[kind])
    assert (triples(ratings), ratings.shape) == (ENTRIES, DENSE.shape)
    flipped = read(MATRICES[kind], items_in_rows=True, na_values=0)
    assert triples(flipped) == {(item, user, value) for user, item, value in ENTRIES if value}


def test_an_array_of_triples(read):
    content = saved(np.save, np.array([[1, 100, 4], [1, 200, 3], [2, 100, 5]]))
    with pytest.raises(FileError, match="layout="):
        read(content)
    assert triples(read(content, layout="long")) == {(1, 100, 4), (1, 200, 3), (2, 100, 5)}
    assert read(content, layout="wide").shape == (3, 3)


def test_an_entry_stored_twice_is_not_summed(read):
    text = MARKET + "2 2 2\n1 1 4\n1 1 2"
    with pytest.raises(FileError, match="duplicates="):
        read(text)
    assert triples(read(text, duplicates="mean")) == {(0, 0, 3)}


def npz(**changed):
    arrays = {"format": "csc", "shape": [2, 2], "data": [1.0], "indices": [0], "indptr": [0, 1, 1]}
    return saved(np.savez, **arrays | changed)


BAD = {
    "three dimensions": (saved(np.save, np.ones((2, 2, 2))), "two dimensions"),
    "text": (saved(np.save, np.array([["a"]])), "real numbers"),
    "complex": (saved(sp.save_npz, SPARSE * 1j), "real numbers"),
    "infinite": (saved(np.save, np.array([[1, np.inf]])), "infinite"),
    "dense npz": (saved(np.savez, DENSE), "save_npz"),
    "index out of range": (npz(indices=[10**9]), "damaged"),
    "vast npz": (npz(shape=[10**12, 2]), "limit is"),
    "vast npy": (MATRICES["npy"].replace(b"(3, 5), }" + b" " * 9, b"(3000000000, 5), }"), "cut short"),
    "vast mtx": (MARKET + "1000000000000 2 1\n1 1 4\n", "limit is"),
    "nearly empty mtx": (MARKET + "100000000 100000000 1\n1 1 4\n", "limit is"),
    "nearly empty npz": (saved(sp.save_npz, sp.coo_array(([4], ([0], [0])), (10**8, 2))), "limit is"),
    "empty npy": (saved(np.save, np.ones((10**8, 0))), "limit is"),
    "many entries": (MARKET + "9 9 1000000000000\n1 1 4\n", "cut short"),
    "mtx out of range": (MARKET + "2 2 1\n3 1 4\n", "damaged"),
}


@pytest.mark.parametrize("kind", BAD)
def test_bad_matrices(read, kind):
    with pytest.raises(FileError, match=BAD[kind][1]):
        read(BAD[kind][0])


@pytest.mark.parametrize(
    "content",
    [*MATRICES.values(), saved(FRAME.to_parquet), saved(workbook(A=typed(LONG)).save)],
    ids=[*MATRICES, "parquet", "xlsx"],
)
def test_a_download_that_was_cut_short(read, content):
    for share in 0.2, 0.5, 0.9:
        with pytest.raises(FileError):
            read(content[: int(len(content) * share)])


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(read, tmp_path):
    trap = np.array([[Trap(tmp_path / "sprung")]])
    for content in saved(np.save, trap), npz(data=trap):
        with pytest.raises(FileError, match="pickled"):
            read(content)
    assert not (tmp_path / "sprung").exists()


def test_a_stray_cell_far_from_the_table(read):
    book = workbook(A=typed(LONG))
    book["A"]["XFD1048576"].number_format = "0.0"
    assert triples(read(saved(book.save))) == TRIPLES
    book["A"]["XFD1048576"] = "x"
    with pytest.raises(FileError, match=r"spans 17,179,869,184 cells.*stray"):
        read(saved(book.save))


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("GZIP_BYTES", gzip.compress(LONG.encode())),
        ("WORKBOOK_BYTES", saved(workbook(A=typed(LONG)).save)),
        ("NPZ_BYTES", MATRICES["csr"]),
        ("PARQUET_CELLS", saved(FRAME.to_parquet)),
        ("PARQUET_BYTES", saved(FRAME.to_parquet)),
        ("COLUMNS", "1," * 60 + "\n1"),
        ("PADDED_CELLS", "1," * 40 + "\n1,2" * 40),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_limits(read, monkeypatch, limit, content):
    monkeypatch.setattr(limits, limit, limits.Limit(50))
    with pytest.raises(FileError, match="the limit is 50"):
        read(content)


def test_small_files_that_would_fill_the_memory(read):
    book, nulls = workbook(A=typed(LONG)), io.BytesIO()
    book["A"].cell(1_000_000, 40, "x")
    pq.write_table(pa.table(dict.fromkeys(["user", "item", "rating"], pa.nulls(4_000_000, pa.int8()))), nulls)
    for content in saved(book.save), nulls.getvalue(), "1," * 2_500 + "1\n" + "1,2\n" * 38_000:
        with pytest.raises(FileError, match="the limit is"):
            read(content)


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("GZIP_BYTES", gzip.compress(LONG.encode())),
        ("JSON_CELLS", FRAME.to_json(orient="records", lines=True)),
        ("PARQUET_CELLS", saved(FRAME.to_parquet)),
        ("PARQUET_BYTES", saved(FRAME.to_parquet)),
        ("WORKBOOK_CELLS", saved(workbook(A=typed(LONG)).save)),
        ("PADDED_CELLS", "user,item,rating" + ",x" * 9 + "\n1,2,3" * 9),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_several_files_share_a_limit(save, monkeypatch, limit, content):
    monkeypatch.setattr(limits, limit, limits.Limit(1000))
    paths = [save(content, str(number)) for number in range(20)]
    assert len(fk.read_ratings(paths[0]))
    with pytest.raises(FileError, match="the limit is 1,000"):
        fk.read_ratings(paths)


def test_gzip_is_limited_by_its_ratio(read, monkeypatch):
    monkeypatch.setattr(limits, "GZIP_BYTES", limits.Limit(100, 200))
    assert triples(read(gzip.compress(LONG.encode()))) == TRIPLES
    with pytest.raises(FileError, match="Unpack it first"):
        read(gzip.compress(b"1,1,1\n" * 10**6))


def test_a_zipped_csv(read):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("ratings.csv", LONG)
    with pytest.raises(FileError, match=r"zip archive.*Unpack"):
        read(file.getvalue())


def test_a_missing_library_names_the_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match=r"\[cli\]"):
        read(LONG)
