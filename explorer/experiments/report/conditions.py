"""Condition labels of trials, and the subsets of trials that they define."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats, Integers
from explorer.errors import InputError, format_parameter
from explorer.files.ids import Ids

MAX_CONDITION_VALUES = 100
DURATION_BAND_EDGES = (2, 5, 10, 20, 40)


def split_by_condition(conditions: Mapping[str, Ids | ArrayLike], trial_count: int) -> dict[str, Integers]:
    """Find the trials of each value of each condition column.

    Args:
        conditions: column name → one label per trial. `Ids` keep the order of their names; other labels are sorted.
        trial_count: the number of trials.

    Returns:
        ``column=value`` → the indices of its trials.

    Raises:
        InputError: if a column has another length, or more than 100 distinct values.
    """
    subsets: dict[str, Integers] = {}
    for column, labels in conditions.items():
        if not isinstance(labels, Ids):
            labels = sort_labels(Ids.from_names(np.ravel(labels).tolist()))
        if len(labels) != trial_count:
            raise InputError(f"The condition {column!r} must have {trial_count:,} labels; got {len(labels):,}.")
        codes = np.flatnonzero(np.bincount(labels.codes))
        if len(codes) > MAX_CONDITION_VALUES:
            raise InputError(
                f"The condition {column!r} must have at most {MAX_CONDITION_VALUES} distinct values; "
                f"got {len(codes):,}."
            )
        subsets |= {f"{column}={labels.names[code]}": np.flatnonzero(labels.codes == code) for code in codes}
    return subsets


def sort_labels(labels: Ids) -> Ids:
    """Return the same ``labels`` with their names in order: numeric if all are numbers, otherwise alphabetical."""
    try:
        names = sorted(labels.names, key=float)
    except ValueError:
        names = sorted(labels.names)
    return labels.encode_with(Ids.from_names(names))


def combine_side_labels(enrol: Ids, test: Ids) -> Ids:
    """Label each trial with the label that its ``enrol`` and ``test`` sides share, or as ``mixed``."""
    test = test.encode_with(enrol)
    mixed = Ids.from_codes(["mixed"], np.zeros(1, bool)).encode_with(test)
    return sort_labels(Ids(mixed.dictionary, np.where(enrol.codes == test.codes, enrol.codes, mixed.codes)))


def label_duration_bands(enrol: Floats, test: Floats, edges: Sequence[float] = DURATION_BAND_EDGES) -> Ids:
    """Label each trial with the duration band of its shorter side.

    Args:
        enrol, test: the seconds of both sides of each trial.
        edges: the ascending seconds between bands. A band includes its lower edge.

    Returns:
        Labels such as ``2-5s``, and ``40s+`` for the last band.
    """
    if not (len(edges) and all(low < high for low, high in pairwise([0, *edges, np.inf]))):
        raise InputError(f"{format_parameter('duration_bands')} must be ascending seconds above 0; got {list(edges)}.")
    names = [*(f"{low:.12g}-{high:.12g}s" for low, high in pairwise([0, *edges])), f"{edges[-1]:.12g}s+"]
    return Ids.from_codes(names, np.searchsorted(edges, np.minimum(enrol, test), side="right"))
