"""Which rows of some embeddings are scored together as one speaker."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from explorer.arrays import Integers, Rows, as_text
from explorer.compute.threads import split_into_blocks
from explorer.embeddings import Embeddings, EmbeddingsLike, as_embeddings, find_rows
from explorer.errors import InputError

#: A set's name → the ids of its utterances.
SetIds = Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Sets:
    """Sets of rows of ``embeddings``.

    Attributes:
        counts: (G,), the size of each set.
        members: the rows, set after set; None when every row is its own set.
        names: each set's name; None when a set is a single row and goes by that row's id.
    """

    embeddings: Embeddings
    counts: Integers
    members: Integers | None = None
    names: list[str] | None = None

    @classmethod
    def from_embeddings(cls, embeddings: EmbeddingsLike, sets: SetIds | None, side: str) -> Self:
        """Build the named ``sets``, or one set per row. ``side`` names the embeddings in error messages."""
        embeddings = as_embeddings(f"{side} side", embeddings)
        if sets is None:
            return cls(embeddings, np.ones(len(embeddings), np.intp))
        if not hasattr(sets, "items") or not len(sets):
            raise InputError(f"The {side} sets must map one or more names to lists of ids.")
        names, counts, members = [], [], []
        for name, ids in sets.items():
            texts = [as_text(each) for each in ids] if isinstance(ids, Iterable) and not isinstance(ids, str) else []
            if not texts or len(set(texts)) < len(texts):
                raise InputError(f"The {side} set {name!r} must be a list of one or more ids, none of them twice.")
            names.append(as_text(name))
            counts.append(len(texts))
            members += texts
        return cls(embeddings, np.array(counts), embeddings.rows_of(members, side), names)

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def bounds(self) -> Integers:
        """(G + 1,): where each set starts in ``members``."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @cached_property
    def _indexed_embeddings(self) -> Embeddings:
        uncertainty = self.embeddings.uncertainty
        return self.embeddings.replace(ids=self.embeddings.ids, uncertainty=uncertainty and uncertainty.index_lazily())

    def name(self, index: int) -> str:
        """Return the name of the set at ``index``."""
        if self.names is not None:
            return self.names[index]
        return str(self.embeddings.ids[index if self.members is None else self.members[index]])

    def get_utterances(self, span: slice) -> Embeddings:
        """Return the embeddings of ``members[span]``."""
        if self.members is not None:
            return self._indexed_embeddings[self.members[span]]
        return self.embeddings if span == slice(0, len(self)) else self.embeddings[span]

    def get_member_rows(self) -> Integers:
        """Return the rows of ``embeddings`` that the sets contain, set after set."""
        return np.arange(len(self)) if self.members is None else self.members

    def select_by_names(self, names: Iterable[object], side: str) -> tuple[Self, Integers]:
        """Return the sets in ``names``, and each name's index among them in the smallest integer type."""
        dtype = np.min_scalar_type(len(self))
        if self.names is None:
            indices = self.embeddings.rows_of(names, side, dtype)
        else:
            indices = find_rows({name: row for row, name in enumerate(self.names)}, names, f"is no {side} set", dtype)
        used, spans = np.zeros(len(self), bool), split_into_blocks(len(indices), 1 << 20)
        for span in spans:
            used[indices[span].astype(np.intp)] = True
        if used.all():
            return self, indices
        new_indices = np.cumsum(used) - 1
        for span in spans:
            indices[span] = new_indices.take(indices[span])
        return self.select(used), indices

    def select(self, rows: Rows) -> Self:
        """Return the sets at ``rows``, in their stored order."""
        used = np.zeros(len(self), bool)
        used[rows] = True
        members = np.flatnonzero(used) if self.members is None else self.members[np.repeat(used, self.counts)]
        names = self.names and [name for name, keep in zip(self.names, used, strict=True) if keep]
        return type(self)(self.embeddings, self.counts[used], members, names)
