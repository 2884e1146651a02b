"""Clusters of rows that the table's structure does not show: unnamed entities, and bursts."""

import math

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.jobs.classify.dependence import Dependence, intraclass_correlation
from rarebird.tables.encode import Encoder
from rarebird.tables.text import quoted

_SCREENED_ROWS, _SCREENED_COLUMNS = 20_000, 100
_MANY_VALUES, _CORRELATION, _SIGNIFICANT_Z = 30, 0.08, 4
_WEAK_CORRELATION, _ROWS_PER_NAME = 0.02, 20
# A class that depends on a number may change abruptly at a few of its values.
_STEPS = 3
_FEWEST_ATTRIBUTES = 2
_FEWEST_PERIODS, _FEWEST_EVENTS, _BURST_SHARE = 10, 30, 0.15


def with_hidden_entity(
    dependence: Dependence, features: pl.DataFrame, codes: Ints, notes: list[Note]
) -> Dependence:
    """Take for an entity a number that the class follows as it would a name: by value, not size.

    It may be a real quantity too, such as a household's income, so it is still learned from.
    """
    rows = np.random.default_rng(0).permutation(len(codes))
    if dependence.groups is not None:
        rows = rows[dependence.groups[rows] == rows]
    rows = rows[:_SCREENED_ROWS]
    names = [name for name in features.columns[:_SCREENED_COLUMNS] if name not in dependence.time]
    if not names:
        return dependence
    sample, is_commonest = features[names][rows], codes[rows] == np.bincount(codes).argmax()
    encoder = Encoder.fit(sample)
    matrix = encoder.transform(sample)
    found = {
        feature.column: strength
        for feature, values in zip(encoder.features, matrix.T, strict=True)
        if feature.categories is None and not feature.part
        if _is_name(values, strength := _name_like(values, is_commonest), matrix)
    }
    if not found:
        return dependence
    name = max(found, key=found.__getitem__)
    text = (
        f"Rows with the same {quoted(name)} tend to share a class, though near values do not, so "
        "it may give away who or what a row is about. It was taken for an entity."
    )
    notes.append(Note("hidden-entity", text, options=["entity"]))
    return dependence.with_entity(features[name])


def _is_name(values: Floats, strength: float, matrix: Floats) -> bool:
    """A name determines other columns, or is a whole number that many rows have."""
    if strength < _WEAK_CORRELATION:
        return False
    distinct = np.unique(known := values[~np.isnan(values)])
    if (distinct == np.rint(distinct)).all() and len(known) >= _ROWS_PER_NAME * len(distinct):
        return True
    return strength >= _CORRELATION and _n_determined(values, matrix) > _FEWEST_ATTRIBUTES


def _name_like(values: Floats, is_positive: Bools) -> float:
    """Return an intraclass correlation from successive differences, which ignore a trend."""
    known = ~np.isnan(values)
    _, groups, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    n_rows, n_values = len(groups), len(sizes)
    if not _MANY_VALUES <= n_values <= n_rows / 2 or sizes.max() > n_rows / 4:
        return 0.0
    rates, overall = np.bincount(groups, is_positive[known]) / sizes, is_positive[known].mean()
    within = sizes @ (rates * (1 - rates)) / (n_rows - n_values)
    weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    between = np.sort(weights * np.diff(rates) ** 2)[:-_STEPS].mean()
    if between <= within * (1 + _SIGNIFICANT_Z * math.sqrt(3 / n_values)):
        return 0.0
    return float((between - within) / (2 * weights.mean() * overall * (1 - overall)))


def _n_determined(values: Floats, matrix: Floats) -> int:
    """Count the columns, itself included, in which rows that share a value mostly agree."""
    order = np.argsort(values, kind="stable")
    tied = np.flatnonzero(values[order[1:]] == values[order[:-1]])
    agreement = (matrix[order[tied]] == matrix[order[tied + 1]]).mean(axis=0)
    # The rows are shuffled, so neighbours agree by chance.
    chance = (matrix[1:] == matrix[:-1]).mean(axis=0)
    return int(((chance < 0.8) & (1 - agreement <= (1 - chance) / 4)).sum())


def burst_notes(periods: Ints, is_positive: Bools, name: str) -> list[Note]:
    """Warn when a few periods hold most of a class: the next such period may be unlike them."""
    known = periods >= 0
    periods, is_positive = periods[known], is_positive[known]
    sizes, events = np.bincount(periods), np.bincount(periods, is_positive)
    n_periods = int(np.count_nonzero(sizes))
    if n_periods < _FEWEST_PERIODS or events.sum() < _FEWEST_EVENTS:
        return []
    order = np.argsort(-events, kind="stable")
    n_worst = int(np.searchsorted(events[order].cumsum(), events.sum() / 2)) + 1
    is_narrow = sizes[order[:n_worst]].sum() <= _BURST_SHARE * len(periods)
    if n_worst > _FEWEST_PERIODS or not is_narrow:
        return []
    if not intraclass_correlation(periods, is_positive.astype(np.int64)):
        return []
    text = (
        f"Half the rows of {name} fall in {n_worst} of the {counted(n_periods, 'period')}. The "
        "figures rest on those few, and the next such burst may be predicted far worse."
    )
    return [Note("class-in-bursts", text, "warning")]
