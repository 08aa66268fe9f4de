"""A user's fixed protocol as a data set: training embeddings, enrolments, tests and a labelled trial list."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.arrays import Booleans, Integers
from explorer.datasets.dataset import Dataset, Part
from explorer.datasets.duration import WHOLE, Duration
from explorer.embeddings import Embeddings
from explorer.errors import InputError, format_parameter
from explorer.evaluation.trial_matrix import ListedTrials
from explorer.experiments.report import Report
from explorer.experiments.report.conditions import sort_labels
from explorer.files.embeddings import read_embeddings
from explorer.files.labels import read_spk2utt, read_utt2dur
from explorer.files.source import Source, get_source_name
from explorer.files.trials import TrialList, read_trials
from explorer.models.overlap import check_overlap
from explorer.models.provenance import compute_signatures
from explorer.models.sets import SetIds, Sets

if TYPE_CHECKING:
    from explorer.experiments.experiment import Experiment


class ProtocolDataset(Dataset):
    """Embeddings with a given list of trials.

    Args:
        train: labelled training embeddings.
        enrol, test: the embeddings that the trials name.
        key: the labelled trials.
        enrol_sets: model id → its enrolment ids; by default each enrolment embedding is a model.
        label: what captions call the data.
        allow_overlap: accept a training vector among the trials, and a test vector in its own enrolment.

    Attributes:
        key: as given.
        trials: the same trials, as indices into the embeddings that they use.
    """

    has_durations = False

    def __init__(
        self,
        train: Embeddings,
        enrol: Embeddings,
        test: Embeddings,
        key: TrialList,
        enrol_sets: SetIds | None = None,
        label: str = "your protocol",
        allow_overlap: bool = False,
    ) -> None:
        if train.speakers is None:
            raise InputError(f"The training embeddings have no speakers. Give them with {format_parameter('utt2spk')}.")
        self.label, self.key, self._train = label, key, train
        self.nbytes = sum(each.means.nbytes for each in (train, enrol, test))
        self.has_uncertainty = all(each.uncertainty is not None for each in (train, enrol, test))
        enrol_ids, test_ids = key.sides()
        models, rows = Sets.from_embeddings(enrol, enrol_sets, "enrolment").select_by_names(
            enrol_ids.tolist(), "enrolment"
        )
        used, columns = np.unique(test.rows_of(test_ids.tolist(), "test"), return_inverse=True)
        test, is_target, rows = test[used], key.labels(), rows.astype(np.intp)
        if not allow_overlap:
            tests = Sets.from_embeddings(test, None, "test")
            check_overlap(models, tests, [(rows, columns)], {"the training set": compute_signatures(train)})
        model_speakers, test_speakers = _infer_speakers(rows, columns, is_target)
        test = test.replace(speakers=test_speakers.astype(str))
        first_rows = models.bounds[:-1] if models.members is None else models.members[models.bounds[:-1]]
        genders = None if enrol.genders is None else enrol.genders[first_rows]
        valid = np.ones(len(is_target), bool)
        self.trials = ListedTrials(
            models, test, model_speakers, test_speakers, genders, is_target, valid, rows, columns
        )

    def served(self, duration: Duration) -> Duration:
        return WHOLE

    def cuts(self, part: Part, duration: Duration, seed: int, condition: str | None = None) -> Embeddings:
        self.resolve_condition(part, condition)
        return {"train": self._train, "enrol": self.trials.models.embeddings, "test": self.trials.test}[part]


def open_protocol(
    train: Source,
    enrol: Source,
    test: Source,
    trials: Source,
    enrol_map: Source | None = None,
    columns: str | None = None,
    by: Sequence[str] = (),
    allow_overlap: bool = False,
    **labels: Source | None,
) -> ProtocolDataset:
    """Read a protocol's files.

    Args:
        train, enrol, test: files of embeddings; the last two may be the same.
        trials: the labelled trial list.
        enrol_map: lines ``model id id …``.
        columns: the roles of the trial list's columns, as in `read_trials`.
        by: the columns of the trial list that `build_report` splits the trials by: headings, or 1-based numbers as
            text.
        allow_overlap: as in `ProtocolDataset`.
        labels: the label files of ``train``, as in `read_embeddings`. An ``utt2dur`` that also lists every enrolment
            or test id gives their durations too.

    Returns:
        A data set for `Experiment`.
    """
    durations = read_utt2dur(utt2dur) if (utt2dur := labels.get("utt2dur")) else {}

    def read_side(source: Source) -> Embeddings:
        side = read_embeddings(source)
        ids = side.ids.tolist()
        return (
            side.replace(durations=np.array([durations[each] for each in ids])) if durations.keys() >= {*ids} else side
        )

    enrolments = read_side(enrol)
    return ProtocolDataset(
        read_embeddings(train, **labels),
        enrolments,
        enrolments if test == enrol else read_side(test),
        read_trials(trials, columns, extra_columns=by),
        read_spk2utt(enrol_map) if enrol_map else None,
        Path(get_source_name(trials)).name,
        allow_overlap,
    )


def build_report(experiment: "Experiment", **options: Any) -> Report:
    """Score an experiment's systems, and compare them in a report.

    Args:
        experiment: on any data. On a protocol, each column of its ``by`` is a condition.
        options: further arguments of `Report.from_trial_matrix`, such as ``by_gender`` and ``command``.

    Returns:
        The report for the settings' cost. The first system is its baseline.
    """
    settings, dataset = experiment.settings, experiment.dataset
    valid = experiment.trials.get_valid(settings.gender)
    columns = dataset.key.extra if isinstance(dataset, ProtocolDataset) else {}
    return Report.from_trial_matrix(
        replace(experiment.trials, valid=valid),
        {name: experiment.scores(name) for name in experiment.list_runnable_systems()},
        conditions={name: sort_labels(labels[valid]) for name, labels in columns.items()},
        **{"costs": [settings.cost], "description": f"Data: {dataset.label}.", **options},
    )


def _infer_speakers(rows: Integers, columns: Integers, is_target: Booleans) -> tuple[Integers, Integers]:
    """The speaker index of each enrolment and each test, from the chains of target trials that join them."""
    from explorer.evaluation.intervals import speakers_from_key  # it loads Numba

    model_count = int(rows.max()) + 1
    speakers = np.empty(model_count + int(columns.max()) + 1, np.int32)
    speakers[rows], speakers[model_count + columns] = speakers_from_key(rows, model_count + columns, is_target)
    return speakers[:model_count], speakers[model_count:]
