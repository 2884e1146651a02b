"""Screening for target leakage, and for a result no better than chance."""

import math

import numpy as np

from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Floats, Ints
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.tables.text import quoted

_SCREENED_ROWS = 10_000
_NEAR_PERFECT = 0.95
# In standard errors.
_SIGNIFICANT_Z = 2


def leakage_notes(training: TrainingSet, rng: np.random.Generator) -> list[Note]:
    """Name the columns that predict the target almost perfectly on their own."""
    sample = training.subsampled(_SCREENED_ROWS, rng)
    sample = sample[rng.permutation(len(sample))]
    found = [
        quoted(feature.name)
        for feature, values in zip(sample.encoder.features, sample.matrix.T, strict=True)
        if _agreement(values, sample.codes) >= _NEAR_PERFECT
    ]
    if not found:
        return []
    text = (
        f"{listed(found)} {'predicts' if len(found) == 1 else 'each predict'} the target "
        "almost perfectly alone. A column that is only known afterwards gives the answer away "
        f"(a leak): leave it out with {option('ignore')}."
    )
    return [Note("target-leakage", text, "warning")]


def _agreement(values: Floats, codes: Ints) -> float:
    """A runs statistic of the classes, sorted by value: 1 if they never change, 0 as by chance.

    Some changes can't be avoided: one for each class after the first, and between categories
    that recur.
    """
    order = np.argsort(values, kind="stable")
    values, codes = values[order], codes[order]
    shares = np.bincount(codes) / len(codes)
    changed = codes[1:] != codes[:-1]
    tied = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    if tied.mean() > 0.8:
        n_changes, n_pairs = changed[tied].sum(), tied.sum()
    else:
        n_changes, n_pairs = changed.sum() - (np.count_nonzero(shares) - 1), len(changed)
    by_chance = n_pairs * (1 - shares @ shares)
    # In a handful of rows, some column lines up by luck.
    return float(1 - n_changes / by_chance) if by_chance >= 10 else 0.0


def chance_notes(assessment: ClassificationMetrics, design_effect: float) -> list[Note]:
    """Warn when no class's ROC area is significantly above 0.5, by a Mann-Whitney test.

    Rows that depend on each other multiply its variance by the `design_effect`.
    """
    for figures in assessment.classes:
        if figures.roc_area is not None:
            pairs = figures.rows * (assessment.n_rows - figures.rows)
            if figures.roc_area - 0.5 > _SIGNIFICANT_Z * math.sqrt(
                design_effect * (assessment.n_rows + 1) / (12 * pairs)
            ):
                return []
    text = (
        "These figures are within what guessing could give: the columns may say little about "
        "the target, or the rows may be too few to show it."
    )
    return [Note("no-better-than-chance", text, "warning")]
