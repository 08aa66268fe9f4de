"""A Mahalanobis metric learned from weighted pairwise constraints (Lei et al., L12–L21)."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats, Integers, as_finite, freeze_array_field
from explorer.compute.threads import serial_blas
from explorer.embeddings import Embeddings, EmbeddingsLike, Labels, as_embeddings
from explorer.errors import InputError, InputWarning, check_positive
from explorer.models.backend import Parts, Role
from explorer.models.inner_product import InnerProductBackend, normalise_rows
from explorer.models.provenance import Provenance
from explorer.models.scatter import SpeakerStatistics
from explorer.models.transforms import compute_lengths, compute_within_whitener
from explorer.models.wpcml import pairs as pairing
from explorer.models.wpcml.pair_sets import Differences, PairGraph, PairSet
from explorer.models.wpcml.solver import solve_metric

PairChoice = Literal["nearest", "random"]

DEFAULT_TOLERANCE = 1e-6
# The solver works with fourth powers, and squares some of those.
_MAX_DIFFERENCE = 1e30


@dataclass(frozen=True, eq=False)
class TrainingPairs:
    """All of WPCML's training that does not depend on β or γ, so that a search over them does it once.

    Attributes:
        whitening: (d, M), the intra-speaker whitening (L14–L15); None for differences taken as given.
        similar, dissimilar: the pairs, between whitened vectors of unit length.
    """

    whitening: Floats | None
    similar: PairSet
    dissimilar: PairSet
    size: int

    @classmethod
    def from_embeddings(cls, train: Embeddings, pairs: PairChoice = "nearest", seed: int = 0) -> Self:
        """Every similar pair, up to `pairs.MAX_PAIRS`, and as many dissimilar ones."""
        if pairs not in get_args(PairChoice):
            raise InputError(f"pairs must be 'nearest' or 'random'; got {pairs!r}.")
        statistics, rng = SpeakerStatistics.from_embeddings(train), np.random.default_rng(seed)
        speakers = statistics.codes
        similar = pairing.sample_similar_pairs(speakers, rng)
        # Σ (w_i − w_j)(w_i − w_j)ᵀ over a speaker's pairs is n times the scatter about the speaker's mean.
        whitening = compute_within_whitener(train, statistics, statistics.counts)
        vectors = _whiten_and_normalise(train, whitening)
        count = min(len(similar), pairing.count_dissimilar_pairs(speakers))
        if pairs == "nearest":
            dissimilar = pairing.find_nearest_dissimilar_pairs(vectors, speakers, count)
        else:
            dissimilar = pairing.sample_dissimilar_pairs(speakers, count, rng)
        return cls(whitening, _build_graph(vectors, similar), _build_graph(vectors, dissimilar), len(whitening))

    def learn(self, beta: float, gamma: float, tolerance: float = DEFAULT_TOLERANCE) -> "WPCML":
        """Solve for M at one β and γ, to the relative duality gap ``tolerance``, and return the model."""
        return next(self.learn_path([(beta, gamma)], tolerance))

    def learn_path(
        self, points: Iterable[tuple[float, float]], tolerance: float = DEFAULT_TOLERANCE
    ) -> Iterator["WPCML"]:
        """Solve for M at several points, starting each from the previous point's multipliers.

        Args:
            points: (β, γ) pairs. Neighbouring points should be consecutive, with γ descending.
            tolerance: the relative duality gap at which each solve stops.

        Yields:
            The model at each point.
        """
        start = None
        for beta, gamma in points:
            for name, value in {"beta": beta, "gamma": gamma, "tolerance": tolerance}.items():
                check_positive(name, value)
            with serial_blas:
                start = solve_metric(self.similar, self.dissimilar, self.size, beta, gamma, tolerance, start)
            metric = WPCML(start.matrix, self.whitening, start.objectives, float(np.mean(start.alpha > 0)))
            if (gap := metric.relative_gaps[-1]) > tolerance:
                warnings.warn(f"WPCML stopped at a duality gap of {gap:.1e}; raise gamma.", InputWarning, stacklevel=4)
            yield metric


@dataclass(frozen=True, eq=False)
class WPCML(InnerProductBackend):
    """Scores a trial as −(w_e − w_t)ᵀ M (w_e − w_t) (L12). A set is scored by its mean.

    Attributes:
        matrix: (d, d), M, positive semi-definite.
        whitening: (d, M). If given, vectors are whitened by it (L15) and, like a set's mean, get unit length.
        objectives: (iterations, 2), the primal and dual values during training.
        active_share: the fraction of dissimilar pairs that ended inside the margin, where β acts on them.
    """

    matrix: Floats
    whitening: Floats | None = None
    objectives: Floats | None = None
    active_share: float | None = None

    def __post_init__(self) -> None:
        freeze_array_field(self, "matrix", 2)
        if self.whitening is not None:
            freeze_array_field(self, "whitening", 2)
        size = len(self.matrix if self.whitening is None else self.whitening)
        if not size or self.matrix.shape != (size, size):
            raise InputError(f"matrix must be ({size}, {size}); got {self.matrix.shape}.")
        if self.spectrum[-1] < -1e-8 * max(self.spectrum[0], 0.0):
            raise InputError("matrix must be positive semi-definite.")

    @classmethod
    def fit(
        cls,
        train: EmbeddingsLike,
        beta: float = 1.0,
        gamma: float = 0.03,
        pairs: PairChoice = "nearest",
        *,
        speakers: Labels | None = None,
        seed: int = 0,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> "WPCML":
        """Learn the whitening and M from labelled vectors.

        Args:
            train: `Embeddings` with speakers; or an (N, M) array or a DataFrame, with ``speakers``.
            beta: β, the weight of the dissimilar pairs; 1 is SUB-ML.
            gamma: γ, the weight of the regulariser ‖M − I‖², per similar pair.
            pairs: ``nearest`` or ``random``, the dissimilar pairs to learn from.
            speakers: N speaker labels.
            seed: determines the sampled pairs.
            tolerance: the relative duality gap at which to stop.

        Returns:
            The model.
        """
        train = as_embeddings("training set", train, speakers)
        metric = TrainingPairs.from_embeddings(train, pairs, seed).learn(beta, gamma, tolerance)
        return metric.record_provenance(Provenance.from_embeddings(train))

    @classmethod
    def from_pairs(
        cls,
        similar: ArrayLike,
        dissimilar: ArrayLike,
        beta: float = 1.0,
        gamma: float = 0.03,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> "WPCML":
        """Learn M from difference vectors. Nothing is whitened or rescaled, in training or in scoring.

        Args:
            similar, dissimilar: (P, d) differences of same-speaker and of different-speaker pairs.
            beta, gamma, tolerance: as for `fit`.

        Returns:
            The model.
        """
        near, far = as_finite("similar", similar, 2), as_finite("dissimilar", dissimilar, 2)
        if not near.size or not far.size or near.shape[1] != far.shape[1]:
            raise InputError(
                f"similar and dissimilar must both be (P, d) with P ≥ 1; got {near.shape} and {far.shape}."
            )
        if max(np.abs(near).max(), np.abs(far).max()) > _MAX_DIFFERENCE:
            raise InputError(f"A difference holds a value beyond {_MAX_DIFFERENCE:g}. Scale them down.")
        return TrainingPairs(None, Differences(near), Differences(far), near.shape[1]).learn(beta, gamma, tolerance)

    @property
    def dimension(self) -> int:
        return (self.matrix if self.whitening is None else self.whitening).shape[1]

    @cached_property
    def _eigen(self) -> tuple[Floats, Floats]:
        return np.linalg.eigh((self.matrix + self.matrix.T) / 2)

    @property
    def spectrum(self) -> Floats:
        """(d,): M's eigenvalues, in descending order."""
        return self._eigen[0][::-1]

    @cached_property
    def factor(self) -> Floats:
        """(d, d): an R with M = R Rᵀ."""
        return self._eigen[1] * np.sqrt(np.maximum(self._eigen[0], 0.0))

    @property
    def relative_gaps(self) -> Floats:
        """The duality gap over the primal value, at each iteration of training."""
        return np.empty(0) if self.objectives is None else 1 - self.objectives[:, 1] / self.objectives[:, 0]

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        return embeddings.means.copy() if self.whitening is None else _whiten_and_normalise(embeddings, self.whitening)

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        # −‖a − b‖² = [2a, −‖a‖², 1] · [b, 1, −‖b‖²]
        mapped = (totals / counts[:, None] if self.whitening is None else normalise_rows(totals)) @ self.factor
        own, ones = -np.vecdot(mapped, mapped), np.ones(len(mapped))
        return (np.column_stack([2 * mapped, own, ones] if role == "enrol" else [mapped, ones, own]),)


def _whiten_and_normalise(embeddings: Embeddings, whitening: Floats) -> Floats:
    whitened = embeddings.replace(means=embeddings.means @ whitening.T)
    return whitened.means / compute_lengths(whitened)[:, None]


def _build_graph(vectors: Floats, pairs: Integers) -> PairGraph:
    """Keep only the vectors that some pair uses, and sort the pairs for cache locality."""
    used, renumbered = np.unique(pairs, return_inverse=True)
    return PairGraph(vectors[used], renumbered[np.argsort(renumbered[:, 0], kind="stable")])
