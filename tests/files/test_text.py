"""Delimited text, as people save and type it."""

import csv
import gzip
import io
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import fastknn as fk
from fastknn.io import FileError, FileWarning

from .helpers import LONG, SAMPLES, TRIPLES, WIDE, rows_of, triples

HEADERLESS = LONG.partition("\n")[2]


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


def with_line(text, place, line):
    lines = text.splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]])


def aligned(text):
    return "".join(
        "".join(f"{f'''{chr(34)}{cell}{chr(34)}''':>18}" for cell in row) + "\n" for row in rows_of(text)
    )


WAYS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "doubled cr": lambda text: text.replace("\n", "\r\r\n"),
    "no last line end": str.rstrip,
    "blank lines": lambda text: "\n\n" + with_line(with_line(text, 3, ""), 2, "   ") + "\n\n\n",
    "rows of separators": lambda text: with_line(text, 2, ",,") + "\n,,\n,,\n",
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without bom": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "separate accents": lambda text: unicodedata.normalize("NFD", text[:40]) + text[40:],
    "no-break space": lambda text: text.replace(" Inc", "\xa0Inc", 1),
    "tabs": lambda text: written(rows_of(text), delimiter="\t"),
    "pipes": lambda text: written(rows_of(text), delimiter="|"),
    "colons": lambda text: "\n".join(map("::".join, rows_of(text))),
    "spaces": lambda text: written(rows_of(text), delimiter=" ", quoting=csv.QUOTE_ALL),
    "aligned": aligned,
    "semicolons and decimal commas": lambda text: decimal_commas(written(rows_of(text), delimiter=";")),
    "quoted decimal commas": lambda text: decimal_commas(written(rows_of(text), quoting=csv.QUOTE_ALL)),
    "space after separator": lambda text: re.sub(",(?! )", ", ", text),
    "margins": lambda text: written(["", *row, ""] for row in rows_of(text)),
    "sep line": lambda text: "sep=;\n" + written(rows_of(text), delimiter=";"),
    "title": lambda text: "Film club ratings\n\n" + text,
    "export details": lambda text: "Exported:,2026-03-01\nRows:,19\n" + text,
    "comments": lambda text: "# Exported: 2026, March, 1\n# by hand\n" + text,
    "code fence": lambda text: f"```csv\n{text}```\n",
    "exponents": lambda text: text.replace("4.5", "4.5E+00"),
    "full-width digits": lambda text: text.replace("4.5", "４．５"),
}
WAYS_WITH_HEADER = {
    "reversed columns": lambda text: written(row[::-1] for row in rows_of(text)),
    "rule under the header": lambda text: with_line(text, 1, "---,---,---"),
    "commented header": lambda text: "# " + text,
    "row numbers": lambda text: written([place or "", *row] for place, row in enumerate(rows_of(text))),
}


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("[ilw]*")), ids=lambda path: path.name)
def test_samples_hold_the_same_ratings(path):
    assert triples(fk.read_ratings(path)) == TRIPLES


def test_options_may_also_be_stated():
    assert triples(fk.read_ratings(SAMPLES / "items_in_rows.csv", items_in_rows=True)) == TRIPLES
    assert triples(fk.read_ratings(SAMPLES / "wide_form_export.csv", user="your name")) == TRIPLES
    assert fk.read_ratings(SAMPLES / "items_in_rows.csv", items_in_rows=False).users[0] == "Amélie"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bad_rated_twice.csv", "line 2 and line 4.*'Ana'.*'Up'.*duplicates"),
        ("bad_rating_text.csv", "line 4: 'great'"),
        ("bad_web_page.xlsx", "not an Excel workbook"),
    ],
)
def test_bad_samples(name, message):
    with pytest.raises(FileError, match=f"{name}.*{message}"):
        fk.read_ratings(SAMPLES / name)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("text", [LONG, HEADERLESS, WIDE], ids=["long", "headerless", "wide"])
def test_ways_of_saving(read, text, way):
    assert triples(read(WAYS[way](text))) == TRIPLES


@pytest.mark.parametrize("way", WAYS_WITH_HEADER)
@pytest.mark.parametrize("text", [LONG, "Name" + WIDE], ids=["long", "wide"])
def test_ways_of_heading(read, text, way):
    assert triples(read(WAYS_WITH_HEADER[way](text))) == TRIPLES


@pytest.mark.parametrize(
    ("encoding", "user", "item"),
    [("cp1252", "Bjørn", "Amélie"), ("cp1250", "Łukasz", "Miś"), ("cp1251", "Иван", "Брат")],
)
def test_older_encodings_must_be_named(read, encoding, user, item):
    text = f"user,item,rating\n{user},{item},4\nAna,Up,5\nEli,Cars,3\n".encode(encoding)
    with pytest.raises(FileError, match=r"line 2 is not utf-8.*encoding="):
        read(text)
    assert (user, item, 4) in triples(read(text, encoding=encoding))
    with pytest.raises(FileError, match="no text encoding called 'klingon'"):
        read(text, encoding="klingon")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        (",,\n,,\n", "no rows of data"),
        ("user,item,rating\n", "header but no rows"),
        (",Up,007,Cars\n", "header but no rows"),
        ("user,item,rating\nAna,Up,NA\n", "no ratings"),
        ("Ana~Up~4\nEli~Up~3\n", "separator="),
        ("title\n\nuser,item,rating\n\nAna,Up,4\n\nEli,Up,good\n", "line 7: 'good'"),
        ('user,item,rating\n"A\nna",Up,4\nEli,Up,good\n', "line 4: 'good'"),
        ("Ana,Up,good\nAna,Cars,3\nEli,Up,4\n", "line 1: 'good'"),
        ("Ana,Up\nAna,Cars\nEli,Monsters, Inc.\nEli,Up\n", "line 3: it has more"),
        ("user,item,rating\nAna,Up,inf\n", "line 2: 'inf'.*infinite"),
        ("user,item,rating\nAna,Up,4/5\n", "line 2: '4/5'"),
        ("user,item,rating\nAna,Up,1_0\n", "line 2: '1_0'"),
        ("user,item,rating\nAna,Up,4\nEli,3\n", "line 3: it has too few fields"),
        ("user,item,rating\nAna,Up,4,5\nEli,Up,3,5\n", "line 2: it has more than the table's 3 fields"),
        ("Ana,Up,4\nAna,Cars,3\nEli,Up,3,5\n", "line 3: it has more fields than line 1"),
        ("user,item,rating\n" + "1,1,4\n" * 500 + "1,2,4,5\n", "line 502: it has more"),
        ('user,item,rating,comment\nAna,Up,4,"nice\nEli,Up,3,ok\n', "line 2: a quotation mark is not closed"),
        (',Up,Cars\nAna,4,3\n"Eli,3,2\nBo,1,1\n', "line 3: a quotation mark is not closed"),
        ("user,item,rating\nAna,Up,4\nuser,item,rating\nEli,Up,3\n", "line 3: 'rating'"),
        ('[{"user": 1, "item": 2}]', "JSON"),
        (b"\x80\x04\x95", "pickle"),
        (gzip.compress(LONG.encode())[:-20], "cut short"),
        (bytes(range(256)) * 4, "encoding="),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_errors_name_the_cause(read, text, message):
    with pytest.raises(FileError, match=message):
        read(text)


def test_a_stated_separator(read):
    assert triples(read("Ana~Up~4\nAna~Cars~3\n", separator="~")) == {("Ana", "Up", 4), ("Ana", "Cars", 3)}


@pytest.mark.parametrize("mark", ["", " ", "-", "?", "NA", "n/a", "NaN", "null", "NULL"])
def test_missing_ratings(read, mark):
    assert triples(read(f"user,item,rating\nAna,Up,0\nAna,Cars,{mark}\n")) == {("Ana", "Up", 0)}
    assert triples(read(f",Up,Cars\nAna,0,{mark}\nEli,1,2\n")) == {
        ("Ana", "Up", 0),
        ("Eli", "Up", 1),
        ("Eli", "Cars", 2),
    }


def test_own_marks(read):
    text = "user,item,rating\nAna,Up,4\nAna,Cars,99.0\nEli,Up,Not seen\n"
    assert triples(read(text, na_values=[99, "not seen"])) == {("Ana", "Up", 4)}
    with pytest.raises(FileError, match="na_values=99"):
        read(text.replace("Not seen", ""))
    assert ("Ana", "Cars", 99) in triples(read(text, na_values="not seen"))


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["4,5", "3.5", "−2"], None, [4.5, 3.5, -2]),
        (["4,5", "3,125"], None, [4.5, 3.125]),
        (["1 234", "2"], None, [1234, 2]),
        (["1,234", "7"], ".", [1234, 7]),
        (["1,234", "7"], ",", [1.234, 7]),
        (["1.234,5", "1.000"], ",", [1234.5, 1000]),
        (["1,234", "7"], None, "line 2: '1,234'.*decimal="),
        (["1.500", "7"], None, "line 2: '1.500'.*decimal="),
        (["1.500", "7"], ",", [1500, 7]),
        (["1.500", "0.5"], None, [1.5, 0.5]),
        (["4,5", "1.234"], None, "decimal="),
        (["4,5", "7"], ".", "line 2: '4,5'"),
    ],
)
def test_decimal_marks(read, cells, decimal, expected):
    text = "user;item;rating\n" + "".join(f"1;{item};{cell}\n" for item, cell in enumerate(cells))
    if isinstance(expected, str):
        with pytest.raises(FileError, match=expected):
            read(text, decimal=decimal)
    else:
        assert read(text, decimal=decimal).matrix.data.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", " 9", "-3", "0"], [-3, 0, 9, 10]),
        (["0104257", "104257"], ["0104257", "104257"]),
        (["+1", "1"], ["+1", "1"]),
        (["0x10", "16"], ["0x10", "16"]),
        (["-0", "0"], ["-0", "0"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["9007199254740993", "9007199254740992"], [9007199254740992, 9007199254740993]),
        (["99999999999999999999", "1"], ["1", "99999999999999999999"]),
        (["NA", "null", "-", "#1"], ["#1", "-", "NA", "null"]),
    ],
)
def test_labels_keep_their_spelling(read, cells, labels):
    assert read("user,item,rating\n" + "".join(f"{cell},Up,4\n" for cell in cells)).users.tolist() == labels


@pytest.mark.parametrize("mark", ["NA", "NULL", "null", "\\N", "NaN", "None", "-"])
@pytest.mark.parametrize("ids", [[1, 2], ["c1", "c2"]])
def test_a_mark_among_ids_is_no_label(read, mark, ids):
    text = f"user,item\n{ids[0]},7\n{mark},8\n{ids[1]},7\n{ids[1]},{mark}\n{ids[1]},9\n"
    with pytest.warns(FileWarning, match="Left out 2 lines"):
        assert triples(read(text)) == {(ids[0], 7, 1), (ids[1], 7, 1), (ids[1], 9, 1)}


def test_own_marks_for_labels_are_never_numbers(read):
    with pytest.warns(FileWarning, match="Left out 1 line"):
        ratings = read("user,item,rating\nAna,0,4\nGuest,0,3\nEli,1,0\n", na_values=["guest", 0])
    assert triples(ratings) == {("Ana", 0, 4)}


@pytest.mark.parametrize("other", ["ANA", "Ana.", "Ａｎａ"])
def test_lookalike_labels_are_reported_and_kept(read, other):
    with pytest.warns(FileWarning, match="spelled differently"):
        assert set(read(f"user,item,rating\nAna,Up,4\n{other},Up,3\n").users) == {"Ana", other}


def test_ids_that_a_spreadsheet_rounded_are_refused(read):
    with pytest.raises(FileError, match="rounded"):
        read("user,item,rating\n1,9.78044E+12,4\n2,9.78006E+12,3\n")


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "items",
    [['"so', "b", 'a 7"'], ['"so', 'a 7"'], ['"heroes" band', "b"], ["a", '"open']],
    ids=["pair", "adjacent pair", "partly quoted", "unclosed"],
)
def test_stray_quotation_marks(read, separator, items):
    text = "".join(separator.join(["u", item, "4\n"]) for item in ["first", *items, "last"])
    with pytest.raises(FileError, match='quote="none"'):
        read(text)
    assert set(read(text, quote="none").items) == {"first", *items, "last"}


@pytest.mark.parametrize(
    ("quote", "cell", "item"),
    [
        ("backslash", r'"a \"b\", c\\"', 'a "b", c\\'),
        ("'", "'it''s, \"b'", "it's, \"b"),
        ("double", '"a,4\nv,b"', "a,4\nv,b"),
    ],
)
def test_stated_quoting(read, quote, cell, item):
    text = f"user,item,rating\nu,{cell},4\n"
    with pytest.raises(FileError):
        read(text)
    assert read(text, quote=quote).items.tolist() == [item]


@pytest.mark.parametrize("review", ["x" * 200_000, '"' + "x,\n" * 700_000 + '"'], ids=["plain", "quoted"])
def test_a_long_cell_in_an_unused_column(read, review):
    usual = csv.field_size_limit()
    assert len(read(f"user,item,rating,review\nAna,Up,4,{review}\nEli,Up,3,ok\n")) == 2
    assert csv.field_size_limit() == usual


@pytest.mark.parametrize("form", ["{}", "user {}", "{}é", "{0:.1} is the first digit of {0}", " 0{} "])
def test_many_different_labels(read, form):
    users = [form.format(str(number)) for number in np.random.default_rng(0).integers(0, 10**5, 12_000)]
    ratings = read("user,item\n" + "".join(f"{user},{place}\n" for place, user in enumerate(users)))
    labels = [int(user) if form == "{}" else user.strip() for user in users]
    assert ratings.users.tolist() == sorted(set(labels))
    assert triples(ratings) == {(label, place, 1) for place, label in enumerate(labels)}


def test_more_columns_than_arrow_is_given(read, monkeypatch):
    monkeypatch.setattr("fastknn.io.formats.text._ARROW_COLUMNS", 300)
    values = np.random.default_rng(0).integers(1, 6, (3, 301))
    text = written([["user", *range(301)], *([name, *row] for name, row in zip("abc", values, strict=True))])
    text = "Title\n\n" + text.replace("\n", ",\n")
    assert np.array_equal(read(text).matrix.toarray(), values)


def test_quotation_marks_in_a_file_with_colons(read):
    assert read('1::Up::4\n1::"Great" Cats::3\n').items.tolist() == ['"Great" Cats', "Up"]


@pytest.mark.parametrize(("rule", "value"), [("last", 2), ("mean", 3)])
def test_duplicates(rule, value):
    assert ("Ana", "Up", value) in triples(fk.read_ratings(SAMPLES / "bad_rated_twice.csv", duplicates=rule))


@pytest.mark.parametrize("options", [{"layout": "tall"}, {"duplicates": "first"}, {"separator": "ab"}])
def test_bad_options(read, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        read(LONG, **options)


def test_a_file_of_many_blocks(read):
    rng = np.random.default_rng(0)
    users, items = np.divmod(rng.permutation(80_000), 400)
    expected = [(f"ü{user}", f"a,\n{item}", user % 10 / 2) for user, item in zip(users, items, strict=True)]
    text = written([("user", "item", "rating"), *expected])
    assert triples(read(text)) == set(expected)
    with pytest.raises(FileError, match="line 160002: 'x'"):
        read(text + "a,b,x\n")


LABELS = st.text("ab é\"',;|\t\n=#\\", min_size=1, max_size=6).map(lambda text: f"<{text}>")


@given(
    st.dictionaries(st.tuples(LABELS, LABELS), st.floats(-15, 15), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
)
@example({("<\n>", "<;\n;>"): 0.0}, ",")
@pytest.mark.filterwarnings("ignore:.*spelled differently")
def test_whatever_the_csv_module_writes_comes_back(tmp_path, values, separator):
    expected = {(*pair, value) for pair, value in values.items()}
    path = tmp_path / "ratings.csv"
    path.write_bytes(written([("user", "item", "rating"), *expected], delimiter=separator).encode())
    assert triples(fk.read_ratings(path, na_values=[], quote="double")) == expected
