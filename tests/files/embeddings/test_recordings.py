import numpy as np
import pytest

from explorer.embeddings import Embeddings
from explorer.errors import InputError, InputWarning
from explorer.files.embeddings import read_embeddings, write_embeddings
from tests.files.builders import (
    MEANS,
    make_npz,
    make_upload,
)


@pytest.fixture
def archive(tmp_path):
    write_embeddings(tmp_path / "x.ark", Embeddings(MEANS, ids=list("abc")))
    return tmp_path / "x.ark"


def test_precedence_of_argument_utt2session_and_segments(archive):
    assert read_embeddings(archive).recordings is None
    archive.with_name("segments").write_text("c r2 0 1.5\na r1 0 1.5\nb r1 1.5 3\n")
    assert read_embeddings(archive).recordings.tolist() == ["r1", "r1", "r2"]
    archive.with_name("utt2session").write_text("a s1\nb s2\nc s2\n")
    assert read_embeddings(archive).recordings.tolist() == ["s1", "s2", "s2"]
    assert read_embeddings(archive, utt2session=make_upload("a 1\nb 2\nc 1\n")).recordings.tolist() == list("121")
    assert read_embeddings(make_upload(archive.read_bytes(), str(archive))).recordings is None


def test_incomplete_file_is_an_error_only_if_it_was_specified(archive):
    (segments := archive.with_name("segments")).write_text("a r1 0 1.5\nb r1 1.5 3\n")
    assert read_embeddings(archive).recordings is None
    with pytest.raises(InputError, match="no line for 'c'"):
        read_embeddings(archive, utt2session=segments)
    segments.write_bytes(b"\xff")
    with pytest.warns(InputWarning, match="Recordings were not read"):
        assert read_embeddings(archive).recordings is None


@pytest.mark.parametrize(
    ("ids", "speakers", "expected"),
    [
        ("id10001/v/1.wav id10001/v/2.wav /data/id10002/v/1.wav", None, ["id10001/v", "id10001/v", "id10002/v"]),
        ("id10001-1zc-whmdeo4-00001 id10001-1zc-whmdeo4-00002", None, ["id10001-1zc-whmdeo4"] * 2),
        ("ann/1/a ann/1/b bo/1/a", list("AAB"), ["ann/1", "ann/1", "bo/1"]),
        ("ann/1/a ann/1/b bo/1/a", None, None),
        ("train/ann/1 train/bo/1 test/cy/1", list("ABC"), None),
        ("train/ann/1 train/ann/2", list("AA"), None),
        ("ann/1/a ann/b bo/1/a", list("AAB"), None),
        ("id10001/1.wav id10001/2.wav", None, None),
    ],
)
def test_recordings_are_inferred_only_from_unambiguous_ids(ids, speakers, expected):
    labels = {"speakers": speakers} if speakers else {}
    result = read_embeddings(make_npz(means=MEANS[: len(ids.split())], ids=ids.split(), **labels))
    assert np.asarray(result.recordings).tolist() == expected
