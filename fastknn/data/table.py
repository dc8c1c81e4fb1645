"""The form that results take: named columns of equal length."""

from collections.abc import Iterable, Iterator, Mapping
from html import escape
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

# A longer table shows half this many rows from each end.
_ROWS_SHOWN = 20


class Table:
    """Equal-length NumPy columns, read as attributes: ``table.item``.

    Parameters
    ----------
    columns : mapping of str to array_like of shape (rows,), optional
    **named : array_like of shape (rows,)
        More columns. Text is held as Python strings in arrays of dtype object.

    Attributes
    ----------
    columns : dict of str to ndarray of shape (rows,)
    """

    def __init__(self, columns: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        self.columns = {name: _as_column(column) for name, column in {**(columns or {}), **named}.items()}
        shapes = {column.shape for column in self.columns.values()}
        if len(shapes) > 1 or (shapes and len(shapes.pop()) != 1):
            found = {name: column.shape for name, column in self.columns.items()}
            raise ValueError(f"a table's columns must be 1-D and of one length, but their shapes are {found}")

    @staticmethod
    def unchecked(columns: dict[str, np.ndarray]) -> "Table":
        """Return a table of columns that are already in its form. The checks would be a tenth of one list's time."""
        table = Table.__new__(Table)
        table.columns = columns
        return table

    @staticmethod
    def concatenate(tables: Iterable["Table"]) -> "Table":
        """Return the rows of one or more tables with the same columns, in order."""
        first, *rest = tables
        if not rest:
            return first
        if any(list(table.columns) != list(first.columns) for table in rest):
            raise ValueError("only tables with the same columns can be concatenated")
        return Table(
            {name: np.concatenate([table[name] for table in (first, *rest)]) for name in first.columns}
        )

    def __getattr__(self, name: str) -> np.ndarray:
        # Unpickling asks for attributes before `columns` is set.
        columns = self.__dict__.get("columns", {})
        if name not in columns:
            raise AttributeError(f"the table has no column {name!r}; it has {', '.join(columns)}")
        return columns[name]

    def __getitem__(self, key: Any) -> Any:
        """Return a column by name, a row by number (as a dict), or a table of the rows of a slice or mask."""
        if isinstance(key, str):
            return self.columns[key]
        if isinstance(key, int | np.integer):
            return {name: column.item(key) for name, column in self.columns.items()}
        return Table({name: column[key] for name, column in self.columns.items()})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.columns]

    def __repr__(self) -> str:
        columns = []
        for name, column in self.columns.items():
            cells, pad = self._shown(name), str.ljust if column.dtype == object else str.rjust
            columns.append([pad(cell, max(map(len, cells))) for cell in cells])
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        if not 0 < len(self) <= _ROWS_SHOWN:
            lines.append(f"[{len(self):,} rows]")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        """Show the table in a notebook."""
        rows: list[str] = []
        for cells in zip(*map(self._shown, self.columns), strict=True):
            tag = "td" if rows else "th"
            # A notebook would read what stands between two dollar signs as a formula.
            texts = (escape(cell).replace("$", "<span>$</span>") for cell in cells)
            rows.append(f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>")
        head, body = "".join(rows[:1]), "".join(rows[1:])
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{len(self):,} rows</p>"

    def _shown(self, name: str) -> list[str]:
        """Return a column's heading and its cells, or those at both ends of a long one."""
        column, half = self.columns[name], _ROWS_SHOWN // 2
        if len(column) > _ROWS_SHOWN:
            values = [*column[:half].tolist(), "...", *column[-half:].tolist()]
        else:
            values = column.tolist()
        return [name, *map(_cell, values)]

    def to_pandas(self) -> Any:
        """Return the table as a ``pandas.DataFrame``."""
        return _library("pandas").DataFrame(self.columns)

    def to_polars(self) -> Any:
        """Return the table as a ``polars.DataFrame``."""
        polars = _library("polars")
        return polars.DataFrame(
            polars.Series(name, column.tolist(), None if len(column) else polars.String)
            if column.dtype == object
            else polars.Series(name, column)
            for name, column in self.columns.items()
        )


def _as_column(values: Any) -> np.ndarray:
    column = np.asarray(values)
    return column.astype(object) if column.dtype.kind in "UT" else column


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-4 <= abs(value) < 1e9 else f"{value:.3e}"
    text = str(value)
    # A label must not be able to send control codes to a terminal.
    return text if text.isprintable() else repr(text)


def _library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"to_{name}() needs {name}: pip install {name}") from error
