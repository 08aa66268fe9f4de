"""NumPy's ``.npy`` and ``.npz``, read without pickle, and with declared sizes checked before allocation."""

import io
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from explorer.errors import InputError
from explorer.files.atomic import atomic_write
from explorer.files.limits import MAX_COMPRESSION_RATIO
from explorer.files.source import Source, check_unpacked_size, get_source_name, open_seekable

NPY_MAGIC = b"\x93NUMPY"
ZIP_MAGIC = b"PK\x03\x04"

# What zipfile and NumPy's header parser raise on damaged input.
_PARSER_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError),
)


class Arrays(dict[str, np.ndarray]):
    """The arrays of one file, by name. A missing name raises `InputError`."""

    def __init__(self, name: str, arrays: Mapping[str, np.ndarray], is_table: bool = False) -> None:
        super().__init__(arrays)
        self.name = name
        #: Whether the arrays are the columns of one table.
        self.is_table = is_table
        #: The file's format version, set by `check_format`.
        self.version = 0

    def __missing__(self, key: str) -> np.ndarray:
        raise InputError(f"{self.name} is incomplete: it has no array {key!r}.")

    @property
    def format(self) -> str | None:
        """The name of the format that the file declares, or None."""
        return str(self["format"]) if "format" in self and self["format"].shape == () else None

    def check_format(self, format_name: str, max_version: int) -> "Arrays":
        """Raise `InputError` for another format or a later version; remove ``format`` and ``version``."""
        if self.format != format_name:
            found = f": it is a {self.format[:60]!r} file" if self.format else ""
            raise InputError(f"{self.name} is not a {format_name!r} file{found}.")
        version = self["version"]
        if version.shape != () or version.dtype.kind not in "iu" or version < 1:
            raise InputError(
                f"{self.name} is damaged: its version must be a positive integer; got {str(version)[:20]}."
            )
        if version > max_version:
            raise InputError(
                f"{self.name} is in version {version} of its format, and this release reads up to version "
                f"{max_version}. Upgrade plda-explorer."
            )
        self.version = int(version)
        del self["format"], self["version"]
        return self

    def get_validated(
        self, key: str, kind: str, shape: tuple[int | None, ...], not_negative: bool = False
    ) -> np.ndarray:
        """Return the non-empty, finite array ``key`` of this dtype ``kind`` and ``shape`` (None is any length)."""
        array = self[key]
        has_shape = array.ndim == len(shape) and all(
            expected in (None, size) for expected, size in zip(shape, array.shape, strict=True)
        )
        self.require(key, has_shape and array.size > 0 and array.dtype.kind == kind)
        if not_negative:
            # As bit patterns, negative numbers and NaN all lie above infinity; comparing float16 itself is far slower.
            bits = f"u{min(array.itemsize, 8)}"
            self.require(key, array.view(bits).max() < np.array([np.inf], array.dtype).view(bits)[0])
        elif kind == "f":
            self.require(key, np.isfinite(array).all())
        return array

    def require(self, key: str, condition: object) -> None:
        """Raise an `InputError` that names the array ``key`` unless ``condition`` is true."""
        if not condition:
            raise InputError(f"{self.name} is damaged: its array {key!r} has a wrong shape or impossible values.")


@dataclass(frozen=True)
class Streamed:
    """An array too large for memory, as the blocks of rows that ``blocks()`` yields."""

    shape: tuple[int, ...]
    dtype: np.dtype
    blocks: Callable[[], Iterable[np.ndarray]]


def write_arrays(
    path: str | os.PathLike[str], format_name: str, version: int, arrays: Mapping[str, ArrayLike | Streamed]
) -> None:
    """Write an ``.npz``, atomically, marked with its format's name and version. Equal arrays give equal bytes."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {"format": format_name, "version": version, **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(array, Streamed):
                    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                    npy.write_array_header_1_0(member, header)
                    for block in array.blocks():
                        member.write(block.astype(array.dtype).tobytes())
                else:
                    npy.write_array(member, np.asarray(array), allow_pickle=False)


def read_arrays(source: Source, format_name: str, max_version: int) -> Arrays:
    """Read what `write_arrays` wrote, in this format and any version up to ``max_version``."""
    return read_npz(source).check_format(format_name, max_version)


def read_npz(source: Source) -> Arrays:
    """Return every array of any ``.npz`` file."""
    name = get_source_name(source)
    with open_seekable(source) as file, _convert_parser_errors(name, ".npz"), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if any(member.filename.endswith(".pkl") for member in members):
            raise InputError(f"{name} is a PyTorch pickle, which is never loaded. Save its arrays with numpy.savez.")
        members = [member for member in members if member.filename.endswith(".npy")]
        if not members:
            raise InputError(f"{name} is a zip archive with no NumPy arrays in it. Save a spreadsheet as CSV.")
        declared_bytes = sum(member.file_size for member in members)
        check_unpacked_size(source, declared_bytes)
        if declared_bytes > MAX_COMPRESSION_RATIO * file.seek(0, io.SEEK_END):
            raise ValueError("it declares more content than its size can hold")
        arrays = {}
        for member in members:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is compressed in a way that NumPy does not use")
            key = member.filename.removesuffix(".npy")
            with archive.open(member) as stream:
                arrays[key] = _read_array(stream, member.file_size, f"The array {key!r} of {name}")
        return Arrays(name, arrays)


def read_npy(source: Source, check_shape: Callable[[tuple[int, ...]], None] | None = None) -> np.ndarray:
    """Return the array of an ``.npy`` file. ``check_shape`` is called with its shape before it is allocated."""
    with open_seekable(source) as file, _convert_parser_errors(get_source_name(source), ".npy"):
        size = file.seek(0, io.SEEK_END)
        check_unpacked_size(source, size)
        file.seek(0)
        return _read_array(file, size, get_source_name(source), check_shape)


def decode_labels(name: str, labels: np.ndarray) -> list[str]:
    """Return a 1-D array of text, UTF-8 bytes or integers as a list of text. ``name`` describes it in errors."""
    items: list[Any] = labels.tolist() if labels.ndim == 1 else [None]
    if not all(
        isinstance(item, str | bytes | int) or (isinstance(item, float) and item.is_integer()) for item in items
    ):
        raise InputError(
            f"{name} must list texts or integers, with none missing; got {labels.dtype} of shape {labels.shape}."
        )
    try:
        return [x.decode() if isinstance(x, bytes) else x if isinstance(x, str) else str(int(x)) for x in items]
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text.") from None


def _read_array(
    stream: IO[bytes], size: int, name: str, check_shape: Callable[[tuple[int, ...]], None] | None = None
) -> np.ndarray:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{name} condition pickled Python objects, which are never loaded. "
            "Save numbers as a float array and text with dtype=str."
        )
    if math.prod(shape) * max(1, dtype.itemsize) > size - stream.tell():
        raise InputError(f"{name} is truncated: its header declares the shape {shape}, which its bytes do not fill.")
    if check_shape:
        check_shape(shape)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


@contextmanager
def _convert_parser_errors(name: str, suffix: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{name} does not fit in memory ({error}).") from error
    except _PARSER_ERRORS as error:
        raise InputError(f"{name} is not a readable {suffix} file ({error}).") from error
