"""The statistics that every estimator needs: counts, sums and scatter, with the errors for unusable data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from explorer.arrays import Floats, Integers, encode_labels
from explorer.compute.threads import split_into_blocks, thread_map
from explorer.embeddings import Embeddings, check_embeddings
from explorer.errors import InputError

# A direction with less than this fraction of the largest variance holds only rounding, float32's included.
_NEGLIGIBLE_VARIANCE = 1e-11
# Where speakers' means hold more of a direction's variance than this, nothing varies within a speaker.
MAX_SPEAKER_FRACTION = 1 - 1e-8
_BLOCK_ROWS = 1024
_PARTIAL_SUMS = 8


def encode_speakers(train: Embeddings) -> Integers:
    """Return each vector's speaker index. Raise `InputError` for labels on which no back end can be trained."""
    check_embeddings("training set", train)
    if train.speakers is None:
        raise InputError("Training needs speaker labels: pass speakers=… to Embeddings or to fit.")
    codes = encode_labels(train.speakers)
    if not codes.any():
        raise InputError(f"Training needs at least two speakers, but every vector is of {str(train.speakers[0])!r}.")
    if codes.max() == len(codes) - 1:
        raise InputError("No speaker has two vectors, so the variation within a speaker cannot be learned.")
    return codes


def compute_scatter(vectors: Floats, centre: Floats) -> Floats:
    """Σ (x − centre)(x − centre)ᵀ, without a centred copy of the vectors."""

    def sum_block(span: slice) -> Floats:
        part, result = vectors[span], np.zeros((len(centre), len(centre)))
        for rows in split_into_blocks(len(part), _BLOCK_ROWS):
            centred = part[rows] - centre
            result += centred.T @ centred
        return result

    spans = split_into_blocks(len(vectors), max(_BLOCK_ROWS, len(vectors) // _PARTIAL_SUMS + 1))
    return np.sum(thread_map(sum_block, spans), axis=0)


def sum_by_group(vectors: Floats, codes: Integers) -> Floats:
    """(K, M): the sum of the rows with each code."""
    from scipy.sparse import csc_array

    return csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))) @ vectors


@dataclass(frozen=True, eq=False)
class SpeakerStatistics:
    """First-order statistics of labelled vectors.

    Attributes:
        codes: (N,), each vector's speaker.
        counts: (K,), vectors per speaker.
        mean: (M,), over all vectors.
        sums: (K, M), each speaker's Σ (x − mean).
    """

    codes: Integers
    counts: Integers
    mean: Floats
    sums: Floats

    @classmethod
    def from_embeddings(cls, train: Embeddings) -> Self:
        """Compute the statistics of ``train`` in one pass."""
        codes = encode_speakers(train)
        counts, sums = np.bincount(codes), sum_by_group(train.means, codes)
        mean = sums.sum(axis=0) / len(codes)
        sums -= counts[:, None] * mean
        return cls(codes, counts, mean, sums)

    def compute_residuals(self, train: Embeddings) -> Floats:
        """(N, M): each vector less its speaker's mean."""
        return train.means - (self.mean + self.sums / self.counts[:, None])[self.codes]

    def make_singular_residual_error(self, directions: int) -> InputError:
        """Return the error for vectors that vary within speakers in fewer ``directions`` than they span."""
        vectors, speakers = len(self.codes), len(self.counts)
        if vectors - speakers < directions:
            return InputError(
                f"{vectors:,} vectors of {speakers:,} speakers are too few for {len(self.mean)} dimensions: the "
                f"variation within a speaker needs at least {speakers + len(self.mean):,} vectors. Add vectors, "
                "reduce the dimension or score by cosine."
            )
        return InputError(
            "In some direction the vectors differ between speakers but never within one. "
            "Check for repeated vectors, or for a column that holds a label."
        )


def compute_deviations(covariance: Floats, centre: Floats) -> Floats:
    """Each coordinate's standard deviation; for a constant coordinate, whose rounding must not be magnified, a
    number so large that dividing by it leaves nothing."""
    deviations = np.sqrt(np.diag(covariance))
    constant = deviations <= 1e-12 * np.abs(centre)
    if constant.all():
        raise InputError("Every training vector is the same.")
    return np.where(constant, np.maximum(np.abs(centre), deviations.max()), deviations)


def compute_principal_axes(correlation: Floats) -> tuple[Floats, Floats, Floats]:
    """The variances (R,) and axes (M, R) of the directions that hold more than rounding, and the other axes."""
    variances, axes = np.linalg.eigh(correlation)
    kept = variances > _NEGLIGIBLE_VARIANCE * variances[-1]
    return variances[kept], axes[:, kept], axes[:, ~kept]


def compute_whitener(covariance: Floats, centre: Floats) -> Floats:
    """(R, M): an A with A covariance Aᵀ = I, on the R directions in which vectors about ``centre`` vary."""
    deviations = compute_deviations(covariance, centre)
    variances, axes, _ = compute_principal_axes(covariance / np.outer(deviations, deviations))
    return (axes / np.sqrt(variances)).T / deviations
