"""Options of the commands that process many files or trials."""

from typing import Annotated

import typer

Workers = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="Start a local Dask cluster of N processes (the 'cluster' extra)."),
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Join the Dask scheduler at ADDRESS (the 'cluster' extra)."),
]
SkipUnreadable = Annotated[
    bool,
    typer.Option("--skip-unreadable", help="Skip audio that is missing, damaged or has no speech; name each file."),
]
