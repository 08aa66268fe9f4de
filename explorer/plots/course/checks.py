"""Numerical checks of a notebook's claims, and feedback on a reader's answers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def check(claim: str, ours: ArrayLike, reference: ArrayLike, tolerance: float = 1e-9) -> None:
    """Check that two results agree, and print their difference.

    Args:
        claim: what agreement shows.
        ours, reference: the results, which must broadcast against each other.
        tolerance: the largest allowed error: absolute, or relative where ``reference`` lies beyond ±1.

    Raises:
        AssertionError: the error exceeds ``tolerance`` or is NaN, which stops the notebook.
    """
    error = _compute_error(ours, reference)
    _report(error <= tolerance, f"{claim}: error {error:.1e}, allowed {tolerance:.0e}")


def check_increasing(claim: str, *values: float) -> None:
    """Check a claim about an order, and print the values.

    Args:
        claim: what the order shows.
        values: two or more numbers, each of which must be less than the next.

    Raises:
        AssertionError: they are not, which stops the notebook.
    """
    is_increasing = len(values) > 1 and bool((np.diff(values) > 0).all())
    _report(is_increasing, f"{claim}: {' < '.join(f'{value:.4g}' for value in values)}")


def self_check(
    answer: Any, expected: ArrayLike, tolerance: float = 1e-6, transform: Callable[[Any], ArrayLike] | None = None
) -> None:
    """Print whether a reader's answer is right. A wrong answer does not stop the notebook.

    Args:
        answer: the answer, or ``...`` if there is none yet.
        expected: the right value.
        tolerance: as in `check`.
        transform: applied to the answer first, so that a cell can test a property of it without stating it.
    """
    if answer is ...:
        print("Not answered yet: replace the ... above, run that cell, then this one.")
        return
    try:
        value = answer if transform is None else transform(answer)
        error = _compute_error(value, expected) if np.shape(value) == np.shape(expected) else None
    except (ValueError, TypeError, AttributeError) as exception:
        print(f"Not yet: your answer has the wrong type or shape ({exception}).")
        return
    if error is None:
        print(f"Not yet: your answer gives shape {np.shape(value)}, and the right one {np.shape(expected)}.")
    else:
        print(f"Correct (error {error:.1e})." if error <= tolerance else f"Not yet: the error is {error:.2g}.")


def _report(has_passed: bool, message: str) -> None:
    if not has_passed:
        raise AssertionError(f"✗ {message}")
    print(f"✓ {message}")


def _compute_error(actual: ArrayLike, expected: ArrayLike) -> float:
    reference = np.asarray(expected, float)
    return float(np.max(np.abs(np.asarray(actual, float) - reference) / np.maximum(1.0, np.abs(reference))))
