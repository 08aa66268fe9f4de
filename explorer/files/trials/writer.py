"""Writing trials and scores: ``enrol test score [label]`` as in Kaldi, or as CSV or TSV with a header."""

import gzip
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from explorer.compute.threads import split_into_blocks, thread_map
from explorer.errors import InputError, format_first_item
from explorer.files.atomic import atomic_write
from explorer.files.delimited.arrow import from_numpy, get_utf8_buffer
from explorer.files.delimited.spreadsheet import escape_formula
from explorer.files.ids import Ids
from explorer.files.trials import TrialList

_BLOCK_ROWS = 1 << 17
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_NEEDS_QUOTES = re.compile(r'[ ",;|]|^#$|^sep=')
_UNWRITABLE = re.compile(r"[\t\r\n\0]|^ | $|^$")


def get_output_separator(path: str | os.PathLike[str]) -> str:
    """Return the separator for ``path``: a comma for ``.csv``, a tab for ``.tsv``, otherwise a space."""
    return _SEPARATORS.get(Path(os.fspath(path).lower().removesuffix(".gz")).suffix, " ")


def write_trials(path: str | os.PathLike[str], trials: TrialList | Iterable[TrialList]) -> None:
    """Write trials atomically. Scores keep full precision.

    Args:
        path: the file, whose suffix selects the format: see `get_output_separator` and `write_lines`.
        trials: the trials, or a stream of blocks that have the same columns.
    """
    blocks: Iterator[TrialList]
    if isinstance(trials, TrialList):
        blocks = (trials[rows] for rows in split_into_blocks(len(trials), 8 * _BLOCK_ROWS))
    else:
        blocks = iter(trials)
    tables = map(_get_output_columns, blocks)
    first, separator = next(tables, {}), get_output_separator(path)
    chunks = (format_columns(list(table.values()), separator) for table in chain([first], tables) if table)
    write_lines(path, chain.from_iterable(chunks), header=list(first))


def write_lines(path: str | os.PathLike[str], chunks: Iterable[bytes], header: Sequence[str] = ()) -> None:
    """Write ``chunks`` of text atomically: gzipped if ``path`` ends in ``.gz``, and under ``header`` if CSV or TSV."""
    separator, is_gzipped = get_output_separator(path), Path(path).suffix.lower() == ".gz"
    with (
        atomic_write(path) as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) if is_gzipped else nullcontext(file) as stream,
    ):
        if header and separator != " ":
            stream.write(f"{separator.join(header)}\n".encode())
        stream.writelines(chunks)


def format_columns(columns: Sequence[Ids | np.ndarray], separator: str = " ") -> list[bytes]:
    """Return the rows of ``columns`` as chunks of delimited text.

    An id that would be misread is quoted. Unless ``separator`` is a space, ids also pass through `escape_formula`.
    """
    if separator != " ":
        columns = [_escape_formulas(column) if isinstance(column, Ids) else column for column in columns]
    if any(_needs_quotes(column) for column in columns if isinstance(column, Ids)):
        cells = [_quote_ids(column).tolist() if isinstance(column, Ids) else map(str, column) for column in columns]
        return ["".join(separator.join(row) + "\n" for row in zip(*cells, strict=True)).encode()]
    arrays = [column.to_arrow() if isinstance(column, Ids) else from_numpy(column) for column in columns]
    batch = pa.RecordBatch.from_arrays(arrays, names=list(map(str, range(len(arrays)))))
    options = csv.WriteOptions(include_header=False, batch_size=4096, delimiter=separator, quoting_style="none")

    def format_block(rows: slice) -> bytes:
        text = io.BytesIO()
        csv.write_csv(batch[rows], text, options)
        return text.getvalue()

    return thread_map(format_block, split_into_blocks(len(batch), _BLOCK_ROWS))


def _get_output_columns(trials: TrialList) -> dict[str, Ids | np.ndarray]:
    labels = None
    if trials.is_target is not None:
        codes = trials.is_target if trials.is_spoof is None else np.where(trials.is_spoof, 2, trials.is_target)
        labels = Ids.from_codes(["nontarget", "target", "spoof"], codes)
    columns = {"enrol": trials.enrol, "test": trials.test, "score": trials.scores, "label": labels}
    return {heading: column for heading, column in columns.items() if column is not None}


def _escape_formulas(ids: Ids) -> Ids:
    data, offsets = get_utf8_buffer(ids.dictionary)
    if np.diff(offsets).all() and np.frombuffer(data, np.uint8)[offsets[:-1]].tobytes().isalnum():
        return ids
    return Ids.from_codes(list(map(escape_formula, ids.names)), ids.codes)


def _needs_quotes(ids: Ids) -> bool:
    data, offsets = get_utf8_buffer(ids.dictionary)
    if np.diff(offsets).all() and not any(byte in data for byte in b' "#=,;|\t\r\n\0'):
        return False
    return any(_NEEDS_QUOTES.search(name) or _UNWRITABLE.search(name) for name in ids.names)


def _quote_ids(ids: Ids) -> Ids:
    if invalid := list(filter(_UNWRITABLE.search, ids.names)):
        raise InputError(
            f"The id {format_first_item(invalid)} cannot be written: it is empty, padded, or holds a tab or line break."
        )
    names = ['"' + name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(name) else name for name in ids.names]
    return Ids.from_codes(names, ids.codes)
