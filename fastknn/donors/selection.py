"""Find, for cells of a matrix, the k nearest rows among those that have the cell's column: its donors.

The distances come from an `Index` by the cheapest of five routes, which all give the same picks:

- mostly filled data: a shortlist of each row's nearest rows settles nearly every cell;
- gaps that come in groups, so that a row's nearest lack the same column: a search among the rows that have it;
- many rows but few possible donors, as for one person's items: measure from the donors' side;
- rows that share a column with few others: only the defined distances, compressed;
- otherwise: full blocks of distances.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data import Compressed, Matrix
from ..data.compressed import (
    column_lengths,
    entry_rows,
    in_row_blocks,
    pattern_of,
    row_sums,
    spans_by_cost,
    take_rows,
)
from ..data.ties import sorted_with_order
from ..kernels.compressed import Entries
from ..kernels.scoring.runs import RUN
from ..kernels.scoring.selection import (
    Cells,
    Narrowed,
    Selection,
    Workspace,
    select_from_block,
    select_from_lists,
    select_from_shortlists,
)
from ..runtime import aligned_zeros, run_tasks, spans, thread_count, tuning
from ..search import Index
from .cells import ByQuery, Requested

# Full rows with no more distances than this, for each indexed value, are too cheap to be worth avoiding.
FULL_PAIRS_PER_VALUE = 32
# A column with at least this share of the rows is common enough to be found on a shortlist.
_COMMON = 1 / 8
# A shortlist, a list of defined distances or a set of donors must be this much shorter than what it replaces.
_SAVING = 8
_LONGEST_SHORTLIST = 512
_LONGER_FOR_TIES = 4
# A search for each column pays if it serves at least so many queries, and a query takes part in at most so many.
_QUERIES_PER_SEARCH, _SEARCHES_PER_QUERY = 32, 8


Consumer = Callable[[Requested, Selection], None]


class Donors:
    """The rows of an index, ready to lend their values.

    Parameters
    ----------
    index : Index
        Built on `rows`.
    rows : Matrix of shape (n_rows, n_columns)
    postings : compressed Matrix of shape (any, n_rows)
        Which rows have each column: as a rule, `rows` transposed. A pick is an entry of this matrix,
        so ``postings.columns[entry]`` is the donor and ``postings.values[entry]`` its value.
    stride : int
        `ties.STRIDE` breaks ties by the scramble, and 0 by the order of the rows. Where most cells meet a
        long tie, as in imputing, it is faster to put the rows in scrambled order beforehand.
    """

    own_distance = math.nan
    """A subclass may let each row be its own donor at this distance, whatever the metric says of it."""
    has_shortlists = True
    """A shortlist knows no `own_distance`, and breaks ties by row; the other routes do by entry of `postings`."""

    def __init__(self, index: Index, rows: Matrix, postings: Compressed, stride: int = 0) -> None:
        self.index, self.rows, self.postings, self.stride = index, rows, postings, stride
        self.pattern = pattern_of(postings)
        self.lengths = postings.lengths()
        self.longest = int(self.lengths.max(initial=0))

    def __reduce__(self) -> tuple:
        return type(self), (self.index, self.rows, self.postings), {"stride": self.stride}

    @property
    def n_threads(self) -> int:
        return thread_count(self.index.options.n_jobs)

    def select(
        self,
        rows: np.ndarray,
        columns: np.ndarray,
        consume: Consumer,
        *,
        k: int,
        queries: Matrix | None = None,
        limit: float = math.inf,
    ) -> None:
        """Pick donors by distance, and pass them on in bounded chunks.

        Parameters
        ----------
        rows, columns : integer ndarray of shape (cells,)
            The cells, in any order. They must be in range.
        consume : callable
            Called as ``consume(requested, selection)`` on worker threads, once for each cell in all.
            ``requested.positions`` says which cells these are. The arrays are reused afterwards.
        k : int
        queries : Matrix of shape (any, n_columns), optional
            The matrix that `rows` refers to. By default the indexed one.
        limit : float
            The largest distance at which a row may be a donor.
        """
        if not len(rows):
            return
        sorted_rows, positions = sorted_with_order(rows.astype(np.int32, copy=False))
        requested = Requested(positions, sorted_rows, columns[positions].astype(np.int32))
        asking = self.rows if queries is None else queries
        with np.errstate(over="ignore"):
            # Rounded as the distances are, so that every route cuts at the same one.
            limit = float(np.result_type(asking.values, self.rows.values).type(limit))
        search = _Search(self, asking, queries is None, max(1, min(k, self.longest)), limit, consume)
        for route in (
            search.from_donors,
            search.from_shortlists,
            search.from_columns,
            search.from_lists,
            search.from_blocks,
        ):
            if len(requested.positions):
                requested = route(requested)

    @property
    def is_mostly_filled(self) -> bool:
        return len(self.postings.values) >= _COMMON * len(self.rows) * len(self.postings)

    @cached_property
    def first_alike(self) -> np.ndarray:
        """For each column, the first that the same rows have."""
        firsts: dict[bytes, int] = {}
        postings = np.split(self.postings.columns, self.postings.starts[1:-1])
        return np.array([firsts.setdefault(rows.tobytes(), column) for column, rows in enumerate(postings)])

    @cached_property
    def entry_of(self) -> np.ndarray:
        """The entry of `postings` for each (row, column), or -1."""
        size = len(self.postings.values)
        table = np.full((len(self.rows), len(self.postings)), -1, np.int32 if size < 2**31 else np.int64)

        def enter(span: slice, block: Compressed) -> None:
            first = self.postings.starts[span.start]
            table[block.columns, span.start + entry_rows(block)] = np.arange(
                first, first + len(block.columns)
            )

        in_row_blocks(enter, self.postings, self.n_threads)
        return table

    @cached_property
    def column_reach(self) -> np.ndarray:
        """To how many indexed rows each of their columns can lead a query.

        A pair that must share n columns shares one besides the n − 1 fullest, so those lead nowhere new.
        """
        lengths, options = column_lengths(self.rows.compressed()), self.index.options
        least = max(options.min_overlap, options.definition.least_overlap if options.missing == "skip" else 0)
        lengths[np.argsort(-lengths)[: max(least - 1, 0)]] = 0
        return lengths


@dataclass(frozen=True)
class _Search:
    """One call of `Donors.select`. Each route settles the cells that suit it and returns the others."""

    donors: Donors
    queries: Matrix
    is_self_join: bool
    k: int
    limit: float
    consume: Consumer

    def from_donors(self, requested: Requested) -> Requested:
        """Use the symmetry of distances, when the cells' columns hold far fewer rows than are asking."""
        donors, n_queries = self.donors, requested.n_queries
        most = min(n_queries // 2, tuning.PAIRS_FROM_DONORS // len(donors.rows))
        if self.queries is not donors.rows or donors.lengths[requested.columns].max() > most:
            return requested
        asked, lends = np.zeros(len(donors.postings), bool), np.zeros(len(donors.rows), bool)
        asked[requested.columns] = True
        lends[take_rows(donors.postings, np.flatnonzero(asked)).columns] = True
        rows = np.flatnonzero(lends).astype(np.int32)
        if len(rows) > most:
            return requested
        group, distances = ByQuery.of(requested), donors.index.distances(take_rows(donors.rows, rows)).T
        for span in spans(len(group.queries), tuning.PAIRS_PER_BATCH // max(len(rows), 1)):
            part = group.part(span)
            starts = np.arange(len(part.queries) + 1) * len(rows)
            flat = np.ascontiguousarray(distances[part.queries]).ravel()
            self._select_from_lists(part, Entries(starts, np.tile(rows, len(part.queries)), flat))
        return requested.take(slice(0))

    def from_shortlists(self, requested: Requested) -> Requested:
        """Look for common columns among each query's nearest rows, rather than among all their postings."""
        donors, n_rows = self.donors, len(self.donors.rows)
        if not (donors.has_shortlists and donors.is_mostly_filled):
            return requested
        lengths = donors.lengths[requested.columns]
        common = lengths >= _COMMON * n_rows
        fill = lengths.min(where=common, initial=n_rows) / n_rows
        # The expected need, and four standard deviations more.
        depth = math.ceil((self.k + 4 * math.sqrt(self.k * (1 - fill)) + 2) / fill)
        group = ByQuery.of(requested if common.all() else requested.take(common))
        # A query with a rare column gets measured twice, which only long scans for its others can repay.
        repaid = common.all() or lengths.sum(where=common) > 4 * n_rows * len(group.queries)
        if depth > min(_LONGEST_SHORTLIST, n_rows // _SAVING) or not repaid:
            return requested
        unsettled = np.zeros(requested.positions.max() + 1, bool)
        # The scramble must see the whole of a tie at the k-th place, which can outrun the first shortlist.
        longer = min(_LONGEST_SHORTLIST, n_rows // _SAVING, _LONGER_FOR_TIES * depth)
        for length in (depth, longer) if donors.stride and longer > depth else (depth,):
            unsettled[:] = False
            for span in spans(len(group.queries), tuning.PAIRS_PER_BATCH // length):
                unsettled[self._select_from_shortlists(group.part(span), length)] = True
            if not unsettled.any():
                break
            group = ByQuery.of(group.requested.take(unsettled[group.requested.positions]))
        unsettled[requested.positions[~common]] = True
        return requested.take(unsettled[requested.positions])

    def from_columns(self, requested: Requested) -> Requested:
        """Search only the rows that have a column, once for all the columns that the same rows have."""
        donors = self.donors
        # The k nearest alone would not show the scramble the whole of a tie.
        if donors.stride or not (donors.has_shortlists and donors.is_mostly_filled):
            return requested
        alike, order = sorted_with_order(donors.first_alike[requested.columns])
        starts, n_queries = np.flatnonzero(np.diff(alike, prepend=-1)), requested.n_queries
        if n_queries < _QUERIES_PER_SEARCH * len(starts):
            return requested
        groups = [ByQuery.of(requested.take(cells)) for cells in np.split(order, starts[1:])]
        if sum(len(group.queries) for group in groups) > _SEARCHES_PER_QUERY * n_queries:
            return requested
        for column, group in zip(alike[starts], groups, strict=True):
            has_column = donors.entry_of[:, column] >= 0
            for span in spans(len(group.queries), tuning.PAIRS_PER_BATCH // self.k):
                self._select_from_shortlists(group.part(span), self.k, has_column)
        return requested.take(slice(0))

    def from_lists(self, requested: Requested) -> Requested:
        """Fetch only the defined distances of the queries that share a column with few rows."""
        donors, group = self.donors, ByQuery.of(requested)
        few = len(group.queries) * len(donors.rows) <= FULL_PAIRS_PER_VALUE * donors.rows.values.size
        if few or donors.index.options.min_overlap == 0:
            return requested
        queries = take_rows(self.queries, group.queries).compressed()
        reach = row_sums(queries, donors.column_reach[queries.columns]).astype(np.int64)
        is_sparse = reach * _SAVING <= len(donors.rows)
        chosen = np.repeat(is_sparse, np.diff(group.starts))
        group = ByQuery.of(requested.take(chosen))
        for span in spans_by_cost(reach[is_sparse], tuning.PAIRS_PER_BATCH):
            part = group.part(span)
            near = donors.index.radius_neighbors(take_rows(self.queries, part.queries), radius=self.limit)
            lists = Entries(
                near.indptr.astype(np.int64), near.indices.astype(np.int32, copy=False), near.data
            )
            self._select_from_lists(part, lists)
        return requested.take(~chosen)

    def from_blocks(self, requested: Requested) -> Requested:
        group, postings = ByQuery.of(requested), self.donors.pattern

        def select(first: int, block: np.ndarray) -> None:
            part, work = group.part(slice(first, first + len(block))), self._workspace(block.dtype)
            for chunk, cells, picks in self._chunks(part.requested, part.slots()):
                select_from_block(block, cells, postings, self.limit, work, picks)
                self.consume(chunk, picks)

        self.donors.index.map_distances(take_rows(self.queries, group.queries), select)
        return requested.take(slice(0))

    def _select_from_lists(self, group: ByQuery, lists: Entries) -> None:
        def select(requested: Requested, slots: np.ndarray) -> None:
            dtype = lists.values.dtype
            spread, work = np.full(len(self.donors.rows), np.nan, dtype), self._workspace(dtype)
            longest = int(np.diff(lists.starts).max()) if self.donors.has_shortlists else 0
            found = Narrowed(np.empty(longest, np.uint32), np.empty(longest, np.int64))
            for chunk, cells, picks in self._chunks(requested, slots):
                select_from_lists(lists, spread, found, cells, self.donors.pattern, self.limit, work, picks)
                self.consume(chunk, picks)

        self._on_threads(group, select)

    def _select_from_shortlists(
        self, group: ByQuery, depth: int, allowed: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the positions of the cells whose shortlist ran out."""
        index, entry_of, unsettled = self.donors.index, self.donors.entry_of, [np.empty(0, np.intp)]
        if (
            self.is_self_join
            and 2 * len(group.queries) > len(self.queries) <= tuning.PAIRS_PER_BATCH // depth
        ):
            # Among all the rows, each pair is measured only once.
            distances, nearest = (
                field[group.queries] for field in index.kneighbors(k=depth, allowed=allowed)[:2]
            )
        else:
            own = group.queries if self.is_self_join else None
            distances, nearest, _ = index.kneighbors(
                take_rows(self.queries, group.queries), k=depth, allowed=allowed, exclude=own
            )

        def select(requested: Requested, slots: np.ndarray) -> None:
            for chunk, cells, picks in self._chunks(requested, slots):
                select_from_shortlists(
                    nearest, distances, entry_of, self.donors.pattern, cells, self.limit, picks
                )
                settled = picks.counts >= 0
                if not settled.all():
                    unsettled.append(chunk.positions[~settled])
                    chunk, picks = chunk.take(settled), Selection(*(field[settled] for field in picks))
                if settled.any():
                    self.consume(chunk, picks)

        self._on_threads(group, select)
        return np.concatenate(unsettled)

    def _on_threads(self, group: ByQuery, select: Callable[[Requested, np.ndarray], None]) -> None:
        slots, n_threads = group.slots(), self.donors.n_threads
        tasks = list(spans(len(slots), tuning.CELLS_PER_TASK))
        run_tasks(lambda span: select(group.requested.take(span), slots[span]), tasks, n_threads)

    def _chunks(
        self, requested: Requested, slots: np.ndarray
    ) -> Iterator[tuple[Requested, Cells, Selection]]:
        donors, size = self.donors, max(1, min(len(slots), tuning.SLOTS_PER_CHUNK // self.k))
        buffers = np.empty(size, np.int32), np.zeros((size, self.k), np.int64), np.zeros((size, self.k))
        excluded = requested.queries if self.is_self_join else np.full(len(slots), -1, np.int32)
        for span in spans(len(slots), size):
            chunk = requested.take(span)
            picks = Selection(*(field[: len(chunk.positions)] for field in buffers))
            cells = Cells(slots[span], chunk.columns, excluded[span], donors.own_distance, donors.stride)
            yield chunk, cells, picks

    def _workspace(self, dtype: np.dtype) -> Workspace:
        size = self.donors.longest + RUN
        return Workspace(
            aligned_zeros((size,), dtype), np.empty(size, np.uint32), np.empty(size), np.empty(size, np.int64)
        )
