"""The package's models on simulated two-dimensional vectors, where everything can be drawn."""

from explorer.experiments.playground.em import EMStep, run_em
from explorer.experiments.playground.metric import MetricView, learn_metric
from explorer.experiments.playground.trial import ResidualView, ScoreContours, Trial

__all__ = ["EMStep", "MetricView", "ResidualView", "ScoreContours", "Trial", "learn_metric", "run_em"]
