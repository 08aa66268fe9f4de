"""Each lesson's figures are computed, but the words around them make claims. These hold the claims to the data."""

import numpy as np
import pytest

from explorer.dashboard.lessons import LESSONS, get_step_view, render_lesson
from explorer.dashboard.lessons.figures import Figures
from explorer.dashboard.view import PAGE_SETTINGS
from explorer.evaluation.intervals import Verdict
from explorer.experiments import Experiment, inside
from explorer.experiments.metric_view import learned_metric, pair_distances

BETTER, WORSE = Verdict.BETTER, Verdict.WORSE


def get_eer(figures, name, **changes):
    return figures.experiment.replace(**changes).evaluation(name).eer


def get_threshold(figures, cost):
    return figures.experiment.evaluation("plda").at_least_cost(cost).threshold


def get_spectrum(figures, **changes):
    return learned_metric(figures.experiment.replace(**changes)).spectrum


def get_size(figures, name, kind):
    return getattr(figures.experiment.measurement(name), f"bytes_per_{kind}")


def get_ellipse_areas(figures, example):
    return [
        np.linalg.det(covariance) for _, covariance in inside.speaker_posteriors(figures.experiment, example).values()
    ]


def get_eer_threshold(figures, **changes):
    return figures.experiment.replace(**changes).evaluation("fp-y").at_equal_error().threshold


def get_dissimilar_median(figures, **changes):
    return np.median(pair_distances(figures.experiment.replace(**changes))["after"]["dissimilar"])


# (lesson, step) → the claims of its text, each of which must be true. Speed is never asserted.
CLAIMS = {
    ("det", 1): lambda f: [get_eer(f, "plda") > 0.02],
    ("det", 2): lambda f: [get_step_view({"lesson": "det", "step": "2"}).threshold > get_threshold(f, "sre08") + 3],
    ("det", 3): lambda f: [get_threshold(f, "voxsrc") < get_threshold(f, "sre10")],
    ("det", 4): lambda f: [f.get_verdict("cosine", "plda") == WORSE],
    ("short", 1): lambda f: [get_eer(f, "plda") < 0.03, get_eer(f, "plda", test_duration=0.5) > 0.1],
    ("short", 2): lambda f: [0.1 < get_eer(f, "plda", train_duration="1:10") < get_eer(f, "plda")],
    ("short", 3): lambda f: [
        get_eer(f, "plda", duration=10) / get_eer(f, "plda", duration=30) > 1,
        get_eer(f, "plda", duration=10) / get_eer(f, "plda", duration=30)
        < get_eer(f, "plda", duration=1) / get_eer(f, "plda", duration=3),
    ],
    ("channels", 1): lambda f: [
        get_eer(f, name, test_condition="telephone") > 2 * get_eer(f, name) for name in ("plda", "cosine")
    ],
    ("channels", 2): lambda f: [
        get_eer(f, "plda") > get_eer(f, "cosine"),
        f.replace(train_condition="all").get_verdict("plda", "cosine") == BETTER,
        get_eer(f, "cosine", train_condition="all") > 0.9 * get_eer(f, "cosine"),
    ],
    ("channels", 3): lambda f: [
        f.get_verdict("cosine-lda", "cosine") == BETTER,
        get_eer(f, "plda", test_condition="clean") / get_eer(f, "cosine", test_condition="clean")
        > 1.3 * get_eer(f, "plda") / get_eer(f, "cosine"),
        get_eer(f, "plda", test_condition="clean", train_condition="clean")
        < get_eer(f, "plda", test_condition="clean"),
    ],
    ("uncertainty", 1): lambda f: [np.argmax(get_ellipse_areas(f, example)) == 0 for example in range(1, 6)],
    ("uncertainty", 2): lambda f: [
        f.get_verdict("fp", "plda") == BETTER,
        abs(get_eer(f, "fp", duration="whole") - get_eer(f, "plda", duration="whole")) < 0.002,
    ],
    ("uncertainty", 3): lambda f: [
        f.experiment.replace(kappa=None).recipe("fp-y").kappa > 1,
        f.experiment.replace(kappa=None).evaluation("fp-y").cllr < f.experiment.evaluation("fp-y").cllr,
        abs(get_eer_threshold(f, kappa=None)) < abs(get_eer_threshold(f)),
    ],
    ("switches", 1): lambda f: [get_size(f, "fp-y", "model") < get_size(f, "fp", "model") / 10],
    ("switches", 2): lambda f: [get_size(f, "fp-gy", "posterior") < get_size(f, "fp-y", "posterior") / 10],
    ("switches", 3): lambda f: [get_eer(f, "fp-gly") > get_eer(f, "fp-gy")],
    ("switches", 4): lambda f: [get_eer(f, "fp-l") > max(get_eer(f, name) for name in ("fp", "fp-g", "fp-y"))],
    ("basis", 1): lambda f: [
        get_eer(f, "fp-y") < get_eer(f, "fp-gly") < get_eer(f, "plda"),
        get_eer(f, "fp-gy") < get_eer(f, "fp-ly"),
    ],
    ("basis", 2): lambda f: [f.replace(basis="joint").compute_dropped_fraction() < f.compute_dropped_fraction() / 3],
    ("basis", 3): lambda f: [f.get_verdict("fp-gly-joint", "fp-gly") == BETTER],
    ("metric", 1): lambda f: [
        np.abs(get_spectrum(f) - 1).max() < 0.1,
        get_eer(f, "wpcml-n", gamma=0.008) < 0.92 * get_eer(f, "wpcml-n"),
        get_eer(f, "wpcml-n", duration="1:10", condition="clean", gamma=0.002)
        > 1.1 * get_eer(f, "wpcml-n", duration="1:10", condition="clean"),
    ],
    ("metric", 2): lambda f: [
        get_spectrum(f)[0] < 0.5,
        get_dissimilar_median(f) < 0.5 < get_dissimilar_median(f, beta=10),
    ],
    ("metric", 3): lambda f: [
        learned_metric(f.experiment).active_share < 0.1,
        learned_metric(f.experiment.replace(pairs="nearest")).active_share > 0.3,
        abs(get_eer(f, "wpcml", beta=0.1) / get_eer(f, "wpcml", beta=10) - 1) < 0.05,
    ],
    ("metric", 4): lambda f: [get_eer(f, "wpcml-n") > get_eer(f, name) for name in ("plda-channel", "plda")],
    ("neural", 1): lambda f: [f.get_verdict("plda", "cosine") == WORSE],
    ("neural", 2): lambda f: [
        abs(get_eer(f, "plda-shrinkage") - get_eer(f, "plda")) < 0.001,
        abs(get_eer(f, "plda-shrinkage", within_shrinkage=1, between_shrinkage=1) - get_eer(f, "cosine")) < 0.002,
    ],
    ("neural", 3): lambda f: [
        f.get_verdict("plda-shrinkage", "cosine") != WORSE,
        get_eer(f, "cosine") < get_eer(f, "plda"),
        f.replace(test_condition="telephone").get_verdict("plda", "cosine") == BETTER,
    ],
}
STEPS = [(name, number) for name, lesson in LESSONS.items() for number in range(1, len(lesson.steps) + 1)]


@pytest.mark.parametrize(("name", "number"), STEPS)
def test_a_steps_claims_hold(name, number):
    assert f"Step {number} of" in render_lesson(name, number)
    claims = CLAIMS[name, number](Figures(Experiment(get_step_view({"lesson": name, "step": str(number)}).settings)))
    assert claims == [True] * len(claims)


def test_the_page_opens_without_a_warning_and_with_the_size_of_the_training_set(open_session):
    session = open_session()
    table = session.finish()["Errors and costs"].parts
    assert 'class="note"' not in table["body"]
    assert f"{len(Experiment().trainer.train):,} training vectors" in table["caption"]
    assert "channels are simulated" in table["caption"]


@pytest.mark.parametrize("name", ["beta", "gamma"])
def test_each_wpcml_slider_moves_the_opening_eer_by_a_tenth(name):
    stops, opening = PAGE_SETTINGS[name].stops, Experiment().evaluation("wpcml-n").eer
    assert (
        max(abs(Experiment(**{name: stop}).evaluation("wpcml-n").eer / opening - 1) for stop in (stops[0], stops[-1]))
        > 0.1
    )


@pytest.mark.parametrize("data", ["bundled", "neural"])
@pytest.mark.parametrize("name", ["enrol_duration", "test_duration", "train_duration"])
def test_every_stop_of_a_duration_slider_gives_a_result(data, name):
    for stop in (*PAGE_SETTINGS[name].stops, "whole"):
        assert 0 < Experiment(data=data, **{name: stop}).evaluation("plda").eer < 0.4, stop


def test_the_switches_and_the_shrinkage_sliders_act_on_the_neural_data(open_session):
    def get_eers(**changes):
        table = session.finish(**changes)["Errors and costs"].exports.table()
        return {row["System"]: row["EER %"] for row in table.records()}

    session = open_session(data="neural", within_shrinkage="0.5", between_shrinkage="0.5")
    before, after = get_eers(), get_eers(q_lambda="false", within_shrinkage=0.9)
    assert not session.get_roots()["q_lambda"].disabled
    assert "fp-gy-duration" in session.bridge.state["texts"]["picked"]
    assert "with or without" in session.bridge.state["texts"]["hint-FP-PLDA"]
    assert get_eers(q_gamma="false")["fp-y-duration"] == pytest.approx(after["fp-gy-duration"])
    assert before["fp-gly-duration"] != after["fp-gy-duration"] and before["plda-shrinkage"] != after["plda-shrinkage"]
