"""Embeddings in a directory: one ``.npy`` per utterance, or the numbered Kaldi archives of parallel jobs."""

import glob
import re
from functools import partial
from pathlib import Path

import numpy as np

from explorer.compute.progress import report_progress
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files.binary.npz import read_npy
from explorer.files.embeddings.content import build_embeddings
from explorer.files.kaldi.archives import read_ark
from explorer.files.limits import MAX_DIMENSION
from explorer.files.source import check_vector_count

_FILE_NAME = re.compile(r"(.+)\.(npy|ark)(?:\.gz)?", re.IGNORECASE)


def read_embedding_directory(directory: Path) -> Embeddings:
    """Read the files below ``directory`` in sorted order. An ``.npy`` file's id is its relative path less the suffix.

    Raises:
        InputError: if the directory has no such files, or files of more than one series or dimension.
    """
    # Unlike Path.rglob, glob follows symbolic links and skips hidden files.
    names = sorted(Path(name).as_posix() for name in glob.iglob("**", root_dir=directory, recursive=True))  # noqa: PTH207
    matches = [match for name in names if (match := _FILE_NAME.fullmatch(name)) and not (directory / name).is_dir()]
    if not matches:
        raise InputError(f"{directory} holds no .npy or .ark files. Name the file of embeddings.")
    # Kaldi writes spk_xvector.ark, the speaker means, beside xvector.1.ark, xvector.2.ark, …
    series = {"npy" if each[2].lower() == "npy" else re.sub(r"\d+", "0", each[0]): each[0] for each in matches}
    if len(series) > 1:
        first, second, *_ = series.values()
        raise InputError(
            f"{directory} holds both {first} and {second}, which are not one numbered series. Name one file, such as "
            "the .scp that indexes the embeddings."
        )
    ids: list[str] = []
    blocks: list[np.ndarray] = []
    for file_count, match in enumerate(matches, 1):
        path = directory / match[0]
        if "npy" in series:
            ids.append(match[1])
            blocks.append(read_npy(path, partial(_check_single_vector, path)).reshape(1, -1))
        else:
            archive = read_ark(path)
            ids += archive.ids.tolist()
            blocks.append(archive.means)
        if blocks[-1].shape[1] != blocks[0].shape[1] or blocks[-1].dtype.kind not in "fiu":
            raise InputError(
                f"{path} must hold numeric vectors of dimension {blocks[0].shape[1]}, as in {matches[0][0]}; "
                f"got dimension {blocks[-1].shape[1]} and dtype {blocks[-1].dtype}."
            )
        check_vector_count(directory, len(ids), blocks[0].shape[1])
        report_progress(f"Reading {directory}", file_count, len(matches))
    return build_embeddings(directory, {"means": np.concatenate(blocks), "id": ids})


def _check_single_vector(path: Path, shape: tuple[int, ...]) -> None:
    if not shape or set(shape[:-1]) - {1} or not 1 <= shape[-1] <= MAX_DIMENSION:
        raise InputError(
            f"{path} must hold one vector of dimension 1 to {MAX_DIMENSION:,}; got shape {shape}. "
            "To read a matrix of embeddings, name its file instead of the directory."
        )
