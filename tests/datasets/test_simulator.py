import numpy as np
import pytest
from scipy.stats import kurtosis

from explorer import InputError
from explorer.datasets.duration import Duration
from explorer.datasets.simulator import SimulatedDataset
from explorer.experiments import Experiment
from explorer.systems import SYSTEM_NAMES

SECOND = Duration(1, 1)


def test_cuts_are_true_posteriors_of_the_true_model():
    """Without the extractor's prior, μ is N(m, U Uᵀ + W + P⁻¹); whitened by that it must be standard normal."""
    data = SimulatedDataset(10, 4, mismatch=0.7, evaluation_speakers=8000, test_cuts=1)
    cuts, truth = data.cuts("test", Duration(0.3, 3), 0), data.true_model()
    noise = np.linalg.inv(cuts.precisions - np.eye(10))
    total = truth.loading @ truth.loading.T + truth.residual_covariance + noise
    white = np.matvec(
        np.linalg.inv(np.linalg.cholesky(total)), np.matvec(noise @ cuts.precisions, cuts.means) - truth.mean
    )
    assert np.abs(white.mean(axis=0)).max() < 0.04
    assert np.abs(np.cov(white.T) - np.eye(10)).max() < 0.06
    assert np.abs(truth.mean).max() > 0.2


def test_precisions_are_not_diagonal_and_counts_are_uneven():
    cuts = SimulatedDataset(40, 10).cuts("test", SECOND, 0)
    precision, counts = cuts[0].precisions[0], cuts.uncertainty.precisions.values
    assert np.linalg.norm(precision - np.diag(np.diag(precision))) > 0.2 * np.linalg.norm(precision)
    assert counts.sum(axis=1) == pytest.approx(100)
    assert (counts.std(axis=0) > 0.5 * counts.mean(axis=0)).all()


def test_the_seed_fixes_everything():
    data = SimulatedDataset(20, 5)
    assert np.array_equal(data.cuts("train", SECOND, 3).means, SimulatedDataset(20, 5).cuts("train", SECOND, 3).means)
    assert not np.array_equal(data.cuts("train", SECOND, 3).means, data.cuts("train", SECOND, 4).means)


def test_heavy_tails_are_heavy():
    light, heavy = (SimulatedDataset(20, 5, heavy_tails=tails).cuts("train", Duration(60, 60), 0) for tails in (0, 0.8))
    assert abs(kurtosis(light.means).mean()) < 0.2
    assert kurtosis(heavy.means).mean() > 1


def test_the_oracle_is_calibrated_and_unbeaten():
    experiment = Experiment(data="simulated", dimension=30, speaker_rank=16)
    oracle = experiment.evaluation("oracle")
    assert 0.02 < oracle.eer < 0.2
    assert oracle.cllr - oracle.min_cllr < 0.01
    for name in SYSTEM_NAMES:
        assert (experiment.replicates(name) - experiment.replicates("oracle")).eer().high >= 0, name


def test_a_mismatch_hurts_the_trained_model_more_than_the_oracle():
    matched, shifted = (Experiment(data="simulated", dimension=30, speaker_rank=16, mismatch=level) for level in (0, 1))
    losses = {name: shifted.evaluation(name).eer - matched.evaluation(name).eer for name in ("plda", "oracle")}
    assert losses["plda"] > losses["oracle"] > 0


@pytest.mark.parametrize("sizes", [{"dimension": 10**6}, {"rank": 101}, {"heavy_tails": 2}, {"mismatch": np.nan}])
def test_impossible_sizes_are_rejected(sizes):
    with pytest.raises(InputError, match=next(iter(sizes))):
        SimulatedDataset(**sizes)
