"""The list of commands, and the context in which each of them runs."""

import inspect
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Annotated, Any

import typer

from explorer.cli.commands.adapt import adapt
from explorer.cli.commands.calibrate import calibrate, fuse
from explorer.cli.commands.compare import compare, tables
from explorer.cli.commands.convert import convert
from explorer.cli.commands.corpus import corpus
from explorer.cli.commands.evaluate import evaluate
from explorer.cli.commands.export import export
from explorer.cli.commands.extract import extract
from explorer.cli.commands.identify import identify
from explorer.cli.commands.lab import course_html, lab
from explorer.cli.commands.score import score
from explorer.cli.commands.serve import dashboard
from explorer.cli.commands.train import train
from explorer.cli.commands.verify import verify
from explorer.cli.options.groups import set_signature
from explorer.files.access import protect_files

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help takes longer to import than NumPy
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `SystemExit`, so that temporary files are deleted and local workers are stopped."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
                if signal.getsignal(number) == signal.SIG_DFL:  # nohup sets SIGHUP to SIG_IGN
                    signal.signal(number, lambda received, _: sys.exit(128 + received))
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        typer.echo(f"plda-explorer {version('plda-explorer')}")
        raise typer.Exit


@wraps(dashboard)
def _run_root(context: typer.Context, version: bool, **options: Any) -> None:
    if context.invoked_subcommand is not None:
        context.with_resource(protect_files())
        context.with_resource(_exit_on_termination())
    dashboard(context, **options)


_VERSION_OPTION = inspect.Parameter(
    "version",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ],
)
set_signature(_run_root, [*inspect.signature(dashboard).parameters.values(), _VERSION_OPTION])

app.callback(invoke_without_command=True)(_run_root)
app.command()(compare)
app.command()(tables)
app.command()(lab)
app.command()(course_html)
app.command()(corpus)
app.command()(extract)
app.command()(train)
app.command()(score)
app.command("eval")(evaluate)
app.command()(calibrate)
app.command()(fuse)
app.command()(verify)
app.command()(identify)
app.command()(adapt)
app.command()(convert)
app.command()(export)
