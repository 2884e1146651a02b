"""Rank unusual rows and say why."""

from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.jobs.detect.fitting import new_detector
from rarebird.jobs.detect.in_memory import detect_in_memory
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.detect.result import DetectResult
from rarebird.jobs.detect.streamed import EarlyDraw, detect_streamed
from rarebird.jobs.findings_out import is_workbook, write_findings, write_marked_rows
from rarebird.jobs.streaming.chunks import list_sources, plan_chunks, should_stream
from rarebird.jobs.streaming.output import check_output
from rarebird.model.file import write_model
from rarebird.tables.read import Source, load_table
from rarebird.tables.write import check_format, write_table


def detect(
    source: Source, *, options: DetectOptions, progress: Progress, executor: Executor
) -> DetectResult:
    """Rank the rows of a table strangest first, flag those that stand apart, and say why."""
    label, out, reading = options.label, options.out, options.reading
    # Faults in the options come before any file is read.
    new_detector(options)
    check_output(out, executor)
    check_format(options.findings_out)
    # A workbook shows the findings, so it is written last.
    plain_out = None if is_workbook(out) else out
    sources, required = list_sources([source]), [] if label is None else [label]
    progress("Reading the table", 0)
    if should_stream(sources, options.stream, executor):
        early = EarlyDraw(options)
        plan = plan_chunks(sources, reading, None, required, early)
        check_output(out, executor, plan.n_rows)
        result = detect_streamed(plan, early, options, plain_out, executor, progress)
    else:
        table = load_table(sources[0], reading, required=required)
        check_output(out, executor, table.rows.height)
        result = detect_in_memory(table, options, progress)
        if plain_out is not None:
            progress("Writing the rows", 0)
            result.notes.extend(write_table(result.rows, plain_out))
    if out is not None and plain_out is None:
        progress("Writing the rows", 0)
        result.notes.extend(write_marked_rows(result, result.score_summary.suspects.cells, out))
    if options.findings_out is not None:
        result.notes.extend(write_findings(result, options.findings_out))
    if options.save is not None:
        result.notes.extend(write_model(result.model, options.save))
    return result
