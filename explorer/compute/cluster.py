"""Running independent tasks on a Dask cluster if one is active, and on local threads otherwise."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice
from typing import Any, TypeVar

from explorer.compute.progress import raise_if_cancelled
from explorer.compute.threads import get_thread_count, serial_blas, thread_limit
from explorer.errors import InputError, format_parameter

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 256
_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 300
_DASK_SETTINGS: dict[str, object] = {
    # Shared values are in the task graph on purpose: see `_submit_to_cluster`.
    "distributed.admin.large-graph-warning-threshold": "1TB",
    # Dask's default makes malloc return every array to the system, and leaks into this process's environment.
    "distributed.nanny.pre-spawn-environ": {},
}

_client: ContextVar[Any] = ContextVar("dask_client", default=None)


@contextmanager
def cluster(workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run each `parallel_map` in this context on Dask. With neither argument, do nothing and import nothing.

    Args:
        workers: start this many one-thread processes, which listen on the loopback interface only.
        scheduler: or join the scheduler at this address.

    Raises:
        InputError: if Dask is not installed, or the scheduler cannot be reached or is lost.
    """
    if workers is None and scheduler is None:
        yield
        return
    workers_name, scheduler_name = format_parameter("workers"), format_parameter("scheduler")
    if workers is not None and scheduler is not None:
        raise InputError(f"{workers_name} starts a cluster and {scheduler_name} joins one: give only one of them.")
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"{workers_name} must be between 1 and {MAX_WORKERS}; got {workers}.")
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError(
            f"{workers_name} and {scheduler_name} need Dask: pip install 'plda-explorer[cluster]'."
        ) from None

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_DASK_SETTINGS))
        # The client logs tracebacks when it loses the scheduler, which `_map_on_cluster` reports as one error.
        logger = logging.getLogger("distributed.client")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        address = scheduler if workers is None else stack.enter_context(_start_local_cluster(workers))
        try:
            client = stack.enter_context(
                distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler!r} ({error}).") from None
        stack.callback(_client.reset, _client.set(client))
        yield


def parallel_map(work: Callable[[Item, Any], Result], items: Iterable[Item], shared: Any = None) -> Iterator[Result]:
    """Yield ``work(item, shared)`` for each item, in order, with about two tasks a thread in flight.

    On a cluster, ``work`` must be an idempotent module-level function. ``shared`` is sent to each worker once.
    """
    client = _client.get()
    return _map_on_threads(work, items, shared) if client is None else _map_on_cluster(client, work, items, shared)


def _start_local_cluster(workers: int) -> Any:
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Without a dashboard the scheduler still serves its health over HTTP, by default on port 8787.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        # Ctrl-C reaches the workers too, which would each print a traceback; this process stops them.
        preload=["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )


def _run_on_one_thread(work: Callable[[Item, Any], Result], item: Item, shared: Any) -> Result:
    with thread_limit(1), serial_blas:
        return work(item, shared)


def _collect_in_order(
    submit: Callable[[Item], Any], items: Iterable[Item], get_slot_count: Callable[[], int]
) -> Iterator[Any]:
    """Yield the results of the futures from ``submit``, keeping two in flight for each slot."""
    pending = iter(items)
    futures: deque[Any] = deque()
    try:
        while True:
            futures.extend(map(submit, islice(pending, max(0, 2 * get_slot_count() - len(futures)))))
            if not futures:
                return
            raise_if_cancelled()
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()


def _map_on_threads(work: Callable[[Item, Any], Result], items: Iterable[Item], shared: Any) -> Iterator[Result]:
    pending = iter(items)
    first_items = list(islice(pending, 2))
    threads = get_thread_count()
    if threads == 1 or len(first_items) < 2:  # a single task may use every thread itself
        for item in chain(first_items, pending):
            raise_if_cancelled()
            yield work(item, shared)
        return
    pending = chain(first_items, pending)
    with ThreadPoolExecutor(threads, thread_name_prefix="explorer-map") as pool:
        yield from _collect_in_order(
            lambda item: pool.submit(copy_context().run, _run_on_one_thread, work, item, shared),
            pending,
            lambda: threads,
        )


def _map_on_cluster(
    client: Any, work: Callable[[Item, Any], Result], items: Iterable[Item], shared: Any
) -> Iterator[Result]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield from _submit_to_cluster(client, work, items, shared)
    except KilledWorker:
        raise InputError("One task killed every worker that ran it. Give the workers more memory.") from None
    except Exception as error:
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise InputError("The connection to the Dask scheduler was lost. Restart it and run again.") from None
        raise


def _submit_to_cluster(
    client: Any, work: Callable[[Item, Any], Result], items: Iterable[Item], shared: Any
) -> Iterator[Result]:
    try:
        client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise InputError(f"No worker joined the Dask scheduler within {_WORKER_TIMEOUT_SECONDS} seconds.") from None
    # Scattered data is lost with the workers that hold it, whereas the scheduler recomputes a task's result.
    shared_future = client.submit(pickle.loads, pickle.dumps(shared, pickle.HIGHEST_PROTOCOL), pure=False)

    def submit(item: Item) -> Any:
        # Wrapped, or Dask would search lists and tuples for tasks of its own.
        return client.submit(_run_task, _OpaqueTask(work, item), shared_future, pure=False)

    yield from _collect_in_order(submit, items, lambda: max(1, sum(client.nthreads().values())))


class _OpaqueTask:
    def __init__(self, work: Callable[[Any, Any], Any], item: Any) -> None:
        self.work, self.item = work, item


def _run_task(task: _OpaqueTask, shared: Any) -> Any:
    return _run_on_one_thread(task.work, task.item, shared)
