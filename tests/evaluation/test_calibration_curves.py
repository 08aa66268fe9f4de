import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from explorer.errors import InputError
from explorer.evaluation import evaluate
from explorer.evaluation.calibration_curves import compute_bayes_error, compute_cross_entropy, compute_tippett_curve

LOG_ODDS = np.array([-6, -1.5, 0, 0.25, 3])
score_lists = st.lists(st.integers(-4, 4).map(float) | st.floats(-20, 20), min_size=1, max_size=30).map(np.array)


def evaluate_classes(targets, nontargets):
    return evaluate(np.r_[targets, nontargets], np.arange(len(targets) + len(nontargets)) < len(targets))


@given(score_lists, score_lists)
def test_bayes_error_equals_counting_at_every_threshold(targets, nontargets):
    def compute_error(prior, threshold):
        error = prior * np.mean(targets < threshold) + (1 - prior) * np.mean(nontargets >= threshold)
        return error / min(prior, 1 - prior)

    curve = compute_bayes_error(evaluate_classes(targets, nontargets), LOG_ODDS)
    thresholds = np.r_[targets, nontargets, np.inf]
    assert_allclose(curve.actual, [compute_error(expit(odds), -odds) for odds in LOG_ODDS])
    assert_allclose(curve.minimum, [min(compute_error(expit(odds), each) for each in thresholds) for odds in LOG_ODDS])


@given(score_lists, score_lists)
def test_cross_entropy_equals_its_definition_before_and_after_isotonic_regression(targets, nontargets):
    def compute_bits(target_ratios, nontarget_ratios):
        return [
            -expit(odds) * np.log2(expit(target_ratios + odds)).mean()
            - expit(-odds) * np.log2(expit(-nontarget_ratios - odds)).mean()
            for odds in LOG_ODDS
        ]

    _, codes, counts = np.unique(np.r_[targets, nontargets], return_inverse=True, return_counts=True)
    target_fractions = np.bincount(codes[: len(targets)], minlength=len(counts)) / counts
    optimal = logit(isotonic_regression(target_fractions, weights=counts).x)[codes]
    optimal -= np.log(len(targets) / len(nontargets))
    curve = compute_cross_entropy(evaluate_classes(targets, nontargets), LOG_ODDS)
    assert_allclose(curve.actual, compute_bits(targets, nontargets), atol=1e-9)
    assert_allclose(curve.minimum, compute_bits(*np.split(optimal, [len(targets)])), atol=1e-9)
    assert_allclose(curve.reference, compute_bits(np.zeros(1), np.zeros(1)))


def test_a_compact_evaluation_gives_nearly_the_same_cross_entropy():
    rng = np.random.default_rng(0)
    result = evaluate_classes(rng.normal(4, 3, 3000), rng.normal(-4, 3, 20_000))
    assert_allclose(compute_cross_entropy(result.compact()).actual, compute_cross_entropy(result).actual, rtol=0.01)


def test_tippett_curve_has_the_rates_of_misleading_evidence_at_zero():
    curve = compute_tippett_curve(evaluate_classes([-1, 1, 2, 3.3], [-3, -2, 0.5, 0.7]))
    point = curve[curve.thresholds.tolist().index(0)]
    assert (point.miss_rate, point.false_accept_rate) == (0.25, 0.5)
    assert (curve.thresholds[0], curve.thresholds[-1]) == (-3, 3.3)


@pytest.mark.parametrize("log_odds", [[np.nan], [1000], 0])
def test_invalid_prior_log_odds_are_rejected(log_odds):
    with pytest.raises(InputError, match="prior_log_odds"):
        compute_bayes_error(evaluate_classes([1], [0]), log_odds)
