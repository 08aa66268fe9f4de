"""The i-vector model s = u + T w: posteriors of w (C1–C4), EM for T, and the rotation U_T (C25–C27).

Throughout, ``counts`` (N, C) and ``sums`` (N, C, F) are the whitened statistics of `UBM.statistics`, and a
model's ``loading`` is Σ^-½ T, so that no Σ appears.
"""

from dataclasses import dataclass

import numpy as np

from explorer.arrays import Floats
from explorer.compute.simd.packed import get_packed_size, pack, unpack
from explorer.compute.threads import serial_blas, split_into_blocks, thread_map
from explorer.uncertainty import PrecisionModel, ZeroOrderStatistics

_BLOCK_VALUES = 1 << 20


def compute_linear_terms(model: PrecisionModel, sums: Floats) -> Floats:
    """(N, M): each Tᵀ Σ⁻¹ f, which is Γ μ (C2). Like the counts, it adds up over stretches of speech."""
    loading = model.loading.reshape(-1, model.loading.shape[2])
    return (sums.reshape(len(sums), -1) @ loading).astype(np.float64)


def compute_posterior_means(model: PrecisionModel, counts: Floats, linear: Floats, approximate: bool = False) -> Floats:
    """(N, M): μ = Γ⁻¹ ``linear`` (C2); if ``approximate``, ``linear`` / diag Γ, which needs no M × M matrix."""
    precisions = ZeroOrderStatistics(counts, model)
    if approximate:
        return linear / precisions.diagonal()
    from explorer.compute.simd.cholesky import solve

    return np.concatenate(
        thread_map(lambda rows: solve(precisions[rows].packed(), linear[rows]), _split_rows(precisions))
    )


def compute_posteriors(model: PrecisionModel, counts: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """Each i-vector μ (N, M) with its packed covariance Γ⁻¹ (N, M(M+1)/2) (C2, C3)."""
    from explorer.compute.simd.cholesky import posterior

    precisions = ZeroOrderStatistics(counts, model)
    means = np.empty((len(counts), precisions.dimension))
    covariances = np.empty((len(counts), get_packed_size(precisions.dimension)))

    def fill(rows: slice) -> None:
        means[rows], covariances[rows] = posterior(precisions[rows].packed(), compute_linear_terms(model, sums[rows]))

    thread_map(fill, _split_rows(precisions))
    return means, covariances


@dataclass(eq=False)
class Expectations:
    """The E-step statistics of some utterances for T, which add up over blocks.

    Attributes:
        cross: (C, F, M), Σ_i f_ic E[w_i]ᵀ.
        weighted: (C, M(M+1)/2), Σ_i N_ic E[w_i w_iᵀ], packed.
        second: (M(M+1)/2,), Σ_i E[w_i w_iᵀ], packed.
        utterances: how many.
    """

    cross: Floats
    weighted: Floats
    second: Floats
    utterances: int

    def __iadd__(self, other: "Expectations") -> "Expectations":
        self.cross += other.cross
        self.weighted += other.weighted
        self.second += other.second
        self.utterances += other.utterances
        return self


def draw_random_model(shape: tuple[int, int, int], seed: int) -> PrecisionModel:
    """A small random T of ``shape`` (C, F, M), from which EM starts."""
    loading = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return PrecisionModel(loading * np.float32(0.1 / np.sqrt(shape[2])), np.eye(shape[2]))


def compute_expectations(model: PrecisionModel, counts: Floats, sums: Floats) -> Expectations:
    """The E-step on a block of utterances."""
    means, moments = compute_posteriors(model, counts, sums)
    for moment, mean in zip(moments, means, strict=True):
        moment += pack(np.outer(mean, mean))
    cross = sums.reshape(len(sums), -1).T @ means.astype(sums.dtype)
    weighted = counts.T.astype(np.float64) @ moments
    return Expectations(cross.reshape(model.loading.shape).astype(float), weighted, moments.sum(axis=0), len(means))


def maximise(expected: Expectations) -> PrecisionModel:
    """The M-step, then the minimum-divergence step, which rescales T so that the prior on w stays N(0, I)."""
    dimension = expected.cross.shape[2]
    prior_root = np.linalg.cholesky(unpack(expected.second) / expected.utterances)
    ridge = 1e-6 * np.eye(dimension)  # for a component with no frames

    def solve_component(component: int) -> Floats:
        solved = np.linalg.solve(unpack(expected.weighted[component]) + ridge, expected.cross[component].T)
        return (solved.T @ prior_root).astype(np.float32)

    return PrecisionModel(np.stack(thread_map(solve_component, range(len(expected.cross)))), np.eye(dimension))


def rotate(model: PrecisionModel, weights: Floats) -> PrecisionModel:
    """T U_T, with U_T the eigenvectors of Σ_c ω_c T_cᵀ Σ_c⁻¹ T_c, largest first (C25, C26): Γ is then near diagonal."""
    with serial_blas:  # so that the result does not depend on the number of cores
        rotation = np.linalg.eigh(unpack(weights @ model.packed_terms))[1][:, ::-1]
    # LAPACK's choice of signs may depend on rounding.
    rotation = rotation * np.sign(rotation[np.abs(rotation).argmax(axis=0), np.arange(len(rotation))])
    return PrecisionModel((model.loading @ rotation).astype(np.float32), model.rotation @ rotation)


def _split_rows(precisions: ZeroOrderStatistics) -> list[slice]:
    return split_into_blocks(len(precisions.values), max(16, _BLOCK_VALUES // get_packed_size(precisions.dimension)), 8)
