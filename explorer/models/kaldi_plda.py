"""Kaldi's form of PLDA, and the way that its ``ivector-plda-scoring`` scores with it."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np

from explorer.arrays import Floats, Integers, freeze_array_field
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.models.backend import Parts, Role
from explorer.models.plda import PLDA, CountedBackend

LengthMode = Literal["default", "simple", "none"]

_MIN_VECTORS_FOR_OFFSET = 10


@dataclass(frozen=True, eq=False)
class KaldiPLDA(CountedBackend):
    """After u = ``transform`` (x − ``mean``), speakers have covariance diag(``psi``) and the residual I.

    A set is averaged, then its u is rescaled by ``length_mode``: ``default`` to the length that the model expects of
    such an average, ``simple`` to length √M, ``none`` not at all. With ``use_counts`` off, an average counts as one
    utterance, as in Kaldi without ``--num-utts``. With ``normalise_input``, the average x is first scaled to length √M,
    as by ``ivector-normalize-length``.
    """

    mean: Floats
    transform: Floats
    psi: Floats
    length_mode: LengthMode = "default"
    use_counts: bool = True
    normalise_input: bool = False

    def __post_init__(self) -> None:
        for name, axes in (("mean", 1), ("transform", 2), ("psi", 1)):
            freeze_array_field(self, name, axes)
        if not self.transform.size or self.transform.shape != (len(self.psi), len(self.mean)) or (self.psi < 0).any():
            raise InputError(
                f"transform must have shape (len(psi), len(mean)) = ({len(self.psi)}, {len(self.mean)}), and psi must "
                f"not be negative; got shape {self.transform.shape} and min(psi) = {self.psi.min(initial=0):g}."
            )
        if self.length_mode not in get_args(LengthMode):
            raise InputError(f"length_mode must be one of {', '.join(get_args(LengthMode))}; got {self.length_mode!r}.")

    @classmethod
    def from_plda(cls, plda: PLDA) -> Self:
        """Convert ``plda`` to Kaldi's form. With ``length_mode="none"`` it gives the same scores."""
        white = plda.residual_whitener @ plda.loading
        psi, axes = np.linalg.eigh(white @ white.T)
        return cls(plda.mean, axes[:, ::-1].T @ plda.residual_whitener, np.maximum(psi[::-1], 0.0))

    def to_plda(self) -> PLDA:
        """Return the same model as a `PLDA`, without Kaldi's length normalisation."""
        if np.linalg.matrix_rank(self.transform) < self.dimension:
            raise InputError("The Kaldi model's transform has no inverse, so it defines no residual covariance.")
        inverse = np.linalg.pinv(self.transform)
        return PLDA(self.mean, inverse * np.sqrt(self.psi), inverse @ inverse.T)

    @property
    def dimension(self) -> int:
        return len(self.mean)

    @property
    def speaker_precisions(self) -> Floats:  # type: ignore[override]
        return self.psi

    def is_far_from_mean(self, embeddings: Embeddings) -> bool:
        """Whether ``embeddings`` share an offset from `mean` that no speaker or domain explains, as raw vectors do."""
        if self.normalise_input or len(embeddings) < _MIN_VECTORS_FOR_OFFSET:
            return False
        sample = embeddings.means[:: len(embeddings) // 1000 + 1]
        standardised = (sample - self.mean) @ self.transform.T / np.sqrt(1 + self.psi)
        offset = np.square(standardised.mean(axis=0)).mean()
        return bool(offset > 2 * max(1.0, standardised.var(axis=0).mean()))

    def centre_inputs(self, vectors: Floats) -> Floats:
        """Return (N, M) ``vectors`` less `mean`, after the scaling of ``normalise_input``."""
        if self.normalise_input:
            vectors = vectors / np.sqrt(np.vecdot(vectors, vectors) / self.dimension)[:, None]
        return vectors - self.mean

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        return embeddings.means

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        projected = self.centre_inputs(totals / counts[:, None]) @ self.transform.T
        sizes = counts if self.use_counts else np.ones_like(counts)
        if self.length_mode != "none":
            expected = self.psi + 1 / sizes[:, None] if self.length_mode == "default" else 1.0
            projected /= np.sqrt(np.vecdot(projected / expected, projected) / len(self.psi))[:, None]
        return self.compute_set_parts(projected * (np.sqrt(self.psi) * self.units) * sizes[:, None], sizes, role)
