"""Small inputs in each format, shared by the tests of the readers."""

import io
import os
import threading

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from explorer.errors import InputError
from explorer.files.embeddings import read_embeddings
from explorer.files.source import Upload
from tests.memory import with_peak_bytes

ROWS = [("a", "x", 1.5, True), ("a", "y", -0.25, False), ("b", "x", -2.0, False), ("b", "y", 0.75, True)]
IDS = ["s1/001.wav", "s2/001.wav", "007"]
MEANS = np.array([[0.5, -1.25, 2.0], [1.5, 0.25, -3.5], [-0.75, 4.0, 0.125]])
FRAME = pd.DataFrame(MEANS, index=IDS)


def format_trials(template, header="", words=("nontarget", "target")):
    """ROWS as text; the fields of ``template`` are e(nrol), t(est), s(core) and l(abel)."""
    return header + "".join(template.format(e=e, t=t, s=s, l=words[label]) + "\n" for e, t, s, label in ROWS)


SCORES = format_trials("{e} {t} {s} {l}")
CSV_SCORES = format_trials("{e},{t},{s},{l}", "enrol,test,score,label\n")


def format_vectors(template, header=""):
    return header + "".join(template.format(*row, id=id_) + "\n" for id_, row in zip(IDS, MEANS.tolist(), strict=True))


def get_rows(trials):
    columns = (trials.enrol, trials.test, trials.scores, trials.is_target)
    return list(zip(*(column.tolist() for column in columns if column is not None), strict=True))


def make_upload(content, name="file"):
    return Upload(name, content if isinstance(content, bytes) else content.encode())


def make_npy(array):
    np.save(file := io.BytesIO(), array)
    return make_upload(file.getvalue())


def make_npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return make_upload(file.getvalue())


def make_hdf5(arrays, **options):
    with h5py.File(data := io.BytesIO(), "w", **options) as file:
        for path, array in arrays.items():
            file[path] = array
    return make_upload(data.getvalue())


def make_parquet(columns, **options):
    parquet.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return make_upload(file.getvalue())


def write_to_pipe(path, data):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=(data,), daemon=True).start()
    return path


def measure_rejection_bytes(content, message):
    """The peak memory that read_embeddings uses to reject ``content`` with ``message``."""

    def assert_rejected():
        with pytest.raises(InputError, match=message):
            read_embeddings(make_upload(content))

    return with_peak_bytes(assert_rejected)[1]
