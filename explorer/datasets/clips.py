"""The bundled audio clips: utterances of evaluation speakers, two chapters of each."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from explorer.arrays import Floats
from explorer.datasets.stored import get_data_directory
from explorer.errors import check_positive
from explorer.speech.audio import Clip
from explorer.speech.augmentation import apply_condition

SAMPLE_RATE = 16000
CREDIT = "Speech from LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015), CC BY 4.0."

# Speech starts 0.1 s before the first sample above this fraction of the peak.
_ONSET_FRACTION, _PRE_ONSET_SAMPLES = 0.1, SAMPLE_RATE // 10


@dataclass(frozen=True)
class BundledClip:
    """One utterance of at least 10 s after its leading silence.

    Attributes:
        path: its Opus file.
        speaker, chapter: LibriSpeech's labels. A chapter is one recording.
        gender: ``f`` or ``m``.
    """

    path: Path
    speaker: str
    chapter: str
    gender: str

    @property
    def name(self) -> str:
        """The recording's name, ``SPEAKER-CHAPTER``. No two bundled clips share one."""
        return f"{self.speaker}-{self.chapter}"

    def read_samples(self, seconds: float | None = None, condition: str = "clean") -> Floats:
        """Decode the clip from the onset of its speech, and pass it through a simulated channel.

        Args:
            seconds: keep only this much audio from the start; None keeps all.
            condition: ``clean``, ``room`` or ``telephone``. Each clip has its own fixed draw of the channel.

        Returns:
            (samples,) float32 at `SAMPLE_RATE`, with full scale at ±1.
        """
        if seconds is not None:
            check_positive("seconds", seconds)
        rng = np.random.default_rng([int(self.speaker), int(self.chapter)])
        samples = Clip(self.path).samples(SAMPLE_RATE)
        onset = int(np.argmax(np.abs(samples) > _ONSET_FRACTION * np.abs(samples).max()))
        samples = apply_condition(samples[max(onset - _PRE_ONSET_SAMPLES, 0) :], SAMPLE_RATE, condition, rng)
        return samples if seconds is None else samples[: round(seconds * SAMPLE_RATE)]


@cache
def list_clips() -> tuple[BundledClip, ...]:
    """Return the bundled clips, ordered by gender, speaker and chapter: clips 2k and 2k + 1 share a speaker."""
    directory = get_data_directory() / "clips"
    genders = dict(line.split() for line in (directory / "spk2gender").read_text(encoding="utf-8").splitlines())
    labels = {path: path.stem.split("-") for path in directory.glob("*.opus")}
    clips = [BundledClip(path, speaker, chapter, genders[speaker]) for path, (speaker, chapter, _) in labels.items()]
    return tuple(sorted(clips, key=lambda clip: (clip.gender, int(clip.speaker), int(clip.chapter))))
