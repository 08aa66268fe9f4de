"""Assigning roles to the columns of a trial list, key or score file: as specified, by heading, or by content."""

from collections.abc import Iterable

from explorer.errors import InputError, format_parameter
from explorer.files.delimited.aliases import get_roles, strip_punctuation
from explorer.files.delimited.reader import DelimitedReader, quote_text
from explorer.files.delimited.sniffer import ColumnType
from explorer.files.trials.layouts import IGNORED_ROLES, ROLES, Columns, match_layouts, matches_pattern

_ROLES_TEXT = f"{', '.join(ROLES)}, or - to skip a column"


def assign_roles(table: DelimitedReader, needs_scores: bool, specification: str | None, parameter: str) -> Columns:
    """Return the column index of each role that the table has.

    Args:
        table: the open table.
        needs_scores: whether it is read as a score file; otherwise as a trial list or key.
        specification: the user's roles, in order (``label,-,enrol,test``) or by heading (``score=llr``).
        parameter: the name of the parameter that gave ``specification``, for messages.

    Raises:
        InputError: if a required column is missing or ambiguous.
    """
    option = format_parameter(parameter)
    if specification and "=" not in specification:
        columns = _parse_ordered_roles(table, specification, option)
    elif specification or any(set(ROLES) & get_roles(name) for name in table.layout.header or []):
        specified = _parse_named_roles(table, specification, option) if specification else {}
        columns = _assign_by_heading(table, needs_scores, specified, option)
    else:
        columns = _assign_by_content(table, needs_scores, option)
    if "enrol_speaker" in columns:
        columns.setdefault("enrol", columns["enrol_speaker"])
    for role in ("score",) if needs_scores else () if "pair" in columns else ("enrol", "test"):
        if role not in columns:
            raise _make_layout_error(table, f"has no recognisable {role} column", option)
    return columns


def find_named_columns(table: DelimitedReader, names: Iterable[str], missing_ok: bool) -> dict[str, int]:
    """Return the index of each column in ``names``: a heading in any letter case, or a 1-based column number.

    Raises:
        InputError: if a heading occurs twice, or a column does not exist and ``missing_ok`` is false.
    """
    header = table.layout.header or []
    columns = {}
    for name in names:
        matches = [column for column, heading in enumerate(header) if heading.lower() == name.lower()]
        if not matches and (key := strip_punctuation(name)):
            matches = [column for column, heading in enumerate(header) if strip_punctuation(heading) == key]
        if len(matches) > 1:
            raise InputError(
                f"{table.name} has {len(matches)} columns headed {quote_text(name)}. Give a column number."
            )
        if matches or (name.isdecimal() and 1 <= int(name) <= table.width):
            columns[name] = matches[0] if matches else int(name) - 1
        elif not missing_ok:
            headings = f"Its headings are {', '.join(map(quote_text, header[:40]))}" if header else "It has no header"
            raise InputError(
                f"{table.name} has no column {quote_text(name)}. {headings}; "
                f"its columns are numbered 1 to {table.width}."
            )
    return columns


def _make_layout_error(table: DelimitedReader, problem: str, option: str) -> InputError:
    """The message gives the syntax but suggests no assignment, since a guess that is copied may be wrong."""
    first_row = table.layout.header or table.layout.sample[0][1]
    syntax = "ROLE=HEADING pairs" if table.layout.header else "one role per column"
    return InputError(
        f"{table.name} {problem}. It starts {quote_text(' '.join(first_row))}. Set {option} to {syntax}, "
        f"separated by commas. The roles are {_ROLES_TEXT}."
    )


def _parse_role(word: str, option: str) -> str:
    roles = set(ROLES) & get_roles(word)
    if len(roles) != 1:
        raise InputError(f"A role in {option} must be {_ROLES_TEXT}; got {quote_text(word)}.")
    return roles.pop()


def _parse_ordered_roles(table: DelimitedReader, specification: str, option: str) -> Columns:
    words = specification.replace(",", " ").split()
    indices = range(table.width) if len(words) == table.width else table.layout.data_columns
    if len(words) != len(indices):
        raise InputError(f"{option} names {len(words)} columns, but {table.name} has {table.width}.")
    pairs = [
        (_parse_role(word, option), column)
        for word, column in zip(words, indices, strict=True)
        if word.lower() not in ("-", "_", *IGNORED_ROLES)
    ]
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"{option} gives one role to two columns: {quote_text(specification)}.")
    return dict(pairs)


def _parse_named_roles(table: DelimitedReader, specification: str, option: str) -> Columns:
    columns = {}
    for item in specification.split(","):
        role, _, heading = (part.strip() for part in item.partition("="))
        columns[_parse_role(role, option)] = find_named_columns(table, [heading], missing_ok=False)[heading]
    if len(set(columns.values())) < len(columns):
        raise InputError(f"{option} gives two roles to one column: {quote_text(specification)}.")
    return columns


def _assign_by_heading(table: DelimitedReader, needs_scores: bool, columns: Columns, option: str) -> Columns:
    layout = table.layout
    header, column_types = layout.header or [""] * table.width, layout.column_types

    def list_unassigned() -> list[int]:
        return [column for column in layout.data_columns if column not in columns.values() and header[column]]

    for role in ROLES:
        if role in columns or (role == "score" and not needs_scores):
            continue
        matches = [column for column in list_unassigned() if role in get_roles(header[column])]
        if role == "label":  # "target" and "key" are also headings of ids
            matches = [each for each in matches if column_types[each].is_label or "label" in header[each].lower()]
        elif role in ("side", "pair"):
            matches = [column for column in matches if matches_pattern(layout, column, role)]
        if len(matches) > 1:
            first, second = (header[column] for column in matches[:2])
            raise _make_layout_error(table, f"has two {role} columns, {first!r} and {second!r}", option)
        if matches:
            columns[role] = matches[0]
    # A label is never inferred: a column of true and false may as well be a system's decisions.
    unknown = [column for column in list_unassigned() if not get_roles(header[column]) - {"id", "speaker", "label"}]
    floats = [column for column in unknown if column_types[column] is ColumnType.FLOAT]
    texts = [column for column in unknown if column_types[column] in (ColumnType.TEXT, ColumnType.INTEGER)]
    alternatives = {"enrol": {"enrol", "pair", "enrol_speaker"}, "test": {"test", "pair"}}
    missing = [role for role, roles in alternatives.items() if roles.isdisjoint(columns)]
    if len(texts) == len(missing):
        columns.update(zip(missing, texts, strict=True))
    numbers = [column for column in unknown if column_types[column].is_number and column not in columns.values()]
    if needs_scores and len(floats) == 1 and (numbers == floats or "label" not in columns):
        columns.setdefault("score", floats[0])
    return columns


def _assign_by_content(table: DelimitedReader, needs_scores: bool, option: str) -> Columns:
    matches = match_layouts(table.layout, needs_scores)
    if not matches:
        if needs_scores and not any(column_type.is_number for column_type in table.layout.column_types):
            start = quote_text(" ".join(table.layout.sample[0][1]))
            raise InputError(f"{table.name} has no column of numbers, so it is not a score file. It starts {start}.")
        count = len(table.layout.data_columns)
        raise _make_layout_error(table, f"has {count} column{'s' * (count != 1)} in no known order", option)
    unread = (*IGNORED_ROLES, *(() if needs_scores else ("score",)))
    first, *others = ({role: match[role] for role in match if role not in unread} for match in matches.values())
    if any(other != first for other in others):
        raise _make_layout_error(table, f"could be read as {' or as '.join(matches)}", option)
    return first
