"""Reading text in blocks of complete lines, so that memory does not grow with the file."""

import codecs
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.errors import InputError
from explorer.files.limits import MAX_LINE_BYTES, MEGABYTE
from explorer.files.source import Source, get_source_name, read_chunks

BLOCK_BYTES = 1 << 24


class Lines(NamedTuple):
    """``length`` lines of valid UTF-8, each ending in a line feed. The first is line ``start`` of its file."""

    data: bytes
    start: int
    length: int

    def enumerate(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its line number."""
        return enumerate(self.data.decode().split("\n")[:-1], self.start)

    def skip_through(self, line: int) -> "Lines":
        """Return the lines after line number ``line``."""
        dropped = line + 1 - self.start
        if dropped <= 0:
            return self
        return Lines(self.data.split(b"\n", dropped)[-1], line + 1, self.length - dropped)


def read_lines(source: Source) -> Iterator[Lines]:
    """Yield the file's lines in blocks, with line endings normalised and no byte-order mark."""
    start = 1
    for data in _read_complete_lines(source):
        if start == 1:
            data = data.removeprefix(codecs.BOM_UTF8)
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        _check_text(get_source_name(source), data, start)
        length = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield Lines(data, start, length)
        start += length


def _read_complete_lines(source: Source) -> Iterator[bytes]:
    rest = b""
    for chunk in read_chunks(source, BLOCK_BYTES):
        # A carriage return at the very end may be half of a CRLF.
        if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
            yield b"".join((rest, memoryview(chunk)[:end]))
            rest = b""
        rest += chunk[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{get_source_name(source)} has a line longer than the limit of {MAX_LINE_BYTES // MEGABYTE} MB."
            )
    if rest:
        yield rest + b"\n"


def _check_text(name: str, data: bytes, start: int) -> None:
    invalid_offset = data.find(b"\0")
    if not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError as error:
            invalid_offset = error.start
    if invalid_offset >= 0:
        line = start + data.count(b"\n", 0, invalid_offset)
        raise InputError(
            f"{name}, line {line:,}, is not UTF-8 text. If this is the right file, save it as UTF-8 text: "
            "in a spreadsheet, as 'CSV UTF-8'."
        )
