"""The papers' three front ends: audio → normalised cepstra and their deltas, for voiced frames only."""

from dataclasses import dataclass

import numpy as np

from explorer.arrays import Booleans, Floats
from explorer.errors import InputError
from explorer.speech.audio import Clip
from explorer.speech.audio_content import MIN_TESTED_SECONDS, is_stationary
from explorer.speech.cepstra import (
    FRAMES_PER_SECOND,
    compute_frame_energies,
    compute_mel_cepstra,
    compute_plp_cepstra,
    get_mel_filters,
)

_DIMENSIONS = {"mfcc": 60, "plp": 45, "telephone": 39}
_NORMALISATION_FRAMES = 3 * FRAMES_PER_SECOND
# Mean squares, with full scale at 1.
_DIGITAL_SILENCE = 1e-11
_MIN_SPEECH_POWER = 1e-8
_VOICED_RANGE_DB = 30
_MIN_STRICTLY_TESTED_SECONDS = 0.2


@dataclass(frozen=True)
class FrontEnd:
    """How audio becomes features, with a frame every 10 ms.

    Attributes:
        kind: ``mfcc`` is Cumani's 60 dimensions, ``plp`` the 45 of his second experiment, and ``telephone`` Lei's 39.
        rate: 8000 or 16000 Hz, to which all audio is resampled.
    """

    kind: str = "mfcc"
    rate: int = 16000

    def __post_init__(self) -> None:
        if self.kind not in _DIMENSIONS:
            raise InputError(f"features must be one of {', '.join(_DIMENSIONS)}; got {self.kind!r}.")
        if self.rate not in (8000, 16000):
            raise InputError(f"rate must be 8000 or 16000 Hz; got {self.rate}.")

    @property
    def dimension(self) -> int:
        """The dimension F of a feature vector."""
        return _DIMENSIONS[self.kind]

    @property
    def band(self) -> tuple[float, float]:
        """The lowest and highest frequency of the mel filters, in Hz."""
        return (300, 3400) if self.kind == "telephone" else (20, 0.475 * self.rate)

    @property
    def window_length(self) -> int:
        """The number of samples in a frame."""
        return self.rate * (20 if self.kind == "telephone" else 25) // 1000

    def features(self, clip: Clip) -> Floats:
        """Return the (voiced frames, F) float32 features of ``clip``."""
        return self.compute_features(self.analyse(self.read_samples(clip)))[0]

    def read_samples(self, clip: Clip, is_strict: bool = False) -> Floats:
        """Return the samples of ``clip`` at this rate, raising `InputError` if it is too short or has no speech.

        If ``is_strict``, as for a decision on one pair, even a clip under 1.5 s is tested for stationary noise.
        """
        samples, window = clip.samples(self.rate), self.window_length
        if len(samples) < window:
            raise clip.make_error(f"is shorter than one frame of {1000 * window // self.rate} ms")
        if samples[: len(samples) // window * window].reshape(-1, window).var(axis=1).max() <= _MIN_SPEECH_POWER:
            raise clip.make_error("is silent")
        if is_stationary(samples, self.rate, _MIN_STRICTLY_TESTED_SECONDS if is_strict else MIN_TESTED_SECONDS):
            raise clip.make_error("holds only stationary noise or tones, and no speech")
        return samples

    def analyse(self, samples: Floats) -> Floats:
        """Return (frames, 1 + cepstra): each frame's mean square and static cepstra, which depend on no other frame."""
        filters = get_mel_filters(self.rate, self.window_length, 30 if self.band[1] > 4000 else 24, *self.band)
        power, mel = compute_frame_energies(samples, self.rate, self.window_length, filters)
        if self.kind == "plp":
            centres = np.linspace(0, self.rate / 2, len(filters)) @ filters / filters.sum(axis=0)
            cepstra = compute_plp_cepstra(mel, centres, 20)
        else:
            cepstra = compute_mel_cepstra(mel, 13 if self.kind == "telephone" else 20)
        return np.column_stack([power, cepstra]).astype(np.float32)

    def compute_features(self, frames: Floats) -> tuple[Floats, Booleans]:
        """Detect speech in, normalise and differentiate the ``frames`` of one file, as `analyse` gives them.

        Returns:
            The (voiced frames, F) float32 features, and which of ``frames`` are voiced.
        """
        # Digital silence has no spectrum: its logarithm would dominate the normalisation of the speech beside it.
        audible, voiced = frames[:, 0] > _DIGITAL_SILENCE, detect_voiced_frames(frames[:, 0])
        cepstra: Floats = frames[audible, 1:].astype(np.float64)
        kept = voiced[audible]
        if not kept.any():
            return np.empty((0, self.dimension), np.float32), voiced
        if self.kind == "telephone":
            cepstra -= cepstra[kept].mean(axis=0)
        else:
            cepstra[:, 0] = np.log(frames[audible, 0])
            cepstra = normalise_sliding(cepstra, _NORMALISATION_FRAMES)
        static = cepstra.astype(np.float32)
        velocity = compute_deltas(static)
        acceleration = compute_deltas(velocity)
        if self.kind == "plp":
            static, velocity, acceleration = static[:, 1:19], velocity[:, :19], acceleration[:, :8]
        return np.hstack([static, velocity, acceleration])[kept], voiced


def detect_voiced_frames(power: Floats) -> Booleans:
    """Return which frames lie within 30 dB of the 95th percentile of ``power``, so that the gain does not matter."""
    audible = power > _MIN_SPEECH_POWER
    if not audible.any():
        return audible
    return audible & (power > np.quantile(power[audible], 0.95) * 10 ** (-_VOICED_RANGE_DB / 10))


def normalise_sliding(frames: Floats, width: int) -> Floats:
    """Subtract the mean of the ``width`` frames around each frame and divide by their deviation."""
    width = min(width, len(frames))
    starts = np.clip(np.arange(len(frames)) - width // 2, 0, len(frames) - width)

    def compute_window_means(values: Floats) -> Floats:
        sums = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values, axis=0, out=sums[1:])
        return (sums[width:] - sums[:-width]) / width

    mean = compute_window_means(frames)
    deviation = np.sqrt(np.maximum(compute_window_means(np.square(frames)) - np.square(mean), 1e-6))
    return (frames - mean[starts]) / deviation[starts]


def compute_deltas(frames: Floats) -> Floats:
    """Return the least-squares slope over five frames, repeating the first and last."""
    padded = frames[np.clip(np.arange(-2, len(frames) + 2), 0, len(frames) - 1)]
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
