"""Confidence intervals by resampling speakers.

Trials that share a speaker are not independent, so resampling trials gives intervals that are far too narrow. Each
replicate instead draws the speakers with replacement. If speaker a is drawn w_a times, a trial between a and b
counts w_a · w_b times, and one within a counts w_a times.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Booleans, Floats, Integers
from explorer.compute.threads import split_into_blocks, thread_map
from explorer.errors import InputError, check_positive
from explorer.evaluation import sweep
from explorer.evaluation.costs import COSTS, Cost, CostLike
from explorer.models.labelled_scores import LabelledScores

MIN_SPEAKERS = 3
_MAX_REPLICATES_PER_BLOCK = 256
# Weights, speakers × replicates, of one block and of all the blocks that are in memory at once.
_MAX_BLOCK_CELLS, _MAX_BATCH_CELLS = 1 << 22, 1 << 23
# The sweep stops after the first of these fractions of the non-targets below which nothing can change.
_BAND_FRACTIONS = np.array([0.01, 0.03, 0.06, 0.1, 0.15, 0.22, 0.32, 0.45, 0.65])


class Verdict(StrEnum):
    """The result of a paired comparison of error rates or costs; the value is the text to show."""

    BETTER = "better"
    WORSE = "worse"
    EQUIVALENT = "equivalent"
    NOT_SIGNIFICANT = "not significant"


@dataclass(frozen=True)
class Interval:
    """A confidence interval from ``low`` to ``high``, both included; it supports ``value in interval``."""

    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def get_verdict(self, margin: float | None = None) -> Verdict:
        """Classify the interval of a paired difference, system minus baseline, of a metric where lower is better.

        Args:
            margin: the largest absolute difference that counts as no difference, in the interval's unit (0.005 is
                half a point of EER). Without it the verdict is never ``EQUIVALENT``: an interval that contains 0 is
                not evidence that two systems match.

        Returns:
            ``EQUIVALENT`` if the interval lies within ±``margin``, even if it excludes 0; otherwise ``BETTER`` if it
            lies below 0, ``WORSE`` if it lies above 0, and ``NOT_SIGNIFICANT`` if it contains 0.

        Raises:
            InputError: if ``margin`` is not a finite number above 0.
        """
        if margin is not None:
            check_positive("margin", margin)
            if -margin <= self.low and self.high <= margin:
                return Verdict.EQUIVALENT
        if self.high < 0:
            return Verdict.BETTER
        return Verdict.WORSE if self.low > 0 else Verdict.NOT_SIGNIFICANT


@dataclass(frozen=True, eq=False)
class Replicates:
    """One system's measures under each draw of the speakers. ``a - b`` pairs two systems, draw by draw.

    Attributes:
        values: (1 + costs, replicates), the EER and then each minDCF; NaN where a draw lacks one class.
        costs: the costs of those rows.
        draws: identifies the speakers and the seed, which paired systems must share.
    """

    values: Floats
    costs: tuple[Cost, ...]
    draws: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        """The size of `values` in bytes."""
        return self.values.nbytes

    def eer(self, level: float = 0.95) -> Interval:
        """The percentile interval of the EER at the confidence ``level``."""
        return _compute_percentile_interval(self.values[0], level)

    def min_dcf(self, cost: CostLike = "sre08", level: float = 0.95) -> Interval:
        """The percentile interval of the minDCF under ``cost``, one of `costs`, at the confidence ``level``."""
        cost = Cost.parse(cost)
        if cost not in self.costs:
            raise InputError(f"The cost {cost.name} was not resampled; costs has {[each.name for each in self.costs]}.")
        return _compute_percentile_interval(self.values[1 + self.costs.index(cost)], level)

    def __sub__(self, other: Self) -> Self:
        if (self.draws, self.costs) != (other.draws, other.costs):
            raise InputError("Two systems can be paired only with the same speakers, seed, replicates and costs.")
        return replace(self, values=self.values - other.values)


def resample(
    scores: ArrayLike,
    is_target: ArrayLike,
    enrol_speakers: ArrayLike,
    test_speakers: ArrayLike,
    valid: ArrayLike | None = None,
    *,
    costs: Iterable[CostLike] = tuple(COSTS),
    replicates: int = 1000,
    seed: int = 0,
) -> Replicates:
    """The exact EER and minDCF of each of many draws of the speakers.

    Args:
        scores, is_target, valid: as for `evaluate`; a matrix or a list of trials.
        enrol_speakers: a label for each row of a matrix, or for each listed trial. Integers are fastest.
        test_speakers: a label for each column of a matrix, or for each listed trial.
        costs: the costs whose minDCF is computed.
        replicates: the number of draws.
        seed: with the set of speakers, it determines the draws.

    Returns:
        The metrics of every draw.
    """
    labelled = LabelledScores.from_arrays(scores, is_target, valid)
    labelled.check_finite()
    if not 1 <= replicates <= 100_000:
        raise InputError(f"replicates must lie between 1 and 100,000; got {replicates}.")
    trials = _SpeakerTrials(labelled, np.asarray(enrol_speakers), np.asarray(test_speakers))
    parsed = tuple(map(Cost.parse, costs))
    cost_weights = np.array([cost.weights for cost in parsed]).reshape(-1, 2)
    speaker_count = len(trials.speakers)
    block_size = min(_MAX_REPLICATES_PER_BLOCK, max(16, _MAX_BLOCK_CELLS // speaker_count // 16 * 16))
    blocks = split_into_blocks(replicates, block_size, 16)
    batches = split_into_blocks(len(blocks), _MAX_BATCH_CELLS // (speaker_count * block_size))
    values = np.hstack([_evaluate_blocks(trials, blocks[batch], cost_weights, seed) for batch in batches])
    return Replicates(values, parsed, (seed, replicates, zlib.crc32(repr(trials.speakers.tolist()).encode())))


def speakers_from_key(enrol: ArrayLike, test: ArrayLike, is_target: ArrayLike) -> tuple[Integers, Integers]:
    """Speaker numbers for both sides of listed trials, when only ids are known.

    Ids joined by a chain of target trials are one speaker. An id in no target trial is a speaker of its own.

    Args:
        enrol, test: the ids of both sides of each trial.
        is_target: whether each trial is a target.

    Returns:
        The speaker numbers of the enrolment side and of the test side.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ids, first, second = _encode_jointly(np.asarray(enrol), np.asarray(test))
    same = np.asarray(is_target, dtype=bool)
    links = coo_array((np.ones(same.sum(), bool), (first[same], second[same])), shape=(len(ids), len(ids)))
    speakers = connected_components(links, directed=False)[1]
    return speakers[first], speakers[second]


_Band = tuple[Integers, Integers, Booleans, Booleans]


class _SpeakerTrials:
    """Trials as matrices of one shape, with a speaker number for each side. A list is one row."""

    def __init__(self, labelled: LabelledScores, enrol: np.ndarray, test: np.ndarray) -> None:
        shape = labelled.scores.shape
        if len(shape) not in (1, 2) or (enrol.shape, test.shape) != (shape[:1], shape[-1:]):
            raise InputError(
                "enrol_speakers and test_speakers must label each row and each column of a matrix, or both sides of "
                f"each listed trial; got shapes {enrol.shape} and {test.shape} for scores of shape {shape}."
            )
        self.speakers, first, second = _encode_jointly(enrol, test)
        if len(self.speakers) < MIN_SPEAKERS:
            raise InputError(f"An interval needs at least {MIN_SPEAKERS} speakers; got {len(self.speakers)}.")
        self.scores = np.atleast_2d(labelled.scores)
        self.targets, self.nontargets = np.atleast_2d(labelled.targets, labelled.nontargets)
        self.first = np.broadcast_to(first.reshape(len(self.scores), -1), self.scores.shape)
        self.second = np.broadcast_to(second, self.scores.shape)

    def sum_weights(self, mask: Booleans, weights: list[Floats]) -> list[Floats]:
        """Per block of replicates, the weight of the trials in ``mask``; by a matrix product if they are dense."""
        size = len(self.speakers)
        if size**2 > 4 * np.count_nonzero(mask):
            first, second = self._get_weight_rows(*np.divmod(np.flatnonzero(mask), mask.shape[1]))
            return thread_map(lambda block: sweep.sum_trial_weights(block, first, second), weights)
        counts = np.zeros((size + 1, size + 1))
        sweep.count_pairs(self.first, self.second, mask, counts)
        counts[:, size] = counts.diagonal()
        np.fill_diagonal(counts, 0)
        return thread_map(lambda block: (block * (counts @ block)).sum(axis=0), weights)

    def iterate_bands(self) -> Iterator[_Band]:
        """The trials from the highest score down, sorted only as far as they are read."""
        sample = np.random.default_rng(0).integers(self.scores.size, size=4096)
        sampled = np.sort(self.scores.flat[sample][self.nontargets.flat[sample]])[::-1]
        thresholds = sampled[(_BAND_FRACTIONS * len(sampled)).astype(int)] if len(sampled) else []
        remaining = self.targets | self.nontargets
        for threshold in [*thresholds, -np.inf]:
            in_band = remaining & (self.scores >= threshold)
            remaining ^= in_band
            rows, columns = np.divmod(np.flatnonzero(in_band), in_band.shape[1])
            scores = self.scores[rows, columns]
            order = scores.argsort()[::-1]
            rows, columns = rows[order], columns[order]
            is_target = self.targets[rows, columns]
            if len(order):
                yield *self._get_weight_rows(rows, columns), is_target, _find_step_ends(scores[order], is_target)

    def _get_weight_rows(self, rows: Integers, columns: Integers) -> tuple[Integers, Integers]:
        first, second = self.first[rows, columns], self.second[rows, columns]
        return first, np.where(first == second, len(self.speakers), second)


class _Sweep:
    """The state of a block of replicates as the threshold decreases, starting from reject-all."""

    def __init__(self, weights: Floats, totals: Floats, cost_weights: Floats) -> None:
        self.weights, self.totals, self.cost_weights = weights, totals, cost_weights
        self.usable = (totals > 0).all(axis=0)
        self.accepted = np.zeros_like(totals)
        self.rates = self.accepted + np.array([[0], [1]])
        self.measures = np.append(-1.0, cost_weights[:, 0])[:, None].repeat(weights.shape[1], axis=1)

    def accept_band(self, band: _Band) -> None:
        sweep.accept_trials(
            self.weights, *band, self.totals, self.cost_weights, self.accepted, self.rates, self.measures
        )

    def is_finished(self) -> bool:
        """Whether every EER is passed, and false accepts alone already cost more than each minimum cost."""
        settled = (self.cost_weights[:, 1:] * self.rates[0] >= self.measures[1:]).all(axis=0)
        return bool((settled & (self.measures[0] >= 0))[self.usable].all())


def _evaluate_blocks(trials: _SpeakerTrials, blocks: list[slice], cost_weights: Floats, seed: int) -> Floats:
    """(1 + costs, replicates): the EER and each minDCF of the replicates in ``blocks``."""
    weights = [
        _draw_speaker_counts(len(trials.speakers), block.stop - block.start, np.random.default_rng([seed, block.start]))
        for block in blocks
    ]
    totals = zip(*(trials.sum_weights(mask, weights) for mask in (trials.nontargets, trials.targets)), strict=True)
    sweeps = [_Sweep(block, np.array(total), cost_weights) for block, total in zip(weights, totals, strict=True)]
    for band in trials.iterate_bands():
        thread_map(partial(_Sweep.accept_band, band=band), [each for each in sweeps if not each.is_finished()])
        if all(each.is_finished() for each in sweeps):
            break
    return np.hstack([np.where(each.usable, each.measures, np.nan) for each in sweeps])


def _find_step_ends(descending: Floats, is_target: Booleans) -> Booleans:
    """Which trials end a straight segment of the ROC: never within a tie, nor within a run of one class."""
    changes = descending[1:] != descending[:-1]
    label_changes = is_target[1:] != is_target[:-1]
    tied = ~changes
    label_changes[1:] |= tied[:-1]
    label_changes[:-1] |= tied[1:]
    return np.append(changes & label_changes, True)


def _encode_jointly(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, Integers, Integers]:
    labels = np.concatenate([first, second])
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < len(labels):
        present = np.bincount(labels) > 0
        names, codes = np.flatnonzero(present), (present.cumsum() - 1)[labels]
    else:
        names, codes = np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)
    return names, codes[: len(first)], codes[len(first) :]


def _draw_speaker_counts(speakers: int, replicates: int, rng: np.random.Generator) -> Floats:
    """(speakers + 1, replicates): how often each speaker is drawn, and a row of ones."""
    cells = rng.integers(speakers, size=(speakers, replicates))
    cells *= replicates
    cells += np.arange(replicates)
    counts = np.bincount(cells.ravel(), minlength=(speakers + 1) * replicates).reshape(-1, replicates)
    counts[-1] = 1
    return counts.astype(np.float32)


def _compute_percentile_interval(values: Floats, level: float) -> Interval:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1 (0.95 for 95 %); got {level}.")
    low, high = np.nanquantile(values, [(1 - level) / 2, (1 + level) / 2])
    return Interval(float(low), float(high))
