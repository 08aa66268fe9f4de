"""Named series of points, joined by lines or not."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.plots.base import Plot
from explorer.plots.colours import GREY, assign_strokes
from explorer.plots.definition import Axis, Definition, Layer, Limits, Style, compute_limits, make_layer
from explorer.plots.labels import make_label_layers

Series = Mapping[str, tuple[ArrayLike, ArrayLike]]

RULE_STYLE = Style(width=1.5, dash="dashed")
_MAX_TICK_COUNT = 8


def define_lines(
    series: Series,
    x_label: str = "",
    y_label: str = "",
    *,
    colours: Mapping[str, str] | None = None,
    dashed: Collection[str] = (),
    x_range: Limits | None = None,
    y_range: Limits | None = None,
    log_x: bool = False,
    log_y: bool = False,
    markers: bool = False,
    x_ticks: Sequence[float] | None = None,
    legend: str | None = "top_right",
) -> Definition:
    """Define a plot of one line per name.

    Args:
        series: ``{name: (x, y)}``. A system's name gets that system's colour and dash pattern.
        x_label, y_label: the axis labels.
        colours: colours by name, which override the defaults.
        dashed: the names to draw dashed.
        x_range, y_range: the axis limits, by default fitted to the data.
        log_x, log_y: whether each axis is logarithmic.
        markers: also draw the points, and show their values on hover.
        x_ticks: the coordinates at which the x axis is labelled.
        legend: a corner such as ``top_right``, ``above``, ``right`` or None.

    Returns:
        The definition, with the layers ``rules``, ``lines`` and, with ``markers``, ``points``.
    """
    xs, ys = _get_coordinates(series)
    strokes = assign_strokes(series, colours)
    lines = make_layer(
        "lines",
        Style(in_legend=True),
        xs=xs,
        ys=ys,
        label=list(series),
        colour=[colour for colour, _ in strokes],
        dash=["dashed" if name in dashed else dash for name, (_, dash) in zip(series, strokes, strict=True)],
    )
    layers = {"rules": make_layer("x_rules", RULE_STYLE), "lines": lines}
    if markers:
        layers["points"] = _make_points(series, colours, 7, 1.0, in_legend=False)
    x = _make_axis(x_label, x_range or compute_limits(xs, log_x), log_x, x_ticks)
    return Definition(x, _make_axis(y_label, y_range or compute_limits(ys, log_y), log_y), layers, legend)


def plot_lines(series: Series, x_label: str = "", y_label: str = "", **options: Any) -> Any:
    """Return lines as a HoloViews overlay. The arguments are those of `define_lines`."""
    return define_lines(series, x_label, y_label, **options).to_holoviews()


class LinePlot(Plot):
    """The live view of `define_lines`, which describes the arguments. ``options`` are those of `Plot`."""

    def __init__(
        self,
        x_label: str = "",
        y_label: str = "",
        *,
        log_x: bool = False,
        log_y: bool = False,
        markers: bool = False,
        x_ticks: Sequence[float] | None = None,
        legend: str | None = "top_right",
        **options: Any,
    ) -> None:
        self._settings: dict[str, Any] = {"x_label": x_label, "y_label": y_label, "log_x": log_x, "log_y": log_y}
        self._settings |= {"markers": markers, "x_ticks": x_ticks, "legend": legend}
        super().__init__(self._define({}), **options)

    def update(
        self,
        series: Series,
        colours: Mapping[str, str] | None = None,
        dashed: Collection[str] = (),
        x_range: Limits | None = None,
        y_range: Limits | None = None,
    ) -> Self:
        """Redraw and return this plot. The arguments are those of `define_lines`."""
        definition = self._define(series, colours=colours, dashed=dashed, x_range=x_range, y_range=y_range)
        return self._show_keeping(definition, "rules")

    def mark(self, *xs: float) -> Self:
        """Draw a vertical rule at each of ``xs``, and return this plot."""
        return self._show_layers(rules=make_layer("x_rules", RULE_STYLE, x=[float(x) for x in xs]))

    def _define(self, series: Series, **options: Any) -> Definition:
        return define_lines(series, **self._settings, **options)


def define_scatter(
    series: Series,
    x_label: str = "",
    y_label: str = "",
    *,
    colours: Mapping[str, str] | None = None,
    x_range: Limits | None = None,
    y_range: Limits | None = None,
    y_intervals: Mapping[str, Limits] | None = None,
    log_x: bool = False,
    log_y: bool = False,
    diagonal: bool = False,
    labelled: bool = False,
    size: float = 6,
    alpha: float = 0.7,
    x_ticks: Sequence[float] | None = None,
    legend: str | None = "top_left",
) -> Definition:
    """Define a plot of points in one colour per name. The arguments are those of `define_lines`, and:

    Args:
        series: ``{name: (x, y)}``, each a number or an array.
        y_intervals: ``{name: (low, high)}``, drawn as an error bar at the name's first point.
        diagonal: draw the line y = x.
        labelled: write each name near its first point, with a leader line, instead of in a legend.
        size, alpha: a point's diameter in pixels, and its opacity.

    Returns:
        The definition, with the layers ``diagonal``, ``error_bars``, ``points`` and, if ``labelled``, ``leaders``
        and ``labels``.
    """
    xs, ys = _get_coordinates(series)
    intervals, margin = y_intervals or {}, 0.15 if labelled else 0.05
    x = _make_axis(x_label, x_range or compute_limits(xs, log_x, margin), log_x, x_ticks)
    y = _make_axis(y_label, y_range or compute_limits([*ys, *intervals.values()], log_y, margin), log_y)
    palette = dict(zip(series, (colour for colour, _ in assign_strokes(series, colours)), strict=True))
    anchors = {name: (x[0], y[0]) for name, x, y in zip(series, xs, ys, strict=True) if len(x)}
    bars = [name for name in anchors if name in intervals]
    diagonals = [(np.geomspace if log_x else np.linspace)(*x.limits, 50)] * diagonal
    layers = {
        "diagonal": make_layer("lines", Style(width=1), xs=diagonals, ys=diagonals, colour=GREY, dash="dashed"),
        "error_bars": make_layer(
            "lines",
            Style(2, 0.4),
            xs=[[anchors[name][0]] * 2 for name in bars],
            ys=[list(intervals[name]) for name in bars],
            colour=[palette[name] for name in bars],
        ),
        "points": _make_points(series, colours, size, alpha, in_legend=not labelled),
    }
    if labelled:
        layers |= make_label_layers(anchors, palette, x, y)
    return Definition(x, y, layers, None if labelled else legend)


def plot_scatter(series: Series, x_label: str = "", y_label: str = "", **options: Any) -> Any:
    """Return points as a HoloViews overlay. The arguments are those of `define_scatter`."""
    return define_scatter(series, x_label, y_label, **options).to_holoviews()


class ScatterPlot(Plot):
    """The live view of `define_scatter`, which describes the arguments. ``options`` are those of `Plot`."""

    def __init__(
        self,
        x_label: str = "",
        y_label: str = "",
        *,
        log_x: bool = False,
        log_y: bool = False,
        diagonal: bool = False,
        labelled: bool = False,
        size: float = 6,
        alpha: float = 0.7,
        x_ticks: Sequence[float] | None = None,
        legend: str | None = "top_left",
        **options: Any,
    ) -> None:
        self._settings: dict[str, Any] = {"x_label": x_label, "y_label": y_label, "log_x": log_x, "log_y": log_y}
        self._settings |= {"diagonal": diagonal, "labelled": labelled, "size": size, "alpha": alpha}
        self._settings |= {"x_ticks": x_ticks, "legend": legend}
        super().__init__(define_scatter({}, **self._settings), **options)

    def update(
        self,
        series: Series,
        colours: Mapping[str, str] | None = None,
        x_range: Limits | None = None,
        y_range: Limits | None = None,
        y_intervals: Mapping[str, Limits] | None = None,
    ) -> Self:
        """Redraw and return this plot. The arguments are those of `define_scatter`."""
        ranges: dict[str, Any] = {"x_range": x_range, "y_range": y_range, "y_intervals": y_intervals}
        return self.show(define_scatter(series, colours=colours, **ranges, **self._settings))


def _make_axis(label: str, limits: Limits, log: bool, ticks: Sequence[float] | None = None) -> Axis:
    if ticks is None and log:
        ticks = _choose_log_ticks(*sorted(limits))
    return Axis(label, limits, log, None if ticks is None else {float(tick): _format_tick(tick) for tick in ticks})


def _format_tick(tick: float) -> str:
    """Format a tick as a plain number where that is short, which logarithmic axes do not do by default."""
    if tick and not 1e-3 <= abs(tick) < 1e6:
        return np.format_float_scientific(tick, 1, trim="-", exp_digits=1)
    return f"{float(f'{tick:.4g}'):,g}"


def _choose_log_ticks(low: float, high: float) -> list[float]:
    """Return the finest round numbers of which at most `_MAX_TICK_COUNT` lie in [low, high]."""
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    linear_steps: list[Any] = [np.arange(1, 10, step) for step in (0.1, 0.2, 0.5)]
    for steps in [*linear_steps, (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)]:
        ticks = np.outer(decades, steps).ravel()
        if len(ticks := ticks[(low <= ticks) & (ticks <= high)]) <= _MAX_TICK_COUNT:
            break
    return ticks[:: -(-len(ticks) // _MAX_TICK_COUNT) or 1].tolist()


def _get_coordinates(series: Series) -> tuple[list[Any], list[Any]]:
    xs, ys = ([np.array(pair[axis], float).ravel() for pair in series.values()] for axis in (0, 1))
    return xs, ys


def _make_points(
    series: Series, colours: Mapping[str, str] | None, size: float, alpha: float, in_legend: bool
) -> Layer:
    xs, ys = _get_coordinates(series)
    counts = [len(x) for x in xs]
    return make_layer(
        "points",
        Style(0, alpha, in_legend=in_legend, tooltips=(("", "label"), ("x", "x"), ("y", "y"))),
        x=np.concatenate(xs or [[]]),
        y=np.concatenate(ys or [[]]),
        size=size,
        label=np.repeat(list(series), counts).tolist(),
        colour=np.repeat([colour for colour, _ in assign_strokes(series, colours)], counts).tolist(),
    )
