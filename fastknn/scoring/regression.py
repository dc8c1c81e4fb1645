"""Learn how much each of an item's neighbours says about it.

The weights w of item j's neighbours N are those that best rebuild j's likings from theirs:

    (G[N, N] + diag(G[N, N]) + ridge · I) w = G[N, j],    where G = X'X

X holds the likings, scaled as in `balanced`. Neighbours that say the same thing share one weight, which
similarities cannot do. The method follows Bell and Koren's jointly derived weights (2007), Ning and Karypis's
SLIM with feature selection (2011) and Steck's EASE (2019).
"""

import math
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..data import Compressed
from ..data.compressed import (
    entries_of,
    entry_rows,
    gathered_rows,
    in_row_blocks,
    in_slot_blocks,
    mapped_entries,
    row_sums,
    spans_by_cost,
    transposed,
    transposed_with_ranks,
)
from ..kernels.scoring.cholesky import LANES, TILE, Workspace, solve_systems
from ..kernels.scoring.gram import Gram, Systems, fill_systems
from ..kernels.scoring.votes import GROUP
from ..runtime import (
    FLOAT32,
    Advance,
    aligned_zeros,
    offsets,
    padded,
    require_memory,
    run_ranges,
    run_tasks,
    tuning,
    unreported,
    with_scratch,
)
from ..spelling import option

_SAMPLED, _AVERAGINGS = 12, 16
_NO_HEAD = np.empty(0, np.float32)


def balanced(likings: Compressed, n_threads: int = 1) -> Compressed:
    """Return float32 likings with a mean square of 1, and then each user's weighed by 1 / √(their items).

    The weights apply to products of two likings, and average 1 over the ratings.
    """
    lengths, largest = likings.lengths(), max(likings.values.max(), -likings.values.min())

    def scaled(rows: Compressed) -> np.ndarray:
        return (rows.values / largest).astype(np.float32, copy=False)

    values = mapped_entries(lambda _, rows: np.square(scaled(rows)), likings, np.float32, n_threads)
    user_weights = np.maximum(lengths, 1) ** -0.5 * (len(values) / np.sqrt(lengths).sum())
    factors = np.sqrt(user_weights / values.mean(dtype=np.float64)).astype(np.float32)
    del values

    def weighed(span: slice, rows: Compressed) -> np.ndarray:
        return scaled(rows) * np.repeat(factors[span], lengths[span])

    return replace(likings, values=mapped_entries(weighed, likings, np.float32, n_threads))


class Regressions:
    """One small system for each item, to be solved in any batches, on any machine, with the same bits.

    Parameters
    ----------
    items : Compressed of shape (items, users)
        The `balanced` likings, transposed, with the most rated item first.
    neighbors : integer ndarray of shape (items, k)
        -1 marks an empty slot.
    ridge : float

    Attributes
    ----------
    members : uint32 ndarray of shape (items, most)
        Each item's neighbours and the item itself, rising. Only the first `sizes[item]` mean anything.
    """

    def __init__(self, items: Compressed, neighbors: np.ndarray, ridge: float, n_threads: int = 1) -> None:
        members = np.empty((len(items), neighbors.shape[1] + 1), np.uint32)
        self.sizes, self._own = np.empty(len(items), np.int32), np.empty(len(items), np.int32)

        def sort_members(span: slice) -> None:
            some = members[span].view(np.int32)
            some[:, 0], some[:, 1:] = np.arange(span.start, span.stop), neighbors[span]
            self.sizes[span] = np.count_nonzero(some >= 0, axis=1)
            self._own[span] = np.count_nonzero(members[span] < members[span, :1], axis=1)
            members[span].sort(axis=1)

        in_slot_blocks(sort_members, members.shape, n_threads)
        self.members = np.ascontiguousarray(members[:, : self.sizes.max()])
        self.items, self._ridge, self._is_prepared = items, ridge, False

    def without_ratings(self) -> "Regressions":
        """Return a copy to send where the ratings already are. It solves once it has them as its `items`."""
        light = copy(self)
        del light.items
        return light

    def prepare(self, n_threads: int) -> None:
        """Make the forms of the ratings that `solve` reads, unless that is done."""
        if self._is_prepared:
            return
        items = self.items
        earlier = np.empty(len(items.values), np.int32)
        users = transposed_with_ranks(items, n_threads, earlier, GROUP)
        size = math.sqrt(np.mean(np.square(self.sizes, dtype=np.float64)))
        is_long = _long_users(users.lengths(), len(items), size)
        long = users.take(np.flatnonzero(is_long))
        self._long = np.zeros((len(items), padded(len(long), LANES)), np.float32)
        self._long[long.columns, entry_rows(long)] = long.values
        diagonal, self._row_cycles = np.empty(len(items), np.float32), np.empty(len(items))

        def measure(span: slice, rows: Compressed) -> None:
            n_terms = earlier[items.starts[span.start] : items.starts[span.stop]]
            n_terms[is_long[rows.columns]] = 0
            self._row_cycles[span] = 30 * rows.lengths() + 2 * row_sums(rows, n_terms)
            # The solver adds the long users' squares once more.
            squares = 2 * row_sums(rows, np.square(rows.values)) + min(self._ridge, 1e30)
            diagonal[span] = squares - np.square(self._long[span]).sum(axis=1, dtype=np.float64)

        in_row_blocks(measure, items, n_threads)
        self._gram = Gram(entries_of(items), entries_of(users), earlier, diagonal, _NO_HEAD)
        self._is_prepared = True

    def voters(self, weights: np.ndarray, items: np.ndarray, names: np.ndarray, n_threads: int) -> Compressed:
        """Return the weights of all items as a row for each of `items`, with its neighbours' `names` as columns."""

        def pick(span: slice) -> tuple[np.ndarray, np.ndarray]:
            some, places = items[span], np.arange(self.members.shape[1], dtype=np.int32)
            voting = (places < self.sizes[some, None]) & (places != self._own[some, None])
            return weights[some][voting], names.take(self.members[some][voting])

        return gathered_rows(pick, self.sizes[items] - 1, len(names), np.float32, n_threads)

    def batches(self, items: np.ndarray, multiple: int = 1, most_bytes: float = math.inf) -> list[np.ndarray]:
        """Deal out the places in `items` of those that have neighbours, so that each batch takes bounded memory."""
        places = np.flatnonzero(self.sizes[items] > 1)
        if not len(places):
            return []
        n_bytes = 4 * _triangle(self.sizes[items[places]])
        most_bytes = min(most_bytes, tuning.systems_bytes(len(self.items.values), self.members.size))
        count = padded(math.ceil(n_bytes.sum() / most_bytes), multiple)
        if count == 1:
            return [places]
        # Each batch sums the rows of G that it needs, so items with neighbours in common go together.
        order = np.argsort(self._line[items[places]])
        return [
            places[order[span]] for span in spans_by_cost(n_bytes[order], int(n_bytes.sum()) // count + 1)
        ]

    @cached_property
    def _line(self) -> np.ndarray:
        """A place on a line for each item, near those of its neighbours: noise, averaged over them many times."""
        slots = (np.arange(_SAMPLED) * self.sizes[:, None]) // _SAMPLED
        some = np.take_along_axis(self.members, slots, axis=1).T.astype(np.intp, order="C")
        line = np.random.default_rng(0).standard_normal(len(self.sizes))
        for _ in range(_AVERAGINGS):
            line = line[some].mean(axis=0)
        return line

    def head_spans(self, count: int) -> list[slice]:
        """Cut the first rows of G into about so many runs. Every batch needs those, and they are short but costly."""
        lengths = self.items.lengths()[: math.isqrt(len(self.items.values))]
        # An item's row has a term for each of its raters' more popular items.
        n_terms = (lengths * (lengths.cumsum() / self.items.shape[1] + 30)).astype(np.int64)
        return list(spans_by_cost(n_terms, int(n_terms.sum()) // count + 1))

    def head(self, span: slice, n_threads: int = 1, advance: Advance = unreported) -> np.ndarray:
        """Return a run of rows of G's lower triangle, as a system of all items up to its last would hold them."""
        self.prepare(n_threads)
        first, stop = _triangle(np.array([span.start, span.stop]))
        members, sizes = np.arange(span.stop, dtype=np.uint32)[None], np.array([span.stop], np.int32)
        system = Systems(members, sizes, np.array([-first]), np.empty(stop - first, np.float32))
        self._fill(system, _NO_HEAD, [], n_threads, advance, span.start)
        return system.triangles

    def solve(
        self,
        items: np.ndarray,
        n_threads: int = 1,
        advance: Advance = unreported,
        head: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the float32 weights of these items' members, of shape (items, most).

        `advance` counts shares of the whole, and `head` holds the joined runs of `head_spans`.
        """
        self.prepare(n_threads)
        batches = self.batches(items)
        side = padded(self.members.shape[1], TILE)
        # The solver reads as far in each triangle as in the largest.
        n_cells = (
            max((_triangle(self.sizes[items[places]]).sum() for places in batches), default=0)
            + side**2
            + LANES
        )
        require_memory(
            4 * (int(n_cells) + n_threads * LANES * side * (side + 2 * LANES)),
            f"learning the weights of {self.members.shape[1] - 1:,} neighbours",
            f"lower {option('k')}, or pass {option('weights', 'similarity')}",
        )
        triangles = np.empty(n_cells, np.float32)
        rows: list[np.ndarray] = []
        workspaces: list[Workspace] = []
        weights = np.zeros((len(items), self.members.shape[1]), np.float32)
        sums_head = head is None and len(batches) > 1

        def advance_step(share: float) -> None:
            advance(share / (len(batches) + sums_head))

        if head is None:
            head = self.head(self.head_spans(1)[0], n_threads, advance_step) if sums_head else _NO_HEAD
        for places in batches:
            batch = items[places]
            sizes = self.sizes[batch]
            systems = Systems(self.members[batch], sizes, offsets(_triangle(sizes)), triangles)
            self._fill(systems, head, rows, n_threads, advance_step)
            weights[places] = self._solved(systems, self._own[batch], workspaces, n_threads)
        return weights

    def _fill(
        self,
        systems: Systems,
        head: np.ndarray,
        rows: list[np.ndarray],
        n_threads: int,
        advance: Advance,
        first: int = 0,
    ) -> None:
        """Write the rows that the items from `first` on have in the systems."""
        most, n_items = systems.members.shape[1], len(self.sizes)
        places = np.arange(most, dtype=np.int32)

        def pick(span: slice) -> tuple[np.ndarray, np.ndarray]:
            held = places < systems.sizes[span, None]
            return np.broadcast_to(places, held.shape)[held], systems.members[span][held]

        uses = transposed(gathered_rows(pick, systems.sizes, n_items, np.int32, n_threads), n_threads)
        n_uses = uses.lengths()
        is_summed = n_uses > 0
        is_summed[: math.isqrt(2 * len(head))] = False
        cycles = (n_uses * (50 + most) + self._row_cycles * is_summed).astype(np.int64)[first:]
        fill = partial(fill_systems, self._gram._replace(head=head), entries_of(uses))

        def work(span: slice) -> None:
            with_scratch(
                rows,
                partial(np.zeros, n_items),
                lambda row: fill(first + span.start, first + span.stop, row, systems),
            )
            advance(cycles[span].sum() / total)

        total = cycles.sum()
        work(slice(0, 0))  # Compiles here, where Ctrl-C can reach it.
        share = math.ceil(tuning.task_cycles(total, n_threads))
        run_tasks(work, list(spans_by_cost(cycles, share)), n_threads)

    def _solved(self, systems: Systems, own: np.ndarray, pool: list[Workspace], n_threads: int) -> np.ndarray:
        out = np.zeros(systems.members.shape, np.float32)
        side = padded(self.members.shape[1], TILE)

        def workspace() -> Workspace:
            shapes = (side, side + LANES + 1, LANES), (side, LANES, LANES), (side, LANES)
            matrix, panel, solution = (aligned_zeros(shape, FLOAT32) for shape in shapes)
            return Workspace(matrix, panel, solution, np.zeros(LANES, np.int64), np.zeros(LANES, np.int32))

        def work(first: int, stop: int) -> None:
            solve = partial(solve_systems, systems, own, self._long, first, stop)
            with_scratch(pool, workspace, lambda scratch: solve(scratch, out))

        cycles = len(out) * side**2 * (side / 6 + self._long.shape[1] / 2 + 8) / LANES
        run_ranges(work, len(out), cycles, n_threads, LANES)
        return out


def _triangle(sizes: np.ndarray) -> np.ndarray:
    return sizes * (sizes.astype(np.int64) + 1) // 2


def _long_users(lengths: np.ndarray, n_items: int, size: float) -> np.ndarray:
    """Mark the users whose pairs of items are more work than a visit, by vectors, to every system of this size."""
    long = np.flatnonzero(lengths > tuning.LONG_USER_SHARE * size * math.sqrt(n_items))
    # They are held densely, in no more cells than there are ratings.
    long = long[np.argsort(-lengths[long], kind="stable")[: max(16, int(lengths.sum()) // n_items)]]
    is_long = np.zeros(len(lengths), bool)
    is_long[long] = True
    return is_long
