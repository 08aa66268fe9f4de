"""Size limits on input files. An upload shares a server with other sessions, so its limits are lower than a path's."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.errors import InputError

MEGABYTE = 10**6
GIGABYTE = 10**9

MAX_UPLOAD_BYTES = 200 * MEGABYTE
MAX_DIMENSION = 8192
MAX_ID_LENGTH = 1024
MAX_LINE_BYTES = 16 * MEGABYTE

# The upper bound of deflate's ratio: a header that implies a higher one is invalid.
MAX_COMPRESSION_RATIO = 1032


@dataclass(frozen=True)
class Limits:
    """The limits that depend on the type of source."""

    #: Bytes after decompression.
    unpacked_bytes: int
    #: Rows of a table that is held in memory. A streamed list, as in scoring, may be longer.
    rows: int
    #: Embeddings, and lines of a label file.
    vectors: int


PATH_LIMITS = Limits(unpacked_bytes=200 * GIGABYTE, rows=1_000_000_000, vectors=100_000_000)
UPLOAD_LIMITS = Limits(unpacked_bytes=500 * MEGABYTE, rows=10_000_000, vectors=500_000)


def check_dimension(name: str, dimension: int) -> None:
    """Raise `InputError` if ``dimension``, of the vectors in the file ``name``, exceeds `MAX_DIMENSION`."""
    if dimension > MAX_DIMENSION:
        raise InputError(f"{name} holds vectors of dimension {dimension:,}; the limit is {MAX_DIMENSION:,}.")


def check_ids(name: str, ids: Sequence[str]) -> None:
    """Raise `InputError` if an id is too long. NumPy pads all ids to the longest, so the padding is limited too."""
    longest = max(ids, key=len, default="")
    has_excess_padding = len(longest) * len(ids) > 50 * MEGABYTE + 10 * sum(map(len, ids))
    if len(longest) > MAX_ID_LENGTH or has_excess_padding:
        raise InputError(
            f"{name} holds an id of {len(longest):,} characters, {longest[:40]!r}…; the limit is {MAX_ID_LENGTH:,}, "
            "and in a very long list ten times the mean length."
        )
