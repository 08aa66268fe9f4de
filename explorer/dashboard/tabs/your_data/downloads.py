"""Download buttons for files that take time to build."""

import asyncio
import io
from collections.abc import Callable

import panel as pn

from explorer.dashboard.components.card import read_assets


def create_download(label: str, file_name: str, encode: Callable[[], bytes]) -> pn.widgets.FileDownload:
    """Return a button that calls ``encode`` off the event loop, and saves its result as ``file_name``.

    The button keeps that result in memory, so replace the button when its inputs change.
    """

    async def build_file() -> io.BytesIO:
        return io.BytesIO(await asyncio.to_thread(encode))

    stylesheets = [read_assets("widgets.css", "your_data.css")]
    return pn.widgets.FileDownload(
        callback=build_file, filename=file_name, label=label, margin=0, stylesheets=stylesheets
    )


def create_button_row() -> pn.Row:
    """Return an empty row for download buttons."""
    return pn.Row(margin=0, sizing_mode="stretch_width", styles={"gap": "0.4rem", "flex-wrap": "wrap"})
