"""Prior-weighted logistic regression by Newton's method."""

import math
import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np

from explorer.arrays import Floats
from explorer.compute.threads import split_into_blocks, thread_map
from explorer.errors import InputWarning

_BLOCK_SIZE = 1 << 14
_MAX_ITERATIONS = 100

# (F, n) features, and the weight with which each of those trials counts as a target and as a non-target.
_Batch = tuple[Floats, float, float]


def fit_log_likelihood_ratio(class_features: Sequence[Floats], class_counts: tuple[int, int], prior: float) -> Floats:
    """Fit the weights w for which w · features is the log-likelihood ratio of minimum cross-entropy.

    Collinear features share their weight. If the classes are separable no finite optimum exists; each class then gets
    one pseudo-trial, distributed over the trials of the other (Laplace's rule of succession).

    Args:
        class_features: (F, trials) for the targets and the non-targets, on a scale of about 1; the last row is ones.
        class_counts: the trial count of each class, including any trials omitted from ``class_features``.
        prior: the total weight of the targets.

    Returns:
        (F,) weights.
    """
    targets, nontargets = class_features
    target_count, nontarget_count = class_counts

    def make_batches(pseudo_count: int) -> list[_Batch]:
        target, nontarget = prior / (target_count + pseudo_count), (1 - prior) / (nontarget_count + pseudo_count)
        classes = [
            (targets, (target, pseudo_count * nontarget / target_count)),
            (nontargets, (pseudo_count * target / nontarget_count, nontarget)),
        ]
        return [
            (features[:, block], *weights)
            for features, weights in classes
            for block in split_into_blocks(features.shape[1], _BLOCK_SIZE)
        ]

    prior_odds = np.zeros(len(targets))
    prior_odds[-1] = math.log(prior / (1 - prior))
    weights, converged = _minimise_loss(make_batches(0), prior_odds)
    if not converged:
        weights, _ = _minimise_loss(make_batches(1), prior_odds)
        warnings.warn(
            "The target and non-target scores do not overlap, so the calibration is only as confident as "
            f"{target_count:,} and {nontarget_count:,} trials allow. Calibrate on more or harder trials.",
            InputWarning,
            stacklevel=5,
        )
    return weights - prior_odds


def _minimise_loss(batches: list[_Batch], weights: Floats) -> tuple[Floats, bool]:
    def sum_terms(at: Floats) -> list[Floats]:
        return [np.sum(terms, axis=0) for terms in zip(*thread_map(partial(_compute_terms, at), batches), strict=True)]

    loss, gradient, hessian = sum_terms(weights)
    rank = _compute_newton_step(gradient, hessian, 1e-11)[1]
    for _ in range(_MAX_ITERATIONS):
        step, current_rank = _compute_newton_step(gradient, hessian, 1e-13)
        if current_rank < rank or loss < 1e-15:  # the loss has flattened out towards an optimum at infinity
            break
        if np.abs(step).max() < 1e-4 * (1 + np.abs(weights).max()) and gradient @ step < 1e-13 * loss:
            return weights - step, True
        while (candidate := sum_terms(weights - step))[0] > loss * (1 + 1e-13):
            step = step / 2
        weights, (loss, gradient, hessian) = weights - step, candidate
    return weights, False


def _compute_newton_step(gradient: Floats, hessian: Floats, cutoff: float) -> tuple[Floats, int]:
    scale = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    step, _, rank, _ = np.linalg.lstsq(hessian / np.outer(scale, scale), gradient / scale, rcond=cutoff)
    return step / scale, int(rank)


def _compute_terms(weights: Floats, batch: _Batch) -> tuple[float, Floats, Floats]:
    """The cross-entropy of a batch, with its gradient and Hessian."""
    features, as_target, as_nontarget = batch
    odds = weights @ features
    exponentials = np.exp(-np.abs(odds))
    minority_posterior = exponentials / (1 + exponentials)
    total_weight = as_target + as_nontarget
    error_weights = np.where(odds > 0, as_nontarget, -as_target)
    loss = total_weight * np.log1p(exponentials).sum() + error_weights @ odds
    residuals = error_weights - total_weight * np.where(odds > 0, minority_posterior, -minority_posterior)
    curvatures = total_weight * minority_posterior * (1 - minority_posterior)
    return loss, features @ residuals, (features * curvatures) @ features.T
