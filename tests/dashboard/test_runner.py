import queue
import threading

import pytest

from explorer.compute.progress import raise_if_cancelled, report_progress
from explorer.dashboard.runner import Runner
from explorer.errors import InputError


class FakeEventLoop:
    def __init__(self):
        self.callbacks, self.statuses = queue.Queue(), []
        self.runner = Runner(self.callbacks.put, lambda job: self.statuses.append((job.progress, job.error)))

    def run_until(self, condition):
        while not condition():
            self.callbacks.get(timeout=30)()

    def finish(self):
        self.run_until(lambda: self.statuses and self.statuses[-1][0] is None)


@pytest.fixture
def loop():
    event_loop = FakeEventLoop()
    yield event_loop
    event_loop.runner.close()


def test_a_scheduled_draw_is_discarded_after_a_newer_change(loop):
    drawn = []
    loop.runner.start([lambda: drawn.append("old")])
    late = loop.callbacks.get(timeout=30)
    loop.runner.start([lambda: drawn.append("new")])
    loop.finish()
    late()
    assert drawn == ["new"]


def test_endless_work_shows_progress_and_stops_at_the_next_change(loop):
    stopped = threading.Event()

    def count_forever():
        try:
            while True:
                report_progress("Counting", 1, 4)
        finally:
            stopped.set()
        yield

    loop.runner.start(count_forever())
    loop.run_until(lambda: (("Counting", 0.25), None) in loop.statuses)
    loop.runner.start([])
    assert stopped.wait(30)


@pytest.mark.parametrize(
    ("error", "expected"), [(InputError("Too few."), "Too few."), (KeyError("secret"), "terminal")]
)
def test_a_failure_becomes_a_message(loop, error, expected):
    def raise_error():
        raise error
        yield

    loop.runner.start(raise_error())
    loop.finish()
    assert expected in loop.statuses[-1][1] and "secret" not in loop.statuses[-1][1]


def test_only_two_large_jobs_run_at_once():
    loops, running = [FakeEventLoop() for _ in range(3)], []

    def run_large_job(name):
        running.append(name)
        while not threading.Event().wait(0.01):
            raise_if_cancelled()
        yield

    for name, loop in enumerate(loops[:2]):
        loop.runner.start(run_large_job(name), is_large=True)
        loop.run_until(lambda name=name: name in running)
    loops[2].runner.start(run_large_job(2), is_large=True)
    loops[2].run_until(lambda: loops[2].statuses)
    assert running == [0, 1] and "Waiting" in loops[2].statuses[-1][0][0]
    loops[0].runner.close()
    loops[2].run_until(lambda: 2 in running)
    for loop in loops:
        loop.runner.close()
