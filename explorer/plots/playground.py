"""Plots of the two-dimensional models in `explorer.experiments.playground`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from bokeh.events import PanEnd, PanStart

from explorer.arrays import Floats
from explorer.experiments.playground import EMStep, MetricView, ResidualView, Trial
from explorer.experiments.playground.em import TRUE_BETWEEN, TRUE_WITHIN
from explorer.plots.base import Plot
from explorer.plots.colours import BLUE, DIFFERENT, GREEN, GREY, ORANGE, PURPLE, SAME, VERMILLION, get_stroke
from explorer.plots.definition import MID_INK, Axis, Definition, Layer, Style, make_layer
from explorer.plots.ellipses import compute_outline

_SIDES = {"enrol": ("enrolment", GREEN), "test": ("test", ORANGE)}
_TRIAL_LIMITS = 2.6, 1.8
_ORIGIN = np.zeros(2)
_DEVIATIONS = 2.0
# An eigenvalue of M below this is drawn as this, so that the margin becomes two lines across the frame.
_MIN_EIGENVALUE = 1e-3

#: An outline's (2, vertices) coordinates, colour and dash pattern, by label.
_Outlines = Mapping[str, tuple[Floats, str, str]]


def define_trial(trial: Trial, systems: Sequence[str] = ("plda", "fp")) -> Definition:
    """Define a plot of a trial: both utterances, their uncertainty at one standard deviation, and score contours.

    Args:
        trial: the utterances.
        systems: each gets a thick contour, where a test vector would score 0, and a thin one through the test vector.

    Returns:
        The definition.
    """
    contours = {name: trial.compute_contours(name) for name in systems}
    # An approximation is dashed, so that the exact contour shows through where they coincide.
    strokes = {name: (get_stroke(name)[0], "solid" if name in ("plda", "fp") else "dashed") for name in systems}

    def get_outlines(get_level: Callable[[str], float]) -> _Outlines:
        return {
            name: (compute_outline(each.centre, each.covariance, each.get_radius(get_level(name))), *strokes[name])
            for name, each in contours.items()
        }

    points = np.array([trial.enrol, trial.test])
    ellipses = [compute_outline(getattr(trial, side), trial.get_covariance(side), 1) for side in _SIDES]
    (x, y), (names, colours) = points.T.tolist(), map(list, zip(*_SIDES.values(), strict=True))
    layers = {
        "uncertainty": _make_areas(ellipses, Style(1, 0.25), colour=colours),
        "through_test": _make_lines(get_outlines(lambda name: contours[name].score), Style(1, 0.6)),
        "zero_contours": _make_lines(get_outlines(lambda name: 0), Style(in_legend=True)),
        "utterances": make_layer("points", Style(width=1.5), x=x, y=y, colour=colours, size=16),
        "names": make_layer("text", Style(width=14), x=x, y=[each + 0.28 for each in y], text=names, colour=colours),
    }
    return _define_plane(layers, _TRIAL_LIMITS, "First coordinate", "Second coordinate", 460)


def define_residual(view: ResidualView) -> Definition:
    """Define a plot of W, of W + C, and of the diagonal that Q_Λ keeps, in the coordinates of ``view``."""
    within, exact, kept = (compute_outline(_ORIGIN, each, _DEVIATIONS) for each in (view.within, view.exact, view.kept))
    lines = {"W": (within, GREY, "solid"), "W + C": (exact, PURPLE, "solid"), "kept": (kept, VERMILLION, "dashed")}
    layers = {
        "area": _make_areas([exact], Style(0, 0.15), colour=PURPLE),
        "outlines": _make_lines(lines, Style(in_legend=True)),
    }
    limit = 1.1 * float(np.abs(exact).max())
    return _define_plane(layers, (limit, limit), "First basis coordinate", "Second basis coordinate")


def define_em_step(step: EMStep) -> Definition:
    """Define a plot of the vectors, speakers' posterior means, B and W of ``step``, with the true B and W dotted."""
    mean, vectors = step.plda.mean, step.vectors.reshape(-1, 2)

    def make_outlines(between: Floats, within: Floats, dash: str) -> _Outlines:
        covariances = {"B, between": (between, BLUE), "W, within": (within, VERMILLION)}
        return {
            label: (compute_outline(mean, covariance, _DEVIATIONS), colour, dash)
            for label, (covariance, colour) in covariances.items()
        }

    estimates = make_outlines(step.between_covariance, step.plda.residual_covariance, "solid")
    layers = {
        "vectors": _make_points(vectors, Style(0, 0.45), colour=MID_INK, size=3),
        "speakers": _make_points(step.speaker_means, Style(0, 0.7), colour=BLUE, size=4),
        "truth": _make_lines(make_outlines(TRUE_BETWEEN, TRUE_WITHIN, "dotted"), Style(width=2)),
        "estimates": _make_lines(estimates, Style(in_legend=True)),
    }
    return _define_plane(layers, (3.2, 2.8), "First coordinate", "Second coordinate")


def define_metric(view: MetricView) -> Definition:
    """Define a plot of the pair differences of ``view``, the margin xᵀ M x = 1, and rings on the active pairs."""
    eigenvalues, axes = np.linalg.eigh(view.metric.matrix)
    inverse = axes / eigenvalues.clip(_MIN_EIGENVALUE) @ axes.T
    active = view.dissimilar[view.is_active]
    counts = [len(view.similar), len(view.dissimilar)]
    layers = {
        "pairs": _make_points(
            np.vstack([view.similar, view.dissimilar]),
            Style(0, 0.9, in_legend=True),
            colour=np.repeat([SAME, DIFFERENT], counts).tolist(),
            label=np.repeat(["similar", "dissimilar"], counts).tolist(),
            size=5,
        ),
        "active": make_layer("rings", Style(width=1), x=active[:, 0], y=active[:, 1], colour=VERMILLION, size=10),
        "identity": _make_lines({"I": (compute_outline(_ORIGIN, np.eye(2), 1), GREY, "dotted")}, Style(width=2)),
        "margin": _make_lines({"margin": (compute_outline(_ORIGIN, inverse, 1), GREEN, "solid")}, Style()),
    }
    return _define_plane(layers, (2.0, 2.0), "Difference, first coordinate", "Difference, second coordinate")


def plot_trial(trial: Trial, systems: Sequence[str] = ("plda", "fp")) -> Any:
    """Return `define_trial`'s plot as a HoloViews overlay."""
    return define_trial(trial, systems).to_holoviews()


def plot_residual(view: ResidualView) -> Any:
    """Return `define_residual`'s plot as a HoloViews overlay."""
    return define_residual(view).to_holoviews()


def plot_em_step(step: EMStep) -> Any:
    """Return `define_em_step`'s plot as a HoloViews overlay."""
    return define_em_step(step).to_holoviews()


def plot_metric(view: MetricView) -> Any:
    """Return `define_metric`'s plot as a HoloViews overlay."""
    return define_metric(view).to_holoviews()


class TrialPlot(Plot):
    """The live view of `define_trial`, in which a drag or a click moves the nearer utterance.

    Args:
        trial: by default ``Trial()``.
        systems: as in `define_trial`.
        options: those of `Plot`.

    Attributes:
        trial, systems: what is shown.
        on_move: called with no arguments after an utterance has been moved and redrawn.
    """

    def __init__(self, trial: Trial | None = None, systems: Sequence[str] = ("plda", "fp"), **options: Any) -> None:
        self.trial, self.systems = trial or Trial(), systems
        self.on_move: Callable[[], None] = lambda: None
        self._dragged_side: str | None = None
        super().__init__(define_trial(self.trial, systems), **options)
        self.figure.on_event(PanStart, self._start_drag)
        self.figure.on_event(PanEnd, self._end_drag)
        self.on_point(self._move_utterance, drag=True)

    def update(self, systems: Sequence[str] | None = None, **changes: Any) -> Self:
        """Redraw with other ``systems`` or with ``changes`` to the attributes of `trial`, and return this plot."""
        self.trial, self.systems = replace(self.trial, **changes), self.systems if systems is None else systems
        return self.show(define_trial(self.trial, self.systems))

    def _start_drag(self, event: Any) -> None:
        self._dragged_side = None if None in (event.x, event.y) else self._find_nearer_side(event.x, event.y)

    def _end_drag(self, event: Any) -> None:
        self._dragged_side = None

    def _find_nearer_side(self, x: float, y: float) -> str:
        return min(_SIDES, key=lambda side: float(np.hypot(*np.subtract(getattr(self.trial, side), (x, y)))))

    def _move_utterance(self, x: float, y: float) -> None:
        # The browser reports the limits, which depend on the frame's shape and the zoom. Until then they are NaN.
        shown = np.array([(each.start, each.end) for each in self._get_ranges()], float).T
        low, high = shown if np.isfinite(shown).all() else (np.negative(_TRIAL_LIMITS), _TRIAL_LIMITS)
        position = np.clip((x, y), low, high).round(2).tolist()
        self.update(None, **{self._dragged_side or self._find_nearer_side(x, y): tuple(position)})
        self.on_move()


def _define_plane(
    layers: dict[str, Layer], limits: tuple[float, float], x_label: str, y_label: str, height: int = 360
) -> Definition:
    x, y = Axis(x_label, (-limits[0], limits[0])), Axis(y_label, (-limits[1], limits[1]))
    return Definition(x, y, layers, "above", equal_scales=True, size=(None, height))


def _make_lines(outlines: _Outlines, style: Style) -> Layer:
    vertices, colours, dashes = ([outline[index] for outline in outlines.values()] for index in range(3))
    xs, ys = ([each[axis] for each in vertices] for axis in (0, 1))
    return make_layer("lines", style, xs=xs, ys=ys, colour=colours, dash=dashes, label=list(outlines))


def _make_areas(outlines: list[Floats], style: Style, **columns: Any) -> Layer:
    return make_layer("areas", style, xs=[x for x, _ in outlines], ys=[y for _, y in outlines], **columns)


def _make_points(points: Floats, style: Style, **columns: Any) -> Layer:
    return make_layer("points", style, x=points[:, 0].copy(), y=points[:, 1].copy(), **columns)
