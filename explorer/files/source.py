"""Opening an input: a path, standard input, or an upload that exists only in memory."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from explorer.errors import InputError
from explorer.files.access import is_pipe, open_input
from explorer.files.limits import MAX_UPLOAD_BYTES, MEGABYTE, PATH_LIMITS, UPLOAD_LIMITS, Limits, check_dimension

#: Kaldi's prefix to a file name, such as ``ark:`` or ``ark,scp:``.
KALDI_SPECIFIER = re.compile(r"^(?:\w{1,3},)*(?:ark|scp)(?:,\w+)*:")

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 24
# Includes the HDF5 signature after a user block of up to 1 MiB.
_HEAD_BYTES = (1 << 20) + 8


@dataclass(frozen=True)
class Upload:
    """A file's name and content. The name is only displayed: nothing in an upload is opened as a path."""

    name: str
    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if len(self.data) > MAX_UPLOAD_BYTES:
            raise InputError(
                f"{self.name} is larger than the {MAX_UPLOAD_BYTES // MEGABYTE} MB that an upload may be. "
                "The command line takes larger files."
            )


@dataclass(frozen=True)
class _BufferedPipe:
    """The path of a pipe, with the content that was read from it."""

    path: str
    data: bytes = field(repr=False)

    def __fspath__(self) -> str:
        return self.path


Source = str | os.PathLike[str] | Upload


def get_source_name(source: Source) -> str:
    """Return the file's name for messages."""
    return source.name if isinstance(source, Upload) else os.fspath(source)


def to_path(name: str | os.PathLike[str]) -> Path:
    """Return ``name`` without Kaldi's ``ark:`` or ``scp:`` prefix. The result ``-`` denotes standard input."""
    return Path(name if os.path.lexists(name) else KALDI_SPECIFIER.sub("", os.fspath(name)))


def get_limits(source: Source) -> Limits:
    """Return the limits that apply to ``source``."""
    return UPLOAD_LIMITS if isinstance(source, Upload) else PATH_LIMITS


def check_unpacked_size(source: Source, size: int) -> None:
    """Raise `InputError` if ``size``, in bytes after decompression, exceeds the limit."""
    if size > (limit := get_limits(source).unpacked_bytes):
        raise InputError(f"{get_source_name(source)} unpacks to more than the limit of {limit // MEGABYTE:,} MB.")


def check_row_count(source: Source, row_count: int) -> None:
    """Raise `InputError` if ``row_count`` exceeds the limit."""
    if row_count > (limit := get_limits(source).rows):
        raise InputError(f"{get_source_name(source)} has more than the limit of {limit:,} rows.")


def check_vector_count(source: Source, count: int, dimension: int = 1) -> None:
    """Raise `InputError` if ``count`` (of vectors or labels), ``dimension`` or their float64 size exceeds its limit."""
    check_dimension(get_source_name(source), dimension)
    if count > (limit := get_limits(source).vectors):
        raise InputError(f"{get_source_name(source)} has more than the limit of {limit:,} entries.")
    check_unpacked_size(source, 8 * count * dimension)


@contextmanager
def prefix_errors_with_filename(source: Source) -> Iterator[None]:
    """Prefix the message of any `InputError` in this context with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{get_source_name(source)}: {error}") from error


def _open_source(source: Source) -> io.BufferedReader:
    if isinstance(source, Upload | _BufferedPipe):
        return io.BufferedReader(io.BytesIO(source.data))
    try:
        return open_input(to_path(source))
    except OSError as error:
        raise InputError(f"{get_source_name(source)} cannot be read: {error.strerror}.") from error


def _is_pipe(source: Source) -> bool:
    return not isinstance(source, Upload | _BufferedPipe) and is_pipe(to_path(source))


def buffer_if_pipe(source: Source) -> Source:
    """Return a source that can be read repeatedly: ``source``, or for a pipe its content in memory."""
    return _BufferedPipe(get_source_name(source), read_bytes(source)) if _is_pipe(source) else source


def read_chunks(source: Source, size: int = _CHUNK_BYTES) -> Generator[bytes, None, None]:
    """Yield the content in chunks of ``size`` bytes, decompressed if it is gzipped. ``source`` may be a pipe."""
    with _open_source(source) as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        byte_count = 0
        try:
            while chunk := stream.read(size):
                check_unpacked_size(source, byte_count := byte_count + len(chunk))
                yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{get_source_name(source)} is a damaged or truncated gzip file ({error}).") from error


def read_head(source: Source) -> bytes:
    """Return the first bytes, for format detection; none for a pipe, which can be read only once."""
    if _is_pipe(source):
        return b""
    with closing(read_chunks(source, _HEAD_BYTES)) as chunks:
        head = next(chunks, b"")
    if not head:
        raise InputError(f"{get_source_name(source)} is empty.")
    return head


def read_bytes(source: Source) -> bytes:
    """Return the whole content, decompressed if it is gzipped."""
    if isinstance(source, Upload | _BufferedPipe) and not source.data.startswith(_GZIP_MAGIC):
        return source.data
    buffer = io.BytesIO()  # grows in place, whereas joining the chunks would hold the content twice
    buffer.writelines(read_chunks(source))
    return buffer.getvalue()


@contextmanager
def open_seekable(source: Source) -> Iterator[BinaryIO]:
    """Open the content for random access. A gzipped file or a pipe is read into memory first."""
    source = buffer_if_pipe(source)
    with _open_source(source) as file:
        yield io.BytesIO(read_bytes(source)) if file.peek(2).startswith(_GZIP_MAGIC) else file
