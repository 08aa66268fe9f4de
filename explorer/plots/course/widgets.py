"""Controls that update plots: through the kernel in JupyterLab, and from stored states on a static page."""

import math
import os
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import panel as pn
from bokeh.layouts import column, row
from bokeh.models import CategoricalSlider, Checkbox, CustomJS, Div, Range1d

from explorer.plots.base import Plot

#: The environment variable that ``course-html`` sets in each kernel.
STATIC_VARIABLE = "PLDA_EXPLORER_STATIC"
#: The most combinations of control values that a static page stores.
MAX_STATE_COUNT = 32

_CONTROL_WIDTH = 230
_CAPTION_STYLE: dict[str, Any] = {"css_classes": ["readout"], "styles": {"font-size": "14px"}}
_SHOW_STATE = """
let index = 0
for (const control of controls) {
  const values = control.categories ?? [false, true]
  index = index * values.length + values.indexOf(control.categories ? control.value : control.active)
}
caption.text = captions[index]
models.forEach((model, position) => model.setv(states[index][position]))
"""


def slider(label: str, values: list[Any], value: Any) -> pn.widgets.DiscreteSlider:
    """Return a control named ``label`` that steps through ``values``, starting at ``value``."""
    options = {each if isinstance(each, str) else f"{each:g}": each for each in values}
    return pn.widgets.DiscreteSlider(label=label, options=options, value=value, width=_CONTROL_WIDTH)


def switch(label: str, value: bool = False) -> pn.widgets.Checkbox:
    """Return a checkbox named ``label``, starting at ``value``."""
    return pn.widgets.Checkbox(label=label, value=value, align="center")


def live(draw: Callable[..., str], *plots: Plot, **controls: pn.widgets.Widget) -> pn.Column:
    """Connect controls to plots.

    Args:
        draw: called with the controls' values, now and on every change. It updates ``plots`` and returns a caption.
        plots: shown in a row.
        controls: `slider` and `switch` widgets, by the name of ``draw``'s parameter.

    Returns:
        The layout. On a static page it responds if the controls have at most `MAX_STATE_COUNT` combinations.
    """
    is_static = STATIC_VARIABLE in os.environ
    if is_static and _count_states(list(controls.values())) <= MAX_STATE_COUNT:
        return pn.Column(pn.pane.Bokeh(_embed_states(draw, plots, controls)), sizing_mode="stretch_width")
    # Not a pane: changing one of those makes Panel fetch its style sheets from the network.
    caption = pn.widgets.StaticText(**_CAPTION_STYLE)

    def redraw(*_: object) -> None:
        caption.value = draw(**{name: control.value for name, control in controls.items()})

    redraw()
    for control in controls.values():
        control.param.watch(redraw, "value")
        control.disabled = is_static
    notes = [pn.widgets.StaticText(value="<i>These controls respond in plda-explorer lab.</i>")] * is_static
    return pn.Column(pn.Row(*controls.values(), *notes), caption, beside(*plots), sizing_mode="stretch_width")


def beside(*plots: Any) -> pn.Row:
    """Return ``plots``, each a `Plot` or a HoloViews object, in a row with independent axes."""
    panes = (plot.pane if isinstance(plot, Plot) else pn.pane.HoloViews(plot, linked_axes=False) for plot in plots)
    return pn.Row(*panes, sizing_mode="stretch_width")


def _get_values(control: Any) -> list[Any]:
    return [False, True] if isinstance(control, pn.widgets.Checkbox) else control.values


def _count_states(controls: list[Any]) -> float:
    is_discrete = all(isinstance(each, pn.widgets.Checkbox | pn.widgets.DiscreteSlider) for each in controls)
    return math.prod(len(_get_values(control)) for control in controls) if is_discrete else math.inf


def _embed_states(draw: Callable[..., str], plots: Sequence[Plot], controls: dict[str, Any]) -> Any:
    """Return a Bokeh layout that stores the plots' data for every combination of the controls' values.

    Panel's own ``embed`` records each state as a patch on the previous one, and a `Plot` patches only what changed,
    so it would show stale data after a jump between states.
    """
    sources = [renderer.data_source for plot in plots for renderer in plot.figure.renderers]
    ranges = [each for plot in plots for each in (plot.figure.x_range, plot.figure.y_range) if type(each) is Range1d]
    captions, states = [], []
    for values in product(*map(_get_values, controls.values())):
        captions.append(draw(**dict(zip(controls, values, strict=True))))
        limits = [{"start": each.start, "end": each.end} for each in ranges]
        states.append([*({"data": source.data} for source in sources), *limits])
    for index in range(len(sources)):
        if all(state[index]["data"] is states[0][index]["data"] for state in states):
            for state in states:
                state[index] = {}

    caption = Div(text=draw(**{name: control.value for name, control in controls.items()}), **_CAPTION_STYLE)
    widgets = [_create_bokeh_widget(control) for control in controls.values()]
    arguments = {"controls": widgets, "caption": caption, "captions": captions, "states": states}
    callback = CustomJS(args=arguments | {"models": [*sources, *ranges]}, code=_SHOW_STATE)
    for widget in widgets:
        widget.js_on_change("active" if isinstance(widget, Checkbox) else "value", callback)
    figures = row(*(plot.figure for plot in plots), sizing_mode="stretch_width")
    return column(row(*widgets, spacing=20), caption, figures, sizing_mode="stretch_width")


def _create_bokeh_widget(control: Any) -> Any:
    if isinstance(control, pn.widgets.Checkbox):
        return Checkbox(label=control.label, active=control.value, align="center")
    names = list(control.options)
    value = names[control.values.index(control.value)]
    return CategoricalSlider(title=control.label, categories=names, value=value, width=_CONTROL_WIDTH)
