"""One request at a time from a saved model, on Gowalla and beside implicit's BM25 model with as many neighbours."""

import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

import fastknn as fk

from .. import data
from ..agreement import spread
from ..workload import Amount, Rival, Size, Step, Target, Trial, Unavailable, Workload

_REQUESTS, _EXCLUDED, _BASKET = 300, 4000, 3
# Each worker answers with a tiny model too, so that one without the real model has loaded the same code.
_WORKER = """
import sys
import fastknn as fk

for model in map(fk.load, sys.argv[2:]):
    for label in range(0, int(sys.argv[1]), 7):
        model.recommend(label, because=True), model.recommend_for([label % 3]), model.similar_items(label % 3)
print(flush=True)
input()
"""


@lru_cache(maxsize=1)
def _saved(size: Size) -> tuple[sparse.csr_array, Path, TemporaryDirectory]:
    home, R = TemporaryDirectory(), data.gowalla(size)
    path = Path(home.name, "gowalla.fastknn")
    fk.Recommender().fit(R).save(path)
    return R, path, home


@lru_cache(maxsize=1)
def _bm25(size: Size) -> tuple[Any, sparse.csr_matrix]:
    from implicit.nearest_neighbours import BM25Recommender

    R, model = sparse.csr_matrix(data.gowalla(size)), BM25Recommender(K=100)
    with warnings.catch_warnings(action="ignore"):
        model.fit(R, show_progress=False)
    return model, R


def requests(size: Size, *, kind: str, excludes: bool) -> Trial:
    R, path, _ = _saved(size)
    model, (n_users, n_items), rng = fk.load(path), R.shape, np.random.default_rng(0)
    sold_out = rng.choice(n_items, min(_EXCLUDED, n_items // 10), replace=False) if excludes else None
    asked = {
        "list": spread(n_users, _REQUESTS),
        "basket": np.sort([rng.choice(n_items, _BASKET, replace=False) for _ in range(_REQUESTS)]),
        "similar": spread(n_items, _REQUESTS),
    }[kind].tolist()
    ours = {"list": model.recommend, "basket": model.recommend_for, "similar": model.similar_items}[kind]

    def peer(_: Any) -> Rival:
        theirs, rows = _bm25(size)

        def as_row(basket: list[int]) -> sparse.csr_matrix:
            return sparse.csr_matrix((np.ones(_BASKET), basket, [0, _BASKET]), shape=(1, n_items))

        calls: dict[str, Callable] = {
            "list": lambda user: theirs.recommend(user, rows[user], filter_items=sold_out),
            "basket": lambda basket: theirs.recommend(0, as_row(basket), filter_items=sold_out),
            "similar": lambda item: theirs.similar_items(item, filter_items=sold_out),
        }
        return Rival([Step(lambda: list(map(calls[kind], asked)))])

    return Trial(lambda: [ours(each, exclude=sold_out) for each in asked], peer, calls=len(asked))


def loading(size: Size) -> Trial:
    R, path, _ = _saved(size)

    def file_size() -> Amount:
        _bm25(size)[0].save(theirs := str(path.with_name("bm25.npz")))
        return Amount("The file", path.stat().st_size, "implicit's", Path(theirs).stat().st_size)

    def second_worker() -> Amount:
        tiny = path.with_name("tiny.fastknn")
        fk.Recommender().fit(R[:, :3][:64] + sparse.eye_array(64, 3)).save(tiny)
        _private_bytes(1, [[tiny, path]])  # Any compiling happens here, and not in a worker that is measured.
        without, _, second = _private_bytes(R.shape[0], [[tiny], [tiny, path], [tiny, path]])
        return Amount(
            "A second worker's private memory",
            second - without,
            "a fifth of the file",
            path.stat().st_size / 5,
        )

    fitting = Rival([Step(lambda: fk.Recommender().fit(R))])
    return Trial(partial(fk.load, path), lambda _: fitting, amounts=[file_size, second_worker])


def _private_bytes(n_users: int, models: list[list[Path]]) -> list[int]:
    """Start a worker for each list of models, let it answer requests, and return its private memory."""
    if sys.platform != "linux":
        raise Unavailable("private memory is read from Linux's /proc")
    with ExitStack() as stack:
        workers = []
        for paths in models:
            command = [sys.executable, "-c", _WORKER, str(n_users), *paths]
            worker: Any = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            stack.callback(worker.terminate)
            worker.stdout.readline()
            workers.append(worker)
        reports = [Path(f"/proc/{worker.pid}/smaps_rollup").read_text() for worker in workers]
    return [1024 * sum(map(int, re.findall(r"Private_\w+:\s+(\d+)", report))) for report in reports]


def recency(size: Size) -> Trial:
    # Gowalla's published split has no times, so these are made up. The events come in their order, as in a log.
    cells, rng = data.gowalla(size).tocoo(), np.random.default_rng(0)
    order, times = rng.permutation(cells.nnz), np.sort(rng.integers(1_230_000_000, 1_290_000_000, cells.nnz))
    log = fk.Ratings.from_triples(cells.row[order], cells.col[order], cells.data[order], time=times)

    def lists(on: bool) -> fk.Table:
        return fk.Recommender(recency=on).fit(log).recommend()

    return Trial(partial(lists, True), lambda _: Rival([Step(partial(lists, False))]))


_TITLES = {
    "list": "One user's list",
    "basket": "A list for a basket of three",
    "similar": "One item's similar items",
}

WORKLOADS = [
    *(
        Workload(
            f"Serve-{kind}" + "-excluding" * excludes,
            f"{title} from a saved model of Gowalla" + f", with {_EXCLUDED:,} items excluded" * excludes,
            "implicit's BM25 model",
            partial(requests, kind=kind, excludes=excludes),
            Target(1, 2),
        )
        for kind, title in _TITLES.items()
        for excludes in (False, True)
    ),
    Workload(
        "Serve-load",
        "Load a saved model of Gowalla",
        "fitting it",
        loading,
        Target(0.1, at_most=True),
        overhead=True,
    ),
    Workload(
        "Lists-recency",
        "Learn weights and recommend 10 to Gowalla's users, with times",
        "the same without",
        recency,
        Target(1.15, at_most=True),
        overhead=True,
    ),
]
