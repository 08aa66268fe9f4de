"""A trained front end, UBM and T: audio in, i-vectors with their uncertainty out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats, Integers, as_finite
from explorer.compute.threads import split_into_blocks, thread_map
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.speech.audio import Clip
from explorer.speech.cepstra import FRAMES_PER_SECOND
from explorer.speech.features import FrontEnd
from explorer.speech.total_variability import compute_linear_terms, compute_posterior_means
from explorer.speech.ubm import UBM
from explorer.uncertainty import PrecisionModel, ZeroOrderStatistics

_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class Extractor:
    """Turns speech into i-vector posteriors, in coordinates rotated by U_T (C1–C4, C27).

    Attributes:
        front_end, ubm, model: the features, the UBM, and T with U_T.
        version: the format version of the data set that it was trained for.
        accepts_telephone: whether its training speech included the simulated telephone condition.
    """

    front_end: FrontEnd
    ubm: UBM
    model: PrecisionModel
    version: int = 2
    accepts_telephone: bool = False

    @property
    def identifier(self) -> str:
        """The name that embeddings and models record, so that two extractors' i-vectors are never mixed."""
        return self.model.get_identifier(self.version)

    def features(self, audio: Clip | str | Path | BinaryIO) -> Floats:
        """Return the (voiced frames, F) features of ``audio``. A `Clip` can also select a span and a channel."""
        return self.front_end.features(audio if isinstance(audio, Clip) else Clip(audio))

    def embed(
        self, features: ArrayLike, spans: ArrayLike | None = None, *, approximate: bool = False, **labels: Any
    ) -> Embeddings:
        """Return one i-vector for each span of ``features``. Spans may overlap at no extra cost.

        Args:
            features: (T, F), as `features` gives them.
            spans: (N, 2), each a first frame and one past the last; by default one span of everything.
            approximate: take μ ≈ Tᵀ Σ⁻¹ f / diag Γ, which needs no M × M matrix.
            labels: ``ids``, ``speakers`` and so on, as `Embeddings` takes them.
        """
        frames = as_finite("features", features, 2)
        if frames.shape[1] != self.front_end.dimension:
            raise InputError(f"features must have {self.front_end.dimension} columns; got {frames.shape[1]}.")
        spans = np.array([[0, len(frames)]] if spans is None else spans)
        if spans.ndim != 2 or spans.shape[1] != 2 or spans.dtype.kind not in "iu" or not len(spans):
            raise InputError("spans must be pairs of integers: a first frame and one past the last.")
        if not ((spans[:, 0] >= 0) & (spans[:, 0] < spans[:, 1]) & (spans[:, 1] <= len(frames))).all():
            raise InputError(f"Each span must hold at least one of the {len(frames):,} frames, and no others.")
        seconds = (spans[:, 1] - spans[:, 0]) / FRAMES_PER_SECOND
        counts, linear = self.statistics(frames, spans)
        means = compute_posterior_means(self.model, counts, linear, approximate)
        precisions = ZeroOrderStatistics(counts, self.model)
        return Embeddings(means, durations=seconds, precisions=precisions, extractor=self.identifier, **labels)

    def embed_beginnings(self, features: Floats, seconds: ArrayLike) -> Embeddings:
        """Return the i-vector of the first n voiced ``seconds`` of ``features``, or of all of them, for each n."""
        ends = np.clip(np.rint(as_finite("seconds", seconds, 1) * FRAMES_PER_SECOND), 1, len(features)).astype(int)
        return self.embed(features, np.column_stack([np.zeros_like(ends), ends]))

    def statistics(self, features: Floats, spans: np.ndarray) -> tuple[Floats, Floats]:
        """Return the counts (N, C) and linear terms Tᵀ Σ⁻¹ f (N, M) of the ``spans`` of ``features``, in one pass."""
        edges, positions = np.unique(spans, return_inverse=True)

        def compute_interval_statistics(rows: slice) -> Floats:
            counts, sums = self.ubm.statistics(features, edges[rows.start : rows.stop + 1].tolist())
            return np.hstack([counts, compute_linear_terms(self.model, sums)])

        pieces = thread_map(
            compute_interval_statistics, split_into_blocks(len(edges) - 1, _BLOCK_VALUES // self.ubm.means.size)
        )
        running = np.cumsum(np.vstack([np.zeros(pieces[0].shape[1]), *pieces]), axis=0)
        totals = running[positions[:, 1]] - running[positions[:, 0]]
        return totals[:, : len(self.ubm.weights)], totals[:, len(self.ubm.weights) :]


def join_files(files: Sequence[Floats]) -> tuple[Floats, Integers]:
    """Return the features of several ``files`` end to end, and the span of each, for `Extractor.embed`."""
    ends = np.cumsum([len(features) for features in files])
    return np.concatenate(files), np.column_stack([[0, *ends[:-1]], ends])
