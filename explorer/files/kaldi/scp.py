"""The lines of a Kaldi ``.scp`` list, of audio or of vectors: a key, then a path that may hold spaces."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from explorer.errors import InputError
from explorer.files.delimited.lines import read_lines
from explorer.files.delimited.reader import quote_text
from explorer.files.source import Source, get_source_name

# A line with this ending is an entry, even if its key is "#".
_OFFSET = re.compile(r"\S:\d+\s*$")
_QUOTED_KEY = re.compile(r'\s*("[^"]+")\s+(\S.*)')


def read_scp_lines(scp: Source, alternative: str) -> Iterator[tuple[int, str, str]]:
    """Yield each line's number, key and path. A command raises an `InputError` that ends with ``alternative``."""
    for lines in read_lines(scp):
        for number, line in lines.enumerate():
            fields = match.groups() if '"' in line and (match := _QUOTED_KEY.match(line)) else line.split(None, 1)
            if not fields or (fields[0] == "#" and not _OFFSET.search(line)):
                continue
            if len(fields) < 2:
                raise InputError(
                    f"{get_source_name(scp)}, line {number:,}, is not an id and a path with a space between them: "
                    f"{quote_text(line)}."
                )
            key, entry = _unquote_field(fields[0]), _unquote_field(fields[1].rstrip())
            if entry[-1] == "|":
                raise InputError(
                    f"{get_source_name(scp)}, line {number:,}, is a command ({quote_text(entry)}), "
                    "and commands are never run. " + alternative
                )
            yield number, key, entry


def _unquote_field(field: str) -> str:
    return field[1:-1] if field[0] == '"' == field[-1] and len(field) > 2 else field


def resolve_entry_path(entry: str, scp: Path) -> Path:
    """Resolve ``entry`` against the working directory, as Kaldi does, or else against the directory of ``scp``."""
    return Path(entry) if os.path.isfile(entry) else scp.parent / entry  # noqa: PTH113  # never raises
