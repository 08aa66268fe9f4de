"""Scoring a short trial list without Numba, for a process that would spend longer loading it than scoring."""

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.threads import serial_blas
from explorer.models.backend import Backend, Prepared
from explorer.models.inner_product import InnerProductBackend
from explorer.models.pipeline import get_innermost_backend
from explorer.models.plda import CountedBackend

_MAX_SHORT_LIST_LENGTH = 1_000_000
_BAND_ROWS = 32
_BAND_TRIALS = 8192


def should_use_matmul(backend: Backend, trials: int) -> bool:
    """Whether `combine_by_matmul` takes less time than loading the list kernel."""
    return trials <= _MAX_SHORT_LIST_LENGTH and isinstance(
        get_innermost_backend(backend), CountedBackend | InnerProductBackend
    )


def combine_by_matmul(backend: Backend, enrol: Prepared, test: Prepared, rows: Integers, columns: Integers) -> Floats:
    """`Backend.combine_trials` through small matrices: a few enrolments against the tests of their trials."""
    scores = np.empty(len(rows), enrol.parts[0].dtype)
    order = np.argsort(rows, kind="stable")
    starts = np.union1d(
        rows[order].searchsorted(np.arange(0, len(enrol), _BAND_ROWS)), np.arange(0, len(rows), _BAND_TRIALS)
    )
    with serial_blas:
        for band in np.split(order, starts[starts < len(rows)][1:]):
            first, last = rows[band[[0, -1]]]
            tests, indices = np.unique(columns[band], return_inverse=True)
            scores[band] = backend.combine(enrol[first : last + 1], test[tests])[rows[band] - first, indices]
    return scores
