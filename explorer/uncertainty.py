"""The posterior covariance of each embedding, kept in the smallest form that determines it.

The covariance of row *i* is ``scale[i] · A Γ_i⁻¹ Aᵀ``: the precision Γ_i as the extractor gave it, and the
linear map A and the scale applied since. No M × M matrix per row exists until one is asked for.
"""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from explorer.arrays import Floats, Rows
from explorer.compute.memo import memoize_last_call
from explorer.compute.simd.packed import get_diagonal_indices, get_packed_size, pack, unpack
from explorer.compute.threads import split_into_blocks, thread_map

_BLOCK_ELEMENTS = 1 << 20
_LARGE_DIMENSION = 48


@dataclass(frozen=True, eq=False)
class PrecisionModel:
    """How zero-order statistics N give a precision: Γ = I + Σ_c N_c T_cᵀ Σ_c⁻¹ T_c (C3).

    Attributes:
        loading: (C, F, M), each Σ_c^-½ T_c, already rotated by U_T (C26).
        rotation: (M, M), that U_T, from which the extractor's unrotated coordinates can be recovered.
    """

    loading: Floats
    rotation: Floats

    def get_identifier(self, version: int) -> str:
        """Return the identifier of the extractor with this T, whose data set has the format ``version``."""
        return f"ivector-v{version}-{self._digest}"

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.loading, "<f4").data).hexdigest()[:12]

    @cached_property
    def packed_terms(self) -> Floats:
        """(C, M(M+1)/2): each T_cᵀ Σ_c⁻¹ T_c, packed."""
        terms = np.empty((len(self.loading), get_packed_size(self.loading.shape[2])))
        for term, block in zip(terms, self.loading, strict=True):
            exact = block.astype(np.float64)
            term[:] = pack(exact.T @ exact)
        return terms

    @cached_property
    def diagonal_terms(self) -> Floats:
        """(C, M): the diagonal of each T_cᵀ Σ_c⁻¹ T_c."""
        return np.square(self.loading, dtype=np.float64).sum(axis=1)

    @memoize_last_call
    def compute_diagonal_terms(self, basis: Floats) -> Floats:
        """(C, M): the diagonal of each Bᵀ T_cᵀ Σ_c⁻¹ T_c B."""
        return np.square(self.loading @ basis).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Precisions(ABC):
    """One precision Γ_i per row, in the extractor's coordinates. ``values`` is what is stored per row."""

    values: np.ndarray

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows])

    @property
    def dimension(self) -> int:
        """Dimension M of each precision."""
        return self.values.shape[1]

    @abstractmethod
    def packed(self) -> Floats:
        """(N, M(M+1)/2): each Γ_i, packed, in a new array."""

    @abstractmethod
    def diagonal(self, basis: Floats | None = None) -> Floats:
        """(N, M): the diagonal of each Γ_i, or of Bᵀ Γ_i B for a ``basis`` B."""


class FullPrecisions(Precisions):
    """``values`` is (N, M, M)."""

    def packed(self) -> Floats:
        return pack(self.values)

    def diagonal(self, basis: Floats | None = None) -> Floats:
        if basis is None:
            return np.diagonal(self.values, axis1=1, axis2=2)
        diagonals = np.empty((len(self.values), basis.shape[1]))
        for block in split_into_blocks(len(diagonals), _BLOCK_ELEMENTS // basis.size):
            diagonals[block] = np.einsum("nij,ij->nj", self.values[block] @ basis, basis)
        return diagonals


@dataclass(frozen=True, eq=False)
class _IndexedPrecisions(Precisions):
    """``values`` is (N,): rows of ``source``, each read only if and when it is needed."""

    source: FullPrecisions

    @property
    def dimension(self) -> int:
        return self.source.dimension

    def packed(self) -> Floats:
        return np.concatenate([each.packed() for each in self._split_rows()])

    def diagonal(self, basis: Floats | None = None) -> Floats:
        if basis is None:
            return self.source.diagonal()[self.values]
        return np.concatenate([each.diagonal(basis) for each in self._split_rows()])

    def _split_rows(self) -> list[FullPrecisions]:
        return [self.source[row : row + 1] for row in self.values.tolist()]


class DiagonalPrecisions(Precisions):
    """``values`` is (N, M): the diagonals."""

    def packed(self) -> Floats:
        packed = np.zeros((len(self.values), get_packed_size(self.dimension)))
        packed[:, get_diagonal_indices(self.dimension)] = self.values
        return packed

    def diagonal(self, basis: Floats | None = None) -> Floats:
        return self.values if basis is None else self.values @ np.square(basis)


@dataclass(frozen=True, eq=False)
class ZeroOrderStatistics(Precisions):
    """``values`` is (N, C), in any float type: the frame counts from which ``model`` rebuilds each Γ_i."""

    model: PrecisionModel

    @property
    def dimension(self) -> int:
        return self.model.loading.shape[2]

    def packed(self) -> Floats:
        packed = self.values.astype(np.float64) @ self.model.packed_terms
        packed[:, get_diagonal_indices(self.dimension)] += 1.0
        return packed

    def diagonal(self, basis: Floats | None = None) -> Floats:
        counts = self.values.astype(np.float64)
        if basis is None:
            return 1.0 + counts @ self.model.diagonal_terms
        return np.square(basis).sum(axis=0) + counts @ self.model.compute_diagonal_terms(basis)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Posterior covariances C_i = ``scale[i] · projection Γ_i⁻¹ projectionᵀ``.

    Attributes:
        precisions: the Γ_i.
        scale: (N,).
        projection: (d, M), every linear step since extraction; None for none.
    """

    precisions: Precisions
    scale: Floats
    projection: Floats | None = None

    @classmethod
    def from_precisions(cls, precisions: Precisions) -> Self:
        """Build the uncertainty of untransformed vectors that have these ``precisions``."""
        return cls(precisions, np.ones(len(precisions.values)))

    def __len__(self) -> int:
        return len(self.scale)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, precisions=self.precisions[rows], scale=self.scale[rows])

    def index_lazily(self) -> Self:
        """Return the same uncertainty in a form whose rows can be selected without copying an M × M matrix each."""
        if not isinstance(self.precisions, FullPrecisions) or self.precisions.dimension < _LARGE_DIMENSION:
            return self
        return replace(self, precisions=_IndexedPrecisions(np.arange(len(self)), self.precisions))

    def covariances(self) -> Floats:
        """(N, d, d): every C_i in full. Meant for small blocks of rows."""
        from explorer.compute.simd.cholesky import invert

        covariances = unpack(invert(self.precisions.packed())) * self.scale[:, None, None]
        return self._project(covariances)

    def mean_covariance(self) -> Floats:
        """(d, d): the mean of the C_i, computed in blocks."""
        from explorer.compute.simd.cholesky import invert

        if isinstance(self.precisions, DiagonalPrecisions):
            return self._project(np.diag(self.scale @ (1 / self.precisions.values) / len(self)))
        step = max(8, _BLOCK_ELEMENTS // get_packed_size(self.precisions.dimension))

        def sum_covariances(rows: slice) -> Floats:
            part = self[rows]
            sums = (
                part.scale[block] @ invert(part.precisions[block].packed())
                for block in split_into_blocks(len(part), step, 8)
            )
            return reduce(np.add, sums)

        # At most 16 partial sums exist at once, for any row count.
        totals = thread_map(
            sum_covariances, split_into_blocks(len(self), max(step, len(self) // 16), 8), "Averaging covariances"
        )
        return self._project(unpack(np.sum(totals, axis=0)) / len(self))

    def _project(self, covariances: Floats) -> Floats:
        if self.projection is None:
            return covariances
        return self.projection @ covariances @ self.projection.T
