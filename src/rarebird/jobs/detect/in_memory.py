"""Detection on a table that fits in memory, and reviewing its result."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.limits import FIT_ROWS
from rarebird.core.notes import Note
from rarebird.core.progress import Progress, silent
from rarebird.core.threads import meanwhile
from rarebird.jobs.detect.fitting import (
    DetectorFit,
    fit_detector,
    make_model,
    score_rows,
    with_final_ranks,
)
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.detect.result import DetectResult, TableToScore, detect_result
from rarebird.jobs.detect.sampling import RowSampler
from rarebird.jobs.detect.scoring import DetectorScorer
from rarebird.jobs.detect.verdicts import Verdicts, read_verdicts, unresolved, verdict_notes
from rarebird.jobs.findings import find_in_table, finished, row_names
from rarebird.jobs.labels import mark_label
from rarebird.jobs.result import source_lines, with_added_columns
from rarebird.model.detector import DetectorModel
from rarebird.model.ranks import Ranks
from rarebird.tables.table import Table


def detect_in_memory(table: Table, options: DetectOptions, progress: Progress) -> DetectResult:
    """Fit on the table, or on its sample, and score every row."""
    return _score_all(*_prepare(table, options, progress), progress)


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
    whole, fit, _ = _prepare(table, replace(options, verdicts=None), progress, model)
    scores = score_rows(model.estimator, model.features(table), progress)
    notes = fit.notes + verdict_notes(model.estimator, list(model.verdicts.values()))
    model = replace(model, ranks=Ranks.of(scores))
    return replace(_result(whole, fit.with_threshold(threshold), model, scores, notes), fit=fit)


def review(
    found: DetectResult,
    verdicts: Mapping[int, bool] | None = None,
    threshold: float | None = None,
    progress: Progress = silent,
) -> DetectResult:
    """Return what `detect` would with these verdicts and this threshold, without fitting again.

    `verdicts` maps row numbers, from 1, to whether each is an anomaly, and replaces earlier ones.
    """
    whole, fit = found.source, found.fit
    if whole is None or fit is None:
        raise InputError("Only a result that detect found in memory can be reviewed.")
    features = found.model.features(whole.table)
    listed = read_verdicts(verdicts or None, found.model.schema)
    marked = listed.resolve([listed.find(features, features)]) if listed else None
    return replace(_score_all(whole, fit.with_threshold(threshold), marked, progress), fit=fit)


def _prepare(
    table: Table, options: DetectOptions, progress: Progress, stored: DetectorModel | None = None
) -> tuple[TableToScore, DetectorFit, Verdicts | None]:
    notes, fitted = list(table.notes), stored.estimator if stored else None
    sampler = RowSampler.of(table, table.rows.height, options, notes, stored)
    features = table.values[sampler.features]
    if stored and stored.verdicts and stored.estimator.learns_from_verdicts:
        fitted = copy.deepcopy(stored.estimator).refine(features.clear(), [])
    sample, marked = sampler.join([sampler.draw(table.values)], notes)
    progress("Comparing rows with each other", 0)
    context, n_earlier = sampler.context([]), len(notes)
    # The baseline is kept by the sample, for the model.
    with (
        meanwhile(partial(find_in_table, table, context)) as found,
        meanwhile(lambda: sample.baseline),
    ):
        fit = fit_detector(sample, options, notes, progress, fitted)
        together = found()
    fit.notes[n_earlier:n_earlier] = context.notes
    label = sample.label and mark_label(table.values[sample.label.column], sample.label.positive)
    if label and sample.label and fit.split.test is not None:
        # The weight is the sample's, as it is when the file is streamed.
        weight = sample.label.known_only_at(fit.split.test).normal_weight
        label = replace(label.known_only_at(sample.positions[fit.split.test]), normal_weight=weight)
    return TableToScore(table, label, together), fit, marked


def _score_all(
    whole: TableToScore, fit: DetectorFit, verdicts: Verdicts | None, progress: Progress
) -> DetectResult:
    notes = list(fit.notes)
    model, scores = make_model(fit, verdicts, notes, progress)
    features = model.features(whole.table)
    if len(scores) < features.height:
        scores = score_rows(model.estimator, features, progress, (fit.sample.positions, scores))
        model = with_final_ranks(model, fit, Ranks.of(scores))
    progress("Explaining the top rows", 0)
    return _result(whole, fit, model, scores, notes)


def _result(
    whole: TableToScore, fit: DetectorFit, model: DetectorModel, scores: Floats, notes: list[Note]
) -> DetectResult:
    scorer = DetectorScorer(model, fit.options.top, in_memory=True, verdicts=model.verdicts)
    table, key = whole.table, model.schema.structure.key
    added, summary = scorer.summarise(table, scores, whole.label)
    found = unresolved([*whole.together, *summary.suspects.findings()], model.verdicts)
    findings = finished(found, key, row_names(table, key))
    model = replace(model, ranks=model.ranks.thinned(FIT_ROWS))
    rows = with_added_columns(table.rows, added, notes)
    result = detect_result(
        table.name, model, summary, notes, rows, scorer.top, findings, fit, whole
    )
    return replace(result, lines=source_lines(table))
