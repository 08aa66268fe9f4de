"""The calibration among a back end's wrappers: finding it, removing it, and checking that it fits new scores."""

import numpy as np

from explorer.arrays import Integers
from explorer.models.backend import Backend, Prepared
from explorer.models.calibrated import Calibrated
from explorer.models.kernels.short_lists import combine_by_matmul, should_use_matmul
from explorer.models.pipeline import Pipeline, iterate_layers, map_layers

#: The number of trials that `check_calibration` needs at most.
SAMPLE_SIZE = 2000


def find_calibration_layer(backend: Backend) -> Calibrated | None:
    """Return the layer that makes the scores of ``backend`` log-likelihood ratios, or None if they are not."""
    last = next(layer for layer in iterate_layers(backend) if not isinstance(layer, Pipeline))
    return last if isinstance(last, Calibrated) else None


def remove_calibration(backend: Backend) -> Backend:
    """Return ``backend`` without any calibration."""
    return map_layers(backend, lambda layer: layer.backend if isinstance(layer, Calibrated) else layer)


def check_calibration(backend: Backend, enrol: Prepared, test: Prepared, rows: Integers, columns: Integers) -> None:
    """Raise `InputError` if ``backend`` is calibrated, but was so on scores plainly unlike these trials'.

    Args:
        backend: any back end.
        enrol, test: sides that it prepared.
        rows, columns: a random sample of the trials, as indices into the sides.
    """
    layer = find_calibration_layer(backend)
    if layer is None or layer.calibration.score_quantiles is None or not len(rows):
        return
    inner = layer.backend
    models, tests = (
        Prepared(layer.get_inner_parts(side.parts), side.role, inner.fingerprint) for side in (enrol, test)
    )
    if should_use_matmul(inner, len(rows)):
        scores = combine_by_matmul(inner, models, tests, rows, columns)
    else:
        scores = inner.combine_trials(models, tests, rows, columns)
    layer.calibration.check_scores([scores.astype(np.float64)], ["this model on these embeddings"])
