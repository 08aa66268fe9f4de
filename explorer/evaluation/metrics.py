"""Scores and labels → error rates, costs and thresholds.

A trial is accepted when its score is at least the threshold, so tied scores move together.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from copy import copy
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats
from explorer.compute.threads import split_into_blocks, thread_map
from explorer.errors import InputError
from explorer.evaluation.costs import COSTS, Cost, CostLike
from explorer.evaluation.curves import Curve, Histograms, OperatingPoint, make_rate_grid
from explorer.evaluation.hull import compute_hull_thresholds
from explorer.evaluation.ranking import Ranking
from explorer.models.labelled_scores import LabelledScores

_DET_STEP = 0.035  # normal deviates
_HISTOGRAM_TAIL = 0.0005
_ROUNDING_MARGIN = 1 + 1e-14  # 0.29 × 100 must allow 29 false accepts


def evaluate(scores: ArrayLike, is_target: ArrayLike, valid: ArrayLike | None = None) -> "Evaluation":
    """Measure how well ``scores`` discriminate target from non-target trials.

    Args:
        scores: any shape; higher means "same speaker".
        is_target: booleans of that shape.
        valid: booleans of that shape; trials marked False are excluded, whatever their score.

    Returns:
        The error rates, costs and thresholds.

    Raises:
        InputError: if the shapes differ, a score is not finite, or one class has no trials.
    """
    trials = LabelledScores.from_arrays(scores, is_target, valid)
    targets, nontargets = (Ranking.from_scores(trials.scores, mask) for mask in (trials.targets, trials.nontargets))
    if not np.isfinite([targets.values[[0, -1]], nontargets.values[[0, -1]]]).all():
        trials.check_finite()
    return Evaluation(targets, nontargets)


class Evaluation:
    """The result of `evaluate`. Rates are fractions, and each metric is computed on first access.

    A cost is ``"sre08"``, ``"sre10"``, ``"ivec14"``, ``"voxsrc"``, a target prior, or
    ``(prior, miss, false_accept)``.

    Attributes:
        targets: the number of target trials.
        nontargets: the number of non-target trials.
        target_ranking, nontarget_ranking: the sorted scores of each class.
    """

    def __init__(self, targets: Ranking, nontargets: Ranking) -> None:
        self.target_ranking, self.nontarget_ranking = targets, nontargets
        self.targets, self.nontargets = len(targets), len(nontargets)

    def __repr__(self) -> str:
        return (
            f"Evaluation(EER {self.eer:.2%}, minDCF (sre08) {self.min_dcf():.4f}, Cllr {self.cllr:.4f} bits, "
            f"{self.targets:,} targets, {self.nontargets:,} non-targets)"
        )

    @property
    def eer(self) -> float:
        """The equal error rate, interpolated between the two ROC points on either side of it."""
        return self._crossing.compute_eer()

    @property
    def eer_convex_hull(self) -> float:
        """The equal error rate on the ROC's convex hull; never above `eer`."""
        return self.hull.compute_eer()

    def min_dcf(self, cost: CostLike = "sre08") -> float:
        """The normalised detection cost under ``cost`` at the best threshold; at most 1."""
        return float(Cost.parse(cost).normalised(self.hull.miss_rates, self.hull.false_accept_rates).min())

    def actual_dcf(self, cost: CostLike = "sre08") -> float:
        """The normalised detection cost at the Bayes threshold of ``cost``, for natural-log likelihood ratios."""
        cost = Cost.parse(cost)
        point = self.at_threshold(cost.bayes_threshold)
        return cost.normalised(point.miss_rate, point.false_accept_rate)

    @cached_property
    def cllr(self) -> float:
        """The cost of the scores as natural-log likelihood ratios, in bits; 1 for a system that always says 0."""
        nats = _compute_mean_softplus(self.target_ranking.values, -1) + _compute_mean_softplus(
            self.nontarget_ranking.values, 1
        )
        return nats / math.log(4)

    @property
    def min_cllr(self) -> float:
        """`cllr` after the best monotonic calibration, whose likelihood ratios are the slopes of the hull."""
        fractions = np.abs(np.diff([self.hull.miss_rates, self.hull.false_accept_rates]))
        mixed = fractions[:, (fractions > 0).all(axis=0)]
        return float((mixed * np.log2(mixed.sum(axis=0) / mixed)).sum() / 2)

    def at_threshold(self, threshold: float) -> OperatingPoint:
        """The error rates of accepting every score at or above ``threshold``."""
        return self.curve([threshold])[0]

    def at_equal_error(self) -> OperatingPoint:
        """The operating point whose two error rates are closest to each other."""
        gaps = np.abs(self._crossing.miss_rates - self._crossing.false_accept_rates)
        return self._crossing[int(gaps.argmin())]

    def at_least_cost(self, cost: CostLike = "sre08") -> OperatingPoint:
        """The operating point that gives `min_dcf` under ``cost``."""
        return self.hull[int(Cost.parse(cost).normalised(self.hull.miss_rates, self.hull.false_accept_rates).argmin())]

    def at_false_accept_rate(self, rate: float) -> OperatingPoint:
        """Find the threshold for a required false-accept rate.

        Args:
            rate: the maximum false-accept rate, as a fraction. 0 selects a threshold above every non-target score.

        Returns:
            The operating point with the fewest misses among those whose false-accept rate is at most ``rate``.

        Raises:
            InputError: if ``rate`` is outside [0, 1], or above 0 but under one of the non-target trials.
        """
        if not 0 <= rate <= 1:
            raise InputError(f"A false-accept rate must be a fraction between 0 and 1 (0.01 for 1 %); got {rate}.")
        if not self.can_measure_false_accept_rate(rate):
            raise InputError(
                f"A false-accept rate of {rate:g} cannot be measured on {self.nontargets:,} non-target trials: it "
                f"needs at least {1 / rate:,.0f}, and 30 times as many to be reliable. Request at least "
                f"1/{self.nontargets}, or a rate of 0 for a threshold above every non-target score."
            )
        allowed = int(rate * self.nontargets * _ROUNDING_MARGIN)
        last_rejected = self.nontarget_ranking.get_scores(self.nontargets - allowed - 1)
        return self._compute_centred_curve([np.nextafter(last_rejected, np.inf)])[0]

    def can_measure_false_accept_rate(self, rate: float) -> bool:
        """Whether ``rate`` is 0 or allows at least one false accept among the non-target trials."""
        return rate == 0 or rate * self.nontargets * _ROUNDING_MARGIN >= 1

    def curve(self, thresholds: ArrayLike) -> Curve:
        """The error rates at each of ``thresholds``."""
        values = np.asarray(thresholds, dtype=np.float64)
        if np.isnan(values).any():
            raise InputError("A threshold must be a number; got NaN.")
        false_accepts = self.nontargets - self.nontarget_ranking.count_below(values)
        return Curve(values, self.target_ranking.count_below(values) / self.targets, false_accepts / self.nontargets)

    @cached_property
    def hull(self) -> Curve:
        """The vertices of the ROC's convex hull, from accept-all to reject-all."""
        return self._compute_centred_curve(compute_hull_thresholds(self.target_ranking, self.nontarget_ranking))

    @cached_property
    def det(self) -> Curve:
        """A few hundred exact points of the DET curve, evenly spread on normal-deviate axes.

        The equal-error point and the least-cost points of the named costs are among them.
        """
        rates = make_rate_grid(_DET_STEP)
        misses = self.target_ranking.get_scores((rates * self.targets).astype(np.intp))
        rejections = self.nontarget_ranking.get_scores((rates * self.nontargets).astype(np.intp))
        scores = np.concatenate([misses, rejections])
        # Both sides of a score, where it makes a visible step: in the tails, and at ties.
        sides = self.curve(np.unique(np.concatenate([scores, np.nextafter(scores, np.inf)])))
        cells = rates.searchsorted(sides.miss_rates) - rates.searchsorted(sides.false_accept_rates)
        moves = np.flatnonzero(np.diff(cells))
        jumps = np.flatnonzero(np.diff(cells) > 1)
        marked = [self.at_least_cost(cost).threshold for cost in COSTS.values()]
        chosen = [sides.thresholds[[0, -1]], sides.thresholds[moves + 1], sides.thresholds[jumps]]
        return self._compute_centred_curve(np.concatenate([*chosen, marked, self._crossing.thresholds]))

    def histograms(self, bins: int = 60, span: tuple[float, float] | None = None) -> Histograms:
        """Both score densities in ``bins`` bins over ``span``, by default all but the outer 0.05 % of each class."""
        low, high = span or self._span
        if not (bins >= 1 and -math.inf < low < high < math.inf):
            raise InputError(f"bins must be at least 1, and span finite and increasing; got {bins} and {(low, high)}.")
        edges = np.linspace(low, high, bins + 1)
        rates = self.curve(np.append(edges[:-1], np.nextafter(high, np.inf)))
        width = (high - low) / bins
        return Histograms(edges, np.diff(rates.miss_rates) / width, np.abs(np.diff(rates.false_accept_rates)) / width)

    def summary(self, costs: Iterable[CostLike] = ()) -> dict[str, Any]:
        """Every metric as plain JSON values, under the four named costs and any further ``costs``."""
        named = COSTS | {cost.name: cost for cost in map(Cost.parse, costs)}
        return {
            "eer": self.eer,
            "eer_convex_hull": self.eer_convex_hull,
            "min_dcf": {name: self.min_dcf(cost) for name, cost in named.items()},
            "actual_dcf": {name: self.actual_dcf(cost) for name, cost in named.items()},
            "cllr": self.cllr,
            "min_cllr": self.min_cllr,
            "targets": self.targets,
            "nontargets": self.nontargets,
            "costs": {name: asdict(cost) for name, cost in named.items()},
            "thresholds": {
                "equal_error": asdict(self.at_equal_error()),
                "least_cost": {name: asdict(self.at_least_cost(cost)) for name, cost in named.items()},
            },
        }

    @property
    def nbytes(self) -> int:
        """The size in bytes: 8 per trial, or under about 100 KB after `compact`."""
        return sum(part.nbytes for part in vars(self).values() if isinstance(part, Ranking | Curve))

    def compact(self) -> Self:
        """A compacted copy to cache, without most of the scores.

        `summary`, `det`, the default `histograms`, and `min_dcf` under any cost stay exact. Error rates at other
        thresholds are interpolated between points that lie 0.035 normal deviates apart.
        """
        if self.target_ranking.ranks is not None:
            return self
        bayes = [cost.bayes_threshold for cost in COSTS.values()]
        last_edge = [np.nextafter(self._span[1], np.inf)]
        kept = np.concatenate([self.det.thresholds, self.hull.thresholds, self.histograms().edges, last_edge, bayes])
        compacted = copy(self)  # with every cached metric
        compacted.cllr = self.cllr
        compacted.target_ranking, compacted.nontarget_ranking = (
            self.target_ranking.subsample(kept),
            self.nontarget_ranking.subsample(kept),
        )
        return compacted

    @cached_property
    def _span(self) -> tuple[float, float]:
        ends = [
            ranking.get_scores(np.array([tail := int(_HISTOGRAM_TAIL * len(ranking)), len(ranking) - 1 - tail]))
            for ranking in (self.target_ranking, self.nontarget_ranking)
        ]
        low, high = float(np.min(ends)), float(np.max(ends))
        margin = 0.0 if high - low > 1e-9 * abs(high) else max(0.5, 1e-9 * abs(high))
        return low - margin, high + margin

    @cached_property
    def _crossing(self) -> Curve:
        """The last ROC point with fewer misses than false accepts, and the next."""

        def is_past_crossing(threshold: float) -> bool:
            misses, rejections = (
                int(self.target_ranking.count_below(threshold)),
                int(self.nontarget_ranking.count_below(threshold)),
            )
            return misses * self.nontargets >= (self.nontargets - rejections) * self.targets

        class_scores = (self.target_ranking.values, self.nontarget_ranking.values)
        last = max(
            values[count - 1] for values in class_scores if (count := bisect_left(values, True, key=is_past_crossing))
        )
        return self._compute_centred_curve([last, np.nextafter(last, np.inf)])

    def _compute_centred_curve(self, thresholds: ArrayLike) -> Curve:
        """`curve`, with each threshold moved midway between its neighbouring scores, where rounding cannot matter."""
        ranks = [
            (ranking, ranking.count_below(thresholds)) for ranking in (self.target_ranking, self.nontarget_ranking)
        ]
        rejected = np.maximum(*(ranking.get_scores(rank - 1) for ranking, rank in ranks))
        accepted = np.minimum(*(ranking.get_scores(rank) for ranking, rank in ranks))
        lowest = np.where(rejected == -np.inf, accepted, np.nextafter(rejected, np.inf))
        midway = np.where(accepted == np.inf, rejected + 1, rejected / 2 + accepted / 2)
        return self.curve(np.unique(np.maximum(lowest, midway)))


def _compute_mean_softplus(ascending: Floats, sign: int) -> float:
    """The mean of log(1 + exp(sign · x)), as max(sign · x, 0) + log(1 + exp(−|x|))."""
    zero = ascending.searchsorted(0)
    wrong_side = ascending[zero:] if sign > 0 else ascending[:zero]
    near = ascending[ascending.searchsorted(-50) : ascending.searchsorted(50)]  # the rest add under 1e-21 each

    def sum_block(block: slice) -> float:
        terms = np.abs(near[block])
        np.exp(np.negative(terms, out=terms), out=terms)
        return float(np.log1p(terms, out=terms).sum())

    block_sums = thread_map(sum_block, split_into_blocks(len(near), 1 << 16))
    return (abs(float(wrong_side.sum())) + sum(block_sums)) / len(ascending)
