"""Progress bars on standard error."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from explorer.compute.progress import ProgressListener, use_progress_listener

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

# A command that ends sooner shows no bar, and never pays for importing Rich.
_DISPLAY_DELAY_SECONDS = 0.7


class _ProgressBarListener(ProgressListener):
    def __init__(self) -> None:
        self._display_time = time.monotonic() + _DISPLAY_DELAY_SECONDS
        self._lock = threading.Lock()
        self._progress: Progress | None = None
        self._bars: dict[str, TaskID] = {}

    def advance(self, task: str, done: int, total: int | None) -> None:
        if time.monotonic() < self._display_time:
            return
        with self._lock:
            self._progress = self._progress or _start_progress()
            if task not in self._bars:
                self._bars[task] = self._progress.add_task(task, total=total)
            self._progress.update(self._bars[task], completed=done, total=total)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()


def _start_progress() -> "Progress":
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    bars.start()
    return bars


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show a bar for each task that the work in this context reports. Print results after it ends."""
    bars = _ProgressBarListener()
    try:
        with use_progress_listener(bars):
            yield
    finally:
        bars.close()
