"""The distribution of the scores of a fit: which of them are outliers, and whether later scores can come from it."""

from collections.abc import Sequence

import numpy as np

from explorer.arrays import Floats
from explorer.errors import InputError, format_parameter

#: The levels of the stored quantiles: the percentiles 1 to 99.
QUANTILE_LEVELS = np.arange(1, 100) / 100
#: Fewer scores than this do not determine a spread or a distribution.
MIN_SCORE_COUNT = 30

_LOWER_QUARTILE, _MEDIAN, _UPPER_QUARTILE = 24, 49, 74
_MAX_SAMPLE_SIZE = 50_000
_MAX_ABSOLUTE_DEVIATIONS = 12  # 8 standard deviations of a Gaussian
# FP-PLDA's target scores on 1 s of speech have 0.4 of the interquartile range that they have on whole recordings.
_MIN_SPREAD_RATIO = 0.25
_TARGET_PROPORTIONS = np.linspace(0, 1, 101)[:, None]


def compute_inlier_range(targets: Floats, nontargets: Floats) -> tuple[float, float]:
    """The interval outside which a value is an outlier to both classes, such as the placeholder of a failed trial.

    It extends past both class medians by 12 median absolute deviations, or by the distance between the medians if
    that is larger. A class whose values are all equal has no deviation; the interval is then that distance alone.
    """
    medians, deviations = [], []
    for values in map(_sample_sorted, (targets, nontargets)):
        medians.append(median := float(values[len(values) // 2]))
        distances = np.sort(np.abs(values[values != median] - median))  # ties would make the deviation 0
        deviations.append(float(distances[(len(distances) - 1) // 2]) if len(distances) else 0.0)
    margin = max(_MAX_ABSOLUTE_DEVIATIONS * max(deviations), abs(medians[0] - medians[1]))
    return min(medians) - margin, max(medians) + margin


def compute_quantiles(scores: Floats) -> Floats:
    """The quantiles of non-empty ``scores`` at `QUANTILE_LEVELS`."""
    return np.quantile(_sample_sorted(scores), QUANTILE_LEVELS)


def check_distributions(systems: Sequence[Floats], fitted_quantiles: Floats, names: Sequence[str]) -> None:
    """Reject unlabelled scores that no mixture of the fitted target and non-target distributions comes close to.

    Args:
        systems: the scores of each system, of any shape. Values that are not finite are ignored.
        fitted_quantiles: (systems, 2, 99), the target and the non-target quantiles of each system in the fit.
        names: the name of each system in error messages.

    Raises:
        InputError: if the systems are in another order than in the fit, or one has another location or scale.
    """
    finite = [scores[np.isfinite(scores)] for scores in systems]
    score_count = min(map(len, finite))
    if not score_count:
        return
    quantiles = [compute_quantiles(scores) for scores in finite]
    override = f"To apply it regardless, set {format_parameter('allow_mismatch')}."
    if score_count >= MIN_SCORE_COUNT and (swap := _find_swap(quantiles, fitted_quantiles, score_count)):
        raise InputError(
            f"The inputs are not in the order of the fit: {names[swap[0]]} is input {swap[0] + 1}, but its scores are "
            f"distributed like those of input {swap[1] + 1} of the fusion. Reorder the inputs. {override}"
        )
    for name, actual, fitted in zip(names, quantiles, fitted_quantiles, strict=True):
        if _is_mismatch(actual, fitted, score_count):
            targets, nontargets = map(_format_quartiles, fitted)
            raise InputError(
                f"The calibration was fitted on another system than {name}: the middle half of these scores spans "
                f"{_format_quartiles(actual)}, against {targets} for the targets of the fit and {nontargets} for its "
                f"non-targets. Fit a calibration on this system's scores. {override}"
            )


def _is_mismatch(actual: Floats, fitted: Floats, score_count: int) -> bool:
    low, high = fitted.min(), fitted.max()
    distance = max(low - actual[_MEDIAN], actual[_MEDIAN] - high)
    if score_count < MIN_SCORE_COUNT:  # a few scores may all lie in one tail
        return distance > 3 * (high - low)
    spread, class_spreads = (each[..., _UPPER_QUARTILE] - each[..., _LOWER_QUARTILE] for each in (actual, fitted))
    return distance > (high - low) / 2 or not _MIN_SPREAD_RATIO * class_spreads.min() <= spread <= high - low


def _find_swap(quantiles: list[Floats], fitted_quantiles: Floats, score_count: int) -> tuple[int, int] | None:
    """An input and its likely position, if some permutation fits every input that it moves clearly better.

    A domain shift can move one system towards another, but does not also move the other towards the first.
    """
    distances = np.array([[_compute_distance(actual, fitted) for fitted in fitted_quantiles] for actual in quantiles])
    fits_better = distances < distances.diagonal()[:, None] - (0.05 + score_count**-0.5)
    reachable = np.linalg.matrix_power(fits_better | np.eye(len(distances), dtype=bool), len(distances))
    on_cycle = fits_better & reachable.T
    if not on_cycle.any():
        return None
    return divmod(int(np.where(on_cycle, distances, np.inf).argmin()), len(distances))


def _compute_distance(actual: Floats, fitted: Floats) -> float:
    """The Kolmogorov–Smirnov distance to the nearest mixture of the fitted target and non-target distributions."""
    targets, nontargets = (np.interp(actual, quantiles, QUANTILE_LEVELS) for quantiles in fitted)
    mixtures = nontargets + _TARGET_PROPORTIONS * (targets - nontargets)
    return float(np.abs(mixtures - QUANTILE_LEVELS).max(axis=1).min())


def _sample_sorted(values: Floats) -> Floats:
    if len(values) > _MAX_SAMPLE_SIZE:  # not a stride, which could select one column of a score matrix
        values = values[np.random.default_rng(0).integers(len(values), size=_MAX_SAMPLE_SIZE)]
    return np.sort(values)


def _format_quartiles(quantiles: Floats) -> str:
    return f"{quantiles[_LOWER_QUARTILE]:.4g} to {quantiles[_UPPER_QUARTILE]:.4g}"
