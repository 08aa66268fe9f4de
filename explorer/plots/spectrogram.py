"""Audio as a spectrogram."""

from typing import Any

import numpy as np
from bokeh.palettes import magma
from numpy.typing import ArrayLike

from explorer.arrays import as_finite
from explorer.errors import InputError
from explorer.plots.definition import Axis, Definition, Style, make_layer

_WINDOW_SECONDS, _HOP_SECONDS = 0.025, 0.01
_RANGE_DB = 80
_STYLE = Style(palette=tuple(magma(_RANGE_DB)))


def define_spectrogram(samples: ArrayLike, rate: int) -> Definition:
    """Define a plot of the power in 25 ms Hann windows every 10 ms, over the 80 dB below its peak.

    Args:
        samples: (T,) audio, at least one window long.
        rate: its sample rate in Hz.

    Returns:
        The definition, with the layer ``power``. Brighter is louder.
    """
    audio, window_length = as_finite("samples", samples, 1), round(_WINDOW_SECONDS * rate)
    if not 1 < window_length <= len(audio):
        raise InputError(f"samples must hold at least one window of 25 ms; got {len(audio)} at a rate of {rate} Hz.")
    frames = np.lib.stride_tricks.sliding_window_view(audio, window_length)[:: round(_HOP_SECONDS * rate)]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(window_length))).T + 1e-12)
    floor = max(decibels.max(), -_RANGE_DB) - _RANGE_DB  # digital silence stays dark
    # Whole decibels in one byte each keep the message to the browser small.
    levels = np.ascontiguousarray((decibels - floor).clip(0).round(), np.uint8)
    seconds, kilohertz = len(audio) / rate, rate / 2000
    layer = make_layer("image", _STYLE, image=[levels], dw=seconds, dh=kilohertz, low=0, high=_RANGE_DB)
    x, y = Axis("Time (s)", (0, seconds)), Axis("Frequency (kHz)", (0, kilohertz))
    return Definition(x, y, {"power": layer}, grid=False, size=(None, 260))


def plot_spectrogram(samples: ArrayLike, rate: int) -> Any:
    """Return `define_spectrogram`'s plot as a HoloViews overlay."""
    return define_spectrogram(samples, rate).to_holoviews()
