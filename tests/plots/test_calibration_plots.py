import holoviews as hv
import numpy as np
import pytest

from explorer.errors import InputError
from explorer.evaluation import evaluate
from explorer.plots import calibration

IS_TARGET = np.arange(2000) < 500
SCORES = np.random.default_rng(0).normal(2 * IS_TARGET)
RESULTS = {"raw": evaluate(SCORES, IS_TARGET), "calibrated": evaluate(2 * SCORES - 2, IS_TARGET)}


def read_lines(definition, layer, x):
    columns = definition.layers[layer].columns
    return [np.interp(x, xs, ys) for xs, ys in zip(columns["xs"], columns["ys"], strict=True)]


def test_bayes_error_at_the_tick_of_a_prior_is_that_priors_dcf():
    definition = calibration.define_bayes_error(RESULTS)
    (x,) = (x for x, text in definition.x.ticks.items() if text == "0.1")
    for layer, metric in (("actual", "actual_dcf"), ("minimum", "min_dcf")):
        expected = [getattr(result, metric)(0.1) for result in RESULTS.values()]
        assert read_lines(definition, layer, x) == pytest.approx(expected, abs=0.005)


def test_cross_entropy_at_even_odds_is_cllr():
    definition = calibration.define_cross_entropy(RESULTS)
    assert read_lines(definition, "actual", 0) == pytest.approx([result.cllr for result in RESULTS.values()])
    assert read_lines(definition, "minimum", 0) == pytest.approx([result.min_cllr for result in RESULTS.values()])
    assert read_lines(definition, "reference", 0) == pytest.approx([1])


def test_tippett_lines_are_the_percentages_at_or_above_each_score():
    definition = calibration.define_tippett(RESULTS)
    for layer, mask in (("targets", IS_TARGET), ("nontargets", ~IS_TARGET)):
        assert read_lines(definition, layer, 0) == pytest.approx([100 * np.mean(SCORES[mask] >= x) for x in (0, 1)])


@pytest.mark.parametrize(
    "plot", [calibration.plot_bayes_error, calibration.plot_cross_entropy, calibration.plot_tippett]
)
def test_each_plot_is_a_holoviews_overlay_of_at_least_one_result(plot):
    assert isinstance(plot(RESULTS), hv.Overlay)
    with pytest.raises(InputError, match="at least one"):
        plot({})
