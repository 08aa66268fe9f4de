"""An uncertainty for embeddings that come without one, as neural ones do: C_i = C / (τ_i + 1) for τ_i seconds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from explorer.arrays import Floats
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.models.scatter import SpeakerStatistics, compute_whitener
from explorer.models.transforms import Transform
from explorer.uncertainty import DiagonalPrecisions, Uncertainty


@dataclass(frozen=True, eq=False)
class DurationUncertainty(Transform):
    """Replaces any uncertainty by C / (τ + 1), where C = ``factor factorᵀ``."""

    factor: Floats

    replaces_uncertainty = True

    @classmethod
    def fit(cls, train: Embeddings) -> Self:
        """Learn C by regressing the scatter of ``train`` about its speakers' means on 1 / (τ + 1)."""
        statistics, inverse_durations = SpeakerStatistics.from_embeddings(train), _compute_inverse_durations(train)
        sizes = statistics.counts[statistics.codes]
        # Subtracting a speaker's mean mixes the covariances of the speaker's vectors, with these weights on W and C.
        pooled = np.bincount(statistics.codes, inverse_durations)[statistics.codes]
        design = np.column_stack([1 - 1 / sizes, (1 - 2 / sizes) * inverse_durations + pooled / sizes**2])
        if np.linalg.matrix_rank(design, rtol=1e-6) < 2:
            raise InputError("The training durations are all alike, so they say nothing about uncertainty.")
        residuals = statistics.compute_residuals(train)
        within = residuals.T @ residuals / len(train)
        white = compute_whitener(within, statistics.mean)
        whitened = residuals @ white.T
        weights = np.linalg.pinv(design)[1]
        variances, axes = np.linalg.eigh(whitened.T @ (whitened * weights[:, None]))
        # As far as sampling noise explains the spread of the variances, C is taken to be a multiple of W.
        spread = np.square(variances - variances.mean()).sum()
        noise = np.square(weights * np.vecdot(whitened, whitened)).sum()
        variances += (variances.mean() - variances) * noise / max(spread, noise)
        return cls(within @ white.T @ axes * np.sqrt(np.maximum(variances, 0.0)))

    @property
    def dimension(self) -> int:
        return len(self.factor)

    def __call__(self, embeddings: Embeddings) -> Embeddings:
        ones = np.broadcast_to(1.0, (len(embeddings), self.factor.shape[1]))
        return embeddings.replace(
            uncertainty=Uncertainty(DiagonalPrecisions(ones), _compute_inverse_durations(embeddings), self.factor)
        )


def _compute_inverse_durations(embeddings: Embeddings) -> Floats:
    if embeddings.durations is None:
        raise InputError(
            "An uncertainty from durations needs each embedding's duration (utt2dur, or a duration column)."
        )
    return 1 / (embeddings.durations + 1)
