"""Atomic writes: a file appears complete or not at all."""

import errno
import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from explorer.errors import InputError
from explorer.files.access import PathName, is_standard_stream, record_output

_NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _UnseekableStream(io.RawIOBase):
    """Hides ``seek``: zipfile would seek back to patch its headers, and in append mode those writes go to the end."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        byte_count = self._file.write(data)
        self._file.flush()
        return byte_count


@contextmanager
def atomic_write(path: PathName) -> Iterator[BinaryIO]:
    """Write a binary file that replaces ``path`` only if the block ends without an exception.

    Args:
        path: the output file; missing directories are created. A pipe, a device and ``-`` (standard output) cannot be
            replaced, and are written directly.

    Yields:
        The open file.

    Raises:
        InputError: if ``path`` is a directory or read-only or, under `protect_files`, an input or another output.
        OSError: if the disk is full; its ``filename`` is ``path``.
    """
    validate_writable(path)
    try:
        if is_standard_stream(path):
            sys.stdout.flush()
            with io.BufferedWriter(_UnseekableStream(sys.stdout.buffer)) as stream:
                yield stream
        elif is_stream(path):
            # /dev/stdout may be a file that the shell appends to.
            with Path(path).open("ab") as file, io.BufferedWriter(_UnseekableStream(file)) as stream:
                yield stream
        else:
            with _replace_file(Path(path)) as replacement:
                yield replacement
    except OSError as error:
        if error.errno in _NO_SPACE_ERRORS and error.filename is None:
            error.filename = "standard output" if is_standard_stream(path) else os.fspath(path)
        raise


def is_stream(path: PathName) -> bool:
    """Whether the output ``path`` is standard output, a descriptor, a pipe or a device, rather than a regular file."""
    path = Path(path)
    is_special_file = path.exists() and not (path.is_file() or path.is_dir())
    return is_standard_stream(path) or is_special_file or path.parent in (Path("/dev"), Path("/dev/fd"))


def validate_writable(path: PathName) -> None:
    """Raise `InputError` unless `atomic_write` can create or replace ``path``."""
    if is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"{path} is a directory. Name the file to write.")
    # A rename ignores the permissions of the file that it replaces, and os.access is always true for root.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise InputError(f"{path} is read-only. Make it writable, or write to another file.")
    directory = next(parent for parent in target.parents if parent.exists())
    if not directory.is_dir():
        raise InputError(f"{path} cannot be written: {directory} is a file, not a directory.")
    if not os.access(directory, os.W_OK | os.X_OK):
        raise InputError(f"{path} cannot be written: no write permission for the directory {directory}.")


@contextmanager
def _replace_file(path: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    # Truncated, so that the suffix fits after the longest legal file name.
    temporary_path = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.partial")
    try:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            file = temporary_path.open("xb")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error
        with file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        # Checked last, since the block may open further inputs.
        record_output(path, temporary_path)
        temporary_path.replace(target)
    finally:
        if os.path.lexists(temporary_path):
            temporary_path.unlink()
