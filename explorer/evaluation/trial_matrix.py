"""The trials of an experiment: which enrolments are scored against which tests, and which trials are targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from explorer.arrays import Booleans, Floats, Integers, Rows, Texts, encode_labels
from explorer.embeddings import Embeddings
from explorer.errors import InputError, format_parameter
from explorer.evaluation import Evaluation, evaluate
from explorer.models.backend import Backend, Prepared
from explorer.models.pipeline import apply_steps
from explorer.models.sets import Sets
from explorer.models.transforms import Transform

_MIN_SAMPLED_SPEAKERS = 48
# In fewer dimensions, different recordings give equal vectors by chance.
_MIN_DISTINCTIVE_DIMENSION = 4


@dataclass(frozen=True, eq=False)
class TrialMatrix:
    """Every enrolment against every test of another recording.

    Attributes:
        models: the enrolments, each one cut or several of one recording.
        test: the test cuts.
        model_speakers, test_speakers: the speaker index of each enrolment and each test.
        model_genders: the gender of each enrolment; None if unknown.
        is_target, valid: (enrolments, tests); only valid trials count.
    """

    models: Sets
    test: Embeddings
    model_speakers: Integers
    test_speakers: Integers
    model_genders: Texts | None
    is_target: Booleans
    valid: Booleans

    @classmethod
    def from_embeddings(cls, enrol: Embeddings, test: Embeddings, cut_count: int = 1) -> "TrialMatrix":
        """Pair labelled embeddings, enrolling each cut alone or up to ``cut_count`` cuts of a recording together."""
        if enrol.speakers is None or test.speakers is None:
            raise InputError("Trials need the speaker of each embedding.")
        models, first_rows = _group_enrolments(enrol, cut_count)
        speakers = encode_jointly(enrol.speakers[first_rows], test.speakers)
        recordings = encode_jointly(get_recordings(enrol)[first_rows], get_recordings(test))
        genders = None if enrol.genders is None else enrol.genders[first_rows]
        is_target, valid = speakers[0][:, None] == speakers[1], recordings[0][:, None] != recordings[1]
        if enrol.dimension >= _MIN_DISTINCTIVE_DIMENSION:
            # A vector listed under two ids is one recording, whatever its labels say.
            vectors = encode_labels([row.tobytes() for side in (enrol.means[first_rows], test.means) for row in side])
            valid &= vectors[: len(models), None] != vectors[len(models) :]
        return TrialMatrix(models, test, *speakers, genders, is_target, valid)

    @property
    def genders(self) -> list[str]:
        """The distinct gender labels of the enrolments, if both sides have genders."""
        return [] if self.model_genders is None or self.test.genders is None else np.unique(self.model_genders).tolist()

    def broadcast(self, model_values: np.ndarray, test_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return one value per enrolment and one per test as arrays that broadcast against `is_target`."""
        return model_values[:, None], test_values

    def get_indices(self, selected: Booleans) -> tuple[Integers, Integers]:
        """Return the enrolment and test index of each trial in the mask ``selected``."""
        sides = self.broadcast(np.arange(len(self.models)), np.arange(len(self.test)))
        rows, columns = (np.broadcast_to(side, selected.shape)[selected] for side in sides)
        return rows, columns

    def prepare(self, backend: Backend) -> tuple[Prepared, Prepared]:
        """Return both sides, prepared for ``backend`` to combine."""
        return backend.prepare_sets(self.models, "enrol"), backend.prepare(self.test, "test")

    def score(self, backend: Backend) -> Floats:
        """Return ``backend``'s scores, in the shape of `is_target`."""
        return backend.combine(*self.prepare(backend))

    def evaluate(self, scores: Floats, gender: str | None = None) -> Evaluation:
        """Return the error rates of these trials' ``scores``, or of the trials within one ``gender``."""
        return evaluate(scores, self.is_target, self.get_valid(gender))

    def get_valid(self, gender: str | None) -> Booleans:
        """Return the mask of valid trials, restricted to those with both sides of ``gender`` unless that is None."""
        if gender is None:
            return self.valid
        if gender not in self.genders:
            known = ", ".join(self.genders) or "none"
            raise InputError(f"{format_parameter('gender')} must be one of the data's ({known}); got {gender!r}.")
        masks = (np.asarray(genders == gender) for genders in (self.model_genders, self.test.genders))
        return self.valid & np.logical_and(*self.broadcast(*masks))

    def restrict_to_same_gender(self) -> Self:
        """Return these trials with the cross-gender ones marked invalid."""
        if self.model_genders is None or self.test.genders is None:
            raise InputError("Same-gender trials need the gender of each speaker.")
        same = np.equal(*self.broadcast(*encode_jointly(self.model_genders, self.test.genders)))
        return replace(self, valid=self.valid & same)

    def transform(self, steps: Sequence[Transform]) -> Self:
        """Return these trials on the vectors after ``steps``, without their uncertainty."""
        enrol, test = (
            apply_steps(steps, each.replace(uncertainty=None)) for each in (self.models.embeddings, self.test)
        )
        return replace(self, models=replace(self.models, embeddings=enrol), test=test)

    def sample(self, size: int) -> "TrialMatrix":
        """Return about ``size`` of the trials. Whole speakers are dropped first, which keeps more target trials."""
        fraction = min(1.0, (size / self.valid.size) ** 0.5)
        speaker_count = int(self.model_speakers.max()) + 1
        kept = max(int(fraction * speaker_count), min(speaker_count, _MIN_SAMPLED_SPEAKERS))
        stride = max(1, round(kept / speaker_count / fraction))
        rows, columns = (np.flatnonzero(side < kept)[::stride] for side in (self.model_speakers, self.test_speakers))
        return TrialMatrix(
            self.models.select(rows),
            self.test[columns],
            self.model_speakers[rows],
            self.test_speakers[columns],
            None if self.model_genders is None else self.model_genders[rows],
            self.is_target[np.ix_(rows, columns)],
            self.valid[np.ix_(rows, columns)],
        )


@dataclass(frozen=True, eq=False)
class ListedTrials(TrialMatrix):
    """The trials of a given list: `is_target`, `valid` and the scores have one value per trial.

    Attributes:
        rows, columns: the enrolment and test index of each trial.
    """

    rows: Integers
    columns: Integers

    def broadcast(self, model_values: np.ndarray, test_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return model_values[self.rows], test_values[self.columns]

    def score(self, backend: Backend) -> Floats:
        return backend.combine_trials(*self.prepare(backend), self.rows, self.columns)

    def sample(self, size: int) -> Self:
        """Return up to ``size`` / 2 trials of each class, at a fixed stride."""
        classes = (np.flatnonzero(self.valid & (self.is_target == label)) for label in (True, False))
        kept = np.concatenate([indices[:: max(1, 2 * len(indices) // size)] for indices in classes])
        return replace(self, **{name: getattr(self, name)[kept] for name in ("is_target", "valid", "rows", "columns")})


def get_recordings(embeddings: Embeddings) -> Texts:
    """Return each row's recording label. Without labels, each embedding is a recording of its own."""
    return embeddings.ids if embeddings.recordings is None else embeddings.recordings


def encode_jointly(first: Texts, second: Texts) -> tuple[Integers, Integers]:
    """Return integer codes for two arrays of labels, equal where the labels are."""
    codes = encode_labels(np.concatenate([first, second])).astype(np.int32)
    return codes[: len(first)], codes[len(first) :]


def _group_enrolments(enrol: Embeddings, cut_count: int) -> tuple[Sets, Rows]:
    """The sets, and the first row of each."""
    if cut_count == 1:
        return Sets.from_embeddings(enrol, None, "enrolment"), slice(None)
    sets: dict[str, list[str]] = {}
    for name, recording in zip(enrol.ids.tolist(), get_recordings(enrol).tolist(), strict=True):
        sets.setdefault(recording, []).append(name)
    if len(sets) == len(enrol):
        raise InputError(
            f"{format_parameter('enrol_cuts')} must be 1, since no recording has several cuts; got {cut_count}."
        )
    models = Sets.from_embeddings(enrol, {recording: ids[:cut_count] for recording, ids in sets.items()}, "enrolment")
    return models, enrol.rows_of([ids[0] for ids in sets.values()])
