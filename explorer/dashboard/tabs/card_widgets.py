"""Panel widgets for the inside of a card, for state that is the tab's own and not a setting."""

from collections.abc import Callable, Mapping
from typing import Any

import panel as pn
from bokeh.models import CustomJSTickFormatter

from explorer.dashboard.components.card import read_assets

_STYLE: dict[str, Any] = {
    "stylesheets": [read_assets("widgets.css"), "div { color: var(--ink); }"],
    "sizing_mode": "stretch_width",
    "margin": (3, 0),
}


class OptionSlider(pn.widgets.IntSlider):
    """A slider over the indices of some options. Unlike `DiscreteSlider`'s, its title is beside its handle in the DOM,
    where the page finds it for screen readers.

    Args:
        label: its title.
        options: text → value.
        selected: the value at which it starts.
        on_change: called as it moves.
    """

    def __init__(self, label: str, options: Mapping[str, Any], selected: Any, on_change: Callable[[], object]) -> None:
        values = list(options.values())
        formatter = CustomJSTickFormatter(args={"texts": list(options)}, code="return texts[Math.round(tick)]")
        bounds = {"start": 0, "end": len(values) - 1, "value": values.index(selected)}
        super().__init__(label=label, format=formatter, tooltips=False, **bounds, **_STYLE)
        self.option_values = values
        self.param.watch(lambda _: on_change(), "value")

    @property
    def selected(self) -> Any:
        """The value of the option at the handle."""
        return self.option_values[self.value or 0]


def create_menu(label: str, options: Mapping[str, Any], value: Any, on_change: Callable[[], object]) -> Any:
    """Return a menu of ``options``, text → value, that starts at ``value`` and calls ``on_change`` on a selection."""
    menu = pn.widgets.Select(label=label, options=dict(options), value=value, **_STYLE)
    menu.param.watch(lambda _: on_change(), "value")
    return menu


def stack_widgets(*widgets: Any) -> pn.Column:
    """Return ``widgets`` in a column that fills its card."""
    return pn.Column(*widgets, sizing_mode="stretch_width", margin=0)
