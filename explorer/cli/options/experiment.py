"""The options of the commands that run an experiment: its data, and a flag for every setting."""

import inspect
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from explorer.cli.options.files import Columns, EnrolMap, LabelFiles, file_option
from explorer.cli.options.groups import format_flag, set_signature
from explorer.cli.options.settings import drop_absent, make_flags
from explorer.errors import InputError
from explorer.experiments import schema
from explorer.experiments.settings import SETTINGS

if TYPE_CHECKING:
    from explorer.datasets.dataset import Dataset
    from explorer.experiments import Experiment


@dataclass(frozen=True)
class ProtocolFiles:
    """A given protocol, in place of the automatic split of ``--data``."""

    train: Annotated[Path | None, file_option(metavar="EMB", help="A given protocol: the training embeddings.")] = None
    enrol: Annotated[Path | None, file_option(metavar="EMB", help="Its enrolment embeddings.")] = None
    test: Annotated[Path | None, file_option(metavar="EMB", help="Its test embeddings.")] = None
    trials: Annotated[Path | None, file_option(help="Its labelled trial list.")] = None
    enrol_map: EnrolMap = None
    columns: Columns = None
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column of its trial list to split --report by. May be repeated."),
    ] = None
    allow_overlap: Annotated[
        bool | None, typer.Option("--allow-overlap", help="Accept training vectors among its trials, and self-trials.")
    ] = None


PROTOCOL_OPTIONS = tuple(vars(ProtocolFiles()))


def _make_parameters() -> list[inspect.Parameter]:
    data = replace(
        schema.DATA,
        help=f"{schema.DATA.help} PATH is a data set from 'corpus', or your own embeddings.",
        metavar="|".join([*schema.DATA.choices, "PATH"]),
    )
    both_sides = [
        replace(enrol, name=name, help=f"Sets both {format_flag(enrol.name)} and {format_flag(test.name)}.")
        for name, (enrol, test) in schema.BOTH_SIDES.items()
    ]
    flags = make_flags((SETTINGS | {"data": data}).values())
    files = (each for group in (LabelFiles, ProtocolFiles) for each in inspect.signature(group).parameters.values())
    return [*flags[:2], *make_flags(both_sides), *flags[2:], *files]


def _make_experiment(**options: Any) -> "Experiment":
    from explorer.experiments import Experiment

    given = drop_absent(**options)
    labels = {name: given.pop(name) for name in vars(LabelFiles()) if name in given}
    protocol = {name: given.pop(name) for name in PROTOCOL_OPTIONS if name in given}
    if given.get("data") != "simulated":
        simulator = [name for name in given if name in SETTINGS and SETTINGS[name].group == "Simulator"]
        _reject(simulator, "sets the simulator: add --data simulated")
    dataset = _open_dataset(given.get("data"), labels, protocol)
    if dataset is not None:
        given.pop("data", None)
        if not dataset.has_durations:
            _reject([name for name in given if name.endswith("duration")], "cannot apply: embeddings cannot be cut")
    experiment = Experiment(dataset=dataset, **given)
    if "systems" in options:
        names = ", ".join(experiment.settings.system_names)
        _reject(sorted(given.keys() & experiment.settings.find_unused()), f"has no effect on the systems {names}")
    return experiment


def _open_dataset(data: str | None, labels: dict[str, Any], protocol: dict[str, Any]) -> "Dataset | None":
    from explorer.datasets.own import open_own
    from explorer.datasets.stored import is_stored, open_stored
    from explorer.experiments.protocol import open_protocol
    from explorer.files.source import to_path

    if protocol:
        _reject(["data"] * (data is not None), "cannot be combined with a given protocol, whose data is --train")
        _reject([name for name in PROTOCOL_OPTIONS[:4] if name not in protocol], "is required for a given protocol")
        return open_protocol(**protocol, **labels)
    is_built_in = data is None or data in schema.DATA.choices
    if data is None or is_built_in or is_stored(data):
        _reject(list(labels), f"applies only to your own embeddings; {data or schema.DATA.default} has its labels")
        return None if data is None or is_built_in else open_stored(data)
    if not to_path(data).exists():
        raise InputError(f"--data must be {', '.join(schema.DATA.choices)} or an existing path; got {data!r}.")
    return open_own(data, **labels)


def _reject(names: list[str], reason: str) -> None:
    if names:
        raise InputError(f"{format_flag(names[0])} {reason}.")


#: For `with_options`: the options, and the `Experiment` that they describe.
experiment_options = set_signature(_make_experiment, _make_parameters())
