"""The definition of a plot: its axes and layers as plain arrays, from which its HoloViews object is built.

Building a definition takes microseconds and building its HoloViews object tens of milliseconds, so a live view
(`explorer.plots.base.Plot`) copies the arrays of each new definition into the figure that HoloViews has rendered.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

#: Colours of text, grid lines and the background. A page overrides them through Bokeh's CSS variables.
INK, RULE, PAPER = "#374151", "#e5e7eb", "#ffffff"
#: For text that those variables do not reach: legible on white and on near-black.
MID_INK = "#76808f"

Limits = tuple[float, float]
LayerKind = Literal["lines", "areas", "points", "rings", "x_rules", "y_rules", "text", "image"]

#: The columns of each kind of layer, with one example row. A row of ``xs`` or ``ys`` is an array of vertices.
EXAMPLE_ROWS: dict[LayerKind, dict[str, Any]] = {
    "lines": {"xs": [1.0, 2.0], "ys": [1.0, 2.0], "colour": INK, "dash": "solid", "label": ""},
    "areas": {"xs": [1.0, 2.0, 2.0], "ys": [1.0, 2.0, 1.0], "colour": INK, "label": ""},
    "points": {"x": 1.0, "y": 1.0, "colour": INK, "marker": "circle", "size": 7, "label": ""},
    "rings": {"x": 1.0, "y": 1.0, "colour": INK, "size": 17},
    "x_rules": {"x": 1.0},
    "y_rules": {"y": 1.0},
    "text": {"x": 1.0, "y": 1.0, "text": "", "colour": MID_INK, "align": "center"},
    "image": {"image": np.eye(2), "x": 0.0, "y": 0.0, "dw": 1.0, "dh": 1.0, "low": -1.0, "high": 1.0},
}


@dataclass(frozen=True)
class Style:
    """What is constant over a layer's rows and over a live view's updates.

    Attributes:
        width: line width in pixels; for text, the font size.
        alpha: opacity of lines and points, or of an area's fill.
        dash: dash pattern of rules, a key of `explorer.plots.colours.DASHES`.
        in_legend: whether the legend lists the ``label`` column.
        tooltips: (title, column) pairs shown on hover. A column of a line has one value per vertex.
        palette: an image's colours, from its ``low`` to its ``high`` value.
        colour_bar: whether an image has a colour bar.
    """

    width: float = 2.5
    alpha: float = 1.0
    dash: str = "solid"
    in_legend: bool = False
    tooltips: tuple[tuple[str, str], ...] = ()
    palette: tuple[str, ...] = ()
    colour_bar: bool = False


@dataclass(frozen=True, eq=False)
class Layer:
    """A table whose rows are drawn as one kind of glyph. Build it with `make_layer`."""

    kind: LayerKind
    style: Style
    columns: dict[str, Any]


def make_layer(kind: LayerKind, style: Style | None = None, **columns: Any) -> Layer:
    """Build a layer.

    Args:
        kind: a key of `EXAMPLE_ROWS`, which lists its columns.
        style: by default ``Style()``.
        columns: a list or array per column, or a scalar for all rows. Omitted columns take the example row's
            value; without columns, the layer is empty.

    Returns:
        The layer, with every column at full length.
    """
    style, example = style or Style(), EXAMPLE_ROWS[kind]
    row_count = len(columns.get(next(iter(example)), ()))
    merged: dict[str, Any] = {name: [] for _, name in style.tooltips}
    merged |= {name: [value] * row_count for name, value in example.items()}
    merged |= {name: [column] * row_count if np.isscalar(column) else column for name, column in columns.items()}
    return Layer(kind, style, merged)


@dataclass(frozen=True)
class Axis:
    """One axis.

    Attributes:
        label: the quantity and its unit.
        limits: the coordinates at its start and end; a start above the end inverts the axis.
        log: whether the scale is logarithmic.
        ticks: text by coordinate, or None for automatic ticks.
    """

    label: str = ""
    limits: Limits = (0.0, 1.0)
    log: bool = False
    ticks: Mapping[float, str] | None = None


@dataclass(frozen=True, eq=False)
class Definition:
    """A plot, independent of the plotting back end.

    Attributes:
        x, y: the axes.
        layers: by name, drawn in order.
        legend: a corner such as ``top_right``, ``above`` or ``right`` of the frame, or None.
        grid: whether to draw grid lines.
        equal_scales: whether a unit has the same length on both axes.
        size: default width and height in pixels. A width of None fills the container.
        title: text above the plot.
    """

    x: Axis
    y: Axis
    layers: dict[str, Layer] = field(default_factory=dict)
    legend: str | None = None
    grid: bool = True
    equal_scales: bool = False
    size: tuple[int | None, int] = (None, 340)
    title: str = ""

    def with_layers(self, **layers: Layer) -> Self:
        """Return a copy in which ``layers`` replace those of the same name, or are added on top."""
        return replace(self, layers=self.layers | layers)

    def to_holoviews(self) -> Any:
        """Return the plot as a `holoviews.Overlay`, with options for the Bokeh and Matplotlib back ends."""
        from explorer.plots.elements import build_overlay, enable_notebook_display

        enable_notebook_display()
        return build_overlay(self, ("bokeh", "matplotlib"))


def compute_limits(values: list[Any], log: bool = False, margin: float = 0.05) -> Limits:
    """Return limits that contain every finite value (if ``log``, positive too), widened by the fraction ``margin``."""
    flat = np.concatenate([np.empty(0), *map(np.ravel, values)])
    flat = flat[np.isfinite(flat) & ((flat > 0) | (not log))]
    flat = np.log(flat) if log else flat
    low, high = (flat.min(), flat.max()) if len(flat) else (0.0, 1.0)
    padding = margin * (high - low) or 0.5 * abs(high) or 0.5
    limits = np.array([low - padding, high + padding])
    start, end = (np.exp(limits) if log else limits).tolist()
    return start, end
