"""The server's own limits on uploads, with chunks sent as the browser sends them."""

import base64
import gzip
from weakref import WeakSet

import pytest
from bokeh.document import Document
from panel.io.state import set_curdoc
from panel.models.file_dropper import FileDropper

from explorer.dashboard.tabs.your_data import drop_area


class Client:
    """A drop area in a document of its own."""

    def __init__(self):
        self.document, self.files, self.errors = Document(), [], []
        with set_curdoc(self.document):
            self.area = drop_area.DropArea(
                lambda file, role: self.files.append(file),
                lambda errors: setattr(self, "errors", errors),
                lambda: sum(len(file.data) for file in self.files),
            )
            self.area.server_doc(self.document, location=False)

    def send_chunk(self, name, content, number=1, count=1, mime_type=""):
        encoded = {"type": "bytes", "data": base64.b64encode(gzip.compress(content)).decode()}
        data = {"name": name, "chunk": number, "total_chunks": count, "type": mime_type, "data": encoded}
        values = {"model": self.document.select_one({"type": FileDropper}).ref, "data": encode_map(data)}
        event = {"type": "event", "name": "upload_event", "values": encode_map(values)}
        self.document.apply_json_patch(
            {"events": [{"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": event}]}
        )


def encode_map(values):
    return {"type": "map", "entries": [list(item) for item in values.items()]}


@pytest.fixture(autouse=True)
def lower_limits(monkeypatch):
    monkeypatch.setattr(drop_area, "_drop_areas", WeakSet())
    monkeypatch.setattr(drop_area, "MAX_UPLOAD_BYTES", 100)
    monkeypatch.setattr(drop_area, "MAX_TOTAL_BYTES", 250)


@pytest.mark.parametrize("content", [b"\xef\xbb\xbfa b\r\n\xc3\xa9 c\r\n", b"\xff\xfea\x00\n\x00"])
def test_a_text_file_arrives_byte_for_byte_and_is_stored_once(content):
    client = Client()
    client.send_chunk("directory/a\n.txt", content[:4], 1, 2, "text/plain")
    client.send_chunk("directory/a\n.txt", content[4:], 2, 2, "text/plain")
    assert [(file.name, file.data) for file in client.files] == [("a\ufffd.txt", content)]
    assert client.area.dropper.value == {} and client.area.count_bytes() == len(content)


def test_a_transfer_is_discarded_as_soon_as_it_exceeds_the_file_limit():
    client = Client()
    dropper = client.area.dropper
    client.send_chunk("large.ark", bytes(60), 1, 1000)
    assert client.area.count_bytes() == 60 and client.errors == []
    client.send_chunk("large.ark", bytes(60), 2, 1000)
    assert "large.ark exceeds the upload limit of 100" in client.errors[0]
    assert client.area.dropper is not dropper and client.area.count_bytes() == 0

    client.send_chunk("small.ark", bytes(100))
    assert [file.name for file in client.files] == ["small.ark"]


@pytest.mark.parametrize(("size", "expected"), [(101, "exceeds the upload limit"), (0, "is empty")])
def test_a_single_chunk_is_checked_too(size, expected):
    client = Client()
    client.send_chunk("a.ark", bytes(size))
    assert client.files == [] and f"a.ark {expected}" in client.errors[0]


def test_all_sessions_share_one_limit_that_counts_transfers_in_progress():
    first, second, third = Client(), Client(), Client()
    first.send_chunk("stored", bytes(100))
    second.send_chunk("pending", bytes(100), 1, 2)
    third.send_chunk("late", bytes(51))
    assert third.files == [] and "late exceeds the limit of 250" in third.errors[0]

    second.area.reset()
    third.send_chunk("late", bytes(51))
    assert len(third.files) == 1
