"""Options that several commands share, declared once as the parameters of a dataclass or function."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

Command = Callable[..., Any]


def format_flag(name: str) -> str:
    """The flag of a Python parameter: ``--key-columns`` for ``key_columns``."""
    return f"--{name.replace('_', '-')}"


def with_options(
    name: str, group: Callable[..., object], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Replace a command's parameter ``name`` by those of ``group``, less ``without``; it receives their result."""
    members = {key: member for key, member in inspect.signature(group).parameters.items() if key not in without}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**options: Any) -> Any:
            grouped = group(**{key: options.pop(key) for key in members})
            return command(**{name: grouped}, **options)

        own_parameters = inspect.signature(command).parameters.values()
        return set_signature(
            run,
            [
                each
                for parameter in own_parameters
                for each in (members.values() if parameter.name == name else [parameter])
            ],
        )

    return decorate


def set_signature(function: Command, parameters: list[inspect.Parameter]) -> Command:
    """Make Typer see ``parameters``, the required ones first, on a ``function`` that takes ``**options``."""
    ordered = sorted(parameters, key=lambda each: each.default is not each.empty)
    function.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in ordered])  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in ordered}
    return function
