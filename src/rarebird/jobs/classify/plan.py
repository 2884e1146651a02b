"""The choices made for the user before anything is fitted, each with its note."""

from dataclasses import replace

import numpy as np

from rarebird.classifiers.preprocessing.balance import (
    GROWN_FROM_ROWS,
    SMOTE_NEIGHBOURS,
    class_factors,
)
from rarebird.core.arrays import Ints
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.jobs.classify.clustering import burst_notes
from rarebird.jobs.classify.data import ClassifyData
from rarebird.jobs.classify.methods import (
    balance_for,
    parameters_by_method,
    requested_methods,
    voting_methods,
)
from rarebird.jobs.classify.objective import ClassifyObjective
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.schemes import fold_schemes, inner_groups
from rarebird.jobs.classify.training import FitSettings
from rarebird.jobs.classify.validation import CrossValidation
from rarebird.model.registry import method_class
from rarebird.tables.text import quoted

_FOLDS_UP_TO_ROWS = {20_000: 10, 200_000: 5}
_FEWEST_FOLDS = 3
# The rows that a method learns from when it is one of several. Named alone, it gets all of them.
_COMPARED_ROWS = 200_000
_BALANCED_BY = {
    "weights": "every class was given the same total weight",
    "over": "rows of the smaller classes were repeated until all were equal",
    "under": "the larger classes were cut to the size of the smallest",
    "smote": "SMOTE made new rows for the smaller classes until all were equal",
}


def plan(data: ClassifyData, options: ClassifyOptions, notes: list[Note]) -> list[CrossValidation]:
    """Settle the objective, the fit settings, and the folds of each scheme that applies."""
    training, names = data.training, list(map(quoted, data.target.names))
    objective = ClassifyObjective.of(options, data.target, training.counts)
    row_limits = _row_limits(options, training.counts, notes)
    # Settings travel to a cluster's workers, which need none of the other tables.
    portable = replace(options, test=None, generalise=None)
    settings = FitSettings(portable, parameters_by_method(options), row_limits, data.cuts)
    fold_notes: list[Note] = []
    n_folds = _fold_count(options.folds, training.counts, names, fold_notes)
    notes += _balance_notes(options, training.counts, names, n_folds)
    notes += _preparation_notes(data, _sure_to_run(options), options.fill)
    asked, rng = options.folds is not None, settings.rng(2)
    schemes = fold_schemes(data.dependence, training.codes, names, n_folds, asked, rng, notes)
    if all(splits.n_folds == n_folds for splits in schemes.values()):
        notes += fold_notes
    else:
        notes += [note for note in fold_notes if note.level == "warning"]
    positive, periods = objective.positive, data.dependence.periods
    if periods is not None:
        notes += burst_notes(periods, training.codes == positive, names[positive])
    return [
        CrossValidation(
            replace(training, groups=inner_groups(scheme, data.dependence)),
            splits,
            settings,
            objective,
            scheme,
        )
        for scheme, splits in schemes.items()
    ]


def _sure_to_run(options: ClassifyOptions) -> list[str]:
    """Return the methods that may be fitted, less the challengers that auto may never call on."""
    named = (options.method, *voting_methods(options), *requested_methods(options))
    return [
        name
        for name in parameters_by_method(options)
        if name in named or method_class(name).role_in_auto != "challenger"
    ]


def _fold_count(asked: int | None, counts: Ints, names: list[str], notes: list[Note]) -> int:
    n_rows = int(counts.sum())
    by_size = next((n for rows, n in _FOLDS_UP_TO_ROWS.items() if n_rows <= rows), _FEWEST_FOLDS)
    wanted = asked or by_size
    if single := [name for name, count in zip(names, counts, strict=True) if count == 1]:
        text = (
            f"With one row each, these classes cannot be both learned and tested: {listed(single)}."
        )
        notes.append(Note("single-row-classes", text, "warning"))
    smallest = int(np.where(counts > 1, counts, n_rows).argmin())
    n_folds = min(wanted, max(int(counts[smallest]), _FEWEST_FOLDS))
    if n_folds < wanted:
        text = (
            f"Cross-validation uses {n_folds} folds, not {wanted}, because {names[smallest]} "
            f"has only {counted(int(counts[smallest]), 'row')} to train on."
        )
        notes.append(Note("fewer-folds", text))
    elif asked is None and n_folds < max(_FOLDS_UP_TO_ROWS.values()):
        text = (
            f"Cross-validation uses {n_folds} folds, which is enough for {n_rows:,} rows; "
            f"{option('folds')} asks for more."
        )
        notes.append(Note("folds-chosen", text))
    return n_folds


def _row_limits(options: ClassifyOptions, counts: Ints, notes: list[Note]) -> dict[str, int]:
    methods = list(parameters_by_method(options))
    if len(methods) == 1:
        return {}
    limits = dict.fromkeys(methods, _COMPARED_ROWS)
    for name in methods:
        if rows := method_class(name).compared_rows:
            limits[name] = rows
        if method_class(name).fits_per_class:
            limits[name] = max(2 * limits[name] // len(counts), 10_000)
    cut = [
        f"{name} {limits[name]:,}" for name in _sure_to_run(options) if limits[name] < counts.sum()
    ]
    if cut:
        text = (
            "To bound the time, some methods learned from a sample that keeps the rare classes "
            f"whole (rows: {listed(cut)}). A method named with {option('method')} gets "
            "every row."
        )
        notes.append(Note("subsampled", text))
    return limits


def _balance_notes(
    options: ClassifyOptions, counts: Ints, names: list[str], n_folds: int
) -> list[Note]:
    balance = options.balance
    factors = class_factors(balance, counts)
    lifted = [
        f"{name} {factor:.1f} times" if factor >= 1.05 else f"{name} a little"
        for name, factor in zip(names, factors, strict=True)
        if factor > 1
    ]
    if not lifted:
        return []
    how = _BALANCED_BY.get(balance, f"rare rows got more weight ({listed(lifted)})")
    methods = _sure_to_run(options)
    balanced = [name for name in methods if balance_for(name, balance) != "none"]
    if not balanced:
        return []
    whose = f" {listed(balanced)}" if len(balanced) < len(methods) else ""
    text = (
        f"To balance the classes in training{whose}, {how}. The probabilities are corrected for "
        f"it; {option('balance', 'none')} turns it off."
    )
    notes = [Note("rebalanced", text)]
    if balance in ("over", "smote") and counts.sum() > GROWN_FROM_ROWS:
        text = f"Before that, the largest classes were cut to {GROWN_FROM_ROWS:,} rows in all."
        notes.append(Note("majority-subsampled", text))
    fewest = int(counts.min())
    if balance == "smote" and fewest * (n_folds - 1) // n_folds <= SMOTE_NEIGHBOURS:
        text = (
            f"{names[counts.argmin()]} has only {counted(fewest, 'row')}, so where need be "
            f"SMOTE used fewer than {SMOTE_NEIGHBOURS} neighbours."
        )
        notes.append(Note("fewer-smote-neighbours", text))
    return notes


def _preparation_notes(data: ClassifyData, methods: list[str], fill: str) -> list[Note]:
    notes = []
    features = data.training.encoder.features
    if data.cuts:
        binned = listed([quoted(features[position].name) for position in data.cuts])
        notes.append(Note("discretised", f"Numbers were cut into ranges in {binned}."))
    filling = [name for name in methods if method_class(name).imputes_blanks]
    if filling and (n_blank := int(np.isnan(data.training.matrix).sum())):
        how = {
            "auto": "the column's mean, or a category of their own, marked as blank",
            "commonest": "the commonest category or the median",
            "likely": "the value that a tree finds most likely from the rest of the row",
        }[fill]
        text = f"For {listed(filling)}, {counted(n_blank, 'blank cell')} took {how}."
        notes.append(Note("imputed", text))
    return notes
