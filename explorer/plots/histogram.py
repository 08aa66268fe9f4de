"""Overlaid histograms, with a threshold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.evaluation import Cost, CostLike, Evaluation, Histograms
from explorer.plots.base import Plot
from explorer.plots.colours import GREY, KINDS, assign_strokes
from explorer.plots.definition import Axis, Definition, Layer, Limits, Style, compute_limits, make_layer

Values = Evaluation | Histograms | Mapping[str, ArrayLike]

_HEADROOM = 1.08
_COST_AXIS = Axis("Cost (dashed)", (0, 1.25), ticks={tick: f"{tick:g}" for tick in (0.0, 0.25, 0.5, 0.75, 1.0)})
_COST_POINT_COUNT = 200


def define_histogram(
    values: Values,
    bins: int = 60,
    span: Limits | None = None,
    colours: Mapping[str, str] | None = None,
    *,
    threshold: float | None = None,
    x_label: str = "Score",
    y_label: str = "Density",
    legend: str | None = "above",
) -> Definition:
    """Define a plot of densities, each of unit area.

    Args:
        values: an evaluation or its histograms, for the scores of both kinds of trial; or samples by name.
        bins: the bin count.
        span: the first and last bin edge, by default fitted to the values.
        colours: colours by name, which override the defaults.
        threshold: where to draw a vertical rule.
        x_label, y_label: the axis labels.
        legend: a corner such as ``top_right``, ``above``, ``right`` or None.

    Returns:
        The definition, with the layers ``densities`` and ``threshold``.
    """
    if isinstance(values, Evaluation):
        values = values.histograms(bins, span)
    if isinstance(values, Histograms):
        edges, densities = values.edges, dict(zip(KINDS, (values.targets, values.nontargets), strict=True))
    else:
        samples = {label: np.ravel(sample) for label, sample in values.items()}
        edges = np.linspace(*(span or compute_limits(list(samples.values()), margin=0.01)), bins + 1)
        densities = {
            label: np.histogram(sample, edges)[0] / np.diff(edges) / max(1, len(sample))
            for label, sample in samples.items()
        }
    areas = make_layer(
        "areas",
        Style(1.5, 0.45, in_legend=True),
        xs=[edges.repeat(2)] * len(densities),
        ys=[np.pad(density.repeat(2), 1) for density in densities.values()],
        label=list(densities),
        colour=[colour for colour, _ in assign_strokes(densities, KINDS | dict(colours or {}))],
    )
    max_density = max((density.max() for density in densities.values()), default=0) or 1
    x, y = Axis(x_label, (edges[0], edges[-1])), Axis(y_label, (0, _HEADROOM * max_density))
    return Definition(x, y, {"densities": areas, "threshold": _make_rule(threshold)}, legend, size=(None, 280))


def plot_histogram(values: Values, **options: Any) -> Any:
    """Return densities as a HoloViews overlay. The arguments are those of `define_histogram`."""
    return define_histogram(values, **options).to_holoviews()


def define_threshold_costs(
    result: Evaluation | None, cost: CostLike = "sre08", *, threshold: float | None = None, x_label: str = "Score"
) -> Definition:
    """Define a plot of the normalised ``cost`` of each threshold, over the histograms of ``result``'s scores.

    The y axis is the cost's, and the densities are scaled to fill it. A ``result`` of None gives an empty plot. The
    other arguments are those of `define_histogram`.
    """
    definition = define_histogram({} if result is None else result, threshold=threshold, x_label=x_label)
    curve: dict[str, Any] = {}
    if result is not None:
        rates = result.curve(np.linspace(*definition.x.limits, _COST_POINT_COUNT))
        costs = Cost.parse(cost).normalised(rates.miss_rates, rates.false_accept_rates)
        curve = {"xs": [rates.thresholds], "ys": [costs.clip(max=10)]}
    areas, scale = definition.layers["densities"], _COST_AXIS.limits[1] / definition.y.limits[1]
    return replace(definition, y=_COST_AXIS).with_layers(
        densities=replace(areas, columns=areas.columns | {"ys": [scale * ys for ys in areas.columns["ys"]]}),
        cost=make_layer("lines", Style(2), colour=GREY, dash="dashed", **curve),
    )


def plot_threshold_costs(result: Evaluation, cost: CostLike = "sre08", **options: Any) -> Any:
    """Return `define_threshold_costs`'s plot as a HoloViews overlay."""
    return define_threshold_costs(result, cost, **options).to_holoviews()


class _MarkedHistogram(Plot):
    def mark(self, threshold: float | None) -> Self:
        """Draw a vertical rule at ``threshold``, or remove it, and return this plot."""
        return self._show_layers(threshold=_make_rule(threshold))


class HistogramPlot(_MarkedHistogram):
    """The live view of `define_histogram`. ``options`` are those of `Plot`."""

    def __init__(
        self, x_label: str = "Score", y_label: str = "Density", legend: str | None = "above", **options: Any
    ) -> None:
        self._settings: dict[str, Any] = {"x_label": x_label, "y_label": y_label, "legend": legend}
        super().__init__(define_histogram({}, **self._settings), **options)

    def update(
        self, values: Values, bins: int = 60, span: Limits | None = None, colours: Mapping[str, str] | None = None
    ) -> Self:
        """Redraw and return this plot. The arguments are those of `define_histogram`."""
        return self._show_keeping(define_histogram(values, bins, span, colours, **self._settings), "threshold")


class ThresholdPlot(_MarkedHistogram):
    """The live view of `define_threshold_costs`. ``options`` are those of `Plot`."""

    def __init__(self, x_label: str = "Score", **options: Any) -> None:
        super().__init__(define_threshold_costs(None, x_label=x_label), **options)

    def update_result(self, result: Evaluation, cost: CostLike = "sre08") -> Self:
        """Draw the scores of ``result`` and the normalised ``cost`` of each threshold, and return this plot."""
        return self._show_keeping(define_threshold_costs(result, cost, x_label=self._definition.x.label), "threshold")


def _make_rule(threshold: float | None) -> Layer:
    return make_layer("x_rules", Style(width=3), x=[] if threshold is None else [float(threshold)])
