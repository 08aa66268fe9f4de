"""The time and memory that a back end takes, measured on this machine, on one thread."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from explorer.compute.progress import raise_if_cancelled
from explorer.compute.threads import serial_blas, thread_limit
from explorer.embeddings import Embeddings
from explorer.models.backend import Backend
from explorer.models.full_posterior import FullPosteriorPLDA
from explorer.models.pipeline import get_innermost_backend

_REPEAT_COUNT = 3
_MAX_SIDE_LENGTH = 512
_measurement_lock = threading.Lock()


@dataclass(frozen=True)
class Measurement:
    """Table II's three costs, and what must be stored.

    Attributes:
        bytes_per_posterior: what the back end needs of one test utterance: its mean, and its precision in full
            (one triangle), as a diagonal, or not at all.
        bytes_per_model: one prepared enrolment.
        seconds_per_utterance: from one test utterance to its terms, preprocessing included.
        seconds_per_set: from a set's summed terms to its prepared form.
        seconds_per_trial: one entry of a score matrix.
    """

    bytes_per_posterior: int
    bytes_per_model: int
    seconds_per_utterance: float
    seconds_per_set: float
    seconds_per_trial: float


def measure(backend: Backend, enrol: Embeddings, test: Embeddings) -> Measurement:
    """Time each scoring step on one block of embeddings, as the minimum of three runs on one thread.

    Args:
        backend: a fitted back end.
        enrol, test: embeddings that it can score.

    Returns:
        The time of each step and the storage per posterior and per model.
    """
    with _measurement_lock, thread_limit(1), serial_blas:
        # Work that is slow per utterance comes in small blocks, and is measured on no more than it needs.
        block = test[: backend.utterances_per_block(test.dimension)]
        terms, counts = backend.utterance_terms(block, "test"), np.ones(len(block), np.intp)
        per_utterance = _measure_min_seconds(lambda: backend.utterance_terms(block, "test")) / len(block)
        copies = [terms.copy() for _ in range(_REPEAT_COUNT)]
        per_set = _measure_min_seconds(lambda: backend.set_terms(copies.pop(), counts, "test")) / len(block)

        side = min(_MAX_SIDE_LENGTH, int(backend.trials_per_block**0.5) // 8 * 8)
        models, probes = backend.prepare(enrol[: len(block)], "enrol"), backend.prepare(block, "test")
        models, probes = models[np.arange(side) % len(models)], probes[np.arange(side) % len(probes)]
        scores = np.zeros((side, side))
        per_trial = (
            _measure_min_seconds(lambda: backend.combine_block(models.parts, probes.parts, scores)) / scores.size
        )
    return Measurement(
        _count_posterior_bytes(backend, block[:1]), models.nbytes // side, per_utterance, per_set, per_trial
    )


def _measure_min_seconds(function: Callable[[], object]) -> float:
    seconds = []
    for _ in range(_REPEAT_COUNT):
        raise_if_cancelled()
        start = perf_counter()
        function()
        seconds.append(perf_counter() - start)
    return min(seconds)


def _count_posterior_bytes(backend: Backend, utterance: Embeddings) -> int:
    scorer = get_innermost_backend(backend)
    if utterance.uncertainty is None or not backend.reads_precisions:
        return utterance.means.nbytes
    precisions = utterance.uncertainty.precisions
    diagonal = isinstance(scorer, FullPosteriorPLDA) and scorer.q_gamma
    return utterance.means.nbytes + (precisions.diagonal() if diagonal else precisions.packed()).nbytes
