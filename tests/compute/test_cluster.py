import os
import subprocess
import sys
import threading
import time
from itertools import count, islice

import numpy as np
import psutil
import pytest

from explorer.compute.cluster import cluster, parallel_map
from explorer.errors import InputError


def test_results_come_in_order_regardless_of_completion_order():
    def work(item, shared):
        time.sleep(0.01 * (item % 2 == 0))
        return item * shared

    assert list(parallel_map(work, range(9), 3)) == list(range(0, 27, 3))
    assert list(parallel_map(work, [2], 3)) == [6]
    assert list(parallel_map(work, [])) == []


def test_only_a_few_items_are_prefetched():
    items = count()
    results = parallel_map(lambda item, _: item, items)
    assert list(islice(results, 5)) == [0, 1, 2, 3, 4]
    assert next(items) <= 5 + 2 * os.cpu_count()
    results.close()


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda item, _: 1 / item, [2, 1, 0, 3]))


def test_dask_is_needed_only_for_a_cluster():
    script = """
import sys
sys.modules["dask"] = sys.modules["distributed"] = None
from explorer.compute.cluster import cluster, parallel_map
with cluster(None, None):
    print(list(parallel_map(pow, [2, 3], 2)))
with cluster(2, None):
    pass
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[4, 9]\n"
    assert "InputError: workers and scheduler need Dask: pip install 'plda-explorer[cluster]'" in done.stderr


@pytest.mark.parametrize(
    ("workers", "scheduler", "message"),
    [(0, None, "between 1 and"), (2, "nonsense://", "only one"), (None, "nonsense://", "No Dask scheduler")],
)
def test_invalid_clusters_are_rejected(workers, scheduler, message):
    with pytest.raises(InputError, match=message), cluster(workers, scheduler):
        pass


def test_a_local_cluster_listens_on_loopback_and_survives_losing_every_copy_of_the_shared_value(tmp_path):
    def work(item, shared):
        index, marker = item
        if index == 3 and not marker.exists():
            marker.touch()
            os._exit(1)
        if index == 9:
            raise InputError("nine")
        return os.getpid(), shared[index]

    with cluster(workers=1):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = {
            connection.laddr.ip
            for each in processes
            for connection in each.net_connections()
            if connection.status == "LISTEN"
        }
        pids, values = zip(
            *parallel_map(work, [(index, tmp_path / "died") for index in range(8)], np.arange(9) ** 2), strict=True
        )
        with pytest.raises(InputError, match="nine"):
            list(parallel_map(work, [(9, None)]))
    assert listening == {"127.0.0.1"}
    assert values == tuple(index**2 for index in range(8))
    assert (tmp_path / "died").exists() and os.getpid() not in pids


def test_losing_the_scheduler_is_one_error(scheduler, caplog):
    (process,) = (each for each in psutil.Process().children() if "distributed.cli.dask_scheduler" in each.cmdline())

    def list_durations():
        yield from [0.0] * 4
        threading.Timer(0.5, process.kill).start()
        yield 30.0

    with pytest.raises(InputError, match="scheduler was lost"), cluster(scheduler=scheduler[0]):
        list(parallel_map(lambda seconds, _: time.sleep(seconds), list_durations()))
    assert not [record for record in caplog.records if record.name == "distributed.client"]
