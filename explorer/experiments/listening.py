"""A trial between two bundled clips, each cut short and passed through a simulated channel."""

import io
from dataclasses import dataclass
from functools import cached_property

import soundfile

from explorer.arrays import Floats
from explorer.datasets.clips import SAMPLE_RATE, BundledClip, list_clips
from explorer.errors import InputError
from explorer.experiments.two_recordings import Hearing, hear
from explorer.speech import Clip

_PEAK_LEVEL = 0.7


@dataclass(frozen=True)
class Excerpt:
    """The start of a bundled clip.

    Attributes:
        name: the clip's, ``SPEAKER-CHAPTER``.
        seconds: of audio, pauses included.
        condition: ``clean``, or the simulated channel ``room`` or ``telephone``.
    """

    name: str
    seconds: float
    condition: str = "clean"

    @property
    def clip(self) -> BundledClip:
        """The bundled clip that `name` names."""
        clips = {clip.name: clip for clip in list_clips()}
        if self.name not in clips:
            raise InputError(f"name must be one of {', '.join(clips)}; got {self.name!r}.")
        return clips[self.name]

    @cached_property
    def samples(self) -> Floats:
        """(T,) audio at `SAMPLE_RATE`, scaled to a fixed peak so that no channel clips or is inaudible."""
        samples = self.clip.read_samples(self.seconds, self.condition)
        return samples * (_PEAK_LEVEL / abs(samples).max())

    @cached_property
    def flac(self) -> bytes:
        """`samples` as a 16-bit FLAC file: what is played, and what is scored."""
        buffer = io.BytesIO()
        soundfile.write(buffer, self.samples, SAMPLE_RATE, format="FLAC")
        return buffer.getvalue()


def score_excerpts(enrol: Excerpt, test: Excerpt) -> Hearing:
    """Score ``enrol`` against ``test`` with `hear`.

    Raises:
        InputError: both come from one recording, or one holds too little speech.
    """
    if enrol.name == test.name:
        raise InputError(
            f"enrol and test must be different recordings; got {enrol.name} for both. Two cuts of one recording share "
            "a room and a microphone, so their trial is too easy."
        )
    return hear(*(Clip(io.BytesIO(excerpt.flac), excerpt.name) for excerpt in (enrol, test)))
