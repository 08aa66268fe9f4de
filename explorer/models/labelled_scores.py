"""Scores with their target labels, checked once for calibration and evaluation alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Booleans, Floats, as_floats
from explorer.errors import InputError


@dataclass(frozen=True, eq=False)
class LabelledScores:
    """Scores of any shape, and two masks of that shape. A trial in neither mask is excluded."""

    scores: Floats
    targets: Booleans
    nontargets: Booleans

    @classmethod
    def from_arrays(cls, scores: ArrayLike, is_target: ArrayLike, valid: ArrayLike | None = None) -> Self:
        """Check the shapes and labels, and that both classes occur. The scores are not copied."""
        if not (type(scores) is np.ndarray and scores.dtype == np.float32):
            scores = as_floats("scores", scores)
        targets = _as_mask("is_target", is_target, scores.shape)
        nontargets = ~targets
        if valid is not None:
            kept = _as_mask("valid", valid, scores.shape)
            targets = targets & kept
            nontargets &= kept
        for name, mask in (("target (same-speaker)", targets), ("non-target (different-speaker)", nontargets)):
            if not mask.any():
                raise InputError(f"There are no {name} trials, and both classes are required: check the labels.")
        return cls(scores, targets, nontargets)

    def check_finite(self) -> None:
        """Raise an InputError that names the first valid trial whose score is NaN or infinite."""
        finite = np.isfinite(self.scores)
        if not finite.all() and len(invalid := np.argwhere(~finite & (self.targets | self.nontargets))):
            raise InputError(
                f"The score at index {', '.join(map(str, invalid[0]))} is {self.scores[tuple(invalid[0])]} "
                f"({len(invalid):,} in all are not finite). Scores must be finite: fix or exclude those trials."
            )


def _as_mask(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Booleans:
    mask = np.asarray(values)
    if mask.shape != shape:
        raise InputError(f"{name} must have the shape of the scores, {shape}; got {mask.shape}.")
    if mask.dtype == object:  # pandas' NA cannot be compared, only looked up
        invalid = [value for value in set(mask.flat) if value not in {0, 1}]
    else:
        invalid = [] if mask.dtype == bool else mask[(mask != 0) & (mask != 1)][:1].tolist()
    if invalid:
        raise InputError(f"{name} must hold True and False, or 1 and 0; got {str(invalid[0])!r}.")
    return mask.astype(bool, copy=False)
