"""A user's own labelled embeddings, as a data set."""

from pathlib import Path

import numpy as np

from explorer.arrays import Integers
from explorer.compute.threads import split_into_blocks
from explorer.datasets.dataset import Dataset, Part
from explorer.datasets.duration import WHOLE, Duration
from explorer.embeddings import Embeddings
from explorer.errors import InputError, check_count, format_parameter
from explorer.files.embeddings import attach_label_files, read_embeddings
from explorer.files.source import Source, Upload, to_path

MIN_SPEAKERS = 6
# Together these keep a comparison to a few million trials.
MAX_EVALUATION_SPEAKERS = 300
MAX_VECTORS_PER_SIDE = 1500

_LABEL_FILES = ("utt2spk", "utt2dur", "spk2gender")
_VECTOR_FILES = ("*vector.scp", "*embedding*.scp", "*.npz", "*.npy", "*.h5", "*vector*.ark", "*.csv", "*.tsv", "*.ark")


class OwnDataset(Dataset):
    """Whole vectors, split by speaker: a third of those with several recordings are evaluated, the rest train.

    The split follows from the labels alone, whatever the order of the rows. Where no recordings are named, each vector
    is a recording of its own. A seed assigns each evaluation speaker's recordings to enrolment and test.

    Args:
        embeddings: labelled with speakers.
        label: what captions call the data.
        overwrite: reorder the rows of ``embeddings.means`` in place, which saves a copy but invalidates ``embeddings``.

    Attributes:
        embeddings: every vector, training rows first, for a page to see which labels and uncertainty there are.
        evaluation_speakers: their names; no vector of theirs is trained on.
    """

    has_durations = False

    def __init__(self, embeddings: Embeddings, label: str = "your embeddings", overwrite: bool = False) -> None:
        if embeddings.speakers is None:
            raise InputError(
                f"No speakers are known for {label}. Give {format_parameter('utt2spk')}, or a speaker column."
            )
        self.label, self.nbytes = label, embeddings.means.nbytes
        self.has_uncertainty, self.has_recordings = (
            embeddings.uncertainty is not None,
            embeddings.recordings is not None,
        )
        recordings = embeddings.ids if embeddings.recordings is None else embeddings.recordings
        # Sessions are often numbered 1, 2, … for each speaker, so a name alone does not identify a recording.
        recordings = np.strings.add(np.strings.add(embeddings.speakers, " "), recordings)
        speakers, self._speaker = np.unique(embeddings.speakers, return_inverse=True)
        _, first_rows, self._recording = np.unique(recordings, return_index=True, return_inverse=True)
        usable = np.flatnonzero(np.bincount(self._speaker[first_rows], minlength=len(speakers)) > 1)
        if len(usable) < MIN_SPEAKERS:
            raise InputError(
                f"In {label}, {len(usable)} of {len(speakers):,} speakers have two or more recordings. "
                f"Training on some and evaluating on others needs at least {MIN_SPEAKERS}."
            )
        count = min(max(len(usable) // 3, MIN_SPEAKERS // 2), MAX_EVALUATION_SPEAKERS)
        self._evaluated = np.sort(np.random.default_rng(0).permutation(usable)[:count])
        self.evaluation_speakers = speakers[self._evaluated]
        order = np.argsort(embeddings.ids)
        held_out = np.isin(self._speaker[order], self._evaluated)
        order, train_count = np.r_[order[~held_out], order[held_out]], int((~held_out).sum())
        self.embeddings = _reorder_rows(embeddings.replace(recordings=recordings), order, overwrite)
        self._speaker, self._recording = self._speaker[order], self._recording[order]
        self._train, self._held_out = self.embeddings[:train_count], np.arange(train_count, len(order))

    def served(self, duration: Duration) -> Duration:
        return WHOLE

    def cuts(self, part: Part, duration: Duration, seed: int, condition: str | None = None) -> Embeddings:
        check_count("seed", seed, 0)
        self.resolve_condition(part, condition)
        return self._train if part == "train" else self.embeddings[self._select_side(part == "test", seed)]

    def _select_side(self, is_test: bool, seed: int) -> Integers:
        rng, selected = np.random.default_rng(seed), []
        speakers = self._speaker[self._held_out]
        for speaker in self._evaluated:
            rows = rng.permutation(self._held_out[speakers == speaker])
            assigned = rng.permutation(np.unique(self._recording[rows]))[int(is_test) :: 2]
            selected.append(
                rows[np.isin(self._recording[rows], assigned)][: MAX_VECTORS_PER_SIDE // len(self._evaluated)]
            )
        return np.concatenate(selected)


def open_own(source: Source, **labels: Source | None) -> OwnDataset:
    """Return a data set from ``source``: a file of embeddings, an upload, or a directory with one such file.

    ``labels`` are the label files of `read_embeddings`. If neither they nor the vectors name the speakers, a path is
    taken to lie in a Kaldi directory, whose ``utt2spk`` and any ``utt2dur`` and ``spk2gender`` are read.
    """
    if isinstance(source, Upload):
        return OwnDataset(read_embeddings(source, **labels), source.name, overwrite=True)
    path = _find_vector_file(path) if (path := to_path(source)).is_dir() else path
    given = {name: file for name, file in labels.items() if file is not None}
    embeddings = read_embeddings(path, ids=given.pop("ids", None), variances=given.pop("variances", None))
    if embeddings.speakers is None and not {"utt2spk", "spk2utt"} & set(given):
        given = {
            name: file for name in _LABEL_FILES if (file := (path if path.is_dir() else path.parent) / name).is_file()
        } | given
    return OwnDataset(attach_label_files(embeddings, **given), path.name)


def _reorder_rows(embeddings: Embeddings, order: Integers, overwrite: bool) -> Embeddings:
    means = embeddings.means
    if not (overwrite and means.flags.writeable and means.flags.c_contiguous):
        return embeddings[order]
    for columns in split_into_blocks(embeddings.dimension, 16):
        means[:, columns] = means[order, columns]
    return embeddings.replace(means=means[:, :0])[order].replace(means=means)


def _find_vector_file(directory: Path) -> Path:
    """The one file of embeddings in ``directory``, or the directory itself if they are spread over many files."""
    for pattern in _VECTOR_FILES:
        if len(matches := sorted(directory.glob(pattern))) == 1:
            return matches[0]
        if matches and not pattern.endswith((".npy", ".ark")):
            raise InputError(f"{directory} holds both {matches[0].name} and {matches[1].name}. Name one of them.")
        if matches:
            break
    return directory
