"""A progress bar on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rarebird.core.progress import Progress, silent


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
        yield lambda stage, done: bar.update(task, description=stage, completed=min(done, 0.99))
