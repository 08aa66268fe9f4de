"""One shared thread pool, which runs blocks of ``nogil`` kernels and matrix products.

Numba's own ``parallel=True`` is not used: its only guaranteed threading layer aborts the process when two
threads enter it at once, as a server's do, and it cannot be cancelled.
"""

import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, reduce
from itertools import count
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from explorer.compute.progress import raise_if_cancelled, report_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@cache
def _get_blas_controller() -> ThreadpoolController:
    import numpy  # noqa: F401  # its BLAS must be loaded to be found

    return ThreadpoolController().select(user_api="blas")


@cache
def _get_max_thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(requested)) if requested.isdigit() and int(requested) else cores


@cache
def _get_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_get_max_thread_count(), thread_name_prefix="explorer")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)


def get_thread_count() -> int:
    """Return the thread count of this context: the core count, unless ``OMP_NUM_THREADS`` or `thread_limit` sets it."""
    return _limit.get() or _get_max_thread_count()


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Run the work in this context on at most ``threads`` threads, and at least one."""
    token = _limit.set(max(1, threads))
    try:
        yield
    finally:
        _limit.reset(token)


class _SerialBlas:
    """Limits BLAS to one thread while any thread is in this context.

    The setting is process-wide, so entries are counted.
    BLAS threads spin after each product, taking the cores from the pool and from each other's libraries.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entry_count = 0
        self._restore = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._entry_count:
                self._restore.enter_context(_get_blas_controller().limit(limits=1))
            self._entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                self._restore.close()


serial_blas = _SerialBlas()


def split_into_blocks(total: int, max_size: int, multiple: int = 1) -> list[slice]:
    """Split ``range(total)`` into even slices of at most ``max_size``, rounded up to a multiple of ``multiple``.

    The boundaries never depend on the thread count, so neither does the rounding of a sum over them.
    """
    block_count = max(1, -(-total // max(1, max_size)))
    size = max(1, -(-total // (block_count * multiple))) * multiple
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def thread_map(work: Callable[[Item], Result], items: Sequence[Item], task: str = "") -> list[Result]:
    """``[work(item) for item in items]`` on the pool, cancellable between items and reported as ``task``.

    The calling thread also runs items, so a busy pool delays nothing and nested calls cannot deadlock.
    """
    if len(items) == 1:
        raise_if_cancelled()
        with serial_blas:
            return [work(items[0])]
    results: list[Any] = [None] * len(items)
    failures: dict[int, BaseException] = {}
    indices, finished = count(), count(1)

    def run_pending_items() -> None:
        with thread_limit(1):
            while not failures and (index := next(indices)) < len(items):
                try:
                    raise_if_cancelled()
                    results[index] = work(items[index])
                    if task:
                        report_progress(task, next(finished), len(items))
                except BaseException as error:
                    failures[index] = error

    with serial_blas:
        extra_thread_count = min(get_thread_count(), len(items)) - 1
        futures = [_get_pool().submit(copy_context().run, run_pending_items) for _ in range(extra_thread_count)]
        run_pending_items()
        wait([future for future in futures if not future.cancel()])
    if failures:
        raise failures[min(failures)]
    return results


def sum_elementwise(results: Iterable[Sequence[Any]]) -> list[Any]:
    """Sum sequences of arrays position by position, in a fixed order."""
    return reduce(lambda totals, terms: list(map(operator.add, totals, terms)), map(list, results))
