"""Gaussian PLDA (C5–C6) and its O(S) scoring (C17–C19)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from explorer.arrays import Floats, Integers, freeze_array_field
from explorer.compute.threads import serial_blas
from explorer.embeddings import Embeddings, EmbeddingsLike, Labels, as_embeddings, is_positive_definite
from explorer.errors import InputError, check_between
from explorer.models.backend import Backend, Parts, Role, check_widths
from explorer.models.plda.training import estimate_parameters, floor_eigenvalues
from explorer.models.provenance import Provenance

DEFAULT_COVARIANCE_FLOOR = 0.01
# Less than this is lost in the rounding of B, which would then have no Cholesky factor.
_MIN_BETWEEN_SHRINKAGE = 1e-10


class CountedBackend(Backend):
    """Trials in which a set of n utterances has D = n · diag(`speaker_precisions`), whatever its vectors.

    A set's parts are [G | two scalars] and (σ, n). G is F in `units` that, with those two scalars, make C19 the inner
    product of two single utterances' rows. Larger sets need their rows weighted first.
    """

    speaker_precisions: Floats

    @cached_property
    def units(self) -> Floats:
        """(S,): G = F · units."""
        return 1 / np.sqrt(1 + 2 * self.speaker_precisions)

    @property
    def combining_bytes(self) -> int:
        """Sets of mixed sizes need weighted copies of a tile's sides, and a part of its scores."""
        return 20_000_000 + 60_000 * len(self.units)

    def compute_set_parts(self, scaled: Floats, counts: Integers, role: Role) -> Parts:
        """Return the parts of sets with G (sets, S) and these sizes."""
        sizes, size_indices = _find_unique_counts(counts)
        weights, offsets = self._compute_posterior_terms(np.append(sizes, 2))
        squares = np.square(scaled) @ weights.T
        own = squares[np.arange(len(size_indices)), size_indices] + offsets[size_indices]
        in_a_pair, ones = squares[:, -1] + offsets[-1] / 2 - own, np.ones(len(own))
        tail = (in_a_pair, ones) if role == "enrol" else (ones, in_a_pair)
        return np.column_stack([scaled, *tail]), np.column_stack([own, counts])

    def combine_block(self, enrol: Parts, test: Parts, out: Floats) -> None:
        check_widths(enrol[0], test[0], len(self.units) + 2)
        test_sizes, size_indices = _find_unique_counts(test[1][:, 1])
        if len(test_sizes) == 1:
            left, right = self._compute_factors(enrol, test, test_sizes[0])
            np.matmul(left, right.T, out=out)
            return
        for index, size in enumerate(test_sizes):
            left, right = self._compute_factors(enrol, tuple(part[size_indices == index] for part in test), size)
            out[:, size_indices == index] = left @ right.T

    def combine_listed(self, enrol: Parts, test: Parts, rows: Integers, columns: Integers, out: Floats) -> None:
        from explorer.models.kernels.listed import compute_inner_products, compute_weighted_squares, find_trial_sizes

        check_widths(enrol[0], test[0], len(self.units) + 2)
        is_present = find_trial_sizes(enrol[1], test[1], rows, columns)
        if len(is_present) == 3:  # one utterance on each side of every trial: the rows' inner product is the score
            compute_inner_products(enrol[0], test[0], rows, columns, out)
            return
        weights, offsets = self._compute_posterior_terms(np.flatnonzero(is_present))
        size_indices = is_present.cumsum() - 1
        compute_weighted_squares(enrol, test, rows, columns, size_indices, weights.astype(out.dtype), offsets, out)

    def _compute_posterior_terms(self, sizes: Integers) -> tuple[Floats, Floats]:
        """For each set size, σ = weights · G² + offset (C15)."""
        precisions = 1 + np.multiply.outer(sizes, self.speaker_precisions)
        return (0.5 + self.speaker_precisions) / precisions, -0.5 * np.log(precisions).sum(axis=1)

    def _compute_factors(self, enrol: Parts, test: Parts, test_size: int) -> tuple[Floats, Floats]:
        """C19 as one product: after G come a column for the enrolment's own terms, and one for the test's own
        terms under each enrolment size."""
        sizes, size_indices = _find_unique_counts(enrol[1][:, 1])
        if test_size == 1 == sizes[-1]:
            return enrol[0], test[0]
        rank = len(self.units)
        models, probes = enrol[0][:, :rank], test[0][:, :rank]
        weights, offsets = (terms.astype(models.dtype) for terms in self._compute_posterior_terms(sizes + test_size))
        left, right = (np.empty((len(side), rank + 1 + len(sizes)), side.dtype) for side in (models, probes))
        np.multiply(models, 2 * (weights if len(sizes) == 1 else weights[size_indices]), out=left[:, :rank])
        left[:, rank] = np.vecdot(left[:, :rank], models) / 2 + offsets[size_indices] - enrol[1][:, 0]
        left[:, rank + 1 :] = size_indices[:, None] == np.arange(len(sizes))
        right[:, :rank], right[:, rank] = probes, 1.0
        right[:, rank + 1 :] = np.square(probes) @ weights.T - test[1][:, :1]
        return left, right


def _find_unique_counts(counts: Floats | Integers) -> tuple[Integers, Integers]:
    """``numpy.unique`` with its inverse, without the sort."""
    integers = counts.astype(np.intp)
    present = np.bincount(integers) > 0
    return present.nonzero()[0], (present.cumsum() - 1)[integers]


@dataclass(frozen=True, eq=False)
class PLDA(CountedBackend):
    """x = m + U y + e, with y ~ N(0, I) shared by a speaker's vectors and e ~ N(0, W). Scores are LLRs.

    This is the bare model: centring and length normalisation belong to a `Pipeline`.

    Attributes:
        mean: (M,), m.
        loading: (M, S), U.
        residual_covariance: (M, M), W = Λ⁻¹.
    """

    mean: Floats
    loading: Floats
    residual_covariance: Floats

    def __post_init__(self) -> None:
        for name, axes in (("mean", 1), ("loading", 2), ("residual_covariance", 2)):
            freeze_array_field(self, name, axes)
        size = len(self.mean)
        if not self.loading.size or len(self.loading) != size or self.residual_covariance.shape != (size, size):
            raise InputError(
                f"For a mean of length {size}, loading must be ({size}, S) and residual_covariance ({size}, {size}); "
                f"got {self.loading.shape} and {self.residual_covariance.shape}."
            )
        if not is_positive_definite(self.residual_covariance):
            raise InputError("residual_covariance must be symmetric and positive definite.")

    @classmethod
    def fit(
        cls,
        train: EmbeddingsLike,
        rank: int | None = None,
        iterations: int = 10,
        *,
        speakers: Labels | None = None,
        channel_rank: int | None = None,
        use_uncertainty: bool = False,
        within_shrinkage: float = 0.0,
        between_shrinkage: float = 0.0,
        covariance_floor: float = DEFAULT_COVARIANCE_FLOOR,
    ) -> Self:
        """Train by EM with the minimum-divergence step.

        Args:
            train: `Embeddings` with speakers; or an (N, M) array or a DataFrame, with ``speakers``.
            rank: S. By default the largest that the data supports; a larger one is lowered with a warning.
            iterations: the number of EM iterations.
            speakers: N speaker labels.
            channel_rank: if given, W is an eigenchannel subspace of this rank plus diagonal noise (L10).
            use_uncertainty: learn W apart from each vector's own covariance (Cumani's Table IV, third row).
            within_shrinkage, between_shrinkage: as in `shrink`. With the first above 0, there may be fewer vectors
                than speakers plus dimensions.
            covariance_floor: raise W's eigenvalues to this fraction of their median, so that a nearly constant
                direction cannot decide a score. With 0 the model does not depend on the units of the columns.

        Returns:
            The model.
        """
        train = as_embeddings("training set", train, speakers)
        check_between("within_shrinkage", within_shrinkage, 0, 1)
        check_between("covariance_floor", covariance_floor, 0, 1)
        with serial_blas:
            parameters = estimate_parameters(
                train, rank, iterations, channel_rank, within_shrinkage > 0, covariance_floor > 0
            )
            if use_uncertainty:
                from explorer.models.plda.posterior_training import refine_parameters

                parameters = refine_parameters(train, *parameters, iterations)
            mean, loading, residual = parameters
            plda = cls(mean, loading, floor_eigenvalues(residual, covariance_floor))
            plda.record_provenance(Provenance.from_embeddings(train))
            return plda.shrink(within_shrinkage, between_shrinkage)

    def shrink(self, within_shrinkage: float, between_shrinkage: float) -> Self:
        """Move both covariances towards multiples of I with the same trace.

        With both weights at 1, single unit vectors are ranked as centred cosine ranks them.

        Args:
            within_shrinkage: a in [0, 1]: W ← (1 − a) W + a (tr W / M) I.
            between_shrinkage: b in [0, 1], the same for B = U Uᵀ. Above 0 it makes the rank M.

        Returns:
            The shrunk model.
        """
        check_between("within_shrinkage", within_shrinkage, 0, 1)
        check_between("between_shrinkage", between_shrinkage, 0, 1)
        if not (within_shrinkage or between_shrinkage):
            return self

        def mix(covariance: Floats, weight: float) -> Floats:
            return (1 - weight) * covariance + weight * np.diag(covariance).mean() * np.eye(self.dimension)

        loading = self.loading
        if between_shrinkage > _MIN_BETWEEN_SHRINKAGE and loading.any():
            loading = np.linalg.cholesky(mix(loading @ loading.T, between_shrinkage))
        shrunk = type(self)(self.mean, loading, mix(self.residual_covariance, within_shrinkage))
        return shrunk.record_provenance(self.provenance)

    @property
    def dimension(self) -> int:
        return len(self.mean)

    @property
    def rank(self) -> int:
        """Dimension S of the speaker subspace: ``loading.shape[1]``."""
        return self.loading.shape[1]

    @cached_property
    def residual_factor(self) -> Floats:
        """(M, M): the lower Cholesky factor of W."""
        return np.linalg.cholesky(self.residual_covariance)

    @cached_property
    def residual_whitener(self) -> Floats:
        """(M, M): the inverse of `residual_factor`; times its own transpose on the left, it gives Λ."""
        # Unit rows first, so that coordinates of very different scales lose no accuracy.
        deviations = np.sqrt(np.diag(self.residual_covariance))
        return np.linalg.inv(self.residual_factor / deviations[:, None]) / deviations

    @cached_property
    def _speaker_basis(self) -> tuple[Floats, Floats]:
        white = self.residual_whitener @ self.loading
        precisions, basis = np.linalg.eigh(white.T @ white)
        return np.maximum(precisions[::-1], 0.0), self.loading @ basis[:, ::-1]

    @cached_property
    def speaker_precisions(self) -> Floats:  # type: ignore[override]
        """(S,): the eigenvalues of Uᵀ Λ U (C33), in descending order."""
        return self._speaker_basis[0]

    @property
    def rotated_loading(self) -> Floats:
        """(M, S): U V_Y, the same model in the coordinates where one utterance's D is diagonal."""
        return self._speaker_basis[1]

    @cached_property
    def projector(self) -> Floats:
        """(M, S): Λ U V_Y, which takes x − m to F (C18)."""
        return self.residual_whitener.T @ (self.residual_whitener @ self.rotated_loading)

    @cached_property
    def _scaled_projection(self) -> tuple[Floats, Floats]:
        """x @ the first, less the second, is G. Centring after the product spares a copy of the vectors."""
        projector = self.projector * self.units
        return projector, self.mean @ projector

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        return embeddings.means

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        projector, centre = self._scaled_projection
        scaled = totals @ projector
        scaled -= centre if counts.max() == 1 else np.outer(counts, centre)
        return self.compute_set_parts(scaled, counts, role)
