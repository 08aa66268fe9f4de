"""Plots as PNG, SVG and PDF files, drawn by HoloViews' Matplotlib back end: no browser or network is needed."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.errors import InputError
from explorer.files.atomic import atomic_write
from explorer.plots.definition import Definition

FILE_FORMATS = ("png", "svg", "pdf")

# Text in an SVG stays selectable, in any script, and a name with dollar signs is not parsed as mathematics.
_MATPLOTLIB_SETTINGS: Any = {"svg.fonttype": "none", "text.parse_math": False, "text.usetex": False}


def get_file_format(path: str | os.PathLike[str], formats: Sequence[str] = FILE_FORMATS) -> str:
    """Return the suffix of ``path`` in lower case, without its dot.

    Raises:
        InputError: it is not one of ``formats``.
    """
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in formats:
        raise InputError(f"A plot's path must end in one of .{', .'.join(formats)}; got {path}.")
    return suffix


def export_plot(plot: Any, file_format: str, title: str = "") -> bytes:
    """Render a plot as a file. It is thread-safe.

    Args:
        plot: a live `Plot`, a `Definition`, or any HoloViews object.
        file_format: one of `FILE_FORMATS`.
        title: replaces the plot's title, unless empty.

    Returns:
        The file's content.

    Raises:
        InputError: ``file_format`` is not supported.
    """
    import holoviews as hv
    import matplotlib
    from matplotlib.figure import Figure

    from explorer.plots.elements import RENDER_LOCK, build_overlay, load_backends

    if file_format not in FILE_FORMATS:
        raise InputError(f"file_format must be one of {', '.join(FILE_FORMATS)}; got {file_format!r}.")
    source = plot.get_definition() if hasattr(plot, "get_definition") else plot
    buffer = io.BytesIO()
    with RENDER_LOCK, matplotlib.rc_context(_MATPLOTLIB_SETTINGS):
        load_backends("matplotlib")
        if isinstance(source, Definition):
            source = build_overlay(replace(source, title=title or source.title), ["matplotlib"])
        elif title:
            source = source.opts(title=title, backend="matplotlib", clone=True)
        # A figure of our own keeps pyplot, which may open a window, out of a server's threads. Layouts need pyplot.
        canvas: dict[str, Any] = {}
        if isinstance(source, hv.Element | hv.Overlay | hv.NdOverlay):
            canvas["fig"] = Figure(figsize=(7, 7))
            canvas["axis"] = canvas["fig"].add_subplot()
        figure = hv.renderer("matplotlib").get_plot(source, **canvas).state
        figure.savefig(buffer, format=file_format, dpi=150, bbox_inches="tight", facecolor="white")
    return buffer.getvalue()


def save_plot(plot: Any, path: str | os.PathLike[str], title: str = "") -> None:
    """Write ``plot`` atomically to ``path``, which ends in .png, .svg or .pdf, with an optional ``title``."""
    content = export_plot(plot, get_file_format(path), title)
    with atomic_write(path) as file:
        file.write(content)
