"""An Excel sheet to a grid of cells."""

import io
import re
import zipfile
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from ...ratings.tables.cells import Kind, float_text, kind_of
from ...requirements import require
from ...spelling import option, quoted
from .. import limits
from ..errors import EmptyError, FileError, note, parsing
from ..grid import FileGrid

# A cell that holds something; one that is only formatted closes its own tag.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]*>""")
# A formula that no spreadsheet has worked out. One that gave empty text has the type "str".
_UNSOLVED_CELL = re.compile(
    rb"""<c r="([A-Z]+\d+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>"""
)


def read_workbook(data: bytes, sheet: str | int | None) -> FileGrid:
    """Return one sheet's cells as text, without running or following anything in the workbook."""
    require("python_calamine", extra="cli")
    from python_calamine import CalamineWorkbook, PasswordError

    with parsing("an Excel workbook"):
        unsolved = _check_sheets(data) if data.startswith(b"PK") else {}
        try:
            chosen = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), sheet)
        except PasswordError:
            raise FileError("the workbook is protected by a password. Save a copy without one.") from None
        rows = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    if cell := unsolved.get(chosen.name):
        raise FileError(
            f"the formula in {cell} has no saved value. Open it in a spreadsheet program and save it."
        )
    columns = [pa.chunked_array([list(map(_text, cells))], pa.string()) for cells in zip(*rows, strict=True)]
    return FileGrid(columns, range(1, len(rows) + 1), "row")


def _check_sheets(data: bytes) -> dict[str, str]:
    """Refuse a workbook before calamine sets aside memory for the whole rectangle that its cells span.

    Return, by sheet, the first formula without a value, which calamine does not tell from a blank.
    """
    archive = zipfile.ZipFile(io.BytesIO(data))
    if "xl/workbook.xml" not in archive.namelist():
        raise FileError("it is a zip archive, not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV.")
    size = sum(member.file_size for member in archive.infolist())
    limits.WORKBOOK_BYTES.add(size, len(data), "it unpacks to {} bytes", "Save the sheet as CSV.")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.get("Id"): "xl/" + link.attrib["Target"].removeprefix("/xl/") for link in links}
    unsolved: dict[str, str] = {}
    spanned = filled = 0
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*"):
        path = next((paths.get(link) for key, link in sheet.items() if key.endswith("}id")), None)
        if path not in archive.namelist():
            continue
        rows, columns, tail, file = 0, 0, b"", archive.open(path)
        while chunk := file.read(2**22):
            cells = _FILLED_CELL.findall(tail + chunk)
            rows = max([rows, *map(int, {row for _, row in cells})])
            columns = max([columns, *map(_column_number, {letters for letters, _ in cells})])
            if b"</f>" in chunk and (formula := _UNSOLVED_CELL.search(tail + chunk)):
                unsolved.setdefault(sheet.attrib["name"], formula[1].decode())
            filled, tail = filled + len(cells), chunk[-256:]
        spanned += rows * columns
    remedy = "Delete any stray cells far from the table, or save it as CSV."
    limits.WORKBOOK_CELLS.add(spanned, filled, "it spans {} cells", remedy)
    return unsolved


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(workbook: Any, sheet: str | int | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names, wanted = workbook.sheet_names, (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    if sheet is None:
        names = [about.name for about in workbook.sheets_metadata if (about.typ, about.visible) == wanted]
    elif sheet in names or (str(sheet).isdecimal() and 1 <= int(sheet) <= len(names)):
        names = [sheet if sheet in names else names[int(sheet) - 1]]
    else:
        raise FileError(f"it has no sheet {sheet!r}. Set {option('sheet')} to one of {quoted(names)}.")
    filled = [
        one for name in names if (one := workbook.get_sheet_by_name(name, load_merged_cells=False)).height
    ]
    if not filled:
        raise EmptyError("the sheet is empty.")
    if len(filled) == 1:
        return filled[0]
    if len(tables := list(filter(_could_hold_ratings, filled))) != 1:
        choices = quoted(one.name for one in filled)
        raise FileError("it has several sheets.", f"Set {option('sheet')} to one of {choices}.")
    note(f"Only the sheet {tables[0].name!r} holds a table of numbers, so it was read.")
    return tables[0]


def _could_hold_ratings(sheet: Any) -> bool:
    """Tell a table from a page of notes, by a number in more than one of its first rows."""
    rows = sheet.to_python(nrows=50) if sheet.width > 1 else []
    return sum(any(kind_of(_text(cell)) is Kind.NUMBER for cell in row) for row in rows) > 1


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | int):
        # Excel stores every number as a float, ids too.
        return float_text(float(cell))
    # An error such as #DIV/0! keeps its text, so that it is reported and not taken for a blank.
    return str(getattr(cell, "value", cell))
