"""Validating a command's output paths before it starts work."""

from pathlib import Path

from explorer.files.access import declare_output, is_standard_stream, record_input
from explorer.files.atomic import is_stream, validate_writable

_STANDARD_OUTPUT = Path("-")


def validate_output_path(out: Path, *inputs: Path | str | None) -> Path:
    """Reject an output that cannot be written or would destroy a file. Call it once for each output, before the work.

    An input that is opened later, such as the archive behind an ``.scp``, is compared with ``out`` when it is opened.

    Args:
        out: the output path; ``-`` is standard output.
        inputs: the command's input paths; None is ignored.

    Returns:
        The path to pass to the writer.

    Raises:
        InputError: if ``out`` is a directory, is read-only, or is the same file as an input or another output.
    """
    from explorer.files.source import to_path

    validate_writable(out := to_path(out))
    for path in filter(None, inputs):
        record_input(to_path(path))
    if is_standard_output(out):
        declare_output(_STANDARD_OUTPUT)
    elif not is_stream(out):
        declare_output(out)
    return out


def is_standard_output(out: Path | None) -> bool:
    """Whether ``out`` is standard output, in which case the command must print its messages on standard error."""
    return out is not None and (is_standard_stream(out) or out.as_posix() in ("/dev/stdout", "/dev/fd/1"))
