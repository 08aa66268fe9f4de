"""Full-posterior PLDA (C7–C23) and its three diagonalisations (C24–C52).

All terms are computed in the speaker coordinates V_Y, which change no exact score and are where Q_Y acts.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from explorer.arrays import Floats, Integers, freeze_array_field
from explorer.compute.memo import memoize_last_call
from explorer.compute.simd import cholesky
from explorer.compute.simd.lanes import REGISTER_BYTES
from explorer.compute.simd.packed import get_diagonal_indices, get_packed_size, pack
from explorer.embeddings import Embeddings
from explorer.errors import InputError, InputWarning, check_positive
from explorer.models.backend import Backend, Parts, Role, check_uncertainty, check_widths
from explorer.models.kernels import diagonal, exact
from explorer.models.plda import PLDA
from explorer.models.provenance import Provenance
from explorer.uncertainty import DiagonalPrecisions, Uncertainty


@dataclass(frozen=True, eq=False)
class FullPosteriorPLDA(Backend):
    """PLDA in which utterance i's residual has covariance W + κ C_i. With no switch on, it is exact.

    Attributes:
        plda: the model.
        q_gamma: Q_Γ, keep only the diagonal of each precision Γ_i (C44).
        q_lambda: Q_Λ, keep only the diagonal of C_i in a basis that diagonalises W (C46–C47).
        q_y: Q_Y, keep only the diagonal of each set's D (C50). It alone makes a trial O(S), not O(S³).
        reference_covariance: (M, M), a typical C_i at any scale. If given, Q_Λ uses the joint basis, which
            diagonalises it as well as W; otherwise the paper's, the eigenvectors of W.
        kappa: κ, the scale of the uncertainty; 1 is the paper.
        precision_basis: (M, M), other coordinates z for Q_Γ to act in, where the i-vector is ``precision_basis @ z``.
    """

    plda: PLDA
    q_gamma: bool = False
    q_lambda: bool = False
    q_y: bool = False
    reference_covariance: Floats | None = None
    kappa: float = 1.0
    precision_basis: Floats | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.plda, PLDA):
            raise InputError(f"plda must be a PLDA; got {type(self.plda).__name__}.")
        check_positive("kappa", self.kappa)
        if self.reference_covariance is not None:
            freeze_array_field(self, "reference_covariance", 2)
            if (shape := self.reference_covariance.shape) != self.plda.residual_covariance.shape:
                raise InputError(f"reference_covariance must be {(self.dimension,) * 2}; got {shape}.")
        if self.precision_basis is not None:
            freeze_array_field(self, "precision_basis", 2)

    @property
    def provenance(self) -> Provenance | None:
        return super().provenance or self.plda.provenance

    @property
    def dimension(self) -> int:
        return self.plda.dimension

    @property
    def trials_per_block(self) -> int:
        return (1 << 25) // self.plda.rank if self.q_y else max(64, (1 << 29) // (self.plda.rank + 16) ** 3)

    @property
    def reads_precisions(self) -> bool:
        return True

    def numbers_per_utterance(self, dimension: int) -> int:
        per_utterance = 4 * dimension if self.q_gamma and self.q_lambda else get_packed_size(dimension)
        return max(per_utterance, 0 if self.q_y else dimension * self.plda.rank)

    def preparing_bytes(self, dimension: int) -> int:
        blocks = super().preparing_bytes(dimension)
        if self.q_gamma and self.q_lambda:
            return blocks
        bordered = dimension + (dimension if self.q_lambda else self.plda.rank)
        return max(blocks, blocks * 2 // 3 + REGISTER_BYTES * get_packed_size(bordered + 1))

    @property
    def combining_bytes(self) -> int:
        return super().combining_bytes + (0 if self.q_y else REGISTER_BYTES * get_packed_size(self.plda.rank + 1))

    def check(self, embeddings: Embeddings, role: Role) -> None:
        super().check(embeddings, role)
        if embeddings.uncertainty is None:
            if role == "test":
                check_uncertainty(embeddings, "the test embeddings")
            elif not embeddings.is_exact:
                message = "The enrolment embeddings have no precisions, so they are exact, as in asymmetric FP-PLDA."
                warnings.warn(message, InputWarning, stacklevel=5)
        elif self.precision_basis is not None:
            expected = (embeddings.uncertainty.precisions.dimension,) * 2
            if self.precision_basis.shape != expected:
                raise InputError(f"precision_basis must be {expected}; got {self.precision_basis.shape}.")

    @cached_property
    def residual_basis(self) -> tuple[Floats, Floats]:
        """B (M, M) and w (M,) with Bᵀ W B = diag(w): where Q_Λ acts."""
        if self.reference_covariance is None:
            basis, deviations, _ = np.linalg.svd(self.plda.residual_factor)
            return basis, np.square(deviations)
        white = self.plda.residual_whitener
        _, axes = np.linalg.eigh(white @ self.reference_covariance @ white.T)
        return white.T @ axes[:, ::-1], np.ones(self.dimension)

    def effective_uncertainty(self, uncertainty: Uncertainty) -> Uncertainty:
        """Return the κ C_i that this back end uses for ``uncertainty``: after Q_Γ, if that is on."""
        scale = self.kappa * uncertainty.scale
        if not self.q_gamma:
            return replace(uncertainty, scale=scale)
        precisions = DiagonalPrecisions(uncertainty.precisions.diagonal(self.precision_basis))
        return Uncertainty(precisions, scale, self._apply_precision_basis(uncertainty.projection))

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        centred = embeddings.means - self.plda.mean
        uncertainty = None if embeddings.uncertainty is None else self.effective_uncertainty(embeddings.uncertainty)
        if self.q_lambda:
            return self._compute_diagonal_residual_terms(centred, uncertainty)
        if uncertainty is None:
            return self.certain_terms(centred @ self.plda.projector, np.ones(len(centred), np.intp))
        precisions = uncertainty.precisions.packed()
        precisions *= (1 / uncertainty.scale)[:, None]
        return self.speaker_terms(
            precisions, centred @ self._build_border(uncertainty.projection)[1], uncertainty.projection
        )

    def speaker_terms(self, precisions: Floats, last_rows: Floats, projection: Floats | None) -> Floats:
        """Each utterance's D and F (C21–C22): packed [[D, F], [Fᵀ, ·]], or with Q_Y [diag D | F | ·].

        With P the packed ``precisions``, L = (W + A P⁻¹ Aᵀ)⁻¹ = Λ − Λ A (P + Aᵀ Λ A)⁻¹ Aᵀ Λ. So Uᵀ L U and
        Uᵀ L x are a Schur complement: one factorisation replaces both inversions and the projection.
        ``last_rows`` is [Aᵀ Λ x | Uᵀ Λ x].
        """
        reduce = cholesky.compute_complement_diagonal if self.q_y else cholesky.compute_complement
        return reduce(precisions, self._build_border(projection)[0], last_rows)

    def certain_terms(self, first_order: Floats, counts: Integers) -> Floats:
        """`speaker_terms` of sets with no uncertainty, from their F and sizes."""
        rank = self.plda.rank
        terms = np.zeros((len(counts), 2 * rank + 1 if self.q_y else get_packed_size(rank + 1)))
        where = slice(rank) if self.q_y else get_diagonal_indices(rank)
        terms[:, where] = np.multiply.outer(counts, self.plda.speaker_precisions)
        terms[:, -rank - 1 : -1] = first_order
        return terms

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        rank = self.plda.rank
        if not self.q_lambda:
            return (
                diagonal.build_set_rows(totals[:, :rank], totals[:, rank:-1])
                if self.q_y
                else exact.build_set_rows(totals),
            )
        loading, squared_loading = self._residual_loading
        precisions, first_order = totals[:, : self.dimension], totals[:, self.dimension :] @ loading
        if self.q_y:
            return (diagonal.build_set_rows(precisions @ squared_loading, first_order),)
        weighted = loading * np.sqrt(precisions)[:, :, None]
        return (exact.build_set_rows(np.column_stack([pack(weighted.mT @ weighted), first_order, counts])),)

    def combine_block(self, enrol: Parts, test: Parts, out: Floats) -> None:
        if self.q_y and diagonal.fills_registers(out):
            check_widths(enrol[0], test[0], diagonal.get_row_width(self.plda.rank))
            diagonal.score_matrix(enrol[0], test[0], self.plda.rank, out)
        else:
            super().combine_block(enrol, test, out)

    def combine_listed(self, enrol: Parts, test: Parts, rows: Integers, columns: Integers, out: Floats) -> None:
        rank = self.plda.rank
        check_widths(enrol[0], test[0], diagonal.get_row_width(rank) if self.q_y else get_packed_size(rank + 1))
        (diagonal if self.q_y else exact).score_listed(enrol[0], test[0], rows, columns, out)

    def _compute_diagonal_residual_terms(self, centred: Floats, uncertainty: Uncertainty | None) -> Floats:
        """[l | l ∘ Bᵀ x], where L_i = B diag(l) Bᵀ (C47)."""
        basis, residual_variances = self.residual_basis
        terms = np.empty((len(centred), 2 * self.dimension))
        variances = (
            residual_variances if uncertainty is None else residual_variances + self._compute_variances(uncertainty)
        )
        precisions = np.divide(1.0, variances, out=terms[:, : self.dimension])
        np.multiply(centred @ basis, precisions, out=terms[:, self.dimension :])
        return terms

    def _compute_variances(self, uncertainty: Uncertainty) -> Floats:
        """(N, M): each diag(Bᵀ C_i B) (C46)."""
        if isinstance(uncertainty.precisions, DiagonalPrecisions):
            variances = uncertainty.scale[:, None] / uncertainty.precisions.values
            return variances @ self._compute_squared_basis(uncertainty.projection)
        negated = cholesky.compute_complement_diagonal(
            uncertainty.precisions.packed(), self._build_basis_border(uncertainty.projection)
        )
        return negated[:, : self.dimension] * -uncertainty.scale[:, None]

    @cached_property
    def _residual_loading(self) -> tuple[Floats, Floats]:
        """Bᵀ U V_Y (C45), and its entries squared."""
        loading = self.residual_basis[0].T @ self.plda.rotated_loading
        return loading, np.square(loading)

    @memoize_last_call
    def _apply_precision_basis(self, projection: Floats | None) -> Floats | None:
        return projection if self.precision_basis is None else _multiply(projection, self.precision_basis)

    @memoize_last_call
    def _compute_squared_basis(self, projection: Floats | None) -> Floats:
        return np.square(_multiply(None if projection is None else projection.T, self.residual_basis[0]))

    @memoize_last_call
    def _build_basis_border(self, projection: Floats | None) -> Floats:
        """Packed [[0, ·], [Bᵀ A, 0]], with a spare last row."""
        border = _multiply(None if projection is None else projection.T, self.residual_basis[0]).T
        extracted = border.shape[1]
        matrix = np.zeros((extracted + self.dimension + 1,) * 2)
        matrix[extracted:-1, :extracted] = border
        return pack(matrix)

    @memoize_last_call
    def _build_border(self, projection: Floats | None) -> tuple[Floats, Floats]:
        """With G = [A | U V_Y]: Gᵀ Λ G, packed with a spare last row, and Λ G."""
        white = self.plda.residual_whitener
        whitened = np.hstack([white if projection is None else white @ projection, white @ self.plda.rotated_loading])
        return pack(np.pad(whitened.T @ whitened, (0, 1))), white.T @ whitened


def _multiply(left: Floats | None, right: Floats) -> Floats:
    return right if left is None else left @ right
