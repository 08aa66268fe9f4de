import numpy as np
import pytest
from scipy.signal import welch

from explorer import InputError
from explorer.speech.augmentation import apply_condition, change_speed

RATE = 16000
NOISE = np.random.default_rng(0).normal(0, 0.1, 4 * RATE).astype(np.float32)


def compute_band_level(samples, low, high):
    frequencies, power = welch(samples, RATE)
    return 10 * np.log10(power[(frequencies >= low) & (frequencies <= high)].mean())


@pytest.mark.parametrize("condition", ["room", "telephone"])
def test_a_channel_follows_its_seed_and_keeps_the_length(condition):
    first, again, other = (apply_condition(NOISE, RATE, condition, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first.shape, first.dtype) == (NOISE.shape, np.float32)
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("seed", range(3))
def test_a_telephone_passes_only_its_band(seed):
    output = apply_condition(NOISE, RATE, "telephone", np.random.default_rng(seed))
    level = compute_band_level(output, 500, 2800)
    assert level == pytest.approx(compute_band_level(NOISE, 500, 2800), abs=1)
    assert compute_band_level(output, 0, 100) < level - 20
    assert compute_band_level(output, 4300, 8000) < level - 60


@pytest.mark.parametrize("seed", range(5))
def test_a_room_has_the_stated_decay_direct_ratio_and_noise(seed):
    impulse = np.zeros(200 * RATE, np.float32)
    impulse[0] = 1
    energy = np.square(apply_condition(impulse, RATE, "room", np.random.default_rng(seed)), dtype=float)
    noise = energy[RATE:].mean()
    assert 11.9 < -10 * np.log10(noise * len(energy)) < 25.1
    assert -0.3 < 10 * np.log10(energy[0] / energy[1:RATE].sum()) < 10.3
    early, late = (energy[start : start + 800].mean() - noise for start in (100, 1300))
    assert 0.18 < 60 * (1200 / RATE) / (10 * np.log10(early / late)) < 0.8


def test_speed_scales_the_length_and_the_pitch():
    faster = change_speed(np.sin(2 * np.pi * 1000 * np.arange(11 * RATE) / RATE), RATE, 1.1)
    assert len(faster) == 10 * RATE
    assert np.abs(np.fft.rfft(faster)).argmax() / 10 == pytest.approx(1100)


def test_an_unknown_condition_is_named():
    with pytest.raises(InputError, match="clean, room, telephone; got 'car'"):
        apply_condition(NOISE, RATE, "car", np.random.default_rng(0))
