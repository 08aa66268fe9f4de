"""From a trial list to a score file, in memory that does not grow with the list.

The list is read once, into row indices in a temporary file. So every id is checked before the first score, only the
vectors that it names are prepared, and it may come through a pipe.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import DTypeLike

from explorer.arrays import Floats, Integers
from explorer.compute.cluster import parallel_map
from explorer.compute.progress import ProgressListener, report_progress, use_progress_listener
from explorer.errors import InputError
from explorer.files.ids import Ids
from explorer.files.labels import format_row_id_hint
from explorer.files.source import Source, get_source_name
from explorer.files.trials import stream_trials
from explorer.files.trials.writer import format_columns, get_output_separator, write_lines
from explorer.models.backend import SIDE_NAMES, Backend, Prepared, Role
from explorer.models.calibration_layer import SAMPLE_SIZE, check_calibration, find_calibration_layer
from explorer.models.kernels.short_lists import combine_by_matmul, should_use_matmul
from explorer.models.overlap import check_overlap, get_references
from explorer.models.sets import Sets

UNKNOWN_SPEAKER = "<unknown>"

_SPOOL_BYTES = 1 << 26
_BLOCK_TRIALS = 1 << 18
_TRIAL_BYTES = 8
_MAX_UNKNOWN_IDS = 1_000_000


def score_list(
    backend: Backend,
    enrol: Sets,
    test: Sets,
    trials: Source,
    out: str | os.PathLike[str],
    *,
    columns: str | None = None,
    dtype: DTypeLike = np.float64,
    allow_overlap: bool = False,
    allow_mismatch: bool = False,
) -> int:
    """Write ``enrol test score`` for each listed trial, in order, atomically.

    Inside `explorer.compute.cluster.cluster`, blocks of trials are scored and formatted on the cluster.

    Args:
        backend: the back end.
        enrol, test: the sets that the list may name.
        trials: the trial list.
        out: the score file.
        columns: the roles of the list's columns, as for `read_trials`.
        dtype: the precision to score in.
        allow_overlap: omit `check_overlap`, which otherwise applies to a list with labels.
        allow_mismatch: omit `check_calibration`.

    Returns:
        The number of trials.
    """
    sides = _Side(enrol, "enrol"), _Side(test, "test")
    channels = np.zeros((len(test), 2), bool)
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        total, has_labels = 0, False
        for part in stream_trials(trials, columns):
            enrol_rows, test_rows = (side.get_rows(ids) for side, ids in zip(sides, part.sides(), strict=True))
            spool.write(np.column_stack([enrol_rows, test_rows]).data)
            has_labels |= part.has_labels
            if part.is_side_b is not None and not sides[1].unknown_count:
                channels[test_rows, part.is_side_b.astype(np.intp)] = True
            report_progress("Reading the trials", total := total + len(part), None)
            if any(side.unknown_count > _MAX_UNKNOWN_IDS for side in sides):
                break
        report_progress("Reading the trials", total, total)
        for side in sides:
            side.check_ids(get_source_name(trials))
        if (both := channels.all(axis=1)).any():
            raise InputError(
                f"{get_source_name(trials)} names both sides, A and B, of the test {test.name(int(both.argmax()))!r}, "
                "which has one embedding. Give each side an id of its own, in the list and in the embeddings."
            )
        (models, enrol_names, enrol_indices), (tests, test_names, test_indices) = (side.select_used() for side in sides)

        def read_blocks(size: int) -> Iterator[tuple[Integers, Integers]]:
            spool.seek(0)
            while data := spool.read(size * _TRIAL_BYTES):
                pairs = np.frombuffer(data, np.int32).reshape(-1, 2)
                yield enrol_indices[pairs[:, 0]], test_indices[pairs[:, 1]]

        if has_labels and not allow_overlap:
            check_overlap(models, tests, read_blocks(_BLOCK_TRIALS), get_references(backend))
        prepared = backend.prepare_sets(models, "enrol", dtype), backend.prepare_sets(tests, "test", dtype)
        if total and not allow_mismatch and find_calibration_layer(backend):
            check_calibration(backend, *prepared, *_sample_trials(read_blocks(_BLOCK_TRIALS), total))
        job = _Job(
            backend, *prepared, enrol_names, test_names, should_use_matmul(backend, total), get_output_separator(out)
        )
        size = min(_BLOCK_TRIALS, 32 * backend.trials_per_block)

        def format_chunks() -> Iterator[bytes]:
            for block_count, chunks in enumerate(parallel_map(_score_block, read_blocks(size), job), 1):
                yield from chunks
                report_progress("Scoring", min(block_count * size, total), total)

        write_lines(out, format_chunks(), header=("enrol", "test", "score"))
    return total


def write_candidates(enrol: Sets, test: Sets, rows: Integers, scores: Floats, out: str | os.PathLike[str]) -> None:
    """Write the ``rows`` and ``scores`` of `identify` to ``out`` as ``test rank enrol score``, atomically.

    A test with no candidate has one line, with `UNKNOWN_SPEAKER` and its highest score.
    """
    is_written = rows >= 0
    is_written[:, 0] = True
    tests, ranks = np.nonzero(is_written)
    candidates = Ids.from_codes([UNKNOWN_SPEAKER, *_get_names(enrol).names], rows[is_written] + 1)
    columns = _get_names(test)[tests], (ranks + 1).astype(np.int32), candidates, scores[is_written]
    write_lines(out, format_columns(columns, get_output_separator(out)), header=("test", "rank", "enrol", "score"))


def _get_names(sets: Sets) -> Ids:
    return Ids.from_codes(sets.names or sets.embeddings.ids.tolist(), np.arange(len(sets)))


@dataclass(frozen=True, eq=False)
class _Job:
    backend: Backend
    enrol: Prepared
    test: Prepared
    enrol_names: Ids
    test_names: Ids
    use_matmul: bool
    separator: str


class _Side:
    """One side's sets, and which of them, or which unknown ids, the list has named so far."""

    def __init__(self, sets: Sets, role: Role) -> None:
        self._sets, self._role = sets, role
        self._names = self._seen = _get_names(sets)
        self._used = np.zeros(len(sets), bool)

    @property
    def unknown_count(self) -> int:
        return len(self._seen.dictionary) - len(self._sets)

    def get_rows(self, ids: Ids) -> Integers:
        self._seen = ids.encode_with(self._seen)
        if not self.unknown_count:
            self._used[self._seen.codes] = True
        return self._seen.codes

    def check_ids(self, trials: str) -> None:
        if self.unknown_count:
            side, others = SIDE_NAMES[self._role], self.unknown_count - 1
            count = (
                f" (and {'over ' * (others >= _MAX_UNKNOWN_IDS)}{others:,} other{'s' * (others > 1)})" if others else ""
            )
            problem = "has no embedding" if self._sets.names is None else f"is not in the {side} map"
            raise InputError(
                f"{trials} names the {side} id {self._seen.names[len(self._sets)]!r}{count}, which {problem}. "
                f"The known ids start with {self._names.names[0]!r}.{format_row_id_hint(self._names.names)}"
            )

    def select_used(self) -> tuple[Sets, Ids, Integers]:
        """The sets that the list names, their names, and the map from an index among all sets to one among these."""
        names = self._names if self._used.all() else self._names[self._used].drop_unused_names()
        sets, _ = self._sets.select_by_names(names.names, SIDE_NAMES[self._role])
        return sets, names, np.cumsum(self._used, dtype=np.int32) - 1


def _sample_trials(blocks: Iterable[tuple[Integers, Integers]], total: int) -> tuple[Integers, Integers]:
    """About `SAMPLE_SIZE` random trials. A list may be sorted by label, so all of its blocks are sampled."""
    rng, samples = np.random.default_rng(0), []
    for rows, columns in blocks:
        selected = rng.choice(len(rows), min(len(rows), -(-len(rows) * SAMPLE_SIZE // total)), replace=False)
        samples.append(np.stack([rows[selected], columns[selected]]))
    rows, columns = np.concatenate(samples, axis=1)
    return rows, columns


def _score_block(trials: tuple[Integers, Integers], job: _Job) -> list[bytes]:
    rows, columns = trials
    with use_progress_listener(ProgressListener()):  # progress is reported for the whole list, not for each block
        combine = partial(combine_by_matmul, job.backend) if job.use_matmul else job.backend.combine_trials
        scores = combine(job.enrol, job.test, rows, columns)
    return format_columns([job.enrol_names[rows], job.test_names[columns], scores], job.separator)
