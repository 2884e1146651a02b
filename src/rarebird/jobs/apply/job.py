"""Score new rows with a saved model."""

import os
from functools import partial

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.progress import Progress
from rarebird.jobs.apply.classes import ApplyResult, class_result, classify_chunk
from rarebird.jobs.apply.options import ApplyOptions
from rarebird.jobs.apply.pipe import score_pipe
from rarebird.jobs.detect.digest import Digest, Scored, score_chunk
from rarebird.jobs.detect.result import DetectResult, make_result
from rarebird.jobs.detect.streamed import ESTIMATED_METRICS
from rarebird.jobs.labels import Label, read_label
from rarebird.jobs.result import with_added_columns
from rarebird.jobs.streaming.chunks import list_sources, plan_chunks, should_stream
from rarebird.jobs.streaming.output import check_output
from rarebird.jobs.streaming.scoring import Scorer, all_rows, score_chunks
from rarebird.model.base import Model
from rarebird.model.detector import DetectorModel
from rarebird.model.file import load
from rarebird.tables.read import Source, load_table
from rarebird.tables.table import Table
from rarebird.tables.write import write_table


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
    top, label, positive, out = options.top, options.label, options.positive, options.out
    stream, reading = options.stream, options.reading
    model = load(model) if isinstance(model, str | os.PathLike) else model
    _check_model(model, label)
    check_output(out, executor)
    sources = list_sources(given)
    required = [*model.columns, *([] if label is None else [label])]
    is_pipe = len(sources) == 1 and isinstance(sources[0], str) and sources[0] == "-"
    if not is_pipe and not should_stream(sources, stream, executor):
        progress("Reading the table", 0)
        table = load_table(sources[0], reading, schema=model.schema, required=required)
        check_output(out, executor, table.rows.height)
        progress("Scoring rows", 0)
        result = _in_memory(model, table, top, label, positive)
        if out is not None:
            progress("Writing the rows", 0)
            result.notes.extend(write_table(result.rows, out))
        return result

    chunk_label = _chunk_label(label, positive)
    scorer = _scorer(model, top, chunk_label)
    if is_pipe:
        name, rows = "standard input", partial(_rows_are_gone)
        totals = score_pipe(scorer, reading, model.schema, required, out)
    else:
        progress("Reading the table", 0)
        chunks = plan_chunks(sources, reading, model.schema, required)
        check_output(out, executor, chunks.n_rows)
        name, rows = chunks.name, partial(all_rows, scorer, chunks)
        totals = score_chunks(scorer, chunks, out, executor, progress)
    if not isinstance(model, DetectorModel):
        return class_result(name, model, totals.digest, totals.notes, rows)
    notes = totals.notes + [ESTIMATED_METRICS] * (label is not None)
    return make_result(name, model, totals.digest, notes, top, rows, chunk_label)


def _check_model(model: object, label: str | None) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"apply takes a result's .model or its path, not a {type(model).__name__}."
        )
    if label is not None and not isinstance(model, DetectorModel):
        raise InputError("--label judges a detector. To judge a classifier, use classify --test.")


def _in_memory(
    model: Model, table: Table, top: int, label: str | None, positive: object
) -> DetectResult | ApplyResult:
    notes = list(table.notes)
    if not isinstance(model, DetectorModel):
        added, digest = classify_chunk(model, top, table)
        rows = with_added_columns(table.rows, added, notes)
        return class_result(table.name, model, digest, notes, rows)
    truth = None if label is None else read_label(table, label, positive, notes)
    positions = np.arange(table.rows.height)
    scored = Scored(positions, table.rows, model.features(table), model.score(table, top))
    return make_result(table.name, model, Digest.of(scored, truth, top), notes, top, scored, truth)


def _scorer(model: Model, top: int, label: Label | None) -> Scorer:
    if isinstance(model, DetectorModel):
        return partial(score_chunk, model, top, label)
    return partial(classify_chunk, model, top)


def _chunk_label(label: str | None, positive: object) -> Label | None:
    if label is None:
        return None
    if positive is None:
        raise InputError(
            "In one pass over large or several files, the label's rarest value isn't known in "
            "time. Name the value that marks anomalies with --positive."
        )
    return Label(label, str(positive), np.zeros(0, np.bool_), np.zeros(0, np.bool_))


def _rows_are_gone() -> pl.DataFrame:
    raise InputError("Rows from a pipe are written as they arrive, and are not kept.")
