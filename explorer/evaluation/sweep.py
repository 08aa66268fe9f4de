"""EER and minDCF under many weightings of the speakers at once, by one sweep down the scores.

``weights`` is (speakers + 1, replicates), with a last row of ones. A trial is two of its rows and weighs their
product. Every inner loop runs across the replicates.
"""

import numpy as np

from explorer.arrays import Booleans, Floats, Integers
from explorer.compute.simd.lanes import kernel


@kernel
def count_pairs(first: Integers, second: Integers, mask: Booleans, counts: Floats) -> None:
    """Add 1 to ``counts[first, second]`` wherever ``mask``; those three are matrices of one shape."""
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            counts[first[row, column], second[row, column]] += mask[row, column]


@kernel
def sum_trial_weights(weights: Floats, first: Integers, second: Integers) -> Floats:
    """(replicates,): the summed weight of the listed trials."""
    total = np.zeros(weights.shape[1])
    for trial in range(len(first)):
        first_row, second_row = first[trial], second[trial]
        for replicate in range(len(total)):
            total[replicate] += weights[first_row, replicate] * weights[second_row, replicate]
    return total


@kernel
def accept_trials(
    weights: Floats,
    first: Integers,
    second: Integers,
    is_target: Booleans,
    ends_step: Booleans,
    totals: Floats,
    cost_weights: Floats,
    accepted: Floats,
    rates: Floats,
    measures: Floats,
) -> None:
    """Lower the threshold past the listed trials, visiting an ROC point after each that ``ends_step``.

    ``totals``, ``accepted`` and ``rates`` are (2, replicates): non-targets, then targets. ``measures`` has the EER,
    negative until it is reached, then the minimum cost so far for each (miss, false accept) row of ``cost_weights``.
    """
    replicates = weights.shape[1]
    reciprocals = 1 / totals
    for trial in range(len(first)):
        first_row, second_row, label = first[trial], second[trial], int(is_target[trial])
        for replicate in range(replicates):
            accepted[label, replicate] += weights[first_row, replicate] * weights[second_row, replicate]
        if not ends_step[trial]:
            continue
        for replicate in range(replicates):
            false_accept = accepted[0, replicate] * reciprocals[0, replicate]
            miss = (totals[1, replicate] - accepted[1, replicate]) * reciprocals[1, replicate]
            gap, last_gap = miss - false_accept, rates[1, replicate] - rates[0, replicate]
            crossing = miss + (rates[1, replicate] - miss) * gap / (gap - last_gap)
            measures[0, replicate] = crossing if (gap <= 0) & (last_gap > 0) else measures[0, replicate]
            rates[0, replicate], rates[1, replicate] = false_accept, miss
        for index in range(len(cost_weights)):
            miss_weight, false_accept_weight = cost_weights[index, 0], cost_weights[index, 1]
            for replicate in range(replicates):
                cost = miss_weight * rates[1, replicate] + false_accept_weight * rates[0, replicate]
                measures[index + 1, replicate] = min(measures[index + 1, replicate], cost)
