"""The file of a stored data set, an uncompressed ``.npz``. docs/speech.md lists its arrays."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats, Integers, Texts
from explorer.datasets.duration import MAX_SECONDS, MIN_SECONDS
from explorer.files.binary.npz import Arrays
from explorer.speech import UBM, Extractor, FrontEnd
from explorer.speech.augmentation import CONDITIONS, SPEEDS
from explorer.uncertainty import PrecisionModel

FILE_NAME = "dataset.npz"
FORMAT = "plda-explorer data set"
VERSION = 2


class StoredPart(NamedTuple):
    """The training or evaluation speech: R recordings, K copies of them, and N cuts of those.

    Attributes:
        recordings, speakers, genders: (R,) labels; genders may be unknown.
        copies: (K, 3), the recording, speed and condition index of each copy.
        cuts: (N, 4), the copy, duration index, first frame and end of each cut.
        voiced_frames: (N,).
        means: (N, M).
        counts: the zero-order statistics, as `encode_counts` gives them; None for neural embeddings.
    """

    recordings: Texts
    speakers: Texts
    genders: Texts | None
    copies: Integers
    cuts: Integers
    voiced_frames: Integers
    means: Floats
    counts: np.ndarray | None


def encode_counts(counts: Floats, compact: bool) -> np.ndarray:
    """Return (N, C) ``counts`` as float16, or float32 if they overflow it; or if ``compact``, in four bits each.

    Four bits hold √count relative to the row's largest. The row's sum is stored apart, as its voiced frames.
    """
    if not compact:
        return counts.astype(np.float16 if counts.max() < np.finfo(np.float16).max else np.float32)
    roots = np.sqrt(np.maximum(counts, 0)) + 1e-9
    codes = np.pad(np.rint(15 * roots / roots.max(axis=1, keepdims=True)), ((0, 0), (0, counts.shape[1] % 2)))
    return (16 * codes[:, ::2] + codes[:, 1::2]).astype(np.uint8)


def decode_counts(stored: np.ndarray, voiced_frames: Integers, component_count: int) -> Floats:
    """Return the (N, C) counts that `encode_counts` stored."""
    if stored.dtype != np.uint8:
        return stored
    squares = np.square(np.column_stack(np.divmod(np.arange(256), 16)), dtype=np.float32)
    counts = squares.take(stored, axis=0).reshape(len(stored), -1)[:, :component_count]
    return counts * (voiced_frames / np.maximum(counts.sum(axis=1), 1)).astype(np.float32)[:, None]


def describe_extractor(extractor: Extractor) -> dict[str, ArrayLike]:
    """Return the arrays that `read_extractor` reads."""
    return {
        "features": extractor.front_end.kind,
        "rate": extractor.front_end.rate,
        "ubm_weights": extractor.ubm.weights,
        "ubm_means": extractor.ubm.means,
        "ubm_covariances": extractor.ubm.covariances,
        "loading": extractor.model.loading,
        "rotation": extractor.model.rotation,
    }


def migrate(arrays: Arrays) -> Arrays:
    """Add what a version 1 file lacks: it has one clean copy of each recording, and counts only voiced frames."""
    if arrays.version == 1:
        for name in ("train", "eval"):
            count = len(arrays.get_validated(f"{name}_recordings", "U", (None,)))
            arrays[f"{name}_copies"] = np.outer(np.arange(count), [1, 0, 0])
            arrays[f"{name}_voiced_frames"] = np.diff(arrays.get_validated(f"{name}_cuts", "i", (None, 4))[:, 2:])[:, 0]
    return arrays


def read_extractor(arrays: Arrays) -> Extractor:
    """Return the front end, UBM, T and U_T."""
    front_end = FrontEnd(str(arrays["features"]), int(arrays.get_validated("rate", "i", ())))
    loading = arrays.get_validated("loading", "f", (None, front_end.dimension, None))
    components, features, dimension = loading.shape
    full = arrays["ubm_covariances"].ndim == 3
    ubm = UBM(
        arrays.get_validated("ubm_weights", "f", (components,)),
        arrays.get_validated("ubm_means", "f", (components, features)),
        arrays.get_validated(
            "ubm_covariances", "f", (components, features, features) if full else (components, features)
        ),
    )
    variances = np.linalg.eigvalsh(ubm.covariances) if full else ubm.covariances
    arrays.require("ubm_covariances", variances.min() > 0)
    arrays.require("ubm_weights", ubm.weights.min() > 0)
    model = PrecisionModel(loading, arrays.get_validated("rotation", "f", (dimension, dimension)))
    return Extractor(
        front_end, ubm, model, arrays.version, bool(arrays.get_validated("train_copies", "i", (None, 3))[:, 2].any())
    )


def read_durations(arrays: Arrays) -> tuple[float, ...]:
    """Return the grid of durations. The file omits the last, which stands for whole recordings."""
    seconds = arrays.get_validated("rungs", "f", (None,))
    arrays.require("rungs", (np.diff(seconds) > 0).all() and MIN_SECONDS <= seconds[0] <= seconds[-1] <= MAX_SECONDS)
    return (*seconds.tolist(), math.inf)


def read_part(arrays: Arrays, name: str, extractor: Extractor | None, durations: tuple[float, ...]) -> StoredPart:
    """Return the part ``train`` or ``eval``, validated."""
    recordings = arrays.get_validated(f"{name}_recordings", "U", (None,))
    copies = arrays.get_validated(f"{name}_copies", "i", (None, 3))
    arrays.require(
        f"{name}_copies", copies.min() >= 0 and (copies < (len(recordings), len(SPEEDS), len(CONDITIONS))).all()
    )
    cuts = arrays.get_validated(f"{name}_cuts", "i", (None, 4))
    copy, index, start, end = cuts.T.astype(np.int64)
    arrays.require(
        f"{name}_cuts", cuts.min() >= 0 and (cuts[:, :2] < (len(copies), len(durations))).all() and (start < end).all()
    )
    stored = np.zeros((len(copies), len(durations)), bool)
    stored[copy, index] = True
    is_sorted = (np.diff(((copy * len(durations) + index) << 31) + start) > 0).all()
    arrays.require(f"{name}_cuts", is_sorted and (stored[:, -1] | stored[:, :-1].all(axis=1)).all())
    counts, dimension = None, arrays["train_means"].shape[-1]
    if extractor is not None:
        components, _, dimension = extractor.model.loading.shape
        kind, width = ("u", -(-components // 2)) if arrays[f"{name}_counts"].dtype == np.uint8 else ("f", components)
        counts = arrays.get_validated(f"{name}_counts", kind, (len(cuts), width), not_negative=kind == "f")
    return StoredPart(
        recordings,
        arrays.get_validated(f"{name}_speakers", "U", recordings.shape),
        arrays.get_validated(f"{name}_genders", "U", recordings.shape) if f"{name}_genders" in arrays else None,
        copies,
        cuts,
        arrays.get_validated(f"{name}_voiced_frames", "i", (len(cuts),)),
        arrays.get_validated(f"{name}_means", "f", (len(cuts), dimension)),
        counts,
    )
