"""The course's diagrams, drawn by Matplotlib as SVG."""

import base64
import io
from collections.abc import Collection, Mapping, Sequence
from html import escape
from typing import Any

from explorer.plots.colours import BLUE
from explorer.plots.definition import INK

#: Each stage's name and its output.
_STAGES = {
    "audio": "samples",
    "front end": "MFCC frames",
    "UBM": "Baum–Welch\nstatistics",
    "extractor": "i-vector and\nits covariance",
    "back end": "score",
    "calibration": "log-likelihood\nratio",
    "threshold": "accept or\nreject",
}
_HIGHLIGHT, _SHADE = f"{BLUE}40", "#d1d5db"
_NODE_RADIUS = 0.3


def draw_pipeline(*highlighted: str) -> Any:
    """Draw the stages of a speaker-verification system.

    Args:
        highlighted: the names of the stages to shade, such as ``"back end"``.

    Returns:
        An image for a notebook to display.
    """
    axes = _create_axes((-0.7, 1.45 * len(_STAGES) - 0.75), (-0.85, 0.35))
    for index, (stage, output) in enumerate(_STAGES.items()):
        x = 1.45 * index
        _add_box(axes, (x - 0.55, -0.25, x + 0.55, 0.25), _HIGHLIGHT if stage in highlighted else "white")
        axes.text(x, 0, stage, ha="center", va="center", size=11, color=INK)
        axes.text(x, -0.35, output, ha="center", va="top", size=9.5, color=INK, style="italic")
        if index:
            _add_arrow(axes, complex(x - 0.9, 0), complex(x - 0.55, 0))
    return _convert_to_image(axes, f"The pipeline: {', then '.join(_STAGES)}.")


def draw_graphical_model(
    nodes: Mapping[str, tuple[float, float]],
    edges: Sequence[tuple[str, str]],
    observed: Collection[str] = (),
    plates: Mapping[str, Collection[str]] | None = None,
) -> Any:
    """Draw a directed graphical model.

    Args:
        nodes: each random variable's position in inches, by its name in TeX.
        edges: (parent, child) pairs.
        observed: the nodes to shade; the others are latent.
        plates: the nodes that each plate repeats, by the plate's label. An outer plate follows those inside it.

    Returns:
        An image for a notebook to display.
    """
    from matplotlib.patches import Circle

    def get_bounds(names: Collection[str], margin: float) -> tuple[float, float, float, float]:
        xs, ys = zip(*(nodes[name] for name in names), strict=True)
        return min(xs) - margin, min(ys) - 1.5 * margin, max(xs) + margin, max(ys) + margin

    plates = plates or {}
    left, bottom, right, top = get_bounds(nodes, 0.35 + 0.15 * len(plates))
    axes = _create_axes((left, right), (bottom, top))
    for label, names in plates.items():
        depth = sum(set(inner) < set(names) for inner in plates.values())
        bounds = get_bounds(names, 0.45 + 0.16 * depth)
        _add_box(axes, bounds, "none")
        axes.text(bounds[2] - 0.06, bounds[1] + 0.04, label, ha="right", va="bottom", size=9, color=INK)
    for name, position in nodes.items():
        axes.add_patch(Circle(position, _NODE_RADIUS, facecolor=_SHADE if name in observed else "white", edgecolor=INK))
        axes.text(*position, f"${name}$", ha="center", va="center", size=14, color=INK)
    for parent, child in edges:
        start, end = complex(*nodes[parent]), complex(*nodes[child])
        offset = _NODE_RADIUS * (end - start) / abs(end - start)
        _add_arrow(axes, start + offset, end - offset)
    arrows = "; ".join(f"{parent} to {child}" for parent, child in edges)
    return _convert_to_image(axes, f"A graphical model with the arrows {arrows}. Observed: {', '.join(observed)}.")


def _create_axes(x_limits: tuple[float, float], y_limits: tuple[float, float]) -> Any:
    """Axes whose unit is an inch, on a figure that pyplot does not track."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(x_limits[1] - x_limits[0], y_limits[1] - y_limits[0]))
    axes = figure.add_axes((0, 0, 1, 1), xlim=x_limits, ylim=y_limits)
    axes.set_axis_off()
    return axes


def _add_box(axes: Any, bounds: tuple[float, float, float, float], colour: str) -> None:
    left, bottom, right, top = bounds
    axes.fill([left, right, right, left], [bottom, bottom, top, top], facecolor=colour, edgecolor=INK, linewidth=0.8)


def _add_arrow(axes: Any, start: complex, end: complex) -> None:
    style = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (end.real, end.imag), (start.real, start.imag), arrowprops=style)


def _convert_to_image(axes: Any, description: str) -> Any:
    from IPython.display import HTML

    axes.figure.savefig(svg := io.BytesIO(), format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return HTML(f'<img alt="{escape(description)}" src="{source}">')
