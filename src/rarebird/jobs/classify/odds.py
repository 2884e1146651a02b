"""A logistic regression's odds ratios, in the table's own words and units."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.classifiers.logistic import AdditiveClassifier, LogisticClassifier
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Floats
from rarebird.model.classifier import ClassifierModel
from rarebird.tables.text import quoted

_SCHEMA = {"class": pl.String, "column": pl.String, "change": pl.String, "odds_ratio": pl.Float64}
_LARGEST_LOG = 700


class _Contrast(NamedTuple):
    """A change to one cell, what it adds to each class's score, and how much rows vary in it."""

    change: str
    scores: Floats
    spread: float


def odds_ratios(
    model: ClassifierModel, training: TrainingSet, names: list[str], positive: int
) -> pl.DataFrame | None:
    """Return how each change multiplies a class's odds, the most telling first.

    The odds are the `positive` class's of two, and otherwise each class's against the commonest.
    None unless logistic regression predicts, alone or with others.
    """
    found = [
        each
        for each in (model.estimator, *model.estimator.parts())
        if isinstance(each, LogisticClassifier) and not isinstance(each, AdditiveClassifier)
    ]
    if not found:
        return None
    regression, n_classes = found[0], len(training.classes)
    # Calibration scales the log odds of the model that predicts.
    power = model.calibrator.power if model.calibrator and regression is model.estimator else 1
    base = 1 - positive if n_classes == 2 else int(training.counts.argmax())
    positions = {feature: place for place, feature in enumerate(training.encoder.features)}
    lines = []
    for place, feature in enumerate(regression.encoder_.features):
        values = training.matrix[:, positions[feature]]
        for contrast in _contrasts(regression, place, values, model.bins.steps.get(place)):
            logs = power * (contrast.scores - contrast.scores[base])
            ratios = np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG))
            lines += [
                (-abs(log) * contrast.spread, names[code], feature.name, contrast.change, ratio)
                for code, (log, ratio) in enumerate(zip(logs, ratios.tolist(), strict=True))
                if code != base
            ]
    return pl.DataFrame([line[1:] for line in sorted(lines)], _SCHEMA, orient="row")


def _contrasts(
    regression: LogisticClassifier, place: int, values: Floats, steps: Floats | None
) -> Iterator[_Contrast]:
    terms, categories = regression.terms_, regression.encoder_.features[place].categories
    known = values[~np.isnan(values)]
    if not len(known):
        return
    usual, baseline = "a value", np.zeros(len(regression.classes_))
    labels, codes = list[str](), known
    scores: Floats = np.empty(0)
    if categories is not None:
        labels = list(map(quoted, categories))
        scores = regression.coef_[len(terms.feature) + terms.starts[place] :]
    for ramp in np.flatnonzero(terms.feature == place):
        low, high, coef = terms.low[ramp], terms.high[ramp], regression.coef_[ramp]
        if steps is not None:
            labels = [f"up to {_number(steps[0])}"]
            labels += [f"{_number(a)} to {_number(b)}" for a, b in pairwise(steps[:-1])]
            labels += [f"over {_number(steps[-2])}"]
            scores = np.outer((steps.clip(low, high) - low) / (high - low), coef)
            codes = np.searchsorted(steps[:-1], known).astype(np.float64)
            continue
        shares = (known.clip(low, high) - low) / (high - low)
        step = _step(known, max(shares.std(), 1e-3) * (high - low))
        change = f"{_number(step)} more"
        if ((known == low) | (known == high)).all():
            step, change = high - low, f"{_number(high)}, not {_number(low)}"
        yield _Contrast(change, coef * (step / (high - low)), shares.std() * (high - low) / step)
        usual, baseline = "average", coef * shares.mean()
    if labels:
        frequencies = np.bincount(codes.astype(np.int64)) / len(values)
        commonest = frequencies.argmax()
        usual, baseline = labels[commonest], scores[commonest]
        for code in np.flatnonzero(frequencies):
            if code != commonest:
                change = f"{labels[code]}, not {usual}"
                yield _Contrast(change, scores[code] - baseline, _deviation(frequencies[code]))
    if len(known) < len(values):
        spread = _deviation(len(known) / len(values))
        yield _Contrast(f"blank, not {usual}", regression.blank_[place] - baseline, spread)


def _step(values: Floats, deviation: float) -> float:
    """Return a power of ten near the standard deviation, and 1 at least for whole numbers."""
    step = 10.0 ** math.floor(math.log10(max(deviation, 1e-300)) + 0.3)
    return max(step, 1.0) if (values == np.rint(values)).all() else step


def _deviation(share: float) -> float:
    return math.sqrt(share * (1 - share))


def _number(value: float) -> str:
    return f"{value:,.10g}"
