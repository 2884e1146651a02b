"""Fitting a detector and setting its threshold: the same in memory, streamed and on a cluster."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.progress import Progress
from rarebird.core.sampling import lowest_hashed
from rarebird.core.words import listed
from rarebird.detectors.base import Detector
from rarebird.evaluation.ranking import Tally
from rarebird.jobs.detect.settings import Settings
from rarebird.jobs.detect.splits import Split, split_rows
from rarebird.jobs.detect.verdicts import Verdicts, refined
from rarebird.jobs.labels import Label
from rarebird.model.detector import FLAG, P_VALUE, RANK, REASONS, SCORE, DetectorModel
from rarebird.model.ranks import Ranks
from rarebird.tables.schema import Schema
from rarebird.tables.table import Table
from rarebird.tables.text import fold

_CHUNK_ROWS = 100_000


@dataclass(frozen=True)
class Sample:
    """The rows that a job may learn from, and their `positions` among the file's `n_rows`."""

    schema: Schema
    features: pl.DataFrame
    positions: Ints
    label: Label | None
    n_rows: int


@dataclass(frozen=True)
class Trained:
    """A fitted detector that has no threshold or verdicts yet, and the notes made so far."""

    detector: Detector
    sample: Sample
    split: Split
    settings: Settings
    notes: list[str]


def choose_features(table: Table, label: str | None, notes: list[str]) -> pl.DataFrame:
    """Return the columns to learn from: not the label, nor the scores of an earlier run.

    They come in order of name, so that moving a column in the file changes no random draw.
    """
    features = table.features(without=label)
    earlier = [name for name in features.columns if name in (SCORE, RANK, FLAG, REASONS, P_VALUE)]
    if 0 < len(earlier) < features.width:
        notes.append(f"Left out of the model, as the output of an earlier run: {listed(earlier)}.")
        features = features.drop(earlier)
    return features[sorted(features.columns, key=_natural_order)]


def _natural_order(name: str) -> str:
    """Sort "v2" before "v10", which leaves an array's columns as they are."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), fold(name))


def train(sample: Sample, settings: Settings, notes: list[str], progress: Progress) -> Trained:
    """Fit the detector that `settings` describe."""
    detector = settings.new_detector()
    n_sampled = len(sample.positions)
    split = split_rows(n_sampled, sample.label, settings, notes)
    bound = detector.job_fit_rows or n_sampled
    used = split.train[lowest_hashed(sample.positions[split.train], bound, settings.seed)]
    if n_sampled < sample.n_rows or len(used) < len(split.train):
        notes.append(
            f"The detector learned from a seeded sample of {len(used):,} of the "
            f"{sample.n_rows:,} rows. Every row is scored against it."
        )
    progress("Learning what is usual", 0)
    detector.fit(sample.features if len(used) == n_sampled else sample.features[used])
    return Trained(detector, sample, replace(split, train=used), settings, notes + detector.notes())


def make_model(
    trained: Trained, verdicts: Verdicts | None, notes: list[str], progress: Progress
) -> tuple[DetectorModel, Floats]:
    """Return a model whose threshold and ranks come from the sample, and the sample's scores."""
    detector, sample, split = trained.detector, trained.sample, trained.split
    if verdicts is not None:
        detector = refined(detector, verdicts, notes)
    scores = score_rows(
        detector, sample.features, progress, _training_scores(detector, split.train)
    )
    model = DetectorModel(
        schema=sample.schema,
        method=trained.settings.method,
        estimator=detector,
        threshold=_threshold(detector, scores, trained),
        ranks=Ranks.of(scores),
        held_out=None if split.held_out is None else Ranks.of(scores[split.held_out]),
        verdicts={} if verdicts is None else verdicts.by_row_number,
    )
    if trained.settings.threshold is None:
        _note_ties(detector, int(model.flags(scores[split.train]).sum()), len(split.train), notes)
    return model, scores


def score_rows(
    detector: Detector,
    features: pl.DataFrame,
    progress: Progress,
    known: tuple[Ints, Floats] | None = None,
) -> Floats:
    """Score rows a chunk at a time, passing over the positions whose scores are `known`."""
    scores = np.full(features.height, np.nan)
    if known is not None:
        scores[known[0]] = known[1]
    for start in range(0, features.height, _CHUNK_ROWS):
        progress("Scoring rows", start / features.height)
        chunk, chunk_scores = (
            features.slice(start, _CHUNK_ROWS),
            scores[start : start + _CHUNK_ROWS],
        )
        wanted = np.isnan(chunk_scores)
        if wanted.any():
            rows = chunk if wanted.all() else chunk.filter(wanted)
            chunk_scores[wanted] = detector.anomaly_scores(rows)
    return scores


def _training_scores(detector: Detector, used: Ints) -> tuple[Ints, Floats] | None:
    """Reuse the scores of a detector that finds them while it fits."""
    scores = detector.known_scores()
    return (used, scores) if scores is not None and len(scores) == len(used) else None


def _threshold(detector: Detector, scores: Floats, trained: Trained) -> float:
    sample, split, settings = trained.sample, trained.split, trained.settings
    if settings.threshold is not None:
        return float(settings.threshold)
    if split.validation is not None and sample.label is not None:
        truth = sample.label.is_anomaly[split.validation]
        return Tally.of(scores[split.validation], truth).best_threshold(settings.recall)
    if split.held_out is not None and settings.false_alarms is not None:
        # A row's p-value is at most the rate exactly when it outscores this held-out row.
        place = math.floor(settings.false_alarms * (len(split.held_out) + 1))
        return float(np.sort(scores[split.held_out])[-place])
    if detector.contamination == 0:
        # No row may be flagged, and those outside the sample have not been scored yet.
        seen_all = len(scores) == sample.n_rows
        return detector.threshold(scores) if seen_all else float(np.finfo(np.float64).max)
    return detector.threshold(scores[split.train])


def _note_ties(detector: Detector, n_flagged: int, n_rows: int, notes: list[str]) -> None:
    if isinstance(detector.contamination, str):
        return
    asked = detector.contamination * n_rows
    if abs(n_flagged - asked) > 1:
        rule = "are all flagged" if n_flagged else "are not flagged when every row ties"
        notes.append(
            f"Rows whose scores tie at the cut {rule}, so {n_flagged:,} of the {n_rows:,} rows "
            f"learned from are flagged, not {asked:,.0f}."
        )
