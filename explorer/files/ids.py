"""A dictionary-encoded column of ids: each distinct id once, and an integer code per row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from explorer.arrays import Booleans, Integers, Rows
from explorer.files.delimited.arrow import from_numpy, from_texts, to_numpy


@dataclass(frozen=True, eq=False)
class Ids:
    """Row *i* holds ``names[codes[i]]``. The names stay in a PyArrow array until `names` is accessed."""

    dictionary: pa.Array
    codes: Integers

    @classmethod
    def from_codes(cls, names: Sequence[str], codes: Integers | Booleans) -> Self:
        """Create from distinct ``names`` and each row's index into them."""
        return cls(from_texts(names), codes.astype(np.int32, copy=False))

    @classmethod
    def from_names(cls, ids: Iterable[object]) -> Self:
        """Create from one id per row."""
        code_by_name: dict[str, int] = {}
        codes = np.fromiter((code_by_name.setdefault(str(name), len(code_by_name)) for name in ids), np.int32)
        return cls.from_codes(list(code_by_name), codes)

    @classmethod
    def from_arrow(cls, array: pa.Array) -> Self:
        """Create from a PyArrow dictionary array, without copying; or from a string array, keeping its duplicates."""
        if array.type == pa.string():
            return cls(array, np.arange(len(array), dtype=np.int32))
        return cls(array.dictionary, to_numpy(array.indices, np.int32))

    def to_arrow(self) -> pa.DictionaryArray:
        """Return a PyArrow dictionary array, without copying."""
        return pa.DictionaryArray.from_arrays(from_numpy(self.codes), self.dictionary, safe=False)

    @cached_property
    def names(self) -> list[str]:
        """The distinct ids."""
        return self.dictionary.to_pylist()

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(self.dictionary, self.codes[rows])

    def tolist(self) -> list[str]:
        """Return one id per row."""
        return list(map(self.names.__getitem__, self.codes.tolist()))

    def expand_values(self, values: Sequence[object] | np.ndarray) -> np.ndarray:
        """Return one value per row, given one of ``values`` per distinct name."""
        return np.asarray(values).take(self.codes)

    def drop_unused_names(self) -> Self:
        """Return the same rows, with unused names removed from the dictionary."""
        is_used = np.bincount(self.codes, minlength=len(self.dictionary)) > 0
        return self.from_codes(
            [self.names[code] for code in np.flatnonzero(is_used)], self.expand_values(np.cumsum(is_used) - 1)
        )

    def encode_with(self, known: "Ids") -> "Ids":
        """Return the same rows, encoded with the dictionary of ``known``, extended by the names that it lacks."""
        return _unify_dictionaries([self], known)[0]


def _unify_dictionaries(blocks: Sequence[Ids], known: Ids) -> list[Ids]:
    unified = pa.chunked_array([ids.to_arrow() for ids in (known[:0], *blocks)]).unify_dictionaries()
    return [Ids.from_arrow(chunk) for chunk in unified.chunks[1:]]


class IdCollector:
    """Concatenates blocks of ids into one column with one dictionary."""

    def __init__(self) -> None:
        self._known = Ids.from_names([])
        self._pending: list[Ids] = []
        self._codes: list[Integers] = []

    def add(self, block: Ids) -> None:
        """Append a block's rows."""
        self._pending.append(block)
        # Every merge hashes the known names again, so it is deferred until the pending names outnumber them.
        if sum(len(ids.dictionary) for ids in self._pending) > 3 * len(self._known.dictionary):
            self._merge()

    def get_ids(self) -> Ids:
        """Return the rows of all blocks, of which there must be at least one."""
        self._merge()
        return Ids(self._known.dictionary, np.concatenate(self._codes))

    def _merge(self) -> None:
        if self._pending:
            merged = _unify_dictionaries(self._pending, self._known)
            self._codes += [ids.codes for ids in merged]
            self._known, self._pending = merged[-1], []
