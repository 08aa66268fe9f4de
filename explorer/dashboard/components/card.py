"""The building block of a tab."""

import asyncio
import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import panel as pn
import param
from markupsafe import Markup
from panel.custom import Child, JSComponent
from panel.viewable import Viewable

from explorer.dashboard.components.markup import render_text
from explorer.dashboard.view import PAGE_SETTINGS, UploadedDataset
from explorer.datasets.simulator import SimulatedDataset
from explorer.experiments import Experiment
from explorer.experiments.example_files import EXAMPLE_PREFIX
from explorer.experiments.result_table import ResultTable
from explorer.files.delimited.spreadsheet import encode_csv
from explorer.plots.base import Plot
from explorer.plots.export import export_plot

ASSETS = Path(__file__).parents[1] / "assets"

#: The shell command, if there is one, and the Python lines that print a card's numbers.
Code = tuple[str | None, str]


def read_assets(*names: str) -> str:
    """Return the concatenated text of the files ``names`` in ``assets/``."""
    return "\n".join((ASSETS / name).read_text(encoding="utf-8") for name in names)


@dataclass(frozen=True)
class Exports:
    """What a card's buttons give. It is replaced together with the card's text, so both belong to one result."""

    title: str = ""
    table: ResultTable | Callable[[], ResultTable] | None = None
    code: Code | None = None
    experiment: Experiment | None = None

    @property
    def file_stem(self) -> str:
        """The words of `title`, joined by hyphens."""
        return "-".join(re.findall(r"\w+", self.title.lower()))

    def encode_table(self) -> bytes:
        """Return `table` as a CSV file. With an `experiment`, each row names the data, and the first the settings."""
        table = self.table() if callable(self.table) else self.table
        assert table is not None
        if self.experiment is None:
            return encode_csv(list(table.columns), table.rows)
        label, settings = self.experiment.dataset.label, _format_settings(self.experiment)
        rows = [(*row, label, None if index else settings) for index, row in enumerate(table.rows)]
        return encode_csv([*table.columns, "Data", "Settings"], rows)


class Card(JSComponent):
    """A heading with downloads, then a plot or any Panel object, then HTML, then a caption.

    New HTML is patched into the old, so focus and drags survive, which they do not in an HTML pane. In it, a
    `markup.render_button` or an input with ``data-setting="name"`` changes the view, and an input or a button with a
    ``name`` calls `on_input`.

    Args:
        heading: a few words.
        content: a `Plot`, which gains PNG and SVG downloads, or a Panel object.
        span: how many of the page's twelve columns it takes.
        tall: give the plot more of the window's height.

    Attributes:
        exports: what the buttons give for the result that is shown.
        on_input: called with the name and the value of an input that has changed.
        get_job_number: returns the number of the session's newest job.
    """

    heading = param.String()
    content = Child()
    parts = param.Dict(default={})
    reply = param.Dict(default={})

    _esm = read_assets("card.js")
    _stylesheets = [read_assets("shared.css", "card.css")]  # noqa: RUF012

    def __init__(self, heading: str, content: Plot | Viewable | None = None, span: int = 6, tall: bool = False) -> None:
        classes = [f"span-{span}", *["tall"] * tall]
        self._plot = content if isinstance(content, Plot) else None
        if isinstance(content, Plot):
            content.figure.update(sizing_mode="stretch_both", width=None, height=None, max_width=None)
            content, classes = content.pane, [*classes, "plot"]
        super().__init__(heading=heading, content=content, css_classes=classes, margin=0)
        self.exports = Exports()
        self.on_input: Callable[[str, str], None] = lambda name, value: None
        self.get_job_number: Callable[[], int] = lambda: 0
        self.on_msg(lambda event: self.handle_request(event.data))

    def show(  # type: ignore[override]
        self,
        caption: str = "",
        body: str = "",
        *,
        heading: str | None = None,
        table: ResultTable | Callable[[], ResultTable] | None = None,
        code: Code | None = None,
        experiment: Experiment | None = None,
        partial: bool = False,
        empty: bool = False,
    ) -> None:
        """Replace the text and the exports, and mark the card as up to date. Until then a slow change dims it.

        Args:
            caption, body: escaped unless they are `Markup`.
            heading: by default the card's own.
            table: what the CSV button saves, or a function that returns it.
            code: what the Code button shows.
            experiment: the source of the figures, which the heading, the file names and the CSV then identify.
            partial: the figures are provisional or incomplete. The heading says so, and nothing can be downloaded.
            empty: hide the content; ``body`` says why there is none.
        """
        heading, tag = heading or self.heading, _get_data_tag(experiment)
        self.exports = Exports(f"{heading} ({tag})" if tag else heading, table, code, experiment)
        offered = {"PNG": self._plot and not empty, "SVG": self._plot and not empty, "CSV": table, "Code": code}
        self.param.update(
            reply={},
            parts={
                "heading": str(render_text(heading + " (provisional)" * partial)),
                "tag": tag,
                "body": str(body if isinstance(body, Markup) else render_text(body)),
                "caption": str(render_text(caption)),
                "tools": [tool for tool, is_offered in offered.items() if is_offered and not partial],
                "empty": empty,
                "partial": partial,
                "job": self.get_job_number(),
            },
        )

    def show_unavailable(self, reason: str) -> None:
        """Remove the figures and the exports, and show the ``reason``."""
        self.show(body=Markup('<p class="unavailable">{}</p>').format(render_text(reason)), empty=True)

    @property
    def is_complete(self) -> bool:
        """Whether it shows the final result of the newest job."""
        return self.parts.get("job") == self.get_job_number() and not self.parts["partial"]

    def handle_request(self, request: Any) -> None:
        """Answer a button or an input in the browser. The ``number`` of a request makes each reply a change."""
        match request:
            case {"tool": str(tool), "number": int(number)} if tool in self.parts.get("tools", ()):
                self._export(tool, number)
            case {"input": str(name), "value": str(value)}:
                self.on_input(name, value)

    def _export(self, tool: str, number: int) -> None:
        exports, file_format = self.exports, tool.lower()

        def send_file(content: bytes) -> None:
            name = f"{exports.file_stem}.{file_format}"
            self.reply = {"number": number, "name": name, "content": base64.b64encode(content).decode()}

        if tool == "Code" and exports.code:
            self.reply = {"number": number, "command": exports.code[0], "python": exports.code[1]}
        elif tool == "CSV":
            send_file(exports.encode_table())
        elif self._plot:
            # Rendering takes long enough to stall every session, so a copy of the plot is rendered on a thread.
            definition = self._plot.get_definition()

            async def send_image() -> None:
                send_file(await asyncio.to_thread(export_plot, definition, file_format, exports.title))

            pn.state.execute(send_image)


def _get_data_tag(experiment: Experiment | None) -> str:
    if experiment is None:
        return ""
    dataset = experiment.dataset
    if isinstance(dataset, SimulatedDataset) or dataset.label.startswith(EXAMPLE_PREFIX):
        return "simulated"
    return "yours" if isinstance(dataset, UploadedDataset) else "neural" * (experiment.settings.data == "neural")


def _format_settings(experiment: Experiment) -> str:
    """Every setting that applies to the data, as ``name=value``. Defaults are included: they can change."""
    dataset, settings = experiment.dataset, experiment.settings
    applies = {
        "Data": not isinstance(dataset, UploadedDataset),
        "Simulator": isinstance(dataset, SimulatedDataset),
        "Duration": dataset.has_durations,
        "Condition": len(dataset.conditions) > 1,
    }
    listed = [setting for setting in PAGE_SETTINGS.values() if applies.get(str(setting.group), True)]
    return " ".join(f"{setting.name}={setting.format(getattr(settings, setting.name))}" for setting in listed)
