"""Find, for cells of a matrix, the k nearest rows among those that have the cell's column: its donors.

The distances come from an `Index` by the cheapest of four routes, which all give the same picks:

- mostly filled data: a shortlist of each row's nearest rows settles nearly every cell;
- many rows but few possible donors, as for one person's items: measure from the donors' side;
- rows that share a column with few others: only the defined distances, compressed;
- otherwise: full blocks of distances.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels.scoring.selection import (
    PADDING,
    Cells,
    Lists,
    Pattern,
    Scratch,
    Selection,
    select_from_block,
    select_from_lists,
    select_from_shortlists,
)
from ..search.index import Index
from ..search.matrix import Matrix
from ..search.operand import aligned_zeros
from ..search.options import thread_count
from ..search.threads import run_tasks
from .compressed import entry_rows, parts, row_sums, spans, spans_by_cost, take_rows

# Slots in one `Selection`: few enough to stay in cache until they are weighed.
SLOTS_PER_CHUNK = 2**15
# Cells that a thread takes at a time.
CELLS_PER_TASK = 2**13
# Distances held at once in shortlists or compressed lists, and from the donors' side.
PAIRS_PER_BATCH = 2**22
PAIRS_FROM_DONORS = 2**25
# Full rows with no more distances than this, for each indexed value, are too cheap to be worth avoiding.
FULL_PAIRS_PER_VALUE = 32
# A column with at least this share of the rows is common enough to be found on a shortlist.
_COMMON = 1 / 8
# A shortlist, a list of defined distances or a set of donors must be this much shorter than what it replaces.
_SAVING = 8
_LONGEST_SHORTLIST = 512


class Wanted(NamedTuple):
    """Cells that need donors, as arrays of shape (cells,), sorted by query."""

    positions: np.ndarray  # In the caller's order.
    queries: np.ndarray
    columns: np.ndarray

    def take(self, key: np.ndarray | slice) -> "Wanted":
        return Wanted(self.positions[key], self.queries[key], self.columns[key])


Consumer = Callable[[Wanted, Selection], None]


class Donors:
    """The rows of an index, ready to lend their values.

    Parameters
    ----------
    index : Index
        Built on `rows`.
    rows : Matrix of shape (n_rows, n_columns)
    holders : compressed Matrix of shape (any, n_rows)
        Which rows have each column: as a rule, `rows` transposed. A pick is an entry of this matrix,
        so ``holders.columns[entry]`` is the donor and ``holders.values[entry]`` its value.
    """

    own_distance = math.nan
    """A subclass may let each row be its own donor at this distance, whatever the metric says of it."""
    has_shortlists = True
    """A shortlist knows no `own_distance`, and breaks ties by row; the other routes do by entry of `holders`."""

    def __init__(self, index: Index, rows: Matrix, holders: Matrix) -> None:
        self.index, self.rows, self.holders = index, rows, holders
        self.pattern = Pattern(*parts(holders)[:2])
        self.lengths = holders.lengths()
        self.longest = int(self.lengths.max(initial=0))

    def __reduce__(self) -> tuple:
        return type(self), (self.index, self.rows, self.holders)

    def select(
        self,
        rows: np.ndarray,
        columns: np.ndarray,
        consume: Consumer,
        *,
        k: int,
        queries: Matrix | None = None,
        include_self: bool = False,
        limit: float = math.inf,
    ) -> None:
        """Pick donors by (distance, row index), and pass them on in bounded chunks.

        Parameters
        ----------
        rows, columns : integer ndarray of shape (cells,)
            The cells, in any order. They must be in range.
        consume : callable
            Called as ``consume(wanted, selection)`` on worker threads, once for each cell in all.
            ``wanted.positions`` says which cells these are. The arrays are reused afterwards.
        k : int
        queries : Matrix of shape (any, n_columns), optional
            The matrix that `rows` refers to. By default the indexed one.
        include_self : bool
            Whether an indexed row may be its own donor.
        limit : float
            The largest distance at which a row may be a donor.
        """
        if not len(rows):
            return
        # One sort of packed keys is several times faster than an argsort.
        shift = len(rows).bit_length()
        keys = rows.astype(np.int64) << shift | np.arange(len(rows))
        keys.sort()
        positions = keys & (2**shift - 1)
        wanted = Wanted(positions, (keys >> shift).astype(np.int32), columns[positions].astype(np.int32))
        asking = self.rows if queries is None else queries
        with np.errstate(over="ignore"):
            # Rounded as the distances are, so that every route cuts at the same one.
            limit = float(np.result_type(asking.values, self.rows.values).type(limit))
        search = _Search(
            self,
            asking,
            bars_self=queries is None and not include_self,
            k=max(1, min(k, self.longest)),
            limit=limit,
            consume=consume,
        )
        for route in (search.from_donors, search.from_shortlists, search.from_lists, search.from_blocks):
            if len(wanted.positions):
                wanted = route(wanted)

    @cached_property
    def entry_of(self) -> np.ndarray:
        """The entry of `holders` for each (row, column), or -1."""
        size = len(self.holders.values)
        table = np.full((len(self.rows), len(self.holders)), -1, np.int32 if size < 2**31 else np.int64)
        table[self.holders.columns, entry_rows(self.holders)] = np.arange(size, dtype=table.dtype)
        return table

    @cached_property
    def column_lengths(self) -> np.ndarray:
        """How many indexed rows have each of their columns."""
        return np.bincount(parts(self.rows.compressed())[1], minlength=self.rows.shape[1])


class _Group(NamedTuple):
    """Wanted cells, with their distinct queries and where each one's cells begin."""

    wanted: Wanted
    queries: np.ndarray
    starts: np.ndarray

    @staticmethod
    def of(wanted: Wanted) -> "_Group":
        firsts = np.flatnonzero(np.diff(wanted.queries, prepend=-1))
        return _Group(wanted, wanted.queries[firsts], np.append(firsts, len(wanted.queries)))

    def part(self, span: slice) -> "_Group":
        starts = self.starts[span.start : span.stop + 1]
        return _Group(self.wanted.take(slice(starts[0], starts[-1])), self.queries[span], starts - starts[0])

    def slots(self) -> np.ndarray:
        """Return the position of each cell's query among the distinct ones."""
        return np.repeat(np.arange(len(self.queries), dtype=np.int32), np.diff(self.starts))


@dataclass(frozen=True)
class _Search:
    """One call of `Donors.select`. Each route settles the cells that suit it and returns the others."""

    donors: Donors
    queries: Matrix
    bars_self: bool
    k: int
    limit: float
    consume: Consumer

    def from_donors(self, wanted: Wanted) -> Wanted:
        """Use the symmetry of distances, when the cells' columns hold far fewer rows than are asking."""
        donors, group = self.donors, _Group.of(wanted)
        most = min(len(group.queries) // 2, PAIRS_FROM_DONORS // len(donors.rows))
        if self.queries is not donors.rows or donors.lengths[wanted.columns].max() > most:
            return wanted
        asked, lends = np.zeros(len(donors.holders), bool), np.zeros(len(donors.rows), bool)
        asked[wanted.columns] = True
        lends[take_rows(donors.holders, np.flatnonzero(asked)).columns] = True
        rows = np.flatnonzero(lends).astype(np.int32)
        if len(rows) > most:
            return wanted
        distances = donors.index.distances(take_rows(donors.rows, rows)).T
        for span in spans(len(group.queries), PAIRS_PER_BATCH // max(len(rows), 1)):
            part = group.part(span)
            starts = np.arange(len(part.queries) + 1) * len(rows)
            flat = np.ascontiguousarray(distances[part.queries]).ravel()
            self._select_from_lists(part, Lists(starts, np.tile(rows, len(part.queries)), flat))
        return wanted.take(slice(0))

    def from_shortlists(self, wanted: Wanted) -> Wanted:
        """Look for common columns among each query's nearest rows, rather than among all their holders."""
        donors, n_rows = self.donors, len(self.donors.rows)
        if not donors.has_shortlists or len(donors.holders.values) < _COMMON * n_rows * len(donors.holders):
            return wanted
        lengths = donors.lengths[wanted.columns]
        common = lengths >= _COMMON * n_rows
        fill = lengths.min(where=common, initial=n_rows) / n_rows
        # The expected need, and four standard deviations more.
        depth = math.ceil((self.k + 4 * math.sqrt(self.k * (1 - fill)) + 2) / fill)
        group = _Group.of(wanted.take(common))
        # A query with a rare column gets measured twice, which only long scans for its others can repay.
        repaid = common.all() or lengths.sum(where=common) > 4 * n_rows * len(group.queries)
        if depth > min(_LONGEST_SHORTLIST, n_rows // _SAVING) or not repaid:
            return wanted
        unsettled = np.zeros(wanted.positions.max() + 1, bool)
        unsettled[wanted.positions[~common]] = True
        for span in spans(len(group.queries), PAIRS_PER_BATCH // depth):
            self._select_from_shortlists(group.part(span), depth, unsettled)
        return wanted.take(unsettled[wanted.positions])

    def from_lists(self, wanted: Wanted) -> Wanted:
        """Fetch only the defined distances of the queries that share a column with few rows."""
        donors, group = self.donors, _Group.of(wanted)
        few = len(group.queries) * len(donors.rows) <= FULL_PAIRS_PER_VALUE * donors.rows.values.size
        if few or donors.index.options.min_overlap == 0:
            return wanted
        queries = take_rows(self.queries, group.queries).compressed()
        reach = row_sums(queries, donors.column_lengths[queries.columns]).astype(np.int64)
        lonely = reach * _SAVING <= len(donors.rows)
        chosen = np.repeat(lonely, np.diff(group.starts))
        group = _Group.of(wanted.take(chosen))
        for span in spans_by_cost(reach[lonely], PAIRS_PER_BATCH):
            part = group.part(span)
            near = donors.index.radius_neighbors(take_rows(self.queries, part.queries), radius=self.limit)
            lists = Lists(near.indptr.astype(np.int64), near.indices.astype(np.int32, copy=False), near.data)
            self._select_from_lists(part, lists)
        return wanted.take(~chosen)

    def from_blocks(self, wanted: Wanted) -> Wanted:
        group, holders = _Group.of(wanted), self.donors.pattern

        def select(first: int, block: np.ndarray) -> None:
            part, scratch = group.part(slice(first, first + len(block))), self._scratch(block.dtype)
            for chunk, cells, picks in self._chunks(part.wanted, part.slots()):
                select_from_block(block, cells, holders, self.limit, scratch, picks)
                self.consume(chunk, picks)

        self.donors.index.map_distances(take_rows(self.queries, group.queries), select)
        return wanted.take(slice(0))

    def _select_from_lists(self, group: _Group, lists: Lists) -> None:
        def select(wanted: Wanted, slots: np.ndarray) -> None:
            dtype = lists.distances.dtype
            spread, scratch = np.full(len(self.donors.rows), np.nan, dtype), self._scratch(dtype)
            for chunk, cells, picks in self._chunks(wanted, slots):
                select_from_lists(lists, spread, cells, self.donors.pattern, self.limit, scratch, picks)
                self.consume(chunk, picks)

        self._on_threads(group, select)

    def _select_from_shortlists(self, group: _Group, depth: int, unsettled: np.ndarray) -> None:
        index, entry_of = self.donors.index, self.donors.entry_of
        if self.bars_self and 2 * len(group.queries) > len(self.queries) <= PAIRS_PER_BATCH // depth:
            # Among all the rows, each pair is measured only once.
            distances, nearest = (field[group.queries] for field in index.kneighbors(k=depth)[:2])
        else:
            own = group.queries if self.bars_self else None
            distances, nearest, _ = index.kneighbors(
                take_rows(self.queries, group.queries), k=depth, exclude=own
            )

        def select(wanted: Wanted, slots: np.ndarray) -> None:
            for chunk, cells, picks in self._chunks(wanted, slots):
                select_from_shortlists(nearest, distances, entry_of, cells, self.limit, picks)
                settled = picks.counts >= 0
                if not settled.all():
                    unsettled[chunk.positions[~settled]] = True
                    chunk, picks = chunk.take(settled), Selection(*(field[settled] for field in picks))
                if settled.any():
                    self.consume(chunk, picks)

        self._on_threads(group, select)

    def _on_threads(self, group: _Group, select: Callable[[Wanted, np.ndarray], None]) -> None:
        slots, n_threads = group.slots(), thread_count(self.donors.index.options.n_jobs)
        tasks = list(spans(len(slots), CELLS_PER_TASK))
        run_tasks(lambda span: select(group.wanted.take(span), slots[span]), tasks, n_threads)

    def _chunks(self, wanted: Wanted, slots: np.ndarray) -> Iterator[tuple[Wanted, Cells, Selection]]:
        size = max(1, min(len(slots), SLOTS_PER_CHUNK // self.k))
        room = np.empty(size, np.int32), np.zeros((size, self.k), np.int64), np.zeros((size, self.k))
        barred = wanted.queries if self.bars_self else np.full(len(slots), -1, np.int32)
        for span in spans(len(slots), size):
            chunk = wanted.take(span)
            picks = Selection(*(field[: len(chunk.positions)] for field in room))
            yield chunk, Cells(slots[span], chunk.columns, barred[span], self.donors.own_distance), picks

    def _scratch(self, dtype: np.dtype) -> Scratch:
        size = self.donors.longest + PADDING
        return Scratch(aligned_zeros((size,), dtype), np.empty(size), np.empty(size, np.uint32))
