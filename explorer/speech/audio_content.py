"""Checks of what a signal contains: speech rather than stationary noise, and one speaker rather than one a channel."""

import numpy as np

from explorer.arrays import Floats

_FRAME_SECONDS = 0.032
_DIGITAL_SILENCE_POWER = 1e-11

#: A shorter cut of real speech can lie within one pause or vowel, which should not stop a batch of thousands.
MIN_TESTED_SECONDS = 1.5
_BLOCK_SECONDS = 20
_BAND_EDGES_HZ = (125, 625, 1125, 1875, 2750, 3750)
_MIN_LEVEL_RANGE_DB = 6.0

_MIN_TURN_SECONDS = 0.3
_ACTIVE_RANGE_DB = 15.0
_MIN_DOMINANCE_DB = 6.0
_MIN_TOTAL_DOMINANCE_DB = 30.0
_MAX_CHANNEL_IMBALANCE_DB = 30.0


def is_stationary(samples: Floats, rate: int, min_seconds: float = MIN_TESTED_SECONDS) -> bool:
    """Whether the level of every band is as constant as that of hiss, hum or a tone, so that there is no speech.

    Args:
        samples: (samples,) one channel.
        rate: the sample rate in Hz, at least 8000.
        min_seconds: a shorter signal is not tested.

    Returns:
        True if no band's level over 0.1 s varies by 6 dB within any 20 s.
    """
    frame_length = round(_FRAME_SECONDS * rate)
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    edges = np.rint(np.array(_BAND_EDGES_HZ) * _FRAME_SECONDS).astype(int)
    is_tested = False
    for block in np.array_split(frames, max(1, round(len(samples) / rate / _BLOCK_SECONDS))):
        block = block[block.var(axis=1) > _DIGITAL_SILENCE_POWER]
        if len(block) * _FRAME_SECONDS < min_seconds:
            continue
        spectra = np.abs(np.fft.rfft(block * np.hanning(frame_length))[:, : edges[-1]]) ** 2
        # The floor keeps the spectral leakage of a tone, which varies with its phase, from counting as a band's level.
        power = np.add.reduceat(spectra, edges[:-1], axis=1) + 1e-5 * spectra.sum(axis=1).mean()
        power = np.sort(power[:-2] + power[1:-1] + power[2:], axis=0)
        # The highest levels are skipped, since they may be a click.
        high, low = power[-1 - min(6, len(power) // 10)], power[len(power) // 10]
        if (high > low * 10 ** (_MIN_LEVEL_RANGE_DB / 10)).any():
            return False
        is_tested = True
    return is_tested


class ChannelMeter:
    """Accumulates the short-time power of each channel, to tell a two-sided call from a stereo recording."""

    def __init__(self, rate: int, channel_count: int) -> None:
        self._frame_length = round(2 * _FRAME_SECONDS * rate)
        self._remainder = np.empty((0, channel_count), np.float32)
        self._powers: list[Floats] = []

    def add_block(self, block: Floats) -> None:
        """Append (samples, channels) to the signal."""
        samples = np.concatenate([self._remainder, block])
        length = len(samples) // self._frame_length * self._frame_length
        self._remainder = samples[length:]
        if length:
            channels = np.ascontiguousarray(samples[:length].T)
            self._powers.append(channels.reshape(len(channels), -1, self._frame_length).var(axis=2))

    def find_separate_channels(self) -> tuple[int, int] | None:
        """Two channels that take turns: each exceeds the other for 0.3 s, by 30 dB in sum. None if there are none."""
        turn_length = round(_MIN_TURN_SECONDS / (2 * _FRAME_SECONDS))
        if sum(power.shape[1] for power in self._powers) < 2 * turn_length:
            return None
        levels = 10 * np.log10(np.hstack(self._powers) + _DIGITAL_SILENCE_POWER)
        peaks = np.sort(levels, axis=1)[:, -turn_length]
        levels -= peaks[:, None]  # each channel has its own gain
        loudest = int(peaks.argmax())

        def get_dominance(channel: int, other: int) -> float:
            differences = (levels[channel] - levels[other])[levels[channel] > -_ACTIVE_RANGE_DB]
            return np.sort(differences)[-turn_length]

        for channel in np.flatnonzero(peaks > peaks[loudest] - _MAX_CHANNEL_IMBALANCE_DB).tolist():
            dominances = get_dominance(channel, loudest), get_dominance(loudest, channel)
            if min(dominances) > _MIN_DOMINANCE_DB and sum(dominances) > _MIN_TOTAL_DOMINANCE_DB:
                return min(channel, loudest), max(channel, loudest)
        return None
