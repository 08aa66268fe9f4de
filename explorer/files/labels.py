"""Kaldi's label files: ``utt2spk``, ``spk2utt``, ``utt2dur``, ``spk2gender`` and others, also as CSV or TSV."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from explorer.errors import InputError, format_first_item
from explorer.files.delimited.aliases import INDEX_HEADINGS
from explorer.files.delimited.reader import DelimitedReader, quote_text
from explorer.files.delimited.sniffer import ColumnType, Layout, Row
from explorer.files.source import Source, get_source_name

Value = TypeVar("Value")

_MAX_UTTERANCE_COUNT = 100_000
_GENDERS = {"male": "m", "female": "f"}


def read_utt2spk(source: Source) -> dict[str, str]:
    """Return the speaker of each id."""
    return _read_pairs(source, "id", "speaker", DelimitedReader.text)


def read_utt2dur(*sources: Source) -> dict[str, float]:
    """Return the duration of each id in seconds, from one file or several that agree."""
    seconds: dict[str, float] = {}
    for source in sources:
        for id_, value in _read_pairs(source, "id", "duration", _parse_positive).items():
            if seconds.setdefault(id_, value) != value:
                raise InputError(
                    f"{get_source_name(source)} gives {quote_text(id_)} {value:g} s, "
                    f"an earlier file {seconds[id_]:g} s."
                )
    return seconds


def read_num_utts(source: Source) -> dict[str, float]:
    """Return the utterance count of each enrolment vector, from the text that Kaldi's ``ivector-mean`` writes."""
    return _read_pairs(source, "speaker", "count", _parse_count)


def read_spk2gender(source: Source) -> dict[str, str]:
    """Return the gender of each speaker, in lower case, with ``male`` and ``female`` shortened to ``m`` and ``f``."""
    return _read_pairs(source, "speaker", "gender", _parse_gender)


def read_ids(source: Source) -> list[str]:
    """Return the id column of a text file, by default its first, in order."""
    table = DelimitedReader(source, usual_width=1)
    column = (table.layout.find_columns("id") or table.layout.data_columns)[0]
    return [table.text(row, column) for row in table.rows()]


def read_utt2session(source: Source) -> dict[str, str]:
    """Return the recording of each id, from lines ``id recording`` or Kaldi's ``id recording start end``."""
    return _read_pairs(source, "id", "recording", DelimitedReader.text)


def read_utterance_table(source: Source) -> dict[str, dict[str, float]]:
    """Read numeric attributes of utterances, such as quality measures, from lines ``id value value …``.

    Returns:
        For each numeric column, the value of each id. A column is keyed by its heading or, if there is no header, by
        its 1-based number as text.
    """
    table = DelimitedReader(source)
    layout = table.layout
    has_named_index = layout.header is not None and layout.header[0] in INDEX_HEADINGS
    id_column = (layout.find_columns("id") or layout.data_columns)[0]
    if has_named_index and layout.column_types[id_column] is ColumnType.FLOAT:
        id_column = 0
    columns = [each for each in layout.data_columns if each != id_column and layout.column_types[each].is_number]
    names = [layout.header[column] if layout.header else str(column + 1) for column in columns]
    if not names or len(set(names)) < len(names):
        raise InputError(f"{table.name} must have numeric columns with distinct headings after its ids; got {names}.")
    rows = _collect_values(
        table, id_column, "values", lambda row: [table.get_number(row, column) for column in columns]
    )
    return {name: {id_: values[index] for id_, values in rows.items()} for index, name in enumerate(names)}


def read_spk2utt(source: Source) -> dict[str, list[str]]:
    """Read a speaker's or an enrolment model's utterances.

    Args:
        source: lines ``name id id …`` or ``name id,id,…``. A name may have several lines. Under a header, only the
            columns of names and ids are read.

    Returns:
        The ids of each name, in the file's order.
    """
    table = DelimitedReader(source, ragged=True)
    header = table.layout.header or []
    name_column, ignored = _find_map_columns(table.layout)
    members: dict[str, dict[str, None]] = {}
    for line, cells in table.rows():
        cells = [cell for column, cell in enumerate(cells) if column not in ignored]
        id_cells = filter(None, cells[:name_column] + cells[name_column + 1 :])
        cells = [*cells[name_column : name_column + 1], *id_cells] or [""]
        if header and header[-1].endswith("]"):  # NIST lists them in one cell, under "model_ivectorids[5]"
            cells = cells[:1] + " ".join(cells[1:]).split()
        name, *ids = (table.text((line, cells), column) for column in range(len(cells)))
        if not ids:
            raise table.make_line_error(line, f"names {quote_text(name)} but none of its utterances")
        known = members.setdefault(name, {})
        for id_ in ids:
            if id_ in known:
                raise table.make_line_error(line, f"lists {quote_text(id_)} for {quote_text(name)} a second time")
            known[id_] = None
    return {name: list(ids) for name, ids in members.items()}


def _find_map_columns(layout: Layout) -> tuple[int, set[int]]:
    """Return the name's index after the ignored columns, such as the channel, are dropped; and those columns."""
    header = layout.header or []
    ids = {*layout.find_columns("id"), *layout.find_columns("test")}
    name_column = next(
        (column for column in layout.find_columns("enrol") + layout.find_columns("speaker") if column not in ids), 0
    )
    ids = ids - {name_column} or {name_column + 1}
    # Further id columns have no heading, or "...".
    ignored = (
        {column for column, name in enumerate(header) if name.strip(".…") or column < max(ids)} - ids - {name_column}
    )
    return name_column - sum(column < name_column for column in ignored), ignored


def lookup_values(labels: Mapping[str, Value], keys: Iterable[str], source: Source) -> list[Value]:
    """Return the label of each key, or raise `InputError` naming the first key that ``source`` lacks."""
    keys = list(keys)
    if missing := [key for key in dict.fromkeys(keys) if key not in labels]:
        example = quote_text(next(iter(labels)))
        raise InputError(
            f"{get_source_name(source)} has no line for {format_first_item(missing)}. "
            f"Its first id is {example}.{format_row_id_hint(keys)}"
        )
    return [labels[key] for key in keys]


def format_row_id_hint(ids: Sequence[str]) -> str:
    """Return a sentence for a lookup error if ``ids`` are the default row numbers; otherwise an empty string."""
    if all(id_ == str(row) for row, id_ in enumerate(ids)):
        return " The vectors' ids are their row numbers: list their ids, one per line, in NAME.ids beside their file."
    return ""


def _read_pairs(
    source: Source, key: str, value: str, read: Callable[[DelimitedReader, Row, int], Value]
) -> dict[str, Value]:
    table = DelimitedReader(source)
    key_column, value_column = _find_unique_column(table, key), _find_unique_column(table, value)
    if key_column is None or value_column is None:
        data_columns = table.layout.data_columns
        if len(data_columns) == 1 and table.width == 2:  # a pandas Series, whose index holds the keys
            data_columns = [0, 1] if table.layout.header else data_columns
        if value == "recording" and len(data_columns) == 4 and table.layout.column_types[data_columns[3]].is_number:
            data_columns = data_columns[:2]  # a segments file
        if len(data_columns) != 2:
            raise InputError(
                f"{table.name} has {len(data_columns)} column{'s' * (len(data_columns) != 1)}. "
                f"It needs two, {key} and {value}, or a header with those names."
            )
        swapped = key_column == data_columns[1] or value_column == data_columns[0]
        key_column, value_column = data_columns[::-1] if swapped else data_columns
    return _collect_values(table, key_column, value, lambda row: read(table, row, value_column))


def _collect_values(
    table: DelimitedReader, key_column: int, noun: str, parse_row: Callable[[Row], Value]
) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for row in table.rows():
        key, value = table.text(row, key_column), parse_row(row)
        if values.setdefault(key, value) != value:
            raise table.make_line_error(row[0], f"gives {quote_text(key)} the {noun} {value!r}, after {values[key]!r}")
    return values


def _find_unique_column(table: DelimitedReader, role: str) -> int | None:
    columns = table.layout.find_columns(role)
    return columns[0] if len(columns) == 1 else None


def _parse_positive(table: DelimitedReader, row: Row, column: int) -> float:
    if (value := table.get_number(row, column)) <= 0:
        raise table.make_line_error(row[0], f"has {value:g} where a number above zero is needed")
    return value


def _parse_count(table: DelimitedReader, row: Row, column: int) -> float:
    if not (value := _parse_positive(table, row, column)).is_integer() or value > _MAX_UTTERANCE_COUNT:
        raise table.make_line_error(row[0], f"has {value:g} where a count up to {_MAX_UTTERANCE_COUNT:,} is needed")
    return value


def _parse_gender(table: DelimitedReader, row: Row, column: int) -> str:
    word = table.text(row, column).lower()
    return _GENDERS.get(word, word)
