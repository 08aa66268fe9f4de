import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as npst
from numpy.testing import assert_array_equal

from explorer.errors import InputError
from explorer.files.binary.npz import read_arrays, read_npy, read_npz, write_arrays
from explorer.files.source import Upload


@given(npst.arrays(npst.floating_dtypes() | npst.integer_dtypes(), npst.array_shapes(min_dims=0, min_side=0)))
def test_arrays_round_trip(tmp_path, array):
    write_arrays(tmp_path / "a.npz", "thing", 2, {"a": array})
    result = read_arrays(tmp_path / "a.npz", "thing", 3)
    assert (list(result), result.version, result["a"].dtype) == (["a"], 2, array.dtype)
    np.testing.assert_array_equal(result["a"], array)


def test_errors_name_format_version_and_missing_array(tmp_path):
    write_arrays(path := tmp_path / "a.npz", "thing", 2, {})
    with pytest.raises(InputError, match="not a 'model' file: it is a 'thing' file"):
        read_arrays(path, "model", 2)
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
        read_arrays(path, "thing", 1)
    with pytest.raises(InputError, match="no array 'means'"):
        read_arrays(path, "thing", 2)["means"]


def test_pickled_objects_are_rejected(tmp_path):
    np.savez(tmp_path / "a.npz", ids=np.array(["a", None], dtype=object))
    with pytest.raises(InputError, match=r"'ids'.*pickled.*dtype=str"):
        read_npz(tmp_path / "a.npz")


def test_header_that_declares_a_petabyte_is_rejected():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)})
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.npy", header.getvalue())
    for read, data in ((read_npy, header), (read_npz, packed)):
        with pytest.raises(InputError, match="declares the shape"):
            read(Upload("a", data.getvalue()))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_corruption_raises_input_error_or_changes_no_value(save):
    arrays = {"a": np.arange(20.0), "b": np.array(["x", "y"])}
    save(original := io.BytesIO(), **arrays)
    rng, accepted_count = np.random.default_rng(0), 0
    for _ in range(400):
        data = np.frombuffer(original.getvalue(), np.uint8).copy()
        data[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
        try:
            result = read_npz(Upload("a.npz", data.tobytes()))
        except InputError:
            continue
        for name, array in result.items():
            assert_array_equal(array, arrays[name])
        accepted_count += 1
    assert 10 < accepted_count < 200  # some of a zip file's metadata has no checksum
