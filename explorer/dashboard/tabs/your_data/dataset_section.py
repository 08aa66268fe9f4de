"""What the sections that give every other tab its data have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from urllib.parse import urlencode

import numpy as np
from markupsafe import Markup

from explorer.compute.progress import report_progress
from explorer.dashboard.components import markup
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import DATASET_CODE, DatasetCode
from explorer.dashboard.tabs.your_data.section import Section
from explorer.dashboard.tabs.your_data.state import Outcome, Slot, UploadState
from explorer.datasets.duration import WHOLE
from explorer.datasets.own import OwnDataset
from explorer.embeddings import Embeddings
from explorer.errors import InputError, collect_input_warnings
from explorer.experiments import Experiment
from explorer.experiments.protocol import ProtocolDataset
from explorer.files.source import Upload
from explorer.systems import Recipe, get_system
from explorer.systems.trainer import Trainer

SPEAKERS_SLOT = Slot("utt2spk", "Speakers", "utt2spk or spk2utt, unless they are in the file", "utt2spk|spk2utt")
RECORDINGS_SLOT = Slot("utt2session", "Recordings", "optional: utt2session or segments", "utt2session|segments")
DURATIONS_SLOT = Slot("utt2dur", "Durations", "optional: utt2dur", "utt2dur")

# The time to find the nearest pairs grows with the square of the vector count.
_MAX_WPCML_VECTOR_COUNT = 30_000
_SAMPLE_ROWS_PER_DIMENSION = 10
_MIN_SAMPLE_ROW_COUNT = 2000


@dataclass(frozen=True)
class LoadedDataset:
    """A data set, and which systems can be trained on it.

    Attributes:
        systems: those to compare.
        availability: a family of systems → whether it is on, or why it is off.
    """

    dataset: OwnDataset | ProtocolDataset
    systems: list[str]
    availability: dict[str, str]


@dataclass
class DatasetSelection:
    """The ``section`` whose data set the session has: it has at most one."""

    section: Section | None = None


class DatasetSection(Section):
    """A section whose files become the session's data set when the section shows them."""

    selection: DatasetSelection

    @abstractmethod
    def read_dataset(self, state: UploadState) -> tuple[OwnDataset | ProtocolDataset, DatasetCode]:
        """Return the data set of ``state``, and the code that opens it."""

    @abstractmethod
    def generate_dataset_steps(
        self, state: UploadState, loaded: LoadedDataset, warnings: list[str], experiment: Experiment
    ) -> Steps:
        """Show the session's data set ``loaded``. The user may have put ``experiment`` on other data."""

    @abstractmethod
    def render_instructions(self, state: UploadState) -> Markup | None:
        """Render what to drop, or return None if ``state`` has every required file."""

    def generate_steps(self, state: UploadState, experiment: Experiment) -> Steps:
        if instructions := self.render_instructions(state):
            yield lambda: self.show_instructions(instructions)
            return
        outcome: Outcome[LoadedDataset] = state.get_or_compute("dataset", lambda: self._load_dataset(state))
        if (loaded := outcome.value) is None:
            yield lambda: self.show_error(outcome)
        elif self.selection.section is not self:
            yield lambda: self._select_dataset(loaded)
        else:
            yield from self.generate_dataset_steps(state, loaded, outcome.warnings, experiment)

    def set_state(self, state: UploadState) -> None:
        super().set_state(state)
        if self.selection.section is self:
            self.selection.section = None
            self.page.use_dataset(None)

    def _load_dataset(self, state: UploadState) -> LoadedDataset:
        dataset, DATASET_CODE[dataset] = self.read_dataset(state)
        return _find_trainable_systems(dataset)

    def _select_dataset(self, loaded: LoadedDataset) -> None:
        self.selection.section = self
        self.page.use_dataset(loaded.dataset)
        self.page.change(systems=",".join(loaded.systems))


def get_label_files(state: UploadState, *roles: str) -> dict[str, Upload]:
    """Return the keyword arguments of `read_embeddings` for the speakers and for the files of ``roles``."""
    files = state.get_arguments("utt2spk", *roles)
    if "utt2spk" in files and "spk2utt" in files["utt2spk"].name.lower():
        files["spk2utt"] = files.pop("utt2spk")
    return files


def render_dataset_status(loaded: LoadedDataset, experiment: Experiment) -> tuple[Markup, Markup]:
    """Render whether the other tabs use ``loaded``, and the buttons that change it."""
    label = loaded.dataset.label
    compare = Markup('<button type="button" class="primary" data-set="{}">Compare back ends on them</button>').format(
        urlencode({"tab": "compare", "data": "own"})
    )
    if experiment.dataset is loaded.dataset:
        status = markup.render_finding(f"The other tabs now work on {label}.", "In the sidebar it is “Yours”.")
        switch = markup.render_button("Back to the bundled speech", data="bundled")
    else:
        status = markup.render_finding(f"{label} is ready.", "The other tabs are on other data for now.")
        switch = markup.render_button("Put the other tabs on it", data="own")
    return status, markup.render_row([compare, switch])


def _find_trainable_systems(dataset: OwnDataset | ProtocolDataset) -> LoadedDataset:
    train = dataset.cuts("train", WHOLE, 0)
    report_progress("Checking which systems can be trained", 0, None)
    errors = {name: _find_training_error(train, name) for name in ("cosine", "cosine-lda", "plda")}
    if errors["plda"]:
        errors["plda-shrinkage"] = _find_training_error(train, "plda-shrinkage")
    systems = [name for name, error in errors.items() if not error]
    if not systems:
        raise InputError(f"No system can be trained on {dataset.label}. {errors['cosine']}")
    availability = {name: f"Off. {error}" if error else "On." for name, error in errors.items()}
    if errors["plda"] and errors["plda"] == errors["cosine-lda"]:
        availability["plda"] = "Off, for the same reason."

    if errors["cosine-lda"]:
        availability["WPCML"] = "Off: it builds on cosine-lda."
    elif len(train) > _MAX_WPCML_VECTOR_COUNT:
        availability["WPCML"] = "On, but slow to train on so many vectors: pick it under Systems."
    else:
        availability["WPCML"] = "On."
        systems.append("wpcml-n")

    if errors["plda"]:
        availability["FP-PLDA"] = "Off: it builds on plda."
    elif dataset.has_uncertainty:
        availability["FP-PLDA"] = "On, with the uncertainty in your files."
        systems.append("fp-gly-joint")
    elif all(dataset.cuts(part, WHOLE, 0).durations is not None for part in ("train", "enrol", "test")):
        availability["FP-PLDA"] = "On, with an uncertainty fitted from the durations, since there are no variances."
        systems.append("fp-gly-joint-duration")
    else:
        availability["FP-PLDA"] = "Off: it needs variances, or durations to fit an uncertainty from."
    return LoadedDataset(dataset, systems, availability)


def _find_training_error(train: Embeddings, name: str) -> str | None:
    """Why the system ``name`` cannot be fitted. A sample is tried first: if it has enough vectors, so has ``train``."""
    assert train.speakers is not None
    row_count = max(_MIN_SAMPLE_ROW_COUNT, _SAMPLE_ROWS_PER_DIMENSION * train.dimension)
    samples = [train[np.argsort(train.speakers, kind="stable")[:row_count]]] if row_count < len(train) else []
    for embeddings in (*samples, train):
        try:
            with collect_input_warnings():
                Trainer(embeddings).fit(get_system(name), Recipe().replace(within_shrinkage=0.5, between_shrinkage=0.5))
            return None
        except InputError as error:
            message = str(error)
    return message
