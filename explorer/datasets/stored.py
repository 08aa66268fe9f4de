"""A data set that ``plda-explorer corpus`` made: an extractor, and embeddings for a grid of durations."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from explorer.arrays import Integers
from explorer.datasets import stored_format
from explorer.datasets.dataset import Dataset, Part
from explorer.datasets.duration import Duration
from explorer.datasets.duration_grid import DurationGrid, snap_to_grid
from explorer.datasets.stored_format import FILE_NAME, FORMAT, VERSION, decode_counts
from explorer.embeddings import Embeddings
from explorer.errors import InputError, check_count
from explorer.files.binary.npz import Arrays, read_arrays
from explorer.speech import FRAMES_PER_SECOND, Extractor
from explorer.speech.augmentation import CONDITIONS, SPEEDS
from explorer.uncertainty import ZeroOrderStatistics

_BUNDLED_FILES = {"bundled": FILE_NAME, "neural": "neural.npz"}


class StoredDataset(Dataset):
    """Real speech, cut and embedded in advance.

    Attributes:
        durations: the stored durations in seconds, increasing; the last is infinite, for whole recordings.
    """

    pooled_part = "test"  # it has more cuts of each recording, and no trial lies within one

    def __init__(self, arrays: Arrays) -> None:
        arrays = stored_format.migrate(arrays)
        self.label, self.has_uncertainty = str(arrays["label"]), "encoder" not in arrays
        self._extractor = stored_format.read_extractor(arrays) if self.has_uncertainty else None
        self._extractor_id = self._extractor.identifier if self._extractor else str(arrays["encoder"])
        self.durations = stored_format.read_durations(arrays)
        self._parts = {
            name: stored_format.read_part(arrays, name, self._extractor, self.durations) for name in ("train", "eval")
        }
        self.conditions = tuple(CONDITIONS[index] for index in np.unique(self._parts["eval"].copies[:, 2]))
        self._has_whole_recordings = all(
            np.count_nonzero(part.cuts[:, 1] == len(self.durations) - 1) == len(part.copies)
            for part in self._parts.values()
        )
        self._grids: dict[tuple[str, str], tuple[Integers, DurationGrid]] = {}

    @property
    def extractor(self) -> Extractor:
        """The extractor that made the i-vectors, and can make more in the same space."""
        if self._extractor is None:
            raise InputError(f"This data set has no i-vector extractor: its embeddings are from {self._extractor_id}.")
        return self._extractor

    def served(self, duration: Duration) -> Duration:
        if duration.is_whole and not self._has_whole_recordings:
            return Duration(self.durations[-2], self.durations[-2])
        return snap_to_grid(self.durations, duration)

    def cuts(self, part: Part, duration: Duration, seed: int, condition: str | None = None) -> Embeddings:
        check_count("seed", seed, 0)
        name = "train" if part == "train" else "eval"
        rows, grid = self._get_grid(name, self.resolve_condition(part, condition))
        if part == "train":
            return self._build_embeddings(name, rows[grid.draw_training_rows(self.served(duration), seed)])
        return self._build_embeddings(name, rows[grid.draw_evaluation_rows(part, self.served(duration), seed)])

    def _get_grid(self, name: str, condition: str) -> tuple[Integers, DurationGrid]:
        """The rows of a part's cuts in one condition or in all, and their grid."""
        if (name, condition) not in self._grids:
            part = self._parts[name]
            indices = range(len(CONDITIONS)) if condition == "all" else CONDITIONS.index(condition)
            selected = np.isin(part.copies[:, 2], indices)
            rows = np.flatnonzero(selected[part.cuts[:, 0]])
            copy, *others = part.cuts[rows].T.astype(np.int64)
            self._grids[name, condition] = rows, DurationGrid(self.durations, (np.cumsum(selected) - 1)[copy], *others)
        return self._grids[name, condition]

    def _build_embeddings(self, name: str, rows: Integers) -> Embeddings:
        part = self._parts[name]
        copy, _, start, end = part.cuts[rows].T
        recording, speed, condition = part.copies[copy].T
        recordings, sources = part.recordings[recording], part.speakers[recording]
        speeds = np.array(["", *(f"@{each}" for each in SPEEDS[1:])])[speed]
        conditions = np.array(["", *(f"@{each}" for each in CONDITIONS[1:])])[condition]
        fields = (each.tolist() for each in (recordings, conditions, speeds, start, end))
        precisions = None
        if self._extractor and part.counts is not None:
            model = self._extractor.model
            counts = decode_counts(part.counts[rows], part.voiced_frames[rows], len(model.loading))
            precisions = ZeroOrderStatistics(counts, model)
        return Embeddings(
            part.means[rows],
            ids=list(map("{}{}{}:{}-{}".format, *fields)),
            speakers=np.strings.add(sources, speeds),
            source_speakers=sources if speed.any() else None,
            recordings=recordings,
            genders=None if part.genders is None else part.genders[recording],
            durations=part.voiced_frames[rows] / FRAMES_PER_SECOND,
            precisions=precisions,
            extractor=self._extractor_id,
        )


def is_stored(path: str | os.PathLike[str]) -> bool:
    """Return whether ``path`` is a directory that ``corpus`` wrote, or the file in it."""
    return _get_file(Path(path)).name == FILE_NAME and _get_file(Path(path)).is_file()


def open_stored(path: str | os.PathLike[str]) -> StoredDataset:
    """Load the data set at ``path``: the directory that ``corpus`` wrote, or the file in it."""
    if not (file := _get_file(Path(path))).exists():
        raise InputError(f"{path} is not a data set: there is no {FILE_NAME}. 'plda-explorer corpus' makes one.")
    return StoredDataset(read_arrays(file, FORMAT, VERSION))


def bundled(name: str = "bundled") -> StoredDataset:
    """Return embeddings of LibriSpeech in three conditions: i-vectors, or GE2E embeddings if ``name`` is ``neural``."""
    if name not in _BUNDLED_FILES:
        raise InputError(f"name must be {' or '.join(_BUNDLED_FILES)}; got {name!r}.")
    return _open_bundled(name)


def get_data_directory() -> Path:
    """Return the directory of the bundled data: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "data" if (package / "data").is_dir() else package.parent / "data"


@cache
def _open_bundled(name: str) -> StoredDataset:
    return open_stored(get_data_directory() / _BUNDLED_FILES[name])


def _get_file(path: Path) -> Path:
    return path / FILE_NAME if path.is_dir() else path
