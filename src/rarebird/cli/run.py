"""Running a job from the command line: progress and notes on stderr, the result on stdout."""

import signal
import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from rarebird.core.errors import FindingsError
from rarebird.core.files import writing_stdout
from rarebird.core.flags import as_flag
from rarebird.core.notes import by_level
from rarebird.core.options import declared
from rarebird.core.printable import printable
from rarebird.core.progress import silent
from rarebird.jobs.options import JobOptions
from rarebird.runner import files_named, run_job


def run(options: JobOptions[Any], arguments: list[Any], *, as_json: bool) -> None:
    """Run a job and print its result."""
    from rarebird.cli.progress import terminal_progress
    from rarebird.reports import terminal

    if hasattr(signal, "siginterrupt"):
        # Importing Polars makes Ctrl-C resume a waiting read, such as one on an idle pipe.
        signal.siginterrupt(signal.SIGINT, True)
    known, outputs = declared(type(options)), files_named(options, "output")
    # `apply` on a pipe writes its rows to standard output itself, as they come.
    is_piped = options.job == "apply" and arguments[-1] == ["-"] and "out" not in outputs
    with nullcontext(silent) if is_piped else terminal_progress() as progress:
        watched = replace(options, progress=progress)
        try:
            result, fails = run_job(watched, *arguments, spelling=partial(as_flag, known)), False
        except FindingsError as error:
            result, fails = error.result, True
    warnings, others = by_level(result.notes)
    for note in others:
        _tell(f"Note: {note}")
    if is_piped or as_json or options.job == "export":
        # Standard output is for a program, so what a person must read goes beside it.
        for line in [result.summary] * is_piped + [f"Warning: {note}" for note in warnings]:
            _tell(line)
    with writing_stdout():
        if as_json and not is_piped:
            print(terminal.as_json(result))
        elif options.job == "export":
            if "out" not in outputs:
                _print_export(result.text, is_sql=result.metrics["format"] == "sql")
        elif not is_piped:
            terminal.print_result(result)
    is_brief = not (as_json or is_piped or options.job == "export")
    if is_brief and result.metrics.get("findings") and "findings_out" not in outputs:
        _tell("--findings-out FILE writes every finding, with all of its rows.")
    for name, path in outputs.items():
        _tell(f"Wrote the {known[name].option.label} to {path}")
    if fails:
        sys.exit(1)


def _print_export(text: str, *, is_sql: bool) -> None:
    """A pipe gets SQL exactly, since it must match the cells as they are."""
    shown = text if is_sql and not sys.stdout.isatty() else printable(text)
    print(shown)
    if is_sql and shown != text:
        _tell("Warning: Control characters are shown as �. --out FILE writes the SQL exactly.")


def _tell(line: str) -> None:
    print(printable(line), file=sys.stderr)
