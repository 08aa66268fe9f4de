"""From log densities to odds in one pass, where NumPy would take four."""

import numpy as np

from explorer.arrays import Floats
from explorer.compute.jit import compile_kernel

# Smaller posteriors change no float32 sum, and would become denormal numbers, which are slow.
_MIN_LOG_ODDS = np.float32(-40.0)
_HALVINGS = 6
_SHRINK = np.float32(0.5**_HALVINGS)
_SERIES = tuple(np.float32(1 / np.prod(range(1, power + 1))) for power in range(7, 0, -1))


@compile_kernel(fastmath={"contract", "nnan", "nsz"})
def exponentiate(odds: Floats, peaks: Floats, totals: Floats) -> None:
    """In place, float32 log densities (C, T) → exp(density − its frame's peak). Adds each frame's sum to ``totals``.

    exp(x) is exp(x / 64) squared six times, which vectorises. The first three square exp − 1, to keep its digits.
    """
    for component in range(len(odds)):
        row = odds[component]
        for frame in range(len(row)):
            small = max(row[frame] - peaks[frame], _MIN_LOG_ODDS) * _SHRINK
            value = np.float32(0.0)
            for coefficient in _SERIES:
                value = (value + coefficient) * small
            for _ in range(_HALVINGS // 2):
                value *= value + np.float32(2.0)
            value += np.float32(1.0)
            for _ in range(_HALVINGS // 2):
                value *= value
            row[frame] = value
            totals[frame] += value
