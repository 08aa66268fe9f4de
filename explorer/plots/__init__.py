"""Plots of results, for the dashboard, the notebooks and files alike.

Each plot has one definition. ``plot_det(results)`` returns it as a HoloViews object, `save_plot` writes it to a file,
and ``DETPlot().update(results)`` is its live view, which is redrawn in place. Names load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.plots.base import Plot
    from explorer.plots.calibration import plot_bayes_error, plot_cross_entropy, plot_tippett
    from explorer.plots.colours import get_colour
    from explorer.plots.det import DETPlot, plot_det
    from explorer.plots.ellipses import EllipsePlot, plot_ellipses
    from explorer.plots.export import export_plot, save_plot
    from explorer.plots.histogram import HistogramPlot, plot_histogram, plot_threshold_costs
    from explorer.plots.maps import GridMap, HeatMap, plot_grid_map, plot_heat_map
    from explorer.plots.series import LinePlot, ScatterPlot, plot_lines, plot_scatter
    from explorer.plots.spectrogram import plot_spectrogram

__all__ = [
    "DETPlot",
    "EllipsePlot",
    "GridMap",
    "HeatMap",
    "HistogramPlot",
    "LinePlot",
    "Plot",
    "ScatterPlot",
    "export_plot",
    "get_colour",
    "plot_bayes_error",
    "plot_cross_entropy",
    "plot_det",
    "plot_ellipses",
    "plot_grid_map",
    "plot_heat_map",
    "plot_histogram",
    "plot_lines",
    "plot_scatter",
    "plot_spectrogram",
    "plot_threshold_costs",
    "plot_tippett",
    "save_plot",
]

_MODULES = {
    "DETPlot": "det",
    "EllipsePlot": "ellipses",
    "GridMap": "maps",
    "HeatMap": "maps",
    "HistogramPlot": "histogram",
    "LinePlot": "series",
    "Plot": "base",
    "ScatterPlot": "series",
    "export_plot": "export",
    "get_colour": "colours",
    "plot_bayes_error": "calibration",
    "plot_cross_entropy": "calibration",
    "plot_tippett": "calibration",
    "plot_det": "det",
    "plot_ellipses": "ellipses",
    "plot_grid_map": "maps",
    "plot_heat_map": "maps",
    "plot_histogram": "histogram",
    "plot_lines": "series",
    "plot_scatter": "series",
    "plot_spectrogram": "spectrogram",
    "plot_threshold_costs": "histogram",
    "save_plot": "export",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
