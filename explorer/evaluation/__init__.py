"""Scores → error rates, costs, thresholds and DET curves. Intervals are in `explorer.evaluation.intervals`."""

from explorer.evaluation.costs import COSTS, Cost, CostLike
from explorer.evaluation.curves import Curve, Histograms, OperatingPoint, normal_deviate
from explorer.evaluation.metrics import Evaluation, evaluate

__all__ = [
    "COSTS",
    "Cost",
    "CostLike",
    "Curve",
    "Evaluation",
    "Histograms",
    "OperatingPoint",
    "evaluate",
    "normal_deviate",
]
