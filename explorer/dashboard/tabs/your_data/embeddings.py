"""Labelled embeddings, which are split by speaker and become the data of every other tab."""

from markupsafe import Markup

from explorer.compute.progress import report_progress
from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import DatasetCode, Page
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
from explorer.dashboard.tabs.your_data.section import render_layouts
from explorer.dashboard.tabs.your_data.state import Slot, UploadState
from explorer.datasets.own import MIN_SPEAKERS, OwnDataset, open_own
from explorer.experiments import Experiment
from explorer.experiments.example_files import make_example_embeddings
from explorer.files.limits import UPLOAD_LIMITS
from explorer.files.source import Upload

_LAYOUTS = (
    ("Kaldi, WeSpeaker", "xvector.ark and utt2spk"),
    ("NumPy, SpeechBrain", "vectors.npy, vectors.ids and utt2spk"),
    ("An .npz or HDF5 file", "arrays embeddings, ids, speakers, …"),
    ("A table", "id,speaker,duration,recording,x0,x1,…"),
)
_EXAMPLE_ROLES = {"speakers": "utt2spk", "durations": "utt2dur", "genders": "spk2gender"}
_NO_RECORDINGS = (
    "Each vector counts as one. If some are cuts of one recording, add utt2session or a recording column, "
    "or the error rates will be too low."
)


class EmbeddingsSection(DatasetSection):
    """The data of ``compare --data``."""

    title = "Embeddings"
    question = "Which back end suits them?"
    limits = f"{UPLOAD_LIMITS.vectors:,} vectors"
    slots = (
        Slot("vectors", "Embeddings", ".ark, .npy, .npz, HDF5, Parquet, CSV or TSV", is_default=True),
        SPEAKERS_SLOT,
        RECORDINGS_SLOT,
        DURATIONS_SLOT,
        Slot("spk2gender", "Genders", "optional: spk2gender", "spk2gender"),
        Slot("variances", "Variances", "optional: a vector for each id", "(^|[^a-z])var(s|iances?)?([^a-z]|$)"),
        Slot("ids", "Ids", "for an .npy: NAME.ids, one id a line", r"(^|[^a-z])ids(\.txt)?$"),
    )

    def __init__(self, page: Page, selection: DatasetSelection) -> None:
        super().__init__(page, Card("Your embeddings", span=8))
        self.selection = selection

    def make_example(self) -> dict[str, tuple[Upload, ...]]:
        return {_EXAMPLE_ROLES.get(name, name): (file,) for name, file in make_example_embeddings().items()}

    def render_instructions(self, state: UploadState) -> Markup | None:
        if "vectors" in state.files:
            return None
        return markup.render_finding(
            "Drop labelled embeddings, and every other tab works on them.",
            f"Some speakers train the back ends and the rest are evaluated, so at least {MIN_SPEAKERS} need two "
            "recordings or more. A file's name selects its row.",
        ) + render_layouts(("From", "Drop"), _LAYOUTS)

    def read_dataset(self, state: UploadState) -> tuple[OwnDataset, DatasetCode]:
        (vectors,) = state.files["vectors"]
        labels = get_label_files(state, "utt2session", "utt2dur", "spk2gender", "variances", "ids")
        report_progress(f"Reading {vectors.name}", 0, None)
        return open_own(vectors, **labels), DatasetCode(
            format_flags({"data": vectors, **labels}),
            "from explorer.datasets.own import open_own",
            format_call("open_own", vectors, **labels),
        )

    def generate_dataset_steps(
        self, state: UploadState, loaded: LoadedDataset, warnings: list[str], experiment: Experiment
    ) -> Steps:
        assert isinstance(loaded.dataset, OwnDataset)
        status, buttons = render_dataset_status(loaded, experiment)
        body = status + _render_summary(loaded.dataset, loaded.availability) + buttons + markup.render_notes(warnings)
        yield lambda: self.main_card.show(body=body)


def _render_summary(dataset: OwnDataset, availability: dict[str, str]) -> Markup:
    embeddings, evaluation_count = dataset.embeddings, len(dataset.evaluation_speakers)
    assert embeddings.speakers is not None and embeddings.recordings is not None
    counts = {
        "Vectors": len(embeddings),
        "Dimension": embeddings.dimension,
        "Training speakers": len(set(embeddings.speakers.tolist())) - evaluation_count,
        "Evaluation speakers": evaluation_count,
    }
    recording_count = len(set(embeddings.recordings.tolist()))
    rows = availability | {
        "Same-gender trials": "Off: there are no genders." if embeddings.genders is None else "On.",
        "Seconds of speech": "Off: an embedding cannot be cut shorter.",
        "Recordings": f"{recording_count:,}; no trial is within one." if dataset.has_recordings else _NO_RECORDINGS,
    }
    return markup.render_figures({name: f"{count:,}" for name, count in counts.items()}) + markup.render_grid(
        ("What", "On these embeddings"), list(rows.items()), "What applies", text_columns=2
    )
