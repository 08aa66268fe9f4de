"""Score normalisation, and the other sources of and coordinates for uncertainty."""

import numpy as np
import pytest
from numpy.linalg import inv
from numpy.testing import assert_allclose

from explorer import PLDA, Cosine, Embeddings, InputError
from explorer.models.duration_uncertainty import DurationUncertainty
from explorer.models.normalisation import ScoreNormalised
from explorer.models.precision_bases import fit_hlda_basis, unrotated_basis
from explorer.models.transforms import ApproximateExtraction
from explorer.uncertainty import PrecisionModel, ZeroOrderStatistics
from tests import dense


@pytest.mark.parametrize("top", [None, 6])
@pytest.mark.parametrize("method", ["z", "t", "zt", "s"])
def test_normalisation_equals_its_definition(method, top):
    rng = np.random.default_rng(0)
    model = dense.random_model(rng, 5, 3)
    means, speakers = dense.sample_speakers(rng, model, [3] * 11)
    plda, everyone = PLDA(**vars(model)), Embeddings(means, speakers=speakers)
    raw, cohort = plda.score(everyone, everyone), range(9, 33)

    def standardised(score, impostors):
        kept = sorted(impostors)[-top:] if top else impostors
        return (score - np.mean(kept)) / np.std(kept)

    def z(row, column):
        return standardised(raw[row, column], [raw[row, other] for other in cohort if speakers[other] != speakers[row]])

    def t(row, column, score=lambda *pair: raw[pair]):
        return standardised(score(row, column), [score(other, column) for other in cohort])

    formula = {"z": z, "t": t, "zt": lambda *pair: t(*pair, z), "s": lambda *pair: (z(*pair) + t(*pair)) / 2}[method]
    expected = np.array([[formula(row, column) for column in range(4, 9)] for row in range(4)])
    backend = ScoreNormalised.fit(plda, everyone[9:], method, top)
    dense.assert_scores_equal(backend.score(everyone[:4], everyone[4:9]), expected)
    dense.assert_scores_equal(backend.score_trials(everyone, everyone, [3, 0], [4, 8]), expected[[3, 0], [0, 4]])


def test_known_answer_of_adaptive_s_norm():
    cohort = Embeddings([[0.8, 0.6], [0, 1], [-1, 0], [0.6, -0.8]])
    sides = Embeddings([[1, 0]]), Embeddings([[0.6, 0.8]])
    assert ScoreNormalised.fit(Cosine(), cohort, "s", top=2).score(*sides).item() == pytest.approx(-2.25)
    assert ScoreNormalised.fit(Cosine(), cohort, "s").score(*sides).item() == pytest.approx(0.639876, abs=1e-6)
    with pytest.raises(InputError, match="all equal"):
        ScoreNormalised.fit(Cosine(), Embeddings([[1, 1], [2, 2]])).score(*sides)


def test_an_uncertainty_is_recovered_from_durations():
    rng = np.random.default_rng(2)
    means, speakers = dense.sample_speakers(rng, dense.random_model(rng, 3, 2), [2, 3, 7] * 4000)
    seconds, noise = rng.choice([0.5, 2, 30], len(means)), 6 * dense.random_covariance(rng, 3)
    means += rng.multivariate_normal(np.zeros(3), noise, len(means)) / np.sqrt(seconds + 1)[:, None]
    step = DurationUncertainty.fit(Embeddings(means, speakers=speakers, durations=seconds))
    assert_allclose(step(Embeddings(means[:1], durations=[3])).uncertainty.covariances()[0], noise / 4, atol=0.1)
    with pytest.raises(InputError, match="all alike"):
        DurationUncertainty.fit(Embeddings(means, speakers=speakers, durations=np.full(len(means), 4)))
    with pytest.raises(InputError, match="needs each embedding's duration"):
        step(Embeddings(means))


def test_hlda_finds_a_shared_basis_that_no_rotation_can():
    rng = np.random.default_rng(3)
    mixing = np.eye(6) + 0.3 * rng.standard_normal((6, 6))
    precisions = mixing.T @ (rng.uniform(1, 9, (40, 6, 1)) * mixing)
    basis = fit_hlda_basis(Embeddings(np.ones((40, 6)), precisions=precisions))
    moved = basis.T @ precisions @ basis
    assert_allclose(moved, moved * np.eye(6), atol=1e-6)
    assert_allclose(basis @ inv(moved * np.eye(6)) @ basis.T, inv(precisions), atol=1e-6)


def test_the_plain_diagonal_and_the_approximate_extractor():
    rng = np.random.default_rng(4)
    loading, counts = rng.standard_normal((5, 3, 4)), rng.uniform(0, 4, (7, 5))
    rotation = np.linalg.qr(rng.standard_normal((4, 4)))[0]
    unrotated = np.eye(4) + np.einsum("nc,cfi,cfj->nij", counts, loading, loading)
    rotated, linear = rotation.T @ unrotated @ rotation, rng.standard_normal((7, 4))
    statistics = ZeroOrderStatistics(counts, PrecisionModel(loading @ rotation, rotation))
    cuts = Embeddings(np.matvec(inv(rotated), linear), precisions=statistics)
    assert_allclose(statistics.diagonal(unrotated_basis(cuts)), np.einsum("nii->ni", unrotated))
    assert_allclose(ApproximateExtraction()(cuts).means, linear / np.einsum("nii->ni", rotated))
