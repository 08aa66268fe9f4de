import json

import numpy as np
import pytest

from explorer.errors import InputError, InputWarning
from explorer.evaluation import evaluate
from explorer.evaluation.intervals import resample
from explorer.experiments import Experiment
from explorer.experiments.report import Report
from explorer.experiments.report.conditions import label_duration_bands
from explorer.files.ids import Ids
from explorer.files.trials import TrialList

ENROL, TEST = np.divmod(np.arange(30 * 300), 300)
IS_TARGET = ENROL == TEST // 10
CHANNELS = np.where(TEST % 2, "telephone", "studio")
TRIALS = TrialList(Ids.from_names(ENROL), Ids.from_names(TEST), is_target=IS_TARGET)
# Telephone trials have a positive offset, and the second system separates better.
NOISE = np.random.default_rng(0).normal(CHANNELS == "telephone")
SCORES = {"a": NOISE + 2 * IS_TARGET, "b": NOISE + 3 * IS_TARGET}


@pytest.fixture(scope="module")
def report():
    return Report(TRIALS, SCORES, (ENROL, TEST // 10), {"channel": CHANNELS}, costs=[0.1])


@pytest.mark.parametrize("channel", [None, "studio", "telephone"])
def test_differences_are_paired_against_the_first_system(report, channel):
    rows = slice(None) if channel is None else channel == CHANNELS
    draws = [resample(s[rows], IS_TARGET[rows], ENROL[rows], TEST[rows] // 10, costs=[0.1]) for s in SCORES.values()]
    first, second = (evaluate(scores[rows], IS_TARGET[rows]) for scores in SCORES.values())
    table = report.to_dataframe("differences").set_index("Condition")
    actual, paired = table.loc[f"channel={channel}" if channel else "all"], draws[1] - draws[0]
    assert actual.tolist() == [
        "b",
        *(second.eer - first.eer, paired.eer().low, paired.eer().high, "better"),
        *(second.min_dcf(0.1) - first.min_dcf(0.1), paired.min_dcf(0.1).low, paired.min_dcf(0.1).high, "better"),
        "few errors" * (first.eer * first.targets < 30),
    ]


def test_only_the_differences_of_small_conditions_are_marked(report):
    assert report.to_dataframe("differences")["Note"].tolist() == ["", "few errors", "few errors"]


def test_conditions_show_a_bias_at_the_pooled_threshold(report):
    table = report.to_dataframe("conditions").set_index(["System", "Condition"])
    for system, scores in SCORES.items():
        threshold = evaluate(scores, IS_TARGET).at_least_cost(0.1).threshold
        for channel in ("studio", "telephone"):
            targets, nontargets = (scores[(channel == CHANNELS) & mask] for mask in (IS_TARGET, ~IS_TARGET))
            row = table.loc[system, f"channel={channel}"]
            assert (row["Targets"], row["Non-targets"]) == (150, 4350)
            assert row["EER"] == evaluate(scores, IS_TARGET, channel == CHANNELS).eer
            assert (row["Misses"], row["False accepts"]) == (
                np.mean(targets < threshold),
                np.mean(nontargets >= threshold),
            )
            assert bool(row["Note"]) == (min(sum(targets < threshold), sum(nontargets >= threshold)) < 30)
    assert set(table["Note"]) == {"", "few errors"}


def test_json_has_one_summary_per_system_and_condition(report):
    systems = json.loads(json.dumps(report.to_dict(), allow_nan=False))["systems"]
    single = Report(TRIALS, {"a": SCORES["a"]}).to_dict()
    assert list(systems) == ["a", "b"]
    assert single["eer"] == systems["a"]["eer"] != systems["b"]["eer"]
    assert single.keys() < systems["a"]["conditions"]["channel=studio"].keys()


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "equal errors"), ({"false_accept_rates": [0.05]}, "at most 5%"), ({"thresholds": [1.5]}, "given, 1.5")],
)
def test_the_requested_operating_point_is_the_pooled_threshold(options, expected):
    report = Report(TRIALS, {"a": SCORES["a"]}, conditions={"set": np.zeros(len(TRIALS))}, **options)
    (pooled,) = [row for row in report.get_table("thresholds").records() if expected in row["Threshold for"]]
    assert report.get_table("conditions").records()[0]["Misses"] == pooled["Misses"]


def test_a_condition_with_one_class_has_counts_and_one_error_rate():
    report = Report(TRIALS, SCORES, (ENROL, TEST // 10), {"same": IS_TARGET}, thresholds=[1])
    row = report.get_table("conditions").records()[-2]
    assert (row["Condition"], row["Targets"], row["False accepts"]) == ("same=True", 300, None)
    assert row["Misses"] == np.mean(SCORES["a"][IS_TARGET] < 1)


def test_worst_trials_are_the_lowest_targets_and_highest_nontargets(report):
    table = report.to_dataframe("worst_trials").query("System == 'b'")
    targets, nontargets = np.sort(SCORES["b"][IS_TARGET]), np.sort(SCORES["b"][~IS_TARGET])
    assert table["Score"].tolist() == [*targets[:10], *nontargets[:-11:-1]]
    assert SCORES["b"][300 * table["Enrolment"].astype(int) + table["Test"].astype(int)].tolist() == [*table["Score"]]


def test_too_few_speakers_give_no_intervals():
    with pytest.warns(InputWarning, match="at least 3 speakers; got 2"):
        assert "intervals" not in Report(TRIALS, SCORES, (ENROL % 2, TEST % 2)).summaries["b"]


def test_a_trial_matrix_gives_the_experiments_results():
    experiment = Experiment(duration="whole")
    trials = experiment.trials
    scores = trials.score(experiment.backend("plda"))
    summary = Report.from_trial_matrix(trials, {"plda": scores}, by_gender=True).to_dict()
    assert summary["eer"] == experiment.evaluation("plda").eer
    assert summary["intervals"]["eer"]["high"] == pytest.approx(experiment.replicates("plda").eer().high)
    assert list(summary["conditions"]) == ["gender=f", "gender=m", "gender=mixed"]
    assert summary["conditions"]["gender=f"]["eer"] == trials.evaluate(scores, "f").eer


def test_duration_bands_use_the_shorter_side():
    labels = label_duration_bands(np.array([1, 60, 60, 5]), np.array([9, 2, 40, 30]))
    assert labels.tolist() == ["0-2s", "2-5s", "40s+", "5-10s"]
    with pytest.raises(InputError, match="duration_bands must be ascending"):
        label_duration_bands(np.ones(1), np.ones(1), [5, 2])


@pytest.mark.parametrize(
    ("scores", "conditions", "message"),
    [
        ({}, {}, "at least one system"),
        ({"short": NOISE[1:]}, {}, "^short: .*shape"),
        (SCORES, {"id": TEST}, "'id' must have at most 100 distinct values; got 300"),
        (SCORES, {"channel": CHANNELS[1:]}, "'channel' must have 9,000 labels"),
    ],
)
def test_invalid_arguments_are_named(scores, conditions, message):
    with pytest.raises(InputError, match=message):
        Report(TRIALS, scores, conditions=conditions).to_dict()


def test_a_score_equal_to_the_pooled_threshold_is_accepted():
    report = Report(TRIALS, {"a": np.ones(len(TRIALS))}, conditions={"channel": CHANNELS}, thresholds=[1])
    assert report.to_dataframe("conditions")[["Misses", "False accepts"]].to_numpy().tolist() == [[0, 1]] * 2
