"""EM for PLDA from per-speaker counts and sums, so that an iteration never touches the vectors."""

import warnings

import numpy as np

from explorer.arrays import Floats
from explorer.compute.progress import track
from explorer.compute.threads import split_into_blocks, sum_elementwise, thread_map
from explorer.embeddings import Embeddings
from explorer.errors import InputError, InputWarning, check_count
from explorer.models.scatter import (
    MAX_SPEAKER_FRACTION,
    SpeakerStatistics,
    compute_deviations,
    compute_principal_axes,
    compute_scatter,
)

_FACTOR_ANALYSIS_STEPS = 5
_SPEAKERS_PER_BLOCK = 768
# Added to each unit variance where the vectors are too few to vary within speakers in every direction.
_RIDGE = 0.1
# As a fraction of the median dimension's variance.
_MAX_NEGLIGIBLE_VARIANCE = 0.1


def estimate_parameters(
    train: Embeddings, rank: int | None, iterations: int, channel_rank: int | None, is_shrunk: bool, is_floored: bool
) -> tuple[Floats, Floats, Floats]:
    """Estimate m, U and W for `PLDA.fit`. ``is_shrunk`` and ``is_floored`` say how it will regularise W."""
    check_count("iterations", iterations, 0)
    statistics = SpeakerStatistics.from_embeddings(train)
    total: Floats = compute_scatter(train.means, statistics.mean) / len(train)
    # EM runs on coordinates of unit variance, whatever the units of the data.
    deviations = compute_deviations(total, statistics.mean)
    total /= np.outer(deviations, deviations)
    if is_shrunk and len(train) - len(statistics.counts) < train.dimension:
        total += _RIDGE * np.eye(train.dimension)
    sums, counts = statistics.sums / deviations, statistics.counts.astype(np.float64)
    white, fractions, axes, unused = _diagonalise(statistics, sums, total)
    if (is_singular := fractions > MAX_SPEAKER_FRACTION).any():
        # A sparse dimension that is non-zero only for speakers with one vector never varies within a speaker.
        directions = white.T @ axes[:, is_singular]
        max_variance = np.linalg.svd(directions / deviations[:, None], compute_uv=False)[-1] ** -2
        is_negligible = is_floored and max_variance < _MAX_NEGLIGIBLE_VARIANCE * np.median(deviations) ** 2
        has_enough_vectors = len(train) - len(counts) >= len(white)
        if is_singular.all() or not (is_shrunk or (is_negligible and has_enough_vectors)):
            raise statistics.make_singular_residual_error(len(white))
        basis = np.linalg.qr(directions)[0]
        total += _RIDGE * basis @ basis.T
        white, fractions, axes, unused = _diagonalise(statistics, sums, total)
    # U starts along the directions in which the speakers' means hold most of the variance.
    rank = _limit_rank(rank, len(counts), len(white))
    loading: Floats = total @ (white.T @ (axes[:, :rank] * np.sqrt(np.maximum(fractions[:rank], 0.0))))
    # Directions in which the vectors never vary get unit noise and no loading, so they never affect a score.
    total = total + unused @ unused.T
    residual: Floats = total - loading @ loading.T
    channels = None if channel_rank is None else _Eigenchannels(residual, channel_rank)
    if channels:
        residual = channels.covariance
    for _ in track(range(iterations), "Training PLDA"):
        cross, weighted, prior = _compute_expectations(sums, counts, loading, residual)
        loading, residual = run_m_step(total, cross / len(train), weighted / len(train), prior / len(counts))
        if channels:
            residual = channels.refit(residual)
    return statistics.mean, loading * deviations[:, None], residual * np.outer(deviations, deviations)


def floor_eigenvalues(covariance: Floats, fraction: float) -> Floats:
    """Return ``covariance`` with each eigenvalue raised to at least ``fraction`` of the median one."""
    if not fraction:
        return covariance
    variances, axes = np.linalg.eigh(covariance)
    deficits = np.maximum(fraction * np.median(variances) - variances, 0.0)
    return covariance + (axes * deficits) @ axes.T


def run_m_step(total: Floats, cross: Floats, weighted: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The M-step: U and W from the means over vectors of x xᵀ, x yᵀ and y yᵀ, and the mean over speakers of y yᵀ.

    The last gives the minimum-divergence step: U absorbs whatever covariance the speakers' y turned out to have.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(weighted))
    explained = cross @ whitening.T
    return explained @ (whitening @ np.linalg.cholesky(prior)), total - explained @ explained.T


def _compute_expectations(
    sums: Floats, counts: Floats, loading: Floats, residual: Floats
) -> tuple[Floats, Floats, Floats]:
    """Σ x yᵀ, Σ n y yᵀ and Σ y yᵀ, in the eigenbasis of Uᵀ Λ U, where every speaker's posterior is diagonal."""
    projector = np.linalg.solve(residual, loading)
    precisions, basis = np.linalg.eigh(loading.T @ projector)
    projector = projector @ basis

    def sum_block(span: slice) -> tuple[Floats, Floats, Floats]:
        variances = 1 / (1 + np.multiply.outer(counts[span], precisions))
        means = sums[span] @ projector
        means *= variances
        weighted_means = means * np.sqrt(counts[span])[:, None]
        return (
            sums[span].T @ means,
            weighted_means.T @ weighted_means + np.diag(counts[span] @ variances),
            means.T @ means + np.diag(variances.sum(axis=0)),
        )

    spans = split_into_blocks(len(counts), max(_SPEAKERS_PER_BLOCK, len(counts) // 16))
    cross, weighted, prior = sum_elementwise(thread_map(sum_block, spans))
    return cross, weighted, prior


def _diagonalise(statistics: SpeakerStatistics, sums: Floats, total: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Diagonalise the scatter of the speakers' means against the covariance ``total``.

    Returns:
        The (R, M) whitener of ``total``; the (R,) between-speaker fractions of the variance, descending; their
        (R, R) whitened axes; and the (M, M − R) axes in which the vectors never vary.
    """
    variances, principal, unused = compute_principal_axes(total)
    white = (principal / np.sqrt(variances)).T
    speaker_means = sums / np.sqrt(statistics.counts * len(statistics.codes))[:, None]
    fractions, axes = np.linalg.eigh(white @ (speaker_means.T @ speaker_means) @ white.T)
    return white, fractions[::-1], axes[:, ::-1], unused


def _limit_rank(rank: int | None, speakers: int, directions: int) -> int:
    max_rank = min(speakers - 1, directions)
    if rank is None:
        return max_rank
    check_count("rank", rank, 1)
    if rank > max_rank:
        cause = f"{speakers} speakers" if max_rank < directions else f"vectors that span {directions} dimensions"
        message = f"PLDA has rank {max_rank}, not the requested {rank}: {cause} support no more."
        warnings.warn(message, InputWarning, stacklevel=4)
    return min(rank, max_rank)


class _Eigenchannels:
    """W = U₂ U₂ᵀ + diag(noise) (L10), fitted to the residual's scatter by EM for factor analysis.

    Each fit starts from the last, so it can only raise the likelihood, and the outer EM stays monotone.
    """

    def __init__(self, scatter: Floats, rank: int) -> None:
        check_count("channel_rank", rank, 1)
        if rank >= len(scatter):
            raise InputError(f"channel_rank must be less than the dimension, {len(scatter)}; got {rank}.")
        variances, axes = np.linalg.eigh(scatter)
        self._loading = axes[:, -rank:] * np.sqrt(np.maximum(variances[-rank:] - variances[:-rank].mean(), 0.0))
        self._noise = np.diag(scatter) - np.square(self._loading).sum(axis=1)

    @property
    def covariance(self) -> Floats:
        return self._loading @ self._loading.T + np.diag(self._noise)

    def refit(self, scatter: Floats) -> Floats:
        for _ in range(_FACTOR_ANALYSIS_STEPS):
            scaled = self._loading / self._noise[:, None]
            posterior = np.linalg.inv(np.eye(scaled.shape[1]) + self._loading.T @ scaled)
            regression = scaled @ posterior
            cross = scatter @ regression
            self._loading = np.linalg.solve(posterior + regression.T @ cross, cross.T).T
            self._noise = np.maximum(np.diag(scatter) - np.vecdot(self._loading, cross), 1e-8)
        return self.covariance
