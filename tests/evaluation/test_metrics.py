import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression
from scipy.stats import norm

from explorer.compute.threads import thread_limit
from explorer.errors import InputError
from explorer.evaluation import COSTS, Cost, evaluate, normal_deviate


def evaluate_classes(targets, nontargets):
    return evaluate(np.r_[targets, nontargets], np.arange(len(targets) + len(nontargets)) < len(targets))


def simulate_gaussian(targets, nontargets, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(4, 3, targets), rng.normal(-4, 3, nontargets)


def compute_reference_metrics(targets, nontargets):
    """The ROC from a count per distinct score, and the hull from isotonic regression."""
    values, codes = np.unique(np.r_[targets, nontargets], return_inverse=True)
    hits = np.bincount(codes[: len(targets)], minlength=len(values)) / len(targets)
    others = np.bincount(codes[len(targets) :], minlength=len(values)) / len(nontargets)
    miss, accept = np.r_[0, hits.cumsum()], 1 - np.r_[0, others.cumsum()]

    def find_crossing(miss, accept):
        after = np.argmax(miss >= accept)
        before_gap, after_gap = accept[after - 1] - miss[after - 1], miss[after] - accept[after]
        return miss[after - 1] + (miss[after] - miss[after - 1]) * before_gap / (before_gap + after_gap)

    fit = isotonic_regression(hits / (hits + others), weights=hits + others)
    bits = -hits[hits > 0] @ np.log2(fit.x[hits > 0]) - others[others > 0] @ np.log2(1 - fit.x[others > 0])
    return {
        "eer": find_crossing(miss, accept),
        "eer_convex_hull": find_crossing(miss[fit.blocks], accept[fit.blocks]),
        "min_cllr": bits / 2,
        "cllr": (np.logaddexp(0, -targets).mean() + np.logaddexp(0, nontargets).mean()) / 2 / np.log(2),
        "min_dcf": {
            name: (miss + weight * accept).min()
            for name, weight in {"sre08": 9.9, "sre10": 999, "ivec14": 100, "voxsrc": 19}.items()
        },
    }


def check_against_reference(targets, nontargets):
    result = evaluate_classes(targets, nontargets)
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    for name, expected in compute_reference_metrics(targets, nontargets).items():
        assert summary[name] == pytest.approx(expected, abs=1e-7), name
    for point in [result.at_equal_error(), result.at_least_cost(), *list(result.det)[::20]]:
        assert point.miss_rate == np.mean(targets < point.threshold)
        assert point.false_accept_rate == np.mean(nontargets >= point.threshold)
    assert result.compact().summary() == summary


tied_scores = st.lists(st.integers(-4, 4).map(float) | st.floats(-1e3, 1e3), min_size=1, max_size=30).map(np.array)


@settings(max_examples=200)
@given(tied_scores, tied_scores)
def test_small_tied_sets_equal_the_reference(targets, nontargets):
    check_against_reference(targets, nontargets)


@pytest.mark.parametrize("sizes", [(300, 9000), (5000, 200), (40_000, 40_000), (270_000, 100_000)])
@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_large_sets_equal_the_reference(sizes, decimals):
    check_against_reference(*(scores.round(decimals) for scores in simulate_gaussian(*sizes)))


def test_the_published_figures_of_a_real_system(samples):
    table = pd.read_csv(samples / "scores/ru.2009.table.gz", sep="\t")
    result = evaluate(table.score, table.target)
    assert (result.targets, result.nontargets) == (15_252, 9_600)
    assert (round(100 * result.eer, 6), round(100 * result.eer_convex_hull, 6)) == (7.770833, 7.738509)
    assert (round(result.cllr, 6), round(result.min_cllr, 6)) == (0.289853, 0.271323)
    for cost, expected in {
        "sre08": (0.34593062, 0.35877872),
        (0.5, 10, 1): (0.43686049, 0.46189885),
        0.01: (0.67771940, 0.73726282),
        "voxsrc": (0.41533471, 0.43312467),
    }.items():
        assert (round(result.min_dcf(cost), 8), round(result.actual_dcf(cost), 8)) == expected


def test_a_million_trials_in_linear_memory_on_any_number_of_threads():
    targets, nontargets = (norm.ppf((np.arange(n) + 0.5) / n) for n in (20_000, 1_100_000))
    np.random.default_rng(0).shuffle(nontargets)
    with thread_limit(1):
        single_threaded = evaluate_classes(2 + targets, nontargets)
    with thread_limit(4):
        assert evaluate_classes(2 + targets, nontargets).summary() == single_threaded.summary()
    assert single_threaded.eer == pytest.approx(0.15865, abs=1e-5)
    assert single_threaded.nbytes < 8.1 * 1_120_000


def test_the_two_equal_error_rates_differ():
    result = evaluate_classes([1, 3], [0, 2])
    assert (result.eer, result.eer_convex_hull) == (0.5, 0.25)


@pytest.mark.parametrize("labels", [[1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 1]])
def test_ties_do_not_depend_on_row_order(labels):
    result = evaluate([0, 0, 0, 0], labels)
    assert (result.eer, result.min_dcf(), result.cllr, result.min_cllr) == (0.5, 1, pytest.approx(1), 1)
    assert result.histograms().targets.sum() > 0


def test_min_dcf_is_never_above_one():
    assert [evaluate_classes([0], [1]).min_dcf(cost) for cost in [*COSTS, 0.99]] == [1] * 5


def test_min_dcf_follows_the_prior_and_the_summary_gives_it():
    result = evaluate_classes([2, 4], [3] + [0] * 99)
    assert (result.min_dcf(0.01), result.min_dcf((0.05, 1, 1))) == pytest.approx((0.5, 0.19))
    assert result.summary([0.01])["costs"]["0.01,1,1"] == {"prior": 0.01, "miss": 1, "false_accept": 1}


def test_thresholds_lie_midway_between_scores():
    result = evaluate_classes([2, 4, 5, 6], [0, 1, 1.5, 3])
    assert result.at_equal_error().threshold == 2.5
    assert result.at_least_cost(0.01).threshold == 3.5
    assert [result.at_false_accept_rate(rate).threshold for rate in (0, 0.25, 0.49, 1)] == [3.5, 1.75, 1.75, 0]


@pytest.mark.parametrize(("rate", "nontarget_count"), [(0.24, 4), (1e-6, 50_000)])
def test_a_false_accept_rate_below_one_trial_is_rejected(rate, nontarget_count):
    with pytest.raises(InputError, match=f"cannot be measured on {nontarget_count:,} non-target"):
        evaluate_classes(*simulate_gaussian(10, nontarget_count)).at_false_accept_rate(rate)


@given(tied_scores, tied_scores, st.floats(0, 1))
def test_a_chosen_false_accept_rate_is_kept_with_the_fewest_misses(targets, nontargets, rate):
    rate *= rate * len(nontargets) >= 1
    point = evaluate_classes(targets, nontargets).at_false_accept_rate(rate)
    allowed = [threshold for threshold in np.r_[targets, np.inf] if np.mean(nontargets >= threshold) <= rate]
    assert np.mean(nontargets >= point.threshold) == point.false_accept_rate <= rate + 1e-13
    assert point.miss_rate == np.mean(targets < min(allowed))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_masked_matrix_equals_its_list_and_is_left_unchanged(dtype, order):
    rng = np.random.default_rng(1)
    is_target, valid = rng.random((2, 300, 400)) < [[[0.1]], [[0.8]]]
    scores = np.where(valid, rng.normal(2 * is_target), np.nan).astype(dtype, order=order)
    before = scores.copy()
    assert evaluate(scores, is_target, valid).summary() == evaluate(scores[valid], is_target[valid]).summary()
    np.testing.assert_array_equal(scores, before)


def test_det_points_are_few_and_evenly_spread():
    det = evaluate_classes(*simulate_gaussian(6500, 430_000)).det
    x, y = normal_deviate(det.false_accept_rates), normal_deviate(det.miss_rates)
    np.testing.assert_allclose(x[100:200], norm.ppf(det.false_accept_rates[100:200]))
    visible = (np.abs(x) < 2.5) & (np.abs(y) < 2.5)
    assert 200 < len(det) < 700
    assert max(np.abs(np.diff(x[visible])).max(), np.diff(y[visible]).max()) < 0.08


def test_histograms_equal_numpys():
    targets, nontargets = simulate_gaussian(500, 9000)
    actual = evaluate_classes(targets, nontargets).histograms(20)
    for density, scores in ((actual.targets, targets), (actual.nontargets, nontargets)):
        np.testing.assert_allclose(density * np.diff(actual.edges) * len(scores), np.histogram(scores, actual.edges)[0])


def test_a_compact_result_is_small_and_close_at_any_threshold():
    result = evaluate_classes(*simulate_gaussian(6500, 430_000))
    compacted, thresholds = result.compact(), np.r_[-np.inf, np.linspace(-30, 30, 999), np.inf]
    assert compacted.nbytes < 100_000
    assert compacted.min_dcf((0.3, 2, 5)) == result.min_dcf((0.3, 2, 5))
    np.testing.assert_array_equal(compacted.histograms().nontargets, result.histograms().nontargets)
    np.testing.assert_allclose(compacted.curve(thresholds).miss_rates, result.curve(thresholds).miss_rates, atol=0.002)
    np.testing.assert_allclose(
        compacted.curve(thresholds).false_accept_rates, result.curve(thresholds).false_accept_rates, atol=0.002
    )
    assert 0.0085 < compacted.at_false_accept_rate(0.01).false_accept_rate <= 0.01


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        ([1, 2], [1, 1], "no non-target"),
        ([1, 2], [0, 0], "no target"),
        ([], [], "no target"),
        ([1, np.nan, 3], [1, 0, 0], "index 1 is nan"),
        ([-np.inf, 2, np.inf], [1, 0, 0], r"index 0 is -inf \(2 in all"),
        ([1, 2], [1, 0, 0], "shape"),
        ([1, 2], [1, -1], "'-1'"),
        ([1, 2], ["target", "nontarget"], "'target'"),
        (["a", "b"], [1, 0], "real numbers"),
    ],
)
def test_invalid_scores_and_labels_are_rejected(scores, labels, message):
    with pytest.raises(InputError, match=message):
        evaluate(scores, labels)


@pytest.mark.parametrize("cost", ["sre09", 0, 1, (0.1, 0, 1), (0.1, 1), "nan", (1e-300, 1e-300, 1), None])
def test_bad_costs_are_rejected(cost):
    with pytest.raises(InputError):
        Cost.parse(cost)


def test_a_cost_reads_its_own_name():
    assert [Cost.parse(cost).name for cost in (" SRE08", 0.05, "0.2, 3, 1")] == ["sre08", "voxsrc", "0.2,3,1"]
