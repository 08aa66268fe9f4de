"""A corpus on disk in shards of a few minutes, and the work on each shard.

Every task reads and writes files in one work directory, so memory follows the shard and not the corpus. A file's name
is a digest of all that it depends on, so finished work is found again after an interruption and stale work never is.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats, Integers
from explorer.compute.threads import split_into_blocks
from explorer.datasets.copies import get_cut_plan, list_copies, make_copies
from explorer.datasets.stored_format import encode_counts
from explorer.errors import InputError
from explorer.files.access import protect_files
from explorer.files.binary.npz import Arrays, read_arrays, write_arrays
from explorer.speech import FRAMES_PER_SECOND, UBM, Clip, Extractor, FrontEnd, total_variability
from explorer.speech.extractor import join_files
from explorer.speech.features import detect_voiced_frames
from explorer.speech.total_variability import Expectations
from explorer.speech.ubm import Moments
from explorer.uncertainty import PrecisionModel

_FORMAT = "plda-explorer unfinished work"
_VERSION = 2
# T is trained on segments of about this length: many short ones determine it better than a few whole recordings.
_SEGMENT_FRAMES = 8 * FRAMES_PER_SECOND
# A cut up to this long is processed as a file of its own. A longer one shares the whole recording's features.
_MAX_SEPARATE_FRAMES = 10 * FRAMES_PER_SECOND


def get_work_path(directory: Path, kind: str, *dependencies: object) -> Path:
    """Return the path of the result of ``kind`` that follows from ``dependencies``."""
    return directory / f"{kind}-{hashlib.sha256(repr((_VERSION, dependencies)).encode()).hexdigest()[:24]}.npz"


def load(path: Path) -> Arrays:
    """Read a work file. Each access has a file record of its own, since work files are read and then replaced."""
    with protect_files():
        return read_arrays(path, _FORMAT, _VERSION)


def save(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    """Write a work file atomically."""
    with protect_files():
        write_arrays(path, _FORMAT, _VERSION, arrays)


def _load_or_make(path: Path, make: Callable[[], Mapping[str, ArrayLike]]) -> Arrays:
    if path.exists():
        return load(path)
    arrays = {name: np.asarray(array) for name, array in make().items()}
    save(path, arrays)
    return Arrays(str(path), arrays)


@dataclass(frozen=True)
class Shard:
    """Whole recordings, and the work files of their frames.

    Attributes:
        recordings: label → the clips that are joined to make the recording.
        front_end: the features.
        training, augment, seed: select and seed the copies of each recording.
        path: the analysed frames of every copy.
    """

    recordings: dict[str, list[Clip]]
    front_end: FrontEnd
    training: bool
    augment: bool
    seed: int
    path: Path

    @classmethod
    def from_recordings(
        cls,
        recordings: dict[str, list[Clip]],
        front_end: FrontEnd,
        training: bool,
        augment: bool,
        seed: int,
        work: Path,
    ) -> "Shard":
        """Return a shard in the directory ``work``. Its frames are computed again if an audio file has changed."""
        files = [Path(str(clip.source)).stat() for clips in recordings.values() for clip in clips]
        fields = recordings, front_end, training, augment, seed * augment
        return cls(*fields, get_work_path(work, "frames", fields, [(file.st_size, file.st_mtime_ns) for file in files]))

    @property
    def ubm_path(self) -> Path:
        """The features that train the UBM: a sample of all copies, as large as one copy."""
        return self.path.with_name(f"ubm-{self.path.name}")

    def iterate_copies(self) -> Iterator[Floats]:
        """Yield the analysed frames of every copy of every readable recording."""
        arrays = load(self.path)
        yield from np.split(arrays["frames"], np.cumsum(arrays["lengths"])[:-1])


def analyse_shard(shard: Shard, _: None) -> tuple[list[str], int, list[str]]:
    """Write a shard's frames. Returns the readable recordings, the number of UBM frames, and the clips' errors."""
    front_end, copies = shard.front_end, list_copies(shard.training, shard.augment)

    def make() -> dict[str, ArrayLike]:
        labels, frames, errors = [], list[Floats](), []
        for label, clips in shard.recordings.items():
            pieces = []
            for clip in clips:
                try:
                    pieces.append(front_end.read_samples(clip))
                except InputError as error:
                    errors.append(str(error))
            if pieces:
                labels.append(label)
                # Padding to two frames keeps a sped-up copy of a very short recording analysable.
                samples = np.concatenate([*pieces, np.zeros(front_end.window_length, np.float32)])
                frames += map(front_end.analyse, make_copies(samples, front_end.rate, label, copies, shard.seed))
        sample = [front_end.compute_features(each)[0][:: len(copies)] for each in frames if shard.training]
        if sample:
            save(shard.ubm_path, {"features": np.concatenate(sample)})
        return {
            "frames": np.concatenate(frames or [np.empty((0, 0))]),
            "lengths": [len(each) for each in frames],
            "labels": np.array(labels, str),
            "ubm_frame_count": sum(map(len, sample)),
            "errors": np.array(errors, str),
        }

    arrays = _load_or_make(shard.path, make)
    return arrays["labels"].tolist(), int(arrays["ubm_frame_count"]), arrays["errors"].tolist()


def compute_ubm_moments(paths: list[Path], shared: tuple[UBM, int]) -> Moments:
    """Return the UBM's E-step on every n-th feature vector of some shards; ``shared`` is the UBM and n."""
    ubm, stride = shared
    moments = (ubm.compute_moments(load(path)["features"][::stride]) for path in paths)
    return sum(moments, next(moments))


def write_statistics(task: tuple[Shard, Path], ubm: UBM) -> None:
    """Write the Baum–Welch statistics of a shard's segments, on which T is trained."""
    shard, path = task
    if path.exists():
        return
    statistics = []
    for frames in shard.iterate_copies():
        features = shard.front_end.compute_features(frames)[0]
        count = max(1, round(len(features) / _SEGMENT_FRAMES))
        statistics.append(ubm.statistics(features, [len(features) * index // count for index in range(count + 1)]))
    counts, sums = map(np.concatenate, zip(*statistics, strict=True))
    save(path, {"counts": counts, "sums": sums})


def compute_loading_expectations(paths: list[Path], model: PrecisionModel) -> Expectations:
    """Return T's E-step on the statistics of some shards."""
    parts = (
        total_variability.compute_expectations(model, shard["counts"], shard["sums"]) for shard in map(load, paths)
    )
    total = next(parts)
    for part in parts:
        total += part
    return total


class CutSummary(NamedTuple):
    """What the data set's writer must know of a shard's cuts before it reads them."""

    cut_count: int
    max_frame: int
    counts_dtype: np.dtype


def write_cuts(task: tuple[Shard, Path], shared: tuple[Extractor, tuple[float, ...], bool]) -> CutSummary:
    """Write the i-vectors of a shard's cuts."""
    (shard, path), (extractor, durations, compact) = task, shared
    copies = list_copies(shard.training, shard.augment)

    def make() -> dict[str, ArrayLike]:
        parts = []
        for index, frames in enumerate(shard.iterate_copies()):
            copy = copies[index % len(copies)]
            if copy.condition == 0:  # noise would count as speech, so the clean copy locates the pauses
                voiced = detect_voiced_frames(frames[:, 0])
            plan = get_cut_plan(copy, shard.training, shard.augment).plan_cuts(voiced, durations)
            parts.append((np.insert(plan, 0, index, axis=1), *_compute_cut_statistics(extractor, frames, plan[:, 1:])))
        cuts, counts, linear = map(np.concatenate, zip(*parts, strict=True))
        return {
            "cuts": cuts.astype(np.int32),
            "voiced_frames": np.maximum(np.rint(counts.sum(axis=1)), 1).astype(np.int32),
            "means": total_variability.compute_posterior_means(extractor.model, counts, linear).astype(np.float16),
            "counts": encode_counts(counts, compact),
        }

    arrays = _load_or_make(path, make)
    return CutSummary(len(arrays["cuts"]), int(arrays["cuts"].max()), arrays["counts"].dtype)


def _compute_cut_statistics(extractor: Extractor, frames: Floats, spans: Integers) -> tuple[Floats, Floats]:
    """The counts and linear terms of spans of one copy's frames, which are sorted by length."""
    front_end, short_count = extractor.front_end, int((np.diff(spans) <= _MAX_SEPARATE_FRAMES).sum())
    # A file of n hundredths of a second has fewer than n frames, since a frame is longer than the frame step.
    overhang = -(-front_end.window_length * FRAMES_PER_SECOND // front_end.rate) - 1
    parts = []
    for rows in split_into_blocks(short_count, 256):
        files = [
            front_end.compute_features(frames[start : max(start + 1, end - overhang)])[0] for start, end in spans[rows]
        ]
        parts.append(extractor.statistics(*join_files(files)))
    if short_count < len(spans):
        features, voiced = front_end.compute_features(frames)
        parts.append(extractor.statistics(features, np.concatenate([[0], np.cumsum(voiced)])[spans[short_count:]]))
    counts, linear = map(np.concatenate, zip(*parts, strict=True))
    return counts, linear
