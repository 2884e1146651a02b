"""Score new rows with a saved model."""

import os
from dataclasses import replace
from functools import partial

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.mentions import option
from rarebird.core.progress import Progress
from rarebird.findings.cells import NO_CELLS
from rarebird.findings.finders import DRIFT_FINDERS, FINDERS, Context, narrowed
from rarebird.findings.finding import Finding
from rarebird.jobs.apply.classes import ApplyResult, classify_chunk, prediction_result
from rarebird.jobs.apply.options import ApplyOptions
from rarebird.jobs.apply.pipe import score_pipe
from rarebird.jobs.detect.result import DetectResult, detect_result
from rarebird.jobs.detect.scoring import ESTIMATED_METRICS, DetectorScorer
from rarebird.jobs.findings import find_in_table, finished, row_names
from rarebird.jobs.findings_out import is_workbook, write_findings, write_marked_rows
from rarebird.jobs.labels import choose_positive
from rarebird.jobs.result import on_demand
from rarebird.jobs.streaming.chunks import list_sources, plan_chunks, should_stream
from rarebird.jobs.streaming.findings import find_in_chunks
from rarebird.jobs.streaming.output import check_output
from rarebird.jobs.streaming.scoring import ChunkTask, RunningTotal, Scorer, all_rows, score_chunks
from rarebird.model.base import Model
from rarebird.model.detector import DetectorModel
from rarebird.model.file import load
from rarebird.tables.read import Source, load_table
from rarebird.tables.table import find_column
from rarebird.tables.write import check_format, write_table


def apply(
    model: Model | PathLike,
    *given: Source,
    options: ApplyOptions,
    progress: Progress,
    executor: Executor,
) -> DetectResult | ApplyResult:
    """Add a detector's or a classifier's columns to new rows.

    With the source "-", rows are read from standard input as they arrive, and go to `out` or else
    to standard output.
    """
    model = load(model) if isinstance(model, str | os.PathLike) else model
    out, reading, sources = options.out, options.reading, list_sources(given)
    is_pipe = len(sources) == 1 and isinstance(sources[0], str) and sources[0] == "-"
    in_memory = not is_pipe and not should_stream(sources, options.stream, executor)
    scorer, check = _scorer(model, options, in_memory), partial(_match_positive, options)
    check_output(out, executor)
    check_format(options.findings_out)
    # A workbook shows the findings, so it is written last, unless its rows can't be kept.
    plain_out, plan = None if is_workbook(out) and not is_pipe else out, None
    required = [*model.columns, *([] if options.label is None else [options.label])]
    if is_pipe:
        name, rows = "standard input", on_demand(_refuse_piped_rows)
        total = score_pipe(scorer, reading, model.schema, required, out)
        # Piped rows can't be read again, so their output is kept even if this refuses the label.
        check(total)
        findings = []
        if of_cells := _of_cells(model, total):
            findings = finished(of_cells, model.schema.structure.key, total.summary.suspects.names)
    elif in_memory:
        progress("Reading the table", 0)
        table = load_table(sources[0], reading, schema=model.schema, required=required)
        check_output(out, executor, table.rows.height)
        progress("Scoring rows", 0)
        name, total = table.name, RunningTotal([])
        (rows,) = total.rows_of([ChunkTask(scorer).on_table(table)])
        check(total)
        context = _context(model, options, table.values.columns, table.rows.height, total)
        found = [*find_in_table(table, context), *_of_cells(model, total)]
        key = context.schema.structure.key
        findings = finished(found, key, row_names(table, key))
        if plain_out is not None:
            progress("Writing the rows", 0)
            total.add_notes(write_table(rows, plain_out))
    else:
        progress("Reading the table", 0)
        plan = plan_chunks(sources, reading, model.schema, required)
        check_output(out, executor, plan.n_rows)
        name, rows = plan.name, on_demand(partial(all_rows, scorer, plan))
        total = score_chunks(scorer, plan, plain_out, executor, progress, check=check)
        present = [column.name for column in plan.chunks[0].parts[0].spec.columns.values()]
        context = _context(model, options, present, plan.n_rows, total)
        findings = find_in_chunks(plan, context, _of_cells(model, total), executor, progress)
    result: DetectResult | ApplyResult
    if isinstance(model, DetectorModel):
        result = detect_result(name, model, total.summary, total.notes, rows, options.top, findings)
        result, suspects = replace(result, plan=plan), total.summary.suspects.cells
    else:
        result = prediction_result(name, model, total.summary, total.notes, rows, findings)
        suspects = NO_CELLS
    if out is not None and plain_out is None:
        progress("Writing the rows", 0)
        result.notes.extend(write_marked_rows(result, suspects, out))
    if options.findings_out is not None:
        result.notes.extend(write_findings(result, options.findings_out))
    return result


def _context(
    model: Model, options: ApplyOptions, present: list[str], n_rows: int, total: RunningTotal
) -> Context:
    return Context(
        finders=DRIFT_FINDERS + (FINDERS if isinstance(model, DetectorModel) else ()),
        schema=narrowed(model.schema, present),
        n_rows=n_rows,
        label=options.label and find_column(options.label, present, "the table"),
        model=model,
        notes=total.notes,
    )


def _of_cells(model: Model, total: RunningTotal) -> list[Finding]:
    return total.summary.suspects.findings() if isinstance(model, DetectorModel) else []


def _scorer(model: object, options: ApplyOptions, in_memory: bool) -> Scorer:
    if not isinstance(model, Model):
        raise InputError(
            f"apply takes a result's .model or its path, not a {type(model).__name__}."
        )
    if not isinstance(model, DetectorModel):
        if options.label is not None:
            raise InputError(
                f"{option('label')} judges a detector. To judge a classifier, use classify with "
                f"{option('test')}."
            )
        return partial(classify_chunk, model, options.top)
    if options.label is not None and options.positive is None and not in_memory:
        raise InputError(
            "In one pass over large or several files, the label's rarest value isn't known in "
            f"time. Name the value that marks anomalies with {option('positive')}."
        )
    return DetectorScorer(model, options.top, options.label, options.positive, in_memory)


def _match_positive(options: ApplyOptions, total: RunningTotal) -> None:
    """Check `positive` against all of the label's values, and take the table's spelling of it."""
    if options.label is None or not total.summary.evaluation.counts:
        return
    evaluation = total.summary.evaluation
    positive = choose_positive(evaluation.counts, evaluation.column, options.positive, total.notes)
    total.summary = replace(total.summary, evaluation=replace(evaluation, positive=positive))
    if not total.summary.in_memory:
        total.notes.append(ESTIMATED_METRICS)


def _refuse_piped_rows() -> pl.DataFrame:
    raise InputError("Rows from a pipe are written as they arrive, and are not kept.")
