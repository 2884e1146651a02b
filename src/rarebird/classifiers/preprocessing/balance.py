"""Class rebalancing: by weights, random over- or undersampling, or SMOTE (Chawla et al. 2002)."""

from dataclasses import replace
from typing import Any

import numpy as np

from rarebird.classifiers.lazy_import import lazy_import
from rarebird.classifiers.training_set import TrainingSet
from rarebird.compute.scaling import Scaling
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.evaluation.splits import stratified_subsample

# A class is rare when the largest is this many times its size.
RARE_RATIO = 3
SMOTE_NEIGHBOURS = 5
# Past this many rows, "over" and "smote" first cut the large classes, to bound their memory.
GROWN_FROM_ROWS = 100_000

# Heavier weights make a tree overfit single rows.
_MOST_AUTO_WEIGHT = 20
_SMOTE_SOURCE_ROWS = 10_000


def rare_classes(counts: Ints) -> Bools:
    return (counts > 0) & (counts * RARE_RATIO <= int(counts.max()))


def class_factors(balance: str, counts: Ints) -> Floats:
    """Return how many times more each class counts after balancing, beside the largest.

    "auto" only lifts a class until it is no longer rare. That is enough for a method to notice it,
    and a tuned threshold does the rest with less harm to the probabilities.
    """
    shortfall: Floats = counts.max() / np.maximum(counts, 1)
    if balance == "auto":
        return np.clip(shortfall / RARE_RATIO, 1, _MOST_AUTO_WEIGHT)
    return np.ones(len(counts)) if balance == "none" else shortfall


def rebalance(examples: TrainingSet, balance: str, rng: np.random.Generator) -> TrainingSet:
    """Return the training rows under one choice of the `balance` option."""
    if balance in ("auto", "none", "weights") or np.count_nonzero(examples.counts) < 2:
        return examples.reweighted(class_factors(balance, examples.counts)[examples.codes])
    seed = int(rng.integers(2**31))
    if balance == "under":
        sampler = lazy_import("imblearn.under_sampling").RandomUnderSampler(random_state=seed)
    else:
        examples = examples[stratified_subsample(examples.codes, GROWN_FROM_ROWS, rng)[0]]
        if balance == "smote":
            examples = _with_synthetic_rows(examples, seed, rng)
        # This also fills up a class of one row, which has no neighbour for SMOTE.
        sampler = lazy_import("imblearn.over_sampling").RandomOverSampler(random_state=seed)
    rows, _ = sampler.fit_resample(np.arange(len(examples))[:, None], examples.codes)
    return examples[rows[:, 0]]


def _with_synthetic_rows(examples: TrainingSet, seed: int, rng: np.random.Generator) -> TrainingSet:
    counts = examples.counts
    source = examples[stratified_subsample(examples.codes, _SMOTE_SOURCE_ROWS, rng)[0]]
    short = np.flatnonzero((source.counts > 1) & (counts < counts.max()))
    if not len(short):
        return examples
    wanted = source.counts + counts.max() - counts
    options = {
        "sampling_strategy": {code: wanted[code] for code in short.tolist()},
        "k_neighbors": min(SMOTE_NEIGHBOURS, int(source.counts[short].min()) - 1),
        "random_state": seed,
    }
    matrix, codes = _smote(source, options)
    return replace(
        examples,
        matrix=np.vstack([examples.matrix, matrix]),
        codes=np.append(examples.codes, codes),
        weights=np.append(examples.weights, np.ones(len(codes))),
        # A made row lies between two others, so it belongs to no one group.
        groups=None,
    )


def _smote(source: TrainingSet, options: dict[str, Any]) -> tuple[Floats, Ints]:
    """Return the new rows. Neighbours are found on scaled numbers, with a blank at the median."""
    library = lazy_import("imblearn.over_sampling")
    sizes = source.encoder.n_categories
    nominal = sizes > 0
    scaling = Scaling.fit(source.matrix)
    numbers = np.nan_to_num(scaling.transform(source.matrix))
    points = np.where(nominal, np.fmin(source.matrix, sizes), numbers)
    if nominal.all():
        sampler = library.SMOTEN(**options)
    elif nominal.any():
        sampler = library.SMOTENC(np.flatnonzero(nominal).tolist(), **options)
    else:
        sampler = library.SMOTE(**options)
    points, codes = (made[len(source) :] for made in sampler.fit_resample(points, source.codes))
    categories = np.where(points == sizes, np.nan, points)
    # A row made beside an infinite one is infinite too.
    with np.errstate(over="ignore"):
        return np.where(nominal, categories, points * scaling.spread + scaling.centre), codes
