"""DET curves on normal-deviate axes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from explorer.evaluation import CostLike, Evaluation, OperatingPoint, normal_deviate
from explorer.plots.base import Plot
from explorer.plots.colours import GREY, assign_strokes
from explorer.plots.definition import INK, Axis, Definition, Layer, Style, make_layer

# The limits change in steps, and only when a marker would leave them, so that successive updates can be compared.
_LOWER_LIMITS = normal_deviate([5e-9, 5e-7, 5e-6, 5e-5, 5e-4])
_UPPER_LIMITS = normal_deviate([0.7, 0.9, 0.98, 0.9995])
_MARKER_MARGIN = 0.05
_MAX_DENSE_SPAN = 5.4
_DENSE_TICKS, _SPARSE_TICKS = (
    {float(normal_deviate(float(percent) / 100)): percent for percent in percents.split()}
    for percents in ("0.01 0.1 0.5 2 5 10 20 40 60 80 95", "0.00001 0.001 0.1 1 5 20 50 80 95 99.9")
)
_TOOLTIPS = (("system", "label"), ("threshold", "threshold"), ("false accepts (%)", "fa"), ("misses (%)", "miss"))
_RING_STYLE = Style(width=3)


def define_det(
    results: Mapping[str, Evaluation],
    cost: CostLike = "sre08",
    ghosts: Mapping[str, Evaluation] | None = None,
    colours: Mapping[str, str] | None = None,
    ghost_label: str = "before",
    legend: str | None = "top_right",
) -> Definition:
    """Define a plot of misses against false accepts, with each equal-error point (●) and least-cost point (◆).

    Args:
        results: evaluations by name. A system's name gets that system's colour and dash pattern.
        cost: the cost whose minimum is marked. A marker at a rate of 0 or 1 is drawn on the frame.
        ghosts: evaluations to draw faintly behind the others.
        colours: colours by name, which override the defaults.
        ghost_label: the legend's entry for all of ``ghosts``.
        legend: a corner such as ``top_right``, ``above``, ``right`` or None.

    Returns:
        The definition, with the layers ``diagonal``, ``ghosts``, ``curves``, ``markers`` and ``ring``.
    """
    curves = _get_curve_columns(results, colours) | {
        "threshold": [result.det.thresholds for result in results.values()],
        "fa": [100 * result.det.false_accept_rates for result in results.values()],
        "miss": [100 * result.det.miss_rates for result in results.values()],
    }
    least_costs = [result.at_least_cost(cost) for result in results.values()]
    eers, count = [result.eer for result in results.values()], len(results)
    x_axis, x = _fit_axis("False accepts (%)", eers + [point.false_accept_rate for point in least_costs])
    y_axis, y = _fit_axis("Misses (%)", eers + [point.miss_rate for point in least_costs])
    ghost_columns = _get_curve_columns(ghosts or {}, colours)
    shapes = {"marker": ["circle"] * count + ["diamond"] * count, "size": [10] * count + [15] * count}
    layers = {
        "diagonal": make_layer("lines", Style(2, 0.35), xs=[[-7, 7]], ys=[[-7, 7]], colour=GREY, dash="dotted"),
        "ghosts": make_layer("lines", Style(2, 0.35, in_legend=True), label=ghost_label, **ghost_columns),
        "curves": make_layer("lines", Style(in_legend=True, tooltips=_TOOLTIPS), label=list(results), **curves),
        "markers": make_layer("points", Style(width=1), x=x, y=y, colour=curves["colour"] * 2, **shapes),
        "ring": make_layer("rings", _RING_STYLE),
    }
    return Definition(x_axis, y_axis, layers, legend, size=(None, 420))


def plot_det(results: Mapping[str, Evaluation], cost: CostLike = "sre08", **options: Any) -> Any:
    """Return DET curves as a HoloViews overlay, whose coordinates are `normal_deviate` of the rates.

    The arguments are those of `define_det`.
    """
    return define_det(results, cost, **options).to_holoviews()


class DETPlot(Plot):
    """The live view of `define_det`. Hovering shows the threshold and both rates. ``options`` are those of `Plot`."""

    def __init__(self, legend: str | None = "top_right", **options: Any) -> None:
        super().__init__(define_det({}, legend=legend), **options)

    def update(
        self,
        results: Mapping[str, Evaluation],
        cost: CostLike = "sre08",
        ghosts: Mapping[str, Evaluation] | None = None,
        colours: Mapping[str, str] | None = None,
        ghost_label: str = "before",
    ) -> Self:
        """Redraw and return this plot. The arguments are those of `define_det`."""
        definition = define_det(results, cost, ghosts, colours, ghost_label, self._definition.legend)
        return self._show_keeping(definition, "ring")

    def mark(self, point: OperatingPoint | None, colour: str = INK) -> Self:
        """Draw a ring of ``colour`` at ``point``, or remove it. A point outside the limits is drawn on the frame."""
        return self._show_layers(ring=self._make_ring([] if point is None else [point], colour))

    def _make_ring(self, points: list[OperatingPoint], colour: str) -> Layer:
        x = normal_deviate([point.false_accept_rate for point in points]).clip(*self._definition.x.limits)
        y = normal_deviate([point.miss_rate for point in points]).clip(*self._definition.y.limits)
        return make_layer("rings", _RING_STYLE, x=x.tolist(), y=y.tolist(), colour=colour)


def _get_curve_columns(results: Mapping[str, Evaluation], colours: Mapping[str, str] | None) -> dict[str, Any]:
    strokes = assign_strokes(results, colours)
    return {
        "xs": [normal_deviate(result.det.false_accept_rates).astype(np.float32) for result in results.values()],
        "ys": [normal_deviate(result.det.miss_rates).astype(np.float32) for result in results.values()],
        "colour": [colour for colour, _ in strokes],
        "dash": [dash for _, dash in strokes],
    }


def _fit_axis(label: str, rates: list[float]) -> tuple[Axis, list[float]]:
    """Return an axis that contains every rate strictly between 0 and 1, and the coordinates of ``rates`` on it."""
    inner = normal_deviate([rate for rate in rates if 0 < rate < 1])
    low_index = _LOWER_LIMITS.searchsorted(inner.min(initial=0) - _MARKER_MARGIN) - 1
    high_index = _UPPER_LIMITS.searchsorted(inner.max(initial=0) + _MARKER_MARGIN)
    low, high = float(_LOWER_LIMITS.take(low_index, mode="clip")), float(_UPPER_LIMITS.take(high_index, mode="clip"))
    ticks = _DENSE_TICKS if high - low < _MAX_DENSE_SPAN else _SPARSE_TICKS
    return Axis(label, (low, high), ticks=ticks), normal_deviate(rates).clip(low, high).tolist()
