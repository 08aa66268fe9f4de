"""The card that lists the open section's files, with its text fields and buttons."""

import io
import zipfile
from collections.abc import Callable
from functools import partial

import panel as pn
from markupsafe import Markup

from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card, read_assets
from explorer.dashboard.tabs.your_data.downloads import create_download
from explorer.dashboard.tabs.your_data.section import Section, render_errors
from explorer.dashboard.tabs.your_data.state import Slot
from explorer.files.limits import MAX_UPLOAD_BYTES
from explorer.files.source import Upload

_MAX_TEXT_LENGTH = 255
_SLOT = Markup(
    '<div class="slot{}" data-role="{}"><label><input type="file" multiple><b>{}</b> <small>{}</small></label>{}</div>'
)
_FILE = Markup(
    '<div class="file"><span>{name}, {size}</span>'
    '<button type="button" name="remove" value="{role}/{name}" aria-label="Remove {name}">✕</button></div>'
)
_EXAMPLE_BUTTON = Markup('<button type="button" name="example">Try simulated files</button>')
_FORGET_BUTTON = Markup('<button type="button" name="forget">Forget all</button>')


class FilesCard:
    """Its buttons call ``card.on_input`` with ``remove`` and ``ROLE/NAME``, with ``example`` or with ``forget``.

    Args:
        on_text: called with the name and the text of a field that the user has changed.

    Attributes:
        card: the card.
        fields: the open section's text fields, by name.
    """

    def __init__(self, on_text: Callable[[str, str], None]) -> None:
        self._on_text = on_text
        self._widgets = pn.Column(margin=0, sizing_mode="stretch_width", styles={"gap": "0.35rem"})
        self.card = Card("Files", self._widgets, span=4)
        self.fields: dict[str, pn.widgets.TextInput] = {}
        self._section: Section | None = None

    def show(self, section: Section, errors: list[str]) -> None:
        """List the files of ``section``, below the ``errors`` about files that were rejected."""
        state = section.state
        if section is not self._section:
            self._section = section
            self.fields = {name: self._create_field(name, *texts) for name, texts in section.fields.items()}
            self._widgets.objects = list(self.fields.values())
            if section.has_example:
                encode = partial(_encode_example, section)
                self._widgets.append(create_download("Save the simulated files", "simulated-files.zip", encode))
        for name, field in self.fields.items():
            field.value = state.texts.get(name, "")
        rows = Markup("").join(_render_slot(slot, state.files.get(slot.role, ())) for slot in section.slots)
        button = _FORGET_BUTTON if state.files or state.texts else _EXAMPLE_BUTTON * section.has_example
        self.card.show(
            f"Click a row, or drop a file on it, to choose its role. Up to {markup.format_bytes(MAX_UPLOAD_BYTES)} a "
            f"file, and {section.limits}.",
            markup.render_row([button]) + Markup("<div>{}</div>").format(render_errors(errors)) + rows,
        )

    def _create_field(self, name: str, label: str, placeholder: str) -> pn.widgets.TextInput:
        field = pn.widgets.TextInput(
            label=label,
            placeholder=placeholder,
            max_length=_MAX_TEXT_LENGTH,
            margin=0,
            sizing_mode="stretch_width",
            css_classes=["field"],
            stylesheets=[read_assets("widgets.css", "your_data.css")],
        )
        field.param.watch(lambda event: self._on_text(name, event.new[:_MAX_TEXT_LENGTH].strip()), "value")
        return field


def _render_slot(slot: Slot, files: tuple[Upload, ...]) -> Markup:
    listed = (_FILE.format(role=slot.role, name=file.name, size=markup.format_bytes(len(file.data))) for file in files)
    hint = slot.hint if len(files) < slot.capacity else ""
    return _SLOT.format(" filled" * bool(files), slot.role, slot.label, hint, Markup("").join(listed))


def _encode_example(section: Section) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for files in section.make_example().values():
            for file in files:
                archive.writestr(file.name, file.data)
    return content.getvalue()
