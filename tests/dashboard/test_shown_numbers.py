"""What the tabs draw, against the back ends that score."""

import numpy as np
import pytest

from explorer.dashboard.tabs.wpcml import IDENTITY_GAMMA
from explorer.experiments import Experiment, inside
from explorer.experiments.metric_view import get_regularisation_notes, learned_metric, pair_distances
from explorer.systems.full_posterior import SWITCHES


def make_experiment(name="fp", **changes):
    switches = dict(zip(("q_gamma", "q_lambda", "q_y"), SWITCHES[name], strict=True))
    return Experiment(data="simulated", dimension=20, speaker_rank=10, **switches, **changes)


@pytest.mark.parametrize("basis", ["paper", "joint"])
@pytest.mark.parametrize("name", SWITCHES)
def test_the_heat_maps_matrices_give_the_systems_own_score(name, basis):
    experiment = make_experiment(name, basis=basis, kappa=3)
    cuts = experiment.trials.test[[0, 9]]
    first, second = (inside.matrices(experiment, cuts[[row]]) for row in (0, 1))

    def compute_log_evidence(precision, first_order):
        precision = np.diag(np.diag(precision)) if experiment.settings.q_y else precision
        return (first_order @ np.linalg.solve(precision, first_order) - np.linalg.slogdet(precision)[1]) / 2

    both = first.speaker_precision + second.speaker_precision - np.eye(10), first.first_order + second.first_order
    ratio = compute_log_evidence(*both) - sum(
        compute_log_evidence(one.speaker_precision, one.first_order) for one in (first, second)
    )
    score = experiment.backend(experiment.settings.switched_system).score(cuts[[0]], cuts[[1]])
    assert ratio == pytest.approx(score[0, 0], abs=1e-8)


def test_the_fraction_off_the_diagonal_ignores_scale():
    assert inside.off_diagonal_share(np.array([[4.0, 3.0], [3.0, 9.0]])) == pytest.approx(0.5 / 2.5)


def test_ellipses_shrink_as_a_speaker_talks():
    areas = [np.linalg.det(covariance) for _, covariance in inside.speaker_posteriors(Experiment(), 3).values()]
    assert len(areas) == 4 and areas == sorted(areas, reverse=True)


def test_scores_agree_exactly_only_with_every_switch_off():
    assert inside.agreement(inside.exact_and_approximate(make_experiment())) == pytest.approx((1, 0))
    assert inside.agreement(inside.exact_and_approximate(make_experiment("fp-gly")))[1] > 0.01


def test_only_a_metric_held_at_the_identity_gets_a_note():
    assert get_regularisation_notes(Experiment(beta=1, gamma=1)) and not get_regularisation_notes(Experiment())
    assert not get_regularisation_notes(Experiment(beta=1, gamma=1, systems="plda"))


def test_pair_distances_give_the_solvers_objective():
    experiment = make_experiment(beta=2, gamma=0.01)
    after, metric = pair_distances(experiment)["after"], learned_metric(experiment)
    penalty = 0.01 * len(after["similar"]) / 2 * np.square(metric.matrix - np.eye(len(metric.matrix))).sum()
    losses = (1 + after["similar"]).sum() + 2 * (1 - after["dissimilar"]).clip(0).sum()
    assert losses + penalty == pytest.approx(metric.objectives[-1, 0])


def test_the_baseline_of_the_gains_card_has_the_identity_as_its_metric():
    assert learned_metric(make_experiment(beta=1, gamma=IDENTITY_GAMMA)).spectrum == pytest.approx(1, abs=1e-4)
