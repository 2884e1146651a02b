"""Running a job from the command line: progress and notes on stderr, the result on stdout."""

import signal
import sys
from contextlib import nullcontext
from typing import Any

from rarebird.core.progress import silent


def run(
    job: str, *sources: Any, as_json: bool = False, piped: bool = False, **options: Any
) -> None:
    """Run `job` with the options that were given (those not None), and print its result.

    A `piped` job writes its rows to standard output itself, so only its summary is added.
    """
    from rarebird.cli.progress import terminal_progress
    from rarebird.reports import terminal
    from rarebird.reports.run import OUTPUTS, run_job

    if hasattr(signal, "siginterrupt"):
        # Importing Polars makes Ctrl-C resume a waiting read, such as one on an idle pipe.
        signal.siginterrupt(signal.SIGINT, True)
    given = {name: value for name, value in options.items() if value is not None}
    with nullcontext(silent) if piped else terminal_progress() as progress:
        result = run_job(job, *sources, progress=progress, **given)
    for note in result.notes:
        print(f"Note: {terminal.printable(note)}", file=sys.stderr)
    if piped:
        print(terminal.printable(result.summary), file=sys.stderr)
    elif as_json:
        print(terminal.as_json(result))
    else:
        terminal.print_result(result)
    for name, what in (OUTPUTS | {"report": "report"}).items():
        if name in given:
            print(f"Wrote the {what} to {given[name]}", file=sys.stderr)
