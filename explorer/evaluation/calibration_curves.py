"""How good scores are as natural-log likelihood ratios: Bayes error, cross-entropy and Tippett curves."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats, as_finite
from explorer.compute.threads import split_into_blocks, thread_map
from explorer.errors import InputError
from explorer.evaluation.curves import Curve
from explorer.evaluation.metrics import Evaluation

_MAX_ABS_LOG_ODDS = 100
_BLOCK_SIZE = 1 << 12
_TIPPETT_POINT_COUNT = 400


@dataclass(frozen=True, eq=False)
class PriorCurve:
    """A cost as a function of the target prior: four arrays of one length.

    Attributes:
        prior_log_odds: ln(P / (1 − P)) for the target prior P.
        actual: the cost of the scores as they are.
        minimum: the cost after the best monotonic calibration.
        reference: the cost of deciding from the prior alone.
    """

    prior_log_odds: Floats
    actual: Floats
    minimum: Floats
    reference: Floats


def compute_bayes_error(result: Evaluation, prior_log_odds: ArrayLike | None = None) -> PriorCurve:
    """Compute the normalised Bayes error rate: actDCF and minDCF with unit costs, over a range of priors.

    Args:
        result: an evaluation of natural-log likelihood ratios.
        prior_log_odds: the natural-log prior odds to evaluate at; by default −7 to 7 in steps of 0.1.

    Returns:
        The curves. The reference is 1.
    """
    log_odds = _validate_log_odds(prior_log_odds, default_step=0.1)
    miss_weights, false_accept_weights = np.exp(np.maximum([log_odds, -log_odds], 0))
    rates, hull = result.curve(-log_odds), result.hull
    hull_costs = np.outer(hull.miss_rates, miss_weights) + np.outer(hull.false_accept_rates, false_accept_weights)
    actual = miss_weights * rates.miss_rates + false_accept_weights * rates.false_accept_rates
    return PriorCurve(log_odds, actual, hull_costs.min(axis=0), np.ones_like(log_odds))


def compute_cross_entropy(result: Evaluation, prior_log_odds: ArrayLike | None = None) -> PriorCurve:
    """Compute the empirical cross-entropy (ECE) in bits. At log odds of 0 it is Cllr, and its minimum is minCllr.

    Args:
        result: an evaluation of natural-log likelihood ratios. A compact one gives an approximate actual curve.
        prior_log_odds: the natural-log prior odds to evaluate at; by default −7 to 7 in steps of 0.25.

    Returns:
        The curves. The reference is the entropy of the prior.
    """
    log_odds = _validate_log_odds(prior_log_odds, default_step=0.25)

    def average_loss(ratios: Floats, weights: Floats, sign: int) -> Floats:
        def sum_block(block: slice) -> Floats:
            return np.logaddexp(0, sign * (log_odds[:, None] + ratios[block])) @ weights[block]

        return sum(thread_map(sum_block, split_into_blocks(len(ratios), _BLOCK_SIZE)), np.zeros_like(log_odds))

    def compute_bits(targets: tuple[Floats, Floats], nontargets: tuple[Floats, Floats]) -> Floats:
        nats = average_loss(*targets, -1) / (1 + np.exp(-log_odds))
        return (nats + average_loss(*nontargets, 1) / (1 + np.exp(log_odds))) / math.log(2)

    # The optimal likelihood ratios are the slopes of the ROC's convex hull. A segment of one class costs nothing.
    fractions = np.abs(np.diff([result.hull.miss_rates, result.hull.false_accept_rates]))
    target_fractions, nontarget_fractions = fractions[:, (fractions > 0).all(axis=0)]
    optimal_ratios, neutral = np.log(target_fractions / nontarget_fractions), (np.zeros(1), np.ones(1))
    return PriorCurve(
        log_odds,
        compute_bits(
            *((each.values, each.get_weights()) for each in (result.target_ranking, result.nontarget_ranking))
        ),
        compute_bits((optimal_ratios, target_fractions), (optimal_ratios, nontarget_fractions)),
        compute_bits(neutral, neutral),
    )


def compute_tippett_curve(result: Evaluation) -> Curve:
    """Compute the cumulative score distributions of a Tippett plot.

    Args:
        result: an evaluation of natural-log likelihood ratios.

    Returns:
        At each of 400 thresholds across the scores, and at 0, the fraction of targets below it (``miss_rates``) and
        of non-targets at or above it (``false_accept_rates``). At 0 these are the rates of misleading evidence.
    """
    return result.curve(np.union1d(result.histograms(_TIPPETT_POINT_COUNT - 1).edges, [0]))


def _validate_log_odds(prior_log_odds: ArrayLike | None, default_step: float) -> Floats:
    if prior_log_odds is None:
        return np.linspace(-7, 7, round(14 / default_step) + 1)
    log_odds = as_finite("prior_log_odds", prior_log_odds, 1)
    if (np.abs(log_odds) > _MAX_ABS_LOG_ODDS).any():
        raise InputError(f"prior_log_odds must lie within ±{_MAX_ABS_LOG_ODDS}; got {max(log_odds, key=abs)}.")
    return log_odds
