"""`rarebird ui`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Option


def command(
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="By default, any free port.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the link in a browser.")] = True,
    workspace: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            envvar="RAREBIRD_WORKSPACE",
            help="Where files, runs and verdicts are kept; by default ~/.rarebird/workspace.",
        ),
    ] = None,
    upload_limit: Annotated[
        int, Option(metavar="MB", min=1, help="The largest file that can be uploaded.")
    ] = 1000,
) -> None:
    """Open the workbench: every job, in a browser."""
    # Interfaces may not import each other, so this one only starts the other by name.
    import_module("rarebird.workbench.server").serve(
        workspace or Path.home() / ".rarebird" / "workspace",
        port=port,
        open_browser=browser,
        upload_bytes=upload_limit * 1_000_000,
    )
