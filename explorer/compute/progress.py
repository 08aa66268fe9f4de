"""Progress and cancellation, decoupled from the code that does the work.

Long loops go through `track`. A command line or a page installs a `ProgressListener` with `use_progress_listener`;
the default ignores progress.
"""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")


class Cancelled(Exception):
    """Raised inside work whose result is no longer needed."""


class ProgressListener:
    """Receives progress reports. Either method may be called from any thread."""

    def advance(self, task: str, done: int, total: int | None) -> None:
        """``done`` of ``total`` steps of ``task`` are finished."""

    def raise_if_cancelled(self) -> None:
        """Called between blocks of work; raise `Cancelled` to stop it."""


_NULL_LISTENER = ProgressListener()
_listener: ContextVar[ProgressListener] = ContextVar("listener", default=_NULL_LISTENER)


@contextmanager
def use_progress_listener(listener: ProgressListener) -> Iterator[None]:
    """Send the progress of the work in this context to ``listener``."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def raise_if_cancelled() -> None:
    """Raise `Cancelled` if the listener has cancelled the work."""
    _listener.get().raise_if_cancelled()


def report_progress(task: str, done: int, total: int | None) -> None:
    """Report that ``done`` of ``total`` steps of ``task`` are finished; ``total`` is None if unknown."""
    _listener.get().advance(task, done, total)


def track(items: Iterable[Item], task: str, total: int | None = None) -> Iterator[Item]:
    """Yield ``items``, reporting each as a step of ``task`` and stopping if cancelled."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    report_progress(task, 0, total)
    for done, item in enumerate(items, 1):
        raise_if_cancelled()
        yield item
        report_progress(task, done, total)
