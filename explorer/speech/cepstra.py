"""Samples → mel energies → cepstra, by Kaldi's conventions but a block of frames at a time."""

from functools import cache

import kaldi_native_fbank as kaldi
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from explorer.arrays import Floats
from explorer.compute.threads import split_into_blocks

FRAMES_PER_SECOND = 100
_PRE_EMPHASIS = 0.97
_TINY = 1e-16  # far below the rounding noise of 16-bit audio
_BLOCK_FRAMES = 256


@cache
def get_mel_filters(rate: int, window: int, count: int, low: float, high: float) -> Floats:
    """(FFT bins, count): Kaldi's triangular filters from ``low`` to ``high`` Hz, for frames of ``window`` samples."""
    framing = kaldi.FrameExtractionOptions()
    framing.samp_freq, framing.frame_length_ms = rate, 1000 * window / rate
    bank = kaldi.MelBanksOptions()
    bank.num_bins, bank.low_freq, bank.high_freq = count, low, high
    return np.ascontiguousarray(kaldi.MelBanks(bank, framing, 1.0).get_matrix().T, np.float32)


def compute_frame_energies(samples: Floats, rate: int, window: int, filters: Floats) -> tuple[Floats, Floats]:
    """Each frame's mean square (T,), and its mel energies (T, filters) after pre-emphasis and a Hamming window."""
    frames = sliding_window_view(samples, window)[:: rate // FRAMES_PER_SECOND]
    power = np.empty(len(frames), np.float32)
    mel = np.empty((len(frames), filters.shape[1]), np.float32)
    taper = np.hamming(window).astype(np.float32)
    paired_filters = filters.repeat(2, axis=0)  # so that the product also adds the real and imaginary squares
    padded = np.zeros((_BLOCK_FRAMES, 2 * (len(filters) - 1)), np.float32)
    for rows in split_into_blocks(len(frames), _BLOCK_FRAMES):
        centred = frames[rows] - frames[rows].mean(axis=1, keepdims=True)
        power[rows] = np.vecdot(centred, centred) / window
        centred[:, 1:] -= _PRE_EMPHASIS * centred[:, :-1]
        centred[:, 0] *= 1 - _PRE_EMPHASIS
        np.multiply(centred, taper, out=padded[: len(centred), :window])
        spectrum = np.fft.rfft(padded[: len(centred)]).view(np.float32)
        np.matmul(np.square(spectrum, out=spectrum), paired_filters, out=mel[rows])
    return power, np.maximum(mel, _TINY, out=mel)


def compute_mel_cepstra(mel: Floats, count: int) -> Floats:
    """(T, count): c₀ onwards, the orthonormal cosine transform of the log mel energies."""
    bins = mel.shape[1]
    cosines = np.sqrt(2 / bins) * np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, np.arange(count)))
    cosines[:, 0] /= np.sqrt(2)
    return np.log(mel) @ cosines


def compute_plp_cepstra(mel: Floats, centres: Floats, count: int) -> Floats:
    """(T, count): c₀ onwards of the all-pole model of the loudness spectrum (Hermansky's PLP).

    ``centres`` are the filters' frequencies in Hz. The model's order is ``count`` − 1.
    """
    squares = np.square(centres, dtype=np.float64)
    equal_loudness = (squares / (squares + 1.6e5)) ** 2 * (squares + 1.44e6) / (squares + 9.61e6)
    loudness = np.pad(np.cbrt(mel * equal_loudness), ((0, 0), (1, 1)), mode="edge")
    correlation = np.fft.irfft(loudness)[:, :count].T.copy()

    predictor, error = np.zeros_like(correlation), correlation[0].copy()
    for order in range(1, count):  # Levinson–Durbin, on every frame at once
        predicted = (predictor[1:order] * correlation[order - 1 : 0 : -1]).sum(axis=0)
        reflection = (correlation[order] - predicted) / error
        predictor[1:order] -= reflection * predictor[order - 1 : 0 : -1]
        predictor[order] = reflection
        error *= 1 - reflection**2

    cepstra = predictor.copy()
    cepstra[0] = np.log(error)
    for order in range(2, count):
        cepstra[order] += np.arange(1, order) / order @ (cepstra[1:order] * predictor[order - 1 : 0 : -1])
    return cepstra.T
