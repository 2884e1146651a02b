"""Running a job the same way from every interface: outputs checked first, the report last."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from rarebird.core.cluster import on_cluster
from rarebird.core.files import PathLike, check_outputs
from rarebird.core.progress import silent

# Options that name a file to write, and what it holds. Any other path is an input.
OUTPUTS = {"out": "rows", "backtest_out": "backtest", "features_out": "features", "save": "model"}


def job_function(name: str) -> Callable[..., Any]:
    """Import the job called `name`: the function of that name in `rarebird.jobs.<name>`."""
    function: Callable[..., Any] = getattr(import_module(f"rarebird.jobs.{name}"), name)
    return function


def run_job(
    name: str,
    *sources: Any,
    report: PathLike | None = None,
    scheduler: str | None = None,
    client: Any = None,
    **options: Any,
) -> Any:
    """Run a job, on a Dask cluster if `scheduler` or `client` is given, and write its report."""
    inputs = [*sources, *(value for key, value in options.items() if key not in OUTPUTS)]
    remote = scheduler is not None or client is not None
    dataset = options.get("out") if remote and name in ("detect", "apply") else None
    check_outputs([report, *map(options.get, OUTPUTS)], _flattened(inputs), dataset=dataset)
    with ExitStack() as connection:
        if remote:
            options["executor"] = connection.enter_context(on_cluster(scheduler, client))
        result = job_function(name)(*sources, **options)
    if report is not None:
        from rarebird.reports.html import write_report

        options.get("progress", silent)("Writing the report", 0)
        write_report(result, report)
    return result


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, dict):
            yield from value.values()
        else:
            yield from value if isinstance(value, list | tuple) else [value]
