import numpy as np
import pytest

from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files.embeddings import read_embeddings, write_embeddings
from tests.files.builders import (
    IDS,
    MEANS,
    make_npy,
)


def test_one_npy_per_utterance(tmp_path):
    for id_, vector in zip(IDS, [MEANS[0], MEANS[1:2], MEANS[None, 2:]], strict=True):
        (tmp_path / id_).parent.mkdir(exist_ok=True)
        np.save(tmp_path / f"{id_}.npy", vector)
    (tmp_path / "._007.npy").write_bytes(b"macOS metadata")
    (tmp_path / "README").touch()
    result = read_embeddings(tmp_path)
    assert (len(result), result.means[result.rows_of(IDS)].tolist()) == (3, MEANS.tolist())


def test_numbered_archives(tmp_path):
    write_embeddings(tmp_path / "xvector.1.scp", Embeddings(MEANS[:2], ids=IDS[:2]))
    write_embeddings(tmp_path / "xvector.10.scp", Embeddings(MEANS[2:], ids=IDS[2:]))
    result = read_embeddings(tmp_path)
    assert (result.ids.tolist(), result.means.tolist()) == (IDS, MEANS.tolist())


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, r"no \.npy or \.ark files"),
        ({"x.1.ark": b"a [ 1 ]", "spk_x.ark": b"s [ 1 ]"}, r"both spk_x\.ark and x\.1\.ark"),
        ({"x.1.ark": b"a [ 1 ]", "x.2.ark": b"a [ 2 ]"}, "'a' occurs more than once"),
        ({"a.npy": make_npy(MEANS).data}, r"a\.npy must hold one vector.*\(3, 3\)"),
        ({"a.npy": make_npy([1.0]).data, "b.npy": make_npy([1.0, 2.0]).data}, r"b\.npy must hold.*dimension 1"),
    ],
)
def test_errors_name_the_file(tmp_path, files, message):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_embeddings(tmp_path)
