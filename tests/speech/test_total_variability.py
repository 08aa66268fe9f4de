import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.compute.simd.packed import unpack
from explorer.speech import total_variability as tv
from explorer.uncertainty import PrecisionModel


def simulate(utterances, components=6, features=4, dimension=3):
    generator = np.random.default_rng(utterances)
    loading = 0.5 * generator.standard_normal((components, features, dimension))
    counts = generator.gamma(1.0, 8.0, (utterances, components))
    shifts = np.einsum("cfm,nm->ncf", loading, generator.standard_normal((utterances, dimension)))
    sums = counts[..., None] * shifts + np.sqrt(counts)[..., None] * generator.standard_normal(shifts.shape)
    return PrecisionModel(loading, np.eye(dimension)), counts, sums


def dense(model, counts, sums):
    """Γ and Tᵀ Σ⁻¹ f of each utterance, through supervectors."""
    _, features, dimension = model.loading.shape
    matrix = model.loading.reshape(-1, dimension).astype(float)
    precisions = [np.eye(dimension) + matrix.T @ np.diag(row.repeat(features)) @ matrix for row in counts]
    return np.array(precisions), np.array([matrix.T @ row.ravel() for row in sums])


def log_likelihood(model, counts, sums):
    pairs = zip(*dense(model, counts, sums), strict=True)
    return sum(linear @ np.linalg.solve(gamma, linear) - np.linalg.slogdet(gamma)[1] for gamma, linear in pairs) / 2


@given(st.integers(1, 40), st.integers(1, 13))
def test_posteriors_equal_the_dense_ones(utterances, dimension):
    model, counts, sums = simulate(utterances, dimension=dimension)
    precisions, linear = dense(model, counts, sums)
    means, covariances = tv.compute_posteriors(model, counts, sums)
    np.testing.assert_allclose(unpack(covariances), np.linalg.inv(precisions), atol=1e-10)
    np.testing.assert_allclose(np.matvec(precisions, means), linear, atol=1e-8)
    np.testing.assert_allclose(tv.compute_posterior_means(model, counts, linear), means, atol=1e-10)
    approximate = tv.compute_posterior_means(model, counts, linear, approximate=True)
    np.testing.assert_allclose(approximate, linear / np.einsum("nii->ni", precisions), atol=1e-10)


def test_em_climbs_to_the_true_subspace():
    truth, counts, sums = simulate(1500)
    model, likelihoods = tv.draw_random_model(truth.loading.shape, seed=0), []
    for _ in range(8):
        expected = tv.compute_expectations(model, counts[:700], sums[:700])
        expected += tv.compute_expectations(model, counts[700:], sums[700:])
        model = tv.maximise(expected)
        likelihoods.append(log_likelihood(model, counts, sums))
    assert np.diff(likelihoods).min() > -1e-3
    assert likelihoods[-1] > log_likelihood(truth, counts, sums)
    found, true = (each.loading.reshape(-1, 3) for each in (model, truth))
    assert np.linalg.norm(found @ found.T - true @ true.T) < 0.1 * np.linalg.norm(true @ true.T)


def test_the_rotation_diagonalises_the_typical_precision_and_keeps_the_model():
    model, counts, sums = simulate(20)
    weights = counts.sum(axis=0) / counts.sum()
    turned = tv.rotate(model, weights)
    typical = np.einsum("c,cfi,cfj->ij", weights, turned.loading, turned.loading)
    np.testing.assert_allclose(typical, np.diag(np.sort(np.diag(typical))[::-1]), atol=1e-6)
    assert log_likelihood(turned, counts, sums) == pytest.approx(log_likelihood(model, counts, sums))
    before, after = (tv.compute_posteriors(each, counts, sums)[0] for each in (model, turned))
    np.testing.assert_allclose(after, before @ turned.rotation, atol=1e-5)
