"""The live view of a plot's definition."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import panel as pn
from bokeh.events import Pan, Tap
from bokeh.models import Range1d

from explorer.errors import InputError
from explorer.plots.definition import Axis, Definition, Layer, Limits
from explorer.plots.export import export_plot


class Plot:
    """A Bokeh figure that is rendered once and then updated in place. It displays in a notebook or a Panel layout.

    Dragging pans, Ctrl with the wheel zooms, and a zoom is kept until an update changes the axis limits.

    Args:
        definition: what to show first.
        title: text above the plot.
        width, height: pixels, by default the definition's. Without a width, the plot fills its container.
        x_range, y_range: fixed axis limits, which override those of every definition.
        options: properties of the Bokeh figure.

    Attributes:
        figure: the Bokeh figure. Its renderers are named after the definition's layers.
    """

    def __init__(
        self,
        definition: Definition,
        *,
        title: str = "",
        width: int | None = None,
        height: int | None = None,
        x_range: Limits | None = None,
        y_range: Limits | None = None,
        **options: Any,
    ) -> None:
        from explorer.plots.figures import create_figure

        self._size = width, height = width or definition.size[0], height or definition.size[1]
        self._fixed_limits = x_range, y_range
        self.figure: Any = create_figure(definition)
        self.figure.title.update(text=title or definition.title, visible=bool(title or definition.title))
        sizing = {"sizing_mode": "fixed"} if width else {"sizing_mode": "stretch_width", "max_width": 760}
        self.figure.update(**({"width": width, "height": height, "max_width": None} | sizing | options))
        for name, limits in (("x_range", x_range), ("y_range", y_range)):
            if limits is not None:
                setattr(self.figure, name, Range1d(*limits))
        self._renderers = {renderer.name: renderer for renderer in self.figure.renderers}
        self._axis_models = self.figure.xaxis[0], self.figure.yaxis[0]
        self._definition = definition
        self._update_figure(definition, None)

    @cached_property
    def pane(self) -> pn.pane.Bokeh:
        """The figure as a Panel object."""
        return pn.pane.Bokeh(self.figure)

    def __panel__(self) -> pn.pane.Bokeh:
        return self.pane

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return self.pane._repr_mimebundle_(include, exclude)

    def show(self, definition: Definition) -> Self:
        """Show ``definition``, sending the browser only what has changed, and return this plot.

        Raises:
            InputError: its layers, styles, scales or legend differ from those that the plot was built with.
        """
        from explorer.plots.figures import get_structure

        if get_structure(definition) != get_structure(self._definition):
            raise InputError(
                f"definition must have the layers {list(self._definition.layers)}, and the styles, scales and legend "
                f"that the plot was built with; got the layers {list(definition.layers)}."
            )
        previous, self._definition = self._definition, definition
        self._update_figure(definition, previous)
        # pn.state.served would inspect the call stack, which takes longer than the update.
        if "pane" in vars(self) and not getattr(self.figure.document, "session_context", None):
            pn.io.push_notebook(self.pane)
        return self

    def get_definition(self) -> Definition:
        """Return the definition of what the figure shows now, with its title, axis labels and zoom."""
        axes = []
        for axis, model, shown in zip(self._get_axes(), self._axis_models, self._get_ranges(), strict=True):
            limits = (shown.start, shown.end) if isinstance(shown, Range1d) else axis.limits
            axes.append(replace(axis, label=model.axis_label or "", limits=limits))
        return replace(self._definition, x=axes[0], y=axes[1], title=self.figure.title.text, size=self._size)

    def to_holoviews(self) -> Any:
        """Return what the figure shows now as a HoloViews overlay."""
        return self.get_definition().to_holoviews()

    def export(self, file_format: str, title: str = "") -> bytes:
        """Return what the figure shows now as a ``png``, ``svg`` or ``pdf`` file, with ``title`` if it is given."""
        return export_plot(self.get_definition(), file_format, title)

    def on_point(self, callback: Callable[[float, float], None], drag: bool = False) -> None:
        """Call ``callback(x, y)`` on every click. With ``drag``, call it during a drag too, which then does not pan."""

        def handle_event(event: Any) -> None:
            if np.isfinite(np.array([event.x, event.y], float)).all():
                with pn.io.hold():  # one message, and one repaint, for all that the callback changes
                    callback(event.x, event.y)

        if drag:
            self.figure.toolbar.active_drag = None
        for event_type in (Tap, Pan) if drag else (Tap,):
            self.figure.on_event(event_type, handle_event)

    def _show_keeping(self, definition: Definition, name: str) -> Self:
        """Show ``definition``, but keep the current layer ``name``."""
        return self.show(definition.with_layers(**{name: self._definition.layers[name]}))

    def _show_layers(self, **layers: Layer) -> Self:
        return self.show(self._definition.with_layers(**layers))

    def _get_axes(self) -> tuple[Axis, Axis]:
        return self._definition.x, self._definition.y

    def _get_ranges(self) -> tuple[Any, Any]:
        return self.figure.x_range, self.figure.y_range

    def _update_figure(self, definition: Definition, previous: Definition | None) -> None:
        from explorer.plots.figures import CORNERS, get_source_data

        for name, layer in definition.layers.items():
            if previous is None or not _are_equal(layer.columns, previous.layers[name].columns):
                # Not under Bokeh's validate(False): it is global, and corrupts a figure that another thread builds.
                self._renderers[name].data_source.data = get_source_data(layer)
                for low, high in zip(layer.columns.get("low", ()), layer.columns.get("high", ()), strict=True):
                    self._renderers[name].glyph.color_mapper.update(low=low, high=high)
        corners = {"x": list(definition.x.limits), "y": list(definition.y.limits)}
        if definition.equal_scales and self._renderers[CORNERS].data_source.data != corners:
            self._renderers[CORNERS].data_source.data = corners
        old_axes = (None, None) if previous is None else (previous.x, previous.y)
        for axis, old, model, shown, fixed in zip(
            self._get_axes(), old_axes, self._axis_models, self._get_ranges(), self._fixed_limits, strict=True
        ):
            if old is None or axis.label != old.label:
                model.axis_label = axis.label
            if axis.ticks is not None and (old is None or axis.ticks != old.ticks):
                model.ticker.ticks, model.major_label_overrides = list(axis.ticks), dict(axis.ticks)
            if isinstance(shown, Range1d) and fixed is None and (old is None or axis.limits != old.limits):
                start, end = map(float, axis.limits)
                shown.update(start=start, end=end, reset_start=start, reset_end=end)


def _are_equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if isinstance(first, dict):
        return all(_are_equal(column, second[name]) for name, column in first.items())
    if isinstance(first, list) and isinstance(second, list) and first and not np.isscalar(first[0]):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    return first == second if isinstance(first, list) and isinstance(second, list) else np.array_equal(first, second)
