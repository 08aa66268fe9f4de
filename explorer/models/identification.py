"""Identification: the best few enrolled speakers for each test."""

from dataclasses import dataclass

import numpy as np

from explorer.arrays import Floats, Integers, Texts
from explorer.compute.progress import track
from explorer.compute.threads import split_into_blocks
from explorer.errors import InputError, check_count
from explorer.models.backend import Backend, Prepared

_BLOCK_SCORES = 1 << 22


@dataclass(frozen=True)
class IdentificationAccuracy:
    """Counts of tests, from `compute_accuracy`.

    Attributes:
        known_count: tests whose speaker is enrolled.
        top_1_count, top_k_count: those of them whose speaker is the first candidate, or any candidate.
        unknown_count: tests whose speaker is not enrolled.
        rejected_unknown_count: those of them that have no candidate.
    """

    known_count: int
    top_1_count: int
    top_k_count: int
    unknown_count: int
    rejected_unknown_count: int


def identify(
    backend: Backend, enrol: Prepared, test: Prepared, top: int = 1, threshold: float | None = None
) -> tuple[Integers, Floats]:
    """Find the highest-scoring enrolments for each test, without allocating the whole score matrix.

    Args:
        backend: the back end.
        enrol, test: sides that it prepared.
        top: the number of candidates for each test.
        threshold: for open-set identification, the lowest score of a candidate.

    Returns:
        Two (tests, top) arrays, best first: the indices into ``enrol``, with −1 below ``threshold``, and the scores.
    """
    check_count("top", top, 1)
    if not len(enrol):
        raise InputError("enrol must have at least one enrolment; got 0.")
    top = min(top, len(enrol))
    rows, best = np.empty((len(test), top), np.intp), np.empty((len(test), top), test.parts[0].dtype)
    for span in track(split_into_blocks(len(test), max(16, _BLOCK_SCORES // len(enrol)), 16), "Identifying"):
        scores = backend.combine(enrol, test[span]).T
        selected = np.sort(np.argpartition(scores, -top, axis=1)[:, -top:], axis=1)
        order = np.argsort(-np.take_along_axis(scores, selected, axis=1), axis=1, kind="stable")
        rows[span] = np.take_along_axis(selected, order, axis=1)
        best[span] = np.take_along_axis(scores, rows[span], axis=1)
    if threshold is not None:
        rows[best < threshold] = -1
    return rows, best


def compute_accuracy(rows: Integers, model_speakers: Texts, test_speakers: Texts) -> IdentificationAccuracy:
    """Count the correct results of `identify`.

    Args:
        rows: its (tests, top) indices.
        model_speakers, test_speakers: the true speaker of each enrolment and of each test.

    Returns:
        The counts.
    """
    is_known = np.isin(test_speakers, model_speakers)
    is_correct = (rows >= 0) & (model_speakers[rows] == test_speakers[:, None])
    masks = is_known, is_correct[:, 0], is_correct.any(axis=1), ~is_known, ~is_known & (rows[:, 0] < 0)
    return IdentificationAccuracy(*(int(mask.sum()) for mask in masks))
