"""Learn a label, and measure honestly how well it can be predicted."""

from dataclasses import fields

from rarebird.compute.blas import one_blas_thread
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.jobs.classify.groups import read_groups
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.problem import read_data
from rarebird.jobs.classify.result import ClassifyResult
from rarebird.jobs.classify.settings import Options
from rarebird.jobs.classify.solve import solve
from rarebird.model.file import write_model
from rarebird.tables.read import Source
from rarebird.tables.write import check_format, write_table


def classify(
    source: Source, *, options: ClassifyOptions, progress: Progress, executor: Executor
) -> ClassifyResult:
    """Learn the column `target` from the others."""
    given = {each.name: getattr(options, each.name, None) for each in fields(Options)}
    settings = Options(
        **given | {"has_test": options.test is not None, "params": dict(options.params or {})}
    )
    out, save = options.out, options.save
    check_format(out)
    progress("Reading the table", 0)
    problem = read_data(
        source,
        options.target,
        options.test,
        read_groups(options.generalise),
        settings,
        options.reading,
    )
    check_format(out, problem.shown.rows.height)
    # Methods run side by side, and BLAS's sums would otherwise depend on the number of cores.
    with one_blas_thread():
        result = solve(problem, settings, executor, progress)
    if out is not None:
        progress("Writing the rows", 0)
        result.notes.extend(write_table(result.rows, out))
    if save is not None:
        result.notes.extend(write_model(result.model, save))
    return result
