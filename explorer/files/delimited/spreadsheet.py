"""CSV for spreadsheets, in which text that resembles a formula must stay text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Leading apostrophes are escaped too, so that `unescape_formula` is the exact inverse.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@＝＋－＠])")


def escape_formula(text: str) -> str:
    """Return ``text``, prefixed with an apostrophe if a spreadsheet would evaluate it."""
    return "'" + text if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Return ``text`` without the apostrophe that `escape_formula` added."""
    return text.removeprefix("'") if _FORMULA.match(text) else text


def encode_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Encode a table as CSV, with `escape_formula` applied to its text.

    Text is always quoted, so it stays in one cell whichever separator the spreadsheet expects.

    Args:
        header: one heading per column.
        rows: the cells, as text or numbers.

    Returns:
        UTF-8 with a byte-order mark, from which Excel detects the encoding.
    """
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows)
    )
    return text.getvalue().encode("utf-8-sig")
