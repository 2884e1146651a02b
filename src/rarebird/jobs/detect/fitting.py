"""Fitting a detector and setting its threshold: the same in memory, streamed and on a cluster."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.core.sampling import lowest_hashed
from rarebird.detectors.base import Detector
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.detect.sampling import TrainingSample
from rarebird.jobs.detect.splits import DetectorSplit, split_rows
from rarebird.jobs.detect.verdicts import Verdicts, refined
from rarebird.model.detector import DetectorModel
from rarebird.model.ranks import Ranks
from rarebird.model.registry import DETECTORS, make_method, method_class
from rarebird.tables.frames import take_rows

_BATCH_ROWS = 100_000
_ABOVE_ANY_SCORE = np.finfo(np.float64).max


@dataclass(frozen=True)
class DetectorFit:
    """A fitted detector that has no threshold or verdicts yet, and the notes made so far."""

    detector: Detector
    sample: TrainingSample
    split: DetectorSplit
    options: DetectOptions
    notes: list[Note]

    @property
    def flags_nothing(self) -> bool:
        return self.detector.contamination == 0 and self.options.threshold is None

    def with_threshold(self, threshold: float | None) -> "DetectorFit":
        """Return the fit with `threshold`, if given, in place of its options' rule."""
        if threshold is None:
            return self
        no_rule: dict[str, Any] = {"contamination": "auto", "false_alarms": None, "params": None}
        return replace(self, options=replace(self.options, threshold=threshold, **no_rule))


def new_detector(options: DetectOptions) -> Detector:
    """Build the unfitted detector."""
    detector: Detector = make_method(options.method, DETECTORS, options.seed, options.params)
    if (options.clean or options.tune) and detector.takes_clean:
        detector.set_params(clean=True)
    if options.contamination != "auto":
        detector.set_params(contamination=options.contamination)
    if options.reduce is None:
        return detector
    wrapper: Detector = method_class("reduced")(
        detector=detector, how=options.reduce, n_columns=options.reduce_to
    )
    return wrapper.set_params(contamination=detector.contamination)


def fit_detector(
    sample: TrainingSample,
    options: DetectOptions,
    notes: list[Note],
    progress: Progress,
    fitted: Detector | None = None,
) -> DetectorFit:
    """Split the sample and fit the detector that `options` describe, unless it is `fitted`."""
    detector = new_detector(options) if fitted is None else fitted
    n_sampled = len(sample.positions)
    split = split_rows(n_sampled, sample.label, options, notes)
    limit = detector.job_fit_rows or n_sampled
    used = split.train[lowest_hashed(sample.positions[split.train], limit, options.seed)]
    if n_sampled < sample.n_rows or len(used) < len(split.train):
        text = (
            f"The detector learned from a seeded sample of {len(used):,} of the "
            f"{sample.n_rows:,} rows. Every row is scored against it."
        )
        notes.append(Note("fitted-on-sample", text))
    if fitted is None:
        progress("Learning what is usual", 0)
        detector.fit_table(take_rows(sample.features, used), sample.schema)
    split = replace(split, train=used)
    return DetectorFit(detector, sample, split, options, notes + detector.notes())


def make_model(
    fit: DetectorFit, verdicts: Verdicts | None, notes: list[Note], progress: Progress
) -> tuple[DetectorModel, Floats]:
    """Return a model whose threshold and ranks come from the sample, and the sample's scores."""
    detector, sample, split = fit.detector, fit.sample, fit.split
    if verdicts is not None:
        detector = refined(detector, verdicts, notes)
    known = detector.known_scores()
    reused = (split.train, known) if known is not None and len(known) == len(split.train) else None
    scores = score_rows(detector, sample.features, progress, reused)
    model = DetectorModel(
        schema=sample.schema,
        method=fit.options.method,
        baseline=sample.baseline,
        estimator=detector,
        threshold=_threshold(detector, scores, fit),
        ranks=Ranks.of(scores),
        held_out=None if split.held_out is None else Ranks.of(scores[split.held_out]),
        verdicts={} if verdicts is None else verdicts.by_row_number,
    )
    if fit.options.threshold is None:
        _note_ties(detector, int(model.flags(scores[split.train]).sum()), len(split.train), notes)
    return model, scores


def with_final_ranks(model: DetectorModel, fit: DetectorFit, ranks: Ranks) -> DetectorModel:
    """Complete a model once the rows outside the sample have been scored too."""
    if fit.flags_nothing:
        model = replace(model, threshold=model.estimator.threshold(ranks.scores))
    return replace(model, ranks=ranks)


def score_rows(
    detector: Detector,
    features: pl.DataFrame,
    progress: Progress,
    known: tuple[Ints, Floats] | None = None,
) -> Floats:
    """Score rows a batch at a time, skipping the positions whose scores are `known`."""
    scores = np.full(features.height, np.nan)
    if known is not None:
        scores[known[0]] = known[1]
    for start in range(0, features.height, _BATCH_ROWS):
        progress("Scoring rows", start / features.height)
        batch = slice(start, start + _BATCH_ROWS)
        wanted = np.isnan(scores[batch])
        if wanted.any():
            rows = features[batch] if wanted.all() else features[batch].filter(wanted)
            scores[batch][wanted] = detector.anomaly_scores(rows)
    return scores


def _threshold(detector: Detector, scores: Floats, fit: DetectorFit) -> float:
    sample, split, options = fit.sample, fit.split, fit.options
    if options.threshold is not None:
        return float(options.threshold)
    if split.validation is not None and sample.label is not None:
        validation = sample.label.known_only_at(split.validation)
        return validation.tally(scores).best_threshold(options.recall)
    if split.held_out is not None and options.false_alarms is not None:
        # A conformal p-value is at most the rate exactly when the score is above this one.
        place = math.floor(options.false_alarms * (len(split.held_out) + 1))
        return float(np.sort(scores[split.held_out])[-place])
    if fit.flags_nothing:
        # A row outside the sample may score higher. `with_final_ranks` lowers this to the highest.
        has_all = len(scores) == sample.n_rows
        return detector.threshold(scores if has_all else np.append(scores, _ABOVE_ANY_SCORE))
    return detector.threshold(scores[split.train])


def _note_ties(detector: Detector, n_flagged: int, n_rows: int, notes: list[Note]) -> None:
    if isinstance(detector.contamination, str):
        return
    asked = detector.contamination * n_rows
    if abs(n_flagged - asked) > 1:
        rule = "are all flagged" if n_flagged else "are not flagged when every row ties"
        text = (
            f"Rows whose scores tie at the cut {rule}, so {n_flagged:,} of the {n_rows:,} rows "
            f"learned from are flagged, not {asked:,.0f}."
        )
        notes.append(Note("ties", text, "warning", ["threshold"]))
