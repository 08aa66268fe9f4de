import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer import InputError
from explorer.compute.cache import Cache
from explorer.compute.progress import Cancelled, ProgressListener, use_progress_listener
from explorer.evaluation.intervals import Interval
from explorer.experiments import Experiment, Settings
from explorer.experiments.claims import FAILS, HOLDS, INCONCLUSIVE, Claim, judge_claim
from explorer.experiments.comparison import collect_notes
from explorer.models.pipeline import get_innermost_backend

SMALL = {"data": "simulated", "dimension": 20, "speaker_rank": 8}


def test_a_setting_recomputes_only_what_depends_on_it():
    start = Experiment(cache=Cache(), **SMALL)
    plda, scores = get_innermost_backend(start.backend("plda")), start.scores("plda")
    start.evaluation("wpcml-n")
    before = start.cache.computed
    moved = start.replace(beta=0.5, kappa=4, q_y=False, cost="voxsrc")
    assert moved.scores("plda") is scores
    assert get_innermost_backend(moved.backend("fp-gly")).plda is plda
    assert start.cache.computed == before
    assert not np.array_equal(moved.scores("wpcml-n"), start.scores("wpcml-n"))
    assert start.cache.computed == before + 2  # the metric and its scores
    assert get_innermost_backend(start.replace(test_duration=2).backend("plda")) is plda
    assert get_innermost_backend(start.replace(train_duration=2).backend("plda")) is not plda


def test_cancelled_scoring_leaves_nothing_behind():
    class CancelOnScoring(ProgressListener):
        def advance(self, task, done, total):
            if task == "Scoring":
                raise Cancelled

    experiment = Experiment(cache=Cache(), **SMALL)
    with use_progress_listener(CancelOnScoring()), pytest.raises(Cancelled):
        experiment.evaluation("fp")
    assert not experiment.is_ready("fp")
    assert experiment.evaluation("fp").eer == Experiment(cache=Cache(), **SMALL).evaluation("fp").eer


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "systems": st.sampled_from(["plda", "FP-gy, cosine,", "fp-switches,oracle"]),
            "test_duration": st.sampled_from([2, "0.5:3", "whole", (1, 2)]),
            "q_y": st.booleans(),
            "same_gender": st.booleans(),
            "kappa": st.none() | st.floats(0.1, 16),
            "gamma": st.floats(0.001, 1),
            "rank": st.none() | st.integers(1, 99),
            "cost": st.sampled_from(["voxsrc", (0.05, 1, 2), 0.01]),
            "data": st.sampled_from(["bundled", "simulated"]),
            "condition": st.sampled_from(["clean", "Room"]),
            "reduce": st.sampled_from([None, "PCA:20"]),
            "dimension": st.integers(10, 600),
        },
    )
)
def test_settings_survive_text_and_python(changes):
    settings = Settings().replace(**changes)
    assert Settings().replace(**settings.changed()) == settings
    lines = {}
    exec(settings.python_lines(), lines)
    assert lines["experiment"].settings == settings


@pytest.mark.parametrize(
    "changes",
    [{"beta": "nan"}, {"gamma": 0}, {"seed": -1}, {"seed": 1.5}, {"q_y": "perhaps"}, {"systems": ""}, {"colour": 1}],
)
def test_a_bad_setting_is_named(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        Settings().replace(**changes)


def test_trials_by_gender_and_with_pooled_enrolments():
    pooled_genders, matched = Experiment().evaluation("plda"), Experiment(same_gender=True).evaluation("plda")
    each = [Experiment(gender=gender).evaluation("plda") for gender in "fm"]
    assert pooled_genders.targets == matched.targets == sum(result.targets for result in each)
    assert pooled_genders.nontargets > matched.nontargets == sum(result.nontargets for result in each)
    pooled = Experiment(enrol_cuts=5, duration=2)
    assert set(pooled.trials.models.counts) == {5}
    assert pooled.evaluation("plda").eer < Experiment(duration=2).evaluation("plda").eer


def test_cuts_that_cannot_be_pooled_are_rejected():
    with pytest.raises(InputError, match="no recording has several cuts"):
        Experiment(enrol_cuts=5, duration="whole").evaluation("plda")


def test_notes_say_what_went_differently():
    assert "Test cuts last 30 s" in " ".join(collect_notes(Experiment(test_duration=33)))
    assert "collapsed" in " ".join(collect_notes(Experiment(beta=0.1, gamma=0.001)))
    assert "β does almost nothing" in " ".join(collect_notes(Experiment(pairs="random", gamma=1)))


def test_the_number_of_trials_is_bounded_without_losing_speakers():
    bounded, complete = (Experiment(**SMALL, max_trials=limit) for limit in (50_000, "all"))
    assert 45_000 < bounded.trials.valid.size <= 50_000 < complete.trials.valid.size
    assert set(bounded.trials.test.speakers) == set(complete.trials.test.speakers)
    assert "a sample of at most 50,000 of the 432,000" in " ".join(collect_notes(bounded))
    assert "sample" not in " ".join(collect_notes(complete))


def test_a_match_needs_an_interval_within_the_margin():
    gain, match = Claim("", "", "a", "b"), Claim("", "", "a", "b", equal=True)
    intervals = [Interval(*ends) for ends in ((-4, -3), (-1, 1), (-1, 3), (3, 4))]
    assert [judge_claim(gain, each, 2) for each in intervals] == [HOLDS, INCONCLUSIVE, INCONCLUSIVE, FAILS]
    assert [judge_claim(match, each, 2) for each in intervals] == [FAILS, HOLDS, INCONCLUSIVE, FAILS]
