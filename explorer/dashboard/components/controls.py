"""The Panel widgets of one setting, chosen by the kind that the settings schema declares."""

from collections.abc import Callable
from typing import Any, ClassVar

import panel as pn

from explorer.dashboard.components.card import read_assets
from explorer.dashboard.view import get_page_choices
from explorer.datasets.duration import Duration
from explorer.systems import Setting, get_system

_STYLE = {"stylesheets": [read_assets("widgets.css")], "margin": 0}
_SLIDER_STYLE = {**_STYLE, "show_value": False, "tooltips": False, "sizing_mode": "stretch_width"}


class Control:
    """Binds widgets to a setting. The page's template places them, with their labels.

    Args:
        setting: its declaration.
        on_change: called with the setting's name, its new value as text, and whether the gesture has ended.

    Attributes:
        widgets: by the name of their document root.
    """

    #: The macro in ``controls.html`` that lays it out.
    layout: ClassVar[str]

    def __init__(self, setting: Setting, on_change: Callable[[str, str, bool], None]) -> None:
        self.setting, self._on_change, self._is_writing = setting, on_change, False
        self.widget = self._create_widget()
        self.widgets = {setting.name: self.widget}
        self.widget.param.watch(self._handle_event, [*{"value", "value_throttled"} & set(self.widget.param)])

    def write(self, value: Any, disabled: bool) -> None:
        """Show ``value`` without reporting a change."""
        self._is_writing = True
        try:
            self._write_value(value)
        finally:
            self._is_writing = False
        for widget in self.widgets.values():
            widget.disabled = disabled

    def _create_widget(self) -> Any:
        raise NotImplementedError

    def _write_value(self, value: Any) -> None:
        self.widget.value = value

    def _read_text(self) -> str:
        return self.setting.format(self.widget.value)

    def _handle_event(self, *events: Any) -> None:
        if not self._is_writing:
            self._on_change(self.setting.name, self._read_text(), True)


class Switch(Control):
    layout = "switch"

    def _create_widget(self) -> Any:
        # Unlike pn.widgets.Switch, it renders a native input, which screen readers can operate.
        return pn.widgets.Checkbox(css_classes=["switch"], **_STYLE)


class Choice(Control):
    layout = "choice"

    def set_choices(self, choices: dict[str, str]) -> None:
        """Replace the options by ``choices``, value → label, without reporting a change."""
        self._is_writing = True
        self.widget.options = _invert(choices)
        self._is_writing = False

    def _create_widget(self) -> Any:
        options = _invert(get_page_choices(self.setting))
        return pn.widgets.RadioBoxGroup(options=options, inline=True, css_classes=["segments"], **_STYLE)


class Menu(Control):
    layout = "menu"

    def _create_widget(self) -> Any:
        return pn.widgets.Select(options=_invert(get_page_choices(self.setting)), sizing_mode="stretch_width", **_STYLE)


class SystemPicker(Control):
    layout = "picker"

    def _create_widget(self) -> Any:
        self._names: tuple[str, ...] = ()
        choices = get_page_choices(self.setting).items()
        options = {f"{name}\n{label or get_system(name).description}": name for name, label in choices}
        return pn.widgets.CheckBoxGroup(options=options, css_classes=["systems"], sizing_mode="stretch_width", **_STYLE)

    def _write_value(self, value: tuple[str, ...]) -> None:
        self._names = value
        if set(self.widget.value) != set(value):
            self.widget.value = list(value)

    def _read_text(self) -> str:
        # The widget lists its values in the order of its options; the table keeps the order of selection.
        selected = [name for name in dict.fromkeys([*self._names, *self.widget.value]) if name in self.widget.value]
        return ",".join(selected or self._names)


class Slider(Control):
    """A slider over the indices of the setting's stops.

    A checkbox selects the value that is not a number, if there is one: ``fitted``, ``auto``, ``whole``. The slider
    keeps its value meanwhile.
    """

    layout = "slider"

    def __init__(self, setting: Setting, on_change: Callable[[str, str, bool], None]) -> None:
        super().__init__(setting, on_change)
        self._checkbox = pn.widgets.Checkbox(**_STYLE)
        self._slider_text = self._read_text()
        if get_override_text(setting):
            self.widgets[f"{setting.name}_override"] = self._checkbox
            self._checkbox.param.watch(self._handle_checkbox, "value")

    def _create_widget(self) -> Any:
        initial = self._find_nearest_index(self.setting.default or self.setting.fallback or 0)
        return pn.widgets.IntSlider(start=0, end=len(self.setting.stops) - 1, value=initial, **_SLIDER_STYLE)

    def _write_value(self, value: Any) -> None:
        text = self.setting.format(value)
        self._checkbox.value = text == get_override_text(self.setting)
        if not self._checkbox.value:
            self._slider_text = text
            # Writing the position back during a drag would move the thumb to where it was.
            if text != self._read_text():
                self.widget.value = self._find_position(value)

    def _find_position(self, value: Any) -> Any:
        return self._find_nearest_index(value)

    def _find_nearest_index(self, value: float) -> int:
        stops = self.setting.stops
        return min(range(len(stops)), key=lambda index: abs(stops[index] - value))

    def _read_text(self) -> str:
        return self.setting.format(self.setting.stops[self.widget.value])

    def _handle_event(self, *events: Any) -> None:
        if not self._is_writing:
            is_released = any(event.name == "value_throttled" for event in events)
            self._on_change(self.setting.name, self._read_text(), is_released)

    def _handle_checkbox(self, event: Any) -> None:
        if not self._is_writing:
            text = get_override_text(self.setting) if event.new else self._slider_text
            self._on_change(self.setting.name, str(text), True)


class DurationSlider(Slider):
    def _create_widget(self) -> Any:
        initial = self._find_position(self.setting.default)
        # The browser can send 5.999… for 6, which IntRangeSlider would truncate.
        return pn.widgets.RangeSlider(step=1, start=0, end=len(self.setting.stops) - 1, value=initial, **_SLIDER_STYLE)

    def _find_position(self, value: Duration) -> Any:
        return self._find_nearest_index(value.low), self._find_nearest_index(value.high)

    def _read_text(self) -> str:
        return str(Duration(*(self.setting.stops[round(index)] for index in self.widget.value)))


def get_control_class(setting: Setting) -> type[Control]:
    """Return the class of the control for ``setting``."""
    classes = {"boolean": Switch, "choice": Choice, "text": Menu, "systems": SystemPicker, "duration": DurationSlider}
    return classes.get(setting.kind, Slider)


def get_override_text(setting: Setting) -> str | None:
    """Return the text of the value that a checkbox beside the slider of ``setting`` selects, if there is one."""
    return "whole" if setting.kind == "duration" else setting.none_text


def _invert(choices: dict[str, str]) -> dict[str, str]:
    return {label: value for value, label in choices.items()}
