"""PLDA's training on simulated two-dimensional vectors, one EM iteration at a time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from explorer.arrays import Floats
from explorer.embeddings import Embeddings
from explorer.models.plda import PLDA

TRUE_BETWEEN = np.array([[1.0, 0.45], [0.45, 0.35]])
TRUE_WITHIN = np.array([[0.6, -0.45], [-0.45, 0.8]])
SPEAKER_COUNT, VECTORS_PER_SPEAKER = 150, 2


@dataclass(frozen=True, eq=False)
class EMStep:
    """The model after some iterations.

    Attributes:
        vectors: (speakers, vectors per speaker, 2), the training data.
        plda: the model.
        speaker_means: (speakers, 2), each speaker's posterior mean under it, which the next E-step computes.
        log_likelihood: of the data under it, in nats per vector.
    """

    vectors: Floats
    plda: PLDA
    speaker_means: Floats
    log_likelihood: float

    @property
    def between_covariance(self) -> Floats:
        """(2, 2): B = U Uᵀ."""
        return self.plda.loading @ self.plda.loading.T


@lru_cache(maxsize=64)
def run_em(iterations: int, seed: int = 0) -> EMStep:
    """Run `PLDA.fit` for ``iterations`` on vectors drawn, with ``seed``, from `TRUE_BETWEEN` and `TRUE_WITHIN`.

    With two vectors a speaker, the starting point attributes half of W to the speakers, and EM has that to undo.
    """
    rng, count = np.random.default_rng(seed), VECTORS_PER_SPEAKER
    vectors = rng.multivariate_normal(np.zeros(2), TRUE_BETWEEN, (SPEAKER_COUNT, 1), method="cholesky")
    vectors = vectors + rng.multivariate_normal(np.zeros(2), TRUE_WITHIN, (SPEAKER_COUNT, count), method="cholesky")
    train = Embeddings(vectors.reshape(-1, 2), speakers=np.arange(SPEAKER_COUNT).repeat(count))
    plda = PLDA.fit(train, iterations=iterations)
    between, within, centred = plda.loading @ plda.loading.T, plda.residual_covariance, vectors - plda.mean
    speaker_means = plda.mean + centred.mean(axis=1) @ np.linalg.solve(between + within / count, between)
    joint = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
    stacked = centred.reshape(SPEAKER_COUNT, -1)
    distance = np.vecdot(stacked @ np.linalg.inv(joint), stacked).mean()
    log_likelihood = -(distance + np.linalg.slogdet(2 * np.pi * joint)[1]) / (2 * count)
    return EMStep(vectors, plda, speaker_means, float(log_likelihood))
