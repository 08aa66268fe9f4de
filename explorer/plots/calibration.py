"""Plots of how good scores are as natural-log likelihood ratios: Bayes error, cross-entropy and Tippett plots."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.evaluation import Evaluation
from explorer.evaluation.calibration_curves import (
    PriorCurve,
    compute_bayes_error,
    compute_cross_entropy,
    compute_tippett_curve,
)
from explorer.plots.colours import GREY, assign_strokes
from explorer.plots.definition import Axis, Definition, Style, compute_limits, make_layer
from explorer.plots.series import RULE_STYLE

# Uncalibrated scores cost many times the reference, which would flatten every other curve.
_MAX_COST = 1.25
_PRIOR_TICKS = {float(np.log(prior / (1 - prior))): f"{prior:g}" for prior in (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)}


def define_bayes_error(results: Mapping[str, Evaluation], legend: str | None = "right") -> Definition:
    """Define a plot of the normalised Bayes error rate against the target prior.

    Each system has a thick line, its actDCF with unit costs, and a thin one, its minDCF. The gap is calibration loss.

    Args:
        results: evaluations of natural-log likelihood ratios, by name.
        legend: a corner such as ``top_right``, ``above``, ``right`` or None.

    Returns:
        The definition, with the layers ``actual``, ``minimum`` and ``reference``. Its x coordinate is the log odds.
    """
    curves = {name: compute_bayes_error(result) for name, result in results.items()}
    return _define_prior_curves(curves, "Normalised Bayes error rate", legend)


def define_cross_entropy(results: Mapping[str, Evaluation], legend: str | None = "right") -> Definition:
    """Define a plot of the empirical cross-entropy against the target prior. See `define_bayes_error`."""
    curves = {name: compute_cross_entropy(result) for name, result in results.items()}
    return _define_prior_curves(curves, "Empirical cross-entropy (bits)", legend)


def define_tippett(results: Mapping[str, Evaluation], legend: str | None = "right") -> Definition:
    """Define a Tippett plot: the percentage of targets (thick) and of non-targets (thin) at or above each score.

    Args:
        results: evaluations of natural-log likelihood ratios, by name.
        legend: a corner such as ``top_right``, ``above``, ``right`` or None.

    Returns:
        The definition, with the layers ``zero``, ``targets`` and ``nontargets``.
    """
    strokes, curves = _get_strokes(results), [compute_tippett_curve(result) for result in results.values()]
    xs = [curve.thresholds for curve in curves]
    targets = [100 * (1 - curve.miss_rates) for curve in curves]
    nontargets = [100 * curve.false_accept_rates for curve in curves]
    layers = {
        "zero": make_layer("x_rules", RULE_STYLE, x=[0.0]),
        "targets": make_layer("lines", Style(in_legend=True), xs=xs, ys=targets, label=list(results), **strokes),
        "nontargets": make_layer("lines", Style(1.2), xs=xs, ys=nontargets, **strokes),
    }
    x_axis = Axis("Log-likelihood ratio (nats)", compute_limits(xs, margin=0.02))
    return Definition(x_axis, Axis("Trials at or above (%)", (-2, 102)), layers, legend)


def plot_bayes_error(results: Mapping[str, Evaluation], **options: Any) -> Any:
    """Return normalised Bayes error curves as a HoloViews overlay. The arguments are those of `define_bayes_error`."""
    return define_bayes_error(results, **options).to_holoviews()


def plot_cross_entropy(results: Mapping[str, Evaluation], **options: Any) -> Any:
    """Return cross-entropy curves as a HoloViews overlay. The arguments are those of `define_bayes_error`."""
    return define_cross_entropy(results, **options).to_holoviews()


def plot_tippett(results: Mapping[str, Evaluation], **options: Any) -> Any:
    """Return a Tippett plot as a HoloViews overlay. The arguments are those of `define_tippett`."""
    return define_tippett(results, **options).to_holoviews()


def _define_prior_curves(curves: Mapping[str, PriorCurve], y_label: str, legend: str | None) -> Definition:
    strokes, first = _get_strokes(curves), next(iter(curves.values()))
    xs, actual = [first.prior_log_odds] * len(curves), [curve.actual for curve in curves.values()]
    reference = {"xs": xs[:1], "ys": [first.reference], "colour": GREY, "dash": "dotted", "label": "prior alone"}
    layers = {
        "actual": make_layer("lines", Style(in_legend=True), xs=xs, ys=actual, label=list(curves), **strokes),
        "minimum": make_layer("lines", Style(1.2), xs=xs, ys=[curve.minimum for curve in curves.values()], **strokes),
        "reference": make_layer("lines", Style(1.5, in_legend=True), **reference),
    }
    x_axis = Axis("Target prior", compute_limits(xs, margin=0.02), ticks=_PRIOR_TICKS)
    return Definition(x_axis, Axis(y_label, (0, _MAX_COST)), layers, legend)


def _get_strokes(results: Mapping[str, object]) -> dict[str, Any]:
    if not results:
        raise InputError("results must contain at least one evaluation; got none.")
    colours, dashes = zip(*assign_strokes(results), strict=True)
    return {"colour": list(colours), "dash": list(dashes)}
