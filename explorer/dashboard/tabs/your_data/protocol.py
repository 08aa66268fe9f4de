"""A fixed protocol: the sidebar's systems are trained on its training set, and scored on its trials."""

from dataclasses import replace
from functools import partial

from markupsafe import Markup

from explorer.compute.progress import report_progress, track
from explorer.dashboard.components import markup
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import NO_USABLE_SYSTEM, DatasetCode, Page, build_code
from explorer.dashboard.tabs.your_data.code import format_call, format_flags
from explorer.dashboard.tabs.your_data.dataset_section import (
    DURATIONS_SLOT,
    RECORDINGS_SLOT,
    SPEAKERS_SLOT,
    DatasetSection,
    DatasetSelection,
    LoadedDataset,
    get_label_files,
    render_dataset_status,
)
from explorer.dashboard.tabs.your_data.report_cards import ReportCards, ReportResult
from explorer.dashboard.tabs.your_data.section import CONDITIONS_FIELD, KEY_PATTERN, render_layouts
from explorer.dashboard.tabs.your_data.state import Slot, UploadState
from explorer.errors import InputError
from explorer.experiments import Experiment
from explorer.experiments.example_files import make_example_protocol
from explorer.experiments.protocol import ProtocolDataset, build_report, open_protocol
from explorer.files.limits import UPLOAD_LIMITS
from explorer.files.source import Upload

_LAYOUTS = (
    ("Embeddings, with their ids", "train.ark, enrol.ark, test.ark; or .npz, HDF5, CSV"),
    ("Trials", "enrol test target, or 1 enrol test"),
    ("Trials with conditions", "a header: enrol,test,label,language"),
    ("Enrolment map", "model id id …"),
)


class ProtocolSection(DatasetSection):
    """The figures of ``compare --train --enrol --test --trials``."""

    title = "A fixed protocol"
    question = "Which back end wins on my trials?"
    limits = f"{UPLOAD_LIMITS.vectors:,} vectors"
    slots = (
        Slot("train", "Training", "embeddings, as train.ark", "train"),
        Slot("enrol", "Enrolment", "embeddings, as enrol.ark", "enrol"),
        Slot("test", "Test", "embeddings; one file may serve both sides", "test|eval"),
        Slot("trials", "Trials", "with labels", KEY_PATTERN),
        replace(SPEAKERS_SLOT, hint="of the training set: utt2spk"),
        Slot("enrol_map", "Enrolment map", "optional: model id id …", "enrol.*(map|spk2utt)|model2utt"),
        RECORDINGS_SLOT,
        DURATIONS_SLOT,
    )
    fields = {"by": CONDITIONS_FIELD, "columns": ("Columns", "automatic")}  # noqa: RUF012
    example_texts = {"by": "gender"}  # noqa: RUF012

    def __init__(self, page: Page, selection: DatasetSelection, cards: ReportCards) -> None:
        super().__init__(page, cards.main_card, cards.result_cards, cards.plots.values(), [cards.downloads])
        self.selection, self._report_cards = selection, cards

    def make_example(self) -> dict[str, tuple[Upload, ...]]:
        return {role: (file,) for role, file in make_example_protocol().items()}

    def render_instructions(self, state: UploadState) -> Markup | None:
        required = {
            "training embeddings": {"train"},
            "enrolment and test embeddings": {"enrol", "test"},
            "labelled trials": {"trials"},
        }
        if not (missing := [label for label, roles in required.items() if not roles & state.files.keys()]):
            return None
        return markup.render_finding(
            f"Drop the {', the '.join(missing)}.",
            "The sidebar's systems are trained on the training set and compared on your trials, here and in the other "
            "tabs. A file's name selects its row.",
        ) + render_layouts(("File", "Layout"), _LAYOUTS)

    def read_dataset(self, state: UploadState) -> tuple[ProtocolDataset, DatasetCode]:
        arguments = state.get_arguments("train", "enrol", "test", "trials", "enrol_map", "columns")
        arguments.setdefault("enrol", arguments.get("test"))
        arguments.setdefault("test", arguments["enrol"])
        arguments |= get_label_files(state, "utt2session", "utt2dur")
        if columns := state.get_condition_columns():
            arguments["by"] = columns
        report_progress("Reading the protocol", 0, None)
        return open_protocol(**arguments), DatasetCode(
            format_flags(arguments),
            "from explorer.experiments.protocol import open_protocol",
            format_call("open_protocol", **arguments),
        )

    def generate_dataset_steps(
        self, state: UploadState, loaded: LoadedDataset, warnings: list[str], experiment: Experiment
    ) -> Steps:
        status, buttons = render_dataset_status(loaded, experiment)
        if experiment.dataset is not loaded.dataset:
            yield lambda: self.show_instructions(status + buttons)
            return
        create = partial(state.try_compute, partial(_create_result, state, experiment, warnings, status + buttons))
        outcome = state.get_latest(experiment.settings, create)
        if outcome.value is None:
            yield lambda: self.show_error(outcome)
        else:
            yield from self._report_cards.generate_steps(self, state, outcome.value)


def _create_result(state: UploadState, experiment: Experiment, warnings: list[str], details: Markup) -> ReportResult:
    errors = {}
    for name in track(list(experiment.settings.system_names), "Training and scoring"):
        if (outcome := state.try_compute(partial(experiment.scores, name))).value is None:
            errors[name] = outcome.error_message
        warnings = [*warnings, *outcome.warnings]
    notes = [f"{name} is left out. {message}" for name, message in errors.items()]
    if not (names := [name for name in experiment.settings.system_names if name not in errors]):
        raise InputError(" ".join([NO_USABLE_SYSTEM, *notes]))
    experiment = experiment.replace(systems=names)
    python = "from explorer.experiments.protocol import build_report\nreport = build_report(experiment)"
    command, python = build_code(experiment, python, "compare")
    inputs = [file for files in state.files.values() for file in files]
    report = build_report(experiment, command=f"{command} --report report.html", inputs=inputs)
    return ReportResult(report, python, [*warnings, *notes], details, experiment, state.is_example)
