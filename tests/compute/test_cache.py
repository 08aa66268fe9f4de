import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from explorer.compute.cache import Cache
from explorer.compute.progress import Cancelled


def test_the_cache_keeps_its_budget_and_counts_shared_arrays_once():
    cache, common = Cache(budget=3_000_000), np.zeros(100_000)
    for key in range(20):
        cache.get(key, lambda: (common[:5], {"own": np.zeros(100_000)}))
        assert cache.nbytes <= cache.budget
    assert [key for key in range(20) if key in cache] == [18, 19]


def test_shared_work_is_done_once_and_taken_over_if_cancelled():
    cache, started, cancel, runs = Cache(), threading.Event(), threading.Event(), []

    def wait_then_cancel():
        started.set()
        cancel.wait()
        raise Cancelled

    with ThreadPoolExecutor(6) as pool:
        first = pool.submit(cache.get, "key", wait_then_cancel)
        started.wait()
        others = [pool.submit(cache.get, "key", lambda: runs.append(1) or "done") for _ in range(5)]
        cancel.set()
        assert [other.result() for other in others] == ["done"] * 5
    assert isinstance(first.exception(), Cancelled)
    assert runs == [1]
