"""Synthetic audio for tests."""

import numpy as np


def make_syllables(seconds, rate=16000, seed=0):
    """Coloured noise in bursts of 0.2 s with pauses between them, so that its level varies like that of speech."""
    rng = np.random.default_rng(seed)
    sample_count = round(seconds * rate)
    noise = np.convolve(rng.standard_normal(sample_count), rng.standard_normal(12), "same")
    gains = rng.choice([0.01, 0.5, 1.0], int(5 * seconds) + 1).repeat(rate // 5)[:sample_count]
    return (0.03 * noise * gains).astype(np.float32)
