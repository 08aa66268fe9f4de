"""Kaldi's ``.ark`` archives of vectors and their ``.scp`` indexes."""

import mmap
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.embeddings import Embeddings
from explorer.errors import InputError, format_first_item
from explorer.files.access import open_input
from explorer.files.atomic import atomic_write
from explorer.files.delimited.reader import quote_text
from explorer.files.kaldi.objects import (
    BINARY_MARK,
    Reader,
    encode_binary_array,
    encode_text_array,
    gather_binary_vectors,
    get_binary_header,
)
from explorer.files.kaldi.scp import read_scp_lines, resolve_entry_path
from explorer.files.limits import MAX_DIMENSION, check_ids
from explorer.files.source import (
    Source,
    Upload,
    check_vector_count,
    get_limits,
    get_source_name,
    prefix_errors_with_filename,
    read_bytes,
    to_path,
)

_MAX_TEXT_BYTES = 32 * MAX_DIMENSION
_RANGE = re.compile(r"\[[\d:,]+\]$")
_COMMAND_ALTERNATIVE = "Write its output to an archive first, as with Kaldi's copy-vector."


def read_ark(source: Source) -> Embeddings:
    """Read every vector of an archive: binary floats or doubles, or text."""
    name, data = get_source_name(source), read_bytes(source)
    reader = Reader(data)
    keys: list[str] = []
    vectors = []
    while not reader.at_end():
        try:
            key = reader.read_token()
        except InputError as error:
            entry = f"the entry after {quote_text(keys[-1])}" if keys else "the first entry"
            raise InputError(f"In {name}, {entry} {error}.") from None
        vectors.append(_read_vector(reader, name, key))
        keys.append(key)
        if len(keys) % 1024 == 1:
            check_vector_count(source, len(keys), len(vectors[0]))
        if len(keys) == 1 and (result := _read_uniform(source, data, vectors[0])):
            return _build_embeddings(source, *result)
    return _build_embeddings(source, keys, _stack_vectors(name, keys, vectors))


def _read_uniform(source: Source, data: bytes, first: Floats) -> tuple[list[str], Floats] | None:
    """Fast path for an archive of binary vectors like ``first``, with ASCII keys; return None for any other."""
    header = get_binary_header(first)
    size = len(header) + first.nbytes
    if len(data) // size > get_limits(source).vectors:  # the per-entry path rejects this sooner
        return None
    # The second alternative matches any remainder, and gives an empty key for it.
    keys = re.findall(rb"([!-~]{1,4096}) %b.{%d}|.+" % (re.escape(header), first.nbytes), data, re.DOTALL)
    if not keys[-1]:
        return None
    check_vector_count(source, len(keys), len(first))
    offsets = np.cumsum(np.fromiter(map(len, keys), np.int64, len(keys)) + 1 + size) - size
    vectors = gather_binary_vectors(data, offsets, first)
    return None if vectors is None else (b" ".join(keys).decode().split(), vectors)


def read_scp(source: Source) -> Embeddings:
    """Read the vectors that the lines ``key path:offset`` point to. Commands are never run."""
    if isinstance(source, Upload):
        raise InputError(f"{source.name} only lists other files. Upload the archive (.ark) that it points to.")
    scp = to_path(source)
    keys, entries_by_archive = _read_index(source)
    if not keys:
        raise InputError(f"{scp} is empty.")
    means: Floats | None = None
    for archive, entries in entries_by_archive.items():
        lines, rows, offsets = np.array(entries).T
        names = [keys[row] for row in rows.tolist()]
        name = f"{archive} (listed in {scp})"
        vectors = _read_indexed(_map_archive(archive, scp, lines[0]), name, names, offsets, scp)
        if means is None:
            check_vector_count(scp, len(keys), vectors.shape[1])
            means = np.empty((len(keys), vectors.shape[1]))
        if vectors.shape[1] != means.shape[1]:
            raise _make_dimension_error(name, names, means.shape[1])
        with np.errstate(invalid="ignore"):
            means[rows] = vectors
    assert means is not None
    return _build_embeddings(source, keys, means)


def _read_indexed(data: bytes | mmap.mmap, name: str, keys: list[str], offsets: Integers, scp: Path) -> Floats:
    reader = Reader(data)

    def read_entry(key: str, offset: int) -> Floats:
        reader.position = offset
        return _read_vector(reader, name, key)

    first = read_entry(keys[0], int(offsets[0]))
    check_vector_count(scp, len(keys), len(first))
    vectors = gather_binary_vectors(data, offsets, first)
    return _stack_vectors(name, keys, list(map(read_entry, keys, offsets.tolist()))) if vectors is None else vectors


def _read_index(scp: Source) -> tuple[list[str], dict[str, list[tuple[int, int, int]]]]:
    """Return the keys, and for each archive the line, row and offset of its entries."""
    keys: list[str] = []
    entries_by_archive: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for line, key, entry in read_scp_lines(scp, _COMMAND_ALTERNATIVE):
        if entry[-1] == "]" and (match := _RANGE.search(entry)):
            raise InputError(
                f"{get_source_name(scp)}, line {line:,}, selects the range {match[0]} of its entry, and ranges are not "
                "supported. Remove the range, or apply it first with Kaldi's copy-vector."
            )
        archive, _, offset = entry.rpartition(":")
        if not (archive and offset.isdecimal() and len(offset) < 19):
            archive, offset = entry, "0"
        entries_by_archive[archive].append((line, len(keys), int(offset)))
        keys.append(key)
    return keys, entries_by_archive


def _map_archive(archive: str, scp: Path, line: int) -> bytes | mmap.mmap:
    """Memory-map the archive, since an index may list a few vectors of a very large one."""
    location, path = f"{scp}, line {line:,}, points to {archive!r}", resolve_entry_path(archive, scp)
    try:
        if not path.is_file():
            raise InputError(f"{location}, which is not a file in the working directory or beside the list.")
        with open_input(path.absolute()) as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
    except OSError as error:
        raise InputError(f"{location}, which cannot be read: {error.strerror}.") from error


def _read_vector(reader: Reader, name: str, key: str) -> Floats:
    try:
        values = reader.array(reader.is_binary(), _MAX_TEXT_BYTES)
        if values.ndim == 2 and len(values) > 1:
            raise InputError(f"is a matrix of {len(values):,} rows, as frame features are, not an embedding")
    except InputError as error:
        raise InputError(f"In {name}, the entry {quote_text(key)} {error}.") from None
    return values if values.ndim == 1 else values[0]


def _stack_vectors(name: str, keys: list[str], vectors: list[Floats]) -> Floats:
    if not keys:
        raise InputError(f"{name} is empty.")
    dimension = len(vectors[0])
    if mismatched := [key for key, vector in zip(keys, vectors, strict=True) if len(vector) != dimension]:
        raise _make_dimension_error(name, mismatched, dimension)
    with np.errstate(invalid="ignore"):
        return np.concatenate(vectors, dtype=np.float64).reshape(-1, dimension)


def _make_dimension_error(name: str, keys: Sequence[str], dimension: int) -> InputError:
    return InputError(
        f"In {name}, the entry {format_first_item(keys)} differs from the first's dimension, {dimension}."
    )


def _build_embeddings(source: Source, keys: list[str], means: Floats) -> Embeddings:
    check_vector_count(source, *means.shape)
    check_ids(get_source_name(source), keys)
    with prefix_errors_with_filename(source), np.errstate(invalid="ignore"):
        return Embeddings(means, ids=keys)


def check_kaldi_keys(ids: Sequence[str]) -> None:
    """Raise `InputError` if one of ``ids`` cannot be the key of an archive entry."""
    if invalid := [key for key in ids if not key.isprintable() or key.split() != [key]]:
        raise InputError(
            f"The id {format_first_item(invalid)} cannot be a Kaldi key, which is printable and has no spaces."
        )


def write_ark(path: Path, embeddings: Embeddings, *, text: bool = False, scp: Path | None = None) -> None:
    """Write the vectors to the archive ``path`` in float32, as ``text`` or binary, and an index to ``scp`` if given."""
    check_kaldi_keys(keys := embeddings.ids.tolist())
    embeddings.require(np.abs(embeddings.means).max(axis=1) <= np.finfo(np.float32).max, "is too large for float32")
    offset = 0
    # Both files are complete before either replaces an existing one.
    with atomic_write(scp) if scp else nullcontext() as index_file, atomic_write(path) as file:
        for key, vector in zip(keys, embeddings.means.astype(np.float32), strict=True):
            offset += file.write(f"{key} ".encode())
            if index_file:
                index_file.write(f"{key} {path}:{offset}\n".encode())
            offset += file.write(encode_text_array(vector) if text else BINARY_MARK + encode_binary_array(vector))
        if index_file:
            index_file.flush()
