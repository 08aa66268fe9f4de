"""Preprocessing steps. Each also transforms the uncertainty."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from explorer.arrays import Floats, Integers, freeze_array_field
from explorer.compute.memo import memoize_last_call
from explorer.compute.simd.packed import get_packed_size, unpack
from explorer.compute.threads import split_into_blocks, thread_map
from explorer.embeddings import Embeddings
from explorer.errors import InputError, check_between, check_count
from explorer.models.scatter import MAX_SPEAKER_FRACTION, SpeakerStatistics, compute_scatter, compute_whitener
from explorer.uncertainty import DiagonalPrecisions, Uncertainty


class Transform(ABC):
    """Embeddings → embeddings, row by row."""

    reads_precisions: ClassVar[bool] = False
    replaces_uncertainty: ClassVar[bool] = False

    @property
    def dimension(self) -> int | None:
        """Dimension of the embeddings that it accepts; None for any."""
        return None

    @abstractmethod
    def __call__(self, embeddings: Embeddings) -> Embeddings:
        """Return the transformed embeddings, with their labels."""


@dataclass(frozen=True, eq=False)
class Affine(Transform):
    """x → A (x − centre), and so C → A C Aᵀ. ``matrix`` is A, (d, M); None leaves only the centring."""

    centre: Floats
    matrix: Floats | None = None

    def __post_init__(self) -> None:
        freeze_array_field(self, "centre", 1)
        if self.matrix is not None:
            freeze_array_field(self, "matrix", 2)
            if self.matrix.shape[1] != self.dimension:
                raise InputError(f"matrix must be (d, {self.dimension}), like the centre; got {self.matrix.shape}.")

    @property
    def dimension(self) -> int:
        return len(self.centre)

    def __call__(self, embeddings: Embeddings) -> Embeddings:
        if embeddings.dimension != self.dimension:
            raise InputError(f"The embeddings must have {self.dimension} dimensions; got {embeddings.dimension}.")
        centred, uncertainty = embeddings.means - self.centre, embeddings.uncertainty
        if self.matrix is None:
            return embeddings.replace(means=centred)
        if uncertainty is not None:
            uncertainty = replace(uncertainty, projection=self._compose(uncertainty.projection))
        return embeddings.replace(means=centred @ self.matrix.T, uncertainty=uncertainty)

    @memoize_last_call
    def _compose(self, projection: Floats | None) -> Floats | None:
        # Every block gets the same object back, so what later steps derive from it is reused too.
        return self.matrix if projection is None or self.matrix is None else self.matrix @ projection


@dataclass(frozen=True, eq=False)
class LengthNormalisation(Transform):
    """Projected length normalisation (C53, L8): (μ, C) → (μ / ‖μ‖, C / ‖μ‖²)."""

    def __call__(self, embeddings: Embeddings) -> Embeddings:
        lengths, uncertainty = compute_lengths(embeddings), embeddings.uncertainty
        if uncertainty is not None:
            uncertainty = replace(uncertainty, scale=uncertainty.scale / np.square(lengths))
        return embeddings.replace(means=embeddings.means * (1 / lengths)[:, None], uncertainty=uncertainty)


@dataclass(frozen=True, eq=False)
class ApproximateExtraction(Transform):
    """Exact i-vectors → those that the extractor would give from diag Γ alone: μ → Γ μ / diag Γ."""

    reads_precisions = True

    def __call__(self, embeddings: Embeddings) -> Embeddings:
        if embeddings.uncertainty is None or embeddings.uncertainty.projection is not None:
            raise InputError("The approximate extractor needs i-vectors with their precisions, as extracted.")
        precisions = embeddings.uncertainty.precisions

        def compute_linear_terms(rows: slice) -> Floats:
            return np.matvec(unpack(precisions[rows].packed()), embeddings.means[rows])

        spans = split_into_blocks(len(embeddings), max(8, (1 << 19) // get_packed_size(embeddings.dimension)))
        diagonal = precisions.diagonal()
        return embeddings.replace(
            means=np.concatenate(thread_map(compute_linear_terms, spans)) / diagonal,
            uncertainty=Uncertainty(DiagonalPrecisions(diagonal), embeddings.uncertainty.scale),
        )


def compute_lengths(embeddings: Embeddings) -> Floats:
    """Return the (N,) Euclidean lengths. Raise `InputError` for a zero vector."""
    lengths = np.sqrt(np.vecdot(embeddings.means, embeddings.means))
    embeddings.require(lengths > 0, "has zero length, and so no direction")
    return lengths


def centring(train: Embeddings) -> Affine:
    """Return the step that subtracts the mean of ``train``."""
    return Affine(train.means.mean(axis=0))


def whitening(train: Embeddings) -> Affine:
    """Return the step that centres ``train`` and makes its covariance I, dropping directions with no variance."""
    centre = train.means.mean(axis=0)
    return Affine(centre, compute_whitener(compute_scatter(train.means, centre) / len(train), centre))


def pca(train: Embeddings, dimension: int) -> Affine:
    """Return the step that centres, and keeps the ``dimension`` principal components of ``train``."""
    check_between("PCA's dimension", dimension, 1, train.dimension)
    centre = train.means.mean(axis=0)
    return Affine(centre, np.linalg.eigh(compute_scatter(train.means, centre))[1][:, : -dimension - 1 : -1].T)


def lda(train: Embeddings, dimension: int) -> Affine:
    """Fit linear discriminant analysis (L5–L6).

    Args:
        train: embeddings with speakers.
        dimension: how many directions to keep; at most one fewer than the speakers are kept.

    Returns:
        The step that centres, and projects on the directions that best separate the speakers.
    """
    check_count("LDA's dimension", dimension, 1)
    statistics = SpeakerStatistics.from_embeddings(train)
    speaker_means = statistics.sums / statistics.counts[:, None]
    between = speaker_means.T @ speaker_means / len(speaker_means)
    white = compute_whitener(
        between + _compute_within_scatter(train, statistics, _compute_equal_speaker_weights(statistics)),
        statistics.mean,
    )
    speaker_fractions, axes = np.linalg.eigh(white @ between @ white.T)
    if speaker_fractions[-1] > MAX_SPEAKER_FRACTION:
        raise statistics.make_singular_residual_error(len(white))
    return Affine(statistics.mean, axes[:, ::-1][:, : min(dimension, len(speaker_means) - 1)].T @ white)


def wccn(train: Embeddings) -> Affine:
    """Return the step that makes the within-speaker covariance (L7) of the labelled ``train`` the identity."""
    statistics = SpeakerStatistics.from_embeddings(train)
    return Affine(
        np.zeros(train.dimension),
        compute_within_whitener(train, statistics, _compute_equal_speaker_weights(statistics)),
    )


def compute_within_whitener(train: Embeddings, statistics: SpeakerStatistics, weights: Floats | Integers) -> Floats:
    """(R, M): whitens the sum of the speakers' scatters about their own means, each times its weight."""
    within = _compute_within_scatter(train, statistics, weights)
    white = compute_whitener(within, statistics.mean) if within.any() else within[:0]
    if len(white) < train.dimension:
        spanned = len(compute_whitener(compute_scatter(train.means, statistics.mean) / len(train), statistics.mean))
        if len(white) < spanned:
            raise statistics.make_singular_residual_error(spanned)
    return white


def _compute_equal_speaker_weights(statistics: SpeakerStatistics) -> Floats:
    return 1 / (statistics.counts * len(statistics.counts))


def _compute_within_scatter(train: Embeddings, statistics: SpeakerStatistics, weights: Floats | Integers) -> Floats:
    weighted = statistics.compute_residuals(train)
    weighted *= np.sqrt(weights)[statistics.codes, None]
    return weighted.T @ weighted
