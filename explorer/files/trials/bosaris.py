"""Keys, indexes and scores in the HDF5 formats of BOSARIS and SIDEKIT: matrices over models and tests."""

from collections.abc import Iterator

import numpy as np

from explorer.compute.threads import split_into_blocks
from explorer.errors import InputError
from explorer.files.binary.hdf5 import read_hdf5
from explorer.files.binary.npz import decode_labels
from explorer.files.ids import Ids
from explorer.files.source import Source
from explorer.files.trials.trial_list import TrialList

_BLOCK_CELLS = 1 << 20


def stream_bosaris(source: Source, has_scores: bool) -> Iterator[TrialList]:
    """Yield the trials of a score file (if ``has_scores``), key or index in blocks.

    A key has a ``trial_mask`` of +1 for a target, −1 for a non-target and 0 for no trial, or else a ``target_mask``
    and a ``nontarget_mask``.
    """
    arrays = read_hdf5(source)
    keys = ("modelset", "segset") if "modelset" in arrays else ("ID/row_ids", "ID/column_ids")
    models, tests = (Ids.from_names(decode_labels(f"{key!r} in {arrays.name}", arrays[key])) for key in keys)
    shape = len(models), len(tests)

    def get_matrix(key: str) -> np.ndarray:
        # MATLAB stores the transpose.
        values = arrays[key] if arrays[key].shape == shape else arrays[key].T
        if values.shape != shape or values.dtype.kind not in "biuf":
            raise InputError(
                f"{key!r} in {arrays.name} must be a numeric matrix of {shape[0]:,} models by {shape[1]:,} tests; "
                f"got shape {arrays[key].shape}."
            )
        return values

    if not has_scores and "target_mask" in arrays:
        targets, nontargets = (get_matrix(key) != 0 for key in ("target_mask", "nontarget_mask"))
        if (targets & nontargets).any():
            raise InputError(f"{arrays.name} marks a trial in both target_mask and nontarget_mask.")
        mask, has_labels = targets.astype(np.int8) - nontargets, True
    else:
        mask = get_matrix("score_mask" if has_scores else "trial_mask")
        has_labels = not has_scores and bool((mask < 0).any())
    if not mask.any():
        raise InputError(f"{arrays.name} holds no trials.")
    for block in split_into_blocks(len(models), _BLOCK_CELLS // len(tests)):
        rows, columns = np.nonzero(mask[block])
        if len(rows):
            scores = get_matrix("scores")[block][rows, columns].astype(np.float64) if has_scores else None
            labels = mask[block][rows, columns] > 0 if has_labels else None
            yield TrialList(
                models[block][rows].drop_unused_names(),
                tests[columns].drop_unused_names(),
                scores,
                labels,
                arrays.name,
                has_labels=has_labels,
            )
