"""`TrialList`: the columns of a trial list, key or score file."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from explorer.arrays import Booleans, Floats, Rows
from explorer.errors import InputError, format_parameter
from explorer.files.ids import IdCollector, Ids

# A column's attribute name and, for those in a dictionary, its key.
_ColumnPath = tuple[str, str | None]


@dataclass(frozen=True, eq=False)
class TrialList:
    """Trials in a file's order. A column that the file lacks, or that was not requested, is None.

    Attributes:
        enrol: the enrolment ids.
        test: the test ids.
        scores: the scores.
        is_target: whether each trial is a target.
        name: the file's name, for messages.
        is_side_b: whether each test is side B of its call, in NIST's files that name a side.
        is_spoof: whether each trial is labelled spoof, and so neither a target nor a non-target. None if none is.
        extra: the requested additional text columns, by the name that requested them. An empty cell is "".
        numeric: the requested additional numeric columns, likewise.
        headings: the file's header; empty if it has none.
        has_labels: whether the file has labels, even if they were not requested.
        pair_hashes: a hash of each trial's ids, in place of ``enrol`` and ``test``; internal to the join.
    """

    enrol: Ids | None = None
    test: Ids | None = None
    scores: Floats | None = None
    is_target: Booleans | None = None
    name: str = "The trial list"
    is_side_b: Booleans | None = None
    is_spoof: Booleans | None = None
    extra: dict[str, Ids] = field(default_factory=dict)
    numeric: dict[str, Floats] = field(default_factory=dict)
    headings: tuple[str, ...] = ()
    has_labels: bool = False
    pair_hashes: np.ndarray | None = None

    @classmethod
    def concatenate(cls, blocks: Iterable[Self]) -> Self:
        """Return the rows of one or more ``blocks`` that have the same columns."""
        collectors: dict[_ColumnPath, IdCollector] = defaultdict(IdCollector)
        arrays: dict[_ColumnPath, list[np.ndarray]] = defaultdict(list)
        for block in blocks:
            for path, column in block._get_columns().items():
                if isinstance(column, Ids):
                    collectors[path].add(column)
                else:
                    arrays[path].append(column)
        ids = {path: collector.get_ids() for path, collector in collectors.items()}
        return block._replace_columns(ids | {path: np.concatenate(parts) for path, parts in arrays.items()})

    def __len__(self) -> int:
        return len(next(iter(self._get_columns().values())))

    def __getitem__(self, rows: Rows) -> Self:
        return self._replace_columns({path: column[rows] for path, column in self._get_columns().items()})

    def sides(self) -> tuple[Ids, Ids]:
        """Return the enrolment and test ids, or raise `InputError` if the file has none."""
        if self.enrol is None or self.test is None:
            raise InputError(
                f"{self.name} has no enrolment and test ids, and trials are matched by ids, never by row. "
                f"If it has such columns, set {format_parameter('columns')} to their roles."
            )
        return self.enrol, self.test

    def values(self) -> Floats:
        """Return the scores, or raise `InputError` if the file has none."""
        if self.scores is None:
            raise InputError(f"{self.name} holds no scores.")
        return self.scores

    def labels(self) -> Booleans:
        """Return whether each trial is a target, or raise `InputError` if the file has no labels."""
        if self.is_target is None:
            raise InputError(
                f"{self.name} does not say which trials are targets. Set {format_parameter('key')} to a file of "
                f"labels or, if it has a label column, set {format_parameter('columns')} to the columns' roles."
            )
        return self.is_target

    def drop_spoof(self) -> Self:
        """Return the target and non-target trials only."""
        return self if self.is_spoof is None else replace(self, is_spoof=None)[~self.is_spoof]

    def format_pair(self, row: int) -> str:
        """Return the two ids of the trial ``row``, formatted for a message."""
        return " ".join(side.names[side.codes[row]] for side in self.sides())

    def _get_columns(self) -> dict[_ColumnPath, Any]:
        return {
            (name, key): column
            for name, value in vars(self).items()
            for key, column in (value.items() if isinstance(value, dict) else [(None, value)])
            if isinstance(column, Ids | np.ndarray)
        }

    def _replace_columns(self, columns: dict[_ColumnPath, Any]) -> Self:
        changes: dict[str, Any] = {}
        for (name, key), column in columns.items():
            changes[name] = column if key is None else changes.get(name, {}) | {key: column}
        return replace(self, **changes)
