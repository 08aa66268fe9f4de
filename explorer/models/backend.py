"""The interface of every back end: prepare each side once, then combine prepared sides.

A back end supplies four steps on small blocks, which are Table II's three costs:

==================  ==============================================================
`utterance_terms`   per utterance: values that are summed over a set
`set_terms`         per set: from those sums to what a trial needs
`combine_block`     per trial: every enrolment against every test
`combine_listed`    per trial: along a list
==================  ==============================================================

The base class implements the rest: ids, sets, blocks, threads, progress and checks.
"""

import os
import secrets
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from explorer.arrays import Floats, Integers, Rows, as_rows
from explorer.compute.threads import get_thread_count, split_into_blocks, thread_limit, thread_map
from explorer.embeddings import Embeddings, EmbeddingsLike
from explorer.errors import InputError
from explorer.models.provenance import Provenance, check_same_extractor
from explorer.models.sets import SetIds, Sets

Role = Literal["enrol", "test"]
#: Arrays with one row a set. A back end that wraps another appends its own.
Parts = tuple[Floats, ...]

SIDE_NAMES = {"enrol": "enrolment", "test": "test"}
_BLOCK_ELEMENTS = 1 << 20
_MAX_TILE_SIDE = 1 << 11
_DEFAULT_WORKING_MEGABYTES = "250"


@dataclass(frozen=True, eq=False)
class Prepared:
    """One side of any number of trials, from `Backend.prepare`.

    Attributes:
        parts: arrays with one row per set.
        role: the side that it was prepared for.
        fingerprint: the `Backend.fingerprint` of the back end that prepared it.
        extractor: the `Embeddings.extractor` of its vectors.
    """

    parts: Parts
    role: Role
    fingerprint: int
    extractor: str | None = None

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: Rows | Sequence[int] | int) -> Self:
        selected = as_rows(rows)
        return replace(self, parts=tuple(np.ascontiguousarray(part[selected]) for part in self.parts))

    @property
    def nbytes(self) -> int:
        """Size of all its parts, in bytes."""
        return sum(part.nbytes for part in self.parts)


class Backend(ABC):
    """Turns pairs of embeddings, or of sets of them, into scores. Higher means more likely the same speaker."""

    #: The sides whose uncertainty changes the scores, if `reads_precisions` is true.
    uncertain_roles: ClassVar[tuple[Role, ...]] = ("enrol", "test")

    @property
    @abstractmethod
    def dimension(self) -> int | None:
        """Dimension M of the embeddings that it accepts; None for any."""

    @abstractmethod
    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        """Return (N, K): what each of ``embeddings`` adds to its set on the side ``role``, "enrol" or "test".

        The array must be new if `set_terms` overwrites it.
        """

    @abstractmethod
    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        """Return the side ``role``'s arrays, with a row per set, from ``totals`` (G, K) and set sizes ``counts``."""

    @abstractmethod
    def combine_listed(self, enrol: Parts, test: Parts, rows: Integers, columns: Integers, out: Floats) -> None:
        """Set ``out[k]`` to the score of row ``rows[k]`` of ``enrol`` against row ``columns[k]`` of ``test``."""

    def combine_block(self, enrol: Parts, test: Parts, out: Floats) -> None:
        """Set ``out[i, j]`` to the score of ``enrol``'s row i against ``test``'s row j. Override it for speed."""
        rows, columns = (index.ravel() for index in np.indices(out.shape))
        listed = np.empty(out.size, out.dtype)
        self.combine_listed(enrol, test, rows, columns, listed)
        out[:] = listed.reshape(out.shape)

    @property
    def trials_per_block(self) -> int:
        """Number of trials in a block, which should take a few milliseconds."""
        return 1 << 21

    @property
    def reads_precisions(self) -> bool:
        """Whether the embeddings' own precisions change its scores."""
        return False

    @property
    def provenance(self) -> Provenance | None:
        """The origin of its training vectors, if that was recorded."""
        return vars(self).get("_provenance")

    def record_provenance(self, provenance: Provenance | None) -> Self:
        """Set `provenance` on a newly built back end, and return the back end."""
        vars(self)["_provenance"] = provenance
        return self

    @cached_property
    def fingerprint(self) -> int:
        """Checksum of its class and its attributes at first use. It identifies the sides that it prepared."""
        return _checksum_attributes(self)

    def numbers_per_utterance(self, dimension: int) -> int:
        """Return the approximate element count of one utterance's working arrays, which sets the block size."""
        return 4 * dimension

    def preparing_bytes(self, dimension: int) -> int:
        """Return an upper bound on one thread's memory while it prepares a block of this ``dimension``."""
        # A block's terms, their sums over sets and the finished parts exist at the same time, in float64.
        return 26 * self.utterances_per_block(dimension) * self.numbers_per_utterance(dimension)

    @property
    def combining_bytes(self) -> int:
        """Upper bound on one thread's memory while it scores a block of trials."""
        return 1 << 22

    def check(self, embeddings: Embeddings, role: Role) -> None:
        """Raise `InputError`, before any work, if this back end cannot score ``embeddings`` in ``role``."""
        check_compatible(self, embeddings, f"the {SIDE_NAMES[role]} embeddings")

    def score(
        self,
        enrol: EmbeddingsLike,
        test: EmbeddingsLike,
        *,
        enrol_sets: SetIds | None = None,
        test_sets: SetIds | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Floats:
        """Score every enrolment against every test.

        Args:
            enrol, test: `Embeddings`, an (N, M) array, one vector, or a DataFrame, whose index gives the ids.
            enrol_sets, test_sets: name → ids, to score a set of utterances as one speaker, in the mapping's order.
            dtype: ``numpy.float32`` halves the memory and the time per trial.

        Returns:
            (enrolments, tests) scores.
        """
        return self.combine(
            self.prepare(enrol, "enrol", enrol_sets, dtype), self.prepare(test, "test", test_sets, dtype)
        )

    def score_trials(
        self,
        enrol: EmbeddingsLike,
        test: EmbeddingsLike,
        enrol_ids: Iterable[object],
        test_ids: Iterable[object],
        *,
        enrol_sets: SetIds | None = None,
        test_sets: SetIds | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Floats:
        """Score a list of trials, preparing only the vectors that it names.

        Args:
            enrol, test, enrol_sets, test_sets, dtype: as for `score`.
            enrol_ids, test_ids: the two ids of each trial; set names on a side that has sets.

        Returns:
            (trials,) scores.
        """
        models, rows = Sets.from_embeddings(enrol, enrol_sets, "enrolment").select_by_names(enrol_ids, "enrolment")
        probes, columns = Sets.from_embeddings(test, test_sets, "test").select_by_names(test_ids, "test")
        _check_paired(rows, columns)
        if not len(rows):
            return np.empty(0, dtype)
        sides = self.prepare_sets(models, "enrol", dtype), self.prepare_sets(probes, "test", dtype)
        return self.combine_trials(*sides, rows, columns)

    def prepare(
        self, embeddings: EmbeddingsLike, role: Role, sets: SetIds | None = None, dtype: DTypeLike = np.float64
    ) -> Prepared:
        """Do all the work of one side that does not depend on the other.

        Args:
            embeddings: as for `score`.
            role: ``"enrol"`` or ``"test"``.
            sets: name → ids, to score a set of utterances as one speaker.
            dtype: the type of the result and of its scores. The work is always done in float64.

        Returns:
            The side, for `combine` and `combine_trials`.
        """
        if role not in SIDE_NAMES:
            raise InputError(f"role must be 'enrol' or 'test'; got {role!r}.")
        return self.prepare_sets(Sets.from_embeddings(embeddings, sets, SIDE_NAMES[role]), role, dtype)

    def prepare_sets(self, sets: Sets, role: Role, dtype: DTypeLike = np.float64) -> Prepared:
        """`prepare`, for sets given by row."""
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise InputError(f"dtype must be float64 or float32; got {np.dtype(dtype)}.")
        if not len(sets):
            return Prepared((np.empty((0, 0), dtype),), role, self.fingerprint)
        _check_extractor(self, sets.embeddings, f"the {SIDE_NAMES[role]} embeddings")
        self.check(sets.embeddings, role)
        step = self.utterances_per_block(sets.embeddings.dimension)
        parts: list[Floats] = []
        allocation_lock = threading.Lock()

        def prepare_block(span: slice) -> None:
            with np.errstate(all="ignore"):
                block = self.set_terms(self._sum_terms(sets, span, step, role), sets.counts[span], role)
                with allocation_lock:
                    parts[:] = parts or [np.empty((len(sets), part.shape[1]), dtype) for part in block]
                for output, part in zip(parts, block, strict=True):
                    output[span] = part
                    if not (finite := np.isfinite(output[span])).all():
                        name = sets.name(span.start + int(finite.all(axis=1).argmin()))
                        raise InputError(f"{name!r} cannot be scored: its vectors cancel out or are far out of scale.")

        with _limit_threads_by_memory(self.preparing_bytes(sets.embeddings.dimension)):
            thread_map(prepare_block, split_into_blocks(len(sets), step, 8), f"Preparing the {SIDE_NAMES[role]} side")
        return Prepared(tuple(parts), role, self.fingerprint, sets.embeddings.extractor)

    def utterances_per_block(self, dimension: int) -> int:
        """Return the number of utterances of this ``dimension`` that are prepared at once."""
        element_count = self.numbers_per_utterance(dimension)
        # At least 16 utterances share a pass over the extractor's tables; for the largest, 8 fill the SIMD lanes.
        return 8 if element_count > _BLOCK_ELEMENTS // 4 else min(max(_BLOCK_ELEMENTS // element_count, 16), 512)

    def combine(self, enrol: Prepared, test: Prepared) -> Floats:
        """Return the (len(enrol), len(test)) scores of two sides from `prepare`."""
        _check_sides(self, enrol, test)
        scores = np.empty((len(enrol), len(test)), enrol.parts[0].dtype)
        height = max(1, min(len(enrol), int((self.trials_per_block / 2) ** 0.5)))
        width = min(self.trials_per_block // height, _MAX_TILE_SIDE)
        height = min(self.trials_per_block // max(1, min(len(test), width)), _MAX_TILE_SIDE)

        def combine_tile(tile: tuple[slice, slice]) -> None:
            rows, columns = tile
            self.combine_block(enrol[rows].parts, test[columns].parts, scores[rows, columns])

        tiles = [
            (rows, columns)
            for rows in split_into_blocks(len(enrol), height, 4)
            for columns in split_into_blocks(len(test), width, 16)
        ]
        with _limit_threads_by_memory(self.combining_bytes):
            thread_map(combine_tile, tiles, "Scoring")
        return scores

    def combine_trials(self, enrol: Prepared, test: Prepared, rows: ArrayLike, columns: ArrayLike) -> Floats:
        """Return the score of ``enrol[rows[k]]`` against ``test[columns[k]]`` for each k, in time linear in k."""
        _check_sides(self, enrol, test)
        enrol_rows, test_rows = _validate_rows(rows, enrol), _validate_rows(columns, test)
        _check_paired(enrol_rows, test_rows)
        scores = np.empty(len(enrol_rows), enrol.parts[0].dtype)

        def combine_span(span: slice) -> None:
            left, right = np.array(enrol_rows[span], np.intp), np.array(test_rows[span], np.intp)
            self.combine_listed(enrol.parts, test.parts, left, right, scores[span])

        with _limit_threads_by_memory(self.combining_bytes):
            thread_map(combine_span, split_into_blocks(len(scores), min(self.trials_per_block, 1 << 16), 16), "Scoring")
        return scores

    def _sum_terms(self, sets: Sets, span: slice, step: int, role: Role) -> Floats:
        if sets.names is None:
            return self.utterance_terms(sets.get_utterances(span), role)
        set_indices = np.repeat(np.arange(span.stop - span.start), sets.counts[span])
        first = sets.bounds[span.start]
        totals: Floats | None = None
        for block in split_into_blocks(len(set_indices), step, 8):
            terms = self.utterance_terms(sets.get_utterances(slice(first + block.start, first + block.stop)), role)
            totals = np.zeros((span.stop - span.start, terms.shape[1])) if totals is None else totals
            present, starts = np.unique(set_indices[block], return_index=True)
            # np.add.reduceat walks down the columns, and takes several times as long as this loop.
            for index, start, end in zip(present.tolist(), starts.tolist(), [*starts[1:].tolist(), None], strict=True):
                totals[index] += np.add.reduce(terms[start:end])
        assert totals is not None
        return totals


def _limit_threads_by_memory(bytes_per_thread: int) -> AbstractContextManager[None]:
    """Limit the thread count to fit the memory limit. The block size is fixed, so results do not depend on it."""
    megabytes = os.environ.get("PLDA_EXPLORER_WORKING_MB") or _DEFAULT_WORKING_MEGABYTES
    if not megabytes.isdecimal():
        raise InputError(f"PLDA_EXPLORER_WORKING_MB must be an integer number of megabytes; got {megabytes!r}.")
    return thread_limit(min(get_thread_count(), int(megabytes) * 10**6 // bytes_per_thread))


def _checksum_attributes(value: object) -> int:
    """Checksum the class and the instance attributes, apart from caches and the provenance."""
    state: Any = object.__getstate__(value) or {}
    attributes = (state[0] or {}) | state[1] if isinstance(state, tuple) else state  # a tuple if it has __slots__
    included = {
        name: item
        for name, item in attributes.items()
        if name != "_provenance"
        and not name.startswith("_last_")  # the slots of memoize_last_call
        and not isinstance(getattr(type(value), name, None), cached_property)
    }
    return _checksum([type(value).__module__, type(value).__qualname__, sorted(included.items())])


def _checksum(value: object) -> int:
    if isinstance(value, Backend):
        return value.fingerprint
    if isinstance(value, Embeddings):
        return _checksum(value.means)
    if isinstance(value, tuple | list):
        return _checksum(repr([_checksum(item) for item in value]))
    if isinstance(value, dict):
        return _checksum(list(value.items()))
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return _checksum(repr(float(value)))
    if value is None or isinstance(value, str | bytes):
        return zlib.crc32(repr(value).encode())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return zlib.crc32(np.ascontiguousarray(value).data, _checksum(value.shape))
    # The state of any other object is unknown, so it must not compare equal to another's.
    return _checksum_attributes(value) if is_dataclass(value) and not isinstance(value, type) else secrets.randbits(32)


def _check_sides(backend: Backend, enrol: Prepared, test: Prepared) -> None:
    for side in (enrol, test):
        if not isinstance(side, Prepared) or side.fingerprint != backend.fingerprint:
            raise InputError("Both sides must be prepared by this back end: call its own prepare(embeddings, role).")
    if (enrol.role, test.role) != ("enrol", "test"):
        raise InputError(f"The sides must be prepared as 'enrol' and 'test'; got {enrol.role!r} and {test.role!r}.")
    check_same_extractor(enrol.extractor, test.extractor, "the enrolment side", "the test side")
    if enrol.parts[0].dtype != test.parts[0].dtype:
        raise InputError(f"enrol and test must have one dtype; got {enrol.parts[0].dtype} and {test.parts[0].dtype}.")


def _check_paired(rows: Integers, columns: Integers) -> None:
    if len(rows) != len(columns):
        raise InputError(f"The trial list has {len(rows):,} enrolments but {len(columns):,} tests.")


def _validate_rows(rows: ArrayLike, side: Prepared) -> Integers:
    """The kernels do not check their indices."""
    index = np.asarray(rows)
    if index.ndim != 1 or (
        len(index) and (index.dtype.kind not in "iu" or index.min() < 0 or index.max() >= len(side))
    ):
        raise InputError(f"The {SIDE_NAMES[side.role]} rows must be a list of integers from 0 to {len(side) - 1}.")
    return index


def _check_extractor(backend: Backend, embeddings: Embeddings, name: str) -> None:
    if backend.provenance:
        check_same_extractor(backend.provenance.extractor, embeddings.extractor, "the model", name)


def check_compatible(backend: Backend, embeddings: Embeddings, name: str) -> None:
    """Raise `InputError` if ``embeddings``, called ``name``, have another extractor or dimension than ``backend``."""
    _check_extractor(backend, embeddings, name)
    if backend.dimension not in (None, embeddings.dimension):
        raise InputError(
            f"The vectors of {name} have {embeddings.dimension} dimensions, but the model takes {backend.dimension}."
        )


def check_uncertainty(embeddings: Embeddings, name: str) -> None:
    """Raise `InputError` if ``embeddings``, called ``name``, neither have an uncertainty nor are declared exact."""
    if embeddings.uncertainty is None and not embeddings.is_exact:
        raise InputError(
            f"The model needs each vector's uncertainty, but there are no precisions in {name}. Give "
            "Embeddings(precisions=…), or call assume_exact() on them to score them as plain PLDA does."
        )


def check_widths(enrol: Floats, test: Floats, expected: int) -> None:
    """Raise `InputError` unless both sides have ``expected`` columns, since the kernels do not check bounds."""
    if not enrol.shape[1] == test.shape[1] == expected:
        raise InputError(
            f"enrol and test must have the same column count; got {enrol.shape[1]} and {test.shape[1]}. "
            "Their embeddings must have one dimension and be prepared by this back end."
        )
