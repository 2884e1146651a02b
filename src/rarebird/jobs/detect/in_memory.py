"""Detection on a table that fits in memory, and reviewing its result."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.limits import FIT_ROWS
from rarebird.core.progress import Progress, silent
from rarebird.core.sampling import lowest_hashed
from rarebird.jobs.detect.digest import Digest, Scored
from rarebird.jobs.detect.fitting import (
    Sample,
    Trained,
    choose_features,
    make_model,
    score_rows,
    train,
)
from rarebird.jobs.detect.result import DetectResult, make_result
from rarebird.jobs.detect.settings import Settings
from rarebird.jobs.detect.splits import sample_size
from rarebird.jobs.detect.verdicts import Verdicts, read_verdicts
from rarebird.jobs.labels import Label, read_label
from rarebird.model.ranks import Ranks
from rarebird.tables.read import Source
from rarebird.tables.schema import Schema
from rarebird.tables.table import Table


def detect_in_memory(
    table: Table, settings: Settings, verdicts: Source, progress: Progress
) -> DetectResult:
    """Fit on the table, or on its sample, and score every row."""
    notes = list(table.notes)
    label = None
    if settings.label is not None:
        label = read_label(table, settings.label, settings.positive, notes)
    features = choose_features(table, label.column if label else None, notes)
    marked = _find_verdicts(verdicts, table.schema, table.values, features)
    n_rows = features.height
    picked = lowest_hashed(np.arange(n_rows), sample_size(features.width), settings.seed)
    sampled = features if len(picked) == n_rows else features[picked]
    sample = Sample(table.schema, sampled, picked, label and label.at(picked), n_rows)
    trained = train(sample, settings, notes, progress)
    if label and trained.split.test is not None:
        label = label.known_only_at(picked[trained.split.test])
    return _score_all(table.name, table.rows, features, label, trained, marked, progress)


def review(
    found: DetectResult,
    verdicts: Mapping[int, bool] | None = None,
    threshold: float | None = None,
    progress: Progress = silent,
) -> DetectResult:
    """Return what `detect` would with these verdicts and this threshold, without fitting again.

    `verdicts` maps row numbers, from 1, to whether each is an anomaly, and replaces earlier ones.
    """
    scored, trained = found.scored, found.trained
    if scored is None or trained is None:
        raise InputError("Only a result that detect found in memory can be reviewed.")
    if threshold is not None:
        trained = replace(trained, settings=trained.settings.with_threshold(threshold))
    rows, features = scored.rows, scored.features
    marked = _find_verdicts(verdicts or None, found.model.schema, features, features)
    result = _score_all(found.source_name, rows, features, found.label, trained, marked, progress)
    return replace(result, trained=found.trained)


def _find_verdicts(
    source: Source, schema: Schema, values: pl.DataFrame, features: pl.DataFrame
) -> Verdicts | None:
    if source is None:
        return None
    listed = read_verdicts(source, schema)
    return listed.settle([listed.find(values, features)])


def _score_all(
    name: str,
    rows: pl.DataFrame,
    features: pl.DataFrame,
    label: Label | None,
    trained: Trained,
    verdicts: Verdicts | None,
    progress: Progress,
) -> DetectResult:
    notes, top = list(trained.notes), trained.settings.top
    model, scores = make_model(trained, verdicts, notes, progress)
    if len(scores) < features.height:
        scores = score_rows(model.estimator, features, progress, (trained.sample.positions, scores))
        model = replace(model, ranks=Ranks.of(scores))
    progress("Explaining the top rows", 0)
    scored = Scored(np.arange(len(scores)), rows, features, model.describe(features, scores, top))
    model = replace(model, ranks=model.ranks.thinned(FIT_ROWS))
    return make_result(
        name, model, Digest.of(scored, label, top), notes, top, scored, label, trained
    )
