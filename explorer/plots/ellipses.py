"""Two-dimensional Gaussians as ellipses."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats
from explorer.plots.base import Plot
from explorer.plots.colours import assign_strokes
from explorer.plots.definition import Axis, Definition, Style, compute_limits, make_layer

Gaussians = Mapping[str, tuple[ArrayLike, ArrayLike]]

_ANGLES = np.linspace(0, 2 * np.pi, 97)
_UNIT_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


def compute_outline(mean: ArrayLike, covariance: ArrayLike, deviations: float) -> Floats:
    """Return the (2, 97) vertices of the closed curve at Mahalanobis distance ``deviations`` from ``mean``."""
    variances, axes = np.linalg.eigh(np.asarray(covariance, float))
    return np.reshape(mean, (2, 1)) + deviations * axes * np.sqrt(variances.clip(0)) @ _UNIT_CIRCLE


def define_ellipses(
    gaussians: Gaussians,
    points: Mapping[str, ArrayLike] | None = None,
    colours: Mapping[str, str] | None = None,
    *,
    x_label: str = "",
    y_label: str = "",
    deviations: float = 2.0,
    legend: str | None = "right",
    match_aspect: bool = True,
) -> Definition:
    """Define a plot of one contour of each Gaussian.

    Args:
        gaussians: ``{name: (mean, covariance)}``, of shapes (2,) and (2, 2), or stacks of (n, 2) and (n, 2, 2).
        points: ``{name: (n, 2) array}``, drawn in the colour of the same name.
        colours: colours by name, which override the defaults.
        x_label, y_label: the axis labels.
        deviations: the contours' distance from their means, in standard deviations.
        legend: a corner such as ``top_right``, ``above``, ``right`` or None.
        match_aspect: whether both axes have the same scale.

    Returns:
        The definition, with the layers ``ellipses`` and ``points``.
    """
    names = list(dict.fromkeys([*gaussians, *(points or {})]))
    palette = {name: colour for name, (colour, _) in zip(names, assign_strokes(names, colours), strict=True)}
    outlines, labels, rows = [], [], []
    for name, (means, covariances) in gaussians.items():
        for mean, covariance in zip(np.reshape(means, (-1, 2)), np.reshape(covariances, (-1, 2, 2)), strict=True):
            outlines.append(compute_outline(mean, covariance, deviations))
            labels.append(name)
            rows.append((*mean, 7, palette[name]))
    for name, cloud in (points or {}).items():
        rows += [(*point, 4, palette[name]) for point in np.reshape(cloud, (-1, 2))]
    markers = {name: [row[index] for row in rows] for index, name in enumerate(("x", "y", "size", "colour"))}
    xs, ys = ([outline[axis] for outline in outlines] for axis in (0, 1))
    style = Style(2, 0.1, in_legend=True)
    layers = {
        "ellipses": make_layer("areas", style, xs=xs, ys=ys, label=labels, colour=[palette[name] for name in labels]),
        "points": make_layer("points", Style(width=0), **markers),
    }
    x, y = Axis(x_label, compute_limits([*xs, markers["x"]])), Axis(y_label, compute_limits([*ys, markers["y"]]))
    return Definition(x, y, layers, legend, equal_scales=match_aspect)


def plot_ellipses(gaussians: Gaussians, points: Mapping[str, ArrayLike] | None = None, **options: Any) -> Any:
    """Return Gaussians as a HoloViews overlay. The arguments are those of `define_ellipses`."""
    return define_ellipses(gaussians, points, **options).to_holoviews()


class EllipsePlot(Plot):
    """The live view of `define_ellipses`. ``options`` are those of `Plot`."""

    def __init__(
        self,
        x_label: str = "",
        y_label: str = "",
        *,
        deviations: float = 2.0,
        legend: str | None = "right",
        match_aspect: bool = True,
        **options: Any,
    ) -> None:
        self._settings: dict[str, Any] = {"x_label": x_label, "y_label": y_label, "deviations": deviations}
        self._settings |= {"legend": legend, "match_aspect": match_aspect}
        super().__init__(define_ellipses({}, **self._settings), **options)

    def update(
        self,
        gaussians: Gaussians,
        points: Mapping[str, ArrayLike] | None = None,
        colours: Mapping[str, str] | None = None,
    ) -> Self:
        """Redraw and return this plot. The arguments are those of `define_ellipses`."""
        return self.show(define_ellipses(gaussians, points, colours, **self._settings))
