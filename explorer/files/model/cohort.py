"""A cohort in a model file. It is stored as embeddings, since prepared sides depend on the machine and the release."""

import numpy as np

from explorer.arrays import encode_labels
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files.binary.npz import Arrays
from explorer.uncertainty import PrecisionModel, Uncertainty, ZeroOrderStatistics


def flatten_cohort(cohort: Embeddings, name: str, with_uncertainty: bool) -> dict[str, np.ndarray]:
    """Return the arrays of ``cohort``, under keys that start with ``name``. Ids and speaker names are omitted."""
    arrays = {
        "means": cohort.means,
        "speakers": None if cohort.speakers is None else encode_labels(cohort.speakers),
        "durations": cohort.durations,
        "extractor": cohort.extractor,
    }
    if with_uncertainty and (uncertainty := cohort.uncertainty) is not None:
        arrays |= {"scale": uncertainty.scale, "projection": uncertainty.projection}
        if isinstance(precisions := uncertainty.precisions, ZeroOrderStatistics):
            model = precisions.model
            arrays |= {"counts": precisions.values, "loading": model.loading, "rotation": model.rotation}
        else:
            arrays["precisions"] = cohort.precisions
    return {f"{name}.{key}": np.asarray(value) for key, value in arrays.items() if value is not None}


def restore_cohort(arrays: Arrays, name: str) -> Embeddings:
    """Validate and rebuild what `flatten_cohort` stored under ``name``."""
    cohort = Embeddings(
        arrays[f"{name}.means"], speakers=arrays.get(f"{name}.speakers"), durations=arrays.get(f"{name}.durations")
    )
    if f"{name}.extractor" in arrays:
        cohort = cohort.replace(extractor=str(arrays.get_validated(f"{name}.extractor", "U", ())))
    if f"{name}.scale" not in arrays:
        return cohort.assume_exact()
    scale, projection, dimension = arrays.get_validated(f"{name}.scale", "f", (len(cohort),)), None, cohort.dimension
    if scale.min() <= 0:
        raise InputError(f"{name}.scale must be above zero; got {scale.min()}.")
    if f"{name}.projection" in arrays:
        projection = arrays.get_validated(f"{name}.projection", "f", (dimension, None))
        dimension = projection.shape[1]
    if f"{name}.counts" in arrays:
        loading = arrays.get_validated(f"{name}.loading", "f", (None, None, dimension))
        model = PrecisionModel(loading, arrays.get_validated(f"{name}.rotation", "f", (dimension, dimension)))
        counts = arrays.get_validated(f"{name}.counts", "f", (len(cohort), len(loading)), True)
        return cohort.replace(uncertainty=Uncertainty(ZeroOrderStatistics(counts, model), scale, projection))
    validated = Embeddings(np.zeros((len(cohort), dimension)), precisions=arrays[f"{name}.precisions"]).uncertainty
    assert validated is not None
    return cohort.replace(uncertainty=Uncertainty(validated.precisions, scale, projection))
