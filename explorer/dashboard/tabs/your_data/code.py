"""Formatting the arguments of a section as a command and as Python, with the uploads' own file names."""

from collections.abc import Mapping
from typing import Any

from explorer.files.source import Upload


def format_flags(arguments: Mapping[str, Any]) -> list[str]:
    """Return the command-line flags for Python's keyword ``arguments``. A list repeats its flag."""
    flags = []
    for name, values in arguments.items():
        for value in values if isinstance(values, list) else [values]:
            flag = "--" + name.replace("_", "-")
            flags += [flag] if value is True else [flag, str(replace_uploads(value))]
    return flags


def format_call(function: str, *positional: Any, **arguments: Any) -> str:
    """Return the Python expression that calls ``function`` with these arguments."""
    words = [repr(replace_uploads(value)) for value in positional]
    words += [f"{name}={replace_uploads(value)!r}" for name, value in arguments.items()]
    return f"{function}({', '.join(words)})"


def replace_uploads(value: Any) -> Any:
    """Return ``value`` with each `Upload` replaced by a relative path that does not parse as an option."""
    if isinstance(value, list):
        return [replace_uploads(each) for each in value]
    return "./" * value.name.startswith("-") + value.name if isinstance(value, Upload) else value
