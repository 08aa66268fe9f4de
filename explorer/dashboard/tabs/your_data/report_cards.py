"""The cards of a `Report`, which the sections for score files and for a protocol share."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import panel as pn
from markupsafe import Markup

from explorer.compute.progress import report_progress
from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card, Code
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.compare import build_det_table
from explorer.dashboard.tabs.your_data import tables
from explorer.dashboard.tabs.your_data.downloads import create_button_row, create_download
from explorer.dashboard.tabs.your_data.section import Section
from explorer.dashboard.tabs.your_data.state import Outcome, UploadState
from explorer.evaluation import Evaluation, evaluate
from explorer.experiments import Experiment
from explorer.experiments.example_files import EXAMPLE_PREFIX
from explorer.experiments.report import Report
from explorer.experiments.result_table import ResultTable
from explorer.plots import Plot
from explorer.plots.calibration import define_bayes_error, define_cross_entropy, define_tippett
from explorer.plots.definition import Definition
from explorer.plots.det import define_det
from explorer.plots.report import render_report

# Name → heading, the function that defines the plot, and caption.
_PLOTS: dict[str, tuple[str, Callable[..., Definition], str]] = {
    "det": ("DET curves", define_det, "Lower left is better. ● equal error, ◆ minimum cost ({cost})."),
    "tippett": (
        "Tippett plot",
        define_tippett,
        "Thick: targets. Thin: non-targets. Targets below 0 and non-targets above it are misleading evidence.",
    ),
    "bayes_error": (
        "Bayes error",
        define_bayes_error,
        "Thick: the scores as log-likelihood ratios. Thin: after the best calibration. Above the dotted line they do "
        "worse than the prior alone.",
    ),
    "cross_entropy": (
        "Cross-entropy",
        define_cross_entropy,
        "Thick: the scores as log-likelihood ratios; Cllr at a prior of 0.5. Thin: after the best calibration.",
    ),
}
_LEGENDS = {"det": "top_right", "tippett": "bottom_left", "bayes_error": "bottom_left", "cross_entropy": "top_left"}
_TABLE_HEADINGS = {
    "conditions": "Conditions",
    "differences": "Paired differences",
    "spoof": "Spoof trials",
    "thresholds": "Thresholds",
    "costs": "Costs",
    "worst_trials": "Worst trials",
}


@dataclass
class ReportResult:
    """A report, and the code that reproduces it.

    Attributes:
        report: its ``command`` reproduces it. Its summaries are computed on first use.
        python: lines that define ``report``.
        warnings: from reading its files.
        details: shown below the main table.
        experiment: the source of its scores, unless they are from files.
        is_example: whether the files are the simulated examples.
        outcome: of computing its summaries; None until then.
    """

    report: Report
    python: str
    warnings: list[str]
    details: Markup = field(default_factory=Markup)
    experiment: Experiment | None = None
    is_example: bool = False
    outcome: Outcome[Any] | None = None

    def show_card(self, card: Card, caption: str, body: str = "", **options: Any) -> None:
        """Make ``card`` visible and call its `Card.show`, with a heading that marks simulated data."""
        heading = card.heading + " (simulated)" * (self.is_example and self.experiment is None)
        card.visible = True
        card.show(caption, body, heading=heading, experiment=self.experiment, **options)

    def create_download(self, label: str, file_name: str, encode: Callable[[], bytes]) -> pn.widgets.FileDownload:
        """Return `downloads.create_download`, with a file name that marks simulated data."""
        return create_download(label, EXAMPLE_PREFIX * self.is_example + file_name, encode)

    def build_table_code(self, name: str) -> Code:
        """Return the code that gives the table ``name``."""
        return self.report.command, f'{self.python}\nprint(report.get_table("{name}").markdown())'

    def build_plot_code(self, name: str) -> Code:
        """Return the code that saves the plot ``name``."""
        plot = f"plot_{name}(report.evaluations{', report.cost' * (name == 'det')})"
        python = f'from explorer.plots import plot_{name}, save_plot\n{self.python}\nsave_plot({plot}, "{name}.png")'
        return self.report.command, python


class ReportCards:
    """Tables, plots and downloads.

    Attributes:
        main_card: each system's error rates, and the downloads.
        plot_cards, table_cards: by the name of their plot or table.
        plots: by name.
        downloads: the buttons of `main_card`.
    """

    def __init__(self) -> None:
        self.downloads = create_button_row()
        self.main_card = Card("Error rates", self.downloads, span=8)
        placeholder = {"": evaluate([0.0, 1.0], [False, True])}
        self.plots = {name: Plot(_define_plot(name, placeholder)) for name in _PLOTS}
        self.plot_cards = {name: Card(_PLOTS[name][0], plot, tall=True) for name, plot in self.plots.items()}
        self.table_cards = {name: Card(heading, span=12) for name, heading in _TABLE_HEADINGS.items()}

    @property
    def result_cards(self) -> list[Card]:
        """Every card but `main_card`, in reading order."""
        table_cards = list(self.table_cards.values())
        return [*table_cards[:2], *self.plot_cards.values(), *table_cards[2:]]

    def generate_steps(
        self, section: Section, state: UploadState, result: ReportResult, threshold_controls: str = ""
    ) -> Steps:
        """Show ``result``: first the pooled figures, then the conditions and intervals.

        Args:
            section: shows an error.
            state: the files of the report.
            result: its ``outcome`` is set.
            threshold_controls: markup for the top of the Thresholds card.
        """
        report = result.report
        if result.outcome is None:
            report_progress("Sorting the scores", 0, None)
            pooled = replace(report, speakers=None, conditions={})
            if not (outcome := state.try_compute(lambda: pooled.summaries)).value:
                yield lambda: section.show_error(outcome)
                return
            yield partial(self._draw_provisional, result, pooled.get_table("systems"))
            yield from self._generate_plot_steps(result, pooled)
            yield partial(self._draw_table, result, "thresholds", pooled.get_table("thresholds"), threshold_controls)
            report_progress("Resampling speakers", 0, None)
            result.outcome = state.try_compute(lambda: report.summaries)
        elif result.outcome.value:
            yield from self._generate_plot_steps(result, report)
        if not result.outcome.value:
            yield partial(section.show_error, result.outcome)
            return
        for name in self.table_cards:
            controls = threshold_controls if name == "thresholds" else ""
            yield partial(self._draw_table, result, name, report.get_table(name), controls)
        yield partial(self._draw_main_card, result, report.get_table("systems"))

    def _generate_plot_steps(self, result: ReportResult, report: Report) -> Steps:
        for name in self.plots:
            options = {"cost": report.cost} if name == "det" else {}
            yield partial(self._draw_plot, result, report, name, _define_plot(name, report.evaluations, **options))

    def _draw_plot(self, result: ReportResult, report: Report, name: str, definition: Definition) -> None:
        self.plots[name].show(definition)
        result.show_card(
            self.plot_cards[name],
            _PLOTS[name][2].format(cost=report.cost.name),
            table=partial(build_det_table, report.evaluations)
            if name == "det"
            else partial(tables.build_curve_table, name, report.evaluations),
            code=result.build_plot_code(name),
        )

    def _draw_table(self, result: ReportResult, name: str, table: ResultTable, controls: str) -> None:
        if not table.rows:
            self.table_cards[name].visible = False
            return
        result.show_card(
            self.table_cards[name],
            table.note,
            controls + tables.render_report_table(table, result.report),
            table=tables.convert_to_percent(table),
            code=result.build_table_code(name),
        )

    def _draw_provisional(self, result: ReportResult, table: ResultTable) -> None:
        self.downloads.clear()
        body = markup.render_notes(result.warnings) + tables.render_report_table(table, result.report)
        result.show_card(self.main_card, table.note, body + result.details, partial=True)

    def _draw_main_card(self, result: ReportResult, table: ResultTable) -> None:
        assert result.outcome is not None
        report = result.report
        self.downloads.objects = [
            result.create_download("Save the report as HTML", "report.html", lambda: render_report(report).encode()),
            result.create_download(
                "Save every figure as JSON",
                "results.json",
                lambda: json.dumps(report.to_dict(), indent=2).encode(),
            ),
        ]
        notes = markup.render_notes(dict.fromkeys([*result.warnings, *result.outcome.warnings]))
        result.show_card(
            self.main_card,
            table.note,
            notes + tables.render_report_table(table, report) + result.details,
            table=tables.convert_to_percent(table),
            code=result.build_table_code("systems"),
        )


def _define_plot(name: str, evaluations: dict[str, Evaluation], **options: Any) -> Definition:
    labels = tables.abbreviate_names(evaluations)
    return _PLOTS[name][1]({labels[key]: each for key, each in evaluations.items()}, legend=_LEGENDS[name], **options)
