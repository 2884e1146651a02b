"""Score new rows with a saved model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.findings.cells import NO_CELLS
from rarebird.findings.drift import ColumnDrift, set_aside
from rarebird.findings.finders import DRIFT_FINDERS, FINDERS, Context, narrowed
from rarebird.findings.finding import Finding
from rarebird.jobs.apply.classes import ApplyResult, classify_chunk, prediction_result
from rarebird.jobs.apply.labelled import target_of
from rarebird.jobs.apply.options import ApplyOptions
from rarebird.jobs.apply.pipe import score_pipe
from rarebird.jobs.apply.streamed import score_and_find
from rarebird.jobs.detect.result import DetectResult, detect_result
from rarebird.jobs.detect.scoring import ESTIMATED_METRICS, DetectorScorer
from rarebird.jobs.findings import find_in_table, finished, row_names
from rarebird.jobs.findings_out import is_workbook, write_findings, write_marked_rows
from rarebird.jobs.labels import choose_positive
from rarebird.jobs.result import on_demand, source_lines
from rarebird.jobs.streaming.chunks import list_sources, plan_chunks, should_stream
from rarebird.jobs.streaming.findings import findings_spool
from rarebird.jobs.streaming.output import check_output
from rarebird.jobs.streaming.scoring import ChunkTask, RunningTotal, Scorer, all_rows
from rarebird.model.base import Model
from rarebird.model.classifier import ClassifierModel
from rarebird.model.detector import DetectorModel
from rarebird.model.file import read_model
from rarebird.tables.read import Source, load_table
from rarebird.tables.table import find_column
from rarebird.tables.write import check_format, write_table

_PIPE_NOTE = Note(
    "pipe-unchecked",
    "Rows from a pipe are judged as they come, so drift and other findings of rows together are "
    "not looked for. Give a file to have those.",
)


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
    model = read_model(model) if isinstance(model, str | os.PathLike) else model
    out, reading, sources = options.out, options.reading, list_sources(given)
    is_pipe = len(sources) == 1 and isinstance(sources[0], str) and sources[0] == "-"
    in_memory = not is_pipe and not should_stream(sources, options.stream, executor)
    _check_model(model, options, in_memory)
    scorer = partial(_scorer, model, options, in_memory)
    check = partial(_match_positive, model, options)
    check_output(out, executor)
    check_format(options.findings_out)
    # A workbook shows the findings, so it is written last, unless its rows can't be kept.
    plain_out, plan = None if is_workbook(out) and not is_pipe else out, None
    lines = None
    required = [*model.columns, *([] if options.label is None else [options.label])]
    if is_pipe:
        name, rows = "standard input", on_demand(_refuse_piped_rows)
        total = score_pipe(scorer({}), reading, model.schema, required, out)
        # Piped rows can't be read again, so their output is kept even if this refuses the label.
        check(total)
        total.add_notes([_PIPE_NOTE])
        findings = []
        if of_cells := _of_cells(model, total):
            findings = finished(of_cells, model.schema.structure.key, total.summary.suspects.names)
    elif in_memory:
        progress("Reading the table", 0)
        table = load_table(sources[0], reading, schema=model.schema, required=required)
        check_output(out, executor, table.rows.height)
        name, total, lines = table.name, RunningTotal([]), source_lines(table)
        context = _context(model, options, table.values.columns, table.rows.height)
        together, drifts = set_aside(find_in_table(table, context), context.notes)
        progress("Scoring rows", 0)
        (rows,) = total.rows_of([ChunkTask(scorer(drifts)).on_table(table)])
        check(total)
        total.add_notes(context.notes)
        key = context.schema.structure.key
        found = [*together, *_of_cells(model, total)]
        findings = finished(found, key, row_names(table, key)) if found else []
        if plain_out is not None:
            progress("Writing the rows", 0)
            total.add_notes(write_table(rows, plain_out))
    else:
        progress("Reading the table", 0)
        plan = plan_chunks(sources, reading, model.schema, required)
        check_output(out, executor, plan.n_rows)
        present = [column.name for column in plan.chunks[0].parts[0].spec.columns.values()]
        context = _context(model, options, present, plan.n_rows)
        with findings_spool(context, out) as spool:
            total = score_and_find(scorer, plan, spool, plain_out, executor, progress, check)
            together, drifts = set_aside(spool.findings, context.notes)
            total.add_notes(context.notes)
            found = [*together, *_of_cells(model, total)]
            findings = finished(found, context.schema.structure.key, spool.names)
        name, rows = plan.name, on_demand(partial(all_rows, scorer(drifts), plan))
    result: DetectResult | ApplyResult
    if isinstance(model, DetectorModel):
        result = detect_result(
            name, model, total.summary, total.notes, rows, options.top, findings, plan=plan
        )
    else:
        assert isinstance(model, ClassifierModel)
        result = prediction_result(name, model, options, total.summary, total.notes, rows, findings)
    if lines is not None:
        result = replace(result, lines=lines)
    if out is not None and plain_out is None:
        progress("Writing the rows", 0)
        suspects = total.summary.suspects.cells if isinstance(model, DetectorModel) else NO_CELLS
        result.notes.extend(write_marked_rows(result, suspects, out))
    if options.findings_out is not None:
        result.notes.extend(write_findings(result, options.findings_out))
    return result


def _context(model: Model, options: ApplyOptions, present: list[str], n_rows: int) -> Context:
    return Context(
        finders=DRIFT_FINDERS + (FINDERS if isinstance(model, DetectorModel) else ()),
        schema=narrowed(model.schema, present),
        n_rows=n_rows,
        label=options.label and find_column(options.label, present, "the table"),
        model=model,
        limit=options.limit,
    )


def _of_cells(model: Model, total: RunningTotal) -> list[Finding]:
    return total.summary.suspects.findings() if isinstance(model, DetectorModel) else []


def _check_model(model: object, options: ApplyOptions, in_memory: bool) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"apply takes a result's .model or its path, not a {type(model).__name__}."
        )
    needs_positive = isinstance(model, DetectorModel) and not in_memory
    if needs_positive and options.label is not None and options.positive is None:
        raise InputError(
            "In one pass over large or several files, the label's rarest value isn't known in "
            f"time. Name the value that marks anomalies with {option('positive')}."
        )
    if isinstance(model, ClassifierModel) and options.positive is not None:
        target_of(model, str(options.label)).find(options.positive)


def _scorer(
    model: Model, options: ApplyOptions, in_memory: bool, drifts: Mapping[str, ColumnDrift]
) -> Scorer:
    top, label = options.top, options.label
    if isinstance(model, DetectorModel):
        return DetectorScorer(model, top, label, options.positive, in_memory, drifts)
    assert isinstance(model, ClassifierModel)
    positive = model.positive
    if options.positive is not None:
        positive = target_of(model, str(label)).find(options.positive)
    return partial(classify_chunk, model, top, positive, label)


def _match_positive(model: Model, options: ApplyOptions, total: RunningTotal) -> None:
    """Check `positive` against all of the label's values, and take the table's spelling of it."""
    evaluation = total.summary.evaluation if isinstance(model, DetectorModel) else None
    if not evaluation or not evaluation.counts:
        return
    positive = choose_positive(evaluation.counts, evaluation.column, options.positive, total.notes)
    total.summary = replace(total.summary, evaluation=replace(evaluation, positive=positive))
    if not total.summary.in_memory:
        total.notes.append(ESTIMATED_METRICS)


def _refuse_piped_rows() -> pl.DataFrame:
    raise InputError("Rows from a pipe are written as they arrive, and are not kept.")
