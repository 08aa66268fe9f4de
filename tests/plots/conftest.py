import numpy as np
import pytest

from explorer import evaluate


@pytest.fixture(scope="session")
def evaluate_gaussians():
    """Return a function that evaluates unit Gaussian scores whose means lie `separation` apart."""

    def evaluate_scores(separation, trial_count=40_000):
        is_target = np.arange(trial_count) < 20_000
        return evaluate(np.random.default_rng(0).normal(size=trial_count) + separation * is_target, is_target)

    return evaluate_scores
