"""Everything that the page shows, as one frozen value that a URL's query restores."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import urlencode

from explorer.datasets.duration import Duration
from explorer.datasets.own import OwnDataset
from explorer.errors import InputError
from explorer.evaluation import COSTS
from explorer.experiments import Settings
from explorer.experiments.protocol import ProtocolDataset
from explorer.experiments.schema import BOTH_SIDES, SYSTEMS
from explorer.experiments.settings import SETTINGS
from explorer.systems import SYSTEM_NAMES, Setting

#: The settings that have a control. A URL may set no others.
PAGE_SETTINGS = {name: setting for name, setting in SETTINGS.items() if setting.group}
MAX_SYSTEM_COUNT = 10
#: The data that a session can bring.
UploadedDataset = OwnDataset | ProtocolDataset

_MAX_CHANGE_COUNT = 60
_MAX_VALUE_LENGTH = 300
# The data set selects the default systems, and M bounds S, so these two are applied first.
_PRIORITIES = {"data": -2, "dimension": -1}


def _parse_finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def _declare_option(name: str, kind: Any, **options: Any) -> Callable[[str], Any]:
    return Setting(name, "", "", None, kind, **options).parse


def _declare_choice(name: str, *choices: str) -> Callable[[str], Any]:
    return _declare_option(name, "choice", choices=dict.fromkeys(choices, ""))


_OPTION_PARSERS: dict[str, Callable[[str], Any]] = {
    "tab": str.lower,
    "focus": lambda text: SYSTEMS.parse(text)[0],
    "threshold": _declare_option("threshold", "text", convert=_parse_finite, metavar="a finite number"),
    "vary": _declare_choice("vary", "both", "test"),
    "time": _declare_choice("time", "all", "utterance", "set", "trial"),
    "memory": _declare_choice("memory", "all", "posterior", "model"),
    "example": _declare_option("example", "integer", bounds=(1, 10_000)),
    "lesson": str.lower,
    "step": _declare_option("step", "integer", bounds=(1, 10_000)),
}


@dataclass(frozen=True)
class View:
    """The settings, and the options of the tabs.

    Attributes:
        focus: the entry of ``settings.systems`` whose scores the histograms show; by default the first.
        threshold: on those scores; by default the one of minimum cost.
        vary: which sides of a trial the Duration tab cuts.
        time, memory: which costs the Cost tab plots.
        example: the number of the speaker that Inside FP-PLDA shows.
        lesson, step: the name of the open lesson, and the number of its step.
    """

    settings: Settings = field(default_factory=Settings)
    tab: str = "compare"
    focus: str | None = None
    threshold: float | None = None
    vary: str = "both"
    time: str = "all"
    memory: str = "all"
    example: int = 1
    lesson: str | None = None
    step: int = 1

    def apply_changes(self, changes: Mapping[str, str]) -> tuple[Self, list[str]]:
        """Apply every valid change.

        Args:
            changes: URL parameter → text. Empty text selects the default.

        Returns:
            The changed copy, and an error message for each change that was ignored.
        """
        view, errors = self, []
        items = list(changes.items())[:_MAX_CHANGE_COUNT]
        for name, text in sorted(items, key=lambda item: _PRIORITIES.get(item[0], 0)):
            try:
                view = view._apply_change(name, text[:_MAX_VALUE_LENGTH].strip())
            except InputError as error:
                errors.append(f"Ignored {name[:30]}={text[:60]}. {error}")
        view = replace(view, focus=view._find_focus_entry())
        if "threshold" not in changes and view._get_score_scale() != self._get_score_scale():
            view = replace(view, threshold=None)
        return view, errors

    def format_query(self, base: "View | None" = None) -> dict[str, str]:
        """Return the changes that turn ``base``, by default the opening view, into this view."""
        base = base or View()
        query = {name: value for name in _OPTION_PARSERS if (value := getattr(self, name)) != getattr(base, name)}
        if self.threshold is not None:
            query["threshold"] = self.threshold
        texts = {name: "" if value is None else str(value) for name, value in query.items()}
        for name, setting in PAGE_SETTINGS.items():
            if (value := getattr(self.settings, name)) != getattr(base.settings, name):
                texts[name] = setting.format(value)
            # These two also change the systems and S.
            if name in _PRIORITIES and name in texts:
                base = base._apply_change(name, texts[name])
        return texts

    def _apply_change(self, name: str, text: str) -> Self:
        if name in _OPTION_PARSERS:
            return replace(self, **{name: _OPTION_PARSERS[name](text) if text else getattr(View, name)})
        if name in BOTH_SIDES:
            enrol, test = BOTH_SIDES[name]
            return self._apply_change(enrol.name, text)._apply_change(test.name, text)
        if name not in PAGE_SETTINGS:
            raise InputError("The page has no such control.")
        value = SETTINGS[name].parse(text) if text else self.settings.get_default(name)
        check_page_range(SETTINGS[name], value)
        return replace(self, settings=self.settings.replace(**{name: value}))

    def _find_focus_entry(self) -> str | None:
        """`focus` as an entry of the systems, so that it follows ``fp-switches`` when a switch renames the system."""
        entries = self.settings.systems
        return next((entry for entry in entries if self.focus in (entry, resolve_system(self.settings, entry))), None)

    def _get_score_scale(self) -> tuple[str, str]:
        return self.settings.data, resolve_system(self.settings, self.focus or self.settings.systems[0])


def resolve_system(settings: Settings, entry: str) -> str:
    """Return the name of the system that an ``entry`` of ``settings.systems``, such as ``fp-switches``, stands for."""
    return dict(zip(SYSTEMS.choices, (settings.switched_system, settings.paired_system), strict=True)).get(entry, entry)


def encode_query(changes: Mapping[str, object]) -> str:
    """Return ``changes`` as a URL's query."""
    return urlencode(changes, safe=":,")


def get_page_choices(setting: Setting) -> dict[str, str]:
    """Return value → label for the control of a ``setting`` that is not a slider or a switch."""
    if setting.name == "cost":
        return {name: f"{name}: miss + {cost.ratio:g} × false accept" for name, cost in COSTS.items()}
    return {**setting.choices, **(dict.fromkeys(SYSTEM_NAMES, "") if setting.kind == "systems" else {})}


def check_page_range(setting: Setting, value: Any) -> None:
    """Raise `InputError` if ``value`` is valid for ``setting`` but outside what its control offers."""
    if value is None or (isinstance(value, Duration) and value.is_whole):
        return
    if setting.stops:
        low, high = setting.stops[0], setting.stops[-1]
        ends = (value.low, value.high) if isinstance(value, Duration) else (value,)
        if not all(low <= end <= high for end in ends):
            raise InputError(f"On the page it must be between {low:g} and {high:g}.")
    elif setting.kind == "systems":
        if len(value) > MAX_SYSTEM_COUNT:
            raise InputError(f"The page compares at most {MAX_SYSTEM_COUNT} systems; got {len(value)}.")
        if unlisted := [name for name in value if name not in get_page_choices(setting)]:
            raise InputError(f"{unlisted[0]} is not in the page's list; plda-explorer compare can run it.")
    elif (choices := get_page_choices(setting)) and value not in choices:
        raise InputError(f"On the page it must be one of {', '.join(choices)}.")
