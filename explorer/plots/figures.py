"""Bokeh figures for live views: rendered by HoloViews once per kind of plot, then cloned and filled with data.

Rendering costs about ten times as much as cloning, and a page builds its figures for every session.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.core.property.vectorization import Field
from bokeh.model import Model
from bokeh.models import CustomJSHover, FixedTicker, HoverTool, Legend, LegendItem, Range1d
from bokeh.plotting import figure as Figure

from explorer.plots.definition import Axis, Definition, Layer, LayerKind, make_layer
from explorer.plots.elements import BOKEH_DASHES, RENDER_LOCK, build_overlay
from explorer.plots.theme import apply_bokeh_theme

#: The name of the invisible renderer that the ranges of a figure with equal scales follow.
CORNERS = "corners"

# The column that each glyph property reads.
_BINDINGS: dict[LayerKind, dict[str, str]] = {
    "lines": {"xs": "xs", "ys": "ys", "line_color": "colour", "line_dash": "dash"},
    "areas": {"xs": "xs", "ys": "ys", "line_color": "colour", "fill_color": "colour", "hatch_color": "colour"},
    "points": {"x": "x", "y": "y", "fill_color": "colour", "marker": "marker", "size": "size"},
    "rings": {"x": "x", "y": "y", "line_color": "colour", "size": "size"},
    "x_rules": {"x": "x"},
    "y_rules": {"y": "y"},
    "text": {"x": "x", "y": "y", "text": "text", "text_color": "colour", "text_align": "align"},
    "image": {name: name for name in ("image", "x", "y", "dw", "dh")},
}
# A line's tooltip columns are sent as one array, since each array costs a message. The format is the column's index.
_VERTEX_VALUE = "return value[value.length / {count} * format + special_vars.segment_index].toPrecision(3)"

_templates: dict[Any, Any] = {}


def get_structure(definition: Definition) -> Any:
    """Return the hashable part of ``definition`` that a rendered figure cannot change."""
    layers = tuple((name, layer.kind, layer.style) for name, layer in definition.layers.items())
    axes = tuple((axis.log, axis.ticks is None) for axis in (definition.x, definition.y))
    return layers, axes, definition.legend, definition.grid, definition.equal_scales


def create_figure(definition: Definition) -> Any:
    """Return a new, empty Bokeh figure with one renderer per layer of ``definition``, named after the layer."""
    structure = get_structure(definition)
    if structure not in _templates:
        with RENDER_LOCK:
            _templates[structure] = _templates.get(structure) or _render_template(definition)
    return _clone(_templates[structure], {})


def get_source_data(layer: Layer) -> dict[str, Any]:
    """Return the columns of ``layer`` as its renderer's data source holds them."""
    data = dict(layer.columns)
    if layer.kind == "areas":  # HoloViews draws multi-polygons with holes: each row is one polygon of one ring
        data |= {name: [[[vertices]] for vertices in data[name]] for name in ("xs", "ys")}
    if layer.kind == "lines":
        data["dash"] = [BOKEH_DASHES[dash] for dash in data["dash"]]
        if vertex_columns := [data.pop(name) for name in _get_vertex_columns(layer)]:
            data["vertices"] = [np.concatenate(row) for row in zip(*vertex_columns, strict=True)]
    return data


def _get_vertex_columns(layer: Layer) -> list[str]:
    return [name for _, name in layer.style.tooltips if layer.kind == "lines" and name != "label"]


def _render_template(definition: Definition) -> Any:
    x, y = (Axis(limits=(1, 10), log=axis.log) for axis in (definition.x, definition.y))
    blank = replace(definition, x=x, y=y, title="")
    figure: Any = hv.render(build_overlay(blank, ["bokeh"], as_template=True), backend="bokeh")
    corners, *renderers = figure.renderers
    if definition.equal_scales:
        corners.name = CORNERS
        corners.glyph.update(x=Field("x"), y=Field("y"))
        corners.data_source.data = {"x": [0, 1], "y": [0, 1]}
    else:
        figure.update(renderers=renderers, x_range=Range1d(1, 10), y_range=Range1d(1, 10))
    for axis, model, grid in zip((definition.x, definition.y), figure.axis, figure.grid, strict=True):
        if axis.ticks is not None:
            model.ticker = grid.ticker = FixedTicker(ticks=[])
    items = []
    for (name, layer), renderer in zip(definition.layers.items(), renderers, strict=True):
        renderer.update(name=name, selection_glyph=None, nonselection_glyph=None, muted_glyph=None, hover_glyph=None)
        renderer.glyph.update(**{key: Field(column) for key, column in _BINDINGS[layer.kind].items()})
        renderer.data_source.data = get_source_data(make_layer(layer.kind, layer.style))
        if layer.style.tooltips:
            figure.add_tools(_create_hover_tool(layer, renderer))
        if layer.style.in_legend:
            items.append(LegendItem(label=Field("label"), renderers=[renderer]))
    if definition.legend is not None:
        side = definition.legend if definition.legend in ("above", "right") else "center"
        orientation: Any = "horizontal" if side == "above" else "vertical"
        location: Any = definition.legend if side == "center" else "top_left"
        figure.add_layout(Legend(items=items[::-1], location=location, orientation=orientation), side)
    apply_bokeh_theme(figure)
    return figure


def _create_hover_tool(layer: Layer, renderer: Any) -> HoverTool:
    vertex_columns = _get_vertex_columns(layer)
    fields = {name: f"@vertices{{{index}}}" for index, name in enumerate(vertex_columns)}
    if layer.kind == "image":
        fields = {"x": "$x{0}", "y": "$y{0}"}
    formatter = CustomJSHover(code=_VERTEX_VALUE.format(count=len(vertex_columns)))
    return HoverTool(
        renderers=[renderer],
        tooltips=[(title, fields.get(name, f"@{name}")) for title, name in layer.style.tooltips],
        formatters={"@vertices": formatter} if vertex_columns else {},
        line_policy="prev",
        limit=3,
        visible=False,
    )


@cache
def _get_changed_properties(model: Model) -> dict[str, Any]:
    """Return the properties of a template's ``model`` that differ from their defaults. Templates never change."""
    return {name: getattr(model, name) for name in model.properties_with_values(include_defaults=False)}


def _clone(item: Any, clones: dict[str, Model]) -> Any:
    """Deep-copy a graph of Bokeh models, giving each a new id. ``clones`` maps old ids to the copies made so far."""
    if isinstance(item, list):
        return [_clone(each, clones) for each in item]
    if isinstance(item, dict):
        return {key: _clone(each, clones) for key, each in item.items()}
    if not isinstance(item, Model):
        return item
    if item.id not in clones:
        properties = _clone(_get_changed_properties(item), clones)
        if isinstance(item, Figure):  # its constructor would add axes and tools of its own
            clones[item.id] = Figure(x_axis_type=None, y_axis_type=None, tools=[])
            clones[item.id].update(**properties)
        else:
            clones[item.id] = type(item)(**properties)
    return clones[item.id]
