import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize

from explorer.errors import InputError, InputWarning
from explorer.evaluation import evaluate
from explorer.files.model import load_calibration, save_calibration
from explorer.models.calibration import Calibration, Fusion

pytestmark = pytest.mark.filterwarnings("error")


def simulate_ratios(rng, is_target, separation):
    return separation * rng.normal(size=is_target.shape) + (is_target - 0.5) * separation**2


def test_the_worked_example():
    scores, is_target = [1, 1, 1, -1, 1, -1, -1, -1], [1] * 4 + [0] * 4
    calibration = Calibration.fit(scores, is_target)
    assert (calibration.slope, calibration.offset) == pytest.approx((np.log(3), 0), abs=1e-10)
    assert evaluate(scores, is_target).cllr == pytest.approx(0.812615, abs=5e-7)
    assert evaluate(calibration.apply(scores), is_target).cllr == pytest.approx(0.811278, abs=5e-7)


@given(st.integers(0, 999), st.sampled_from([0.01, 0.5, 0.9]), st.integers(1, 3))
def test_fusion_reaches_the_optimum_of_a_general_solver(seed, prior, systems):
    rng = np.random.default_rng(seed)
    is_target = rng.random(400) < 0.3
    scores = rng.normal(size=(systems, 400)) + is_target

    def compute_loss(weights):
        odds = weights[:-1] @ scores + weights[-1] + np.log(prior / (1 - prior))
        return np.logaddexp(0, -odds[is_target]).mean() / (1 - prior) + np.logaddexp(0, odds[~is_target]).mean() / prior

    fusion = Fusion.fit(scores, is_target, prior=prior)
    expected = minimize(compute_loss, np.zeros(systems + 1), tol=1e-10).x
    assert [*fusion.weights, fusion.offset] == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(fusion.apply(scores), expected[:-1] @ scores + expected[-1], atol=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1e-3, 1e4), (5, 2)])
def test_the_units_of_the_scores_do_not_matter(scale, shift):
    rng = np.random.default_rng(0)
    is_target = rng.random(40_000) < 0.2
    ratios = simulate_ratios(rng, is_target, 3)
    scores = scale * ratios + shift
    actual = Calibration.fit(scores, is_target).apply(scores)
    np.testing.assert_allclose(actual, Calibration.fit(ratios, is_target).apply(ratios), atol=1e-6)
    np.testing.assert_allclose(actual, ratios, atol=0.1, rtol=0.05)


@pytest.mark.parametrize("outlier", [-1e3, -1e9, -1e300])
def test_a_correctly_classified_outlier_changes_little(outlier):
    rng = np.random.default_rng(0)
    is_target = np.arange(2000) < 500
    scores = simulate_ratios(rng, is_target, 2)
    expected = Calibration.fit(scores, is_target)
    scores[-1] = outlier
    assert Calibration.fit(scores, is_target).slope == pytest.approx(expected.slope, rel=0.01)


@pytest.mark.parametrize(("index", "outlier"), [(0, -9999), (0, -30), (0, -1e300), (-1, 9999), (slice(18), -9999)])
def test_misclassified_outliers_do_not_influence_the_fit(index, outlier):
    is_target = np.arange(5400) < 180
    scores, other = simulate_ratios(np.random.default_rng(0), np.array([is_target] * 2), 2)
    expected, expected_fusion = Calibration.fit(scores, is_target), Fusion.fit([other, scores], is_target)
    scores[index] = outlier
    with pytest.warns(InputWarning, match="misclassified outlier"):
        actual, fusion = Calibration.fit(scores, is_target), Fusion.fit([other, scores], is_target)
    assert [actual.slope, *fusion.weights] == pytest.approx([expected.slope, *expected_fusion.weights], rel=0.05)
    assert actual.offset == pytest.approx(expected.offset, abs=0.15)


@pytest.mark.parametrize("scale", [-1, 0])
def test_a_calibration_that_would_reverse_or_erase_the_scores_is_rejected(scale):
    is_target = np.arange(2000) < 500
    scores = scale * simulate_ratios(np.random.default_rng(0), is_target, 2)
    with pytest.raises(InputError, match="Targets must score higher"):
        Calibration.fit(scores, is_target)
    with pytest.raises(InputError, match="Targets must score higher"):
        Fusion.fit([scores], is_target)


def test_the_slope_is_positive_at_every_duration():
    rng = np.random.default_rng(0)
    is_target, durations = rng.random(5000) < 0.5, np.exp(rng.uniform(0, 3, (2, 5000)))
    scores = rng.normal(is_target * (np.log(durations[1]) - 0.7))  # reversed below 2 s
    calibration = Calibration.fit(scores, is_target, durations=durations)
    low, high = (calibration.apply(np.full(5000, score), durations, allow_mismatch=True) for score in (0, 1))
    assert (high > low).all()


def test_quality_weights_reach_the_optimum_of_a_general_solver_and_are_stored(tmp_path):
    rng = np.random.default_rng(0)
    is_target, snr, norm = rng.random(3000) < 0.3, rng.uniform(0, 30, 3000), rng.normal(20, 2, 3000)
    scores, quality = simulate_ratios(rng, is_target, 2) + 0.2 * snr, {"snr": snr, "norm": norm}
    features = np.c_[scores, snr, norm, np.ones(3000)]

    def compute_loss(weights):
        ratios = features @ weights
        return np.logaddexp(0, -ratios[is_target]).mean() + np.logaddexp(0, ratios[~is_target]).mean()

    expected = minimize(compute_loss, np.zeros(4), tol=1e-10).x
    save_calibration(tmp_path / "saved", Calibration.fit(scores, is_target, quality=quality))
    calibration = load_calibration(tmp_path / "saved")
    assert calibration.quality_weights == pytest.approx([-0.2, 0], abs=0.04)
    actual = calibration.apply(scores, quality={"norm": norm, "snr": snr})
    np.testing.assert_allclose(actual, features @ expected, atol=1e-3)
    clipped = [calibration.apply(1.0, quality={"snr": value, "norm": 20}) for value in (snr.max(), 9999)]
    assert clipped[0] == clipped[1]
    with pytest.raises(InputError, match=r"\['snr', 'norm'\] and needs the same ones; got \[\]"):
        calibration.apply(scores)


def test_repeated_and_constant_systems_add_nothing():
    rng = np.random.default_rng(0)
    is_target = np.arange(2000) < 500
    scores = simulate_ratios(rng, is_target, 2)
    systems = [scores, 3 * scores + 1, np.full(2000, 0.1)]
    expected = Calibration.fit(scores, is_target).apply(scores)
    np.testing.assert_allclose(Fusion.fit(systems, is_target).apply(systems), expected, atol=1e-7)


def test_separable_scores_get_the_confidence_that_their_number_allows():
    with pytest.warns(InputWarning, match="do not overlap"):
        calibration = Calibration.fit([1] * 9 + [0] * 9, [1] * 9 + [0] * 9)
    assert calibration.apply([0, 1]) == pytest.approx([-np.log(9), np.log(9)])


@settings(max_examples=150)
@given(*[st.lists(st.integers(-3, 3), min_size=1, max_size=6)] * 2, st.sampled_from([0.01, 0.5]))
def test_tiny_sets_warn_exactly_when_no_finite_optimum_exists(targets, nontargets, prior):
    scores, signs = np.r_[targets, nontargets], np.repeat([1, -1], [len(targets), len(nontargets)])
    assume(np.mean(targets) > np.mean(nontargets) and len(scores) > 2)  # otherwise the slope is not positive
    margins = np.c_[scores * signs, signs]
    separable = linprog(-margins.sum(axis=0), -margins, np.zeros(len(signs)), bounds=(-1, 1)).fun < -1e-9
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ratios = Calibration.fit(scores, signs > 0, prior=prior).apply(scores)
    assert [warning.category for warning in caught] == [InputWarning] * separable
    assert np.abs(ratios).max() < 40


def test_durations_recover_a_slope_and_offset_that_depend_on_them():
    rng = np.random.default_rng(0)
    enrol, test = rng.uniform(1, 20, 300), rng.uniform(1, 20, 400)
    is_target, valid = rng.random((2, 300, 400)) < [[[0.2]], [[0.9]]]
    ratios = simulate_ratios(rng, is_target, 2.5)
    scores = (ratios - np.log(test)) / (0.3 + np.log(enrol))[:, None]
    scores[~valid] = np.nan
    calibration = Calibration.fit(scores, is_target, valid, durations=(enrol, test))
    actual = calibration.apply(scores, (enrol, test))
    assert np.abs(actual - ratios)[valid].mean() < 0.05
    rows, columns = valid.nonzero()
    listed = (enrol[rows], test[columns])
    from_list = Calibration.fit(scores[valid], is_target[valid], durations=listed).apply(scores[valid], listed)
    np.testing.assert_allclose(from_list, actual[valid], atol=1e-7)
    assert calibration.apply(1.0, (900, 0.01)) == calibration.apply(1.0, (enrol.max(), test.min()))
    with pytest.raises(InputError, match="fitted with durations"):
        calibration.apply(scores)


def test_equal_durations_change_nothing():
    scores, is_target, seconds = [1, 1, 1, -1, 1, -1, -1, -1], [1] * 4 + [0] * 4, np.full(8, 3.0)
    calibration = Calibration.fit(scores, is_target, durations=(seconds, seconds))
    assert calibration.apply(1, (9, 1)) == pytest.approx(np.log(3))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([[1, 2], [1, 2, 3]], [0, 1]), {}, "same trials"),
        (([], [0, 1]), {}, "none"),
        (([[1, 2], [1, np.nan]], [0, 1]), {}, "index 1 is nan"),
        (([[1, 2]], [1, 1]), {}, "no non-target"),
        (([[1, 2]], [0, 1]), {"prior": 1}, "prior"),
        (([[1, 2]], [0, 1]), {"durations": ([1, 1], [1, 0])}, "test duration at index 1"),
        (([[1, 2]], [0, 1]), {"durations": ([1], [1, 1])}, "each listed trial"),
        (([[1, 2]], [0, 1]), {"quality": {"snr": [1, np.nan]}}, "'snr' must be finite"),
        (([[1, 2]], [0, 1]), {"quality": {"snr": [1, 2, 3]}}, "'snr' must broadcast"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, options, message):
    with pytest.raises(InputError, match=message):
        Fusion.fit(*arguments, **options)
