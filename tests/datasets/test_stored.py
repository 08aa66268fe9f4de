import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.datasets.duration import WHOLE, Duration
from explorer.datasets.stored import StoredDataset, bundled, get_data_directory, is_stored, open_stored
from explorer.datasets.stored_format import decode_counts, encode_counts
from explorer.errors import InputError
from explorer.experiments import Experiment
from explorer.experiments.settings import SETTINGS
from explorer.files.binary.npz import Arrays

DATA = get_data_directory()
VERSION_1 = Path(__file__).with_name("version_1")


def test_the_bundled_files_are_within_their_size_limits():
    sizes = [file.stat().st_size for file in DATA.rglob("*") if file.is_file()]
    assert is_stored(DATA)
    assert max(sizes) <= 50e6
    assert sum(sizes) <= 85e6


@pytest.mark.parametrize("name", ["bundled", "neural"])
def test_the_bundled_data_keeps_training_and_evaluation_speakers_apart(name):
    data = bundled(name)
    train, test = (data.cuts(part, WHOLE, 0) for part in ("train", "test"))
    sources = set(train.speakers if train.source_speakers is None else train.source_speakers)
    assert [len(set(labels)) for labels in (train.recordings, sources, test.recordings, test.speakers)] == [
        423,
        328,
        135,
        48,
    ]
    assert not sources & set(test.speakers)
    assert set(test.genders) == {"f", "m"}
    assert data.conditions == tuple(SETTINGS["test_condition"].choices)


def test_each_speed_is_a_new_speaker_and_each_copy_the_same_recording():
    train, clean = (bundled().cuts("train", WHOLE, 0, condition) for condition in ("all", "clean"))
    assert (len(train), len(clean), len(set(train.speakers))) == (9 * 423, 3 * 423, 3 * 328)
    assert set(np.unique(train.recordings, return_counts=True)[1]) == {9}


def test_the_conditions_hold_the_same_stretches_of_speech():
    clean, telephone = (bundled().cuts("test", Duration(1, 10), 0, each) for each in ("clean", "telephone"))
    assert [name.replace("@telephone", "") for name in telephone.ids] == clean.ids.tolist()
    assert not np.allclose(clean.means, telephone.means, atol=0.1)


def test_a_duration_takes_the_nearest_stored_one():
    data = bundled()
    assert (data.durations[0], data.durations[-1]) == (0.5, math.inf)
    for exact in ["0.5", "1", "2", "3", "10", "30", "whole", "1:2", "1:10", "8:20", "3:30", "10:30", "3:60", "10:60"]:
        assert str(data.served(Duration.parse(exact))) == exact
    for requested, served in {"0.1": "0.5", "7": "8", "2.2:11": "2:10", "600": "60"}.items():
        assert str(data.served(Duration.parse(requested))) == served
    assert str(bundled("neural").served(WHOLE)) == "10"


def test_only_the_seed_selects_the_cuts():
    first, again, other = (bundled().cuts("test", Duration(1, 10), seed) for seed in (0, 0, 1))
    assert len(first) == 6 * 135
    assert np.array_equal(first.ids, again.ids) and np.array_equal(first.means, again.means)
    assert len(set(first.ids) & set(other.ids)) < len(first) / 4
    frame_counts = first.uncertainty.precisions.values.sum(axis=1, dtype=float)
    np.testing.assert_allclose(frame_counts, 100 * first.durations, rtol=1e-3)


@given(st.integers(1, 9), st.integers(0, 99))
def test_compact_counts_keep_their_sum_and_their_roots_to_a_step(component_count, seed):
    counts = np.random.default_rng(seed).gamma(2, 50, (5, component_count))
    decoded = decode_counts(encode_counts(counts, compact=True), counts.sum(axis=1), component_count)
    np.testing.assert_allclose(decoded.sum(axis=1), counts.sum(axis=1), rtol=1e-5)
    assert (np.abs(np.sqrt(decoded) - np.sqrt(counts)).max(axis=1) <= np.sqrt(counts.max(axis=1)) / 15).all()


def test_counts_too_large_for_float16_are_kept():
    assert encode_counts(np.array([[70000.0, 1.0]]), compact=False).tolist() == [[70000, 1]]


def test_a_version_1_data_set_scores_as_its_release_did():
    expected = json.loads((VERSION_1 / "scores.json").read_text())
    experiment = Experiment(dataset=open_stored(VERSION_1), duration="0.5:1", train_duration="0.5:1", seed=3)
    assert experiment.trials.test.ids.tolist() == expected.pop("ids")
    assert experiment.dataset.extractor.identifier.startswith("ivector-v1-")
    for name, scores in expected.items():
        np.testing.assert_allclose(experiment.scores(name)[0], scores, rtol=1e-6, atol=1e-8, err_msg=name)
    with pytest.raises(InputError, match=r"test_condition must be clean for voices; got 'room'"):
        experiment.replace(test_condition="room").scores("plda")


@pytest.fixture(scope="module")
def arrays():
    with np.load(DATA / "dataset.npz") as file:
        return dict(file)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("eval_counts", lambda counts: counts[:, 1:]),
        ("eval_counts", lambda counts: np.full((len(counts), 256), np.nan, np.float16)),
        ("eval_means", lambda means: means[1:]),
        ("eval_cuts", lambda cuts: cuts[::-1]),
        ("train_cuts", lambda cuts: cuts + 1),
        ("train_copies", lambda copies: copies + 1),
        ("train_speakers", lambda speakers: speakers[:5]),
        ("ubm_covariances", np.zeros_like),
        ("loading", lambda loading: loading[0]),
        ("rungs", lambda seconds: seconds[::-1]),
        ("rate", lambda rate: rate.astype(str)),
    ],
)
def test_a_damaged_array_is_named(arrays, name, damage):
    with pytest.raises(InputError, match=f"damaged: its array '{name}'"):
        StoredDataset(Arrays("dataset.npz", arrays | {name: damage(arrays[name])}))


def test_other_directories_and_later_versions_are_rejected(tmp_path):
    assert not is_stored(tmp_path)
    with pytest.raises(InputError, match="not a data set"):
        open_stored(tmp_path)
    np.savez(tmp_path / "dataset.npz", format="plda-explorer data set", version=3)
    with pytest.raises(InputError, match="version 3"):
        open_stored(tmp_path)
