"""Validation of what a calibration may use besides scores: durations and quality measures."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats, as_floats
from explorer.errors import InputError

#: Seconds of the enrolment and test sides: one for each row and column of a matrix, or for each listed trial.
Durations = tuple[ArrayLike, ArrayLike]
#: Quality measures by name, each with the shape of the scores or one that broadcasts to it.
Quality = Mapping[str, ArrayLike]


def validate_durations(durations: Durations, shape: tuple[int, ...]) -> list[Floats]:
    """The seconds of both sides, shaped to broadcast against scores of ``shape``."""
    enrol, test = (as_floats("durations", side) for side in durations)
    if len(shape) > 2 or (enrol.shape, test.shape) != (shape[:1], shape[-1:]):
        raise InputError(
            "durations must have a value for each row and each column of a matrix, or for both sides of each listed "
            f"trial; got shapes {enrol.shape} and {test.shape} for scores of shape {shape}."
        )
    for name, side in (("enrolment", enrol), ("test", test)):
        if len(invalid := np.flatnonzero(~(np.isfinite(side) & (side > 0)))):
            raise InputError(
                f"The {name} duration at index {invalid[0]} must be finite and above 0; got {side.flat[invalid[0]]}."
            )
    return [enrol[:, None] if len(shape) == 2 else enrol, test]


def normalise_durations(sides: list[Floats], duration_range: Floats) -> list[Floats]:
    """Each side's log durations, mapped linearly from its row of ``duration_range`` to [−1, 1] and clipped."""
    return [
        np.interp(np.log(side), np.log(ends), [-1, 1]) if ends[1] > ends[0] else np.zeros_like(side)
        for side, ends in zip(sides, duration_range, strict=True)
    ]


def validate_quality(quality: Quality | None, names: Sequence[str], shape: tuple[int, ...]) -> list[Floats]:
    """The measures of ``quality`` in the order of ``names``, which must be its keys, broadcast to ``shape``."""
    quality = {} if quality is None else quality
    if set(quality) != set(names):
        raise InputError(
            f"The calibration was fitted with the quality measures {list(names)} and needs the same ones; "
            f"got {list(quality)}."
        )
    measures = []
    for name in names:
        values = as_floats(f"The quality measure {name!r}", quality[name])
        if not np.isfinite(values).all():
            raise InputError(f"The quality measure {name!r} must be finite; got {values[~np.isfinite(values)][0]}.")
        try:
            measures.append(np.broadcast_to(values, shape))
        except ValueError as error:
            raise InputError(
                f"The quality measure {name!r} must broadcast to the scores' shape {shape}; got shape {values.shape}."
            ) from error
    return measures
