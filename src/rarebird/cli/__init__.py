"""The `rarebird` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import signal
import sys
from functools import partial

import typer

from rarebird.cli import demo, ui
from rarebird.cli.commands import JobCommand, command_for
from rarebird.core.errors import InputError
from rarebird.core.flags import as_flag
from rarebird.core.mentions import spelled
from rarebird.core.options import declared
from rarebird.core.printable import printable
from rarebird.runner import JOBS

app = typer.Typer(
    help="Find, explain and forecast rare events in tables.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _group() -> None:
    pass


for _name, _kind in JOBS.items():
    app.command(_name, cls=JobCommand)(command_for(_kind))
app.command("demo")(demo.command)
app.command("ui")(ui.command)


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
    try:
        app()
    except InputError as error:
        known = declared(JOBS[sys.argv[1]]) if sys.argv[1] in JOBS else {}
        message = spelled(error.template, partial(as_flag, known))
        print(f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(2)
