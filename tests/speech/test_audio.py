import io

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from explorer.errors import InputError
from explorer.speech import Clip, FrontEnd
from explorer.speech.audio_content import is_stationary
from explorer.speech.augmentation import apply_condition
from tests.signals import make_syllables

RATE = 16000
TIMES = np.arange(8 * RATE) / RATE
# A chirp, so that any time offset changes the samples.
CHIRP = (0.3 * np.sin(2 * np.pi * (200 + 30 * TIMES) * TIMES)).astype(np.float32)


def encode_with_libsndfile(samples, format="WAV", **options):
    soundfile.write(file := io.BytesIO(), samples, RATE, format=format, **options)
    return file.getvalue()


def encode_with_ffmpeg(path, codec, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(CHIRP[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path.read_bytes()


def make_clip(data, **options):
    return Clip(io.BytesIO(data), "upload", **options)


@pytest.fixture(scope="module")
def encodings(tmp_path_factory):
    directory = tmp_path_factory.mktemp("audio")
    files = {name: encode_with_libsndfile(CHIRP, name) for name in ("WAV", "AIFF", "NIST", "FLAC", "MP3")}
    unknown_length = bytearray(files["FLAC"])
    unknown_length[22:26] = bytes(4)  # the sample count in STREAMINFO
    streamed = bytearray(files["WAV"])
    streamed[4:8] = streamed[40:44] = b"\xff" * 4  # the sizes of the RIFF and data chunks
    return files | {
        "FLAC of unknown length": bytes(unknown_length),
        "streamed WAV": bytes(streamed),
        "GSM": encode_with_libsndfile(CHIRP, subtype="GSM610"),
        "G.721": encode_with_libsndfile(CHIRP, subtype="G721_32"),
        "M4A": encode_with_ffmpeg(directory / "a.m4a", "aac", movflags="faststart"),
    }


@pytest.mark.parametrize("name", ["NIST", "MP3", "M4A", "FLAC of unknown length", "streamed WAV", "GSM", "G.721"])
def test_files_and_their_segments_decode_to_the_encoded_signal(encodings, name, tmp_path):
    (path := tmp_path / "audio").write_bytes(encodings[name])
    assert Clip(path).probe() == (pytest.approx(8, abs=0.01), RATE)
    samples = make_clip(encodings[name]).samples(RATE)
    assert np.corrcoef(samples[: len(CHIRP)], CHIRP)[0, 1] > 0.98
    np.testing.assert_allclose(Clip(path, start=5, end=6.5).samples(RATE), samples[80000:104000], atol=2e-3)


@pytest.mark.parametrize("name", ["WAV", "AIFF", "NIST", "FLAC", "MP3", "M4A"])
def test_a_truncated_file_fails_the_probe(encodings, name):
    with pytest.raises(InputError, match="'upload' is damaged or truncated"):
        make_clip(encodings[name][: len(encodings[name]) // 2]).probe()


@pytest.mark.parametrize("padding", [0, 5000])
def test_a_variable_bit_rate_mp3_without_a_xing_frame_is_read_in_full(padding):
    # The loud start has the highest bit rate, from which the length would be underestimated.
    samples = np.r_[np.random.default_rng(0).normal(0, 0.2, RATE), CHIRP / 10]
    data = encode_with_libsndfile(samples, "MP3", bitrate_mode="VARIABLE", compression_level=0.5)
    second_frame = data.index(data[:2], data.index(b"Xing") + 150)
    decoded = make_clip(bytes(padding) + data[second_frame:]).samples(RATE)
    assert len(decoded) / RATE == pytest.approx(9, abs=0.15)


def test_shorten_sphere_names_the_converter(encodings):
    data = encodings["NIST"].replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")
    with pytest.raises(InputError, match="sph2pipe"):
        make_clip(data).probe()


@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile a.mp3\n", "#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\na.mp3\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_does_not_open_the_file_that_it_lists(encodings, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp3").write_bytes(encodings["MP3"])
    (tmp_path / "list.m3u8").write_text(text)
    with pytest.raises(InputError, match="is not WAV"):
        Clip("list.m3u8").samples(RATE)


def test_a_call_needs_a_channel():
    first, second = make_syllables(6), 0.3 * make_syllables(6, seed=1)
    data = encode_with_libsndfile(np.column_stack([first + second / 20, second]), subtype="FLOAT")
    with pytest.raises(InputError, match=r"different speakers on channels 0 and 1.* set channel to"):
        make_clip(data).samples(RATE)
    assert np.array_equal(make_clip(data, call_side=1).samples(RATE), second)
    np.testing.assert_allclose(make_clip(data, channel="mean").samples(RATE), (first + 1.05 * second) / 2, atol=1e-6)


@pytest.mark.parametrize("other", ["delayed", "reverberant", "noise", "silent"])
def test_one_speaker_on_two_channels_is_averaged(other):
    speech, rng = make_syllables(6), np.random.default_rng(1)
    second = {
        "delayed": np.roll(speech, 40) / 3,
        "reverberant": apply_condition(speech, RATE, "room", rng),
        "noise": rng.normal(0, 0.01, len(speech)),
        "silent": 0 * speech,
    }[other]
    data = encode_with_libsndfile(np.column_stack([speech, second]), subtype="FLOAT")
    np.testing.assert_allclose(make_clip(data).samples(RATE), (speech + second) / 2, atol=1e-6)


def test_a_side_that_was_saved_as_a_mono_file_is_read(encodings):
    assert len(make_clip(encodings["WAV"], call_side=1).samples(RATE)) == len(CHIRP)


@pytest.mark.parametrize("kind", ["white", "loud", "rumble", "hum", "padded", "click"])
def test_stationary_noise_is_not_speech(kind):
    noise = np.random.default_rng(0).normal(0, 1e-3, len(TIMES))
    samples = {
        "white": noise,
        "loud": 100 * noise,
        "rumble": lfilter([1], [1, -0.99], noise),
        "hum": noise + 0.1 * np.sin(2 * np.pi * 50 * TIMES) + 0.05 * np.sin(2 * np.pi * 150 * TIMES),
        "padded": np.pad(noise, RATE),
        "click": noise + (TIMES == 3.01),
    }[kind]
    with pytest.raises(InputError, match="'upload' holds only stationary noise"):
        FrontEnd().features(make_clip(encode_with_libsndfile(samples)))


@pytest.mark.parametrize("condition", ["clean", "room", "telephone"])
def test_two_seconds_of_real_speech_is_not_stationary(shared, condition):
    rng = np.random.default_rng(0)
    paths = sorted((shared / "librispeech/eval").rglob("*.opus"))[::50]
    assert len(paths) > 20
    for path in paths:
        samples = apply_condition(Clip(path).samples(RATE)[: 2 * RATE], RATE, condition, rng)
        assert not is_stationary(samples, RATE), path
