"""Running a job the same way from every interface: outputs checked first, the report last."""

from collections import UserDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from rarebird.core.cluster import on_cluster
from rarebird.core.errors import FindingsError
from rarebird.core.executor import LOCAL
from rarebird.core.files import PathLike, check_outputs
from rarebird.core.forks import refuse_if_forked
from rarebird.core.kernel_plans import compiling_ahead
from rarebird.core.mentions import Spelling, keyword
from rarebird.core.options import Kind, declared
from rarebird.core.progress import silent
from rarebird.jobs.options import JobOptions

Returned = TypeVar("Returned")


class _Jobs(UserDict[str, Any]):
    """Each job's options by its name. They are imported when asked for: a command needs one."""

    def __getitem__(self, name: str) -> type[JobOptions[Any]]:
        if self.data[name] is None:
            module = import_module(f"rarebird.jobs.{name}.options")
            self.data[name] = getattr(module, f"{name.title()}Options")
        kind: type[JobOptions[Any]] = self.data[name]
        return kind


_NAMES = ("inspect", "detect", "sweep", "classify", "forecast", "apply", "export")
JOBS = _Jobs(dict.fromkeys(_NAMES))


def run_job(
    options: JobOptions[Returned], *arguments: Any, spelling: Spelling = keyword
) -> Returned:
    """Run the job that `options` belong to, and write its report.

    The result's notes name options in the `spelling` of the interface that asked.
    """
    refuse_if_forked()
    is_remote = options.scheduler is not None or options.client is not None
    outputs = files_named(options, "output")
    check_outputs(
        outputs.values(),
        _flattened([*arguments, *files_named(options, "file").values()]),
        dataset=outputs.get("out") if is_remote and options.writes_parts else None,
    )
    # Options travel to a cluster's workers, which callbacks and connections cannot.
    portable = replace(options, progress=silent, client=None, executor=None)
    local = nullcontext(options.executor or LOCAL)
    with (
        compiling_ahead(options.job, getattr(options, "method", None)),
        on_cluster(options.scheduler, options.client) if is_remote else local as executor,
    ):
        job = getattr(import_module(f"rarebird.jobs.{options.job}.job"), options.job)
        result = job(*arguments, options=portable, progress=options.progress, executor=executor)
    result.notes[:] = [note.spelled(spelling) for note in result.notes]
    table = arguments[-1] if getattr(options, "test", None) is None else vars(options)["test"]
    if options.extends_rows and len(arguments) == len(options.arguments) and _is_pandas(table):
        # The caller may go on to sort or cut their frame in place. A shallow copy keeps its order.
        vars(result)["as_given"] = partial(
            _as_given, table.copy(deep=False), portable, getattr(result, "model", None)
        )
    if options.report is not None:
        from rarebird.reports.html import write_report

        options.progress("Writing the report", 0)
        write_report(result, options.report)
    if getattr(options, "fail_on_findings", False) and result.ranked_findings:
        raise FindingsError(result)
    returned: Returned = result
    return returned


def _is_pandas(table: object) -> bool:
    return hasattr(table, "iloc") and hasattr(table, "columns")


def _as_given(table: Any, options: Any, model: Any, rows: Any) -> Any:
    """Return a result's `rows` as the pandas `table` that they extend."""
    from rarebird.tables.read import load_table
    from rarebird.tables.to_pandas import with_index_of

    if len(table) == rows.height:
        return with_index_of(rows, table)
    # Reading it again tells which rows were skipped or filtered out.
    lines = load_table(table, options.reading, schema=model and model.schema).lines
    return with_index_of(rows, table, lines - 1)


def files_named(options: JobOptions[Any], kind: Kind) -> dict[str, PathLike]:
    """Return the files that the options give to read ("file") or to write ("output")."""
    names = (name for name, each in declared(type(options)).items() if each.option.kind == kind)
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, Mapping):
            yield from value.values()
        else:
            yield from value if isinstance(value, list | tuple) else [value]
