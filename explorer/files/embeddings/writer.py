"""Writing embeddings in the format that the output's name selects."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from explorer.embeddings import Embeddings
from explorer.errors import InputError, InputWarning
from explorer.files.access import is_standard_stream, protect_files
from explorer.files.embeddings.store import save_embeddings
from explorer.files.kaldi.archives import check_kaldi_keys, read_ark, read_scp, write_ark
from explorer.files.source import KALDI_SPECIFIER

_UNSUPPORTED_SUFFIXES = ".npy .h5 .hdf5 .csv .tsv .gz .json .mat .pt .pkl .parquet .xlsx"


class _Output(NamedTuple):
    path: Path
    is_archive: bool
    is_text: bool = False
    scp: Path | None = None


def write_embeddings(path: str | os.PathLike[str], embeddings: Embeddings) -> None:
    """Write embeddings atomically.

    Args:
        path: ``.ark`` for a binary Kaldi archive, ``.txt`` for a text one, ``.scp`` for an index and a binary archive
            beside it, or Kaldi's ``ark:ARK``, ``ark,t:ARK`` or ``ark,scp:ARK,SCP``. These store only ids and float32
            vectors. Any other name gives this package's ``.npz``, which stores everything.
        embeddings: the embeddings to write.

    Raises:
        InputError: as for `list_output_paths`.
    """
    output = _parse_output(path)
    if not output.is_archive:
        save_embeddings(output.path, embeddings)
        return
    write_ark(output.path, embeddings, text=output.is_text, scp=output.scp)
    if embeddings.uncertainty is not None:
        message = (
            f"{output.path} holds the vectors without their uncertainty and extractor id, which only an .npz keeps."
        )
        warnings.warn(message, InputWarning, stacklevel=2)


def list_output_paths(path: str | os.PathLike[str], ids: Sequence[str] = ()) -> list[Path]:
    """Validate an output before the embeddings are computed.

    Args:
        path: as for `write_embeddings`.
        ids: the ids that will be written, if they are known.

    Returns:
        The files that `write_embeddings` would write.

    Raises:
        InputError: if the format is unsupported or cannot hold ``ids``, or if the archive beside an ``.scp`` exists
            and that ``.scp`` does not index all of it.
    """
    output = _parse_output(path)
    if output.is_archive:
        check_kaldi_keys(ids)
    return [output.path, *([output.scp] if output.scp else [])]


def _parse_output(path: str | os.PathLike[str]) -> _Output:
    name = os.fspath(path)
    specifier = KALDI_SPECIFIER.match(name)
    options = specifier[0][:-1].split(",") if specifier else []
    target, is_text = name[specifier.end() if specifier else 0 :], "t" in options
    suffix = Path(target).suffix.lower()
    if specifier and (not target or "|" in (target[0], target.strip()[-1:])):
        raise InputError(f"The output {name!r} must name a file; commands are never run.")
    if suffix in _UNSUPPORTED_SUFFIXES.split() or (specifier and suffix == ".npz"):
        raise InputError(f"Embeddings are written as .npz, or Kaldi's .ark, .scp or .txt; got {name!r}.")
    if "ark" in options and "scp" in options:
        archive, *indexes = target.split(",")
        is_ordered = options.index("ark") < options.index("scp")
        if not (is_ordered and len(indexes) == 1 and archive and indexes[0]) or is_standard_stream(archive):
            raise InputError(f"An archive and its index must be named as ark,scp:ARK_FILE,SCP_FILE; got {name!r}.")
        if os.path.realpath(archive) == os.path.realpath(indexes[0]):
            raise InputError(f"The archive and its index must be different files; got {name!r}.")
        return _Output(Path(archive), True, is_text, Path(indexes[0]))
    if "ark" in options:
        return _Output(Path(target), True, is_text)
    if suffix == ".scp":
        return _Output(_get_implicit_archive(Path(target)), True, is_text, Path(target))
    if specifier:
        raise InputError(f"An index needs an archive, as in ark,scp:ARK_FILE,SCP_FILE; got {name!r}.")
    return _Output(Path(target), suffix in (".ark", ".txt"), suffix == ".txt")


def _get_implicit_archive(scp: Path) -> Path:
    """The caller did not name the archive beside ``scp``, so it is replaced only if ``scp`` indexes all of it."""
    archive = scp.with_suffix(".ark")
    # realpath reduces "missing/../name" to "name", as `atomic_write` does.
    real_scp, real_archive = (Path(os.path.realpath(path)) for path in (scp, archive))
    if real_archive.is_file() and not _is_complete_index(real_scp, real_archive):
        raise InputError(
            f"Writing {scp} would also replace {archive}, which {scp} does not index in full. "
            f"Choose another name, or name both files: ark,scp:{archive},{scp}"
        )
    return archive


def _is_complete_index(scp: Path, archive: Path) -> bool:
    try:
        with protect_files():  # a separate record, since these are not the command's inputs
            indexed, stored = read_scp(scp), read_ark(archive)
    except InputError:
        return False
    return np.array_equal(indexed.ids, stored.ids) and np.array_equal(indexed.means, stored.means)
