"""Decoding audio files: libsndfile where it gives exact lengths and seeks, FFmpeg for MP3, M4A and the rest."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile

from explorer.arrays import Floats

AudioSource = str | Path | BinaryIO

_BLOCK_SAMPLES = 1 << 20
_UNKNOWN_FRAME_COUNT = 2**63 - 1
# A program that writes to a pipe cannot know the data size, and declares about 2 or 4 GiB.
_MIN_PLACEHOLDER_BYTES = 0x7F000000
# Covers the codecs' padding and the rounding in headers.
_LENGTH_TOLERANCE_SECONDS = 0.25
# Decoded and discarded before a segment, because a frame depends on the frames before it.
_PREROLL_SECONDS = 1.0
# Only demuxers of self-contained files, and no protocol: a playlist cannot make FFmpeg open another file or a URL.
_FFMPEG_OPTIONS = {"format_whitelist": "aac,amr,asf,flac,matroska,mov,mp3,ogg,wav", "protocol_whitelist": "none"}


class DecodingError(Exception):
    """A file that cannot be decoded. The message is the predicate of a sentence that starts with the file's name."""


class Decoder(NamedTuple):
    """An open audio file.

    Attributes:
        rate: the sample rate in Hz.
        channel_count: the number of channels.
        frame_count: the number of samples in each channel.
        read_blocks: maps ``(first, last)`` to (samples, channels) float32 blocks that cover ``range(first, last)``.
    """

    rate: int
    channel_count: int
    frame_count: int
    read_blocks: Callable[[int, int], Iterator[Floats]]


@contextmanager
def open_decoder(source: AudioSource) -> Iterator[Decoder]:
    """Open ``source``, a path or a seekable binary file, by its content. Raises `DecodingError` or `OSError`."""
    with _open_file(source) as file, ExitStack() as stack:
        header = file.read(1024)
        if header.startswith(b"NIST_1A") and b"embedded-" in header:
            raise DecodingError("is a compressed (shorten) SPHERE file: convert it with sph2pipe -f wav")
        file.seek(0)
        try:
            sound = stack.enter_context(soundfile.SoundFile(file if file is source else file.fileno(), closefd=False))
        except soundfile.LibsndfileError:
            sound = None
        # libsndfile estimates the length of an MP3, and corrupts the frames after each seek in one.
        if sound is None or sound.format == "MP3" or sound.frames == _UNKNOWN_FRAME_COUNT:
            yield Decoder(*_get_ffmpeg_shape(source), partial(_read_ffmpeg_blocks, file))
            return
        try:
            _validate_declared_length(sound, header)
            yield Decoder(sound.samplerate, sound.channels, sound.frames, partial(_read_libsndfile_blocks, sound))
        except soundfile.LibsndfileError as error:
            raise DecodingError(f"is damaged or truncated ({error.error_string.rstrip('.')})") from None


@contextmanager
def _open_file(source: AudioSource) -> Iterator[BinaryIO]:
    if isinstance(source, str | Path):
        # Opened here, since libsndfile reports every failure as a "system error". Unbuffered: it uses the descriptor.
        with Path(source).open("rb", buffering=0) as file:
            yield file
    else:
        source.seek(0)
        yield source


def _validate_length(seconds: float, declared_seconds: float) -> None:
    if seconds < declared_seconds - _LENGTH_TOLERANCE_SECONDS:
        raise DecodingError(f"is damaged or truncated: it holds {seconds:,.1f} s of {declared_seconds:,.1f} s")


def _validate_declared_length(sound: soundfile.SoundFile, header: bytes) -> None:
    """Reject a truncated file, of which libsndfile would read the part that remains."""
    seconds = sound.frames / sound.samplerate
    if sound.format == "FLAC" and sound.frames:
        sound.seek(sound.frames - 1)
    elif sound.format == "NIST" and (count := re.search(rb"sample_count -i (\d{1,18})", header)):
        _validate_length(seconds, int(count[1]) / sound.samplerate)
    elif sizes := re.search(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", sound.extra_info):
        declared_bytes, present_bytes = map(int, sizes.groups())
        if present_bytes and declared_bytes < _MIN_PLACEHOLDER_BYTES:
            _validate_length(seconds, seconds * declared_bytes / present_bytes)


def _read_libsndfile_blocks(sound: soundfile.SoundFile, first: int, last: int) -> Iterator[Floats]:
    step = _BLOCK_SAMPLES // sound.channels
    if not sound.seekable():  # GSM and G.721
        for position in range(0, first, step):
            sound.read(min(step, first - position), dtype="int16")
    elif sound.tell() != first:
        sound.seek(first)
    for position in range(first, last, step):
        yield sound.read(min(step, last - position), dtype="float32", always_2d=True)


@contextmanager
def _open_ffmpeg_stream(file: BinaryIO) -> Iterator[Any]:
    import av

    file.seek(0)
    try:
        with av.open(file, "r", container_options=_FFMPEG_OPTIONS) as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise DecodingError("has no audio stream that can be decoded")
            yield container.streams.audio[0]
    except (av.FFmpegError, UnicodeError):
        raise DecodingError("is damaged, or is not WAV, FLAC, Ogg, MP3, M4A or another supported format") from None


def _get_ffmpeg_shape(source: AudioSource) -> tuple[int, int, int]:
    """The rate, channel count and frame count; cached, so that a file is not scanned again for each of its segments."""
    if not isinstance(source, str | Path):
        return _scan_packets.__wrapped__(source, None)
    status = Path(source).stat()
    return _scan_packets(source, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=64)
def _scan_packets(source: AudioSource, _file_version: object) -> tuple[int, int, int]:
    with _open_file(source) as file, _open_ffmpeg_stream(file) as stream:
        packets = (packet for packet in stream.container.demux(stream) if packet.pts is not None)
        end = max((packet.pts + (packet.duration or 0) for packet in packets), default=0)
        seconds = float((end - (stream.start_time or 0)) * stream.time_base)
        # Other formats' durations are estimated from the bit rate. In an MP3, a start time implies a LAME header.
        name = stream.container.format.name.split(",")[0]
        if stream.duration and (name == "mov" or (name == "mp3" and stream.start_time)):
            declared_seconds = float(stream.duration * stream.time_base)
            _validate_length(max(seconds, 0), declared_seconds)
            if seconds < declared_seconds + _LENGTH_TOLERANCE_SECONDS:
                seconds = declared_seconds
        rate = stream.codec_context.sample_rate
        return rate, stream.codec_context.layout.nb_channels, round(seconds * rate)


def _read_ffmpeg_blocks(file: BinaryIO, first: int, last: int) -> Iterator[Floats]:
    with _open_ffmpeg_stream(file) as stream:
        rate, origin = stream.codec_context.sample_rate, stream.start_time or 0
        position, sample_count = 0, 0
        if is_seeking := first > 2 * _PREROLL_SECONDS * rate:
            stream.container.seek(origin + int((first / rate - _PREROLL_SECONDS) / stream.time_base), stream=stream)
        for timestamp, block in _decode_frames(stream):
            if is_seeking:
                position, is_seeking = round(float(((timestamp or 0) - origin) * stream.time_base) * rate), False
            selected = block[max(first - position, 0) : last - position]
            sample_count += len(selected)
            yield selected
            position += len(block)
            if position >= last:
                break
        _validate_length(sample_count / rate, (last - first) / rate)


def _decode_frames(stream: Any) -> Iterator[tuple[int | None, Floats]]:
    """The timestamp and the (samples, channels) float32 array of each frame."""
    import av

    shape = (stream.codec_context.sample_rate, stream.codec_context.layout.nb_channels)
    converter = av.AudioResampler("flt")
    for packet in stream.container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            continue  # tags and padding are not audio; the caller validates the total length
        for frame in frames:
            if (frame.sample_rate, frame.layout.nb_channels) != shape:
                raise DecodingError("changes its sample rate or channel count part-way through")
            for converted in converter.resample(frame):
                yield frame.pts, np.asarray(converted.to_ndarray(), np.float32).reshape(-1, shape[1])
