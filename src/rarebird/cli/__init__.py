"""The `rarebird` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import signal
import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from rarebird.core.errors import InputError

_COMMANDS = ("inspect", "detect", "sweep", "classify", "forecast", "apply", "export", "ui")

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


for _name in _COMMANDS:
    if find_spec(f"rarebird.cli.{_name}"):
        _module = import_module(f"rarebird.cli.{_name}")
        app.command(_name, cls=getattr(_module, "Command", None))(_module.command)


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
        from rarebird.reports.terminal import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
