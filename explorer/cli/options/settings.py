"""Flags derived from the declarations of settings."""

import inspect
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from explorer.cli.options.groups import format_flag
from explorer.systems import Setting


def make_parameter(name: str, annotation: Any) -> inspect.Parameter:
    """Return an optional keyword parameter for Typer."""
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def make_flags(settings: Iterable[Setting]) -> list[inspect.Parameter]:
    """Return one option per setting. Values stay text, for `Setting.parse`, and are None if not given."""
    flags = []
    for setting in settings:
        text = f"{setting.help} Default: {setting.format(setting.default)}."
        if setting.kind == "boolean":
            flags.append(make_parameter(setting.name, Annotated[bool | None, typer.Option(help=text)]))
            continue
        metavar = setting.metavar or "|".join(setting.choices) or ("N" if setting.kind == "integer" else "NUMBER")
        metavar += f"|{setting.none_text}" * bool(setting.none_text)
        option = typer.Option(format_flag(setting.name), metavar=metavar, help=text)
        flags.append(make_parameter(setting.name, Annotated[str | None, option]))
    return flags


def drop_absent(**options: Any) -> dict[str, Any]:
    """Return the options that were given."""
    return {name: value for name, value in options.items() if value is not None}
