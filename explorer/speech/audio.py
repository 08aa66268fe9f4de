"""Audio of any sample rate and channel count, as one channel at the rate of a front end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import soxr

from explorer.arrays import Floats
from explorer.errors import InputError, format_parameter
from explorer.speech.audio_content import ChannelMeter
from explorer.speech.audio_decoders import AudioSource, Decoder, DecodingError, open_decoder

MAX_SECONDS = 7200.0
MIN_RATE = 4000
# Kaldi lets a segment end this long after the end of its file.
_MAX_OVERSHOOT_SECONDS = 0.5
# Some tools write float files on the scale of 16- or 32-bit integers.
_MAX_AMPLITUDE = 2.0**32


@dataclass(frozen=True, slots=True)
class Clip:
    """A segment of one audio file.

    Attributes:
        source: a path, or a seekable binary file object.
        name: its name in error messages; by default its path.
        start: the start time in seconds.
        end: the end time in seconds; None for the end of the file.
        channel: a zero-based channel index, or ``"mean"`` for the mean of all channels. None also takes the mean,
            but rejects channels that carry different speakers.
        longest_seconds: a longer segment is rejected before it is decoded.
        call_side: the index that a ``channel`` of None means if the file has several channels.
    """

    source: AudioSource
    name: str = ""
    start: float = 0.0
    end: float | None = None
    channel: int | Literal["mean"] | None = None
    longest_seconds: float = MAX_SECONDS
    call_side: int | None = None

    def make_error(self, predicate: str) -> InputError:
        """Return an error that names this clip, followed by ``predicate``, such as "is silent"."""
        name = self.name or (str(self.source) if isinstance(self.source, str | Path) else "")
        return InputError(f"The audio {name!r} {predicate}." if name else f"The audio {predicate}.")

    def probe(self) -> tuple[float, int]:
        """Return the duration in seconds and the sample rate in Hz, without decoding the samples."""
        with self._open_decoder() as decoder:
            self._get_channel(decoder)
            first, last = self._get_span(decoder)
            return (last - first) / decoder.rate, decoder.rate

    def samples(self, rate: int) -> Floats:
        """Decode the segment.

        Args:
            rate: the sample rate of the result in Hz.

        Returns:
            (samples,) float32, with full scale at ±1.

        Raises:
            InputError: if the file is missing, damaged or truncated, or the segment or channel cannot be used.
        """
        pieces: list[Floats] = [np.empty(0, np.float32)]
        with self._open_decoder() as decoder:
            channel, (first, last) = self._get_channel(decoder), self._get_span(decoder)
            resampler = soxr.ResampleStream(decoder.rate, rate, 1) if decoder.rate != rate else None
            meter = ChannelMeter(decoder.rate, decoder.channel_count)
            weights = np.full(decoder.channel_count, 1 / decoder.channel_count, np.float32)
            for block in decoder.read_blocks(first, last):
                if not np.abs(block).max(initial=0) <= _MAX_AMPLITUDE:
                    raise self.make_error("holds NaN, infinity or samples far beyond full scale")
                if channel is None:
                    meter.add_block(block)
                mono = block @ weights if channel in (None, "mean") else np.ascontiguousarray(block[:, channel])
                pieces.append(resampler.resample_chunk(mono) if resampler else mono)
        if resampler:
            pieces.append(resampler.resample_chunk(pieces[0], last=True))
        if pair := meter.find_separate_channels():
            raise self.make_error(
                f"has different speakers on channels {pair[0]} and {pair[1]}, as a call does. Save each channel as a "
                f"file, list the sides in reco2file_and_channel, or set {format_parameter('channel')} to "
                f"{pair[0]}, {pair[1]} or mean"
            )
        return np.concatenate(pieces)

    @contextmanager
    def _open_decoder(self) -> Iterator[Decoder]:
        try:
            with open_decoder(self.source) as decoder:
                yield decoder
        except DecodingError as error:
            raise self.make_error(str(error)) from None
        except OSError as error:
            raise self.make_error(f"cannot be read ({error.strerror or error})") from None

    def _get_channel(self, decoder: Decoder) -> int | Literal["mean"] | None:
        channel = self.channel
        if channel is None:
            channel = 0 if decoder.channel_count == 1 else self.call_side
        if channel not in (None, "mean", *range(decoder.channel_count)):
            raise self.make_error(f"has no channel {channel!r}: it has {decoder.channel_count}, counted from 0")
        return channel

    def _get_span(self, decoder: Decoder) -> tuple[int, int]:
        """The index of the segment's first sample, and one past that of its last."""
        rate, frame_count = decoder.rate, decoder.frame_count
        if rate < MIN_RATE:
            raise self.make_error(f"is sampled at {rate} Hz; speech needs at least {MIN_RATE} Hz")
        if self.end is not None and self.end > frame_count / rate + _MAX_OVERSHOOT_SECONDS:
            raise self.make_error(f"should end at {self.end:g} s, but its file lasts {frame_count / rate:g} s")
        first = round(self.start * rate)
        last = frame_count if self.end is None else min(round(self.end * rate), frame_count)
        if not 0 <= first < last:
            raise self.make_error("holds no samples")
        if (seconds := (last - first) / rate) > self.longest_seconds:
            raise self.make_error(
                f"lasts {seconds:,.0f} s, and the limit is {self.longest_seconds:,.0f} s: split it into segments"
            )
        return first, last


@dataclass(frozen=True, slots=True)
class Utterance:
    """A clip with its labels.

    Attributes:
        id: the utterance id.
        clip: its audio.
        speaker: the speaker label, if known.
        recording: the label, if known, of the utterances that share a room and a microphone.
        gender: the speaker's gender, if known.
    """

    id: str
    clip: Clip
    speaker: str | None = None
    recording: str | None = None
    gender: str | None = None
