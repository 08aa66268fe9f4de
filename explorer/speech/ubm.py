"""The universal background model: a Gaussian mixture, with diagonal or full covariances, trained by EM.

A Gaussian's log density is linear in a frame's monomials (1, x, x² or x xᵀ), and its sufficient statistics are
their sums. So both halves of the E-step are one float32 matrix product, for either kind of covariance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from explorer.arrays import Floats
from explorer.compute.simd.packed import get_packed_size, pack, unpack
from explorer.compute.threads import split_into_blocks, thread_map

_BLOCK_FRAMES = 512
_TASK_FRAMES = 16 * _BLOCK_FRAMES
_VARIANCE_FLOOR = 1e-3  # of the variance of all frames
_MIN_FRAMES = 2.0


@dataclass(frozen=True, eq=False)
class Moments:
    """The sufficient statistics of some frames, which add up over blocks.

    Attributes:
        sums: (C, monomials), each component's posterior-weighted sum of 1, x, and x² or the packed x xᵀ.
        log_likelihood: of all the frames.
    """

    sums: Floats
    log_likelihood: float

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.sums + other.sums, self.log_likelihood + other.log_likelihood)


@dataclass(frozen=True, eq=False)
class UBM:
    """C Gaussians in F dimensions.

    Attributes:
        weights: (C,), the ω_c.
        means: (C, F).
        covariances: (C, F) for diagonal ones, or (C, F, F).
    """

    weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def standard(cls, dimension: int) -> Self:
        """One standard Gaussian, from which training starts."""
        return cls(np.ones(1), np.zeros((1, dimension)), np.ones((1, dimension)))

    @property
    def is_full(self) -> bool:
        """Whether the covariances are full matrices."""
        return self.covariances.ndim == 3

    def compute_moments(self, frames: Floats) -> Moments:
        """The E-step on (T, F) frames."""

        def compute_block_moments(rows: slice) -> Moments:
            part = frames[rows]
            sums, log_likelihood = np.zeros(self._coefficients.shape), 0.0
            for block in split_into_blocks(len(part), _BLOCK_FRAMES):
                monomials = self._compute_monomials(part[block])
                densities, totals, peaks = self._compute_densities(monomials)
                monomials /= totals
                sums += densities @ monomials.T
                log_likelihood += float((peaks + np.log(totals)).sum(dtype=np.float64))
            return Moments(sums, log_likelihood)

        # At most 16 partial sums are alive at once, however many frames there are.
        parts = thread_map(compute_block_moments, split_into_blocks(len(frames), max(_TASK_FRAMES, len(frames) // 16)))
        return sum(parts, Moments(np.zeros(self._coefficients.shape), 0.0))

    def maximise(self, moments: Moments) -> Self:
        """The M-step. Variances are floored, and a component that has no frames keeps its parameters."""
        dimension = self.means.shape[1]
        counts = moments.sums[:, 0]
        averages = moments.sums[:, 1:] / counts[:, None]
        weights, means, squares = counts / counts.sum(), averages[:, :dimension], averages[:, dimension:]
        diagonals = np.einsum("cii->ci", unpack(squares)) if self.is_full else squares
        overall = np.maximum(weights @ diagonals - np.square(weights @ means), 1e-6)
        if self.is_full:
            scale = np.sqrt(np.outer(overall, overall))
            values, vectors = np.linalg.eigh((unpack(squares) - means[:, :, None] * means[:, None, :]) / scale)
            covariances = (vectors * np.maximum(values, _VARIANCE_FLOOR)[:, None, :]) @ vectors.mT * scale
        else:
            covariances = np.maximum(squares - np.square(means), _VARIANCE_FLOOR * overall)
        is_empty = counts < _MIN_FRAMES
        means[is_empty], covariances[is_empty] = self.means[is_empty], self.covariances[is_empty]
        return type(self)(weights, means, covariances)

    def grow(self, components: int, full: bool = False) -> Self:
        """Split the heaviest components along their widest axes, up to ``components``; then make them ``full``."""
        if self.is_full:
            return self
        heaviest = np.argsort(-self.weights, kind="stable")[: components - len(self.weights)]
        parents = np.concatenate([np.arange(len(self.weights)), heaviest])
        weights, means, variances = self.weights[parents], self.means[parents], self.covariances[parents]
        axes = self.covariances[heaviest].argmax(axis=1)
        for halves, sign in ((heaviest, 1), (np.arange(len(self.weights), len(parents)), -1)):
            weights[halves] /= 2
            # The mean and variance of half a Gaussian.
            means[halves, axes] += sign * np.sqrt(2 / np.pi * variances[halves, axes])
            variances[halves, axes] *= 1 - 2 / np.pi
        covariances = variances[:, :, None] * np.eye(means.shape[1]) if full else variances
        return replace(self, weights=weights, means=means, covariances=covariances)

    def statistics(self, frames: Floats, edges: list[int]) -> tuple[Floats, Floats]:
        """The Baum–Welch statistics of the K stretches of ``frames`` between K + 1 increasing ``edges`` (C4).

        Returns:
            The counts N_c, (K, C), and the centred and whitened sums Σ_c^-½ f_c, (K, C, F), in float32.
        """
        components, dimension = self.means.shape
        sums = np.zeros((len(edges) - 1, components, 1 + dimension), np.float32)
        for total, start, end in zip(sums, edges, edges[1:], strict=False):
            for block in split_into_blocks(end - start, _BLOCK_FRAMES):
                monomials = self._compute_monomials(frames[start:end][block])
                densities, totals, _ = self._compute_densities(monomials)
                total += densities @ (monomials[: 1 + dimension] / totals).T
        counts = sums[:, :, 0].copy()
        centred = sums[:, :, 1:] - counts[:, :, None] * self.means.astype(np.float32)
        whitening = self._whitening.astype(np.float32)
        if self.is_full:
            return counts, np.ascontiguousarray((centred.swapaxes(0, 1) @ whitening.mT).swapaxes(0, 1))
        return counts, np.multiply(centred, whitening, out=centred)

    @cached_property
    def _whitening(self) -> Floats:
        """Each Σ_c^-½: the inverse Cholesky factor, or its diagonal."""
        return np.linalg.inv(np.linalg.cholesky(self.covariances)) if self.is_full else self.covariances**-0.5

    @cached_property
    def _coefficients(self) -> Floats:
        """(C, monomials): log ω_c N(x; m_c, Σ_c) as a polynomial in x."""
        dimension = self.means.shape[1]
        if self.is_full:
            precisions = self._whitening.mT @ self._whitening
            linear = np.matvec(precisions, self.means)
            quadratic = pack(precisions * (np.eye(dimension) / 2 - 1))
            scales = np.einsum("cii->ci", self._whitening)
        else:
            linear, quadratic, scales = self.means / self.covariances, -0.5 / self.covariances, self._whitening
        constant = np.log(self.weights) + np.log(scales).sum(axis=1)
        constant -= (dimension * np.log(2 * np.pi) + np.vecdot(linear, self.means)) / 2
        return np.column_stack([constant, linear, quadratic]).astype(np.float32)

    def _compute_monomials(self, frames: Floats) -> Floats:
        """(monomials, T). Frames run along rows, so that sums and maxima over components are vector operations."""
        dimension = frames.shape[1]
        monomials = np.empty((self._coefficients.shape[1], len(frames)), np.float32)
        linear, quadratic = monomials[1 : 1 + dimension], monomials[1 + dimension :]
        monomials[0], linear[:] = 1, frames.T
        if self.is_full:
            for row in range(dimension):
                np.multiply(
                    linear[: row + 1], linear[row], out=quadratic[get_packed_size(row) : get_packed_size(row + 1)]
                )
        else:
            np.square(linear, out=quadratic)
        return monomials

    def _compute_densities(self, monomials: Floats) -> tuple[Floats, Floats, Floats]:
        """Densities (C, T) relative to each frame's best component, their sums (T,), and the log of that best (T,)."""
        from explorer.speech.softmax import exponentiate

        densities = self._coefficients @ monomials
        peaks, totals = densities.max(axis=0), np.zeros(densities.shape[1], np.float32)
        exponentiate(densities, peaks, totals)
        return densities, totals, peaks


class Step(NamedTuple):
    """One EM iteration: the size and kind that the UBM grows to first, and whether it uses a sample of frames."""

    components: int
    full: bool
    sampled: bool


def list_training_steps(components: int, iterations: int, full: bool) -> list[Step]:
    """Double from one Gaussian, four iterations a size; ``iterations`` at the last; then four with full covariances."""
    sizes = [min(2**power, components) for power in range(1, (components - 1).bit_length() + 1)]
    growing = [Step(size, False, True) for size in [1, *sorted(sizes * 4)]]
    return growing + [Step(components, False, False)] * iterations + [Step(components, True, False)] * (4 * full)
