import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from numpy.testing import assert_array_equal

from explorer.embeddings import Embeddings
from explorer.errors import InputError, InputWarning
from explorer.files.embeddings import list_output_paths, read_embeddings, write_embeddings
from explorer.uncertainty import PrecisionModel, Uncertainty, ZeroOrderStatistics
from tests.files.builders import (
    IDS,
    MEANS,
    make_npz,
)

KEY_STRATEGY = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
VECTOR_STRATEGY = npst.arrays(np.float32, (4, 3), elements=st.floats(width=32, allow_nan=False, allow_infinity=False))


@pytest.mark.parametrize("suffix", [".ark", ".txt", ".scp", ".npz"])
@given(st.lists(KEY_STRATEGY, min_size=4, max_size=4, unique=True), VECTOR_STRATEGY)
@example([";", "0", "1", "2"], np.zeros((4, 3), np.float32))
def test_vectors_round_trip(tmp_path, suffix, ids, means):
    write_embeddings(tmp_path / f"a b{suffix}", Embeddings(means, ids=ids))
    result = read_embeddings(tmp_path / f"a b{suffix}")
    assert result.ids.tolist() == ids
    assert_array_equal(result.means.astype(np.float32), means)


@given(st.integers(0, 99), st.sampled_from(["diagonal", "full", "counts"]), st.booleans())
def test_npz_stores_labels_and_uncertainty(tmp_path, seed, kind, projected):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(3, 3, 5))
    model = PrecisionModel(rng.normal(size=(4, 2, 3)).astype(np.float32), np.eye(3))
    precisions = {
        "diagonal": rng.uniform(1, 2, (3, 3)),
        "full": roots @ roots.mT,
        "counts": ZeroOrderStatistics(rng.uniform(0, 9, (3, 4)).astype(np.float16), model),
    }[kind]
    labels = {
        "ids": IDS,
        "speakers": list("aab"),
        "recordings": list("xyz"),
        "genders": list("ffm"),
        "durations": [1, 2, 3],
    }
    original = Embeddings(MEANS, precisions=precisions, **labels)
    if projected:
        uncertainty = Uncertainty(original.uncertainty.precisions, rng.uniform(1, 2, 3), rng.normal(size=(2, 3)))
        original = original.replace(means=MEANS[:, :2], uncertainty=uncertainty)
    write_embeddings(tmp_path / "a.npz", original)
    result = read_embeddings(tmp_path / "a.npz")
    assert {name: getattr(result, name).tolist() for name in labels} == labels
    assert_array_equal(result.means, original.means)
    assert type(result.uncertainty.precisions) is type(original.uncertainty.precisions)
    assert_array_equal(result.uncertainty.covariances(), original.uncertainty.covariances())


def test_archive_reports_what_it_cannot_store(tmp_path):
    with pytest.warns(InputWarning, match="without their uncertainty"):
        write_embeddings(tmp_path / "a.ark", Embeddings(MEANS, precisions=np.ones((3, 3))))
    with pytest.raises(InputError, match="'a b' cannot be a Kaldi key"):
        write_embeddings(tmp_path / "a.ark", Embeddings([[1.0]], ids=["a b"]))


def test_version_2_stores_extractor_and_source_speakers(tmp_path):
    write_embeddings(tmp_path / "a.npz", Embeddings(MEANS, source_speakers=list("aab"), extractor="neural-1"))
    result = read_embeddings(tmp_path / "a.npz")
    assert (result.source_speakers.tolist(), result.extractor) == (list("aab"), "neural-1")
    assert np.load(tmp_path / "a.npz")["version"] == 2


def test_version_1_extractor_is_identified_from_the_loading_matrix():
    model = PrecisionModel(np.ones((4, 2, 3), np.float32), np.eye(3))
    arrays = {"format": "plda-explorer embeddings", "version": 1, "means": MEANS, "ids": IDS}
    assert read_embeddings(make_npz(**arrays)).extractor is None
    statistics = {"zero_order": np.ones((3, 4)), "uncertainty_scale": np.ones(3)}
    result = read_embeddings(make_npz(**arrays, **statistics, loading=model.loading, rotation=model.rotation))
    assert result.extractor == model.get_identifier(1)


@pytest.mark.parametrize(
    ("output", "names", "is_text"),
    [
        ("ark:y.ark", ["y.ark"], False),
        ("ark:y", ["y"], False),
        ("ark,t:y.ark", ["y.ark"], True),
        ("ark,scp:y.ark,z.scp", ["y.ark", "z.scp"], False),
        ("ark,t,scp:y.ark,z.scp", ["y.ark", "z.scp"], True),
        ("scp:y.scp", ["y.ark", "y.scp"], False),
    ],
)
def test_kaldi_write_specifiers(tmp_path, monkeypatch, output, names, is_text):
    monkeypatch.chdir(tmp_path)
    assert list_output_paths(output) == list(map(Path, names))
    write_embeddings(output, Embeddings(MEANS, ids=IDS))
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    assert Path(names[0]).read_bytes().isascii() == is_text
    assert_array_equal(read_embeddings(names[-1]).means, MEANS)


@pytest.mark.parametrize(
    "output",
    ["ark,scp:y.ark", "scp,ark:y.scp,y.ark", "ark,scp:y,./y", "ark,scp:-,y.scp", "ark:| gzip >y", "ark:", "y.csv"],
)
def test_invalid_output_is_rejected_and_nothing_is_written(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=re.escape(repr(output))):
        write_embeddings(output, Embeddings(MEANS))
    assert not list(tmp_path.iterdir())


def test_implicit_archive_is_replaced_only_if_the_index_covers_it(tmp_path):
    scp = tmp_path / "x.scp"
    write_embeddings(scp, Embeddings(MEANS[:1]))
    write_embeddings(scp, Embeddings(MEANS))
    scp.write_text(scp.read_text().splitlines()[0])
    with pytest.raises(InputError, match=r"would also replace .*x\.ark"):
        write_embeddings(scp, Embeddings(MEANS[:1]))
    assert_array_equal(read_embeddings(tmp_path / "x.ark").means, MEANS)
