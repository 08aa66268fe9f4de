"""WeSpeaker's two-covariance PLDA: Kaldi's parameters in an HDF5 file."""

import numpy as np

from explorer.arrays import as_finite
from explorer.errors import InputError
from explorer.files.binary.hdf5 import read_hdf5
from explorer.files.limits import check_dimension
from explorer.files.source import Source, prefix_errors_with_filename
from explorer.models.kaldi_plda import KaldiPLDA


def read_wespeaker_plda(source: Source) -> KaldiPLDA:
    """Return the model in ``source``, set to score as WeSpeaker does by default: a set counts as one utterance."""
    arrays = read_hdf5(source, scalars=True)
    mean, transform, psi, offset = (arrays[key] for key in ("mu", "transform", "psi", "offset"))
    check_dimension(arrays.name, mean.size)
    # Releases that do not store this flag always normalise.
    normalises = bool(np.any(arrays.get("normalize_length", True)))
    with prefix_errors_with_filename(source):
        model = KaldiPLDA(mean, transform, psi, "simple" if normalises else "none", False, normalises)
        expected = -model.transform @ model.mean
        if offset.shape != expected.shape or not np.allclose(as_finite("offset", offset, 1), expected, atol=1e-4):
            raise InputError("offset must equal -transform @ mu, as in the files that WeSpeaker writes.")
    return model
