"""A class on one server: what it computes, holds and shows to each session."""

import signal
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from explorer.experiments import Experiment
from explorer.experiments.settings import SETTINGS
from tests.browser.driver import PageDriver, run_server, wait_until

TABLE = "Errors and costs"


@dataclass
class ServerLoad:
    """``recomputed_count`` counts results computed again for a view that another session had already opened."""

    recomputed_count: int
    peak_megabytes: float
    megabytes_after: float


@contextmanager
def run_counting_server():
    with run_server(Path(__file__).with_name("counting_server.py"), "--no-browser") as server:
        yield server


def read_counts(server):
    """The number of results computed so far, and of sessions in memory."""
    before = server.output.count("counts")
    server.process.send_signal(signal.SIGUSR1)
    wait_until(lambda: server.output.count("counts") > before and server.output.endswith("\n"))
    return tuple(map(int, server.output.rpartition("counts")[2].split()[:2]))


def simulate_concurrent_sessions(browser, server, session_count, test_seconds=2):
    """Every session opens one link, then all change the seed and γ at once, each to its own values, and close."""
    get_memory, query = psutil.Process(server.process.pid).memory_info, f"test_duration={test_seconds}"
    drivers = [PageDriver(browser, server.url).open(query)]
    computed_count = read_counts(server)[0]
    drivers += [PageDriver(browser, server.url).open(query) for _ in range(session_count - 1)]
    recomputed_count, peak = read_counts(server)[0] - computed_count, get_memory().rss

    gammas = SETTINGS["gamma"].stops
    changes = [{"seed": index % 21, "gamma": gammas[-1 if index < 21 else 0]} for index in range(session_count)]
    for driver, change in zip(drivers, changes, strict=True):
        driver.get_input("gamma").press("End" if change["gamma"] == gammas[-1] else "Home")
        for _ in range(change["seed"]):
            driver.get_input("seed").press("ArrowRight")
        peak = max(peak, get_memory().rss)
    for driver, change in zip(drivers, changes, strict=True):
        rows, peak = driver.wait_until_idle().read_cells(TABLE), max(peak, get_memory().rss)
        expected = Experiment(test_duration=test_seconds, **change)
        assert [row[1] for row in rows] == [f"{100 * expected.evaluation(row[0]).eer:.2f} %" for row in rows]
        assert driver.query == expected.settings.changed() and not driver.errors
    for driver in drivers:
        driver.page.close()
    wait_until(lambda: read_counts(server)[1] == 0, interval_seconds=1)
    return ServerLoad(recomputed_count, peak / 2**20, get_memory().rss / 2**20)
