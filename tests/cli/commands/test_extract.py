from pathlib import Path

import numpy as np
import pytest
import soundfile

from explorer.errors import InputError, InputWarning
from explorer.files.embeddings import read_embeddings
from tests.signals import make_syllables


@pytest.fixture(autouse=True)
def audio_files(run):
    call = np.column_stack([make_syllables(6), make_syllables(6, seed=1)])
    files = {"s1/001.wav": call[:, 0], "s2/001.wav": call[:, 1], "call.wav": call, "silent.wav": 0 * call}
    for name, samples in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        soundfile.write(name, samples, 16000)


def test_an_extractor_without_telephone_training_warns_of_8_khz_audio(run, samples):
    with pytest.warns(InputWarning, match="7 of 13 utterances"):
        run(f"extract {samples / 'audio'} --extractor {Path(__file__).parents[2] / 'datasets/version_1'} --out old.npz")


def test_verify_rejects_short_noise(run):
    for seed, name in enumerate(("a.wav", "b.wav")):
        soundfile.write(name, np.random.default_rng(seed).normal(0, 0.001, 16000), 16000)
    with pytest.raises(InputError, match=r"'a\.wav' holds only stationary noise"):
        run("verify cosine a.wav b.wav")


@pytest.mark.filterwarnings("error::explorer.errors.InputWarning")
def test_every_sample_file_is_read(run, samples):
    run(f"extract {samples / 'audio'} --out vectors.npz")
    vectors = read_embeddings("vectors.npz")
    assert set(vectors.ids) == {path.name for path in (samples / "audio").iterdir() if path.suffix}
    assert vectors.precisions.shape == (13, vectors.dimension, vectors.dimension)
    wav, sphere, first, second = vectors.rows_of(
        ["stereo.wav", "stereo.sph", "2412-153948-0000.flac", "2412-153948-0001.flac"]
    )
    np.testing.assert_allclose(vectors.means[wav], vectors.means[sphere], atol=1e-9)
    cosines = vectors.means @ vectors.means[first] / np.linalg.norm(vectors.means, axis=1)
    assert cosines.argsort()[-2:].tolist() == [second, first]


def test_the_sides_of_a_call_are_selected_by_flag_or_by_reco2file_and_channel(run):
    with pytest.raises(InputError, match="set --channel to 0, 1 or mean"):
        run("extract call.wav --out mixed.npz")
    Path("wav.scp").write_text("left call.wav\nright call.wav\n")
    Path("reco2file_and_channel").write_text("left call A\nright call B\n")
    run("extract s1/001.wav s2/001.wav --out files.npz")
    run("extract call.wav --channel 1 --out right.npz")
    run("extract . --out sides.npz")
    files, right, sides = map(read_embeddings, ["files.npz", "right.npz", "sides.npz"])
    assert files.ids.tolist() == ["s1/001.wav", "s2/001.wav"]
    np.testing.assert_allclose(right.means[0], files.means[1], atol=1e-6)
    np.testing.assert_allclose(sides.means, files.means, atol=1e-6)
    assert not np.allclose(*files.means, atol=1e-2)


def test_silent_and_missing_audio_is_rejected_by_name_or_skipped(run):
    Path("out.npz").write_text("earlier")
    with pytest.raises(InputError, match=r"'silent\.wav' is silent"):
        run("extract s1 silent.wav --out out.npz")
    assert Path("out.npz").read_text() == "earlier"
    with pytest.warns(InputWarning) as records:
        run("extract s1 silent.wav missing.wav --out out.npz --skip-unreadable")
    messages = " ".join(str(record.message) for record in records)
    assert "'silent.wav' is silent" in messages and "'missing.wav' cannot be read" in messages
    assert read_embeddings("out.npz").ids.tolist() == ["s1/001.wav"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out s2/001.wav", "names an audio file"),
        ("--out out.csv", r"\.csv"),
        ("--out x --channel left", "got 'left'"),
    ],
)
def test_invalid_options_are_rejected_before_any_audio_is_opened(run, options, message):
    with pytest.raises(InputError, match=message):
        run(f"extract missing.wav {options}")


@pytest.mark.parametrize("arguments", [". --out wav.scp", "wav.scp --out utt2spk", "wav.scp --out no_suffix"])
def test_lists_labels_and_listed_audio_are_never_replaced(run, arguments):
    Path("s1/001.wav").rename("no_suffix")
    Path("wav.scp").write_text("a no_suffix\n")
    Path("utt2spk").write_text("a s1\n")
    with pytest.raises(InputError, match="also an input"):
        run(f"extract {arguments}")
