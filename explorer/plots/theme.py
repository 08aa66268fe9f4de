"""Fonts, colours and tools of a Bokeh figure."""

from typing import Any

from bokeh.core.property.vectorization import value
from bokeh.models import ColorBar, Legend, SaveTool, Text, WheelZoomTool

from explorer.plots.definition import INK, MID_INK, PAPER, RULE

FONT = "-apple-system, Segoe UI, Roboto, Helvetica Neue, Arial, sans-serif"
# A legend is HTML, which Bokeh styles before it can read the page's CSS variables.
_LEGEND_STYLESHEET = f"""
:host {{ background: color-mix(in srgb, var(--bk-background-fill-color, {PAPER}) 85%, transparent) !important; }}
.bk-label {{
  color: var(--bk-label-text-color, {INK}) !important;
  font-size: var(--bk-label-text-font-size, 12px) !important;
}}
"""
# The toolbar spans the frame's width, so only its buttons may cover the data or take the pointer.
_TOOLBAR_STYLESHEET = f"""
:host {{ background: none !important; opacity: 1 !important; pointer-events: none; }}
.bk-OnOffButton, .bk-ClickButton {{ background-color: var(--bk-background-fill-color, {PAPER}); pointer-events: auto; }}
"""


def apply_bokeh_theme(figure: Any) -> None:
    """Style ``figure`` in place. The wheel zooms only with Ctrl held, so that it still scrolls the page."""
    figure.update(outline_line_color=RULE, outline_line_alpha=1, min_border_right=14, min_border_top=8)
    figure.update(toolbar_location="below", toolbar_inner=True, output_backend="canvas")
    tools = [tool for tool in figure.tools if not isinstance(tool, SaveTool)]
    figure.toolbar.update(logo=None, autohide=True, tools=tools, stylesheets=[_TOOLBAR_STYLESHEET])
    for tool in figure.select(WheelZoomTool):
        tool.modifiers, figure.toolbar.active_scroll = "ctrl", tool
    for axis in figure.axis:
        axis.update(
            axis_line_color=None,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_tick_out=0,
            axis_label_standoff=7,
            axis_label_text_font_style="normal",
            **_get_text_style("axis_label_", 13),
            **_get_text_style("major_label_", 12),
        )
    for grid in figure.grid:
        grid.grid_line_color = grid.grid_line_color and RULE
    figure.title.update(**_get_text_style("", 14))
    for renderer in figure.renderers:
        if isinstance(getattr(renderer, "glyph", None), Text):
            renderer.glyph.text_font = value(FONT)
    for bar in figure.select(ColorBar):
        bar.update(width=10, padding=4, background_fill_alpha=0, major_tick_line_color=None, bar_line_color=None)
        bar.update(title=None, **_get_text_style("major_label_", 12) | {"major_label_text_color": MID_INK})
    for legend in figure.select(Legend):
        is_inside = legend in figure.center
        legend.update(
            border_line_color=None,
            background_fill_alpha=0.85,
            margin=6 if is_inside else 2,
            spacing=8 if legend.orientation == "horizontal" else 0,
            stylesheets=[_LEGEND_STYLESHEET],
            glyph_height=16,
            label_height=16,
            **({} if is_inside else {"location": "top_left"}),
            **_get_text_style("label_", 12),
        )


def _get_text_style(prefix: str, pixels: int) -> dict[str, Any]:
    return {f"{prefix}text_font": FONT, f"{prefix}text_font_size": f"{pixels}px", f"{prefix}text_color": INK}
