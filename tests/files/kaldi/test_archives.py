import struct

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files.embeddings import read_embeddings, write_embeddings
from tests.files.builders import (
    IDS,
    MEANS,
    make_upload,
)


def test_kaldi_samples(samples):
    archive = read_embeddings(samples / "kaldi/xvec128.ark", utt2spk=samples / "kaldi/utt2spk")
    assert (archive.means.shape, archive.ids[0], len(set(archive.speakers))) == (
        (48, 128),
        "ES2005a_0000-00000192-00000336",
        4,
    )
    assert_allclose(archive.means[0, :2], [0.02547704, -0.03946201], atol=1e-8)
    for name in ("xvec128.scp", "xvec128_first5.txt.ark", "xvec128_first5.double.ark"):
        part = read_embeddings(samples / "kaldi" / name)
        assert_array_equal(part.ids, archive.ids[: len(part)])
        assert_allclose(part.means, archive.means[: len(part)], atol=1e-7)


def test_hyperion_samples(samples):
    binary, text = (read_embeddings(f"scp:{samples}/hyperion/vec_{kind}.scp") for kind in "bt")
    assert (binary.means.shape, binary.ids[0]) == ((6, 600), "lre17_aaadilvf.flac")
    assert_allclose(binary.means[0, :3], [-2.082804, -1.047133, 0.03064918], atol=1e-6)
    assert_allclose(text.means, binary.means, atol=3e-7)
    for name in ("feat1_b.ark", "feat1_b.scp", "feat1_c2.ark"):
        with pytest.raises(InputError, match="frame features"):
            read_embeddings(samples / "hyperion" / name)
    with pytest.raises(InputError, match="unclear which array"):
        read_embeddings(samples / "hyperion/core-core_det5_key.h5")


def test_written_archive_equals_kaldis(samples, tmp_path):
    write_embeddings(tmp_path / "a.ark", read_embeddings(samples / "kaldi/enroll_mean.ark"))
    assert (tmp_path / "a.ark").read_bytes() == (samples / "kaldi/enroll_mean.ark").read_bytes()


def test_mixed_entry_types_and_interleaved_index(tmp_path):
    size = b"\x04" + struct.pack("<i", 3)
    entries = [
        b"a \0BFV " + size + MEANS[0].astype("<f4").tobytes(),
        b"b \0BDV " + size + MEANS[1].astype("<f8").tobytes(),
        b"c [ -0.75 4 0.125 ]\n",
    ]
    (tmp_path / "mixed.ark").write_bytes(b"".join(entries))
    (tmp_path / "other.ark").write_bytes(entries[1])
    last = len(entries[0] + entries[1]) + 2
    (tmp_path / "x.scp").write_text(f"a mixed.ark:2\nb other.ark:2\nc mixed.ark:{last}\n")
    for name in ("mixed.ark", "x.scp"):
        result = read_embeddings(tmp_path / name)
        assert (result.ids.tolist(), result.means.tolist()) == (["a", "b", "c"], MEANS.tolist())


def test_truncated_archive_error_names_file_and_key(tmp_path):
    write_embeddings(tmp_path / "cut.scp", Embeddings(MEANS, ids=IDS))
    (tmp_path / "cut.ark").write_bytes((tmp_path / "cut.ark").read_bytes()[:-4])
    for name in ("cut.ark", "cut.scp"):
        with pytest.raises(InputError, match=r"cut\.ark.*'007' is truncated: 4 of its bytes"):
            read_embeddings(tmp_path / name)


def test_scp_prefers_working_directory_and_never_runs_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_embeddings("lists/x.ark", Embeddings([[1.0]], ids=["a"]))
    (tmp_path / "lists/x.scp").write_text("a x.ark:2\n")
    assert read_embeddings("lists/x.scp").means == 1
    write_embeddings("x.ark", Embeddings([[2.0]], ids=["a"]))
    assert read_embeddings("lists/x.scp").means == 2
    (tmp_path / "bad.scp").write_text("a touch marker |\n")
    with pytest.raises(InputError, match="line 1, is a command"):
        read_embeddings("bad.scp")
    assert not (tmp_path / "marker").exists()


def test_scp_range_is_rejected_as_a_range(tmp_path):
    write_embeddings(tmp_path / "x.ark", Embeddings(MEANS, ids=list("abc")))
    (tmp_path / "list").write_text("a x.ark:2[0:1]\n")
    with pytest.raises(InputError, match=r"line 1, selects the range \[0:1\]"):
        read_embeddings(tmp_path / "list")


def test_scp_key_may_be_quoted(tmp_path):
    write_embeddings(tmp_path / "x.ark", Embeddings(MEANS, ids=list("abc")))
    (tmp_path / "list.scp").write_text('"my id" x.ark:2\n')
    assert read_embeddings(tmp_path / "list.scp").ids.tolist() == ["my id"]


@pytest.mark.parametrize("suffix", [".ark", ".txt"])
def test_archive_truncated_inside_any_entry_is_rejected(tmp_path, suffix):
    write_embeddings(path := tmp_path / f"a{suffix}", Embeddings(MEANS, ids=IDS))
    data = path.read_bytes()
    ends = [data.index(id_.encode() + b" ") for id_ in IDS[1:]] + [len(data)]
    # A text entry is complete without its line feed.
    row_counts = {end - cut: count for count, end in enumerate(ends, 1) for cut in range(1 + (suffix == ".txt"))}
    for size in range(1, len(data) + 1):
        if size in row_counts:
            assert_array_equal(read_embeddings(make_upload(data[:size], "a.ark")).means, MEANS[: row_counts[size]])
        else:
            with pytest.raises(InputError, match=r"In a\.ark, the (first )?entry"):
                read_embeddings(make_upload(data[:size], "a.ark"))
