"""Score files of one or more systems: their report, and one system's histograms and calibration."""

import shlex
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from markupsafe import Markup

from explorer.dashboard.components import markup
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import Page
from explorer.dashboard.tabs.your_data.code import format_call, format_flags, replace_uploads
from explorer.dashboard.tabs.your_data.report_cards import ReportCards, ReportResult
from explorer.dashboard.tabs.your_data.section import CONDITIONS_FIELD, KEY_PATTERN, Section, render_layouts
from explorer.dashboard.tabs.your_data.state import Slot, UploadState
from explorer.dashboard.tabs.your_data.system_cards import SystemCards
from explorer.dashboard.tabs.your_data.tables import render_first_trials
from explorer.errors import InputError, collect_input_warnings
from explorer.evaluation import Evaluation
from explorer.experiments import Experiment
from explorer.experiments.example_files import make_example_scores
from explorer.experiments.report import Report
from explorer.experiments.report.reading import read_report
from explorer.experiments.score_report import evaluated
from explorer.files.join import speakers_of
from explorer.files.limits import UPLOAD_LIMITS
from explorer.files.source import Upload, read_chunks
from explorer.files.trials import read_scores, read_trials

_MAX_SYSTEM_COUNT = 8
_SAMPLE_BYTES = 1 << 16
_LAYOUTS = (
    ("Kaldi, with a key", "enrol test score"),
    ("VoxSRC, with a key", "score enrol test"),
    ("WeSpeaker", "enrol test score label"),
    ("SpeechBrain", "enrol test label score"),
    ("A key", "enrol test target, or 1 enrol test"),
    ("Any other order", "a header; or in Columns: label,-,enrol,test,score"),
)
_RATE_INPUT = Markup(
    "<label>Allow false accepts of "
    '<input type="number" name="rate" min="0" max="100" step="any" value="{:g}"> %</label>'
)


class ScoresSection(Section):
    """The figures of ``eval`` and ``calibrate``."""

    title = "Score files"
    question = "Which is better, and where?"
    limits = f"{UPLOAD_LIMITS.rows:,} trials"
    slots = (
        Slot("scores", "Scores", "a file per system; the first is the baseline", "score", _MAX_SYSTEM_COUNT, True),
        Slot("key", "Key", "unless the scores have labels", KEY_PATTERN),
        Slot("utt2spk", "Speakers", "optional: utt2spk", "utt2spk"),
        Slot("spk2gender", "Genders", "optional: spk2gender", "spk2gender"),
        Slot("utt2dur", "Durations", "optional: utt2dur", "utt2dur", capacity=2),
    )
    fields = {  # noqa: RUF012
        "by": CONDITIONS_FIELD,
        "columns": ("Columns", "automatic"),
        "key_columns": ("Key's columns", "automatic"),
    }
    example_texts = {"by": "gender"}  # noqa: RUF012

    def __init__(self, page: Page, report_cards: ReportCards) -> None:
        self._report_cards, self._system_cards = report_cards, SystemCards(page)
        super().__init__(
            page,
            report_cards.main_card,
            [*report_cards.result_cards, *self._system_cards.cards],
            [*report_cards.plots.values(), self._system_cards.plot],
            [report_cards.downloads, self._system_cards.downloads],
        )
        self._rate, self._rate_error = 0.01, ""
        report_cards.table_cards["thresholds"].on_input = self._set_rate

    def make_example(self) -> dict[str, tuple[Upload, ...]]:
        files = make_example_scores()
        return {"scores": (files["scores"], files["plda_scores"]), "key": (files["key"],)}

    def guess_role(self, file: Upload) -> str | None:
        return super().guess_role(file) or ("key" if _is_key(file) else None)

    def generate_steps(self, state: UploadState, experiment: Experiment) -> Steps:
        if "scores" not in state.files:
            instructions = markup.render_finding(
                "Drop one or more score files, with a key if they have no labels.",
                "Higher scores mean the same speaker. The files are matched by ids, not by row.",
            )
            yield lambda: self.show_instructions(instructions + render_layouts(("From", "Lines"), _LAYOUTS))
            return
        outcome = state.get_or_compute("report", lambda: _read_report(state))
        if outcome.value is None:
            yield lambda: self.show_error(outcome)
            return
        report, baseline = outcome.value
        cost, rate, notes = experiment.settings.cost, self._rate, list(filter(None, [self._rate_error]))
        rates = [rate] if baseline.can_measure_false_accept_rate(rate) else []
        if not rates:
            notes.append(f"{baseline.nontargets:,} non-targets are too few to measure a rate of {100 * rate:g} %.")
        create = partial(_create_result, state, report, outcome.warnings, cost, rates)
        result = state.get_latest((cost, *rates), create)
        controls = _RATE_INPUT.format(100 * rate) + markup.render_notes(notes)
        yield from self._report_cards.generate_steps(self, state, result, controls)
        if result.outcome and result.outcome.value:
            yield from self._system_cards.generate_steps(state, result)

    def _set_rate(self, _: str, percent: str) -> None:
        try:
            rate = float(percent) / 100
        except ValueError:
            rate = -1
        if 0 <= rate <= 1:
            self._rate, self._rate_error = rate, ""
        else:
            self._rate_error = f"The false-accept rate must be between 0 and 100 %; got {percent[:20]!r}."
        self.page.change()


def _is_key(file: Upload) -> bool:
    """Whether the first lines of ``file`` have ids and labels, but no scores other than those labels."""
    with collect_input_warnings():
        try:
            with closing(read_chunks(file, _SAMPLE_BYTES)) as chunks:
                sample = Upload(file.name, next(chunks, b"").rpartition(b"\n")[0])
            if read_trials(sample).is_target is None:
                return False
        except InputError:
            return False
        try:
            return set(read_scores(sample).values().tolist()) <= {-1, 0, 1}
        except InputError:
            return True


def _get_options(state: UploadState) -> dict[str, Any]:
    """The keyword arguments of `read_report`, which are also flags of ``eval``."""
    lists = {"by": state.get_condition_columns(), "utt2dur": list(state.files.get("utt2dur", ()))}
    options = state.get_arguments("key", "utt2spk", "spk2gender", "columns", "key_columns")
    return options | {name: values for name, values in lists.items() if values}


def _read_report(state: UploadState) -> tuple[Report, Evaluation]:
    """The report, and the compact evaluation of its first system."""
    report = read_report(list(state.files["scores"]), **_get_options(state))
    # Requesting intervals from the reader would reject a file without ids.
    if report.speakers is None and report.trials.enrol is not None and report.trials.test is not None:
        report = replace(report, speakers=speakers_of(report.trials))
    return report, evaluated(replace(report.trials, name=next(iter(report.scores)))).compact()


def _create_result(
    state: UploadState, report: Report, warnings: list[str], cost: str, rates: list[float]
) -> ReportResult:
    files, options = list(state.files["scores"]), _get_options(state)
    if report.speakers is None:
        warnings = [*warnings, "There are no intervals: they resample speakers, and these trials have no ids."]
    else:
        options["intervals"] = True
    flags = format_flags(options | {"cost": cost, "false_accept": rates, "report": "report.html"})
    command = shlex.join(["plda-explorer", "eval", *replace_uploads(files), *flags])
    operating_points: dict[str, Any] = {"costs": [cost], "false_accept_rates": rates or None}
    call = format_call("read_report", files, **options, **operating_points)
    return ReportResult(
        replace(report, command=command, **operating_points),
        f"from explorer.experiments.report.reading import read_report\n\nreport = {call}",
        warnings,
        markup.render_finding(files[0].name, "was read like this:") + render_first_trials(report.trials),
        is_example=state.is_example,
    )
