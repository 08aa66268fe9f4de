"""Asymmetric FP-PLDA: an exact enrolment against an uncertain test."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.simd import cholesky
from explorer.compute.simd.packed import get_diagonal_indices, get_packed_size, pack, unpack
from explorer.compute.threads import split_into_blocks
from explorer.embeddings import Embeddings
from explorer.errors import check_positive
from explorer.models.backend import Backend, Parts, Role
from explorer.models.full_posterior import FullPosteriorPLDA
from explorer.models.pipeline import DelegatingBackend
from explorer.models.plda import PLDA

_BLOCK_ELEMENTS = 1 << 19


@dataclass(frozen=True, eq=False)
class AsymmetricFullPosteriorPLDA(DelegatingBackend):
    """FP-PLDA that takes the enrolment as exact and the test as uncertain, for long enrolments and short tests.

    I + D_E + D_T then depends on the enrolment only through its size, so it is inverted once per test and size,
    and a trial costs O(S²).

    Attributes:
        plda: the model.
        kappa: κ, the scale of the test's uncertainty.
    """

    plda: PLDA
    kappa: float = 1.0

    uncertain_roles = ("test",)

    def __post_init__(self) -> None:
        check_positive("kappa", self.kappa)

    @cached_property
    def delegate(self) -> FullPosteriorPLDA:
        return FullPosteriorPLDA(self.plda, kappa=self.kappa)

    def _get_side_backend(self, role: Role) -> Backend:
        return self.plda if role == "enrol" else self.delegate

    @property
    def trials_per_block(self) -> int:
        return 1 << 19

    @property
    def combining_bytes(self) -> int:
        return 32 * _BLOCK_ELEMENTS + 40 * self._tests_per_block * self.plda.rank**2

    def check(self, embeddings: Embeddings, role: Role) -> None:
        self._get_side_backend(role).check(embeddings, role)

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        return self._get_side_backend(role).utterance_terms(embeddings, role)

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        return self._get_side_backend(role).set_terms(totals, counts, role)

    def combine_block(self, enrol: Parts, test: Parts, out: Floats) -> None:
        for size in np.unique(enrol[1][:, 1]):
            rows = np.flatnonzero(enrol[1][:, 1] == size)
            for columns in split_into_blocks(len(test[0]), self._tests_per_block, 8):
                halves, linear, offsets = self._compute_quadratic_forms(test[0][columns], size)
                for block in self._iterate_blocks(rows):
                    models = enrol[0][block, :-2]
                    squares = np.column_stack([np.vecdot(models @ half, models) for half in halves])
                    out[block, columns] = squares + models @ linear.T + offsets - enrol[1][block, :1]

    def combine_listed(self, enrol: Parts, test: Parts, rows: Integers, columns: Integers, out: Floats) -> None:
        sizes = enrol[1][rows, 1]
        for size in np.unique(sizes):
            trials = np.flatnonzero(sizes == size)
            trials = trials[np.argsort(columns[trials], kind="stable")]
            tests, starts = np.unique(columns[trials], return_index=True)
            by_test = np.split(trials, starts[1:])
            for span in split_into_blocks(len(tests), self._tests_per_block, 8):
                forms = self._compute_quadratic_forms(test[0][tests[span]], size)
                for test_trials, half, linear, offset in zip(by_test[span], *forms, strict=True):
                    for block in self._iterate_blocks(test_trials):
                        models = enrol[0][rows[block], :-2]
                        out[block] = np.vecdot(models @ half + linear, models) + offset - enrol[1][rows[block], 0]

    def _iterate_blocks(self, index: Integers) -> Iterator[Integers]:
        step = _BLOCK_ELEMENTS // self.plda.rank
        return (index[start : start + step] for start in range(0, len(index), step))

    @property
    def _tests_per_block(self) -> int:
        return min(128, max(8, _BLOCK_ELEMENTS // self.plda.rank**2))

    def _compute_quadratic_forms(self, tests: Floats, size: float) -> tuple[Floats, Floats, Floats]:
        """Against enrolments of this size, test t scores Gᵀ halves[t] G + linear[t] · G + offsets[t] − σ_E,
        for the enrolment's F in PLDA's units."""
        rank = self.plda.rank
        zero_model = self.delegate.certain_terms(np.zeros((1, rank)), np.array([size]))
        zero_model[:, get_diagonal_indices(rank)] += 0.5
        offsets = np.empty((1, len(tests)), tests.dtype)
        self.delegate.combine_block((zero_model.astype(tests.dtype),), (tests,), offsets)
        both = tests + zero_model
        linear, inverses = cholesky.posterior(both[:, : get_packed_size(rank)], both[:, get_packed_size(rank) : -1])
        units = self.plda.units
        inverses /= pack(2 * np.outer(units, units))
        return unpack(inverses.astype(tests.dtype)), (linear / units).astype(tests.dtype), offsets[0]
