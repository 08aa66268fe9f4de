"""Detecting a table's separator, titles, header and decimal mark from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from explorer.errors import InputError
from explorer.files.delimited.aliases import INDEX_HEADINGS, NUMBER, get_header_priority, get_roles, is_label

#: Denotes any run of spaces and tabs, as in Kaldi's files.
WHITESPACE = " "
#: ASVspoof's enrolment lists, ``name id,id,id``.
WHITESPACE_AND_COMMA = " ,"
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_NAME_AND_LIST = re.compile(r'\s*[^\s,"]+[ \t]+[^\s,"]+(?:\s*,\s*[^\s,"]*)*+\s*')

#: The numbers of a vector that is held in one cell.
VECTOR_ITEMS = re.compile(r"[^\s,;\[\]()]+")
#: An integer such as 007, which is an id rather than a value.
ZERO_PADDED = re.compile(r"0\d+")
_INTEGER = re.compile(r"[-+−]?\d+", re.ASCII)
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_MISSING = ("na", "n/a", "#n/a", "null", "none", "-")
_SEPARATOR = re.compile("[\t;,| ]")
_QUOTED_CELL = re.compile(r'(?<![^\t;,| ])"(?:[^"]|"")*+"(?![^\t;,| ])')
_NUMBERED_HEADING = re.compile(r"\D+\d+")

Row = tuple[int, list[str]]


class ColumnType(Enum):
    """The type of the majority of a column's cells."""

    EMPTY = auto()
    TEXT = auto()
    LABEL_WORD = auto()
    LABEL_NUMBER = auto()
    INTEGER = auto()
    FLOAT = auto()
    VECTOR = auto()

    @property
    def is_number(self) -> bool:
        return self in (ColumnType.LABEL_NUMBER, ColumnType.INTEGER, ColumnType.FLOAT)

    @property
    def is_label(self) -> bool:
        return self in (ColumnType.LABEL_WORD, ColumnType.LABEL_NUMBER)


_NON_INTEGER_TYPES = {ColumnType.TEXT, ColumnType.LABEL_WORD, ColumnType.FLOAT}


@dataclass(frozen=True)
class Layout:
    """How to read a table.

    Attributes:
        separator: the cell delimiter.
        header: one heading per column, or None.
        titles: the skipped lines above the data that are neither a recognised header nor a comment.
        sample: the first rows of data, each with its line number.
        column_types: the type of each column in the sample.
        decimal_mark: a point or a comma.
    """

    separator: str
    header: list[str] | None
    titles: list[Row]
    sample: list[Row]
    column_types: list[ColumnType]
    decimal_mark: str

    def get_sample_column(self, index: int) -> tuple[str, ...]:
        """Return the sample's cells in the column ``index``."""
        return self._sample_columns[index]

    @cached_property
    def _sample_columns(self) -> list[tuple[str, ...]]:
        return list(zip(*(cells for _, cells in self.sample if len(cells) == len(self.column_types)), strict=True))

    @property
    def data_columns(self) -> list[int]:
        """The indices of the non-empty columns, excluding the row index that pandas and R write first."""
        has_index = self.header is not None and self.header[0] in INDEX_HEADINGS and self.column_types[0].is_number
        columns = [
            column for column, column_type in enumerate(self.column_types) if column_type is not ColumnType.EMPTY
        ]
        return columns[1:] if has_index and len(columns) > 1 else columns

    def find_columns(self, role: str) -> list[int]:
        """Return the indices of the columns whose headings name ``role`` with the best priority."""
        header = self.header or []
        columns = [column for column, name in enumerate(header) if role in get_roles(name)]
        best = min((get_header_priority(header[column]) for column in columns), default=0)
        return [column for column in columns if get_header_priority(header[column]) == best]


def split_line(line: str, separator: str) -> list[str]:
    """Return the cells of ``line``, unquoted and stripped; an empty list if all are empty."""
    if separator == WHITESPACE_AND_COMMA:
        line, separator = line.replace(",", " "), WHITESPACE
    if separator == WHITESPACE:
        line = line.replace("\t", " ").strip(" ")
        if '"' not in line:
            return list(filter(None, line.split(" ")))
    cells = line.split(separator)
    if '"' in line:
        with suppress(csv.Error):  # a cell beyond csv's size limit, which is rejected when it is used
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip(" \t") for cell in cells]
    return cells if any(cells) else []


def detect_layout(name: str, lines: Sequence[tuple[int, str]], usual_width: int, ragged: bool) -> Layout:
    """Detect the layout of a table.

    Args:
        name: the file's name, for messages.
        lines: the first non-blank lines, each with its line number.
        usual_width: the minimum column count that is normal for this type of file.
        ragged: whether rows may differ in length.

    Raises:
        InputError: if there are no data rows, or the decimal mark is ambiguous.
    """
    comments = next((index for index, (_, line) in enumerate(lines) if not line.startswith(("# ", "sep="))), 0)
    comment_lines, lines = lines[:comments], lines[comments:]
    separator = _detect_separator([line for _, line in lines[:60]], usual_width, ragged)
    rows = [(number, cells) for number, line in lines if (cells := split_line(line, separator))]
    if not rows:
        raise InputError(f"{name} is empty.")
    # Titles, which a spreadsheet pads to the table's width.
    first = next((index for index, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
    if _is_named_header(rows[first][1], rows[first + 1 :]):
        rows = rows[first:]
    if ragged:
        header = rows[0][1] if len(rows) > 1 and _is_named_header(rows[0][1], rows[1:]) else None
        return Layout(separator, header, [], rows[bool(header) :], [], ".")
    width = _get_modal_width([len(cells) for _, cells in rows])
    full = [cells for _, cells in rows if len(cells) == width]
    column_types = _infer_column_types(full[len(full) // 2 if len(full) < 20 else 10 :])
    start, header, titles = _find_data_start(rows, column_types, dict(lines))
    sample = rows[start:]
    if header is None and comment_lines:  # numpy.savetxt writes its header as a comment
        cells = split_line(comment_lines[-1][1].removeprefix("# "), separator)
        header = cells if len(cells) == width and all(map(get_roles, cells)) else None
    if not (body := [cells for _, cells in sample if len(cells) == width]):
        raise InputError(f"{name} has a header but no rows of data under it.")
    column_types = _infer_column_types(body)
    return Layout(separator, header, titles, sample, column_types, _detect_decimal_mark(name, body, column_types))


def _get_modal_width(widths: list[int]) -> int:
    """Return the most frequent width; on a tie the last, since titles come first."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def _detect_separator(lines: list[str], usual_width: int, ragged: bool) -> str:
    """Return the separator that gives most lines one width and leaves the fewest cells with another separator."""
    if ragged and _has_comma_separated_lists(lines):
        return WHITESPACE_AND_COMMA
    # A separator inside quotes is no evidence for or against any candidate.
    lines = [_QUOTED_CELL.sub(lambda match: _SEPARATOR.sub("_", match[0]), line) for line in lines]

    def score_delimiter(separator: str) -> tuple[float, ...]:
        rows = [cells for line in lines if (cells := split_line(line, separator))] or [[]]
        width = _get_modal_width([len(cells) for cells in rows])
        regular = [cells for cells in rows if (len(cells) > 1 if ragged else len(cells) == width > 1)]
        if 2 * len(regular) < len(rows) and len(regular) < 2:
            return (0,)
        last_rows = regular[-10:]
        cells = [cell for row in last_rows for cell in row]
        texts = [cell for cell in cells if not (NUMBER.fullmatch(cell) or _is_vector(cell))]
        return (
            1,
            any(_is_named_header(row, []) for row in regular[:3]),
            2 * len(regular) >= len(rows),
            width >= usual_width,
            len(regular) > 0.8 * len(rows),
            separator == "\t" and not ragged,
            usual_width > 2 and all(map(_has_value_at_either_end, last_rows)),
            -sum(bool(_SEPARATOR.search(cell)) for cell in texts) / len(last_rows),
            len(texts) < len(cells),
        )

    best = max(_SEPARATORS, key=score_delimiter)
    # A single column: its cells may hold spaces.
    return best if score_delimiter(best)[0] else "\t"


def _has_comma_separated_lists(lines: list[str]) -> bool:
    """Return whether nothing is quoted, and most lines that have a comma have the syntax ``name id,id``."""
    candidates = [line for line in lines if "," in line.strip(", ")]
    match_count = sum(bool(_NAME_AND_LIST.fullmatch(line)) for line in candidates)
    return match_count > 0.8 * len(candidates) and not any('"' in line for line in lines)


def _has_value_at_either_end(cells: list[str]) -> bool:
    """Return whether a row starts or ends with a score or label, as trials do, and no cell ends with a separator."""
    cells = list(filter(None, cells))
    is_split_at_padding = any(_SEPARATOR.match(cell[-1]) for cell in cells)
    return not is_split_at_padding and any(NUMBER.fullmatch(cell) or is_label(cell) for cell in (cells[0], cells[-1]))


def _is_vector(cell: str) -> bool:
    items = VECTOR_ITEMS.findall(cell[:200]) if " " in cell else []
    return len(items) > 1 and all(map(NUMBER.fullmatch, items[:4]))


def _infer_column_types(rows: list[list[str]]) -> list[ColumnType]:
    return [_infer_column_type([cell.lower() for cell in column if cell]) for column in zip(*rows, strict=True)]


def _infer_column_type(cells: list[str]) -> ColumnType:
    """Decide by majority, so that an invalid cell is rejected with its line number and does not change the type."""
    if not cells:
        return ColumnType.EMPTY
    numbers = list(filter(NUMBER.fullmatch, cells))
    if 2 * len(numbers) <= len(cells):
        if 2 * sum(map(_is_vector, cells)) > len(cells):
            return ColumnType.VECTOR
        return ColumnType.LABEL_WORD if 2 * sum(map(is_label, cells)) > len(cells) else ColumnType.TEXT
    if all(is_label(cell) and not ZERO_PADDED.fullmatch(cell) for cell in numbers):
        return ColumnType.LABEL_NUMBER
    return ColumnType.INTEGER if all(map(_INTEGER.fullmatch, numbers)) else ColumnType.FLOAT


def _find_data_start(
    rows: list[Row], column_types: list[ColumnType], text: dict[int, str]
) -> tuple[int, list[str] | None, list[Row]]:
    """Return the index of the first data row, the header or None, and the titles to warn about."""
    width = len(column_types)
    header: list[str] | None = None
    titles: list[Row] = []
    for start, (number, cells) in enumerate(rows):
        below = rows[start + 1 :]
        if len(rows) == 1 and width <= 3:  # one trial, whose ids may well be "enrol" and "test"
            return 0, None, []
        if len(cells) == width:
            if (
                _is_named_header(cells, below)
                or _is_numbered_header(cells, column_types)
                or _has_no_values(cells, column_types, below, header is not None and not titles)
            ):
                named = sum(bool(get_roles(cell)) for cell in cells)
                if named > sum(bool(get_roles(cell)) for cell in header or []) or (header is None and all(cells[1:])):
                    header, titles = cells, []
                if not (named or _is_unambiguous_numbered_header(cells, column_types)):
                    titles.append((number, cells))
                continue
            return start, header, titles
        if len(cells) == width - 1 and text[number].startswith('"') and _is_named_header(cells, below):
            header, titles = ["", *cells], []  # R writes row names without a heading
        elif 1 < len(cells) < width and "id" in get_roles(cells[0]) and column_types[-1].is_number:
            header, titles = cells[:-1] + [""] * (width - len(cells) + 1), []  # one heading over a whole vector
        elif header or _occurs_in_data(cells, below):
            return start, header, titles  # a malformed data row, rejected later with its line number
        else:
            titles.append((number, cells))
    return len(rows), header, titles


def _occurs_in_data(cells: list[str], below: list[Row]) -> bool:
    """Return whether a cell occurs again in its column, which a title or heading does not."""
    pairs = (pair for _, row in below if row != cells for pair in zip(cells, row, strict=False))
    return any(cell == other and cell and not is_label(cell) for cell, other in pairs)


def _is_named_header(cells: list[str], below: list[Row]) -> bool:
    known = [cell for cell in cells if get_roles(cell) and not is_label(cell)]
    return (
        len(known) >= min(2, len(cells)) and not any(map(NUMBER.fullmatch, cells)) and not _occurs_in_data(known, below)
    )


def _is_numbered_header(cells: list[str], column_types: list[ColumnType]) -> bool:
    """Return whether the row numbers the columns 0, 1, 2, …, as pandas does: all of them, or those of a vector."""
    numbered = [
        (cell, column_type) for cell, column_type in zip(cells, column_types, strict=True) if NUMBER.fullmatch(cell)
    ]
    others = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    named = any(map(_is_known_heading, others))
    if not numbered:
        return False
    first = int(named and numbered[0][0] == "1")
    if any(cell != str(index) for index, (cell, _) in enumerate(numbered, first)):
        return False
    under = [column_type for _, column_type in numbered]
    if not (first or any(others)) and len(cells) > 1:  # it can be data only if all columns are integer
        return not _NON_INTEGER_TYPES.isdisjoint(under)
    return len(under) >= (2 if named else 3) and set(under) == {ColumnType.FLOAT}


def _is_unambiguous_numbered_header(cells: list[str], column_types: list[ColumnType]) -> bool:
    """Return whether a row that was taken for a header numbers the columns, and could not be data, as ``0,1`` could."""
    if len(cells) < 3 or sum(column_type in _NON_INTEGER_TYPES for column_type in column_types) < 2:
        return not cells[0] and _is_numbered_header(cells, column_types)
    if _is_numbered_header(cells, column_types):
        return all(NUMBER.fullmatch(cell) or _is_known_heading(cell) for cell in cells)
    return all(map(_NUMBERED_HEADING.fullmatch, cells[1:])) and set(column_types[1:]) == {ColumnType.FLOAT}


def _is_known_heading(heading: str) -> bool:
    return heading in INDEX_HEADINGS or bool(get_roles(heading))


def _has_no_values(cells: list[str], column_types: list[ColumnType], below: list[Row], follows_header: bool) -> bool:
    """Return whether the row has words wherever the data has numbers or labels."""
    words = [cell.lower() for cell in cells]
    named = any(get_roles(word) for word in words if not is_label(word))
    # An integer column may hold ids, so a word in it does not imply a header.
    typed = (
        {*ColumnType}
        - {ColumnType.EMPTY, ColumnType.TEXT}
        - (set() if named or follows_header else {ColumnType.INTEGER})
    )
    values = [
        word
        for word, column_type in zip(words, column_types, strict=True)
        if column_type in typed and (NUMBER.fullmatch(word) or is_label(word) or word in _MISSING or _is_vector(word))
    ]
    if values in (["target"], ["same"]) and ColumnType.FLOAT in column_types:  # a heading as well as a label
        values = []
    return bool(typed.intersection(column_types)) and not values and not _occurs_in_data(cells, below)


def _detect_decimal_mark(name: str, rows: list[list[str]], column_types: list[ColumnType]) -> str:
    columns = [index for index, column_type in enumerate(column_types) if column_type.is_number]
    cells = [row[index] for row in rows for index in columns]
    commas = [cell for cell in cells if "," in cell and NUMBER.fullmatch(cell)]
    if len(commas) <= sum("." in cell for cell in cells):
        return "."
    if all(map(_THOUSANDS.fullmatch, commas)) and 2 * len(commas) <= len(cells):
        raise InputError(f"{name} holds {commas[0]!r}: the comma may mark decimals or thousands. Save plain numbers.")
    return ","
