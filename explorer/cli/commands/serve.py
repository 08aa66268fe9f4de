"""``plda-explorer`` with no command: the dashboard."""

from typing import Annotated

import typer

from explorer.cli.options.groups import format_flag
from explorer.errors import use_parameter_formatter


def dashboard(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The dashboard's port.")] = 5006,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
    address: Annotated[
        str, typer.Option(help="Where to listen. 0.0.0.0 lets in everyone who can reach this machine.")
    ] = "127.0.0.1",
    host: Annotated[
        list[str] | None,
        typer.Option(help="A further name or address that users type to reach this machine. May be repeated."),
    ] = None,
) -> None:
    """Understand and run speaker-verification back ends. With no command, serve the dashboard."""
    if context.invoked_subcommand is None:
        from explorer.dashboard.server import serve

        serve(address, port, host or [], browser)
    else:
        context.with_resource(use_parameter_formatter(format_flag))
