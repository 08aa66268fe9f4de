"""Exact FP-PLDA's trial, with other utterance terms: naive PLDA's, and the oracle's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.simd.packed import get_diagonal_indices, unpack
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.models.backend import Parts, Role
from explorer.models.full_posterior import FullPosteriorPLDA
from explorer.models.pipeline import DelegatingBackend
from explorer.models.plda import PLDA


@dataclass(frozen=True, eq=False)
class _ExactTrialBackend(DelegatingBackend):
    plda: PLDA

    @cached_property
    def delegate(self) -> FullPosteriorPLDA:
        return FullPosteriorPLDA(self.plda)


@dataclass(frozen=True, eq=False)
class NaivePLDA(_ExactTrialBackend):
    """PLDA's own scores, with I + D_E + D_T factorised anew for every trial: Table I's first row."""

    @property
    def reads_precisions(self) -> bool:
        return False

    def check(self, embeddings: Embeddings, role: Role) -> None:
        self.plda.check(embeddings, role)

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        return embeddings.means - self.plda.mean

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        return super().set_terms(self.delegate.certain_terms(totals @ self.plda.projector, counts), counts, role)


@dataclass(frozen=True, eq=False)
class PriorFreePLDA(_ExactTrialBackend):
    """FP-PLDA with the extractor's prior taken out of each posterior: precision P = Γ − I and mean P⁻¹ Γ μ.

    Given the true ``plda`` of i-vectors drawn from the i-vector model, this is the exact likelihood ratio, which no
    back end can beat. P may be singular, so it is never inverted.
    """

    def check(self, embeddings: Embeddings, role: Role) -> None:
        self.plda.check(embeddings, role)
        uncertainty = embeddings.uncertainty
        if uncertainty is None or uncertainty.projection is not None or (uncertainty.scale != 1).any():
            raise InputError("Removing the prior needs i-vectors with their precisions, as extracted.")

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        assert embeddings.uncertainty is not None
        precisions = embeddings.uncertainty.precisions.packed()
        precisions[:, get_diagonal_indices(self.plda.dimension)] -= 1.0
        # F = Uᵀ Λ (P + Λ)⁻¹ (Γ μ − P m), and Γ μ − P m = P (μ − m) + μ.
        evidence = np.matvec(unpack(precisions), embeddings.means - self.plda.mean) + embeddings.means
        return self.delegate.speaker_terms(precisions, -evidence, None)
