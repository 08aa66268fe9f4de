"""This package's ``.npz`` of embeddings, which stores every label and the uncertainty in its most compact form.

Version 2 added ``source_speakers`` and ``extractor``.
"""

import os
from typing import Any

import numpy as np

from explorer.arrays import as_finite
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files.binary.npz import Arrays, write_arrays
from explorer.uncertainty import PrecisionModel, Precisions, Uncertainty, ZeroOrderStatistics

FORMAT = "plda-explorer embeddings"
VERSION = 2

_LABELS = ("ids", "speakers", "durations", "recordings", "genders", "source_speakers")


def save_embeddings(path: str | os.PathLike[str], embeddings: Embeddings) -> None:
    """Write ``embeddings`` to ``path`` atomically."""
    arrays = {name: getattr(embeddings, name) for name in ("means", *_LABELS, "extractor")}
    if (uncertainty := embeddings.uncertainty) is not None:
        source = uncertainty.precisions
        if isinstance(source, ZeroOrderStatistics):
            arrays |= {"zero_order": source.values, "loading": source.model.loading, "rotation": source.model.rotation}
        else:
            arrays["precisions"] = embeddings.precisions
        arrays |= {"uncertainty_scale": uncertainty.scale, "uncertainty_projection": uncertainty.projection}
    write_arrays(path, FORMAT, VERSION, {name: array for name, array in arrays.items() if array is not None})


def load_embeddings(arrays: Arrays) -> Embeddings:
    """Return the validated embeddings of ``arrays``, on which `Arrays.check_format` has been called."""
    labels: dict[str, Any] = {name: arrays[name] for name in _LABELS if name in arrays}
    if invalid := [name for name, values in labels.items() if name != "durations" and values.dtype.kind != "U"]:
        raise InputError(f"Its {invalid[0]} are not text.")
    extractor = str(arrays.get_validated("extractor", "U", ())) if "extractor" in arrays else None
    embeddings = Embeddings(arrays["means"], extractor=extractor, **labels)
    if "zero_order" not in arrays and "precisions" not in arrays:
        return embeddings
    precisions = (
        _load_zero_order(arrays, embeddings) if "zero_order" in arrays else _load_precisions(arrays, embeddings)
    )
    scale = as_finite("uncertainty_scale", arrays["uncertainty_scale"], 1)
    projection = None
    if "uncertainty_projection" in arrays:
        projection = as_finite("uncertainty_projection", arrays["uncertainty_projection"], 2)
    shape = (precisions.dimension,) * 2 if projection is None else projection.shape
    if scale.shape != (len(embeddings),) or shape != (embeddings.dimension, precisions.dimension) or scale.min() < 0:
        raise InputError(
            f"The uncertainty must have {len(embeddings):,} non-negative scales and dimension {embeddings.dimension}; "
            f"got {len(scale):,} scales and a projection of shape {shape}."
        )
    if arrays.version == 1 and isinstance(precisions, ZeroOrderStatistics):
        extractor = precisions.model.get_identifier(1)
    return embeddings.replace(extractor=extractor, uncertainty=Uncertainty(precisions, scale, projection))


def _load_precisions(arrays: Arrays, embeddings: Embeddings) -> Precisions:
    # Before a projection their dimension is not the vectors', so they are validated with placeholder vectors.
    values = arrays["precisions"]
    validated = Embeddings(np.zeros(values.shape[:2]), ids=embeddings.ids, precisions=values).uncertainty
    assert validated is not None
    return validated.precisions


def _load_zero_order(arrays: Arrays, embeddings: Embeddings) -> Precisions:
    counts, loading, rotation = arrays["zero_order"], arrays["loading"], arrays["rotation"]
    if (
        any(array.dtype.kind != "f" or not array.size for array in (counts, loading, rotation))
        or loading.ndim != 3
        or counts.shape != (len(embeddings), len(loading))
        or rotation.shape != (loading.shape[2],) * 2
        or not (np.isfinite(loading).all() and np.isfinite(rotation).all())
    ):
        raise InputError(
            "zero_order, loading and rotation must be finite floats of shapes (N, C), (C, F, M) and (M, M); "
            f"got {counts.shape}, {loading.shape} and {rotation.shape}."
        )
    embeddings.require((np.isfinite(counts) & (counts >= 0)).all(axis=1), "has a frame count that is negative or NaN")
    return ZeroOrderStatistics(counts, PrecisionModel(loading, rotation))
