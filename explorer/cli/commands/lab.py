"""``plda-explorer lab`` and ``plda-explorer course-html``."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from explorer.cli.options.files import print_note
from explorer.errors import InputError

_MAX_PORT = 65535
_NEWS_PLUGIN = "@jupyterlab/apputils-extension:announcements"


def lab(
    directory: Annotated[Path, typer.Argument(metavar="[DIRECTORY]", help="Where to copy the notebooks.")] = Path(
        "plda-course"
    ),
    port: Annotated[
        int, typer.Option(metavar="N", min=1, max=_MAX_PORT, help="The port, or if it is busy the next free one.")
    ] = 8888,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
    instructor: Annotated[
        bool, typer.Option("--instructor", help="Also copy the labs with their solutions, to source/ for nbgrader.")
    ] = False,
) -> None:
    """Open the course's notebooks and labs in JupyterLab.

    They are first copied to DIRECTORY. An existing notebook is never replaced: delete one to get a new copy.
    JupyterLab listens on 127.0.0.1 and requires the token in the address that it prints.

    \b
    Example:
      plda-explorer lab my-course
    """
    from explorer.cli.commands.course_files import copy_course

    _create_directory(directory)
    first, *_ = copy_course(directory, instructor)
    options = [
        f"--ServerApp.root_dir={directory.resolve()}",
        "--ServerApp.ip=127.0.0.1",
        f"--ServerApp.port={port}",
        "--ServerApp.allow_root=True",  # as in most containers
        "--MappingKernelManager.transport_encryption=auto",
        f"--LabApp.default_url=/lab/tree/{first.name}",
        f"--LabApp.open_browser={browser}",
        # No network requests for news, updates or extensions.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    # A "python3" kernel that the user installed from another environment would not have this package.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"

    from jupyterlab.labapp import LabApp

    server = LabApp.initialize_server(options)
    server.web_app.settings["page_config_hook"] = _disable_news_prompt
    server.start()


def course_html(
    directory: Annotated[Path, typer.Argument(metavar="[DIRECTORY]", help="Where to write the pages.")] = Path(
        "course-html"
    ),
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIRECTORY", help="Run and export these notebooks, not the course's."),
    ] = None,
) -> None:
    """Run the course and save it as static web pages.

    The pages hold every figure, result, equation and sound, and need no network. Start at index.html.

    \b
    Example:
      plda-explorer course-html site
    """
    from explorer.cli.commands.course_files import find_notebooks, get_course_directory
    from explorer.cli.commands.course_pages import export_course
    from explorer.cli.progress import progress_bars

    notebooks = find_notebooks(source or get_course_directory())
    _create_directory(directory)
    with progress_bars():
        index = export_course(notebooks, directory)
    print_note(f"Wrote the course to {index}.")


def _disable_news_prompt(_handler: object, page_config: dict[str, Any]) -> dict[str, Any]:
    return page_config | {"disabledExtensions": [*page_config.get("disabledExtensions", ()), _NEWS_PLUGIN]}


def _create_directory(directory: Path) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"DIRECTORY must be a directory; {directory} is a file.")
    directory.mkdir(parents=True, exist_ok=True)
