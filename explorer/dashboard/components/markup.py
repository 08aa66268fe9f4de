"""Numbers and tables as HTML. Plain text is always escaped; only `Markup` is taken as it is."""

import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import urlencode

from markupsafe import Markup, escape

from explorer.experiments.result_table import ResultTable
from explorer.plots.colours import get_stroke

#: The placeholder of a figure that is being computed.
PENDING = Markup('<span class="pending">…</span>')


def format_percent(rate: float, digits: int = 2) -> str:
    """Format the fraction ``rate`` as ``5.21 %``."""
    return f"{100 * rate:.{digits}f}\N{NO-BREAK SPACE}%"


def format_seconds(time: float) -> str:
    """Format ``time``, in seconds, as ``21.3 ns``."""
    return _format_with_unit(time * 1e9, ("ns", "µs", "ms", "s"))


def format_bytes(count: float) -> str:
    """Format a byte ``count`` as ``1.14 kB``."""
    return _format_with_unit(count, ("B", "kB", "MB", "GB"))


def format_signed(value: float, spec: str = "+.2f") -> str:
    """Format ``value`` by ``spec``, with a typographic minus sign."""
    return format(value, spec).replace("-", "−")


def _format_with_unit(value: float, units: Sequence[str]) -> str:
    power = sum(value >= 999.5 * 1000**step for step in range(len(units) - 1))
    return f"{float(f'{value / 1000**power:.3g}'):g}\N{NO-BREAK SPACE}{units[power]}"


def render_text(text: str) -> Markup:
    """Escape ``text``, and subscript the switches' names."""
    return Markup(re.sub(r"\b([QUV])_([ΓΛYT])\b", r"\1<sub>\2</sub>", str(escape(text))))


def render_system_label(name: str) -> Markup:
    """Render a system's ``name`` after a sample of its line."""
    colour, dash = get_stroke(name)
    style = dash if dash in ("solid", "dotted") else "dashed"
    return Markup('<span class="system"><i style="border-top: 3px {} {}"></i>{}</span>').format(style, colour, name)


def render_with_note(main: str, note: str) -> Markup:
    """Render ``main`` with ``note`` in small print under it."""
    return Markup("{}<small>{}</small>").format(main, note)


def render_inline_note(main: str, note: str) -> Markup:
    """Render ``main`` with ``note`` in small print after it."""
    return Markup('{}<small class="beside">{}</small>').format(main, note)


def render_finding(strong: str, rest: str) -> Markup:
    """Render a sentence: ``strong`` in bold, then ``rest``."""
    return Markup('<p class="lead"><b>{}</b> {}</p>').format(render_text(strong), render_text(rest))


def render_notes(texts: Iterable[str]) -> Markup:
    """Render ``texts`` as highlighted caveats."""
    return Markup("").join(Markup('<p class="note">{}</p>').format(render_text(text)) for text in texts)


def render_button(label: str, pressed: bool | None = None, **changes: object) -> Markup:
    """Render a button that applies ``changes`` to the view; with ``pressed``, a toggle button."""
    state = Markup("") if pressed is None else Markup(' aria-pressed="{}"').format(str(pressed).lower())
    return Markup('<button type="button" data-set="{}"{}>{}</button>').format(urlencode(changes), state, label)


def render_row(parts: Iterable[str]) -> Markup:
    """Render ``parts`` side by side."""
    return Markup('<div class="row">{}</div>').format(Markup("").join(parts))


def render_figures(values: Mapping[str, str]) -> Markup:
    """Render ``values``, name → figure, each under its name."""
    items = (Markup("<div><dt>{}</dt><dd>{}</dd></div>").format(*item) for item in values.items())
    return Markup('<dl class="figures">{}</dl>').format(Markup("").join(items))


def render_grid(headings: Iterable[str], rows: Iterable[Sequence[str]], label: str, text_columns: int = 1) -> Markup:
    """Render a table whose first cell heads each row. A short row's last cell takes the rest of the width."""
    headings = list(headings)

    def render_cell(tag: str, column: int, content: str, span: int = 1) -> Markup:
        side = "text" if column < text_columns or span > 1 else "number"
        return Markup('<{0} class="{1}" colspan="{2}">{3}</{0}>').format(tag, side, span, content)

    def render_line(cells: Sequence[str], tag: str) -> Markup:
        spans = [1] * (len(cells) - 1) + [len(headings) - len(cells) + 1]
        parts = (
            render_cell(tag if index else "th", index, *pair)
            for index, pair in enumerate(zip(cells, spans, strict=True))
        )
        return Markup("<tr>{}</tr>").format(Markup("").join(parts))

    return Markup(
        '<div class="scroll" tabindex="0" role="group" aria-label="{}">'
        "<table><thead>{}</thead><tbody>{}</tbody></table></div>"
    ).format(label, render_line(headings, "th"), Markup("").join(render_line(row, "td") for row in rows))


def render_table(table: ResultTable) -> Markup:
    """Render ``table``, with the names in its ``System`` column in their colours."""
    rows = [
        [
            render_system_label(text) if heading == "System" else text
            for heading, text in zip(table.columns, row, strict=True)
        ]
        for row in table.texts()
    ]
    text_columns = next((index for index, spec in enumerate(table.columns.values()) if spec), len(table.columns))
    return render_grid(table.columns, rows, table.title, text_columns)
