"""The ``plda-explorer`` command. A command's module imports NumPy only when it runs, so ``--help`` is quick."""

import sys
import warnings
from typing import Any

from explorer.errors import InputError


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main() -> None:
    """Run the command line. Invalid input gives one message and exit status 1, never a traceback."""
    from explorer.cli.app import app

    warnings.showwarning = _show_warning
    try:
        app(prog_name="plda-explorer")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error.strerror or error}"
        )
