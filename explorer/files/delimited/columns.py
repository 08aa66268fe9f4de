"""Reading selected columns of a long table, block by block, with PyArrow's CSV reader.

A block that PyArrow rejects, or might read differently, falls back to `DelimitedReader.parse_rows`, whose errors name
the line.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv

from explorer.arrays import Floats
from explorer.compute.threads import get_thread_count, thread_map
from explorer.files.delimited.arrow import get_utf8_buffer, to_numpy
from explorer.files.delimited.lines import Lines
from explorer.files.delimited.reader import DelimitedReader
from explorer.files.delimited.sniffer import WHITESPACE
from explorer.files.ids import Ids
from explorer.files.limits import MAX_ID_LENGTH

_DICTIONARY = pa.dictionary(pa.int32(), pa.string())

# Blocks parsed concurrently, which bounds the memory on a machine with many cores.
_MAX_THREADS = 4


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows of a table: ``texts`` has one entry per text column, ``numbers`` is (number columns, rows)."""

    lines: Lines
    texts: list[Ids]
    numbers: Floats


def read_columns(
    table: DelimitedReader,
    texts: Sequence[int],
    numbers: Sequence[int],
    nullable: Collection[int] = (),
    unencoded: Collection[int] = (),
) -> Iterator[Block]:
    """Yield the table's rows in non-empty blocks.

    Args:
        table: the open table.
        texts: the indices of the columns to read as text.
        numbers: the indices of the columns to read as finite numbers.
        nullable: the indices of the text columns whose cells may be empty.
        unencoded: the indices of the text columns whose `Ids` may have duplicate names, which is faster to parse.
    """
    parser = _BlockParser(table, texts, numbers, nullable, unencoded)
    while batch := list(islice(table.blocks, min(get_thread_count(), _MAX_THREADS))):
        yield from (block for block in thread_map(parser.parse_block, batch) if block.numbers.shape[1])


@dataclass(frozen=True)
class _BlockParser:
    table: DelimitedReader
    texts: Sequence[int]
    numbers: Sequence[int]
    nullable: Collection[int]
    unencoded: Collection[int]

    def parse_block(self, lines: Lines) -> Block:
        data, separator = lines.data, self.table.layout.separator
        if set(self.texts) & set(self.numbers):  # PyArrow gives a column one type
            return self._parse_by_row(lines)
        if separator == WHITESPACE and b"\t" in data:
            data = data.replace(b"\t", b" ")
        block = self._parse_with_arrow(lines, data, lines.length)
        if block is None:
            data = _normalise_whitespace(data, separator)
            block = self._parse_with_arrow(lines, data, data.count(b"\n"))
        return block or self._parse_by_row(lines)

    def _parse_with_arrow(self, lines: Lines, data: bytes, row_count: int) -> Block | None:
        layout = self.table.layout
        types = {str(column): pa.string() if column in self.unencoded else _DICTIONARY for column in self.texts}
        types |= {str(column): pa.float64() for column in self.numbers}
        try:
            parsed = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(
                    column_names=list(map(str, range(self.table.width))), use_threads=False, block_size=len(data) + 1
                ),
                csv.ParseOptions(delimiter=layout.separator, quote_char='"' if b'"' in data else False),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    include_columns=list(types),
                    null_values=[],
                    decimal_point=layout.decimal_mark,
                ),
            )
        except pa.ArrowInvalid:
            return None
        # Fewer rows than lines: blank lines, or an unclosed quote that spans several.
        if not row_count or parsed.num_rows != row_count:
            return None
        arrays = {
            int(name): column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for name, column in zip(types, parsed.columns, strict=True)
        }
        ids = {column: Ids.from_arrow(arrays[column]) for column in self.texts}
        values = np.array([to_numpy(arrays[column], np.float64) for column in self.numbers]).reshape(-1, row_count)
        # Between runs of spaces PyArrow finds empty cells, where there are none.
        nullable = () if layout.separator == WHITESPACE else self.nullable
        are_valid = all(_are_valid_cells(cells, column in nullable) for column, cells in ids.items())
        if not (are_valid and np.isfinite(values).all()) or _contains_header(layout.header, ids):
            return None
        return Block(lines, [ids[column] for column in self.texts], values)

    def _parse_by_row(self, lines: Lines) -> Block:
        texts: list[list[str]] = [[] for _ in self.texts]
        values = []
        for row in self.table.parse_rows(lines):
            values.append([self.table.get_number(row, column) for column in self.numbers])
            for column, cells in zip(self.texts, texts, strict=True):
                cells.append("" if column in self.nullable and not row[1][column] else self.table.text(row, column))
        numbers = np.array(values).reshape(len(values), len(self.numbers)).T
        return Block(lines, list(map(Ids.from_names, texts)), numbers)


def _normalise_whitespace(data: bytes, separator: str) -> bytes:
    """Remove blank lines and, if ``data`` has no quotes, the spaces around cells."""
    if b'"' not in data:
        while separator == WHITESPACE and b"  " in data:
            data = data.replace(b"  ", b" ")
        data = data.replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ")
        data = data.replace(f"{separator} ".encode(), separator.encode())
    while b"\n\n" in data:
        data = data.replace(b"\n\n", b"\n")
    return data.lstrip(b"\n")


def _contains_header(header: list[str] | None, ids: dict[int, Ids]) -> bool:
    if header is None or not ids:
        return False
    # The search of the bytes is a fast filter.
    return all(header[column].encode() in get_utf8_buffer(ids[column].dictionary)[0] for column in ids) and all(
        header[column] in ids[column].names for column in ids
    )


def _are_valid_cells(ids: Ids, allow_empty: bool) -> bool:
    """Return whether all cells are within the length limit, on one line, and without surrounding whitespace."""
    data, offsets = get_utf8_buffer(ids.dictionary)
    lengths = np.diff(offsets)
    if not (allow_empty or lengths.all()) or lengths.max() > MAX_ID_LENGTH or b"\n" in data:
        return False
    ends = np.concatenate([offsets[:-1][lengths > 0], offsets[1:][lengths > 0] - 1])
    return bool((np.frombuffer(data, np.uint8)[ends] > ord(" ")).all())
