"""Detection on a table that fits in memory, and reviewing its result."""

import copy
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.limits import FIT_ROWS
from rarebird.core.notes import Note
from rarebird.core.progress import Progress, silent
from rarebird.jobs.detect.fitting import (
    DetectorFit,
    fit_detector,
    make_model,
    score_rows,
    with_final_ranks,
)
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.detect.result import DetectResult, detect_result
from rarebird.jobs.detect.sampling import RowSampler, choose_features
from rarebird.jobs.detect.scoring import DetectorScorer
from rarebird.jobs.detect.verdicts import Verdicts, read_verdicts, verdict_notes
from rarebird.jobs.labels import Label, mark_label
from rarebird.jobs.result import with_added_columns
from rarebird.model.detector import DetectorModel
from rarebird.model.ranks import Ranks
from rarebird.tables.table import Table


def detect_in_memory(table: Table, options: DetectOptions, progress: Progress) -> DetectResult:
    """Fit on the table, or on its sample, and score every row."""
    notes = list(table.notes)
    column = None if options.label is None else table.find(options.label)
    features = choose_features(table, column, notes)
    listed = read_verdicts(options.verdicts, table.schema)
    sampler = RowSampler(table.schema, features.columns, column, listed, features.height, options)
    sample, marked = sampler.join([sampler.draw(table.values)], notes)
    fit = fit_detector(sample, options, notes, progress)
    return _score_all(table.name, table.rows, features, _label(table, fit), fit, marked, progress)


def restore(
    model: DetectorModel,
    table: Table,
    options: DetectOptions,
    progress: Progress = silent,
    threshold: float | None = None,
) -> DetectResult:
    """Rebuild the result that gave a stored `model`, from its table and options, without fitting.

    The model keeps its threshold and its verdicts. `review` starts from its detector without them.
    `threshold` is the one that a review had set, if any.
    """
    notes, features, detector = list(table.notes), model.features(table), model.estimator
    if model.verdicts:
        detector = copy.deepcopy(detector).refine(features.clear(), [])
    column = None if options.label is None else table.find(options.label)
    sampler = RowSampler(model.schema, features.columns, column, None, features.height, options)
    sample, _ = sampler.join([sampler.draw(table.values)], notes)
    fit = fit_detector(sample, options, notes, progress, detector)
    scores, label = score_rows(model.estimator, features, progress), _label(table, fit)
    notes = fit.notes + verdict_notes(list(model.verdicts.values()))
    model = replace(model, ranks=Ranks.of(scores))
    reviewed = fit.with_threshold(threshold)
    result = _result(table.name, table.rows, features, label, reviewed, model, scores, notes)
    return replace(result, fit=fit)


def review(
    found: DetectResult,
    verdicts: Mapping[int, bool] | None = None,
    threshold: float | None = None,
    progress: Progress = silent,
) -> DetectResult:
    """Return what `detect` would with these verdicts and this threshold, without fitting again.

    `verdicts` maps row numbers, from 1, to whether each is an anomaly, and replaces earlier ones.
    """
    scored, fit = found.scored, found.fit
    if scored is None or fit is None:
        raise InputError("Only a result that detect found in memory can be reviewed.")
    fit = fit.with_threshold(threshold)
    rows, features = scored.rows, scored.features
    listed = read_verdicts(verdicts or None, found.model.schema)
    marked = listed.resolve([listed.find(features, features)]) if listed else None
    result = _score_all(found.source_name, rows, features, found.label, fit, marked, progress)
    return replace(result, fit=found.fit)


def _label(table: Table, fit: DetectorFit) -> Label | None:
    """Return every row's label. After tuning, only the test rows' count as known."""
    sampled, test = fit.sample.label, fit.split.test
    if sampled is None:
        return None
    label = mark_label(table.values[sampled.column], sampled.positive)
    return label if test is None else label.known_only_at(fit.sample.positions[test])


def _score_all(
    name: str,
    rows: pl.DataFrame,
    features: pl.DataFrame,
    label: Label | None,
    fit: DetectorFit,
    verdicts: Verdicts | None,
    progress: Progress,
) -> DetectResult:
    notes = list(fit.notes)
    model, scores = make_model(fit, verdicts, notes, progress)
    if len(scores) < features.height:
        scores = score_rows(model.estimator, features, progress, (fit.sample.positions, scores))
        model = with_final_ranks(model, fit, Ranks.of(scores))
    progress("Explaining the top rows", 0)
    return _result(name, rows, features, label, fit, model, scores, notes)


def _result(
    name: str,
    rows: pl.DataFrame,
    features: pl.DataFrame,
    label: Label | None,
    fit: DetectorFit,
    model: DetectorModel,
    scores: Floats,
    notes: list[Note],
) -> DetectResult:
    scorer = DetectorScorer(model, fit.options.top, in_memory=True)
    added, summary = scorer.summarise(rows, features, scores, label)
    model = replace(model, ranks=model.ranks.thinned(FIT_ROWS))
    output = with_added_columns(rows, added, notes)
    return detect_result(name, model, summary, notes, output, scorer.top, fit, label)
