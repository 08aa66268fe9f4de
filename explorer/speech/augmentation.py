"""Simulated recording conditions and speed perturbation. The speech stays real; the channel does not."""

import numpy as np
import soxr

from explorer.arrays import Floats
from explorer.errors import InputError

CONDITIONS = ("clean", "room", "telephone")
#: Training speech at each speed other than the first counts as a new speaker.
SPEEDS = (1.0, 0.9, 1.1)

_TELEPHONE_RATE = 8000
_TELEPHONE_BAND = (300, 3400)
_MU = 255


def apply_condition(samples: Floats, rate: int, condition: str, rng: np.random.Generator) -> Floats:
    """Pass audio through a randomly drawn channel.

    Args:
        samples: (T,) audio, with full scale at ±1.
        rate: its sample rate in Hz.
        condition: ``clean`` (unchanged); ``room`` (RT60 0.2–0.7 s, direct-to-reverberant ratio 0–10 dB, coloured noise
            at 12–25 dB SNR); or ``telephone`` (noise at 20–35 dB SNR, about 300–3,400 Hz, 8 kHz, 8-bit µ-law).
        rng: draws the channel's parameters and its noise.

    Returns:
        (T,) float32 audio at the same rate.
    """
    if condition not in CONDITIONS:
        raise InputError(f"condition must be one of {', '.join(CONDITIONS)}; got {condition!r}.")
    if condition == "clean":
        return samples
    simulate = _simulate_room if condition == "room" else _simulate_telephone
    return simulate(samples, rate, rng).astype(np.float32)


def change_speed(samples: Floats, rate: int, speed: float) -> Floats:
    """Return ``samples`` played ``speed`` times as fast, which also shifts the pitch and the formants."""
    return samples if speed == 1 else soxr.resample(samples, rate * speed, rate)


def _simulate_room(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    from scipy.signal import oaconvolve

    rt60, direct_db, snr_db = rng.uniform((0.2, 0, 12), (0.7, 10, 25))
    times = np.arange(round(rt60 * rate)) / rate
    # Polack's model: Gaussian noise that decays by 60 dB in RT60 seconds. Reflections start 2.5 ms after the sound.
    response = rng.standard_normal(len(times)) * 10 ** (-3 * times / rt60) * (times >= 0.0025)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    reverberant = oaconvolve(samples, (response / np.linalg.norm(response)).astype(np.float32))
    return _add_noise(reverberant[: len(samples)], snr_db, rng)


def _simulate_telephone(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    from scipy.signal import butter, sosfilt

    snr_db, low, high = rng.uniform((20, 0.85, 0.94), (35, 1.15, 1.06))
    narrow = soxr.resample(_add_noise(samples, snr_db, rng), rate, _TELEPHONE_RATE)
    band = np.multiply(_TELEPHONE_BAND, (low, high))
    narrow = sosfilt(butter(4, band, "bandpass", fs=_TELEPHONE_RATE, output="sos"), narrow)
    peak = max(np.abs(narrow).max(), 1e-9)
    codes = np.rint(127 * np.log1p(_MU / peak * np.abs(narrow)) / np.log1p(_MU))
    decoded = np.sign(narrow) * np.expm1(codes / 127 * np.log1p(_MU)) * (peak / _MU)
    wide = soxr.resample(decoded.astype(np.float32), _TELEPHONE_RATE, rate)[: len(samples)]
    return np.pad(wide, (0, len(samples) - len(wide)))


def _add_noise(samples: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
    """Add first-order autoregressive noise, whose colour is drawn between white and nearly brown."""
    from scipy.signal import lfilter

    noise = lfilter([1.0], [1.0, -rng.uniform(0, 0.95)], rng.standard_normal(len(samples), np.float32))
    noise *= np.sqrt(np.square(samples, dtype=float).mean() / np.square(noise).mean()) * 10 ** (-snr_db / 20)
    return samples + noise.astype(np.float32)
