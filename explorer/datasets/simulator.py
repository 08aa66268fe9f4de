"""Simulated i-vectors, drawn from the i-vector model itself, so that the best possible back end is known.

A cut's latent vector is w = m + U y + e, for a speaker y and a channel e of its own. Its frames fall unevenly on the
Gaussians, and its statistics are drawn given w; the posterior is then computed exactly as the extractor would.
Every matrix is random, so nothing is diagonal, or shares a basis, by construction.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import get_args

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.simd.packed import get_packed_size
from explorer.compute.threads import serial_blas, split_into_blocks, thread_map
from explorer.datasets.dataset import Dataset, Part
from explorer.datasets.duration import Duration
from explorer.embeddings import Embeddings
from explorer.errors import check_between
from explorer.models.plda import PLDA
from explorer.speech import FRAMES_PER_SECOND
from explorer.uncertainty import PrecisionModel, ZeroOrderStatistics

DIMENSIONS = (10, 600)
RANKS = (2, 200)

_COMPONENT_COUNT = 32
_WHOLE_SECONDS = 120.0
# These two set the difficulty, near that of the bundled speech at any size.
_PRECISION_PER_SECOND = 2.0
_SPEAKER_STRENGTH = 9.0
_MIN_DEGREES_OF_FREEDOM = 3.0
_PARTS: tuple[Part, ...] = get_args(Part)


@dataclass(frozen=True, eq=False)
class _TrueModel:
    """The parameters that generate every cut: the extractor, the training domain's PLDA, and the domain shift."""

    weights: Floats
    extractor: PrecisionModel
    plda: PLDA
    shift: Floats
    new_channels: Floats


@lru_cache(maxsize=2)
def _build_true_model(dimension: int, rank: int, seed: int) -> _TrueModel:
    rng = np.random.default_rng([seed, dimension, rank])

    def draw_axes(deviations: Floats) -> Floats:
        return np.linalg.qr(rng.standard_normal((dimension, len(deviations))))[0] * deviations

    def make_spectrum(count: int, last: float) -> Floats:
        return np.geomspace(1.0, last, count)

    weights = rng.dirichlet(np.full(_COMPONENT_COUNT, 5.0))
    # Each Gaussian sees its own few directions, and some directions are seen far better than others.
    loading = rng.standard_normal((_COMPONENT_COUNT, max(20, dimension // 10), dimension))
    loading = loading @ draw_axes(make_spectrum(dimension, 0.3)).T
    typical = np.tensordot(loading * weights[:, None, None], loading, axes=([0, 1], [0, 1]))
    rotation = np.linalg.eigh(typical)[1][:, ::-1]
    loading = loading @ rotation * np.sqrt(_PRECISION_PER_SECOND / FRAMES_PER_SECOND / np.diag(typical).mean())
    # More speaker directions are each weaker, so that a larger model is no easier.
    factors = draw_axes(make_spectrum(rank, 0.4) * np.sqrt(_SPEAKER_STRENGTH / np.sqrt(rank) / 2))
    channels = draw_axes(make_spectrum(dimension, 0.5))
    scale = np.sqrt(dimension / (np.square(factors).sum() + np.square(channels).sum()))
    plda = PLDA(np.zeros(dimension), factors * scale, channels @ channels.T * scale**2)
    new_channels = draw_axes(np.full(max(1, dimension // 5), 2.0))
    return _TrueModel(weights, PrecisionModel(loading, rotation), plda, rng.normal(0, 0.5, dimension), new_channels)


@dataclass(frozen=True)
class SimulatedDataset(Dataset):
    """Seeded, simulated i-vectors at any duration. A speaker's gender is the sign of the strongest speaker factor.

    Attributes:
        dimension, rank: M and S.
        seed: fixes the true model. The seed given to `cuts` fixes the speakers and cuts.
        heavy_tails: 0 is Gaussian. Above it, speakers and channels are Student's t with 3 / ``heavy_tails``
            degrees of freedom, at the same covariance.
        mismatch: 0 to 1, how far the evaluation domain has a shifted mean and channels that training never saw.
        train_speakers: by default 1.5 × M, and at least 300.
        evaluation_speakers: how many.
        train_cuts, enrol_cuts, test_cuts: per speaker.
    """

    dimension: int = 100
    rank: int = 70
    seed: int = 0
    heavy_tails: float = 0.0
    mismatch: float = 0.0
    train_speakers: int | None = None
    evaluation_speakers: int = 120
    train_cuts: int = 6
    enrol_cuts: int = 5
    test_cuts: int = 6

    def __post_init__(self) -> None:
        check_between("The simulator's dimension", self.dimension, *DIMENSIONS)
        check_between("The simulator's rank", self.rank, RANKS[0], min(RANKS[1], self.dimension))
        check_between("heavy_tails", self.heavy_tails, 0, 1)
        check_between("mismatch", self.mismatch, 0, 1)

    @property
    def label(self) -> str:  # type: ignore[override]
        return f"Simulated i-vectors (M = {self.dimension}, S = {self.rank})"

    def served(self, duration: Duration) -> Duration:
        return Duration(_WHOLE_SECONDS, _WHOLE_SECONDS) if duration.is_whole else duration

    def true_model(self, part: Part = "test") -> PLDA:
        """Return the mean and covariances of a part's latent vectors."""
        with serial_blas:
            truth = _build_true_model(self.dimension, self.rank, self.seed)
        if part == "train" or not self.mismatch:
            return truth.plda
        residual = truth.plda.residual_covariance + self.mismatch**2 * truth.new_channels @ truth.new_channels.T
        return PLDA(self.mismatch * truth.shift, truth.plda.loading, residual)

    def cuts(self, part: Part, duration: Duration, seed: int, condition: str | None = None) -> Embeddings:
        from explorer.compute.simd.cholesky import solve

        self.resolve_condition(part, condition)
        plda, truth = self.true_model(part), _build_true_model(self.dimension, self.rank, self.seed)
        factors, speakers = self._draw_speakers(part, seed)
        stream, duration = [seed, 2 + _PARTS.index(part)], self.served(duration)
        rng = np.random.default_rng(stream)
        seconds = rng.uniform(duration.low, duration.high, len(speakers))
        # A short cut holds few sounds, so its counts deviate further from the UBM's weights.
        counts = rng.gamma(np.outer(5 + 10 * seconds, truth.weights)) + 1e-12
        counts *= (FRAMES_PER_SECOND * seconds / counts.sum(axis=1))[:, None]
        statistics = ZeroOrderStatistics(counts, truth.extractor)
        loading = truth.extractor.loading.reshape(-1, self.dimension)
        channel_factor, means = plda.residual_factor, np.empty((len(speakers), self.dimension))
        statistics[:1].packed()  # so that the threads do not each build the extractor's tables

        def extract(rows: slice) -> None:
            rng = np.random.default_rng([*stream, 1 + rows.start])
            channels = self._draw_factors(rng, rows.stop - rows.start, self.dimension) @ channel_factor.T
            latent = plda.mean + factors[speakers[rows]] @ plda.loading.T + channels
            frames = np.repeat(counts[rows], len(loading) // _COMPONENT_COUNT, axis=1)
            first_order = frames * (latent @ loading.T) + np.sqrt(frames) * rng.standard_normal(frames.shape)
            means[rows] = solve(statistics[rows].packed(), first_order @ loading)

        step = min(256, max(32, (1 << 21) // get_packed_size(self.dimension)))
        thread_map(extract, split_into_blocks(len(speakers), step, 8), f"Simulating the {part} cuts")
        names = np.char.add("train" if part == "train" else "eval", speakers.astype(str))
        ids = np.char.add(f"{part}-", np.arange(len(speakers)).astype(str))
        return Embeddings(
            means,
            ids=ids.tolist(),
            speakers=names.tolist(),
            durations=seconds,
            precisions=statistics,
            # A speaker's enrolment cuts share a label only so that they can be pooled.
            recordings=(names if part == "enrol" else ids).tolist(),
            genders=np.where(factors[speakers, 0] > 0, "f", "m"),
        )

    def _draw_speakers(self, part: Part, seed: int) -> tuple[Floats, Integers]:
        """Each speaker's y, and each cut's speaker."""
        count = self.evaluation_speakers
        if part == "train":
            count = self.train_speakers or max(300, 3 * self.dimension // 2)
        cuts = {"train": self.train_cuts, "enrol": self.enrol_cuts, "test": self.test_cuts}[part]
        factors = self._draw_factors(np.random.default_rng([seed, int(part == "train")]), count, self.rank)
        return factors, np.arange(count).repeat(cuts)

    def _draw_factors(self, rng: np.random.Generator, count: int, size: int) -> Floats:
        """Rows of zero mean and unit covariance."""
        factors = rng.standard_normal((count, size))
        if self.heavy_tails:
            freedom = _MIN_DEGREES_OF_FREEDOM / max(self.heavy_tails, 1e-9)
            factors *= np.sqrt((freedom - 2) / rng.chisquare(freedom, (count, 1)))
        return factors
