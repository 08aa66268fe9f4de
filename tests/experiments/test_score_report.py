import numpy as np
import pytest

from explorer.datasets.own import open_own
from explorer.errors import InputError, InputWarning
from explorer.evaluation.intervals import resample
from explorer.experiments import Experiment
from explorer.experiments.example_files import make_example_embeddings, make_example_scores
from explorer.experiments.score_report import (
    calibrated,
    evaluated,
    get_named_thresholds,
    summarise,
    summarise_intervals,
)
from explorer.files.join import read_labelled_scores, speakers_of
from explorer.files.trials import TrialList


def make_trials(targets, nontargets):
    labels = np.arange(len(targets) + len(nontargets)) < len(targets)
    return TrialList(scores=np.array([*targets, *nontargets], float), is_target=labels, name="mine")


def test_each_threshold_is_named_for_its_purpose():
    points = get_named_thresholds(summarise(evaluated(make_trials([2, 4, 5, 6], [0, 1, 1.5, 3])), [0.01], [0.5], [4.5]))
    assert 2 < points["equal errors"]["threshold"] <= 3
    assert 3 < points["least cost, 0.01,1,1"]["threshold"] <= 4
    assert points["false accepts at most 50%"] == {"threshold": 1.25, "miss_rate": 0, "false_accept_rate": 0.5}
    assert points["given, 4.5"]["miss_rate"] == 0.5


def test_calibration_has_the_known_answer():
    calibration, after = calibrated(make_trials([1, 1, 1, -1], [1, -1, -1, -1]))
    assert (calibration.slope, calibration.offset, after.cllr) == pytest.approx((1.098612, 0, 0.811278), abs=1e-6)


def test_distances_warn_and_an_error_names_the_file():
    with pytest.warns(InputWarning, match="distances"):
        evaluated(make_trials([0, 1], [2, 3]))
    with pytest.raises(InputError, match=r"^mine: .*non-target"):
        evaluated(make_trials([0, 1], []))


def test_the_example_files_say_that_they_are_simulated_and_give_results():
    vectors, scores = make_example_embeddings(), make_example_scores()
    assert all(file.name.startswith("simulated-") for file in (vectors | scores).values())

    dataset = open_own(vectors["vectors"], utt2spk=vectors["speakers"], variances=vectors["variances"])
    assert 0.01 < Experiment(dataset=dataset).evaluation("fp-gly").eer < 0.3

    trials = read_labelled_scores(scores["scores"], scores["key"])
    draws = resample(trials.values(), trials.labels(), *speakers_of(trials), costs=["sre08"])
    interval = summarise_intervals(draws)["eer"]
    assert 0.01 < interval["low"] < evaluated(trials).eer < interval["high"] < 0.3
