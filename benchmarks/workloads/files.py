"""Reading ratings and writing results."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import fastknn as fk

from .. import data
from ..workload import Rival, Size, Step, Target, Trial, Workload

_ABOUT_TENFOLD = Target(12, None, at_most=True)


class RatingFile:
    """A CSV of ratings in MovieLens's layout, which lasts as long as this object."""

    def __init__(self, size: Size) -> None:
        import pandas as pd

        entries = data.movielens_1m(size).tocoo()
        seconds = np.random.default_rng(0).integers(956_703_932, 1_046_454_590, entries.nnz)
        columns = {"userId": entries.row + 1, "movieId": entries.col + 1, "rating": entries.data}
        self._folder = TemporaryDirectory()
        self.path = Path(self._folder.name, "ratings.csv")
        pd.DataFrame({**columns, "timestamp": seconds}).to_csv(self.path, index=False)

    def read(self) -> Any:
        return fk.read_ratings(self.path)


def reading(size: Size) -> Trial:
    file = RatingFile(size)

    def peer(ours: Any) -> Rival:
        import pandas as pd

        def difference(frame: Any) -> float:
            # The file is sorted by user and item, as the matrix is.
            return float(np.abs(ours.matrix.data - frame["rating"].to_numpy()).max())

        return Rival([Step(partial(pd.read_csv, file.path))], difference)

    return Trial(file.read, peer)


def tenfold_reading(size: Size) -> Trial:
    small, large = (RatingFile(Size(size.factor * factor)) for factor in (0.5, 5))
    return Trial(large.read, lambda _: Rival([Step(small.read)]))


def tenfold_writing(size: Size) -> Trial:
    from fastknn.io.write import write_csv
    from fastknn.runtime.files import whole_or_absent

    folder, rng = TemporaryDirectory(), np.random.default_rng(0)

    def table(rows: int) -> Any:
        users, ranks = np.divmod(np.arange(rows), 10)
        return fk.Table(
            user=users, rank=ranks + 1, item=rng.integers(0, 60_000, rows), score=rng.random(rows)
        )

    def write(table: Any) -> None:
        with whole_or_absent(Path(folder.name, "recommendations.csv")) as file:
            write_csv([table], file)

    small, large = table(size.of(300_000)), table(size.of(3_000_000))
    return Trial(partial(write, large), lambda _: Rival([Step(partial(write, small))]))


WORKLOADS = [
    Workload(
        "Read-CSV",
        "read_ratings, 1M ratings",
        "pandas read_csv",
        reading,
        Target(2, None, at_most=True),
        overhead=True,
    ),
    Workload(
        "Read-tenfold",
        "read_ratings, 5M ratings",
        "a tenth of them",
        tenfold_reading,
        _ABOUT_TENFOLD,
        overhead=True,
    ),
    Workload(
        "Write-tenfold",
        "3M recommendations to CSV",
        "a tenth of them",
        tenfold_writing,
        _ABOUT_TENFOLD,
        overhead=True,
    ),
]
