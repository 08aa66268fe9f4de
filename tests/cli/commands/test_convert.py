import gzip
from pathlib import Path

import numpy as np
import pytest

from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files.embeddings import read_embeddings, write_embeddings


@pytest.fixture(autouse=True)
def write_inputs(run):
    write_embeddings("xvector.scp", Embeddings(np.eye(3), ids=list("abc")))
    Path("subset.scp.gz").write_bytes(gzip.compress(b"a xvector.ark:2\n"))
    Path("segments").write_text("a r 0 1.5\nb r 1.5 3\nc s 0 1.5\n")


@pytest.mark.parametrize(
    "arguments",
    [
        "subset.scp.gz --out xvector.ark",
        "subset.scp.gz --out ark:xvector.ark",
        "subset.scp.gz --out xvector.scp",
        "xvector.ark --out ark,scp:new.ark,xvector.ark",
        "xvector.ark --out segments",
        ". --out xvector.ark",
    ],
)
def test_no_input_is_replaced(run, arguments):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match="is also an input"):
        run(f"convert {arguments}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_write_specifier_names_both_files(run):
    run("convert subset.scp.gz --out ark,scp:y.ark,z.scp")
    assert Path("z.scp").read_text() == "a y.ark:2\n"
    assert read_embeddings("z.scp").means.tolist() == [[1, 0, 0]]


def test_recordings_are_stored(run):
    Path("sessions").write_text("a 1\nb 2\nc 2\n")
    run("convert xvector.scp --utt2session sessions --out all.npz")
    assert read_embeddings("all.npz").recordings.tolist() == list("122")
