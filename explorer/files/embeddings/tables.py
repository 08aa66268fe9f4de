"""Embeddings in CSV or TSV: one row per vector, with id, speaker, duration, recording and gender columns if any."""

import re
import warnings
from collections import defaultdict

import numpy as np

from explorer.arrays import Floats
from explorer.errors import InputError, InputWarning, format_first_item
from explorer.files.delimited.aliases import (
    INDEX_HEADINGS,
    LABEL_ROLES,
    get_header_priority,
    get_roles,
    get_uncertainty_form,
)
from explorer.files.delimited.columns import read_columns
from explorer.files.delimited.reader import DelimitedReader, quote_text
from explorer.files.delimited.sniffer import VECTOR_ITEMS, ColumnType, Row
from explorer.files.embeddings.content import Content
from explorer.files.limits import check_dimension
from explorer.files.source import Source, check_vector_count

_NUMBERED = re.compile(r"(\D*?)[\W_]*(\d{1,9})\W*")


def read_embedding_table(source: Source) -> Content:
    """Return the table's content by role, or raise `InputError` if it is ambiguous which columns form the vector."""
    table = DelimitedReader(source)
    labels, groups = _assign_by_heading(table) if table.layout.header else _assign_by_content(table)
    if not groups.get("means"):
        raise InputError(
            f"{table.name} has no columns of numbers, so it holds no embeddings. "
            f"It starts {quote_text(' '.join(table.layout.sample[0][1]))}."
        )
    check_dimension(table.name, len(groups["means"]))
    if "duration" in labels:
        groups["duration"] = [labels.pop("duration")]
    has_vector_cells = any(table.layout.column_types[columns[0]] is ColumnType.VECTOR for columns in groups.values())
    texts, numbers = (_read_cells if has_vector_cells else _read_columns)(table, labels, groups)
    return texts | numbers | ({"duration": numbers["duration"][:, 0]} if "duration" in numbers else {})


Labels = dict[str, int]
Groups = dict[str, list[int]]


def _assign_by_heading(table: DelimitedReader) -> tuple[Labels, Groups]:
    header, column_types = table.layout.header or [], table.layout.column_types
    # One heading over a whole vector leaves the last columns unnamed.
    unnamed_start = max((column + 1 for column, name in enumerate(header) if name), default=0)
    labels: Labels = {}
    stems: dict[str, dict[int, int]] = defaultdict(dict)
    others = []
    ids = [
        name
        for name, column_type in zip(header, column_types, strict=True)
        if "id" in get_roles(name) and column_type is not ColumnType.VECTOR
    ]
    best_priority = min(map(get_header_priority, ids), default=0)
    for column, (name, column_type) in enumerate(zip(header, column_types, strict=True)):
        roles = [role for role in LABEL_ROLES if role in get_roles(name)]
        if (name in ids and get_header_priority(name) > best_priority) or (
            name and not column and name in INDEX_HEADINGS
        ):
            continue
        if column_type is ColumnType.EMPTY and not _NUMBERED.fullmatch(name):
            continue
        if roles and column_type is not ColumnType.VECTOR:
            if labels.setdefault(roles[0], column) != column:
                raise InputError(
                    f"{table.name} has two {roles[0]} columns, {header[labels[roles[0]]]!r} and {name!r}. Rename one."
                )
        elif (match := _NUMBERED.fullmatch(name)) and column_type is not ColumnType.TEXT:
            if stems[match[1].lower()].setdefault(int(match[2]), column) != column:
                raise InputError(f"{table.name} has two columns find_columns {name!r}.")
        elif name or column >= unnamed_start:
            others.append(column)
    texts = [column for column in others if column_types[column] is ColumnType.TEXT]
    has_index = header[0] in INDEX_HEADINGS and column_types[0] is not ColumnType.EMPTY and unnamed_start
    if "id" not in labels and has_index and not (header[0] and texts):
        labels["id"] = 0
    elif "id" not in labels and texts and _may_be_ids(table, texts[0]):
        labels["id"] = texts[0]
    candidates = {stem: _sort_numbered_columns(table, stem, numbered) for stem, numbered in stems.items()}
    candidates |= {header[column].lower(): [column] for column in others if column_types[column] is ColumnType.VECTOR}
    groups = {form: candidates.pop(stem) for stem in list(candidates) if (form := get_uncertainty_form(stem))}
    unnumbered = [column for column in others if column_types[column].is_number]

    def get_dimension(columns: list[int]) -> int:
        return (
            len(VECTOR_ITEMS.findall(table.layout.get_sample_column(columns[0])[0]))
            if len(columns) == 1
            else len(columns)
        )

    groups["means"], *rest = sorted(
        [*candidates.values(), unnumbered], key=lambda c: get_dimension(c) if c else 0, reverse=True
    )
    if rest and rest[0] and get_dimension(rest[0]) == get_dimension(groups["means"]):
        first, second = header[groups["means"][0]], header[rest[0][0]]
        raise InputError(f"In {table.name}, the vector could start at column {first!r} or at {second!r}. Remove one.")
    if (
        groups["means"] is unnumbered
        and unnumbered
        and header[unnumbered[-1]]
        and _has_non_vector_end(table, unnumbered)
    ):
        raise InputError(f"In {table.name}, it is unclear which columns form the vector. Head them x1, x2, …")
    if unused := [header[column] for columns in rest for column in columns]:
        message = f"In {table.name}, the column {format_first_item(unused)} is not part of the vectors and is left out."
        warnings.warn(message, InputWarning, stacklevel=2)
    return labels, groups


def _may_be_ids(table: DelimitedReader, column: int) -> bool:
    """Return whether a text column with an unknown heading holds distinct values and precedes the numbers."""
    layout = table.layout
    cells = layout.get_sample_column(column)
    numbers = [
        each for each in layout.data_columns if layout.column_types[each] in (ColumnType.FLOAT, ColumnType.VECTOR)
    ]
    has_id_word = any("id" in get_roles(word) for word in re.split(r"[\W_]+", (layout.header or [])[column]))
    return len(set(cells)) == len(cells) and (has_id_word or column < min(numbers, default=table.width))


def _sort_numbered_columns(table: DelimitedReader, stem: str, numbered: dict[int, int]) -> list[int]:
    numbers = sorted(numbered)
    if gaps := [number + 1 for number in numbers[:-1] if number + 1 not in numbered]:
        raise InputError(f"{table.name} lacks the column '{stem}{gaps[0]}' of its vectors.")
    return [numbered[number] for number in numbers]


def _assign_by_content(table: DelimitedReader) -> tuple[Labels, Groups]:
    """With no header: an id and a speaker if they are text, then the vector."""
    column_types = table.layout.column_types
    texts = [
        column
        for column, column_type in enumerate(column_types)
        if column_type in (ColumnType.TEXT, ColumnType.LABEL_WORD)
    ]
    numbers = [
        column
        for column, column_type in enumerate(column_types)
        if column_type.is_number or column_type is ColumnType.VECTOR
    ]
    if numbers and (texts != list(range(len(texts))) or len(texts) > 2 or _has_non_vector_end(table, numbers)):
        raise InputError(
            f"{table.name} has no header, and it is unclear which columns form the vector. "
            "Add a header such as id,speaker,duration,x1,x2,…"
        )
    return dict(zip(("id", "speaker"), texts, strict=False)), {"means": numbers}


def _has_non_vector_end(table: DelimitedReader, columns: list[int]) -> bool:
    """Return whether the first or last column of numbers looks like an id, a speaker or a duration."""
    column_types = [table.layout.column_types[column] for column in columns]
    if ColumnType.VECTOR in column_types or len(columns) < 3:
        return ColumnType.VECTOR in column_types and len(columns) > 1
    rows = [row for row in table.layout.sample if len(row[1]) == table.width]
    values = np.array([[table.get_number(row, column) for column in columns] for row in rows])
    is_integer = (values == values.round()).all(axis=0) & values.any(axis=0)
    if (is_integer[0] or is_integer[-1]) and len(rows) > 4 and not is_integer[1:-1].all():
        return True
    inner = values[:, 2:-1] if len(columns) > 3 else values[:, 1:-1]
    # Embeddings take both signs; durations do not.
    is_signed = (inner.min(axis=0) < 0).mean() > 0.9 and len(rows) >= 20
    return any(end.min() > 0 and (is_signed or np.median(end) > 3 * np.abs(inner).max()) for end in values.T[[0, -1]])


def _read_columns(
    table: DelimitedReader, labels: Labels, groups: Groups
) -> tuple[dict[str, list[str]], dict[str, Floats]]:
    texts: dict[str, list[str]] = {role: [] for role in labels}
    parts, rows = [], 0
    for block in read_columns(table, list(labels.values()), [column for each in groups.values() for column in each]):
        check_vector_count(table.source, rows := rows + block.numbers.shape[1], len(groups["means"]))
        parts.append(block.numbers.T)
        for values, ids in zip(texts.values(), block.texts, strict=True):
            values += ids.tolist()
    numbers: dict[str, Floats] = {}
    start = 0
    for role, columns in groups.items():
        numbers[role] = np.empty((rows, len(columns)))
        np.concatenate([part[:, start : start + len(columns)] for part in parts], out=numbers[role])
        start += len(columns)
    return texts, numbers


def _read_cells(
    table: DelimitedReader, labels: Labels, groups: Groups
) -> tuple[dict[str, list[str]], dict[str, Floats]]:
    """For tables that hold a whole vector in one cell, as those of the NIST 2014 i-vector challenge do."""
    texts: dict[str, list[str]] = {role: [] for role in labels}
    vectors: dict[str, list[Floats]] = {role: [] for role in groups}
    for row in table.rows():
        for role, column in labels.items():
            texts[role].append(table.text(row, column))
        for role, columns in groups.items():
            if table.layout.column_types[columns[0]] is ColumnType.VECTOR:
                vector = _parse_cell_vector(table, row, columns[0])
            else:
                vector = np.array([table.get_number(row, column) for column in columns])
            if vectors[role] and len(vector) != len(vectors[role][0]):
                raise table.make_line_error(
                    row[0], f"has a vector of {len(vector):,} numbers, not {len(vectors[role][0]):,}"
                )
            vectors[role].append(vector)
            check_vector_count(table.source, len(vectors[role]), len(vector))
    return texts, {role: np.array(values) for role, values in vectors.items()}


def _parse_cell_vector(table: DelimitedReader, row: Row, column: int) -> Floats:
    items = row[1][column].strip("[]()").replace(", ", " ").split()
    check_dimension(table.name, len(items))
    try:
        return np.array(list(map(float, items)))
    except ValueError as error:
        raise table.make_line_error(
            row[0], f"has a vector that is not numbers with a decimal point ({str(error)[:90]})"
        ) from None
