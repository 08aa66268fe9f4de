"""Listing audio with its labels: a Kaldi data directory, a ``speaker/recording/file`` tree, or single files."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from explorer.errors import InputError, InputWarning, format_first_item
from explorer.files.delimited.reader import DelimitedReader, quote_text
from explorer.files.kaldi.scp import read_scp_lines, resolve_entry_path
from explorer.files.labels import lookup_values, read_spk2gender, read_utt2spk
from explorer.speech.audio import Clip, Utterance

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".nist", ".aif", ".aiff", ".au", ".caf", ".w64", ".rf64"}
    | {".m4a", ".mp4", ".aac", ".webm", ".mka", ".wma", ".amr", ".3gp"}
)
# Transcripts, labels and embeddings, which corpora keep beside their audio.
_METADATA_SUFFIXES = frozenset({"", ".txt", ".md", ".json", ".csv", ".tsv", ".scp", ".ark", ".npz", ".npy"})
_COMMAND_ALTERNATIVE = "Run it yourself, save its audio as a WAV or FLAC file, and list that file's path."


def read_audio_directory(directory: str | os.PathLike[str]) -> list[Utterance]:
    """List the utterances of a Kaldi data directory (one with a ``wav.scp``) or of a tree of audio files.

    Args:
        directory: in a tree, ids are relative paths, laid out as ``speaker/recording/file`` or ``speaker/file``.
            ``utt2spk``, ``utt2session`` and ``spk2gender`` override the labels that the layout implies.

    Returns:
        The utterances, with the labels that are known. No audio file is opened.
    """
    directory = Path(directory)
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory.")
    return _read_directory(directory, speaker_depths=(2, 3))


def read_audio_paths(paths: Sequence[str | os.PathLike[str]]) -> list[Utterance]:
    """List the utterances of audio files, ``.scp`` lists and directories.

    Args:
        paths: a file's id is its path as given. If there are several paths, the ids in a tree start with the tree's
            path, so that ``s1/001.wav`` and ``s2/001.wav`` are distinct.

    Returns:
        The utterances, with the labels that are known. No audio file is opened.
    """
    utterances = []
    for path in map(Path, paths):
        if path.is_dir():
            # Any directory of audio may be given here, so only the three-level layout implies speakers.
            found = _read_directory(path, speaker_depths=(3,))
            has_prefix = len(paths) > 1 and not (path / "wav.scp").exists()
            utterances += [replace(each, id=(path / each.id).as_posix()) for each in found] if has_prefix else found
        elif path.name == "wav.scp" and path.exists():
            utterances += read_audio_directory(path.parent)
        elif path.suffix.lower() == ".scp":
            utterances += _read_wav_scp(path)
        else:
            utterances.append(Utterance(path.as_posix(), Clip(path.absolute(), str(path))))
    if repeated := [name for name, count in Counter(utterance.id for utterance in utterances).items() if count > 1]:
        raise InputError(
            f"The id {format_first_item(repeated)} occurs twice. Give each file once, and data directories separately."
        )
    return utterances


def _read_directory(directory: Path, speaker_depths: tuple[int, ...]) -> list[Utterance]:
    if (scp := directory / "wav.scp").exists():
        utterances = _read_wav_scp(scp)
        if (sides := directory / "reco2file_and_channel").exists():
            utterances = _apply_call_sides(utterances, sides)
        if (segments := directory / "segments").exists():
            utterances = _apply_segments(utterances, segments)
    else:
        utterances = _read_tree(directory, speaker_depths)
    utterances = _apply_labels(utterances, directory / "utt2spk", read_utt2spk, "id", "speaker")
    utterances = _apply_labels(utterances, directory / "utt2session", read_utt2spk, "id", "recording")
    if all(utterance.speaker for utterance in utterances):
        utterances = _apply_labels(utterances, directory / "spk2gender", read_spk2gender, "speaker", "gender")
    return utterances


def _read_tree(directory: Path, speaker_depths: tuple[int, ...]) -> list[Utterance]:
    utterances, unread = [], []
    for path in sorted(_walk_files(directory, frozenset())):
        relative = path.relative_to(directory)
        if path.suffix.lower() in AUDIO_SUFFIXES:
            labels = (relative.parts[0], "/".join(relative.parts[:2])) if len(relative.parts) in speaker_depths else ()
            utterances.append(Utterance(relative.as_posix(), Clip(path.absolute(), str(path)), *labels))
        elif path.suffix.lower() not in _METADATA_SUFFIXES:
            unread.append(path)
    if not utterances:
        raise InputError(f"{directory} holds neither a wav.scp nor audio files ({' '.join(sorted(AUDIO_SUFFIXES))}).")
    if unread:
        suffixes = " ".join(sorted({path.suffix.lower() for path in unread})[:10])
        message = f"{format_first_item(unread)} was not read: no audio suffix ({suffixes}). List audio in a wav.scp."
        warnings.warn(message, InputWarning, stacklevel=2)
    return utterances


def _walk_files(directory: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Symbolic links to directories are followed, since corpora are often assembled from them; cycles are skipped."""
    if (real_path := directory.resolve()) in ancestors:
        return
    for path in directory.iterdir():
        if not path.name.startswith("."):
            yield from _walk_files(path, ancestors | {real_path}) if path.is_dir() else [path]


def _read_wav_scp(scp: Path) -> list[Utterance]:
    utterances: dict[str, Utterance] = {}
    for line_number, name, entry in read_scp_lines(scp, _COMMAND_ALTERNATIVE):
        if name in utterances:
            raise InputError(f"{scp}, line {line_number:,}, lists {quote_text(name)} a second time.")
        path = resolve_entry_path(entry, scp)
        utterances[name] = Utterance(name, Clip(path.absolute(), str(path)), recording=name)
    if not utterances:
        raise InputError(f"{scp} is empty.")
    return list(utterances.values())


def _apply_call_sides(recordings: list[Utterance], path: Path) -> list[Utterance]:
    """Apply lines ``recording file side``. Sides are A and B, or 1 and 2, or 0 and 1 if some line has a 0."""
    table = DelimitedReader(path, usual_width=3)
    if table.width != 3:
        raise InputError(f"{path} must have 3 columns (recording, file, channel); got {table.width}.")
    rows = list(table.rows())
    first_number = 0 if any(table.text(row, 2) == "0" for row in rows) else 1
    indices = {"A": 0, "B": 1} | {str(first_number + index): index for index in range(64)}
    sides = {}
    for row in rows:
        if (side := table.text(row, 2).upper()) not in indices:
            raise table.make_line_error(row[0], f"must end in the channel A, B, 1 or 2; got {quote_text(side)}")
        sides[table.text(row, 0)] = indices[side]
    return [replace(each, clip=replace(each.clip, call_side=sides.get(each.id))) for each in recordings]


def _apply_segments(recordings: list[Utterance], path: Path) -> list[Utterance]:
    clips = {recording.id: recording.clip for recording in recordings}
    table = DelimitedReader(path, usual_width=4)
    if table.width not in (4, 5):
        raise InputError(f"{path} must have 4 columns (utterance, recording, start, end); got {table.width}.")
    utterances: dict[str, Utterance] = {}
    for row in table.rows():
        name, recording = table.text(row, 0), table.text(row, 1)
        start, end = table.get_number(row, 2), table.get_number(row, 3)
        if name in utterances:
            raise table.make_line_error(row[0], f"lists {quote_text(name)} a second time")
        if recording not in clips:
            raise table.make_line_error(
                row[0], f"names the recording {quote_text(recording)}, which wav.scp does not list"
            )
        if not (0 <= start < end or (start >= 0 and end == -1)):  # in Kaldi, −1 is the end of the file
            raise table.make_line_error(row[0], f"runs from {start:g} s to {end:g} s")
        clip = replace(
            clips[recording],
            name=f"{name} in {clips[recording].name}",
            start=start,
            end=None if end == -1 else end,
            channel=int(table.get_number(row, 4)) if table.width == 5 and row[1][4] else None,
        )
        utterances[name] = Utterance(name, clip, recording=recording)
    return list(utterances.values())


def _apply_labels(
    utterances: list[Utterance], path: Path, read_labels: Callable[[Path], dict[str, str]], key: str, label: str
) -> list[Utterance]:
    if not path.exists():
        return utterances
    values = lookup_values(read_labels(path), (getattr(utterance, key) for utterance in utterances), path)
    changes: list[dict] = [{label: value} for value in values]
    return [replace(utterance, **change) for utterance, change in zip(utterances, changes, strict=True)]
