"""Work off the event loop that reports its progress and is cancelled by the next change."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext

from explorer.compute.progress import (
    Cancelled,
    ProgressListener,
    raise_if_cancelled,
    report_progress,
    use_progress_listener,
)
from explorer.errors import InputError, use_parameter_formatter
from explorer.experiments.settings import SETTINGS

#: Changes the page. It runs on the event loop, so it only shows what has been computed already.
Draw = Callable[[], object]
#: Computes between the draws that it yields, on a thread of its own. It waits while each is drawn.
Steps = Iterator[Draw]

_POLL_SECONDS = 0.02
_REPORT_INTERVAL_SECONDS = 0.15
# A large simulation holds some hundreds of megabytes, so at most two run at once.
_large_jobs = threading.Semaphore(2)
#: Set to cancel every session's work, as the server stops.
stopping = threading.Event()


class Job(ProgressListener):
    """One run of some steps.

    Attributes:
        number: increases with each job of a runner.
        progress: the current task, and the fraction of it that is done if that is known; None once the job has ended.
        error: the message of the error that ended it, if any.
    """

    def __init__(self, number: int, report: Callable[["Job"], None]) -> None:
        self.number, self._report = number, report
        self.progress: tuple[str, float | None] | None = ("Working", None)
        self.error: str | None = None
        self._cancelled = False
        self._last_report_time = time.monotonic()

    @property
    def cancelled(self) -> bool:
        """Whether its results are no longer needed."""
        return self._cancelled or stopping.is_set()

    def cancel(self) -> None:
        """Make its next `raise_if_cancelled` raise."""
        self._cancelled = True

    def advance(self, task: str, done: int, total: int | None) -> None:
        self.progress = task, done / total if total else None
        self.raise_if_cancelled()

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled
        if (now := time.monotonic()) - self._last_report_time > _REPORT_INTERVAL_SECONDS:
            self._last_report_time = now
            self._report(self)


class Runner:
    """Runs one session's jobs. Only the newest may draw, so an old result never overwrites a newer one.

    Args:
        schedule: has the event loop call a function soon; safe from any thread.
        on_status: called there when the newest job has advanced or ended.
    """

    def __init__(self, schedule: Callable[[Draw], None], on_status: Callable[[Job], None]) -> None:
        self._schedule, self._on_status = schedule, on_status
        # The second slot lets a new job start while an old one has not yet noticed its cancellation.
        self._slots = threading.Semaphore(2)
        self.job = Job(0, self._report)

    def start(self, steps: Iterable[Draw], is_large: bool = False) -> None:
        """Cancel the running job for this one. Few ``is_large`` jobs run at once, among all sessions."""
        self.job.cancel()
        self.job = Job(self.job.number + 1, self._report)
        threading.Thread(target=self._run, args=(self.job, steps, is_large), name="page", daemon=True).start()

    def close(self) -> None:
        """Cancel the running job."""
        self.job.cancel()

    def _run(self, job: Job, steps: Iterable[Draw], is_large: bool) -> None:
        try:
            shared = (
                _acquire_semaphore(_large_jobs, "Waiting for other sessions' simulations")
                if is_large
                else nullcontext()
            )
            with (
                use_progress_listener(job),
                use_parameter_formatter(_format_parameter),
                _acquire_semaphore(self._slots, "Stopping the last change"),
                shared,
            ):
                raise_if_cancelled()
                for draw in steps:
                    self._draw(job, draw)
        except Cancelled:
            return
        except Exception as error:
            job.error = _format_error_message(error)
        job.progress = None
        self._report(job)

    def _draw(self, job: Job, draw: Draw) -> None:
        drawn = threading.Event()

        def run() -> None:
            try:
                if not job.cancelled:
                    draw()
            except Exception as error:
                job.error = _format_error_message(error)
            finally:
                drawn.set()

        if not job.cancelled:
            self._schedule(run)
        while not (drawn.wait(_POLL_SECONDS) or job.cancelled):
            pass
        if job.cancelled:
            raise Cancelled

    def _report(self, job: Job) -> None:
        if not job.cancelled:
            self._schedule(lambda: job.cancelled or self._on_status(job))


def sleep_cancellably(seconds: float = 0.25) -> None:
    """Sleep for ``seconds`` before low-priority work, so that the browser paints the result first."""
    for _ in range(round(seconds / _POLL_SECONDS)):
        time.sleep(_POLL_SECONDS)
        raise_if_cancelled()


def make_throttle(seconds: float = 0.4) -> Callable[[], bool]:
    """Return a function that is true at most once every ``seconds``: when to draw a partial result."""
    last = time.monotonic()

    def is_due() -> bool:
        nonlocal last
        if has_elapsed := time.monotonic() - last > seconds:
            last = time.monotonic()
        return has_elapsed

    return is_due


@contextmanager
def _acquire_semaphore(semaphore: threading.Semaphore, task: str) -> Iterator[None]:
    while not semaphore.acquire(timeout=_POLL_SECONDS):
        report_progress(task, 0, None)
    try:
        yield
    finally:
        semaphore.release()


def _format_error_message(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger(__name__).error("The page could not be computed.", exc_info=error)
    return "This view could not be computed. The server's terminal says why; Reset returns to the start."


def _format_parameter(name: str) -> str:
    if name not in SETTINGS:
        return name
    setting = SETTINGS[name]
    return f"“{setting.label}”" if setting.group else f"--{name.replace('_', '-')} of plda-explorer compare"
