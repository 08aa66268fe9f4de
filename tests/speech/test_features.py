import io

import kaldi_native_fbank as kaldi
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from explorer.errors import InputError
from explorer.speech import Clip, FrontEnd
from explorer.speech.cepstra import compute_frame_energies, compute_plp_cepstra, get_mel_filters
from explorer.speech.features import compute_deltas, normalise_sliding


def babble(seconds, rate=16000):
    """Coloured noise whose loudness swells and fades, as syllables do."""
    noise = scipy.signal.lfilter([1], [1, -1.2, 0.6], np.random.default_rng(0).standard_normal(int(seconds * rate)))
    return (0.02 * noise * (1.3 + np.sin(np.arange(len(noise)) * 25 / rate))).astype(np.float32)


def clip(samples, rate=16000, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format="WAV", subtype="FLOAT")
    return Clip(file, "upload.wav", **options)


def kaldi_mfcc(samples, rate, milliseconds, bins, band, count, energy):
    options = kaldi.MfccOptions()
    options.frame_opts.samp_freq, options.frame_opts.frame_length_ms = rate, milliseconds
    options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
    options.mel_opts.num_bins, (options.mel_opts.low_freq, options.mel_opts.high_freq) = bins, band
    options.num_ceps, options.use_energy, options.cepstral_lifter = count, energy, 0
    computer = kaldi.OnlineMfcc(options)
    computer.accept_waveform(rate, samples)
    computer.input_finished()
    return np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)], float)


def plain_normalisation(frames, width):
    starts = [max(0, min(index - width // 2, len(frames) - width)) for index in range(len(frames))]
    windows = [frames[start : start + width] for start in starts]
    return np.array(
        [(x - w.mean(axis=0)) / np.maximum(w.std(axis=0), 1e-3) for x, w in zip(frames, windows, strict=True)]
    )


def plain_deltas(frames):
    padded = np.pad(frames, ((2, 2), (0, 0)), mode="edge")
    return np.array([np.polyfit(np.arange(5), padded[index : index + 5], 1)[0] for index in range(len(frames))])


def with_deltas(static):
    return np.hstack([static, plain_deltas(static), plain_deltas(plain_deltas(static))])


def test_default_features_are_kaldis_mfcc_normalised_with_deltas():
    samples = babble(5)
    static = plain_normalisation(kaldi_mfcc(samples, 16000, 25, 30, (20, 7600), 20, energy=True), 300)
    np.testing.assert_allclose(FrontEnd().features(clip(samples)), with_deltas(static), atol=1e-3)


def test_telephone_features_are_kaldis_mfcc_of_the_telephone_band_less_their_mean():
    samples = babble(2, 8000)
    static = kaldi_mfcc(samples, 8000, 20, 24, (300, 3400), 13, energy=False)
    features = FrontEnd("telephone", 8000).features(clip(samples, 8000))
    np.testing.assert_allclose(features, with_deltas(static - static.mean(axis=0)), atol=1e-3)


def test_plp_is_the_cepstrum_of_the_all_pole_fit_to_loudness():
    _, mel = compute_frame_energies(babble(0.1), 16000, 400, get_mel_filters(16000, 400, 30, 20, 7600))
    centres = np.linspace(100, 7000, 30)
    weights = (centres**2 + 1200**2) * centres**4 / ((centres**2 + 400**2) ** 2 * (centres**2 + 3100**2))
    for energies, cepstra in zip(mel, compute_plp_cepstra(mel, centres, 20), strict=True):
        loudness = (energies * weights) ** (1 / 3)
        spectrum = np.r_[loudness[0], loudness, loudness[-1], loudness[::-1]]
        correlation = np.fft.ifft(spectrum).real[:20]
        predictor = scipy.linalg.solve_toeplitz(correlation[:-1], correlation[1:])
        model = (correlation[0] - predictor @ correlation[1:]) / abs(np.fft.fft(np.r_[1, -predictor], 8192)) ** 2
        np.testing.assert_allclose(cepstra, np.fft.ifft(np.log(model)).real[:20], atol=1e-8)


def test_plp_features_stack_18_statics_19_deltas_and_8_double_deltas():
    features = FrontEnd("plp").features(clip(babble(2)))
    assert features.shape == (198, 45)
    np.testing.assert_allclose(features[:, 19:37], plain_deltas(features[:, :18]), atol=1e-5)
    np.testing.assert_allclose(features[:, 37:], plain_deltas(features[:, 18:26]), atol=1e-5)


@given(st.integers(1, 40), st.integers(1, 30))
def test_normalisation_and_deltas_of_any_length(length, width):
    frames = np.random.default_rng(length).standard_normal((length, 3))
    np.testing.assert_allclose(normalise_sliding(frames, width), plain_normalisation(frames, width), atol=1e-6)
    np.testing.assert_allclose(compute_deltas(frames), plain_deltas(frames), atol=1e-12)


def test_quiet_stretches_are_dropped_whatever_the_gain():
    samples = np.r_[babble(1), babble(1) / 300, babble(1)]
    loud, soft = (FrontEnd().features(clip(samples * gain)) for gain in (32768, 0.1))
    assert 198 <= len(loud) <= 203
    np.testing.assert_allclose(loud, soft, atol=1e-2)


def test_digital_silence_does_not_change_the_speech_beside_it():
    plain = FrontEnd().features(clip(babble(2)))
    padded = FrontEnd().features(clip(np.r_[babble(2), np.zeros(80000)]))
    assert abs(len(padded) - len(plain)) <= 2
    np.testing.assert_allclose(padded[:190], plain[:190], atol=0.3)


@pytest.mark.parametrize("rate", [8000, 22050, 44101, 48000])
def test_any_rate_is_resampled_across_blocks(rate):
    tone = np.sin(2 * np.pi * 440 * np.arange(25 * rate) / rate)
    samples = clip(np.column_stack([tone, 0 * tone]), rate).samples(16000)
    expected = np.sin(2 * np.pi * 440 * np.arange(25 * 16000) / 16000) / 2
    np.testing.assert_allclose(samples[500:-500], expected[500:-500], atol=1e-3)


def test_a_stretch_of_one_channel():
    stereo = np.column_stack([babble(2), -babble(2)])
    assert np.array_equal(clip(stereo, start=0.5, end=1.5, channel=1).samples(16000), stereo[8000:24000, 1])
    assert clip(stereo, start=1, end=2.3).probe() == (1.0, 16000)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: clip(np.zeros(16000)), "is silent"),
        (lambda: clip(np.full(16000, 0.25)), "is silent"),
        (lambda: clip(np.random.default_rng(0).integers(-1, 2, 16000) / 32768), "is silent"),
        (lambda: clip(np.zeros(0)), "holds no samples"),
        (lambda: clip(babble(0.02)), "shorter than one frame"),
        (lambda: clip(np.r_[babble(1), np.nan]), "NaN"),
        (lambda: clip(babble(1), 100), "sampled at 100 Hz"),
        (lambda: clip(babble(1), channel=1), "no channel 1"),
        (lambda: clip(babble(1), end=2), "its file lasts 1 s"),
        (lambda: clip(babble(3), longest_seconds=2), "the limit is 2 s"),
        (lambda: Clip(io.BytesIO(b"no audio" * 100), "upload.wav"), "is not WAV"),
    ],
)
def test_unusable_audio_is_rejected_by_name(make, message):
    with pytest.raises(InputError, match=f"'upload.wav' .*{message}"):
        FrontEnd().features(make())


def test_a_flac_file_that_was_cut_short_fails_the_probe(tmp_path):
    path = tmp_path / "short.flac"
    soundfile.write(path, babble(5), 16000)
    assert Clip(path).probe() == (5.0, 16000)
    path.write_bytes(path.read_bytes()[:30000])
    with pytest.raises(InputError, match=r"short\.flac' is damaged"):
        Clip(path).probe()
