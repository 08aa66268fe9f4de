"""Detecting the format of a file of embeddings or ids from its content, and dispatching to its parser."""

import math
import re
from pathlib import Path

from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files.binary.hdf5 import is_hdf5, read_hdf5
from explorer.files.binary.npz import NPY_MAGIC, ZIP_MAGIC, decode_labels, read_npy, read_npz
from explorer.files.binary.parquet import PARQUET_MAGIC, read_parquet
from explorer.files.embeddings import store
from explorer.files.embeddings.arrays import extract_content, extract_ids
from explorer.files.embeddings.content import Content
from explorer.files.embeddings.directory import read_embedding_directory
from explorer.files.kaldi.archives import read_ark, read_scp
from explorer.files.labels import read_ids
from explorer.files.source import (
    Source,
    Upload,
    buffer_if_pipe,
    check_vector_count,
    get_source_name,
    prefix_errors_with_filename,
    read_head,
    to_path,
)

_ARK = re.compile(rb"\s*\S+ \0B|\S+  \[ |[^\s,;]*\s*[^\s,;]+[ \t]+\[(\s|[-+.\de]+ [-\d])")
# A title such as "Exported 12:30" has the syntax of an entry, so without ".ark" the next line must have it too.
_SCP = re.compile(rb"\s*\S+[ \t]+[^\n]+(\.ark:\d+(\[.*\])?|\|)[ \t\r]*(\n|\Z)|(\s*\S+[ \t]+\S+:\d+\s*?(\n|\Z)){2}")
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_TEXT_HEAD_BYTES = 4096

_CONTAINER_READERS = {"hdf5": read_hdf5, "npz": read_npz, "parquet": read_parquet}
_KALDI_READERS = {"ark": read_ark, "scp": read_scp}


def parse_embedding_file(source: Source) -> Embeddings | Content:
    """Return complete `Embeddings` for a format that always has ids; otherwise the unvalidated content."""
    if not isinstance(source, Upload) and to_path(source).is_dir():
        return read_embedding_directory(to_path(source))
    source = buffer_if_pipe(source)
    file_format = _detect_format(source)
    if file_format in _KALDI_READERS:
        return _KALDI_READERS[file_format](source)
    if file_format == "npy":
        return {"means": read_npy(source, lambda shape: check_vector_count(source, math.prod(shape[:-1]), *shape[-1:]))}
    if file_format == "text":
        from explorer.files.embeddings.tables import read_embedding_table

        return read_embedding_table(source)
    arrays = _CONTAINER_READERS[file_format](source)
    if not (arrays.format or "").startswith("plda-explorer"):
        return extract_content(arrays)
    arrays.check_format(store.FORMAT, store.VERSION)
    check_vector_count(source, *arrays["means"].shape[:2] or (0,))
    with prefix_errors_with_filename(source):
        return store.load_embeddings(arrays)


def read_id_list(source: Source) -> list[str]:
    """Return the ids of a file in any format that embeddings may have, in order."""
    source = buffer_if_pipe(source)
    file_format = _detect_format(source)
    if file_format == "npy":
        array = read_npy(source)
        return decode_labels(get_source_name(source), array.ravel() if array.size in array.shape else array)
    if file_format in _CONTAINER_READERS:
        return extract_ids(_CONTAINER_READERS[file_format](source))
    return read_ark(source).ids.tolist() if file_format == "ark" else read_ids(source)


def _detect_format(source: Source) -> str:
    head, name = read_head(source), get_source_name(source).lower()
    for magic, file_format in ((NPY_MAGIC, "npy"), (ZIP_MAGIC, "npz"), (PARQUET_MAGIC, "parquet")):
        if head.startswith(magic):
            return file_format
    if is_hdf5(head):
        return "hdf5"
    if _PICKLE.match(head):
        raise InputError(
            f"{get_source_name(source)} is a pickle, which is never loaded. Save its arrays with numpy.savez."
        )
    suffix = Path(name.removesuffix(".gz")).suffix
    if _ARK.match(head, 0, _TEXT_HEAD_BYTES) or suffix == ".ark":
        return "ark"
    if _SCP.match(head, 0, _TEXT_HEAD_BYTES) or suffix == ".scp" or name.startswith(("scp:", "scp,")):
        return "scp"
    return "text"
