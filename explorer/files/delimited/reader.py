"""Reading delimited text row by row. This defines the format; `columns` is a faster path to the same cells."""

import io
import math
import warnings
from collections.abc import Iterator
from itertools import chain

from explorer.errors import InputError, InputWarning
from explorer.files.delimited.aliases import NUMBER, parse_number
from explorer.files.delimited.lines import Lines, read_lines
from explorer.files.delimited.sniffer import Row, detect_layout, split_line
from explorer.files.limits import MAX_DIMENSION, MAX_ID_LENGTH
from explorer.files.source import Source, check_vector_count, get_source_name

# The layout is detected from _SAMPLE_LINES lines, or from as few as _MIN_SAMPLE_LINES if they exceed _SAMPLE_BYTES.
_SAMPLE_LINES = 1000
_MIN_SAMPLE_LINES = 20
_SAMPLE_BYTES = 1 << 17

# A vector, its variances and some labels.
_MAX_COLUMNS = 2 * MAX_DIMENSION + 100

_WRAPPED_VECTOR_MESSAGE = (
    "starts a vector that runs over several lines, as when pandas saves a column of arrays. "
    "Save lists (array.tolist()), or one column per element"
)


def quote_text(text: str) -> str:
    """Return ``text`` for a message: quoted, escaped, and truncated to 80 characters."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


class DelimitedReader:
    """An open table, whose rows can be read once.

    Args:
        source: the file.
        usual_width: the minimum column count that is normal for this type of file; used to detect the separator.
        ragged: whether rows may differ in length.
    """

    def __init__(self, source: Source, usual_width: int = 2, ragged: bool = False) -> None:
        self.source, self.name, self._ragged = source, get_source_name(source), ragged
        blocks = read_lines(source)
        first = next(blocks, Lines(b"", 1, 0))
        self.layout = detect_layout(self.name, self._read_sample(first), usual_width, ragged)
        self.width = len(self.layout.column_types)
        #: The lines of data.
        self.blocks: Iterator[Lines] = chain([first.skip_through(self.layout.sample[0][0] - 1)], blocks)
        for number, cells in self.layout.titles[:3]:
            text = quote_text(" ".join(cells).strip())
            warnings.warn(f"{self.name}, line {number}, was skipped as a title: {text}.", InputWarning, stacklevel=2)

    def _read_sample(self, first: Lines) -> list[tuple[int, str]]:
        sample, size = [], 0
        for number, line in enumerate(io.BytesIO(first.data), 1):
            if not line.isspace():
                if (
                    not self._ragged
                    and max(map(line.count, b"\t;,|"), default=0) + len(line.split()) > 2 * _MAX_COLUMNS
                ):
                    raise self.make_line_error(
                        number, f"has too many columns: the limit on dimension is {MAX_DIMENSION:,}"
                    )
                if b'"[' in line and b"]" not in line:
                    raise self.make_line_error(number, _WRAPPED_VECTOR_MESSAGE)
                sample.append((number, line[:-1].decode()))
            size += len(line)
            if len(sample) == _SAMPLE_LINES or (size > _SAMPLE_BYTES and len(sample) >= _MIN_SAMPLE_LINES):
                break
        return sample

    def make_line_error(self, line: int, problem: str) -> InputError:
        """Return the error for line number ``line``; ``problem`` is the predicate of its message."""
        return InputError(f"{self.name}, line {line:,}, {problem}.")

    def rows(self) -> Iterator[Row]:
        """Yield each data row with its line number."""
        for lines in self.blocks:
            check_vector_count(self.source, lines.start + lines.length - 1)
            yield from self.parse_rows(lines)

    def parse_rows(self, lines: Lines) -> Iterator[Row]:
        """Yield the rows of one block, skipping empty rows and the repeated header of concatenated files."""
        for number, line in lines.enumerate():
            cells = split_line(line, self.layout.separator)
            if not cells or cells == self.layout.header:
                continue
            if not self._ragged and len(cells) != self.width:
                if any(cells[self.width :]) or any(
                    map(any, map(self.layout.get_sample_column, range(len(cells), self.width)))
                ):
                    raise self.make_line_error(
                        number, f"needs {self.width} columns but has {len(cells)}: {quote_text(line)}"
                    )
                cells = (cells + [""] * self.width)[: self.width]
            yield number, cells

    def text(self, row: Row, column: int) -> str:
        """Return one cell as a non-empty id or label."""
        line, cells = row
        if not cells[column]:
            raise self.make_line_error(line, f"has nothing in column {column + 1}")
        if len(cells[column]) > MAX_ID_LENGTH:
            raise self.make_line_error(line, f"has an id longer than the limit of {MAX_ID_LENGTH:,} characters")
        return cells[column]

    def get_number(self, row: Row, column: int) -> float:
        """Return one cell as a finite number."""
        line, cells = row
        cell, mark = self.text(row, column), self.layout.decimal_mark
        if not NUMBER.fullmatch(cell):
            problem = "is not a number"
        elif ("," if mark == "." else ".") in cell:
            problem = f"does not fit the other lines' decimal mark, {mark!r}"
        elif not math.isfinite(value := parse_number(cell)):
            problem = "is not a finite number"
        else:
            return value
        start = f" ({quote_text(cells[0])})" if column else ""
        raise self.make_line_error(line, f"has {quote_text(cell)} in column {column + 1}{start}, which {problem}")
