import gzip
import io
import pickle
import struct

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from explorer.embeddings import Embeddings
from explorer.errors import InputError, InputWarning
from explorer.files import source
from explorer.files.embeddings import read_embeddings, write_embeddings
from explorer.files.limits import UPLOAD_LIMITS
from tests.files.builders import (
    FRAME,
    IDS,
    MEANS,
    format_vectors,
    make_hdf5,
    make_npy,
    make_npz,
    make_parquet,
    make_upload,
    measure_rejection_bytes,
)
from tests.memory import with_peak_bytes


@pytest.mark.parametrize(
    "source",
    [
        make_upload(format_vectors("{id}  [ {} {} {} ]")),
        make_upload("\ufeff" + format_vectors("{id}\t[\n {} {} {} ]\n").replace("\n", "\r\n")),
        make_upload(gzip.compress(format_vectors("{id} [ {} {} {} ]").encode())),
        make_upload(format_vectors("{id},{},{},{}")),
        make_upload(format_vectors("{id} {} {} {}")),
        make_upload(
            format_vectors("{id};{};{};{}", "Export\nID;x1;x2;x3\n")
            .replace(".wav", "!")
            .replace(".", ",")
            .replace("!", ".wav")
        ),
        make_upload(format_vectors("{2}\t{id}\t{0}\t{1}", "dim_10\tname\tdim_8\tdim_9\n")),
        make_upload(format_vectors('{id},"[{}, {}, {}]"', "utt,embedding\n")),
        make_upload(format_vectors("{id},{},{},{}", "id,vector\n")),
        make_upload(FRAME.to_csv()),
        make_upload(FRAME.rename_axis("id").reset_index().to_csv()),
        make_npz(ids=IDS, embeddings=MEANS[:, None, :]),
        make_npz(names=np.array(IDS, "S"), anything=MEANS),
        make_npz(**dict(zip(IDS, MEANS, strict=True))),
        make_hdf5({"segset": IDS, "stat1": MEANS, "stat0": np.ones((3, 1))}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_format_gives_the_same_vectors(source):
    result = read_embeddings(source)
    assert (result.ids.tolist(), result.means.tolist(), result.uncertainty) == (IDS, MEANS.tolist(), None)


@pytest.mark.parametrize(
    "source",
    [
        make_upload(format_vectors("{id} [{} {} {}]")),
        make_upload(format_vectors("{id},{},{},{}", "index,0,1,2\n")),
        make_upload(format_vectors('"{id}",{},{},{}', '"","V1","V2","V3"\n')),
        make_upload(format_vectors("x.wav,{id},{},{},{}", "path,utt,x0,x1,x2\n")),
        make_upload(format_vectors("7,{id},{},{},{}", "Unnamed: 0,file,0,1,2\n")),
        make_npz(embeddings=MEANS[:, None, None], ids=np.array(IDS)[:, None], mean=MEANS[:1]),
        make_npz(arr_0=MEANS, arr_1=["s", "s", "t"], arr_2=IDS),
    ],
)
@pytest.mark.filterwarnings("error")
def test_pandas_r_and_numpy_exports(source):
    result = read_embeddings(source)
    assert (result.ids.tolist(), result.means.tolist()) == (IDS, MEANS.tolist())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            make_upload(pd.DataFrame({"id": IDS, "embedding": list(np.tile(MEANS, 20))}).to_csv()),
            "runs over several lines",
        ),
        (make_upload(format_vectors("{},{},{},40", "a,b,c,age\n")), "unclear which columns"),
        (make_hdf5({"frame/block0_values": MEANS}), "pandas store"),
        (make_npz(embeddings=np.ones((3, 1), [("vector", "f4", 4)])), "one plain array of numbers"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*skipped as a title")
def test_other_numbers_are_never_included_in_vectors(source, message):
    with pytest.raises(InputError, match=message):
        read_embeddings(source)


def test_the_nist_2014_format_vectors():
    result = read_embeddings(make_upload(format_vectors("{id},12.5,{} {} {}", "ivectorid,duration_secs,values[3]\n")))
    assert (result.ids.tolist(), result.durations.tolist(), result.means.tolist()) == (IDS, [12.5] * 3, MEANS.tolist())


def test_labels_and_variances_in_a_format_vectors():
    header = "id,Speaker,duration,age,x0,x1,x2,var0,var1,var2\n"
    with pytest.warns(InputWarning, match="'age' is not part of the vectors"):
        result = read_embeddings(make_upload(format_vectors("{id},01,2.5,40,{},{},{},1,0.5,4", header)))
    assert (result.speakers.tolist(), result.durations.tolist()) == (["01"] * 3, [2.5] * 3)
    assert_array_equal(result.means, MEANS)
    assert_array_equal(result.precisions, [[1, 2, 0.25]] * 3)


@pytest.mark.parametrize(
    ("name", "values", "precisions"),
    [
        ("variances", np.full((3, 3), 4.0), np.full((3, 3), 0.25)),
        ("std", np.full((3, 3), 2.0), np.full((3, 3), 0.25)),
        ("log_var", np.full((3, 3), np.log(4)), np.full((3, 3), 0.25)),
        ("precisions", np.full((3, 3), 4.0), np.full((3, 3), 4.0)),
        ("covariances", [4 * np.eye(3)] * 3, [np.eye(3) / 4] * 3),
    ],
)
def test_uncertainty_forms_convert_to_precisions(name, values, precisions):
    assert_allclose(read_embeddings(make_npz(means=MEANS, **{name: values})).precisions, precisions)


def test_npy_with_label_files(tmp_path):
    np.save(tmp_path / "x.npy", MEANS)
    (tmp_path / "x.ids").write_text("a\nb\nc\n")
    result = read_embeddings(
        tmp_path / "x.npy",
        spk2utt=make_upload("t c\ns b a\n"),
        utt2dur=make_upload("c 3\nb 2\na 1\nd 4\n"),
        spk2gender=make_upload("s f\nt m\n"),
        variances=make_upload("c [ 4 4 4 ]\nb [ 2 2 2 ]\na [ 1 1 1 ]\n"),
    )
    assert [result.speakers.tolist(), result.genders.tolist()] == [list("sst"), list("ffm")]
    assert [result.durations.tolist(), result.precisions[:, 0].tolist()] == [[1, 2, 3], [1, 0.5, 0.25]]
    with pytest.raises(InputError, match="one value for each of the 3 vectors"):
        read_embeddings(tmp_path / "x.npy", ids=make_upload("a\nb\n"))
    with pytest.raises(InputError, match=r"utt2spk has no line for 'b' \(and 1 other\)"):
        read_embeddings(tmp_path / "x.npy", utt2spk=make_upload("a s\n", "utt2spk"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_upload("a [ 1 2 ]\nb [ 1 nan ]\n"), "'b' holds NaN"),
        (make_upload("id,x0,x1\na,1,2\nb,nan,2\n"), "line 3, has 'nan' in column 2 .'b'"),
        (make_upload("a [ 1 2 ]\nb [ 1 ]\n"), "'b' differs from the first's dimension, 2"),
        (make_upload("a [ 1 2 ]\na [ 1 3 ]\n"), "'a' occurs more than once"),
        (make_upload("a [ 1 2 ]\nb [ 1 2"), "'b' is truncated"),
        (make_upload("a [ 1,5 2 ]\n"), "decimal point"),
        (make_upload("a [ " + "1 " * 9000 + "]"), "limit is 8,192"),
        (make_upload("a [ " + "1 " * 10**6 + "]"), "at most 8,192"),
        (make_npz(means=np.zeros((500_001, 1), np.int8)), "limit of 500,000 entries"),
        (make_upload("a," + "1," * 9000), "limit is 8,192"),
        (make_upload(format_vectors("{id},35.5,{},{},{}")), "no header"),
        (make_upload("".join(f"{row},0.5,-0.5,0.25\n" for row in range(9))), "no header"),
        (make_upload("id,x0,x2\na,1,2\n"), "lacks the column 'x1'"),
        (make_upload("a s\nb s\n"), "no columns of numbers"),
        (make_upload(pickle.dumps({"a": 1})), "pickle"),
        (make_npz(a=MEANS, b=MEANS), "unclear which array"),
        (make_npz(means=MEANS, ids=IDS, variances=np.zeros((3, 3))), "'s1/001.wav'.*variances that are zero"),
        (make_npz(format="plda-explorer embeddings", version=1, means=MEANS, ids=[b"\xff"] * 3), "ids are not text"),
        (make_npz(format="plda-explorer model", version=1), "it is a 'plda-explorer model' file"),
    ],
)
def test_errors_name_the_item(source, message):
    with pytest.raises(InputError, match=message):
        read_embeddings(source)


def test_upload_cannot_reference_a_path(tmp_path):
    write_embeddings(tmp_path / "x.scp", Embeddings(MEANS))
    with pytest.raises(InputError, match="Upload the archive"):
        read_embeddings(make_upload((tmp_path / "x.scp").read_text()))
    np.save(tmp_path / "x.npy", MEANS)
    (tmp_path / "x.ids").write_text("a\nb\nc\n")
    assert read_embeddings(make_upload((tmp_path / "x.npy").read_bytes(), str(tmp_path / "x.npy"))).ids[0] == "0"

    other = str(tmp_path / "other.h5")
    (tmp_path / "other.h5").write_bytes(make_hdf5({"means": MEANS}).data)
    layout = h5py.VirtualLayout((3, 3), "f8")
    layout[:] = h5py.VirtualSource(other, "means", (3, 3))
    for point in (
        lambda file: file.update(means=h5py.ExternalLink(other, "means")),
        lambda file: file.create_dataset("means", (3, 3), "f8", external=other),
        lambda file: file.create_virtual_dataset("means", layout),
    ):
        with h5py.File(tmp_path / "pointer.h5", "w") as file:
            point(file)
        with pytest.raises(InputError, match="another file"):
            read_embeddings(make_upload((tmp_path / "pointer.h5").read_bytes()))


def test_declared_sizes_are_rejected_before_allocation():
    size = struct.pack("<bi", 4, 2**31 - 1)
    with h5py.File(data := io.BytesIO(), "w") as file:
        file.create_dataset("means", (10**5, 1000), "f8", chunks=True)
    for content in (b"a \0BDV " + size, b"a \0BDM " + size + size, data.getvalue()):
        assert measure_rejection_bytes(content, r"truncated|declares the shape") < 50e6


@pytest.mark.parametrize(
    "text",
    [
        b"".join(
            b"%b \0BFV \4\3\0\0\0%b" % (id_.encode(), row.astype("<f4").tobytes())
            for id_, row in zip(IDS, MEANS, strict=True)
        ),
        format_vectors("{id} [ {} {} {} ]").encode(),
        format_vectors("{id},s,2.5,{},{},{}", "id,speaker,duration,x0,x1,x2\n").encode(),
    ],
    ids=["binary", "text", "csv"],
)
@pytest.mark.filterwarnings("ignore::explorer.errors.InputWarning")
def test_corruption_raises_only_input_errors_and_leaves_earlier_rows_intact(text, mutations):
    start, accepted_count = text.index(IDS[2].encode()), 0
    for tail in mutations(text[start:], 300):
        try:
            result = read_embeddings(make_upload(text[:start] + tail))
        except InputError:
            continue
        assert (result.ids[:2].tolist(), result.means[:2].tolist()) == (IDS[:2], MEANS[:2].tolist())
        accepted_count += 1
    assert 30 < accepted_count < 270


@pytest.mark.parametrize(
    "source",
    [
        make_npz(embeddings=MEANS, split=["train", "dev", "test"]),
        make_npz(arr_0=MEANS, arr_1=["train", "train", "test"]),
        make_upload(format_vectors("train,{},{},{}", "split,x0,x1,x2\n")),
    ],
)
def test_other_text_is_not_read_as_ids(source):
    assert read_embeddings(source).ids.tolist() == ["0", "1", "2"]


@pytest.mark.parametrize(
    "ids",
    [
        make_npy(IDS),
        make_npy(np.array(IDS, "S")[:, None]),
        make_npz(anything=IDS),
        make_npz(ids=IDS, speakers=list("aab")),
        make_hdf5({"utt": IDS}),
        make_parquet({"path": IDS, "split": list("aab")}),
        make_upload(format_vectors("{id} [ {} {} {} ]")),
        make_upload(gzip.compress("\n".join(IDS).encode())),
    ],
)
def test_ids_in_any_container(ids):
    assert read_embeddings(make_npy(MEANS), ids=ids).ids.tolist() == IDS


@pytest.mark.parametrize(("shape", "message"), [((10**7, 1), "500,000 entries"), ((10**4, 8000), "limit of 500 MB")])
def test_npy_beyond_a_limit_is_rejected_before_allocation(tmp_path, monkeypatch, shape, message):
    monkeypatch.setattr(source, "PATH_LIMITS", UPLOAD_LIMITS)
    np.lib.format.open_memmap(tmp_path / "sparse.npy", "w+", np.float32, shape)

    def assert_rejected():
        with pytest.raises(InputError, match=message):
            read_embeddings(tmp_path / "sparse.npy")

    assert with_peak_bytes(assert_rejected)[1] < 10e6
