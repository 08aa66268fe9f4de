"""Many utterances: checked before the long work starts, then handled in batches on threads or a cluster."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from explorer.arrays import Floats
from explorer.compute.cluster import parallel_map
from explorer.compute.progress import track
from explorer.compute.threads import split_into_blocks
from explorer.embeddings import Embeddings
from explorer.errors import InputError, InputWarning, format_parameter
from explorer.speech.audio import Clip, Utterance
from explorer.speech.cepstra import FRAMES_PER_SECOND
from explorer.speech.extractor import Extractor
from explorer.speech.features import FrontEnd
from explorer.speech.total_variability import compute_posterior_means
from explorer.uncertainty import ZeroOrderStatistics

_PROBES_PER_TASK = 200
_SECONDS_PER_TASK = 300.0
_MAX_LISTED_ERRORS = 10


def probe_all(
    utterances: Sequence[Utterance], front_end: FrontEnd, skip_unreadable: bool, accepts_telephone: bool = False
) -> dict[Utterance, float]:
    """The seconds of each utterance whose file opens. The others raise one error, or skipped with a warning."""
    tasks = [
        [utterance.clip for utterance in utterances[rows]]
        for rows in split_into_blocks(len(utterances), _PROBES_PER_TASK)
    ]
    probes = [probe for task in track(parallel_map(_probe, tasks), "Checking audio", len(tasks)) for probe in task]
    report_errors([probe for probe in probes if isinstance(probe, str)], skip_unreadable, len(utterances))
    found = {utterance: probe for utterance, probe in zip(utterances, probes, strict=True) if isinstance(probe, tuple)}
    min_rate = 8000 if accepts_telephone else 2 * front_end.band[1]
    if narrow := [utterance for utterance, (_, rate) in found.items() if rate < min_rate]:
        warnings.warn(
            f"{len(narrow):,} of {len(found):,} utterances, such as {narrow[0].id!r}, are sampled too low for features "
            f"that extend to {front_end.band[1]:g} Hz, so their i-vectors will be poor. "
            "Telephone speech needs an extractor trained with augmentation, or at 8000 Hz.",
            InputWarning,
            stacklevel=2,
        )
    return {utterance: seconds for utterance, (seconds, _) in found.items()}


def report_errors(errors: Sequence[str], skip_unreadable: bool, total: int) -> None:
    """Raise the ``errors`` among ``total`` utterances; or, if asked and something is left, warn of each."""
    if errors and (not skip_unreadable or len(errors) == total):
        listed = [*errors[:_MAX_LISTED_ERRORS]]
        if len(errors) > len(listed):
            listed.append(f"Another {len(errors) - len(listed):,} cannot be used either.")
        if len(errors) < total:
            listed.append(f"Repair or remove such audio, or set {format_parameter('skip_unreadable')}.")
        raise InputError("\n".join(listed))
    for error in errors:
        warnings.warn(f"{error} It was skipped.", InputWarning, stacklevel=2)


def batch_by_seconds(seconds: Sequence[float], max_seconds: float) -> Iterator[slice]:
    """Runs of items that last ``max_seconds`` at most, unless one item alone is longer."""
    start, total = 0, 0.0
    for index, length in enumerate(seconds):
        if index > start and total + length > max_seconds:
            yield slice(start, index)
            start, total = index, 0.0
        total += length
    yield slice(start, len(seconds))


def extract_all(
    extractor: Extractor, utterances: Sequence[Utterance], *, approximate: bool = False, skip_unreadable: bool = False
) -> Embeddings:
    """One i-vector an utterance, with its voiced seconds, its uncertainty and whichever labels all of them have."""
    if not utterances:
        raise InputError("There is no audio to extract i-vectors from.")
    seconds = probe_all(utterances, extractor.front_end, skip_unreadable, extractor.accepts_telephone)
    readable = list(seconds)
    tasks = [
        [utterance.clip for utterance in readable[rows]]
        for rows in batch_by_seconds(list(seconds.values()), _SECONDS_PER_TASK)
    ]
    # Without what the model has cached, which is larger than the model and quick to make again.
    shared = replace(extractor, model=replace(extractor.model)), approximate
    batches = list(track(parallel_map(_extract, tasks, shared), "Extracting", len(tasks)))
    outcomes = [outcome for batch in batches for outcome in batch.outcomes]
    report_errors([outcome for outcome in outcomes if isinstance(outcome, str)], skip_unreadable, len(readable))
    frames = {each: outcome for each, outcome in zip(readable, outcomes, strict=True) if isinstance(outcome, int)}

    def get_labels(name: str) -> list[str] | None:
        values = [getattr(utterance, name) for utterance in frames]
        return None if None in values else values

    return Embeddings(
        np.concatenate([batch.means for batch in batches]),
        ids=get_labels("id"),
        speakers=get_labels("speaker"),
        recordings=get_labels("recording"),
        genders=get_labels("gender"),
        durations=np.array(list(frames.values())) / FRAMES_PER_SECOND,
        precisions=ZeroOrderStatistics(np.concatenate([batch.counts for batch in batches]), extractor.model),
        extractor=extractor.identifier,
    )


def _probe(clips: list[Clip], _: None) -> list[tuple[float, int] | str]:
    probes: list[tuple[float, int] | str] = []
    for clip in clips:
        try:
            probes.append(clip.probe())
        except InputError as error:
            probes.append(str(error))
    return probes


class _Batch(NamedTuple):
    #: For each clip its voiced frames, or its error. The arrays have no row for the latter.
    outcomes: list[int | str]
    means: Floats
    counts: Floats


def _extract(clips: list[Clip], shared: tuple[Extractor, bool]) -> _Batch:
    extractor, approximate = shared
    outcomes: list[int | str] = []
    statistics = []
    for clip in clips:
        try:
            features = extractor.features(clip)
        except InputError as error:
            outcomes.append(str(error))
        else:
            outcomes.append(len(features))
            statistics.append(extractor.statistics(features, np.array([[0, len(features)]])))
    if not statistics:
        components, _, dimension = extractor.model.loading.shape
        return _Batch(outcomes, np.empty((0, dimension)), np.empty((0, components), np.float32))
    counts, linear = (np.concatenate(rows) for rows in zip(*statistics, strict=True))
    return _Batch(
        outcomes, compute_posterior_means(extractor.model, counts, linear, approximate), counts.astype(np.float32)
    )
