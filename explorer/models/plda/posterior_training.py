"""EM for PLDA when each training vector has its own covariance C_i (Cumani's Table IV, third row).

The extraction noise is a second hidden variable. With L_i = (W + C_i)⁻¹, the clean vector z = U y + e given y has
mean U y + W L_i (x − U y) and covariance W − W L_i W; the M-step is PLDA's, on z. W may be nearly singular, since the
C_i can explain a whole direction, so it is never inverted.
"""

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.progress import track
from explorer.compute.simd.cholesky import invert, posterior
from explorer.compute.simd.packed import get_diagonal_indices, pack, unpack
from explorer.compute.threads import split_into_blocks, sum_elementwise, thread_map
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.models.plda.training import run_m_step
from explorer.models.scatter import encode_speakers, sum_by_group

_BLOCK_ELEMENTS = 1 << 20
_PARTIAL_SUMS = 16


def refine_parameters(
    train: Embeddings, mean: Floats, loading: Floats, residual: Floats, iterations: int
) -> tuple[Floats, Floats, Floats]:
    """Improve m, U and W, starting from plain PLDA's."""
    if train.uncertainty is None:
        raise InputError("Training with the uncertainty needs embeddings that have precisions.")
    codes = encode_speakers(train)
    order = np.argsort(codes, kind="stable")
    # Blocks hold whole speakers, so that one pass finds each speaker's posterior and uses it.
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    step = max(8, _BLOCK_ELEMENTS // train.dimension**2)
    groups: list[Integers] = np.split(order, starts[np.flatnonzero(np.diff(starts // step)) + 1])
    for _ in track(range(iterations), "Training PLDA with uncertainty"):
        moments = _Expectations(train, codes, mean, loading, residual)
        partitions = [groups[span] for span in split_into_blocks(len(groups), len(groups) // _PARTIAL_SUMS + 1)]
        total, cross, weighted, prior = sum_elementwise(thread_map(moments, partitions))
        loading, residual = run_m_step(
            total / len(train), cross / len(train), weighted / len(train), prior / len(starts)
        )
        residual = (residual + residual.T) / 2
    return mean, loading, residual


class _Expectations:
    def __init__(self, train: Embeddings, codes: Integers, mean: Floats, loading: Floats, residual: Floats) -> None:
        assert train.uncertainty is not None
        self._train, self._uncertainty, self._codes, self._mean = train, train.uncertainty, codes, mean
        self._loading, self._residual = loading, residual

    def __call__(self, groups: list[Integers]) -> list[Floats]:
        """Σ z zᵀ, Σ z yᵀ, Σ y yᵀ over vectors and Σ y yᵀ over speakers, for several groups of whole speakers."""
        return sum_elementwise(map(self._compute_moments, groups))

    def _compute_moments(self, rows: Integers) -> tuple[Floats, Floats, Floats, Floats]:
        uncertainty, centred = self._uncertainty[rows], self._train.means[rows] - self._mean
        owners = self._codes[rows] - self._codes[rows[0]]
        counts, loading, residual = np.bincount(owners), self._loading, self._residual
        observed = unpack(invert(pack(uncertainty.covariances() + residual)))
        weighted_loading, weighted = observed @ loading, np.matvec(observed, centred)
        gains, offsets = loading - residual @ weighted_loading, weighted @ residual
        noise = len(rows) * residual - residual @ observed.sum(axis=0) @ residual
        precisions = sum_by_group(pack(loading.T @ weighted_loading), owners)
        precisions[:, get_diagonal_indices(loading.shape[1])] += 1.0
        means, packed = posterior(precisions, sum_by_group(weighted, owners) @ loading)
        covariances = unpack(packed)
        clean = offsets + np.matvec(gains, means[owners])
        spread = gains @ covariances[owners]
        second = covariances + means[:, :, None] * means[:, None, :]
        return (
            clean.T @ clean + noise + np.tensordot(spread, gains, axes=([0, 2], [0, 2])),
            clean.T @ means[owners] + spread.sum(axis=0),
            np.tensordot(counts, second, axes=1),
            second.sum(axis=0),
        )
