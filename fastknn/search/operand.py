"""One side of a search: its checked rows, and the forms in which they have been packed."""

from collections import deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from ..data import Compressed, Mapped, Matrix, Summary
from ..data.compressed import compressed_rows
from ..kernels.rows import Rows, find_centers
from ..runtime import for_kernels, padded, read_only
from .calls import call_in_ranges

Form = TypeVar("Form")
Recipe = ParamSpec("Recipe")

_NO_COLUMNS, _NO_NARROW, _NO_WIDE = (
    read_only(np.empty(0, dtype)) for dtype in (np.int32, np.float32, np.float64)
)


@dataclass
class History:
    """What searches of some rows have shown of how well bounds prune them. It changes speed, and no result."""

    candidates_needed: dict[tuple, deque[float]] = field(default_factory=dict)
    """By kind of search, how many candidates of the int8 strategy the latest queries needed."""
    n_declined: int = 0
    """How often that strategy has been found not to pay."""
    prefix_work: dict[tuple, tuple[float, float]] = field(default_factory=dict)
    """By kind of search, the cycles of a query under prefix filtering, and the share that it left unsettled."""
    tree_visits: dict[tuple, tuple[float, float]] = field(default_factory=dict)
    """By kind of search, to how many leaves and nodes of the tree a query came."""


class Operand:
    """Rows with their summary.

    `reused` says that more searches will follow, so that the cost of packing is no reason against a strategy. If the
    rows are some of the caller's, `numbers` says which.
    """

    def __init__(
        self, matrix: Matrix, summary: Summary, reused: bool = False, numbers: np.ndarray | None = None
    ) -> None:
        self.matrix, self.summary, self.reused, self.numbers = matrix, summary, reused, numbers
        self.n_rows, self.n_columns = matrix.shape
        self.n_positions = padded(self.n_rows)
        self.is_mapped = type(matrix) is Mapped
        self.is_compressed = type(matrix) is Compressed or (type(matrix) is Mapped and matrix.csr is not None)
        self.history = History()
        self.forms: dict[tuple, Any] = {}
        """What `packed` has made, by function and recipe."""

    def __reduce__(self) -> tuple:
        # Packed forms suit this CPU, and are quick to make again.
        return Operand, (self.matrix, self.summary, self.reused, self.numbers)

    @property
    def n_values(self) -> float:
        return self.summary.density * self.n_rows * self.n_columns

    def part(self, span: slice, n_threads: int = 1) -> "Operand":
        """Return consecutive rows under the summary of all, so that every part takes the same kernels."""
        threads = (n_threads,) if self.is_mapped else ()
        matrix = self.matrix.slice(span.start, span.stop, *threads)
        part = Operand(
            matrix, self.summary, numbers=self.numbers_of(np.arange(span.start, span.start + len(matrix)))
        )
        part.history = self.history
        return part

    def take(self, rows: np.ndarray) -> "Operand":
        """Return a copy of some rows, likewise."""
        return Operand(self.matrix.take(rows), self.summary, numbers=self.numbers_of(rows))

    def numbers_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the caller's numbers of some rows, as int64."""
        return rows.astype(np.int64, copy=False) if self.numbers is None else self.numbers[rows]

    def for_reuse(self, reused: bool = True) -> "Operand":
        """Return the same rows with the same packed forms, for more searches or for just one."""
        view = copy(self)
        view.reused = reused
        return view

    def unnumbered(self) -> "Operand":
        """Return the same rows with the same packed forms, as if they were all of the caller's."""
        view = copy(self)
        view.numbers = None
        return view

    def has(self, form: Callable) -> bool:
        """Tell whether a `packed` function has packed these rows."""
        return any(key[0] is form for key in list(self.forms))

    def forget(self, form: Callable) -> None:
        for key in [key for key in list(self.forms) if key[0] is form]:
            self.forms.pop(key, None)

    def __copy__(self) -> "Operand":
        view = object.__new__(Operand)
        vars(view).update(vars(self))
        return view


def packed(
    pack: Callable[Concatenate[Operand, Recipe], Form],
) -> Callable[Concatenate[Operand, Recipe], Form]:
    """Make `pack(operand, *recipe, n_threads=...)` run once for each operand and recipe, and keep its result.

    The function sees nothing but the recipe, so a form cannot depend on anything that its key leaves out.
    """

    @wraps(pack)
    def get(operand: Operand, /, *recipe: Recipe.args, **threads: Recipe.kwargs) -> Form:
        # No lock, which a fork could inherit held. Two threads may both pack; they get equal results.
        key = get, *recipe
        if (form := operand.forms.get(key)) is None:
            form = operand.forms.setdefault(key, pack(operand, *recipe, **threads))
        return form

    return get


@packed
def compressed_of(operand: Operand, *, n_threads: int = 1) -> Compressed:
    return compressed_rows(operand.matrix, n_threads)


@packed
def lengths_of(operand: Operand) -> np.ndarray:
    return (compressed_of(operand) if operand.has(compressed_of) else operand.matrix).lengths()


@packed
def longest_row(operand: Operand) -> int:
    return int(lengths_of(operand).max(initial=0))


@packed
def ids_of(operand: Operand) -> np.ndarray:
    """Return the id at each position, for rows that keep their order."""
    return ids_in_order(np.arange(operand.n_rows))


def ids_in_order(order: np.ndarray) -> np.ndarray:
    """Return the id at each position, with −1 for the padding."""
    ids = np.full(padded(len(order)), -1, np.int32)
    ids[: len(order)] = order
    return ids


@packed
def rows_of(operand: Operand) -> Rows:
    matrix = operand.matrix
    if isinstance(matrix, Compressed):
        starts, columns = matrix.starts, read_only(matrix.columns)
    else:
        starts, columns = np.arange(len(matrix) + 1, dtype=np.int64) * matrix.shape[1], _NO_COLUMNS
    values = for_kernels(matrix.values.reshape(-1))
    narrow, wide = (_NO_NARROW, values) if values.dtype == np.float64 else (values, _NO_WIDE)
    return Rows(read_only(starts), columns, narrow, wide)


@packed
def centers_of(operand: Operand, fills: bool, *, n_threads: int) -> np.ndarray:
    """Return each row's own value nearest its mean. Less that, Pearson's sums seldom cancel."""
    centers, n_terms = np.empty(operand.n_rows), operand.n_columns if fills else 0
    cycles = 8 * operand.matrix.values.size
    call_in_ranges(find_centers, (rows_of(operand), n_terms, centers), operand.n_rows, cycles, n_threads)
    return centers
