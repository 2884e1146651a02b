"""The `rarebird` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import signal
import sys
from functools import partial

import typer

from rarebird.cli.commands import JobCommand, command_for
from rarebird.core.errors import InputError
from rarebird.core.flags import as_flag
from rarebird.core.mentions import spelled
from rarebird.core.options import declared
from rarebird.core.printable import printable
from rarebird.runner import JOBS


def _dispatch(command: str) -> None:
    """Run a job as a program of its own, so that no time goes on declaring the others."""
    app = typer.Typer(
        help=None if command in JOBS else "Find, explain and forecast rare events in tables.",
        add_completion=False,
        no_args_is_help=command not in JOBS,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [command] if command in JOBS else JOBS:
        app.command(name, cls=JobCommand)(command_for(JOBS[name]))
    if command in JOBS:
        # On Windows, Typer expands wildcards only in arguments that it takes from here itself.
        del sys.argv[1]
        app(prog_name=f"rarebird {command}")
    else:
        from rarebird.cli import demo, ui

        app.command("demo")(demo.command)
        app.command("ui")(ui.command)
        app()


def main() -> None:
    """Run a command. The user's faults end it with one message and exit status 2."""
    # Unwinding removes temporary files, which the default action would leave behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected stream may default to an encoding that lacks the table's letters.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Importing and compiling make many objects and little garbage, and at exit none needs finding.
    gc.set_threshold(200_000, 50)
    atexit.register(gc.freeze)
    command = "".join(sys.argv[1:2])
    try:
        _dispatch(command)
    except InputError as error:
        known = declared(JOBS[command]) if command in JOBS else {}
        message = spelled(error.template, partial(as_flag, known))
        print(f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(2)
