"""Array types and the small conversions that every layer needs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from explorer.errors import InputError

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Texts = NDArray[np.str_]
Rows = slice | Integers | Booleans


def as_floats(name: str, values: ArrayLike) -> Floats:
    """Convert the parameter ``name`` to float64, without a copy if it already is."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex numbers")
        if isinstance(mask := getattr(values, "mask", None), np.ndarray) and mask.any():
            raise TypeError("it has masked values")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers ({error}).") from error


def as_finite(name: str, values: ArrayLike, ndim: int) -> Floats:
    """Convert the parameter ``name`` to a finite float64 array with ``ndim`` axes."""
    array = as_floats(name, values)
    if array.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional; got shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity.")
    return array


def freeze_array_field(model: object, name: str, ndim: int) -> None:
    """Replace a frozen model's field by a validated, read-only copy, so that cached properties stay valid."""
    array = np.array(as_finite(name, getattr(model, name), ndim))
    array.flags.writeable = False
    object.__setattr__(model, name, array)


def as_text(label: object) -> str:
    """Convert an id or label to text. HDF5 files give bytes."""
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)


def as_rows(rows: Rows | Sequence[int] | int) -> Rows:
    """Convert ``rows`` to an index that selects rows and keeps the axes."""
    if isinstance(rows, slice):
        return rows
    index = np.atleast_1d(rows)
    if index.ndim > 1 or (len(index) and index.dtype.kind not in "iub"):
        raise InputError(
            f"rows must be a slice, row indices or a mask; got {index.dtype} of shape {index.shape}. "
            "rows_of(ids) gives the indices of ids."
        )
    return index if len(index) else slice(0)


def encode_labels(labels: Iterable[object]) -> Integers:
    """Encode labels as 0, 1, … in order of first appearance."""
    codes: dict[object, int] = {}
    plain = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return np.array([codes.setdefault(label, len(codes)) for label in plain], dtype=np.intp)
