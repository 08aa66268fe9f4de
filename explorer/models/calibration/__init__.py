"""Scores → natural-log likelihood ratios, for one system (`Calibration`) or several together (`Fusion`).

The ratio is Σ_k a_k s_k + b + Σ_j c_j q_j, for scores s_k and quality measures q_j. With durations, each of a_k and b
is bilinear in the log durations of the two sides. Durations and quality measures are clipped to the range of the fit.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Booleans, Floats, as_floats
from explorer.errors import InputError, InputWarning
from explorer.models.calibration.distribution import (
    MIN_SCORE_COUNT,
    QUANTILE_LEVELS,
    check_distributions,
    compute_inlier_range,
    compute_quantiles,
)
from explorer.models.calibration.logistic import fit_log_likelihood_ratio
from explorer.models.calibration.side_information import (
    Durations,
    Quality,
    normalise_durations,
    validate_durations,
    validate_quality,
)
from explorer.models.labelled_scores import LabelledScores

# The terms u, v, u·v and 1 at the four corners of the duration range, where a bilinear function has its extremes.
_CORNER_TERMS = np.array([[u, v, u * v, 1] for u in (-1, 1) for v in (-1, 1)])


@dataclass(frozen=True, eq=False)
class _LinearRatio:
    """The parameters and the fit that calibration and fusion share.

    Attributes:
        coefficients: (systems + 1, terms); the last row is the offset. With durations the terms are u, v, u·v and 1,
            for the enrolment and test log durations mapped to [−1, 1]; without, there is only the 1.
        duration_range: (2, 2), the minimum and maximum seconds of each side in the fit; None without durations.
        score_quantiles: (systems, 2, 99), the percentiles of the target and the non-target scores of the fit; None
            if they are unknown or it had fewer than 30 trials, and then no scores are rejected.
        quality_names: the quality measures that `apply` needs.
        quality_weights: (measures,), their weights; None without quality measures.
        quality_range: (measures, 2), their minimum and maximum in the fit; None without quality measures.
    """

    coefficients: Floats
    duration_range: Floats | None = None
    score_quantiles: Floats | None = None
    quality_names: tuple[str, ...] = ()
    quality_weights: Floats | None = None
    quality_range: Floats | None = None

    def __post_init__(self) -> None:
        measure_count = len(self.quality_names)
        expected_shapes: dict[str, list[tuple[int, ...]]] = {
            "score_quantiles": [(), (len(self.coefficients) - 1, 2, len(QUANTILE_LEVELS))],
            "quality_weights": [(measure_count,) if measure_count else ()],
            "quality_range": [(measure_count, 2) if measure_count else ()],
        }
        for name, shapes in expected_shapes.items():
            if (shape := np.shape(getattr(self, name))) not in shapes:
                raise InputError(f"{name} must have the shape {shapes[-1]}; got {shape}.")

    @property
    def needs_durations(self) -> bool:
        """Whether it was fitted with durations, which `apply` then needs."""
        return self.duration_range is not None

    @property
    def offset(self) -> float:
        """The offset b; with durations, its value in the middle of their range."""
        return float(self.coefficients[-1, -1])

    def check_scores(self, systems: Sequence[ArrayLike], names: Sequence[str] | None = None) -> None:
        """Reject scores that plainly do not come from the distribution of the fit.

        Args:
            systems: the uncalibrated scores of each system, or a random sample of them; one array for a calibration.
            names: the name of each system in error messages.

        Raises:
            InputError: if the number or order of the systems, or the location or scale of one, is not that of the fit.
        """
        self._check_system_count(systems)
        if self.score_quantiles is not None:
            names = names or [f"system {index + 1}" for index in range(len(systems))]
            check_distributions(_as_score_arrays(systems), self.score_quantiles, names)

    def _check_system_count(self, systems: Sequence[ArrayLike]) -> None:
        if len(systems) != (expected := len(self.coefficients) - 1):
            name = "fusion" if expected > 1 else "calibration"
            raise InputError(f"This {name} was fitted on {expected} system{'s' * (expected > 1)}, not {len(systems)}.")

    @classmethod
    def _fit(
        cls,
        systems: list[Floats],
        is_target: ArrayLike,
        valid: ArrayLike | None,
        prior: float,
        durations: Durations | None,
        quality: Quality | None,
    ) -> Self:
        if not 0 < prior < 1:
            raise InputError(f"prior must lie between 0 and 1, both excluded; got {prior}.")
        for scores in systems:
            trials = LabelledScores.from_arrays(scores, is_target, valid)
            trials.check_finite()
        shape, system_count = trials.scores.shape, len(systems)
        duration_range, terms = None, []
        if durations is not None:
            sides = validate_durations(durations, shape)
            duration_range = np.array([(side.min(), side.max()) for side in sides])
            u, v = normalise_durations(sides, duration_range)
            terms = [np.broadcast_to(term, shape) for term in (u, v, u * v)]
        quality_names = () if quality is None else tuple(quality)
        variables = [*systems, *validate_quality(quality, quality_names, shape)]

        # Selecting trials by their values, whatever their labels, does not bias a logistic regression.
        is_inlier = np.ones(shape, bool)
        for values in variables:
            low, high = compute_inlier_range(values[trials.targets], values[trials.nontargets])
            is_inlier &= (low <= values) & (values <= high)
        class_masks = [trials.targets & is_inlier, trials.nontargets & is_inlier]
        class_counts = int(np.count_nonzero(trials.targets)), int(np.count_nonzero(trials.nontargets))
        class_values = [np.array([values[mask] for values in variables]) for mask in class_masks]
        if not all(values.size for values in class_values):
            raise InputError("Every trial of one class is an outlier in some input, so no calibration can be fitted.")
        minima = np.minimum(*(values.min(axis=1) for values in class_values))
        maxima = np.maximum(*(values.max(axis=1) for values in class_values))
        centres = np.mean([values.mean(axis=1) for values in class_values], axis=0).clip(minima, maxima)
        scales = np.where(maxima > minima, (maxima - minima) / 8, 1)

        def fit_weights(slopes_use_durations: bool) -> tuple[Floats, Floats]:
            """The coefficients and the quality weights, in the units of the inputs."""
            is_free = np.ones((system_count + 1, len(terms) + 1), bool)
            is_free[:-1, :-1] = slopes_use_durations
            class_features = []
            for values, mask in zip(class_values, class_masks, strict=True):
                standardised, ones = (values - centres[:, None]) / scales[:, None], np.ones(values.shape[1])
                factors, basis = [*standardised[:system_count], ones], [*(term[mask] for term in terms), ones]
                products = (factors[row] * basis[column] for row, column in np.argwhere(is_free))
                class_features.append(np.array([*standardised[system_count:], *products]))
            weights = fit_log_likelihood_ratio(class_features, class_counts, prior)
            coefficients = np.zeros(is_free.shape)
            coefficients[is_free] = weights[len(quality_names) :]
            coefficients[:-1] /= scales[:system_count, None]
            quality_weights = weights[: len(quality_names)] / scales[system_count:]
            coefficients[-1] -= centres[:system_count] @ coefficients[:-1]
            coefficients[-1, -1] -= centres[system_count:] @ quality_weights
            return coefficients, quality_weights

        coefficients, quality_weights = fit_weights(slopes_use_durations=True)
        if system_count == 1 and terms and (_CORNER_TERMS @ coefficients[0]).min() <= 0:
            coefficients, quality_weights = fit_weights(slopes_use_durations=False)
        if system_count == 1 and coefficients[0, -1] <= 0:
            raise InputError(
                f"Targets must score higher than non-targets, but the fitted slope is {coefficients[0, -1]:.3g}: the "
                "calibration would reverse or erase the scores. Negate distances, and check the labels."
            )
        quantiles = np.array(
            [[compute_quantiles(values[row]) for values in class_values] for row in range(system_count)]
        )
        fitted = cls(
            coefficients,
            duration_range,
            quantiles if sum(class_counts) >= MIN_SCORE_COUNT else None,
            quality_names,
            *((quality_weights, np.column_stack([minima, maxima])[system_count:]) if quality_names else ()),
        )
        if not is_inlier.all():
            _warn_about_outliers(fitted._apply(systems, durations, quality, allow_mismatch=True), trials, ~is_inlier)
        return fitted

    def _apply(
        self, systems: list[Floats], durations: Durations | None, quality: Quality | None, allow_mismatch: bool
    ) -> Floats:
        (self._check_system_count if allow_mismatch else self.check_scores)(systems)
        measures = validate_quality(quality, self.quality_names, systems[0].shape)
        factors = self._iterate_factors(systems[0].shape, durations)
        ratios = systems[0] * next(factors)
        for scores in systems[1:]:
            ratios += scores * next(factors)
        ratios += next(factors)
        if self.quality_weights is not None and self.quality_range is not None:
            for values, weight, ends in zip(measures, self.quality_weights, self.quality_range, strict=True):
                ratios += weight * values.clip(*ends)
        return ratios

    def _iterate_factors(self, shape: tuple[int, ...], durations: Durations | None) -> Iterator[Floats | float]:
        """Each a_k, then b, for scores of ``shape``."""
        if self.duration_range is None:
            return iter(self.coefficients[:, 0].tolist())
        if durations is None:
            raise InputError("This calibration was fitted with durations, so it needs those of both sides; got None.")
        u, v = normalise_durations(validate_durations(durations, shape), self.duration_range)
        return ((c * u + b) * v + (a * u + d) for a, b, c, d in self.coefficients)


@dataclass(frozen=True, eq=False)
class Calibration(_LinearRatio):
    """Logistic calibration of one system's scores. Build it with `fit`, which sets every attribute."""

    @classmethod
    def fit(
        cls,
        scores: ArrayLike,
        is_target: ArrayLike,
        valid: ArrayLike | None = None,
        *,
        prior: float = 0.5,
        durations: Durations | None = None,
        quality: Quality | None = None,
    ) -> Self:
        """Minimise the unpenalised cross-entropy on trials of speakers that the system was not trained on.

        Outliers, over 12 median absolute deviations beyond both class medians, do not influence the fit.

        Args:
            scores, is_target, valid: as for `evaluate`; a matrix or a list of trials.
            prior: the weight of the targets, which selects the operating region. 0.5 minimises Cllr.
            durations: (enrolment, test) seconds, for the rows and columns of a matrix or for each listed trial.
            quality: quality measures by name, each an array that broadcasts to the shape of ``scores``.

        Returns:
            A calibration whose slope is positive at every duration.

        Raises:
            InputError: if an argument is invalid, or targets do not score higher than non-targets.
        """
        return cls._fit(_as_score_arrays([scores]), is_target, valid, prior, durations, quality)

    @property
    def slope(self) -> float:
        """The factor on the scores; with durations, its value in the middle of their range."""
        return float(self.coefficients[0, -1])

    def apply(
        self,
        scores: ArrayLike,
        durations: Durations | None = None,
        *,
        quality: Quality | None = None,
        allow_mismatch: bool = False,
    ) -> Floats:
        """Calibrate scores.

        Args:
            scores: uncalibrated scores of the system of the fit.
            durations, quality: as for `fit`; required if the fit had them.
            allow_mismatch: skip `check_scores`.

        Returns:
            The natural-log likelihood ratios, in the shape of ``scores``.

        Raises:
            InputError: if side information is missing, or `check_scores` rejects the scores.
        """
        return self._apply(_as_score_arrays([scores]), durations, quality, allow_mismatch)

    def apply_in_place(self, scores: Floats, durations: Durations | None = None) -> None:
        """`apply` for a block of ``scores``, which it overwrites, and their ``durations``; nothing is checked."""
        validate_quality(None, self.quality_names, scores.shape)
        slope, offset = self._iterate_factors(scores.shape, durations)
        scores *= slope
        scores += offset


@dataclass(frozen=True, eq=False)
class Fusion(_LinearRatio):
    """Logistic fusion of several systems' scores for the same trials; the result is calibrated. Build it with `fit`."""

    @classmethod
    def fit(
        cls,
        systems: Sequence[ArrayLike],
        is_target: ArrayLike,
        valid: ArrayLike | None = None,
        *,
        prior: float = 0.5,
        durations: Durations | None = None,
        quality: Quality | None = None,
    ) -> Self:
        """Fit as `Calibration.fit` does. Among several systems a weight may be negative.

        Args:
            systems: an array of scores for each system, all of one shape.
            is_target, valid, prior, durations, quality: as for `Calibration.fit`.

        Returns:
            The fitted fusion.
        """
        return cls._fit(_as_score_arrays(systems), is_target, valid, prior, durations, quality)

    @property
    def weights(self) -> Floats:
        """(systems,): the factor on each system's scores; with durations, in the middle of their range."""
        return self.coefficients[:-1, -1]

    def apply(
        self,
        systems: Sequence[ArrayLike],
        durations: Durations | None = None,
        *,
        quality: Quality | None = None,
        allow_mismatch: bool = False,
    ) -> Floats:
        """Fuse scores.

        Args:
            systems: an array of scores for each system, in the order of the fit.
            durations, quality, allow_mismatch: as for `Calibration.apply`.

        Returns:
            The fused natural-log likelihood ratios, in the shape of each system's scores.
        """
        return self._apply(_as_score_arrays(systems), durations, quality, allow_mismatch)


def _as_score_arrays(systems: Sequence[ArrayLike]) -> list[Floats]:
    arrays = [as_floats("scores", scores) for scores in systems]
    if len({scores.shape for scores in arrays}) != 1:
        shapes = ", ".join(str(scores.shape) for scores in arrays) or "none"
        raise InputError(f"Every system must score the same trials; got the shapes {shapes}.")
    return arrays


def _warn_about_outliers(ratios: Floats, trials: LabelledScores, is_outlier: Booleans) -> None:
    """Warn about the outliers that the calibration misclassifies with odds of more than the trial count to 1."""
    is_confident = np.abs(ratios) > np.log(ratios.size)
    indices = np.argwhere(is_outlier & is_confident & np.where(ratios > 0, trials.nontargets, trials.targets))
    if len(indices):
        warnings.warn(
            f"The fit ignores {len(indices):,} misclassified outlier{'s' * (len(indices) > 1)}. The first is the trial "
            f"at index {', '.join(map(str, indices[0]))}, whose calibrated score is {ratios[tuple(indices[0])]:.4g}.",
            InputWarning,
            stacklevel=4,
        )
