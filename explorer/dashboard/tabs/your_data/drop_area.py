"""The tab's `FileDropper`, with the size limits that Panel checks only in the browser also checked on the server."""

from collections.abc import Callable
from typing import Any
from weakref import WeakSet

import panel as pn
from panel.custom import Child, JSComponent

# Importing the model before a page is served adds FilePond's scripts, which Panel bundles, to that page.
from panel.models.file_dropper import UploadEvent

from explorer.dashboard.components.card import read_assets
from explorer.dashboard.components.markup import format_bytes
from explorer.errors import InputError
from explorer.experiments.report.tables import replace_control_characters
from explorer.files.limits import GIGABYTE, MAX_UPLOAD_BYTES, MEGABYTE
from explorer.files.source import Upload

#: The limit on the files of all sessions together.
MAX_TOTAL_BYTES = GIGABYTE

# A websocket message may have 20 MB.
_CHUNK_BYTES = 2 * MEGABYTE
_MAX_NAME_LENGTH = 255
_MAX_PENDING_COUNT = 100
_drop_areas: "WeakSet[DropArea]" = WeakSet()


class DropArea(JSComponent):
    """Receives the files that are dropped anywhere on the tab, or picked in an element with a ``data-role``.

    Args:
        on_file: called with each file, and the role of the element that it was dropped on or "". It may raise
            `InputError`.
        on_errors: called with the messages about the files of the latest drop that were rejected.
        count_stored_bytes: returns the size of the files that the session has kept.
    """

    dropper = Child()

    _esm = read_assets("drop_area.js")

    def __init__(
        self,
        on_file: Callable[[Upload, str], None],
        on_errors: Callable[[list[str]], None],
        count_stored_bytes: Callable[[], int],
    ) -> None:
        super().__init__(margin=0, sizing_mode="stretch_width")
        self._on_file, self._on_errors, self._count_stored_bytes = on_file, on_errors, count_stored_bytes
        self._errors: list[str] = []
        self._roles: dict[str, str] = {}
        self._pending_bytes: dict[str, int] = {}
        self.reset()
        self.on_msg(lambda event: self.handle_request(event.data))
        if pn.state.curdoc:
            pn.state.curdoc.on_message("bokeh_event", self._count_chunk)
        _drop_areas.add(self)

    def reset(self) -> None:
        """Discard the transfers in progress. Only a new `FileDropper` releases the chunks that one has buffered."""
        self._roles, self._pending_bytes = {}, {}
        dropper = pn.widgets.FileDropper(
            multiple=True,
            previews=[],
            chunk_size=_CHUNK_BYTES,
            max_file_size=f"{MAX_UPLOAD_BYTES // MEGABYTE}MB",
            margin=0,
            sizing_mode="stretch_width",
            stylesheets=[read_assets("your_data.css")],
        )
        dropper.param.watch(self._take_files, "value")
        self.dropper = dropper

    def handle_request(self, request: Any) -> None:
        """Record the role of a file that the browser is about to send."""
        match request:
            case {"name": str(name), "role": str(role)} if len(self._roles) < _MAX_PENDING_COUNT:
                self._roles[_clean_name(name)] = role[:_MAX_NAME_LENGTH]
                self._set_errors([])

    def count_bytes(self) -> int:
        """Return the size of the session's files, including the received part of those in transfer."""
        return self._count_stored_bytes() + sum(self._pending_bytes.values())

    def _count_chunk(self, event: Any) -> None:
        if not isinstance(event, UploadEvent):
            return
        name = event.data["name"]
        size = self._pending_bytes.pop(name, 0) + len(event.data["data"])
        if event.data["chunk"] == event.data["total_chunks"]:
            return
        try:
            if len(self._pending_bytes) >= _MAX_PENDING_COUNT:
                raise InputError(f"At most {_MAX_PENDING_COUNT} files may be in transfer at once.")
            _check_size(_clean_name(name), size)
            self._pending_bytes[name] = size
        except InputError as error:
            self.reset()
            self._set_errors([*self._errors, f"{error} The files after it were not sent."])

    def _take_files(self, event: Any) -> None:
        event.obj.mime_type.clear()
        while event.obj.value:
            path, content = event.obj.value.popitem()
            self._pending_bytes.pop(path, None)
            if event.obj is not self.dropper:
                continue
            # FileDropper decodes a file of a text type if it is valid UTF-8, so this restores its bytes.
            name, content = _clean_name(path), content.encode() if isinstance(content, str) else content
            role = self._roles.pop(name, "")
            try:
                if not content:
                    raise InputError(f"{name} is empty.")
                _check_size(name, len(content))
                self._on_file(Upload(name, content), role)
            except InputError as error:
                self._set_errors([*self._errors, str(error)])

    def _set_errors(self, errors: list[str]) -> None:
        self._errors = errors[:_MAX_PENDING_COUNT]
        self._on_errors(self._errors)


def _clean_name(path: str) -> str:
    """The printable base name of ``path``. A file from a dropped directory has a relative path."""
    return replace_control_characters(path.rpartition("/")[2][:_MAX_NAME_LENGTH])


def _check_size(name: str, size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise InputError(
            f"{name} exceeds the upload limit of {format_bytes(MAX_UPLOAD_BYTES)}; the command line takes larger files."
        )
    if size + sum(area.count_bytes() for area in _drop_areas) > MAX_TOTAL_BYTES:
        raise InputError(
            f"{name} exceeds the limit of {format_bytes(MAX_TOTAL_BYTES)} on the uploads of all sessions together. "
            "Remove a file, or use the command line."
        )
