"""Running a job from the command line: progress and notes on stderr, the result on stdout."""

import sys
from typing import Any


def run(job: str, *sources: Any, as_json: bool = False, **options: Any) -> None:
    """Run `job` with the options that were given (those not None), and print its result."""
    from rarebird.cli.progress import terminal_progress
    from rarebird.reports import terminal
    from rarebird.reports.run import run_job

    given = {name: value for name, value in options.items() if value is not None}
    with terminal_progress() as progress:
        result = run_job(job, *sources, progress=progress, **given)
    for note in result.notes:
        print(f"Note: {terminal.printable(note)}", file=sys.stderr)
    if as_json:
        print(terminal.as_json(result))
    else:
        terminal.print_result(result)
    for name in ("out", "features_out", "save", "report"):
        if name in given:
            what = {"save": "model", "report": "report"}.get(name, "table")
            print(f"Wrote the {what} to {given[name]}", file=sys.stderr)
