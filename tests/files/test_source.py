import gzip
import io
import sys

import numpy as np
import pytest

from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files import limits, source
from explorer.files.binary.npz import read_npz
from explorer.files.embeddings import read_embeddings, write_embeddings
from explorer.files.source import Upload, read_bytes
from explorer.files.trials import read_scores
from tests.files.builders import (
    IDS,
    MEANS,
    ROWS,
    SCORES,
    get_rows,
    write_to_pipe,
)


def test_scores_are_read_from_a_pipe(tmp_path):
    assert get_rows(read_scores(write_to_pipe(tmp_path / "pipe", SCORES.encode()))) == ROWS


def test_upload_limits(monkeypatch):
    with pytest.raises(InputError, match=r"big\.ark is larger than the 200 MB"):
        Upload("big.ark", bytes(limits.MAX_UPLOAD_BYTES + 1))
    monkeypatch.setattr(source, "UPLOAD_LIMITS", limits.Limits(unpacked_bytes=10**6, rows=10, vectors=10))
    np.savez_compressed(packed := io.BytesIO(), a=np.zeros(10**6))
    for read, data in ((read_bytes, gzip.compress(bytes(2 * 10**6))), (read_npz, packed.getvalue())):
        with pytest.raises(InputError, match="unpacks to more than the limit"):
            read(Upload("bomb", data))


def test_truncated_gzip_is_rejected():
    with pytest.raises(InputError, match=r"a\.gz is a damaged or truncated gzip"):
        read_bytes(Upload("a.gz", gzip.compress(b"some text" * 100)[:-6]))


@pytest.mark.parametrize("name", ["x.ark", "x.scp", "x.npz", "x.txt"])
def test_embedding_format_is_detected_on_a_pipe(tmp_path, name):
    write_embeddings(tmp_path / name, Embeddings(MEANS, ids=IDS))
    result = read_embeddings(write_to_pipe(tmp_path / "pipe", (tmp_path / name).read_bytes()))
    assert (result.ids.tolist(), result.means.tolist()) == (IDS, MEANS.tolist())


def test_hyphen_reads_standard_input(tmp_path, monkeypatch):
    (tmp_path / "scores").write_text(SCORES)
    with (tmp_path / "scores").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert get_rows(read_scores("-")) == ROWS
