"""The calibration and the histograms of one score file."""

import shlex
from dataclasses import replace
from functools import partial

from markupsafe import Markup

from explorer.compute.progress import report_progress
from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card, Code
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import Page
from explorer.dashboard.tabs.compare import build_histogram_table
from explorer.dashboard.tabs.your_data.code import format_call, format_flags, replace_uploads
from explorer.dashboard.tabs.your_data.downloads import create_button_row
from explorer.dashboard.tabs.your_data.report_cards import ReportResult
from explorer.dashboard.tabs.your_data.state import Outcome, UploadState
from explorer.dashboard.tabs.your_data.tables import encode_calibrated_scores
from explorer.evaluation import COSTS, Evaluation
from explorer.experiments.result_table import ResultTable
from explorer.experiments.score_report import calibrated
from explorer.files.source import Upload
from explorer.files.trials import TrialList
from explorer.models.calibration import Calibration
from explorer.plots.histogram import ThresholdPlot

# A spreadsheet opens no more rows, and a download is one websocket message.
_MAX_UNCOMPRESSED_ROW_COUNT = 1_000_000
_SYSTEM_BUTTON = Markup('<button type="button" name="system" value="{0}" aria-pressed="{1}">{0}</button>')


class SystemCards:
    """Two cards for the score file that the user selects, by default the first.

    Attributes:
        cards: Calibration and Scores.
        plot: the histograms.
        downloads: holds the button that saves the calibrated scores.
    """

    def __init__(self, page: Page) -> None:
        self._page, self._selected_name = page, ""
        self.plot, self.downloads = ThresholdPlot(), create_button_row()
        self._calibration_card, self._histogram_card = Card("Calibration", self.downloads), Card("Scores", self.plot)
        self.cards = [self._calibration_card, self._histogram_card]
        self._calibration_card.on_input = self._select_system

    def generate_steps(self, state: UploadState, result: ReportResult) -> Steps:
        """Show the selected score file of ``state``, whose computed report is in ``result``."""
        files, report = state.files["scores"], result.report
        file = next((each for each in files if each.name == self._selected_name), files[0])
        yield lambda: self._draw_histograms(result, file)
        report_progress(f"Calibrating {file.name}", 0, None)
        trials = replace(report.trials, scores=report.get_scores(file.name))
        outcome = state.get_or_compute(("calibration", file.name), lambda: calibrated(trials))
        yield lambda: self._draw_calibration(state, result, file, trials, outcome)

    def _select_system(self, _: str, name: str) -> None:
        self._selected_name = name
        self.downloads.clear()
        self._page.change()

    def _draw_histograms(self, result: ReportResult, file: Upload) -> None:
        report = result.report
        evaluation, rates = report.evaluations[file.name], report.false_accept_rates
        point = evaluation.at_false_accept_rate(rates[0]) if rates else evaluation.at_least_cost(report.cost)
        self.plot.update_result(evaluation, report.cost).mark(point.threshold)
        result.show_card(
            self._histogram_card,
            f"The scores of {file.name}. The line is the threshold for "
            f"{'your false-accept rate' if rates else 'the minimum cost'}. The sidebar sets the cost, "
            f"{report.cost.name}.",
            table=partial(build_histogram_table, evaluation, file.name),
            code=(None, f"{result.python}\nprint(report.evaluations[{replace_uploads(file)!r}].histograms())"),
        )

    def _draw_calibration(
        self,
        state: UploadState,
        result: ReportResult,
        file: Upload,
        trials: TrialList,
        outcome: Outcome[tuple[Calibration, Evaluation]],
    ) -> None:
        report = result.report
        buttons = [_SYSTEM_BUTTON.format(name, str(name == file.name).lower()) for name in report.scores]
        selector = markup.render_row(buttons) if len(buttons) > 1 else Markup("")
        if outcome.value is None:
            self.downloads.clear()
            result.show_card(self._calibration_card, "", selector + markup.render_notes([outcome.error_message]))
            return
        (calibration, after), before = outcome.value, report.evaluations[file.name]
        rows = [("Cllr (bits)", before.cllr, after.cllr, before.min_cllr)]
        rows += [
            (f"DCF, {cost}", before.actual_dcf(cost), after.actual_dcf(cost), before.min_dcf(cost)) for cost in COSTS
        ]
        columns = {"Measure": ""} | dict.fromkeys(("As given", "Calibrated", "Minimum"), ".3f")
        terms = [("Slope", None, calibration.slope, None), ("Offset", None, calibration.offset, None)]
        formula = f"{calibration.slope:.6g} × score {'+−'[calibration.offset < 0]} {abs(calibration.offset):.6g}"
        threshold = markup.format_signed(report.cost.bayes_threshold, ".3f")
        compress = len(trials) > _MAX_UNCOMPRESSED_ROW_COUNT
        file_name = f"calibrated-scores.csv{'.gz' * compress}"
        encode = partial(encode_calibrated_scores, trials, calibration, compress)
        self.downloads.objects = [result.create_download("Save the calibrated scores", file_name, encode)]
        result.show_card(
            self._calibration_card,
            f"A logistic fit to these same trials of {file.name}, so it is optimistic: check it on other speakers.",
            selector
            + markup.render_figures(
                {"Log-likelihood ratio": formula, f"For {report.cost.name}, accept ratios from": threshold}
            )
            + markup.render_table(ResultTable("Calibration", "", columns, rows))
            + markup.render_notes(outcome.warnings),
            table=ResultTable("Calibration", "", {"System": ""} | columns, [(file.name, *row) for row in terms + rows]),
            code=_build_calibration_code(state, file),
        )


def _build_calibration_code(state: UploadState, file: Upload) -> Code:
    options, first = state.get_arguments("key", "columns", "key_columns"), state.files["scores"][0]
    if "key" not in options and file is not first:
        options |= {"key": first, **({"key_columns": options["columns"]} if "columns" in options else {})}
    flags = format_flags(options | {"save": "calibration.npz"})
    return shlex.join(["plda-explorer", "calibrate", replace_uploads(file), *flags]), (
        "from explorer.experiments.score_report import calibrated, evaluated\n"
        "from explorer.files.join import read_labelled_scores\n\n"
        f"trials = {format_call('read_labelled_scores', file, **options)}\n"
        "calibration, after = calibrated(trials)\n"
        'print(calibration, evaluated(trials).summary(), after.summary(), sep="\\n")'
    )
