"""All block sizes, and a way for tests and benchmarks to overrule the choices made from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

# Threads
LONGEST_TASK_CYCLES = 20e6
"""Some milliseconds: long beside a call from Python, and short beside a person's wait after Ctrl-C."""
SHORTEST_TASK_CYCLES = 5e5
"""Less work than this does not pay for waking a thread."""
TASK_START_CYCLES = 2e5
"""For about so long a task holds the GIL, as its last kernel has pushed the interpreter out of the cache."""
TASKS_PER_THREAD = 8
MOST_REPLAYED_CYCLES, MOST_REPLAYED_VALUES = 1.5e6, 2**17
"""A search up to this size is quicker replayed on one thread than planned anew for several."""

# Engines
PADDING = 64
"""Positions come in multiples of this, the widest tile, so that no vector load runs past an array."""
BROADCAST_BYTES = 256 * 2**10
"""The dense engine keeps this much of the queries in the level 2 cache while all rows pass by."""
MOST_BROADCAST_ROWS = 256
PASSING_BYTES = 2 * 2**20
"""The most rows that one task packs for itself."""
FLOAT32_CHUNK = 128
"""So many float32 additions err by under 1e-5 at worst, and keep star ratings exact."""
CENTERED_CHUNK = 64
"""Pearson magnifies that error, as its sums partly cancel."""
BYTE_CHUNK = 2**14
RANKS_BYTES = 16 * 2**20
"""Where a full tile's ranks would take more, the ranked engine takes a narrow one."""

# Pruning
LEAF_ROWS = 32
TREE_CHILDREN = 8
TREE_BLOCK = 256
"""So many queries descend the tree together, unless they could then hold up Ctrl-C."""
LONGEST_BLOCK_CYCLES = 1e9
MOST_TREE_TASK_PAIRS = 2**29
"""A task of a radius search has no more pairs than this, before the tree has passed over any."""
PILOT_QUERIES = 32
"""So many queries try a way of pruning first, and show whether it pays."""
FEWEST_QUANTIZED_ROWS = 2048
CANDIDATE_BYTES = 64
"""What one candidate takes while the lists are made."""
SAMPLED_ONE_IN = 16
"""The share of Y from which the reach of each query's candidates is guessed."""

# Tiles
SLAB_BYTES = 16 * 2**20
"""Queries are packed, and their lists held, this much at a time for every `THREADS_PER_SLAB` threads."""
THREADS_PER_SLAB = 4
SLAB_CYCLES = 40e6
"""Where each thread takes slabs of its own, one is about this much work."""
AMPLE_SLABS = 128
"""Planning such a slab holds the GIL for some tenths of a millisecond, so many threads get few each."""
OWN_SLAB_BYTES = 4 * 2**20
BLOCK_BYTES = 4 * 2**20
"""The distances that `Index.map_distances` hands over at once."""
MAPPED_BLOCK_BYTES = 32 * 2**20
"""The same for a mapped Y, where each block costs a pass over the file."""
STRIP_COLUMNS = 8192
"""A strip of a mapped result this wide touches few enough pages at a time, in either memory order."""
FEWEST_ROWS_TO_SORT_OUT = 256
"""With fewer queries or rows, looking for odd rows and copying the others would not pay."""
FIRST_PAIRS_PER_TASK = 2**16
"""The capacity for the pairs within a radius, until a task finds more."""
FEW_PAIRS = 1024
BAND_ROWS = 512
"""Each band of a condensed matrix packs the later rows again, which this many rows of distances repay."""
SHORT_TILE_TERMS = 2**30
"""A tile of up to so many queries × values ends soon after Ctrl-C, even on one thread."""

# Memory maps
WHOLE_MAP_BYTES = 16 * 2**20
"""A map up to this size is treated as any other array."""
PARTS_PER_MAP = 24
"""A search holds up to four parts' worth of memory, which should be a small share of the file."""
LEAST_PART_BYTES, MOST_PART_BYTES = 4 * 2**20, 16 * 2**20
LEAST_SHARE_BYTES = 2**20
"""Where each thread takes a part of its own."""

# Scoring
ROWS_PER_BLOCK = 2**20
"""The usual size of one table in a stream of them."""
ROWS_PER_LARGE_BLOCK = 2**22
"""Each block of estimates measures its rows' distances anew, so a result that is wanted whole has large ones."""
SLOTS_PER_CHUNK = 2**15
"""Picked donors: few enough to stay in cache until they are weighed."""
CELLS_PER_TASK, PEOPLE_PER_TASK = 2**13, 256
PAIRS_PER_BATCH, PAIRS_FROM_DONORS = 2**22, 2**25
"""Distances held at once in shortlists or compressed lists, and from the donors' side."""
NEIGHBORS_AT_ONCE = 2**23
"""Finding every row's neighbours at once measures each pair once and not twice, but must hold them all."""
GAPS_PER_BATCH = 2**22
FEWEST_DENSE_VOTES = 4096
"""A voter for fewer items than this is walked like any other."""
FEWEST_SCREENED_PEOPLE, LEAST_SCREEN_GAIN_CYCLES = 16, 2e8
"""Lists are screened only where that saves enough to be worth another kernel."""
ROUGH_SCORES_BYTES = 4 * 2**20
FEWEST_ENTRIES_FOR_KERNELS = 2**19
"""NumPy and SciPy count and transpose smaller matrices, which spares a small job the compiler."""

# Estimates
ENTRIES_PER_BLOCK, RATINGS_PER_TASK = 2**17, 2**19
"""For passes over the ratings: in NumPy, whose temporary arrays should stay in cache, and in a kernel."""
RATINGS_PER_USER_BLOCK, ROWS_AT_ONCE_BYTES = 2**18, 4 * 2**20
"""A block of users, and the rows of item similarities that read it in turn, should stay in the level 3 cache."""
LONGEST_VOTE_TASK_CYCLES = 1e9
CACHED_ROW_COST_PER_ITEM = 4
"""A row of item similarities is kept only if it takes this many products for each of its columns."""
LEAST_ROW_CACHE_BYTES, ROW_CACHE_BYTES_PER_RATING = 64 * 2**20, 8

# Imputing
CELLS_PER_BLOCK = 2**16
"""For passes over a table in NumPy. It decides the last bits, as do the next two."""
PRODUCTS_PER_TASK, MOMENTS_BYTES = 2**21, 32 * 2**20
"""A task of a linear model, and the most that the sums of such tasks take before they are added up."""
PAIRS_PER_COLUMN_TASK = 2**25, 2**28
"""A column's search may always be one task up to the first number, and never past the second."""
QUERIES_PER_THREAD, REGRESSIONS_PER_TASK = 2**13, 2**9

# Files and folders
CELLS_PER_BATCH = 2**18
PARQUET_GROUP_ROWS = 2**19
PARTS_PER_JOB = 16
FEWEST_PART_KEYS, MOST_PART_KEYS = 256, 2**14
FEWEST_PART_PAIRS, MOST_PART_PAIRS = 2**16, 2**23

# Learned weights
LEAST_SYSTEMS_BYTES, MOST_SYSTEMS_BYTES = 192 * 2**20, 448 * 2**20
SYSTEMS_BYTES_PER_RATING = 24
"""Each batch of small systems costs up to one pass over the ratings, so more ratings get larger batches."""
SYSTEMS_BYTES_PER_MEMBER = 20
"""Less than the search took for each neighbour. With this, a longer catalogue needs no more batches."""
LONG_USER_SHARE = 0.12
"""A user with more items than this × k × √items is added to the systems directly. It decides the last bits."""

# Clusters
FEWEST_TASK_KEYS = 64
CALLER_NEIGHBORS_AT_ONCE = 2**25
MESSAGE_BYTES = 8 * 2**20
"""Longer messages hold up the scheduler, and Dask warns of them."""
WORKER_PART_BYTES = 256 * 2**20
TILES_PER_WORKER_THREAD = 16
BANDS_PER_WORKER_THREAD = 2
"""Each band of a self-join fills lists for all later rows, which the caller must merge."""
KEPT_PARTS_BYTES = 2**30
"""The scheduler holds whatever the caller has sent, for as long as it may be needed again."""


class Forced(NamedTuple):
    strategy: str | None = None
    """The name of a strategy to take wherever it gives the right bits."""
    task_cycles: float | None = None
    use_bytes: bool = True
    pruning: bool = True
    """False leaves out the strategies that skip pairs by a bound."""


_FORCED: ContextVar[Forced] = ContextVar("forced", default=Forced())  # noqa: B039 - a tuple cannot change
current = _FORCED.get


@contextmanager
def forced(**choices: Any) -> Iterator[None]:
    """Within this context and thread, overrule some of the choices in `Forced`."""
    token = _FORCED.set(Forced(**choices))
    try:
        yield
    finally:
        _FORCED.reset(token)


def task_cycles(total_cycles: float, n_threads: int, longest: float = LONGEST_TASK_CYCLES) -> float:
    """Return how much of a job one task should be."""
    fair = total_cycles / (TASKS_PER_THREAD * n_threads) if n_threads > 1 else total_cycles
    # Tasks start one at a time. So they must be long enough to keep all threads busy, or else as many as pay.
    unhindered = min(n_threads * TASK_START_CYCLES, (total_cycles * TASK_START_CYCLES) ** 0.5)
    return current().task_cycles or min(max(fair, SHORTEST_TASK_CYCLES, unhindered), longest)


def rows_within(n_bytes: int, row_bytes: float, multiple: int) -> int:
    """Return how many rows fit in `n_bytes`, as a positive multiple of `multiple`."""
    return (
        multiple if current().task_cycles else max(1, int(n_bytes / max(row_bytes, 1)) // multiple) * multiple
    )


def row_cache_bytes(n_ratings: int) -> int:
    """Return how much memory the kept rows of item similarities may take."""
    return max(ROW_CACHE_BYTES_PER_RATING * n_ratings, LEAST_ROW_CACHE_BYTES)


def systems_bytes(n_ratings: int, n_members: int) -> int:
    """Return how much memory one batch of small systems may take."""
    usual = min(max(SYSTEMS_BYTES_PER_RATING * n_ratings, LEAST_SYSTEMS_BYTES), MOST_SYSTEMS_BYTES)
    return 2**12 if current().task_cycles else max(usual, SYSTEMS_BYTES_PER_MEMBER * n_members)
