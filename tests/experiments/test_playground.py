from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from explorer.errors import InputError
from explorer.experiments.playground import Trial, learn_metric, run_em
from explorer.experiments.playground.em import TRUE_WITHIN
from explorer.experiments.playground.trial import BETWEEN_COVARIANCE
from explorer.plots.playground import define_metric, define_trial

TRIAL = Trial(enrol=(1.2, -0.4), test=(0.1, 0.3), enrol_seconds=3, test_seconds=0.5, angle=30)


def compute_dense_score(trial, test, enrol_residual, test_residual):
    between = BETWEEN_COVARIANCE
    same = np.block([[between + enrol_residual, between], [between, between + test_residual]])
    different = same * np.kron(np.eye(2), np.ones((2, 2)))
    stacked = [*trial.enrol, *test]
    return multivariate_normal(cov=same).logpdf(stacked) - multivariate_normal(cov=different).logpdf(stacked)


def get_residuals(trial, system):
    exact = [trial.within_covariance + trial.get_covariance(side) for side in ("enrol", "test")]
    axes = np.linalg.eigh(trial.within_covariance)[1]
    diagonal = [axes @ np.diag(np.diag(axes.T @ each @ axes)) @ axes.T for each in exact]
    return {"plda": [trial.within_covariance] * 2, "fp": exact, "fp-l": diagonal}[system]


@pytest.mark.parametrize("system", ["plda", "fp", "fp-l"])
def test_drawn_contours_have_the_scores_of_the_dense_gaussian_model(system):
    residuals, layers = get_residuals(TRIAL, system), define_trial(TRIAL, [system]).layers
    score = compute_dense_score(TRIAL, TRIAL.test, *residuals)
    assert TRIAL.compute_contours(system).score == pytest.approx(score)
    for name, level in {"zero_contours": 0, "through_test": score}.items():
        vertices = np.column_stack([layers[name].columns[axis][0] for axis in ("xs", "ys")])[::8]
        assert [compute_dense_score(TRIAL, each, *residuals) for each in vertices] == pytest.approx(
            [level] * 13, abs=1e-8
        )


@pytest.mark.parametrize("system", ["fp-y", "fp-gly", "fp-gly-joint"])
def test_contours_of_the_approximations_have_their_back_ends_scores(system):
    columns = define_trial(TRIAL, [system]).layers["zero_contours"].columns
    tests = TRIAL.embed("test", np.column_stack([columns["xs"][0], columns["ys"][0]]))
    assert np.abs(TRIAL.get_backend(system).score(TRIAL.embed("enrol", TRIAL.enrol), tests)).max() < 1e-6


def test_only_the_papers_basis_discards_a_large_correlation_and_only_at_an_angle():
    paper, joint = (Trial().compute_residual(is_joint) for is_joint in (False, True))
    np.testing.assert_allclose(paper.within, np.diag([0.09, 0.03]), atol=1e-12)
    np.testing.assert_allclose(joint.within, np.eye(2), atol=1e-12)
    assert abs(paper.correlation) > 4 * abs(joint.correlation)
    results = Trial().simulate_trials(("fp", "fp-l", "fp-l-joint"))
    assert results["fp-l"][0] - results["fp"][0] > 0.02 > 4 * abs(results["fp-l-joint"][0] - results["fp"][0])
    aligned = Trial(angle=0)
    assert aligned.compute_contours("fp-l").score == pytest.approx(aligned.compute_contours("fp-l-joint").score)


def test_invalid_arguments_are_named():
    with pytest.raises(InputError, match="test_seconds"):
        replace(TRIAL, test_seconds=0)
    with pytest.raises(InputError, match=r"system must be .* got 'cosine'"):
        TRIAL.compute_contours("cosine")


def test_em_raises_the_log_likelihood_and_approaches_the_true_within_covariance():
    steps = [run_em(iterations) for iterations in range(11)]
    assert (np.diff([step.log_likelihood for step in steps]) > 0).all()
    errors = [np.abs(step.plda.residual_covariance - TRUE_WITHIN).max() for step in steps]
    assert errors[-1] < errors[0] / 3
    last, between = steps[-1], steps[-1].between_covariance
    total = between + last.plda.residual_covariance
    density = multivariate_normal(np.tile(last.plda.mean, 2), np.block([[total, between], [between, total]]))
    assert last.log_likelihood == pytest.approx(density.logpdf(last.vectors.reshape(-1, 4)).mean() / 2)


@pytest.mark.parametrize(("beta", "gamma"), [(0.1, 0.3), (10, 0.03), (5, 0.001)])
def test_active_pairs_are_the_solvers_and_the_margin_is_at_distance_one(beta, gamma):
    view = learn_metric(beta, gamma)
    assert view.is_active.mean() == view.metric.active_share
    columns = define_metric(view).layers["margin"].columns
    margin = np.column_stack([columns["xs"][0], columns["ys"][0]])
    assert np.vecdot(margin @ view.metric.matrix, margin) == pytest.approx(1)
