import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.compute.threads import thread_limit
from explorer.errors import InputError
from explorer.evaluation import evaluate, intervals
from explorer.evaluation.intervals import Interval, _draw_speaker_counts, resample, speakers_from_key
from tests.memory import with_peak_bytes


def simulate_scores(rng, speakers=48, cuts=8):
    """Cosine scores of speakers who differ in how much they vary, so that errors gather on some of them."""
    centres, spreads = rng.normal(size=(speakers, 1, 12)), rng.lognormal(-0.4, 0.3, (speakers, 1, 1))
    sides = (centres + spreads * rng.normal(size=(2, speakers, cuts, 12))).reshape(2, -1, 12)
    enrol, test = sides / np.linalg.norm(sides, axis=2, keepdims=True)
    labels = np.arange(speakers).repeat(cuts)
    return enrol @ test.T, labels[:, None] == labels, labels, labels


@given(st.integers(0, 999), st.sampled_from([0, 1, 9]), st.sampled_from([0.15, 0.9]), st.integers(3, 12))
def test_each_replicate_equals_evaluating_the_repeated_trials(seed, decimals, density, speakers):
    rng = np.random.default_rng(seed)
    scores, is_target, labels, _ = simulate_scores(rng, speakers, 3)
    scores, valid = scores.round(decimals), rng.random(scores.shape) < density
    valid[0] = True
    actual = resample(scores, is_target, labels, labels, valid, costs=["sre08", 0.9], replicates=12, seed=seed)
    for drawn, values in zip(
        _draw_speaker_counts(speakers, 12, np.random.default_rng([seed, 0])).T, actual.values.T, strict=True
    ):
        times = drawn.astype(int)[labels]
        repeats = (np.where(is_target, times, np.outer(times, times)) * valid).ravel()
        labels_repeated = is_target.repeat(repeats)
        if labels_repeated.all() or not labels_repeated.any():
            assert np.isnan(values).all()
            continue
        reference = evaluate(scores.repeat(repeats), labels_repeated)
        assert values == pytest.approx([reference.eer, reference.min_dcf("sre08"), reference.min_dcf(0.9)], abs=1e-12)


def test_a_shuffled_list_on_one_thread_equals_its_matrix():
    rng = np.random.default_rng(0)
    scores, is_target, labels, _ = simulate_scores(rng)
    names = np.array([f"speaker {label:02}" for label in labels])
    rows, columns = np.divmod(rng.permutation(scores.size), len(labels))
    with thread_limit(1):
        listed = resample(scores[rows, columns], is_target[rows, columns], names[rows], names[columns])
    assert not (listed - resample(scores, is_target, names, names)).values.round(12).any()


def test_the_interval_covers_the_true_eer_of_simulated_speakers():
    rng = np.random.default_rng(0)
    population = [simulate_scores(rng, 100, 2)[:2] for _ in range(300)]
    truth = evaluate(*map(np.array, zip(*population, strict=True)))
    del population
    sets = [resample(*simulate_scores(rng), costs=["sre08"], replicates=500, seed=seed) for seed in range(400)]
    eer_coverage = np.mean([truth.eer in actual.eer() for actual in sets])
    cost_coverage = np.mean([truth.min_dcf() in actual.min_dcf() for actual in sets])
    print(f"true EER {truth.eer:.2%}, covered in {eer_coverage:.2%}; minDCF covered in {cost_coverage:.2%}")
    assert 0.90 <= eer_coverage <= 0.99
    assert 0.90 <= cost_coverage <= 0.99


def test_pairing_finds_a_difference_that_separate_intervals_hide():
    rng = np.random.default_rng(1)
    scores, *key = simulate_scores(rng)
    base, better = resample(scores, *key), resample(scores + 0.02 * key[0], *key)
    assert better.eer().high > base.eer().low
    assert (better - base).eer().high < 0
    assert 0 in (resample(scores + 1e-3 * rng.normal(size=scores.shape), *key) - base).min_dcf()


def test_speakers_follow_from_chains_of_target_trials():
    enrol, test = speakers_from_key(["a", "b", "x", "a", "q"], ["b", "c", "y", "y", "c"], [1, 1, 1, 0, 0])
    assert enrol[0] == enrol[1] == test[1]
    assert enrol[2] == test[3]
    assert len({enrol[0], enrol[2], enrol[4]}) == 3


def test_invalid_arguments_are_rejected():
    scores, is_target, labels, _ = simulate_scores(np.random.default_rng(0), 5, 2)
    actual = resample(scores, is_target, labels, labels)
    with pytest.raises(InputError, match="same speakers, seed"):
        actual - resample(scores, is_target, labels, labels, seed=1)
    with pytest.raises(InputError, match="not resampled"):
        actual.min_dcf(0.3)
    with pytest.raises(InputError, match="each row and each column"):
        resample(scores, is_target, labels[1:], labels)
    with pytest.raises(InputError, match="at least 3 speakers"):
        resample(scores, is_target, labels % 2, labels % 2)
    with pytest.raises(InputError, match="is nan"):
        resample(scores * np.nan, is_target, labels, labels)


@pytest.mark.parametrize(
    ("low", "high", "margin", "expected"),
    [
        (-0.02, -0.01, None, "better"),
        (0.01, 0.02, None, "worse"),
        (-0.001, 0.001, None, "not significant"),
        (0, 0, None, "not significant"),
        (-0.02, 0, None, "not significant"),
        (-0.001, 0.005, 0.005, "equivalent"),
        (0.001, 0.002, 0.005, "equivalent"),
        (-0.006, 0.001, 0.005, "not significant"),
        (0.001, 0.006, 0.005, "worse"),
    ],
)
def test_verdict_is_equivalent_only_within_the_margin(low, high, margin, expected):
    assert Interval(low, high).get_verdict(margin) == expected


def test_batches_of_blocks_do_not_change_the_replicates(monkeypatch):
    trials = simulate_scores(np.random.default_rng(0), 12, 3)
    expected = resample(*trials).values
    monkeypatch.setattr(intervals, "_MAX_BATCH_CELLS", 1)
    np.testing.assert_array_equal(resample(*trials).values, expected)


def test_memory_does_not_grow_with_speakers_times_replicates():
    is_target, ids = np.arange(50_000) % 10 == 0, np.arange(50_000)
    scores = np.random.default_rng(0).normal(2 * is_target)
    actual, peak_bytes = with_peak_bytes(lambda: resample(scores, is_target, ids, ids + 50_000 * ~is_target))
    assert peak_bytes < 160e6  # all the weights at once take 380 MB
    assert evaluate(scores, is_target).eer in actual.eer()
