"""Dense references, written straight from the formulas with plain NumPy, and random problems to try them on."""

from types import SimpleNamespace

import numpy as np
from numpy.linalg import inv
from scipy.linalg import block_diag, eigh


def log_density(x, covariance):
    return -0.5 * (np.linalg.slogdet(2 * np.pi * covariance)[1] + x @ np.linalg.solve(covariance, x))


def same_speaker_density(model, means, covariances):
    """The joint Gaussian of stacked vectors that share one speaker."""
    between = np.kron(np.ones((len(means), len(means))), model.loading @ model.loading.T)
    noise = block_diag(*(model.residual_covariance + covariance for covariance in covariances))
    return log_density((means - model.mean).ravel(), between + noise)


def joint_gaussian_llr(model, enrol, enrol_covariances, test, test_covariances):
    both = same_speaker_density(model, np.vstack([enrol, test]), [*enrol_covariances, *test_covariances])
    apart = same_speaker_density(model, enrol, enrol_covariances) + same_speaker_density(model, test, test_covariances)
    return both - apart


def approximate_llr(model, enrol, enrol_covariances, test, test_covariances, q_lambda, q_y, reference=None):
    """Q_Λ and Q_Y as substitutions in the plain FP-PLDA formula. Q_Γ is the caller's, on the covariances."""
    u, w = model.loading, model.residual_covariance
    basis = np.linalg.eigh(w)[1] if reference is None else eigh(reference, w)[1]
    v_y = np.linalg.eigh(u.T @ inv(w) @ u)[1]

    def precision(covariance):
        if q_lambda:
            return basis @ np.diag(1 / np.diag(basis.T @ (w + covariance) @ basis)) @ basis.T
        return inv(w + covariance)

    def statistics(means, covariances):
        precisions = [precision(covariance) for covariance in covariances]
        f = u.T @ sum(each @ (mean - model.mean) for each, mean in zip(precisions, means, strict=True))
        d = u.T @ sum(precisions) @ u
        return (v_y.T @ f, np.diag(np.diag(v_y.T @ d @ v_y))) if q_y else (f, d)

    def sigma(f, d):
        posterior = np.eye(len(d)) + d
        return -0.5 * np.linalg.slogdet(posterior)[1] + 0.5 * f @ np.linalg.solve(posterior, f)

    (f_e, d_e), (f_t, d_t) = statistics(enrol, enrol_covariances), statistics(test, test_covariances)
    return sigma(f_e + f_t, d_e + d_t) - sigma(f_e, d_e) - sigma(f_t, d_t)


def assert_scores_equal(actual, expected, tolerance=1e-8):
    """Absolute, or relative for scores beyond ±1."""
    assert np.shape(actual) == np.shape(expected)
    error = np.abs(actual - np.asarray(expected)) / np.maximum(1, np.abs(expected))
    assert error.max() <= tolerance


def random_covariance(rng, size):
    factor = rng.standard_normal((size, size + 4))
    return factor @ factor.T / (size + 4) + 0.1 * np.eye(size)


def random_model(rng, size, rank):
    return SimpleNamespace(
        mean=rng.standard_normal(size),
        loading=rng.standard_normal((size, rank)) / np.sqrt(rank),
        residual_covariance=random_covariance(rng, size),
    )


def random_precisions(rng, count, size):
    return np.array([random_covariance(rng, size) * rng.uniform(0.5, 20) for _ in range(count)])


def sample_speakers(rng, model, counts):
    """Vectors drawn from the model, and their speakers."""
    speakers = np.repeat(np.arange(len(counts)), counts)
    voices = rng.standard_normal((len(counts), model.loading.shape[1])) @ model.loading.T
    noise = rng.standard_normal((len(speakers), len(model.mean))) @ np.linalg.cholesky(model.residual_covariance).T
    return model.mean + voices[speakers] + noise, speakers
