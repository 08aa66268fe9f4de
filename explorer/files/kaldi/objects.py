"""Kaldi's vectors, matrices and tokens, in binary and in text. Sizes are checked against the bytes that remain."""

import codecs
import math
import mmap
import re
import struct

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from explorer.arrays import Floats, Integers
from explorer.errors import InputError
from explorer.files.limits import MAX_DIMENSION

BINARY_MARK = b"\0B"

_TYPES = {b"FV ": ("<f4", 1), b"DV ": ("<f8", 1), b"FM ": ("<f4", 2), b"DM ": ("<f8", 2)}
_SIZE = struct.Struct("<bi")
_TOKEN = re.compile(rb"\s*(\S{1,4096})(?:\s|\Z)")
_OPENING = re.compile(rb"\s*\[")
_END = re.compile(rb"\s*\Z")


class Reader:
    """A cursor in a Kaldi file. An error's message is a predicate, to which the caller adds the location."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data = data
        self.position = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0

    def at_end(self) -> bool:
        """Return whether only whitespace remains."""
        return bool(_END.match(self._data, self.position))

    def is_binary(self) -> bool:
        """Return whether the binary marker comes next, and consume it if so."""
        if binary := self._data[self.position : self.position + 2] == BINARY_MARK:
            self.position += 2
        return binary

    def read_token(self) -> str:
        """Read the next whitespace-delimited token."""
        if not (match := _TOKEN.match(self._data, self.position)):
            raise InputError("is truncated or damaged")
        self.position = match.end()
        try:
            return match[1].decode()
        except UnicodeDecodeError:
            raise InputError("has a name that is not UTF-8 text") from None

    def array(self, binary: bool, max_text_bytes: float = math.inf) -> Floats:
        """Read the next vector or matrix. A binary one is a view of the file's bytes."""
        return self._read_binary_array() if binary else self._read_text_array(max_text_bytes)

    def _read_binary_array(self) -> Floats:
        data, start = self._data, self.position + 3
        tag = data[self.position : start]
        if tag.startswith(b"CM"):
            raise InputError("is a compressed matrix, as frame features are, not an embedding")
        if tag not in _TYPES:
            raise InputError("is truncated" if len(tag) < 3 else "is not a vector or matrix of floats")
        dtype, axes = _TYPES[tag]
        if start + axes * _SIZE.size > len(data):
            raise InputError("is truncated")
        shape = []
        for _ in range(axes):
            width, length = _SIZE.unpack_from(data, start)
            if width != 4 or length < 1:
                raise InputError("is empty or has a damaged size")
            shape.append(length)
            start += _SIZE.size
        self.position = start + math.prod(shape) * (4 if dtype == "<f4" else 8)
        if self.position > len(data):
            raise InputError(f"is truncated: {self.position - len(data):,} of its bytes are missing")
        return np.ndarray(shape, dtype, data, start)

    def _read_text_array(self, max_bytes: float) -> Floats:
        if not (opening := _OPENING.match(self._data, self.position)):
            raise InputError("is not a vector or matrix: no '[' opens it")
        if (end := self._data.find(b"]", opening.end())) < 0:
            raise InputError("is truncated: no ']' closes it")
        if end - opening.end() > max_bytes:
            raise InputError(f"is too long for an embedding, whose dimension is at most {MAX_DIMENSION:,}")
        self.position = end + 1
        body = self._data[opening.end() : end]
        rows = [items for line in body.splitlines() if (items := line.split())]
        try:
            values = np.array([list(map(float, items)) for items in rows] if len(set(map(len, rows))) == 1 else [])
        except ValueError as error:
            raise InputError(f"holds something other than numbers with a decimal point ({str(error)[:90]})") from None
        if not values.size:
            raise InputError("is empty or has rows of different lengths")
        # Only a line break after the bracket distinguishes a matrix of one row from a vector.
        return values if len(values) > 1 or body.lstrip(b" \t")[:1] in b"\r\n" else values[0]


def get_binary_header(vector: np.ndarray) -> bytes:
    """Return the bytes between the key and the values of a binary vector like ``vector``."""
    return BINARY_MARK + encode_binary_array(vector)[: -vector.nbytes]


def gather_binary_vectors(data: bytes | mmap.mmap, offsets: Integers, like: Floats) -> Floats | None:
    """Return the (N, M) vectors at ``offsets``; None unless each is binary, with the dtype and size of ``like``."""
    header, content = np.frombuffer(get_binary_header(like), np.uint8), np.frombuffer(data, np.uint8)
    if offsets.max() + len(header) + like.nbytes > len(content):
        return None
    if (sliding_window_view(content, len(header))[offsets] != header).any():
        return None
    return sliding_window_view(content, like.nbytes)[offsets + len(header)].view(like.dtype)


def encode_binary_array(values: np.ndarray) -> bytes:
    """Encode a float32 or float64 vector or matrix in Kaldi's binary format."""
    dtype = f"<f{values.itemsize}"
    tag = next(tag for tag, kind in _TYPES.items() if kind == (dtype, values.ndim))
    return tag + b"".join(_SIZE.pack(4, length) for length in values.shape) + values.astype(dtype).tobytes()


def encode_text_array(values: np.ndarray) -> bytes:
    """Encode a vector or matrix in Kaldi's text format, at full precision."""
    if values.ndim == 1:
        return f" [ {' '.join(map(str, values))} ]\n".encode()
    return (" [" + "".join(f"\n  {' '.join(map(str, row))} " for row in values) + "]\n").encode()
