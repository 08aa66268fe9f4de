"""The convex hull of the ROC: the operating points that are best under some cost."""

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.evaluation.ranking import Ranking

_REFINEMENT_FACTOR = 8
_MAX_INITIAL_POINTS = 4096


def compute_hull_thresholds(targets: Ranking, nontargets: Ranking) -> Floats:
    """The ascending thresholds of the hull's vertices, from accept-all (−∞) to reject-all (+∞).

    Only a target's score can be a vertex. A strided subset is tested first, and then only the intervals between
    its points that could lie below the current hull.
    """
    count, step = len(targets), 1
    while count > step * _MAX_INITIAL_POINTS:
        step *= _REFINEMENT_FACTOR
    starts, vertices = np.arange(0, count, step), np.array([0, count])
    while True:
        ranks = np.sort(np.concatenate([vertices, starts]), kind="stable")
        thresholds = targets.get_scores(ranks)
        distinct = np.append(True, thresholds[1:] > thresholds[:-1])
        ranks, thresholds = ranks[distinct], thresholds[distinct]
        misses, rejections = targets.count_below(thresholds), nontargets.count_below(thresholds)
        kept = _find_upper_hull(misses, rejections)
        if step == 1:
            return np.append(-np.inf, thresholds[kept])
        vertices = ranks[kept]
        upper_bounds = nontargets.count_below(targets.get_scores(starts + step - 1))
        candidates = starts[upper_bounds >= np.interp(starts, misses[kept], rejections[kept])]
        starts = (candidates[:, None] + np.arange(0, step, step // _REFINEMENT_FACTOR)).ravel()
        starts, step = starts[starts < count], step // _REFINEMENT_FACTOR


def _find_upper_hull(x: Integers, y: Integers) -> Integers:
    """The indices of the upper hull's vertices, for strictly ascending ``x``."""
    kept = np.arange(len(x))
    while len(kept) > 64:  # vectorised passes, while each removes at least a tenth of the points
        dx, dy = np.diff(x), np.diff(y)
        convex = np.flatnonzero(np.concatenate([[True], dy[:-1] * dx[1:] > dy[1:] * dx[:-1], [True]]))
        kept, x, y = kept[convex], x[convex], y[convex]
        if len(kept) > 0.9 * len(dx):
            break
    chain: list[tuple[int, int, int]] = []
    for index, x2, y2 in zip(kept.tolist(), x.tolist(), y.tolist(), strict=True):
        while len(chain) > 1:
            (_, x0, y0), (_, x1, y1) = chain[-2:]
            if (y1 - y0) * (x2 - x1) > (y2 - y1) * (x1 - x0):
                break
            chain.pop()
        chain.append((index, x2, y2))
    return np.array([index for index, _, _ in chain])
