"""How the cost of `fastknn recommend` grows with the data, and what it makes of more threads than cores."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scipy import sparse

import fastknn as fk
from fastknn import cli

from .. import data
from ..workload import Rival, Size, Step, Target, Trial, Workload
from .lists import learned_lists, yardstick


def netflix_shaped(size: Size) -> sparse.csr_array:
    """Return 100M ratings of 480,189 × 17,770."""
    return data.ratings(size.of(480_189), 17_770, per_user=209.3, most=17_000, item_skew=1.9)


def million_items(size: Size) -> sparse.csr_array:
    """Return 5M ratings of 500,000 × 1,000,000."""
    return data.ratings(size.of(500_000), size.of(1_000_000), per_user=10, most=1000, item_skew=1.5)


def command(R: sparse.csr_array) -> Callable[[], None]:
    """Save ratings as Parquet, and return the default command on them into a folder."""
    import pyarrow.parquet

    home, cells = TemporaryDirectory(), R.tocoo()
    table = pyarrow.table({"user": cells.row, "item": cells.col, "rating": cells.data})
    pyarrow.parquet.write_table(table, Path(home.name, "ratings.parquet"))
    data.ratings.cache_clear()

    def run() -> None:
        with TemporaryDirectory() as folder:
            if status := cli.main(["recommend", str(Path(home.name, "ratings.parquet")), "-o", f"{folder}/"]):
                raise RuntimeError(f"fastknn recommend exited with {status}")

    return run


def tenfold(size: Size, *, source: Callable[[Size], sparse.csr_array]) -> Trial:
    return Trial(command(source(size)), yardstick(command(source(Size(size.factor / 10)))))


def beside_implicit(size: Size) -> Trial:
    R = data.movielens_25m(size)

    def peer(_: Any) -> Rival:
        from implicit.nearest_neighbours import CosineRecommender

        def lists() -> Any:
            model, rows = CosineRecommender(K=100), sparse.csr_matrix(R, dtype="float64")
            model.fit(rows, show_progress=False)
            return model.recommend(range(R.shape[0]), rows, N=10)

        return Rival([Step(lists)])

    return Trial(partial(learned_lists, R), peer)


def too_many_threads(size: Size) -> Trial:
    R = data.movielens_1m(Size(4 * size.factor))

    def lists(n_jobs: int) -> fk.Table:
        return fk.Recommender(n_jobs=n_jobs).fit(R).recommend()

    return Trial(partial(lists, 16), yardstick(partial(lists, 2)))


_tenfold = partial(
    Workload, peer="a tenth of them", target=Target(12, at_most=True), long=True, overhead=True
)

WORKLOADS = [
    _tenfold(
        "Growth-ratings",
        "fastknn recommend -o folder/ on 100M ratings",
        build=partial(tenfold, source=netflix_shaped),
        memory=Target(6000, at_most=True),
    ),
    _tenfold(
        "Growth-items",
        "The same on a million items, 5M ratings",
        build=partial(tenfold, source=million_items),
    ),
    Workload(
        "Lists-implicit",
        "Learn weights and recommend 10 to 160,000 users, 25M ratings",
        "implicit's plain cosine neighbours and lists",
        beside_implicit,
        Target(3),
        long=True,
    ),
    Workload(
        "Lists-threads",
        "Learn weights and recommend 10 on 16 threads, 4M ratings",
        "two threads",
        too_many_threads,
        Target(1.15, at_most=True),
        overhead=True,
    ),
]
