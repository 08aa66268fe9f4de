"""Whether two recordings have one speaker: the bundled model's calibrated answer for increasing amounts of speech.

Everything that is fitted here, κ included, comes from training speakers held out of the back end's training.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from explorer.arrays import Booleans, Floats, Texts
from explorer.compute.progress import raise_if_cancelled, track
from explorer.datasets.duration import Duration
from explorer.datasets.stored import bundled
from explorer.embeddings import Embeddings
from explorer.evaluation.trial_matrix import TrialMatrix
from explorer.experiments.experiment import Experiment
from explorer.models.backend import Backend
from explorer.models.calibration import Calibration
from explorer.speech import FRAMES_PER_SECOND, Clip, Extractor
from explorer.speech.extractor import join_files
from explorer.speech.features import detect_voiced_frames
from explorer.systems import get_system

SYSTEMS = ("plda", "fp-y")
#: Seconds. Few training recordings hold two longer stretches, so nothing longer can be checked.
STEPS = (0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0, 10.0, 15.0, 20.0, 30.0)

_STEP_PAIRS = list(combinations_with_replacement(range(len(STEPS)), 2))
_DEVIATIONS_FOR_90_PERCENT = 1.645
_NONTARGET_STRIDE = 7


@dataclass(frozen=True, eq=False)
class DurationCalibratedScorer:
    """A system of the bundled model, calibrated over all conditions for each pair of `STEPS`, and interpolated.

    Over so wide a range of durations, one calibration that is bilinear in their logarithms has a worse held-out Cllr.

    Attributes:
        backend: the uncalibrated system.
        voiced_seconds: (steps,), the mean speech in the held-out cuts of each step.
        grid: (3, steps, steps): the slope, the offset, and the standard deviation of the calibrated score over other
            stretches of those lengths from the same two recordings. Both classes of trial have equal weight in each.
    """

    backend: Backend
    voiced_seconds: Floats
    grid: Floats

    @classmethod
    def from_name(cls, name: str) -> Self:
        """Return the scorer of the system ``name``, which is fitted once per process."""
        experiment = Experiment(kappa=None)
        return experiment.cache.get(("two recordings", name), lambda: cls.fit(experiment, name))

    @classmethod
    def fit(cls, experiment: Experiment, name: str) -> Self:
        """Calibrate the system ``name`` on ``experiment``'s held-out training speakers."""
        speakers = np.concatenate([np.asarray(fold.trials.test.speakers) for fold in experiment.held_out.folds])
        steps = [_select_first_and_last(experiment, seconds, speakers) for seconds in STEPS]
        grid = np.empty((3, len(STEPS), len(STEPS)))
        for (row, column), *folds in zip(_STEP_PAIRS, *_score_folds(experiment, name, steps), strict=True):
            raise_if_cancelled()
            pooled = (np.concatenate(parts, axis=-1) for parts in zip(*folds, strict=True))
            grid[:, row, column] = grid[:, column, row] = _calibrate(*pooled)
        return cls(experiment.backend(name), np.array([_get_durations(first).mean() for first, _ in steps]), grid)

    def ratios(self, first: Embeddings, second: Embeddings) -> tuple[Floats, Floats]:
        """Return the log-likelihood ratio of each row of ``first`` with that of ``second``, and its 90 % margin."""
        slopes, offsets, deviations = np.vecdot(self._get_weights(first) @ self.grid, self._get_weights(second))
        scores = self.backend.score_trials(first, second, first.ids, second.ids)
        return slopes * scores + offsets, _DEVIATIONS_FOR_90_PERCENT * deviations

    def _get_weights(self, embeddings: Embeddings) -> Floats:
        """(N, steps): linear interpolation between the steps, in log seconds of speech."""
        positions, nodes = np.log(_get_durations(embeddings)), np.log(self.voiced_seconds)
        return np.column_stack([np.interp(positions, nodes, unit) for unit in np.eye(len(STEPS))])


@dataclass(frozen=True, eq=False)
class Hearing:
    """The comparison of two recordings at each of N amounts of speech.

    Attributes:
        seconds: (2, N), the speech used of each. The shorter recording's stops growing at its end.
        voiced_seconds: all the speech in each.
        variances: (2, N), the mean posterior variance of each i-vector; the prior's is 1.
        ratios: for each system, (N,) calibrated natural-log likelihood ratios.
        margins: other stretches as long, from the same recordings, score within this of their mean 9 times in 10.
    """

    seconds: Floats
    voiced_seconds: tuple[float, ...]
    variances: Floats
    ratios: dict[str, Floats]
    margins: dict[str, Floats]

    def probabilities(self, name: str) -> Floats:
        """Return (N,) posterior probabilities of one speaker under the system ``name``, for a prior of one half."""
        return np.exp(-np.logaddexp(0, -self.ratios[name]))


def hear(first: Clip, second: Clip) -> Hearing:
    """Score the beginnings of two recordings, from 0.5 s of speech to 30 s, each processed as a file of its own.

    Args:
        first, second: the recordings, each of one voice.

    Returns:
        The calibrated scores at each length.
    """
    extractor = bundled().extractor
    front_end = extractor.front_end
    frames = [front_end.analyse(front_end.read_samples(clip)) for clip in track((first, second), "Reading audio")]
    voiced = tuple(int(detect_voiced_frames(each[:, 0]).sum()) / FRAMES_PER_SECOND for each in frames)
    for clip, length in zip((first, second), voiced, strict=True):
        if length < STEPS[0]:
            raise clip.make_error(f"holds {length:.2f} s of speech, and a score needs at least {STEPS[0]:g} s")
    seconds = np.minimum.outer(voiced, np.unique(np.minimum(STEPS, max(voiced))))
    sides = [_embed_beginnings(extractor, *each) for each in zip(frames, seconds, strict=True)]
    results = {name: DurationCalibratedScorer.from_name(name).ratios(*sides) for name in SYSTEMS}
    return Hearing(
        seconds,
        voiced,
        np.array([_compute_mean_variances(side) for side in sides]),
        {name: ratios for name, (ratios, _) in results.items()},
        {name: margins for name, (_, margins) in results.items()},
    )


def _embed_beginnings(extractor: Extractor, frames: Floats, seconds: Floats) -> Embeddings:
    voiced = np.flatnonzero(detect_voiced_frames(frames[:, 0]))
    ends = voiced[np.rint(seconds * FRAMES_PER_SECOND).astype(int) - 1] + 1
    files = [extractor.front_end.compute_features(frames[voiced[0] : end])[0] for end in ends]
    return extractor.embed(*join_files(files))


def _calibrate(scores: Floats, is_target: Booleans, is_disjoint: Booleans) -> tuple[float, float, float]:
    calibration = Calibration.fit(scores, np.broadcast_to(is_target, scores.shape))
    variances = np.square(scores[0] - scores[1]) / 2
    variance = np.mean([variances[is_disjoint & (is_target == label)].mean() for label in (True, False)])
    return calibration.slope, calibration.offset, calibration.slope * float(np.sqrt(variance))


def _score_folds(
    experiment: Experiment, name: str, steps: list[tuple[Embeddings, Embeddings]]
) -> Iterator[list[tuple[Floats, Booleans, Booleans]]]:
    """For each fold and pair of steps, the trials between two recordings, with a sample of the non-targets.

    That is (2, trials) scores, of the recordings' first stretches and of their last; which trials are targets; and
    which have two scores that share no speech.
    """
    recipe = experiment.recipe(name)
    for fold in track(experiment.held_out.folds, f"Calibrating {name} on held-out speakers"):
        backend = fold.trainer.fit(get_system(name), recipe)
        # Every step has the same copies of the same recordings, in the same order.
        in_fold = np.isin(np.asarray(steps[0][0].speakers), np.asarray(fold.trials.test.speakers))
        cuts = [(first[in_fold], last[in_fold]) for first, last in steps]
        trials = TrialMatrix.from_embeddings(cuts[0][0], cuts[0][0])
        sampled = np.indices(trials.valid.shape).sum(axis=0) % _NONTARGET_STRIDE == 0
        rows, columns = np.nonzero(trials.valid & (trials.is_target | sampled))
        enrols = [[backend.prepare(each, "enrol") for each in step] for step in cuts]
        tests = [[backend.prepare(each, "test") for each in step] for step in cuts]
        differ = [first.ids != last.ids for first, last in cuts]
        yield [
            (
                np.array(
                    [backend.combine_trials(*sides, rows, columns) for sides in zip(enrols[a], tests[b], strict=True)]
                ),
                trials.is_target[rows, columns],
                differ[a][rows] & differ[b][columns],
            )
            for a, b in _STEP_PAIRS
        ]


def _select_first_and_last(experiment: Experiment, seconds: float, speakers: Texts) -> tuple[Embeddings, Embeddings]:
    """The first and the last cut of each recording of these speakers, in each condition."""
    cuts = experiment.dataset.cuts("train", Duration(seconds, seconds), experiment.settings.seed)
    cuts = cuts[np.isin(np.asarray(cuts.speakers), speakers)]
    copies = [name.rpartition(":")[0] for name in cuts.ids.tolist()]
    _, firsts, counts = np.unique(copies, return_index=True, return_counts=True)
    return cuts[firsts], cuts[firsts + counts - 1]


def _get_durations(embeddings: Embeddings) -> Floats:
    assert embeddings.durations is not None
    return embeddings.durations


def _compute_mean_variances(embeddings: Embeddings) -> Floats:
    assert embeddings.uncertainty is not None
    return embeddings.uncertainty.covariances().diagonal(axis1=1, axis2=2).mean(axis=1)
