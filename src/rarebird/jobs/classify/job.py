"""Learn a label, and measure honestly how well it can be predicted."""

from rarebird.compute.blas import one_blas_thread
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.jobs.classify.data import read_data
from rarebird.jobs.classify.methods import parameters_by_method
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.result import ClassifyResult
from rarebird.jobs.classify.solve import solve
from rarebird.model.file import write_model
from rarebird.tables.read import Source
from rarebird.tables.write import check_format, write_table


def classify(
    source: Source, *, options: ClassifyOptions, progress: Progress, executor: Executor
) -> ClassifyResult:
    """Learn the column `target` from the others."""
    # A misspelt parameter is refused before a large file is read.
    parameters_by_method(options)
    out, save = options.out, options.save
    check_format(out)
    progress("Reading the table", 0)
    data = read_data(source, options)
    check_format(out, data.output.rows.height)
    # Methods run side by side, and BLAS's sums would otherwise depend on the number of cores.
    with one_blas_thread():
        result = solve(data, options, executor, progress)
    if out is not None:
        progress("Writing the rows", 0)
        result.notes.extend(write_table(result.rows, out))
    if save is not None:
        result.notes.extend(write_model(result.model, save))
    return result
