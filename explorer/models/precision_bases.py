"""Coordinates other than the extractor's U_T rotation in which Q_Γ can act: the ``precision_basis`` of FP-PLDA."""

import numpy as np

from explorer.arrays import Floats
from explorer.compute.progress import track
from explorer.compute.simd.packed import unpack
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.uncertainty import ZeroOrderStatistics

_MAX_HLDA_ELEMENTS = 1 << 22


def unrotated_basis(train: Embeddings) -> Floats:
    """Return the extractor's coordinates before U_T, in which Q_Γ is the plain diagonal of C24."""
    if train.uncertainty is None or not isinstance(train.uncertainty.precisions, ZeroOrderStatistics):
        raise InputError(
            "The plain diagonal needs i-vectors with zero-order statistics, whose extractor knows its U_T."
        )
    return np.asarray(train.uncertainty.precisions.model.rotation.T, np.float64)


def fit_hlda_basis(train: Embeddings, iterations: int = 30) -> Floats:
    """Find the B, not necessarily orthogonal, that makes a sample of training precisions most nearly diagonal at once.

    It lowers HLDA's criterion, the mean of log|diag(Bᵀ Γ_i B)| − log|Bᵀ Γ_i B|, which is zero only if every
    Bᵀ Γ_i B is diagonal. Steps are quasi-Newton: near a solution the Hessian couples only (a, b) with (b, a).
    """
    if train.uncertainty is None:
        raise InputError("HLDA needs embeddings that have precisions.")
    size = train.uncertainty.precisions.dimension
    sample = np.linspace(0, len(train) - 1, min(len(train), max(32, _MAX_HLDA_ELEMENTS // size**2))).astype(np.intp)
    precisions, basis = unpack(train.uncertainty.precisions[sample].packed()), np.eye(size)
    for _ in track(range(iterations), "Fitting HLDA"):
        diagonals = np.diagonal(precisions, axis1=1, axis2=2)
        gradient = np.einsum("nab,na->ab", precisions, 1 / diagonals) / len(sample) - np.eye(size)
        ratios = (1 / diagonals).T @ diagonals / len(sample)
        direction = (gradient.T - ratios.T * gradient) / np.maximum(ratios * ratios.T - 1, 1e-4)
        for length in 0.5 ** np.arange(12):
            step = np.eye(size) + length * direction.T
            product = precisions @ step
            log_change = np.log(np.einsum("ab,nab->nb", step, product) / diagonals).sum(axis=1).mean()
            if log_change < 2 * np.linalg.slogdet(step)[1]:
                precisions, basis = step.T @ product, basis @ step
                break
        else:
            break
    return basis
