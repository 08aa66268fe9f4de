"""Build the HoloViews object of a `Definition`. Import it lazily: HoloViews takes a second to load."""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import DataRange1d

from explorer.experiments.report.tables import replace_control_characters
from explorer.plots.colours import DASHES, GREY
from explorer.plots.definition import EXAMPLE_ROWS, INK, PAPER, RULE, Axis, Definition, Layer
from explorer.plots.theme import apply_bokeh_theme

#: Hold it while rendering: HoloViews' option store and Matplotlib's settings are global.
RENDER_LOCK = Lock()

#: Options by back end.
Options = dict[str, dict[str, Any]]

#: `DASHES` in the form that a Bokeh glyph accepts both as a value and in a column.
BOKEH_DASHES = {name: " ".join(map(str, pixels)) or "solid" for name, pixels in DASHES.items()}

_WAS_CONFIGURED = bool(hv.Store.renderers)
_BACKEND_MODULES = {"bokeh": "holoviews.plotting.bokeh", "matplotlib": "holoviews.plotting.mpl"}
_POINTS_PER_PIXEL = 0.75
_MATPLOTLIB_MARKERS = {"circle": "o", "diamond": "d", "square": "s"}
# A file has its title above the frame, so there the horizontal legend goes below.
_MATPLOTLIB_LEGENDS = {
    "above": {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.6, "ncols": 3, "frameon": False},
    "right": {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "frameon": False, "labelspacing": 0.9},
}
# One element is built per distinct combination of these columns.
_GROUP_COLUMNS = ("label", "colour", "marker", "size", "align")


def load_backends(*backends: str) -> None:
    """Register plotting back ends. Bokeh is loaded first, which makes it the default unless the user chose one."""
    for backend in ("bokeh", *backends):
        import_module(_BACKEND_MODULES[backend])


@cache
def enable_notebook_display() -> None:
    """In a notebook that has not called `holoviews.extension`, call it once, with no network access."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel") and not _WAS_CONFIGURED:
        hv.extension("bokeh", inline=True, logo=False)


def build_overlay(definition: Definition, backends: Sequence[str], as_template: bool = False) -> Any:
    """Build the HoloViews overlay of a definition.

    Args:
        definition: the plot.
        backends: ``bokeh``, ``matplotlib`` or both: those to set options for.
        as_template: build one element per layer from its example row, for a live view to fill with data.

    Returns:
        The overlay. Its first element is an invisible line between two corners of the limits. It carries the axes'
        options, which HoloViews would otherwise discard when the overlay is combined with another.
    """
    load_backends(*backends)
    dimensions = [hv.Dimension(name, label=getattr(definition, name).label or name) for name in "xy"]
    if dimensions[0].label == dimensions[1].label:  # HoloViews identifies a dimension by its label
        dimensions[1] = hv.Dimension("y", label=f"{dimensions[1].label} (y)")
    plot_options = _get_plot_options(definition)
    corners = hv.Curve((definition.x.limits, definition.y.limits), *dimensions)
    elements = [(corners, {backend: options | {"alpha": 0} for backend, options in plot_options.items()})]
    for layer in definition.layers.values():
        groups = [_get_example_group(layer)] if as_template else _group_rows(layer)
        elements += [_build_element(layer, group, dimensions, as_template) for group in groups]
    overlay = hv.Overlay([_apply_options(element, options, backends) for element, options in elements])
    legend = definition.legend or "top_right"
    corner = legend.replace("top", "upper").replace("bottom", "lower").replace("_", " ")
    legend_options: Options = {
        "bokeh": {"legend_position": "top" if legend == "above" else legend},
        "matplotlib": {"legend_opts": _MATPLOTLIB_LEGENDS.get(legend, {"loc": corner, "edgecolor": "none"})},
    }
    return _apply_options(overlay, {name: plot_options[name] | legend_options[name] for name in backends}, backends)


def _apply_options(element: Any, options: Options, backends: Sequence[str]) -> Any:
    for backend in backends:
        element = element.opts(backend=backend, **options[backend])
    return element


def _get_plot_options(definition: Definition) -> Options:
    x, y, legend = definition.x, definition.y, definition.legend
    common = {
        **_get_axis_options("x", x),
        **_get_axis_options("y", y),
        "title": definition.title.replace("{", "{{").replace("}", "}}"),
        "show_grid": definition.grid,
        "show_legend": legend is not None,
    }
    width, height = definition.size
    size = {"height": height} | ({"width": width} if width else {"responsive": True, "max_width": 760})
    bokeh = {
        **size,
        "active_tools": ["pan"],
        "hooks": [lambda plot, _: _finish_bokeh_figure(plot.state, definition)],
    }
    matplotlib = {
        "aspect": "equal" if definition.equal_scales else "auto",
        "fig_inches": 6.5,
        "show_frame": True,
        "fontsize": {"title": 12, "labels": 11, "ticks": 10, "legend": 10},
        "hooks": [lambda plot, _: _apply_matplotlib_theme(plot.handles["axis"], definition)],
    }
    return {"bokeh": common | bokeh, "matplotlib": common | matplotlib}


def _get_axis_options(name: str, axis: Axis) -> dict[str, Any]:
    low, high = sorted(axis.limits)
    options = {
        f"{name}label": axis.label,
        f"{name}lim": (low, high),
        f"log{name}": axis.log,
        f"invert_{name}axis": bool(axis.limits[0] > axis.limits[1]),
    }
    if axis.ticks:
        options[f"{name}ticks"] = [(tick, text) for tick, text in axis.ticks.items() if low <= tick <= high] or None
    return options


def _finish_bokeh_figure(figure: Any, definition: Definition) -> None:
    apply_bokeh_theme(figure)
    if definition.equal_scales:  # HoloViews' data_aspect would fix the frame's size, and so could not fill a container
        x_range, y_range = (DataRange1d(renderers=figure.renderers[:1], range_padding=0) for _ in "xy")
        figure.update(match_aspect=True, x_range=x_range, y_range=y_range)


def _apply_matplotlib_theme(axes: Any, definition: Definition) -> None:
    if not definition.equal_scales:
        axes.set_box_aspect(definition.size[1] / (definition.size[0] or 560))
    axes.spines[:].set_color(RULE)
    axes.tick_params(which="both", length=0, labelcolor=INK, grid_color=RULE)
    axes.minorticks_off()
    axes.set_axisbelow(True)


def _get_example_group(layer: Layer) -> dict[str, Any]:
    return {name: [value] for name, value in EXAMPLE_ROWS[layer.kind].items()}


def _group_rows(layer: Layer) -> Iterator[dict[str, Any]]:
    """Split a layer's columns into those of each element: one row per line, otherwise rows of equal style."""
    columns, groups = layer.columns, dict[Any, list[int]]()
    style_columns = [columns[name] for name in _GROUP_COLUMNS if name in columns]
    for row in range(len(next(iter(columns.values())))):
        groups.setdefault(row if layer.kind == "lines" else tuple(each[row] for each in style_columns), []).append(row)
    for rows in groups.values():
        yield {name: [column[row] for row in rows] for name, column in columns.items()}


def _build_element(
    layer: Layer, group: dict[str, Any], dimensions: list[Any], as_template: bool
) -> tuple[Any, Options]:
    """Return the element that draws the rows in ``group``, and its options."""
    style, first = layer.style, {name: column[0] for name, column in group.items()}
    # HoloViews derives an identifier from a label, and fails on a control character. A line break is allowed.
    label = "\n".join(map(replace_control_characters, first["label"].split("\n"))) if style.in_legend else ""
    colour, width, alpha = first.get("colour", GREY), style.width, style.alpha
    dash_name = first.get("dash", style.dash)
    dash = DASHES[dash_name]
    line_width = width * _POINTS_PER_PIXEL
    bokeh: dict[str, Any] = {"color": colour, "alpha": alpha, "line_width": width, "line_dash": BOKEH_DASHES[dash_name]}
    matplotlib: dict[str, Any] = {
        "color": colour,
        "alpha": alpha,
        "linewidth": line_width,
        "linestyle": (0, tuple(pixels / width for pixels in dash)) if dash else "solid",
    }
    tooltips = [(title, name) for title, name in style.tooltips if name in group]
    extra_names = [name for _, name in tooltips if name not in ("x", "y", "image")]
    match layer.kind:
        case "lines" if as_template:
            element = hv.Path([(first["xs"], first["ys"])], dimensions)
            bokeh["line_join"] = "round"
        case "lines":
            extras = [np.broadcast_to(first[name], len(first["xs"])) for name in extra_names]
            element = hv.Curve((first["xs"], first["ys"], *extras), dimensions[0], [dimensions[1], *extra_names])
        case "areas":
            element = hv.Polygons(list(map(np.column_stack, zip(group["xs"], group["ys"], strict=True))), dimensions)
            bokeh = {"fill_color": colour, "line_color": colour, "fill_alpha": alpha, "line_width": width}
            bokeh["line_alpha"] = float(width > 0)
            matplotlib = {"color": colour, "edgecolor": colour, "linewidth": line_width}
            # The style options cannot make the fill more transparent than the outline.
            matplotlib["hooks"] = [lambda plot, _: plot.handles["artist"].set_facecolor((colour, alpha))]
        case "points" | "rings":
            element = hv.Points(tuple(group[name] for name in ("x", "y", *extra_names)), dimensions, extra_names)
            marker, size = first.get("marker", "circle"), first["size"]
            fill_colour, outline = (None, colour) if layer.kind == "rings" else (colour, PAPER if width else None)
            bokeh = {"fill_color": fill_colour, "line_color": outline, "fill_alpha": alpha, "line_width": width}
            bokeh |= {"marker": marker, "size": size}
            matplotlib = {"facecolors": fill_colour or "none", "edgecolors": outline or "none", "alpha": alpha}
            matplotlib |= {"marker": _MATPLOTLIB_MARKERS[marker], "s": (size * _POINTS_PER_PIXEL) ** 2}
            matplotlib["linewidth"] = line_width
        case "x_rules":
            element = hv.VLines(np.array(group["x"], float), dimensions[0])
        case "y_rules":
            element = hv.HLines(np.array(group["y"], float), dimensions[1])
        case "text":
            element = hv.Labels((group["x"], group["y"], group["text"]), dimensions, "text")
            bokeh = {"text_color": colour, "text_font_size": f"{width:g}px", "text_align": first["align"]}
            matplotlib = {"color": colour, "size": line_width, "horizontalalignment": first["align"]}
        case "image":
            bounds = first["x"], first["y"], first["x"] + first["dw"], first["y"] + first["dh"]
            element = hv.Image(first["image"][::-1], dimensions, "image", bounds=bounds)
            bokeh = {"cmap": list(style.palette), "clim": (first["low"], first["high"]), "colorbar": style.colour_bar}
            matplotlib = bokeh | {"clabel": ""}
    if tooltips and not as_template:
        prefix = "$" if layer.kind == "image" else "@"
        bokeh["hover_tooltips"] = [(title, f"{prefix if name in 'xy' else '@'}{name}") for title, name in tooltips]
    legend = {"show_legend": bool(label)}
    return element.relabel(label), {"bokeh": bokeh | legend, "matplotlib": matplotlib | legend}
