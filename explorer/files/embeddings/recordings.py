"""Finding the recording of each embedding when no file was specified for it."""

import re
import warnings
from pathlib import Path

import numpy as np

from explorer.arrays import Texts
from explorer.embeddings import Embeddings
from explorer.errors import InputError, InputWarning
from explorer.files.access import is_standard_stream, record_input
from explorer.files.labels import read_utt2session
from explorer.files.limits import check_ids

_KALDI_FILES = ("utt2session", "segments")
# The groups are the recording and its speaker. Kaldi's recipes join VoxCeleb's three parts with hyphens.
_VOXCELEB_ID = re.compile(r"(?:.*/)?((id\d{5})(?:/[^/]+(?=/)|-[\w-]{11}(?=-\d{5}$)))[/-][^/]+")
_PATH_ID = re.compile(r"((?:.*/)?([^/]+)/[^/]+)/[^/]+")


def read_adjacent_recordings(path: Path, embeddings: Embeddings) -> Texts | None:
    """Return the recordings from ``utt2session`` or ``segments`` beside ``path``, if one lists every embedding."""
    if is_standard_stream(path) or not (path.is_file() or path.is_dir()):
        return None
    directory = path if path.is_dir() else path.parent
    for file in filter(Path.is_file, (directory / name for name in _KALDI_FILES)):
        record_input(file)  # its error must not be caught below
        try:
            recordings = read_utt2session(file)
        except InputError as error:
            # The file was not requested, and may be unrelated.
            warnings.warn(f"Recordings were not read: {error}", InputWarning, stacklevel=3)
            continue
        labels = [recordings.get(id_, "") for id_ in embeddings.ids.tolist()]
        if all(labels):
            check_ids(str(file), labels)
            return np.array(labels)
    return None


def infer_recordings(ids: list[str], speakers: Texts | None) -> Texts | None:
    """Return ``speaker/video`` if every id is unambiguously ``speaker/video/n``; otherwise None.

    That holds for VoxCeleb's ids, and for other paths whose first part corresponds one-to-one to ``speakers``:
    ``train/speaker/n`` has the same syntax.
    """
    if all(map(_VOXCELEB_ID.fullmatch, ids)):
        return np.array([match[1] for match in map(_VOXCELEB_ID.fullmatch, ids) if match])
    if speakers is None or not all(map(_PATH_ID.fullmatch, ids)):
        return None
    recordings, directories = zip(*(match.groups() for match in map(_PATH_ID.fullmatch, ids) if match), strict=True)
    labels = speakers.tolist()
    is_one_to_one = len(set(directories)) == len(set(labels)) == len(set(zip(directories, labels, strict=True)))
    # With one speaker, any constant directory would correspond.
    return np.array(recordings) if is_one_to_one and (len(set(labels)) > 1 or directories[0] == labels[0]) else None
