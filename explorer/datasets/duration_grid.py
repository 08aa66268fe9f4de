"""The grid of durations: which cuts of a recording are stored, and which of them an experiment draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from explorer.arrays import Booleans, Floats, Integers
from explorer.datasets.duration import WHOLE, Duration
from explorer.speech import FRAMES_PER_SECOND

DURATIONS = (0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0, 10.0, 15.0, 20.0, 30.0, 60.0, math.inf)

#: The positions, in an evaluation recording's shuffled cuts, that each side takes.
_SLOTS = {"enrol": range(4), "test": range(4, 10)}
_MIN_VOICED_FRACTION = 0.6
_SHORT_FRAMES = 8 * FRAMES_PER_SECOND
_MAX_FRAMES = 1 << 31


@dataclass(frozen=True)
class CutPlan:
    """Where the stored cuts of one copy of a recording start.

    Attributes:
        pitch: training cuts of every duration start once per so many frames, so that mixed durations tile a recording.
            None spreads ``count`` cuts evenly instead, for evaluation.
        count: with a pitch, the pitch is halved until a short recording has this many cuts.
        phase: in [0, 1), how far into the spare frames of its interval a training cut starts.
        max_short_count: the most cuts to store of each duration under 8 s.
    """

    pitch: int | None
    count: int
    phase: float = 0.0
    max_short_count: int | None = None

    def plan_cuts(self, voiced: Booleans, durations: tuple[float, ...]) -> Integers:
        """Return (N, 3): the duration index, first frame and end of each cut, given the ``voiced`` frames.

        A duration that the recording does not exceed has no cuts; the last one, the whole recording, replaces it.
        """
        length, totals, cuts = len(voiced), np.concatenate([[0], np.cumsum(voiced)]), []
        for index, seconds in enumerate(durations[:-1]):
            if (size := round(seconds * FRAMES_PER_SECOND)) >= length:
                break
            # A cut that falls in a pause moves on to the next position that is mostly speech.
            speech = totals[size:] - totals[:-size]
            usable = np.flatnonzero(speech >= min(_MIN_VOICED_FRACTION * size, np.median(speech[speech > 0])))
            starts = usable[np.minimum(usable.searchsorted(self._get_starts(length, size)), len(usable) - 1)]
            kept = np.unique(starts)[: self.max_short_count if size < _SHORT_FRAMES else None]
            cuts += [(index, start, start + size) for start in kept.tolist()]
        return np.array([*cuts, (len(durations) - 1, 0, length)])

    def _get_starts(self, length: int, size: int) -> Integers:
        if (pitch := self.pitch) is None:
            # Long cuts overlap, which is harmless because no trial lies within one recording.
            return (2 * np.arange(self.count) + 1) * (length - size) // (2 * self.count)
        while pitch >= 2 * size and (length - size) // pitch + 1 < self.count:
            pitch //= 2
        starts = np.arange(0, length - size + 1, pitch)
        return starts + (self.phase * np.minimum(max(pitch - size, 0), length - size - starts)).astype(int)


def snap_to_grid(durations: tuple[float, ...], duration: Duration) -> Duration:
    """Return ``duration`` with each end moved to the nearest of ``durations``, whose last is infinite."""
    if duration.is_whole or len(durations) == 1:
        return WHOLE
    low, high = (min(durations[:-1], key=lambda each: abs(each - end)) for end in (duration.low, duration.high))
    return Duration(low, high)


def compute_grid_weights(durations: tuple[float, ...], duration: Duration) -> Floats:
    """Return the probability of each of ``durations``: the fraction of the range ``duration`` that is nearest to it."""
    seconds = np.array(durations)
    if duration.low == duration.high:
        return (seconds == duration.low).astype(float)
    borders = np.clip([0, *(seconds[1:] + seconds[:-1]) / 2, math.inf], duration.low, duration.high)
    return np.diff(borders) / (duration.high - duration.low)


@dataclass(frozen=True, eq=False)
class DurationGrid:
    """The stored cuts of some recordings, sorted by recording, duration and start.

    Attributes:
        durations: increasing seconds; the last is infinite.
        recording, duration_index, start, end: (N,) each; recordings are numbered from 0, and the last two count frames.
    """

    durations: tuple[float, ...]
    recording: Integers
    duration_index: Integers
    start: Integers
    end: Integers

    def draw_training_rows(self, duration: Duration, seed: int) -> Integers:
        """Return non-overlapping cuts: in each recording, draw a duration and take its next cut until none fits."""
        rng = np.random.default_rng([seed, 0])
        first, count = self._groups
        recordings = np.arange(len(first))
        positions: Integers = np.zeros_like(recordings)
        taken = []
        while len(recordings):
            drawn = self._draw_durations(duration, len(recordings), rng)
            begin, end = first[recordings, drawn], first[recordings, drawn] + count[recordings, drawn]
            group_keys = self._sort_keys[begin] // _MAX_FRAMES * _MAX_FRAMES
            rows = np.searchsorted(self._sort_keys, group_keys + positions)
            taken.append(rows[rows < end])
            recordings, positions = recordings[rows < end], self.end[taken[-1]]
        return np.sort(np.concatenate(taken))

    def draw_evaluation_rows(self, side: str, duration: Duration, seed: int) -> Integers:
        """Return four enrolment or six test cuts of each recording, which differ between sides if it has enough."""
        first, count = self._groups
        slots = np.array(_SLOTS[side])
        recordings = np.arange(len(first))[:, None]
        draws = self._draw_durations(duration, len(first) * len(slots), np.random.default_rng([seed, 1, slots[0]]))
        drawn = draws.reshape(len(first), len(slots))
        choices = count[recordings, drawn]
        # Both sides shuffle a recording's cuts alike, and take different positions in that order.
        keys = np.random.default_rng([seed, 2]).random((len(first), 1, count.max()))
        order = np.where(np.arange(count.max()) < choices[..., None], keys, np.inf).argsort(axis=2)
        picked = np.take_along_axis(order, (slots % choices)[..., None], axis=2)[..., 0]
        return np.unique(first[recordings, drawn] + picked)

    def _draw_durations(self, duration: Duration, size: int, rng: np.random.Generator) -> Integers:
        """Stratified, so that the mix of durations is the same for every seed."""
        weights = compute_grid_weights(self.durations, duration)
        used = np.flatnonzero(weights)
        quantiles = (rng.permutation(size) + rng.random()) / size
        return used[np.searchsorted(np.cumsum(weights[used])[:-1], quantiles)]

    @cached_property
    def _sort_keys(self) -> Integers:
        return (self.recording.astype(np.int64) * len(self.durations) + self.duration_index) * _MAX_FRAMES + self.start

    @cached_property
    def _groups(self) -> tuple[Integers, Integers]:
        """(recordings, durations) each: the first row and the number of rows that serve a duration."""
        count = np.bincount(self._sort_keys // _MAX_FRAMES, minlength=(self.recording[-1] + 1) * len(self.durations))
        first = (np.cumsum(count) - count).reshape(-1, len(self.durations))
        count = count.reshape(first.shape)
        return np.where(count, first, first[:, -1:]), np.maximum(count, 1)
