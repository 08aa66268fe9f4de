import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from explorer.compute.threads import thread_limit
from explorer.speech import UBM
from explorer.speech.ubm import list_training_steps


def random_ubm(generator, components, dimension, full):
    roots = np.eye(dimension) + 0.2 * generator.standard_normal((components, dimension, dimension))
    covariances = roots @ roots.mT + 0.1 * np.eye(dimension) if full else generator.uniform(0.5, 2, roots.shape[:2])
    means = generator.standard_normal((components, dimension))
    return UBM(generator.dirichlet(np.full(components, 9.0)), means, covariances)


def dense_posteriors(ubm, frames):
    gaussians = zip(ubm.means, ubm.covariances, strict=True)
    joint = np.log(ubm.weights) + np.column_stack([multivariate_normal(*each).logpdf(frames) for each in gaussians])
    return np.exp(joint - logsumexp(joint, axis=1, keepdims=True)), logsumexp(joint, axis=1).sum()


@given(st.integers(1, 5), st.integers(1, 4), st.booleans())
def test_an_iteration_equals_textbook_em(components, dimension, full):
    generator = np.random.default_rng(components)
    ubm, frames = random_ubm(generator, components, dimension, full), 1.5 * generator.standard_normal((9000, dimension))
    posteriors, log_likelihood = dense_posteriors(ubm, frames)
    moments = ubm.compute_moments(frames)
    updated = ubm.maximise(moments)
    assert moments.log_likelihood == pytest.approx(log_likelihood, rel=1e-5)
    np.testing.assert_allclose(updated.weights, posteriors.mean(axis=0), atol=1e-5)
    for component, weights in enumerate(posteriors.T):
        covariance = np.atleast_2d(np.cov(frames.T, aweights=weights, ddof=0))
        np.testing.assert_allclose(updated.means[component], np.average(frames, 0, weights), atol=1e-4)
        np.testing.assert_allclose(
            updated.covariances[component], covariance if full else np.diag(covariance), atol=1e-4
        )


@pytest.mark.parametrize("full", [False, True])
def test_statistics_are_centred_and_whitened(full):
    generator = np.random.default_rng(0)
    ubm, frames, edges = random_ubm(generator, 4, 3, full), generator.standard_normal((1500, 3)), [5, 6, 300, 1500]
    posteriors, _ = dense_posteriors(ubm, frames)
    counts, sums = ubm.statistics(frames, edges)
    for piece, component in np.ndindex(3, 4):
        rows = slice(edges[piece], edges[piece + 1])
        root = np.linalg.cholesky(ubm.covariances[component] if full else np.diag(ubm.covariances[component]))
        centred = posteriors[rows, component] @ (frames[rows] - ubm.means[component])
        assert counts[piece, component] == pytest.approx(posteriors[rows, component].sum(), rel=1e-4, abs=1e-6)
        np.testing.assert_allclose(root @ sums[piece, component], centred, atol=2e-3)


def train(frames, components, full=False):
    ubm, likelihoods = UBM.standard(frames.shape[1]), []
    for step in list_training_steps(components, 15, full):
        ubm = ubm.grow(step.components, step.full)
        moments = ubm.compute_moments(frames)
        ubm = ubm.maximise(moments)
        likelihoods += [] if step.sampled else [moments.log_likelihood / len(frames)]
    return ubm, likelihoods


@pytest.mark.parametrize("full", [False, True])
def test_training_finds_three_clusters_and_never_loses_likelihood(full):
    centres = np.array([[-6.0, 0], [2, 4], [6, -3]])
    frames = centres.repeat(2000, axis=0) + np.random.default_rng(0).standard_normal((6000, 2))
    ubm, likelihoods = train(frames, 3, full)
    assert ubm.is_full == full
    assert np.diff(likelihoods).min() > -1e-5
    np.testing.assert_allclose(ubm.means[ubm.means[:, 0].argsort()], centres, atol=0.1)


@pytest.mark.parametrize("full", [False, True])
def test_repeated_frames_and_a_constant_dimension_give_a_sound_model(full):
    frames = np.column_stack([np.tile([0.0, 1.0, 5.0], 100), np.zeros(300)])
    ubm, likelihoods = train(frames, 8, full)
    assert np.isfinite(likelihoods).all()
    assert (np.linalg.eigvalsh(ubm.covariances) if full else ubm.covariances).min() > 0


def test_the_thread_count_changes_nothing():
    generator = np.random.default_rng(0)
    ubm, frames = random_ubm(generator, 8, 5, False), generator.standard_normal((30000, 5))
    with thread_limit(1):
        alone = ubm.compute_moments(frames)
    assert np.array_equal(alone.sums, ubm.compute_moments(frames).sums)
