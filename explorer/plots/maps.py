"""Matrices and grids of numbers as colours."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from bokeh.palettes import Blues9, interp_palette
from numpy.typing import ArrayLike

from explorer.plots.base import Plot
from explorer.plots.colours import BLUE, VERMILLION
from explorer.plots.definition import Axis, Definition, Style, make_layer

# Zero is transparent, so that it has the page's colour in the light and the dark theme.
_DIVERGING = (
    *(f"{BLUE}{alpha:02x}" for alpha in range(255, 0, -5)),
    *(f"{VERMILLION}{alpha:02x}" for alpha in range(0, 256, 5)),
)
_SEQUENTIAL = interp_palette(Blues9[::-1], 64)
_MATRIX_STYLE = Style(palette=_DIVERGING, colour_bar=True, tooltips=(("row", "y"), ("column", "x"), ("value", "image")))
_SELECTION_STYLE = Style(width=3)
_UNIT_SQUARE = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) / 2


def define_heat_map(
    matrix: ArrayLike, limit: float | None = None, *, x_label: str = "Column", y_label: str = "Row"
) -> Definition:
    """Define a plot of a matrix, with its first row on top: red above zero and blue below.

    Args:
        matrix: (rows, columns).
        limit: the magnitude at which the colours saturate, by default the largest.
        x_label, y_label: the axis labels.

    Returns:
        The definition, with the layer ``matrix``.
    """
    values = np.array(matrix, np.float32, ndmin=2, order="C")
    row_count, column_count = values.shape
    limit = float(limit or np.abs(values).max() or 1)
    extent = {"x": 0.5, "y": 0.5, "dw": column_count, "dh": row_count}
    layer = make_layer("image", _MATRIX_STYLE, image=[values], low=-limit, high=limit, **extent)
    x, y = Axis(x_label, (0.5, column_count + 0.5)), Axis(y_label, (row_count + 0.5, 0.5))
    return Definition(x, y, {"matrix": layer}, grid=False, size=(380, 320))


def plot_heat_map(matrix: ArrayLike, limit: float | None = None, **options: Any) -> Any:
    """Return a matrix as a HoloViews overlay. The arguments are those of `define_heat_map`."""
    return define_heat_map(matrix, limit, **options).to_holoviews()


class HeatMap(Plot):
    """The live view of `define_heat_map`. ``options`` are those of `Plot`."""

    def __init__(self, x_label: str = "Column", y_label: str = "Row", **options: Any) -> None:
        self._settings = {"x_label": x_label, "y_label": y_label}
        super().__init__(define_heat_map(np.zeros((2, 2)), None, **self._settings), **options)

    def update(self, matrix: ArrayLike, limit: float | None = None) -> Self:
        """Redraw and return this plot. The arguments are those of `define_heat_map`."""
        return self.show(define_heat_map(matrix, limit, **self._settings))


def define_grid_map(
    xs: Sequence[float],
    ys: Sequence[float],
    values: ArrayLike,
    digits: int = 2,
    *,
    x_label: str = "",
    y_label: str = "",
) -> Definition:
    """Define a grid of settings with a number in each cell, lighter where it is lower.

    The colour depends only on the number as printed. The scale is linear from the minimum, and saturates at the upper
    Tukey fence, so that one outlier does not make the other cells alike.

    Args:
        xs, ys: the settings of the columns and of the rows.
        values: (len(ys), len(xs)).
        digits: the decimals printed.
        x_label, y_label: the axis labels.

    Returns:
        The definition, with the layers ``cells``, ``numbers`` and ``selection``. Coordinates are cell indices.
    """
    texts = [f"{value:.{digits}f}" for value in np.ravel(values)]
    shades = _scale_to_unit_interval(np.array(texts, float))
    columns, rows = np.tile(np.arange(len(xs)), len(ys)), np.arange(len(ys)).repeat(len(xs))
    layers = {
        "cells": make_layer(
            "areas",
            Style(width=0),
            xs=[(column + 0.97 * _UNIT_SQUARE[0]).tolist() for column in columns],
            ys=[(row + 0.96 * _UNIT_SQUARE[1]).tolist() for row in rows],
            colour=[_SEQUENTIAL[round(shade * (len(_SEQUENTIAL) - 1))] for shade in shades],
        ),
        "numbers": make_layer(
            "text",
            Style(width=14),
            x=columns.tolist(),
            y=rows.tolist(),
            text=texts,
            colour=["#ffffff" if shade > 0.65 else "#111827" for shade in shades],
        ),
        "selection": make_layer("lines", _SELECTION_STYLE),
    }
    x, y = (
        Axis(label, (-0.5, max(len(grid), 1) - 0.5), ticks={index: f"{each:g}" for index, each in enumerate(grid)})
        for label, grid in ((x_label, xs), (y_label, ys))
    )
    return Definition(x, y, layers, grid=False)


def plot_grid_map(xs: Sequence[float], ys: Sequence[float], values: ArrayLike, **options: Any) -> Any:
    """Return a grid of numbers as a HoloViews overlay. The arguments are those of `define_grid_map`."""
    return define_grid_map(xs, ys, values, **options).to_holoviews()


class GridMap(Plot):
    """The live view of `define_grid_map`. ``options`` are those of `Plot`."""

    def __init__(self, x_label: str = "", y_label: str = "", **options: Any) -> None:
        self._settings = {"x_label": x_label, "y_label": y_label}
        self._xs: Sequence[float] = ()
        self._ys: Sequence[float] = ()
        super().__init__(define_grid_map((), (), (), 2, **self._settings), **options)

    def update(self, xs: Sequence[float], ys: Sequence[float], values: ArrayLike, digits: int = 2) -> Self:
        """Redraw and return this plot. The arguments are those of `define_grid_map`."""
        self._xs, self._ys = xs, ys
        return self._show_keeping(define_grid_map(xs, ys, values, digits, **self._settings), "selection")

    def mark(self, x: float, y: float) -> Self:
        """Outline the cell nearest to the settings ``x`` and ``y``, and return this plot."""
        column, row = (np.abs(np.subtract(grid, value)).argmin() for grid, value in ((self._xs, x), (self._ys, y)))
        xs, ys = [column + 0.94 * _UNIT_SQUARE[0]], [row + 0.92 * _UNIT_SQUARE[1]]
        return self._show_layers(selection=make_layer("lines", _SELECTION_STYLE, xs=xs, ys=ys, colour=VERMILLION))

    def on_cell(self, callback: Callable[[float, float], None]) -> None:
        """Call ``callback(x, y)`` with the settings of every cell that is clicked."""

        def handle_click(x: float, y: float) -> None:
            if 0 <= round(x) < len(self._xs) and 0 <= round(y) < len(self._ys):
                callback(self._xs[round(x)], self._ys[round(y)])

        self.on_point(handle_click)


def _scale_to_unit_interval(values: Any) -> Any:
    """Map ``values`` linearly to [0, 1], saturating at the upper Tukey fence. Non-finite values map to 1."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return np.ones(len(values))
    low, lower_quartile, upper_quartile, high = np.percentile(finite, [0, 25, 75, 100])
    span = min(high, upper_quartile + 1.5 * (upper_quartile - lower_quartile)) - low or high - low or 1
    return np.nan_to_num((values - low) / span, nan=1).clip(0, 1)
