"""A Dask cluster as the jobs see it. Dask does all scheduling, transport and retries."""

import math
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, TypeVar

from ..requirements import require
from ..runtime import thread_count, tuning, usable_memory, warn_caller
from .serialization import deserialize, serialize

Tag = TypeVar("Tag")

CONNECT_SECONDS = 4
_TASKS_AHEAD = 3
"""Tasks in hand for each thread: enough that none waits for the caller, and few enough to bound memory."""
_LOCAL_COPIES = 64
"""Parts' worth of memory for each thread, where one process holds the caller's, scheduler's and worker's copies."""
_RECOUNT_SECONDS = 2
_PREPARING = threading.Lock()
_PREPARED: weakref.WeakSet = weakref.WeakSet()


class ClusterError(RuntimeError):
    """The cluster has given up on a job that had started."""


@contextmanager
def connected(client: Any, n_jobs: int | None = None) -> Iterator["Workers"]:
    """Use a client, the scheduler at an address, or with None the current client or a new local cluster."""
    require("dask", "distributed", extra="cluster")
    from distributed import Client, KilledWorker, get_client

    most_part_bytes: float = tuning.WORKER_PART_BYTES
    with ExitStack() as stack:
        if client is None:
            try:
                client = get_client()
            except ValueError:
                client = stack.enter_context(
                    Client(stack.enter_context(_local(n_jobs)), set_as_default=False)
                )
                most_part_bytes = min(
                    most_part_bytes, usable_memory() / (_LOCAL_COPIES * thread_count(n_jobs))
                )
        elif isinstance(client, str):
            client = stack.enter_context(connect(client))
        elif not isinstance(client, Client):
            raise TypeError(
                f"client must be a distributed.Client or a scheduler's address, not {type(client).__name__}"
            )
        if client.status == "closed" or client.asynchronous:
            raise ValueError("client must be open, and not asynchronous; make a new distributed.Client")
        try:
            yield stack.enter_context(closing(Workers(client, most_part_bytes)))
        except KilledWorker as error:
            raise ClusterError(
                "every worker that tried one task died, most often for want of memory; give each worker more, "
                "or fewer threads"
            ) from error
        except CancelledError as error:
            raise ClusterError("the cluster dropped the job; is its scheduler still running?") from error


def _local(n_jobs: int | None) -> Any:
    import dask
    from distributed import LocalCluster

    # The worker would count all of this process as its own, mapped files too, and pause for ever.
    unwatched = {"distributed.worker.memory.pause": False, "distributed.worker.memory.spill": False}
    # Threads, as the kernels release the GIL. New processes would each need a copy of the data, and would
    # run the caller's script again unless it guards its main part.
    with dask.config.set(unwatched):
        return LocalCluster(
            n_workers=1,
            threads_per_worker=thread_count(n_jobs),
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )


def connect(address: str) -> Any:
    """Return a client of the scheduler at an address, or fail within seconds."""
    require("dask", "distributed", extra="cluster")
    from distributed import Client, Security
    from distributed.comm import get_address_host, parse_address

    # Checked here, as a client that fails on these hangs when it is collected.
    try:
        get_address_host(address)
    except ValueError as error:
        raise ValueError(
            f"{address!r} is not a scheduler's address, such as tcp://host:8786 ({error})"
        ) from error
    if (
        parse_address(address)[0] in ("tls", "wss")
        and not Security().get_connection_args("client")["ssl_context"]
    ):
        raise ValueError(f"{address} needs certificates; set distributed.comm.tls in Dask's configuration")
    outcome: Future = Future()

    def attempt() -> None:
        try:
            outcome.set_result(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except Exception as error:
            outcome.set_exception(error)

    # Dask's own timeout does not cover a port that accepts the connection and then stays silent.
    threading.Thread(target=attempt, daemon=True).start()
    try:
        return outcome.result(CONNECT_SECONDS + 2)
    except OSError as error:
        raise ConnectionError(
            f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} seconds; check the address, "
            "and that 'dask scheduler' is running there"
        ) from error


class Workers:
    """The workers behind a client.

    Attributes
    ----------
    n_threads : int
        Of all workers together.
    part_bytes : int
        The most input that a task should take, so that every thread of a worker can run one.
    scratch_bytes : float
        Likewise for memory that a task takes for itself, and that does not travel.
    """

    def __init__(self, client: Any, most_part_bytes: float = tuning.WORKER_PART_BYTES) -> None:
        self._most_part_bytes = most_part_bytes
        self.client, self._futures = client, weakref.WeakSet[Any]()
        self._anchors: list = []
        if not self._count():
            warn_caller("the cluster has no workers yet; waiting for one to join", UserWarning)

    def _count(self) -> int:
        workers = (self.client.scheduler_info(n_workers=-1) or {}).get("workers", {}).values()
        self._counted = time.monotonic()
        self.n_threads = max(1, sum(worker["nthreads"] for worker in workers))
        shares = [(worker["memory_limit"] or math.inf) / (4 * (worker["nthreads"] + 1)) for worker in workers]
        self.scratch_bytes = min(shares, default=math.inf)
        self.part_bytes = int(min(self._most_part_bytes, self.scratch_bytes))
        return len(workers)

    def close(self) -> None:
        """Free the cluster of this job. After an error or Ctrl-C, a traceback would keep its tasks alive."""
        for future in list(self._futures):
            future.release()

    def submit(self, function: Callable, *arguments: Any, key: tuple | None = None) -> Any:
        if self.client.status != "running":
            raise CancelledError("the connection is closed")
        self._futures.add(future := self.client.submit(function, *arguments, key=key, pure=False))
        return future

    def compute(self, delayed: list) -> list:
        """Return futures of some delayed values."""
        self._futures.update(futures := self.client.compute(delayed))
        return futures

    def place(self, value: Any) -> Any:
        """Return a future of a value, which a worker fetches the first time that a task needs it.

        It goes into the task graph. Scattered data would be lost with the workers that hold it.
        """
        return self.submit(deserialize, *self._sent(value))

    def keep(self, future: Any) -> Any:
        """Let every worker that fetches a future's value keep it until the job ends, and return the future.

        Dask drops all copies beyond the number of tasks that wait for it, so these tasks never start.
        """
        for _ in range(self._count()):
            self._anchors.append(self.client.submit(id, future, pure=False, resources={"fastknn-never": 1}))
        self._futures.update(self._anchors)
        return future

    def _sent(self, value: Any) -> list:
        """Return the arguments from which `deserialize` gives a value back."""
        release, pieces = serialize(value)
        return [release, *(pieces if len(pieces) == 1 else (self.submit(bytes, piece) for piece in pieces))]

    def gather(self, futures: list) -> list:
        return [self._first_done([future]).result() for future in futures]

    def _first_done(self, futures: list) -> Any:
        from distributed import wait

        while True:
            with suppress(TimeoutError), self.client.as_current():
                return next(iter(wait(futures, _RECOUNT_SECONDS, "FIRST_COMPLETED").done))
            # A scheduler that shuts down in good order leaves its clients' futures pending for ever.
            if self.client.scheduler_comm is None or self.client.scheduler_comm.closed():
                raise CancelledError("the connection is closed")

    def run(
        self, function: Callable, calls: Iterable[tuple[Tag, tuple, Any]], *, in_order: bool = False
    ) -> Iterator[tuple[Tag, Any]]:
        """For each (tag, futures, request), yield the tag with ``function(*values of the futures, request)``.

        Calls are taken only as the cluster has room for them, so each may depend on the results so far.
        """
        # One name for all tells Dask that they are alike, and may be dealt out evenly.
        name, pending = f"{function.__name__.strip('_')}-{secrets.token_hex(16)}", dict[Any, Tag]()

        def finished() -> tuple[Tag, Any]:
            future = self._first_done([next(iter(pending))] if in_order else list(pending))
            return pending.pop(future), future.result()

        try:
            for number, (tag, futures, request) in enumerate(calls):
                arguments = function, list(futures), *self._sent(request)
                pending[self.submit(_call, *arguments, key=(name, number))] = tag
                if time.monotonic() > self._counted + _RECOUNT_SECONDS:
                    self._count()  # Workers come and go.
                while len(pending) > _TASKS_AHEAD * self.n_threads:
                    yield finished()
            while pending:
                yield finished()
        except OSError as error:
            # Not to be taken for a fault of the file that the results go to.
            raise CancelledError(str(error)) from error


def prepare_once(shared: Any, prepare: Callable[[], object]) -> None:
    """On a worker, let one thread prepare a shared value. Threads that all start at once would each pack a copy."""
    from distributed import get_worker

    if get_worker().state.nthreads > 1:
        with _PREPARING:
            if shared not in _PREPARED:
                prepare()
                _PREPARED.add(shared)


def _call(function: Callable, shared: list, release: str, *pieces: bytes) -> Any:
    return function(*shared, deserialize(release, *pieces))
