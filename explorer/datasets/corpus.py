"""Audio → a stored data set: features, the UBM, T, and the cuts of every duration."""

import math
import os
import shutil
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import reduce
from itertools import accumulate, chain, compress
from operator import iadd
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from explorer.compute.cluster import parallel_map
from explorer.compute.progress import track
from explorer.compute.simd.packed import get_packed_size
from explorer.compute.threads import split_into_blocks
from explorer.datasets import shards
from explorer.datasets.copies import list_copies
from explorer.datasets.duration import Duration
from explorer.datasets.duration_grid import DURATIONS
from explorer.datasets.shards import Shard, get_work_path, load
from explorer.datasets.stored_format import FILE_NAME, FORMAT, VERSION, describe_extractor
from explorer.errors import InputError, InputWarning, check_between, check_count, format_first_item, format_parameter
from explorer.files.access import protect_files
from explorer.files.atomic import validate_writable
from explorer.files.audio_directory import read_audio_directory
from explorer.files.binary.npz import Streamed, read_arrays, write_arrays
from explorer.speech import FRAMES_PER_SECOND, UBM, Extractor, FrontEnd, Utterance, total_variability
from explorer.speech.batches import batch_by_seconds, probe_all, report_errors
from explorer.speech.ubm import Step, list_training_steps
from explorer.uncertainty import PrecisionModel

Model = TypeVar("Model", UBM, PrecisionModel)

WORK_DIRECTORY = ".unfinished-corpus"
_SHARD_SECONDS = 900.0
_MIN_FRAMES_PER_COMPONENT = 50
_SAMPLED_FRAMES_PER_COMPONENT = 2000
_MIN_SAMPLED_SHARDS = 32
# The number of values in all the packed T_cᵀ Σ_c⁻¹ T_c: enough for 2,048 Gaussians and M = 600.
_MAX_MODEL_VALUES = 400_000_000
_TITLES = {"train": "training", "eval": "evaluation"}
_LIMITS = {"components": 4096, "dimension": 1000, "ubm_iterations": 1000, "iterations": 1000}


@dataclass(frozen=True)
class CorpusSettings:
    """How a corpus becomes a data set.

    Attributes:
        front_end: the features.
        components: C, the UBM's Gaussians.
        full_covariance: whether those have full covariance matrices.
        dimension: M.
        gender: use only the speakers whom ``spk2gender`` labels so.
        ubm_iterations: of EM on all frames, once the UBM has its size.
        iterations: of EM for T.
        rungs: the durations to store, in seconds. Whole recordings are always stored.
        seed: of T's random initialisation and of the simulated channels.
        augment: add simulated room and telephone copies of all speech, and two further speeds of the training speech.
        compact: store the zero-order statistics in four bits each, not sixteen.
    """

    front_end: FrontEnd = field(default_factory=FrontEnd)
    components: int = 256
    full_covariance: bool = False
    dimension: int = 100
    gender: str | None = None
    ubm_iterations: int = 10
    iterations: int = 10
    rungs: tuple[float, ...] = DURATIONS
    seed: int = 0
    augment: bool = False
    compact: bool = False

    def __post_init__(self) -> None:
        for name, maximum in _LIMITS.items():
            check_between(name, getattr(self, name), 1, maximum)
        if self.dimension > (size := self.components * self.front_end.dimension):
            raise InputError(f"dimension must be at most the supervector's size, {size:,}; got {self.dimension}.")
        if self.components * get_packed_size(self.dimension) > _MAX_MODEL_VALUES:
            raise InputError("The model is too large: the limit is about 2,048 components at dimension 600.")
        check_count("seed", self.seed, 0)
        if not (seconds := {round(Duration(each, each).low, 2) for each in self.rungs} - {math.inf}):
            raise InputError(f"rungs must hold at least one finite duration in seconds; got {self.rungs}.")
        object.__setattr__(self, "rungs", (*map(float, sorted(seconds)), math.inf))


class _Part(NamedTuple):
    """Training or evaluation speech."""

    #: The first utterance of each readable recording, which holds its labels.
    recordings: dict[str, Utterance]
    ubm_frame_count: int
    shards: list[Shard]
    recordings_per_shard: list[int]


def build_corpus(
    train_folder: str | os.PathLike[str],
    eval_folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: CorpusSettings | None = None,
    *,
    label: str | None = None,
    skip_unreadable: bool = False,
) -> Path:
    """Train an extractor on one directory of audio, cut both, and write a data set.

    Called again after an interruption, it resumes. An earlier data set stays until the new one is complete. Inside
    `explorer.compute.cluster.cluster` the work runs on the cluster, whose workers must see the same paths.

    Args:
        train_folder, eval_folder: Kaldi data directories or ``speaker/recording/file`` trees, of different speakers.
        out: the directory to write into.
        settings: by default `CorpusSettings`' defaults.
        label: what captions call the data; by default the name of ``out``.
        skip_unreadable: omit missing, damaged or silent audio with a warning, instead of raising `InputError`.

    Returns:
        The path of the data set's file.
    """
    settings, out = settings or CorpusSettings(), Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. A data set is written into a directory.")
    _check_replaceable(out / FILE_NAME)
    train, evaluation = (_list_utterances(Path(each), settings.gender) for each in (train_folder, eval_folder))
    if both := sorted({str(each.speaker) for each in train} & {str(each.speaker) for each in evaluation}):
        raise InputError(f"The speaker {format_first_item(both)} is in both directories. Evaluation needs unseen ones.")
    if len(group_recordings(evaluation)) == len({each.speaker for each in evaluation}):
        warnings.warn(
            f"No speaker in {eval_folder} has two recordings, so there will be no target trial: "
            "two cuts of one recording are never paired.",
            InputWarning,
            stacklevel=2,
        )
    seconds = probe_all([*train, *evaluation], settings.front_end, skip_unreadable)

    work = out.absolute() / WORK_DIRECTORY
    work.mkdir(parents=True, exist_ok=True)
    parts = {
        name: _analyse(name, {each: seconds[each] for each in part if each in seconds}, settings, work, skip_unreadable)
        for name, part in (("train", train), ("eval", evaluation))
    }
    extractor, extractor_path = _train_extractor(parts["train"], settings, work)
    arrays: dict[str, ArrayLike | Streamed] = {
        "label": label or out.resolve().name,
        "rungs": settings.rungs[:-1],
        **describe_extractor(extractor),
    }
    for name, part in parts.items():
        arrays |= _extract_cuts(name, part, extractor, extractor_path, settings)
    write_arrays(out / FILE_NAME, FORMAT, VERSION, arrays)
    shutil.rmtree(work)
    return out / FILE_NAME


def group_recordings(utterances: Sequence[Utterance]) -> dict[str, list[Utterance]]:
    """Return each recording's utterances by its label. A label that several speakers share gains the speaker's name."""
    groups: dict[tuple[str, str], list[Utterance]] = {}
    for utterance in utterances:
        groups.setdefault((str(utterance.speaker), utterance.recording or utterance.id), []).append(utterance)
    speaker_counts = Counter(recording for _, recording in groups)
    return {
        recording if speaker_counts[recording] == 1 else f"{speaker}/{recording}": group
        for (speaker, recording), group in groups.items()
    }


def _check_replaceable(path: Path) -> None:
    """The user names only the directory, so a file at ``path`` may be replaced only if it is a data set."""
    validate_writable(path)
    if path.exists():
        try:
            with protect_files():  # a record of its own, since the file is not an input
                read_arrays(path, FORMAT, VERSION)
        except InputError:
            raise InputError(f"{path} would be replaced, and is not a data set. Write to another directory.") from None


def _list_utterances(directory: Path, gender: str | None) -> list[Utterance]:
    utterances = read_audio_directory(directory)
    if unlabelled := [utterance.id for utterance in utterances if utterance.speaker is None]:
        raise InputError(
            f"{directory} does not say who speaks in {format_first_item(unlabelled)}. "
            "Add an utt2spk, or arrange the audio as speaker/recording/file."
        )
    if gender is None:
        return utterances
    if utterances[0].gender is None:
        raise InputError(f"Training by gender needs {directory / 'spk2gender'}.")
    if not (selected := [utterance for utterance in utterances if utterance.gender == gender]):
        genders = ", ".join(sorted({repr(utterance.gender) for utterance in utterances}))
        raise InputError(f"No speaker in {directory} has the gender {gender!r}; spk2gender has {genders}.")
    return selected


def _analyse(
    name: str, seconds: dict[Utterance, float], settings: CorpusSettings, work: Path, skip_unreadable: bool
) -> _Part:
    if not seconds:
        raise InputError(f"None of the {_TITLES[name]} audio can be read.")
    recordings, training = group_recordings(list(seconds)), name == "train"
    clips = [(label, [utterance.clip for utterance in group]) for label, group in recordings.items()]
    copy_count = len(list_copies(training, settings.augment))
    lengths = [copy_count * sum(map(seconds.__getitem__, group)) for group in recordings.values()]
    # A small corpus gets smaller shards, or it could not keep several cores busy.
    pieces = [
        Shard.from_recordings(dict(clips[rows]), settings.front_end, training, settings.augment, settings.seed, work)
        for rows in batch_by_seconds(lengths, min(_SHARD_SECONDS, max(sum(lengths) / 12, 120)))
    ]
    results = list(track(parallel_map(shards.analyse_shard, pieces), f"Features, {_TITLES[name]}", len(pieces)))
    labels, frame_counts, errors = zip(*results, strict=True)
    report_errors(list(chain(*errors)), skip_unreadable, len(seconds))
    return _Part(
        {label: recordings[label][0] for label in chain(*labels)},
        sum(frame_counts),
        list(compress(pieces, labels)),
        [len(each) for each in labels if each],
    )


def _train_extractor(train: _Part, settings: CorpusSettings, work: Path) -> tuple[Extractor, Path]:
    """The extractor, and the work file whose name is a digest of all that it depends on."""
    paths, frame_count, components = (
        [each.ubm_path for each in train.shards],
        train.ubm_frame_count,
        settings.components,
    )
    if frame_count < _MIN_FRAMES_PER_COMPONENT * components:
        raise InputError(
            f"{format_parameter('components')} must be at most {max(1, frame_count // _MIN_FRAMES_PER_COMPONENT)} for "
            f"{frame_count / FRAMES_PER_SECOND:,.1f} s of voiced training speech; got {components:,}."
        )

    def update_ubm(ubm: UBM, step: Step) -> UBM:
        ubm = ubm.grow(step.components, step.full)
        stride = max(1, frame_count // (_SAMPLED_FRAMES_PER_COMPONENT * components)) if step.sampled else 1
        skip = max(1, min(stride, len(paths) // _MIN_SAMPLED_SHARDS))  # a sample need not read every shard
        return ubm.maximise(_sum_over_shards(shards.compute_ubm_moments, paths[::skip], (ubm, stride // skip)))

    steps = list_training_steps(components, settings.ubm_iterations, settings.full_covariance)
    ubm_path = get_work_path(work, "ubm", [path.name for path in paths], steps)
    ubm = _iterate("Training the UBM", ubm_path, UBM.standard(settings.front_end.dimension), update_ubm, steps)

    statistics = [get_work_path(work, "statistics", ubm_path.name, path.name) for path in paths]
    tasks = list(zip(train.shards, statistics, strict=True))
    list(track(parallel_map(shards.write_statistics, tasks, ubm), "Statistics", len(tasks)))

    def update_loading(model: PrecisionModel, _: object) -> PrecisionModel:
        return total_variability.maximise(_sum_over_shards(shards.compute_loading_expectations, statistics, model))

    shape = components, settings.front_end.dimension, settings.dimension
    model = total_variability.draw_random_model(shape, settings.seed)
    model_path = get_work_path(work, "loading", ubm_path.name, settings.dimension, settings.iterations, settings.seed)
    model = _iterate("Training T", model_path, model, update_loading, range(settings.iterations))
    return Extractor(settings.front_end, ubm, total_variability.rotate(model, ubm.weights)), model_path


def _iterate(task: str, path: Path, model: Model, update: Callable[[Model, Any], Model], steps: Sequence) -> Model:
    """Apply the remaining ``steps`` to ``model``, saving it after each."""
    done = 0
    if path.exists():
        saved = load(path)
        done = int(saved.pop("done"))
        model = type(model)(**{each.name: saved[each.name] for each in fields(model)})
    for index, step in enumerate(track(steps, task)):
        if index >= done:
            model = update(model, step)
            shards.save(path, asdict(model) | {"done": index + 1})
    return model


def _sum_over_shards(work: Callable[[list[Path], Any], Any], paths: list[Path], shared: object) -> Any:
    """A sum is as large as the model, so each task adds up several shards; how many never depends on the workers."""
    groups = [paths[rows] for rows in split_into_blocks(len(paths), math.isqrt(len(paths)) // 2)]
    return reduce(iadd, parallel_map(work, groups, shared))


def _extract_cuts(
    name: str, part: _Part, extractor: Extractor, extractor_path: Path, settings: CorpusSettings
) -> dict[str, ArrayLike | Streamed]:
    """One part's arrays."""
    dependencies = extractor_path.name, settings.rungs, settings.compact
    paths = [get_work_path(extractor_path.parent, "cuts", dependencies, shard.path.name) for shard in part.shards]
    tasks, shared = list(zip(part.shards, paths, strict=True)), (extractor, settings.rungs, settings.compact)
    results = track(parallel_map(shards.write_cuts, tasks, shared), f"I-vectors, {_TITLES[name]}", len(tasks))
    sizes, max_frames, types = zip(*results, strict=True)
    copies = list_copies(name == "train", settings.augment)
    index_dtype = np.int16 if max(*max_frames, len(part.recordings) * len(copies)) < 2**15 else np.int32

    def stream(array: str, dtype: DTypeLike) -> Streamed:
        shape = sum(sizes), *load(paths[0])[array].shape[1:]
        return Streamed(shape, np.dtype(dtype), lambda: (load(path)[array] for path in paths))

    def renumber_cuts() -> Iterator[np.ndarray]:
        for path, offset in zip(paths, accumulate(part.recordings_per_shard, initial=0), strict=False):
            yield load(path)["cuts"] + np.array([offset * len(copies), 0, 0, 0], np.int32)

    genders = [utterance.gender for utterance in part.recordings.values() if utterance.gender]
    return {
        f"{name}_recordings": list(part.recordings),
        f"{name}_speakers": [str(utterance.speaker) for utterance in part.recordings.values()],
        **({f"{name}_genders": genders} if genders else {}),
        f"{name}_copies": np.array([(row, *copy) for row in range(len(part.recordings)) for copy in copies], np.int32),
        f"{name}_cuts": Streamed((sum(sizes), 4), np.dtype(index_dtype), renumber_cuts),
        f"{name}_voiced_frames": stream("voiced_frames", index_dtype),
        f"{name}_means": stream("means", np.float16),
        f"{name}_counts": stream("counts", np.result_type(*set(types))),
    }
