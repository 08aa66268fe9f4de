import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile

from explorer.compute.cluster import cluster
from explorer.compute.progress import Cancelled, ProgressListener, use_progress_listener
from explorer.datasets import corpus
from explorer.datasets.corpus import CorpusSettings, build_corpus
from explorer.datasets.duration import WHOLE, Duration
from explorer.datasets.stored import open_stored
from explorer.errors import InputError, InputWarning
from explorer.files.audio_directory import read_audio_directory
from explorer.files.embeddings import read_embeddings
from explorer.speech import Clip, FrontEnd
from explorer.speech.batches import extract_all

SMALL = {"components": 6, "dimension": 5, "ubm_iterations": 2, "iterations": 4, "rungs": (0.5, 1)}
FLAGS = ["--components", 6, "--dimension", 5, "--ubm-iterations", 2, "--iterations", 4, "--rungs", "0.5,1"]


def voice(speaker, generator):
    """Two simulated seconds: noise through resonances that belong to the speaker, taken in turn."""
    pitches = np.random.default_rng(speaker).uniform(300, 3300, 3)
    filters = [scipy.signal.iirpeak(pitches[index % 3], 6, 16000) for index in range(12)]
    return 0.2 * np.concatenate([scipy.signal.lfilter(*each, generator.standard_normal(2667)) for each in filters])


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    root, generator = tmp_path_factory.mktemp("audio"), np.random.default_rng(0)
    for part, speakers in (("train", range(8)), ("eval", range(8, 12))):
        for speaker in speakers:
            for recording, take in np.ndindex(2, 2):
                path = root / part / f"s{speaker}" / f"r{recording}" / f"{take}.wav"
                path.parent.mkdir(parents=True, exist_ok=True)
                soundfile.write(path, voice(speaker, generator), 16000)
        (root / part / "spk2gender").write_text("".join(f"s{each} {'fm'[each % 2]}\n" for each in speakers))
    return root


@pytest.fixture(scope="module", autouse=True)
def several_shards():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "_SHARD_SECONDS", 13.0)
        yield


def build(audio, out, skip_unreadable=False, **settings):
    settings = CorpusSettings(**SMALL | settings)
    return build_corpus(audio / "train", audio / "eval", out, settings, label="voices", skip_unreadable=skip_unreadable)


@pytest.fixture(scope="module")
def built(audio, several_shards, tmp_path_factory):
    return build(audio, tmp_path_factory.mktemp("built"))


class On(ProgressListener):
    """Acts once, when a task has come so far."""

    def __init__(self, task, done, action):
        self.moment, self.action, self.acted = (task, done), action, False

    def advance(self, task, done, total):
        if (task, done) == self.moment and not self.acted:
            self.acted = True
            self.action()


def interrupt():
    raise Cancelled


def assert_same(one, other, tolerance=2e-3):
    with np.load(one) as first, np.load(other) as second:
        assert first.files == second.files
        for name in first.files:
            if first[name].dtype.kind == "f":
                np.testing.assert_allclose(first[name], second[name], rtol=tolerance, atol=tolerance, err_msg=name)
            else:
                assert np.array_equal(first[name], second[name]), name


def check_against_the_audio(data, audio):
    """Each short cut is the i-vector of a file of the audio that its id names, and speakers can be told apart."""
    for part, directory in (("train", "train"), ("enrol", "eval")):
        cuts = data.cuts(part, Duration(0.5, 1), 0, "clean")
        cuts = cuts[np.strings.find(cuts.ids, "@") < 0][::5]
        rate = data.extractor.front_end.rate
        spans = np.array([name.rpartition(":")[2].split("-") for name in cuts.ids], int)
        for row, (start, end) in enumerate(spans * rate // 100):
            files = sorted((audio / directory / cuts.recordings[row]).iterdir())
            file = io.BytesIO()
            soundfile.write(
                file,
                np.concatenate([Clip(each).samples(rate) for each in files])[start:end],
                rate,
                "FLOAT",
                format="WAV",
            )
            fresh = data.extractor.embed(data.extractor.features(file))
            np.testing.assert_allclose(cuts.means[row], fresh.means[0], atol=5e-3)
            np.testing.assert_allclose(cuts.precisions[row], fresh.precisions[0], atol=2e-3 * fresh.precisions.max())
            assert (cuts.durations[row], cuts.extractor) == (fresh.durations[0], fresh.extractor)
    whole = data.cuts("test", WHOLE, 0)
    distances = np.linalg.norm(whole.means[:, None] - whole.means, axis=2) + np.diag(np.full(len(whole), np.inf))
    assert np.array_equal(whole.speakers[distances.argmin(axis=1)], whole.speakers)


def test_a_tree_becomes_a_data_set(built, audio):
    data = open_stored(built.parent)
    assert list(built.parent.iterdir()) == [built]
    assert (data.label, data.durations, data.extractor.model.loading.shape) == ("voices", (0.5, 1, np.inf), (6, 60, 5))
    check_against_the_audio(data, audio)


@pytest.mark.parametrize(
    ("settings", "covariances"),
    [
        ({"front_end": FrontEnd("plp")}, (6, 45)),
        ({"front_end": FrontEnd("telephone", 8000), "full_covariance": True}, (6, 39, 39)),
        ({"gender": "f"}, (6, 60)),
    ],
)
def test_the_papers_other_set_ups(audio, tmp_path, settings, covariances):
    data = open_stored(build(audio, tmp_path, **settings))
    assert data.extractor.ubm.covariances.shape == covariances
    for part in ("train", "test"):
        assert set(data.cuts(part, WHOLE, 0).genders) == set(settings.get("gender", "fm"))
    check_against_the_audio(data, audio)


@pytest.mark.parametrize(
    ("task", "finished"),
    [
        ("Training the UBM", ["explorer.speech.FrontEnd.analyse"]),
        ("Training T", ["explorer.speech.UBM.compute_moments"]),
        ("I-vectors, training", ["explorer.speech.total_variability.compute_expectations"]),
    ],
)
def test_an_interrupted_run_keeps_the_old_output_and_resumes(audio, built, tmp_path, monkeypatch, task, finished):
    earlier = Path(__file__).with_name("version_1") / "dataset.npz"
    shutil.copy(earlier, tmp_path)
    with use_progress_listener(On(task, 2, interrupt)), pytest.raises(Cancelled):
        build(audio, tmp_path)
    assert (tmp_path / "dataset.npz").read_bytes() == earlier.read_bytes()
    for function in finished:
        monkeypatch.setattr(function, lambda *_: pytest.fail("finished work was done again"))
    assert build(audio, tmp_path).read_bytes() == built.read_bytes()


def test_work_on_other_audio_or_settings_is_not_resumed(audio, built, tmp_path):
    copy = shutil.copytree(audio, tmp_path / "audio")
    shutil.copy(audio / "train/s1/r0/0.wav", copy / "train/s0/r0/0.wav")
    with use_progress_listener(On("I-vectors, training", 2, interrupt)), pytest.raises(Cancelled):
        build(copy, tmp_path / "out")
    shutil.copy(audio / "train/s0/r0/0.wav", copy / "train/s0/r0/0.wav")
    with use_progress_listener(On("I-vectors, training", 2, interrupt)), pytest.raises(Cancelled):
        build(copy, tmp_path / "out", seed=1)
    assert build(copy, tmp_path / "out").read_bytes() == built.read_bytes()


def test_unreadable_files_are_named_before_the_long_work_or_skipped(audio, built, tmp_path):
    copy = shutil.copytree(audio, tmp_path / "audio")
    (copy / "eval/s9/r0/broken.wav").write_text("not audio")
    with pytest.raises(InputError, match=r"(?s)s9/r0/broken\.wav.*skip_unreadable"):
        build(copy, tmp_path / "out")
    assert not (tmp_path / "out").exists()

    (copy / "eval/s9/r0/broken.wav").unlink()
    (copy / "eval/s9/quiet").mkdir()
    soundfile.write(copy / "eval/s9/quiet/0.wav", np.zeros(16000), 16000)
    with (
        use_progress_listener(On("Training the UBM", 0, interrupt)),
        pytest.raises(InputError, match=r"quiet/0\.wav' is silent"),
    ):
        build(copy, tmp_path / "out")
    with pytest.warns(InputWarning, match=r"quiet/0\.wav' is silent\. It was skipped"):
        assert_same(build(copy, tmp_path / "out", skip_unreadable=True), built)


def test_an_unrelated_file_in_the_output_directory_is_kept(audio, tmp_path):
    np.savez(tmp_path / "dataset.npz", own=[1])
    with pytest.raises(InputError, match=r"dataset\.npz would be replaced"):
        build(audio, tmp_path)
    assert np.load(tmp_path / "dataset.npz").files == ["own"]


def test_corpora_that_cannot_work_are_rejected(audio, tmp_path):
    with pytest.raises(InputError, match=r"'s0' .* is in both directories"):
        build_corpus(audio / "train", audio / "train", tmp_path)
    with pytest.raises(InputError, match="does not say who speaks"):
        build_corpus(audio / "train/s0/r0", audio / "eval", tmp_path)
    with pytest.raises(InputError, match=r"components must be at most .* got 256"):
        build(audio, tmp_path, components=256)
    with pytest.raises(InputError, match="has the gender 'x'"):
        build(audio, tmp_path, gender="x")
    with pytest.raises(InputError, match="dimension must"):
        CorpusSettings(dimension=0)


def test_augmentation_is_seeded_and_resumable_and_runs_on_a_cluster(audio, built, tmp_path, scheduler):
    data = open_stored(expected := build(audio, tmp_path / "alone", augment=True))
    assert data.conditions == ("clean", "room", "telephone")
    assert [len(data.cuts(part, WHOLE, 0)) for part in ("train", "test")] == [16 * 9, 8]
    assert data.extractor.identifier != open_stored(built).extractor.identifier
    check_against_the_audio(data, audio)
    with use_progress_listener(On("Features, training", 5, interrupt)), pytest.raises(Cancelled):
        build(audio, tmp_path / "resumed", augment=True)
    with cluster(scheduler=scheduler[0]):
        assert_same(build(audio, tmp_path / "resumed", augment=True), expected)


def test_the_commands_build_a_data_set_and_extract_with_it(cli, audio, tmp_path):
    options = ["--features", "telephone", "--gender", "M", "--label", "Men", "--compact"]
    done = cli("corpus", audio / "train", audio / "eval", "--out", tmp_path / "data", *FLAGS, *options)
    data = open_stored(tmp_path / "data")
    assert "dataset.npz" in done.stdout
    assert (data.label, data.extractor.front_end) == ("Men", FrontEnd("telephone", 8000))
    cli("extract", audio / "eval", "--extractor", tmp_path / "data", "--out", tmp_path / "vectors.npz")
    vectors = read_embeddings(tmp_path / "vectors.npz")
    assert (vectors.means.shape, vectors.ids[0], vectors.speakers[0]) == ((16, 5), "s10/r0/0.wav", "s10")
    fresh = data.extractor.embed(data.extractor.features(audio / "eval/s10/r0/0.wav"))
    np.testing.assert_allclose(vectors.means[:1], fresh.means, atol=1e-6)
    np.testing.assert_allclose(vectors.precisions[:1], fresh.precisions, rtol=1e-5, atol=1e-5)


def test_a_cluster_gives_the_same_results_even_when_a_worker_is_killed(audio, built, scheduler, tmp_path, cli):
    address, workers = scheduler
    cli("extract", audio / "train", "--extractor", built, "--out", tmp_path / "vectors.npz", "--scheduler", address)
    alone = extract_all(open_stored(built).extractor, read_audio_directory(audio / "train"))
    np.testing.assert_allclose(read_embeddings(tmp_path / "vectors.npz").means, alone.means, atol=1e-6)

    with cluster(scheduler=address), use_progress_listener(On("Statistics", 1, workers[0].kill)):
        assert_same(build(audio, tmp_path / "out"), built)
    assert workers[0].poll() is not None and workers[1].poll() is None


def test_audio_that_is_listed_twice_counts_twice(audio, tmp_path):
    files = sorted((audio / "train").glob("s[0-2]/*/*.wav"))
    for part in ("train", "eval"):
        rows = [(f"{part}{copy}-{index}", file) for copy in range(2) for index, file in enumerate(files)]
        (tmp_path / part).mkdir()
        (tmp_path / part / "wav.scp").write_text("".join(f"{name} {file}\n" for name, file in rows))
        (tmp_path / part / "utt2spk").write_text("".join(f"{name} {part}-{file.parts[-3]}\n" for name, file in rows))
    data = open_stored(build(tmp_path, tmp_path / "out"))
    assert [len(data.cuts(part, WHOLE, 0)) for part in ("train", "test")] == [24, 24]
    assert len(data.cuts("test", Duration(1, 1), 0)) == 6 * 24
