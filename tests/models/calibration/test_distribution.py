"""Scores from another distribution than that of the fit are rejected, and legitimate ones are not."""

from functools import cache

import numpy as np
import pytest

from explorer.errors import InputError
from explorer.experiments import Experiment
from explorer.models.calibration import Calibration, Fusion


def simulate_scores(count, target_proportion=0.05, separation=3, seed=1):
    rng = np.random.default_rng(seed)
    is_target = rng.random(count) < target_proportion
    return rng.normal(separation * is_target), is_target


@cache
def score_bundled_speech(system, duration):
    experiment = Experiment(duration=duration)
    trials = experiment.trials
    return trials.score(experiment.backend(system))[trials.valid], trials.is_target[trials.valid]


CALIBRATION = Calibration.fit(*simulate_scores(5000, seed=0))


@pytest.mark.parametrize("count", [0, 1, 5, 30, 100_000])
@pytest.mark.parametrize("target_proportion", [0, 0.5, 1])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (0.6, -1.5), (1.5, 1.5)])
def test_other_target_proportions_few_trials_and_moderate_shifts_are_accepted(count, target_proportion, scale, shift):
    scores = scale * simulate_scores(count, target_proportion)[0] + shift
    np.testing.assert_allclose(CALIBRATION.apply(scores), CALIBRATION.slope * scores + CALIBRATION.offset)


@pytest.mark.parametrize(("count", "scale", "shift"), [(1000, 0.1, 0), (1000, 10, 0), (1000, 1, -10), (1, 1, -50)])
def test_another_scale_or_location_is_rejected_unless_allowed(count, scale, shift):
    scores = scale * simulate_scores(count)[0] + shift
    with pytest.raises(InputError, match=r"another system.*allow_mismatch"):
        CALIBRATION.apply(scores)
    assert CALIBRATION.apply(scores, allow_mismatch=True)[0] == CALIBRATION.slope * scores[0] + CALIBRATION.offset


@pytest.mark.parametrize("order", [(1, 0, 2), (1, 2, 0), (2, 1, 0)])
def test_permuted_inputs_of_similar_scales_are_rejected(order):
    def simulate_systems(seed, target_proportion):
        rng = np.random.default_rng(seed)
        is_target = rng.random(3000) < target_proportion
        return rng.normal(2 * is_target, size=(3, 3000)) * [[1], [2], [1]] - [[0], [1], [2]], is_target

    fusion, systems = Fusion.fit(*simulate_systems(0, 0.05)), simulate_systems(1, 0.2)[0]
    for shift in (0, -1, 1):  # a common shift moves one system onto another, and is no permutation
        assert np.isfinite(fusion.apply(systems + shift)).all()
    with pytest.raises(InputError, match="not in the order of the fit"):
        fusion.apply(systems[list(order)])


@pytest.mark.parametrize(("system", "other"), [("plda", "cosine"), ("fp-gly", "cosine"), ("cosine", "plda")])
def test_real_scores_of_shorter_utterances_are_accepted_and_another_systems_are_not(system, other):
    calibration = Calibration.fit(*score_bundled_speech(system, 10))
    scores, is_target = score_bundled_speech(system, 2)
    for subset in (scores, scores[is_target], scores[:40]):
        assert np.isfinite(calibration.apply(subset)).all()
    with pytest.raises(InputError, match="another system"):
        calibration.apply(score_bundled_speech(other, 10)[0])


def test_stored_quantiles_must_match_the_system_count():
    with pytest.raises(InputError, match="score_quantiles must have the shape"):
        Fusion(np.ones((3, 1)), None, CALIBRATION.score_quantiles)
