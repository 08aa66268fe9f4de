"""The sidebar: a control for each setting, and the texts that say what they do and why some do not apply."""

from collections.abc import Callable, Mapping
from typing import Any

from explorer.dashboard.components.controls import Choice, get_control_class
from explorer.dashboard.components.markup import render_button, render_system_label, render_text
from explorer.dashboard.view import PAGE_SETTINGS
from explorer.datasets.duration import Duration
from explorer.datasets.own import OwnDataset
from explorer.experiments import Experiment, Settings
from explorer.experiments.protocol import ProtocolDataset
from explorer.experiments.schema import PAIRED, SWITCHED
from explorer.experiments.tables.paper_figures import TABLE_II
from explorer.systems import Setting
from explorer.systems.full_posterior import format_fp_name

#: The value of ``data`` that selects the session's uploaded embeddings.
OWN_DATA = "own"

_FIRST_GROUPS = ("Data", "Simulator", "Systems", "Duration", "Condition", "FP-PLDA", "WPCML", "Shrinkage")
#: Group → its settings, in the order shown.
GROUPS: dict[str, list[Setting]] = {
    group: [setting for setting in PAGE_SETTINGS.values() if setting.group == group]
    for group in dict.fromkeys([*_FIRST_GROUPS, *(str(setting.group) for setting in PAGE_SETTINGS.values())])
}

# Group → the system that its hint offers to add.
_SUGGESTED_SYSTEMS = {"FP-PLDA": SWITCHED, "WPCML": PAIRED, "Shrinkage": "plda-shrinkage"}
_SWITCHES = ("q_gamma", "q_lambda", "q_y")
_STAGES = ("utterance", "set", "trial")


class Sidebar:
    """One session's controls.

    Args:
        on_change: as in `Control`.

    Attributes:
        controls: by the name of their setting.
    """

    def __init__(self, on_change: Callable[[str, str, bool], None]) -> None:
        self.controls = {name: get_control_class(each)(each, on_change) for name, each in PAGE_SETTINGS.items()}

    def offer_own_data(self, is_offered: bool) -> None:
        """Add or remove the choice of the uploaded embeddings."""
        control = self.controls["data"]
        assert isinstance(control, Choice)
        control.set_choices({**control.setting.choices, **({OWN_DATA: "Yours"} if is_offered else {})})

    def update(
        self, settings: Settings, source: str, disabled: Mapping[str, str], unused: set[str], shows_systems: bool
    ) -> dict[str, Any]:
        """Write ``settings`` to the widgets.

        Args:
            settings: the view's, with the ``uncertainty`` that the data has.
            source: ``settings.data``, or `OWN_DATA`.
            disabled: setting → why it does not apply to this data.
            unused: the settings on which no system of the open tab depends.
            shows_systems: whether the open tab shows the picked systems, so that a hint can offer to add one.

        Returns:
            For the browser: HTML by element id, and the names of the controls to dim.
        """
        texts: dict[str, str] = {}
        for name, control in self.controls.items():
            value = getattr(settings, name)
            control.write(source if name == "data" else value, name in disabled)
            if control.layout == "slider":
                texts[f"value-{name}"] = format_value(control.setting, value)
        texts |= {f"hint-{group}": _render_hint(group, settings, disabled, unused, shows_systems) for group in GROUPS}
        switches = {name: getattr(settings, name) for name in _SWITCHES}
        texts |= {f"saving-{name}": _describe_saving(switches, name) for name in _SWITCHES}
        orders = zip(_STAGES, TABLE_II[format_fp_name(*switches.values())], strict=True)
        texts["orders"] = "Now " + ", ".join(f"{order} per {stage}" for stage, order in orders)
        texts["picked"] = "".join(map(render_system_label, settings.system_names))
        dimmed = sorted({*unused, *disabled} | (set() if settings.q_lambda else {"basis"}))
        return {"texts": {name: str(text) for name, text in texts.items()}, "dimmed": dimmed}


def format_value(setting: Setting, value: Any) -> str:
    """Return the ``value`` of ``setting`` as the page shows it."""
    if isinstance(value, Duration):
        return value.label
    return ("off", "on")[value] if isinstance(value, bool) else setting.format(value)


def find_disabled_settings(experiment: Experiment) -> dict[str, str]:
    """Return setting → why it does not apply to the data of ``experiment``. Its other settings do not matter."""
    dataset, reasons = experiment.dataset, {}
    if not dataset.has_durations:
        reasons["Duration"] = "Embeddings cannot be cut."
    if len(dataset.conditions) == 1:
        reasons["Condition"] = "This data has one condition."
    if reason := experiment.why_not(experiment.settings.switched_system):
        reasons["FP-PLDA"] = reason
    disabled = {setting.name: reason for group, reason in reasons.items() for setting in GROUPS[group]}
    if (isinstance(dataset, OwnDataset) and dataset.embeddings.genders is None) or (
        isinstance(dataset, ProtocolDataset) and not dataset.trials.genders
    ):
        disabled["same_gender"] = "These embeddings have no genders."
    return disabled


def _render_hint(
    group: str, settings: Settings, disabled: Mapping[str, str], unused: set[str], shows_systems: bool
) -> str:
    members = GROUPS[group]
    if reasons := [disabled[setting.name] for setting in members if setting.name in disabled]:
        return render_text(reasons[0])
    if labels := [setting.label.partition(",")[0] for setting in members if setting.name in unused]:
        subject = "these" if len(labels) == len(members) else ", ".join(labels)
        if not shows_systems:
            return render_text(f"This tab does not use {subject}.")
        hint, system = render_text(f"No picked system uses {subject}. "), _SUGGESTED_SYSTEMS.get(group)
        if system and system not in settings.systems:
            hint += render_button(f"Add {system}", systems=",".join([*settings.systems, system]))
        return hint
    notes = {
        "The uncertainty is fitted from durations, and is diagonal with or without Q_Γ.": settings.uncertainty
        == "duration",
        "The basis matters only with Q_Λ on.": not settings.q_lambda,
    }
    return render_text(" ".join(note for note, applies in notes.items() if applies and group == "FP-PLDA"))


def _describe_saving(switches: dict[str, bool], name: str) -> str:
    """What the switch ``name`` does to Table II's costs, given the other two."""
    off, on = (TABLE_II[format_fp_name(*(switches | {name: state}).values())] for state in (False, True))
    savings = [f"{stage} {old} → {new}" for stage, old, new in zip(_STAGES, off, on, strict=True) if old != new]
    return ", ".join(savings + ["stored M² → M"] * (name == "q_gamma"))
