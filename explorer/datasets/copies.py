"""The copies of a recording that a corpus holds: one per speed and condition, each with its own plan of cuts."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.arrays import Floats
from explorer.datasets.duration_grid import CutPlan
from explorer.speech import FRAMES_PER_SECOND
from explorer.speech.augmentation import CONDITIONS, SPEEDS, apply_condition, change_speed


class Copy(NamedTuple):
    """One version of a recording, as indices into `SPEEDS` and `CONDITIONS`."""

    speed: int
    condition: int


def list_copies(training: bool, augment: bool) -> list[Copy]:
    """Return the copies of each recording, with the clean copy first at each speed."""
    if not augment:
        return [Copy(0, 0)]
    speed_count = len(SPEEDS) if training else 1
    return [Copy(speed, condition) for speed in range(speed_count) for condition in range(len(CONDITIONS))]


def make_copies(samples: Floats, rate: int, recording: str, copies: list[Copy], seed: int) -> Iterator[Floats]:
    """Yield the audio of each of ``copies``. Its channel depends only on ``seed``, ``recording`` and the copy."""
    for copy in copies:
        if copy.condition == 0:
            clean = change_speed(samples, rate, SPEEDS[copy.speed])
        rng = np.random.default_rng([seed, zlib.crc32(recording.encode()), *copy])
        yield apply_condition(clean, rate, CONDITIONS[copy.condition], rng)


def get_cut_plan(copy: Copy, training: bool, augment: bool) -> CutPlan:
    """Return the plan of a copy's cuts. An augmented corpus stores fewer of each copy, to limit its size."""
    if not training:
        return CutPlan(None, 8 if augment else 12)
    if not augment:
        return CutPlan(10 * FRAMES_PER_SECOND, 4)
    # The copies of a recording take different stretches, so that a speaker's vectors differ in content too.
    phase = (copy.condition * len(SPEEDS) + copy.speed) / (len(CONDITIONS) * len(SPEEDS))
    return CutPlan(25 * FRAMES_PER_SECOND, 1 if copy.speed else 2, phase, 1 if copy.speed else None)
