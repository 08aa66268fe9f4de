"""Calibration around any back end."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from explorer.arrays import Floats, Integers, encode_labels
from explorer.compute.threads import split_into_blocks
from explorer.embeddings import Embeddings, check_embeddings
from explorer.errors import InputError
from explorer.models.backend import SIDE_NAMES, Backend, Parts, Role
from explorer.models.calibration import Calibration
from explorer.models.pipeline import Wrapper

_MAX_VECTORS = 2000
_MAX_VECTORS_PER_SPEAKER = 50


@dataclass(frozen=True, eq=False)
class Calibrated(Wrapper):
    """``backend``, with ``calibration`` applied to its scores. A set's duration is the sum of its utterances'.

    Attributes:
        is_optional: whether ``train`` added it by default, so that ``export`` and ``score --cohort`` may omit it.
    """

    calibration: Calibration
    is_optional: bool = False

    def __post_init__(self) -> None:
        if names := self.calibration.quality_names:
            raise InputError(
                f"A back end cannot supply quality measures, but this calibration needs {list(names)}. "
                "Score without it, and calibrate the scores afterwards."
            )

    @classmethod
    def fit(
        cls, backend: Backend, held_out: Embeddings, *, prior: float = 0.5, use_durations: bool = False, seed: int = 0
    ) -> Self:
        """Calibrate on the cross-recording trials among ``held_out``, whose speakers ``backend`` has never seen.

        Args:
            backend: a fitted back end.
            held_out: labelled embeddings; a large set is sampled to 2,000 vectors and 50 per speaker.
            prior: as for `Calibration.fit`.
            use_durations: make the slope and the offset depend on both sides' durations.
            seed: determines the sample.

        Returns:
            The calibrated back end.
        """
        check_embeddings("held-out set", held_out)
        if held_out.speakers is None:
            raise InputError("Calibration needs the speaker of each embedding.")
        rows = _sample_by_speaker(encode_labels(held_out.speakers), np.random.default_rng(seed))
        sample, speakers = held_out[rows], encode_labels(held_out.speakers[rows])
        recordings = rows if sample.recordings is None else encode_labels(sample.recordings)
        durations = (_get_durations(sample, "held-out"),) * 2 if use_durations else None
        is_target, valid = speakers[:, None] == speakers, recordings[:, None] != recordings
        scores = backend.score(sample, sample)
        return cls(backend, Calibration.fit(scores, is_target, valid, prior=prior, durations=durations))

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        terms = self.backend.utterance_terms(embeddings, role)
        if not self.calibration.needs_durations:
            return terms
        return np.column_stack([terms, _get_durations(embeddings, SIDE_NAMES[role])])

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        # The inner parts, then the set's seconds if they are needed.
        if not self.calibration.needs_durations:
            return self.backend.set_terms(totals, counts, role)
        return (*self.backend.set_terms(np.ascontiguousarray(totals[:, :-1]), counts, role), totals[:, -1:])

    def combine_block(self, enrol: Parts, test: Parts, out: Floats) -> None:
        self.backend.combine_block(self.get_inner_parts(enrol), self.get_inner_parts(test), out)
        for rows in split_into_blocks(len(out), (1 << 17) // out.shape[1]):
            durations = (enrol[-1][rows, 0], test[-1][:, 0]) if self.calibration.needs_durations else None
            self.calibration.apply_in_place(out[rows], durations)

    def combine_listed(self, enrol: Parts, test: Parts, rows: Integers, columns: Integers, out: Floats) -> None:
        self.backend.combine_listed(self.get_inner_parts(enrol), self.get_inner_parts(test), rows, columns, out)
        durations = (enrol[-1][rows, 0], test[-1][columns, 0]) if self.calibration.needs_durations else None
        self.calibration.apply_in_place(out, durations)

    def get_inner_parts(self, parts: Parts) -> Parts:
        """The inner back end's part of the prepared ``parts``."""
        return parts[:-1] if self.calibration.needs_durations else parts


def _get_durations(embeddings: Embeddings, side: str) -> Floats:
    if embeddings.durations is None:
        raise InputError(
            f"Calibration with durations needs those of the {side} embeddings (utt2dur, or a duration column)."
        )
    return embeddings.durations


def _sample_by_speaker(speakers: Integers, rng: np.random.Generator) -> Integers:
    """Rows taken speaker by speaker, so that the sample keeps its target trials."""
    if len(speakers) <= _MAX_VECTORS:
        return np.arange(len(speakers))
    speaker_ranks = rng.permutation(speakers.max() + 1)[speakers]
    order = np.lexsort((rng.random(len(speaker_ranks)), speaker_ranks))
    index_in_speaker = np.arange(len(order)) - speaker_ranks[order].searchsorted(speaker_ranks[order])
    return order[index_in_speaker < _MAX_VECTORS_PER_SPEAKER][:_MAX_VECTORS]
