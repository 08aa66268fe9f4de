"""Results kept by the settings they depend on, within a byte budget, and computed once however many ask."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from explorer.compute.progress import raise_if_cancelled

Value = TypeVar("Value")

DEFAULT_BUDGET = 256 * 2**20
_ENTRY_BYTES = 4096
_POLL_SECONDS = 0.02


class Cache:
    """A thread-safe store that drops the least recently used. An array that several values share counts once.

    Attributes:
        nbytes: the memory held.
        computed: how many values have been computed.
    """

    def __init__(self, budget: int = DEFAULT_BUDGET) -> None:
        self.budget, self.nbytes, self.computed = budget, 0, 0
        self._entries: OrderedDict[Hashable, tuple[Any, dict[int, np.ndarray]]] = OrderedDict()
        self._reference_counts: dict[int, int] = {}
        self._running: dict[Hashable, threading.Event] = {}
        self._lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value for ``key``, calling ``compute`` if it is absent.

        If another thread is computing it, wait; if that thread is cancelled, take over.
        """
        while True:
            with self._lock:
                if key in self._entries:
                    self._entries.move_to_end(key)
                    return self._entries[key][0]
                if (running := self._running.get(key)) is None:
                    self._running[key] = threading.Event()
                    break
            while not running.wait(_POLL_SECONDS):
                raise_if_cancelled()
        try:
            value = compute()
            self._store(key, value)
            return value
        finally:
            with self._lock:
                self._running.pop(key).set()

    def _store(self, key: Hashable, value: Any) -> None:
        arrays = _find_arrays(value)
        with self._lock:
            self._entries[key] = value, arrays
            self.computed += 1
            self._count(arrays, +1)
            while self.nbytes > self.budget and len(self._entries) > 1:
                self._count(self._entries.popitem(last=False)[1][1], -1)

    def _count(self, arrays: dict[int, np.ndarray], change: int) -> None:
        self.nbytes += change * _ENTRY_BYTES
        for identity, array in arrays.items():
            before = self._reference_counts.pop(identity, 0)
            if before + change:
                self._reference_counts[identity] = before + change
            if not (before and before + change):
                self.nbytes += change * array.nbytes


def _find_arrays(value: Any) -> dict[int, np.ndarray]:
    """The arrays that own the memory behind a value, arrays through containers and our own objects."""
    arrays: dict[int, np.ndarray] = {}
    seen: set[int] = set()
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, np.ndarray):
            owner = item.base if isinstance(item.base, np.ndarray) else item
            arrays[id(owner)] = owner
        elif isinstance(item, str | int | float | Cache) or id(item) in seen:
            continue
        elif isinstance(item, tuple | list):
            pending.extend(item)
        elif isinstance(item, dict):
            pending.extend(list(item.values()))
        elif type(item).__module__.startswith("explorer."):
            seen.add(id(item))
            pending.append(getattr(item, "__dict__", None))
    return arrays


#: For the bundled and the simulated data, which all sessions share.
SHARED = Cache()
