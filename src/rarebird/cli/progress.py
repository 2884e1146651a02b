"""A progress bar, and remarks that can't wait for the result, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rarebird.core.printable import printable
from rarebird.core.progress import Progress, silent


class _Remarks(logging.Handler):
    """Prints to whatever standard error now is, so that a remark goes above a running bar."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


_logger = logging.getLogger("rarebird")
_logger.addHandler(_Remarks())
_logger.setLevel(logging.INFO)


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """Yield a callback that draws a bar, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Bar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda stage, done: bar.update(
            task, description=printable(stage), completed=min(done, 0.99)
        )
