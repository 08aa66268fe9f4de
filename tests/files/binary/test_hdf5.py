import io
from dataclasses import replace

import h5py
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from explorer.errors import InputError
from explorer.files.embeddings import read_embeddings
from explorer.files.limits import UPLOAD_LIMITS
from tests.files.builders import (
    IDS,
    MEANS,
    make_hdf5,
    make_upload,
    measure_rejection_bytes,
)


def test_one_data_set_per_id():
    result = read_embeddings(make_hdf5(dict(zip(IDS, MEANS, strict=True))))
    assert_array_equal(result.means[result.rows_of(IDS)], MEANS)


def test_one_group_per_id():
    result = read_embeddings(make_hdf5({f"{id_}/embedding": row for id_, row in zip(IDS, MEANS, strict=True)}))
    assert_array_equal(result.means[result.rows_of(IDS)], MEANS)


def test_text_counts_towards_the_unpacked_size(monkeypatch):
    monkeypatch.setattr("explorer.files.source.UPLOAD_LIMITS", replace(UPLOAD_LIMITS, unpacked_bytes=5 * 10**6))
    with h5py.File(data := io.BytesIO(), "w") as file:
        file["means"] = MEANS
        file.create_dataset("ids", (10_000,), h5py.string_dtype(), fillvalue="x" * 50_000)
    peak = measure_rejection_bytes(data.getvalue(), "unpacks to more than the limit of 5 MB")
    assert peak < 50e6  # all of it would take 500 MB


@pytest.mark.parametrize("leaf", ["", "/embedding"])
def test_linked_vectors_are_read_under_each_name(leaf):
    result = read_embeddings(make_hdf5({f"a{leaf}": MEANS[0], f"b{leaf}": MEANS[1], "c": h5py.SoftLink("/a")}))
    assert (result.ids.tolist(), result.means.tolist()) == (list("abc"), MEANS[[0, 1, 0]].tolist())


def test_dangling_link_is_rejected_and_cyclic_link_is_not_followed():
    with pytest.raises(InputError, match=r"'b' in file is a link whose target does not exist"):
        read_embeddings(make_hdf5({"a": MEANS[0], "b": h5py.SoftLink("/missing")}))
    assert read_embeddings(make_hdf5({"g/a": MEANS[0], "g/up": h5py.SoftLink("/g")})).ids.tolist() == ["g/a"]


def test_user_block_and_scale_offset_filter():
    with h5py.File(data := io.BytesIO(), "w", userblock_size=512) as file:
        file.create_dataset("embeddings", data=MEANS, scaleoffset=3)
    assert_allclose(read_embeddings(make_upload(data.getvalue())).means, MEANS, atol=1e-3)
