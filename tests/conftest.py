import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The directory of third-party speech and sample files that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the third-party speech and sample files in ../shared, which are not ours to ship")
    return SHARED


@pytest.fixture(scope="session")
def samples(shared):
    return shared / "samples"


@pytest.fixture(scope="session")
def cli():
    """Run ``plda-explorer`` in a process of its own and check its exit status."""

    def run(*arguments, status=0, cwd=None, env=None):
        command = [sys.executable, "-m", "explorer", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}))
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def scheduler(tmp_path):
    """A real scheduler and two worker processes on loopback: its address, and the workers."""
    processes, announced = [], tmp_path / "scheduler.json"

    def start(program, *arguments):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *common, "--scheduler-file", announced]
        processes.append(subprocess.Popen([*command, *arguments], stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
        from distributed import Client

        deadline = time.monotonic() + 60
        while not (announced.exists() and announced.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.05)
        address = json.loads(announced.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
