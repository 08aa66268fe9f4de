"""Opening input files, and the record of a command's files that keeps an output from replacing one of them.

Files are compared by identity, so links, ``..`` and a case-insensitive file system cannot hide a collision.
"""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from explorer.errors import InputError

PathName = str | os.PathLike[str]
#: The device and inode numbers of a file, or the real path of one that does not exist.
_Identity = tuple[int, int] | str


@dataclass
class _FileRecord:
    inputs: set[_Identity] = field(default_factory=set)
    #: The paths of the declared outputs and of the files already written, as the caller spelled them.
    declared: dict[_Identity, PathName] = field(default_factory=dict)
    written: dict[_Identity, PathName] = field(default_factory=dict)


_record: ContextVar[_FileRecord | None] = ContextVar("file_record", default=None)


@contextmanager
def protect_files() -> Iterator[None]:
    """In this context, reject an output that is the same file as an input or as another output."""
    token = _record.set(_FileRecord())
    try:
        yield
    finally:
        _record.reset(token)


def is_standard_stream(path: PathName) -> bool:
    """Whether ``path`` is ``-``, which means standard input or standard output."""
    return os.fspath(path) == "-"


def open_input(path: PathName) -> io.BufferedReader:
    """Open a file for reading and record it as an input.

    Args:
        path: the file, or ``-`` for standard input, which is rewound if it is redirected from a file.

    Returns:
        The binary file. Closing it leaves standard input open.

    Raises:
        OSError: if the file cannot be opened.
        InputError: if it is a declared output of the `protect_files` context.
    """
    record_input(path)
    if not is_standard_stream(path):
        return Path(path).open("rb")
    file = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115  # the caller closes it
    if not is_pipe(path):
        file.seek(0)
    return file


def is_pipe(path: PathName) -> bool:
    """Whether the input ``path`` can be read only once: a pipe, or standard input that is not a regular file."""
    if is_standard_stream(path):
        return not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    return Path(path).is_fifo()


def record_input(path: PathName) -> None:
    """Record ``path`` as an input of the `protect_files` context, and reject it if it is a declared output."""
    if record := _record.get():
        identity = _get_identity(sys.stdin.fileno() if is_standard_stream(path) else path)
        if isinstance(identity, tuple):
            if identity in record.declared:
                raise _make_input_error(record.declared[identity])
            record.inputs.add(identity)


def declare_output(path: PathName) -> None:
    """Record that ``path`` will be written, and reject it if it is an input or another declared output."""
    if record := _record.get():
        _add_output(record.declared, record.inputs, path, path)


def record_output(path: PathName, temporary_path: Path) -> None:
    """Record that ``temporary_path`` is about to replace ``path``; reject an input or a file that was just written."""
    if record := _record.get():
        _add_output(record.written, record.inputs, path, temporary_path)


def _add_output(outputs: dict[_Identity, PathName], inputs: set[_Identity], path: PathName, file: PathName) -> None:
    identity = _get_identity(path)
    if identity in inputs:
        raise _make_input_error(path)
    if identity in outputs:
        raise InputError(f"The outputs {outputs[identity]} and {path} are the same file. Give each its own path.")
    if key := _get_identity(file):
        outputs[key] = path


def _get_identity(file: PathName | int) -> _Identity:
    """The identity of a path or descriptor; empty for a pipe or device, which writing does not replace."""
    try:
        status = os.stat(file)  # noqa: PTH116  # it may be a descriptor
    except (OSError, ValueError):
        # realpath, as in `atomic_write`, reduces "missing/../name" to "name", which may exist.
        real_path = os.path.realpath(str(file).replace("\0", ""))
        return _get_identity(real_path) if os.path.exists(real_path) else real_path  # noqa: PTH110  # never raises
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else ""


def _make_input_error(path: PathName) -> InputError:
    return InputError(f"{path} is also an input, which would be lost. Write to another file.")
