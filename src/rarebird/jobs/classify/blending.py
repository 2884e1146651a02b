"""The blend's weights, and its out-of-fold predictions by weights that never saw the row."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.evaluation.splits import stratified_subsample
from rarebird.evaluation.stacking import Stack
from rarebird.jobs.classify.validation import CrossValidation, FoldPrediction

Predictions = Mapping[str, list[FoldPrediction]]

# A member with less of the weight is not worth storing, running and exporting.
_LEAST_SHARE = 0.05
# As a share of a smaller class's rate. It bounds the say of a member that rules a class out.
_FLOOR = 0.01
_TRACE = 0.05
_FITTED_CELLS, _FEWEST_FITTED_ROWS = 50_000, 2_000


def fit_stack(members: Floats, codes: Ints) -> Stack:
    """Weigh `members` [member, row, class]. Some may get a weight of zero, but never all."""
    n_members, n_rows, n_classes = members.shape
    counts = np.bincount(codes, minlength=n_classes)
    floor = _FLOOR * (n_rows - counts.max() + 1) / (n_rows + 2) / max(n_classes - 1, 1)
    limit = max(_FITTED_CELLS // n_classes, _FEWEST_FITTED_ROWS)
    rows, weights = stratified_subsample(codes, limit, np.random.default_rng(0))
    sample = (codes[rows], weights * n_rows / max(len(rows), 1), float(floor))
    stack = Stack.fit(members[:, rows], *sample)
    kept = stack.weights >= _LEAST_SHARE * stack.weights.sum()
    if stack.weights[~kept].any():
        stack = Stack.fit(members[kept][:, rows], *sample)
        every = np.zeros(n_members)
        every[kept] = stack.weights
        stack = replace(stack, weights=every)
    if stack.weights.any():
        return stack
    # No member beats the base rates. Stay near those, but keep the members' order of the rows.
    rates = np.log((counts + 0.5) / (n_rows + 1))
    return Stack(np.full(n_members, _TRACE / n_members), (1 - _TRACE) * rates, stack.floor)


def final_stack(validation: CrossValidation, members: Predictions) -> tuple[list[str], Stack]:
    """Return the members that have weight when all the folds are used, and their stack."""
    raw, learned = _gathered(validation, members), validation.learned()
    stack = fit_stack(raw[:, learned], validation.codes[learned])
    names = [name for name, weight in zip(members, stack.weights, strict=True) if weight]
    return names, replace(stack, weights=stack.weights[stack.weights > 0])


def blended(validation: CrossValidation, members: Predictions) -> list[FoldPrediction]:
    """Predict each part of the tested rows with weights fitted to the other parts."""
    raw, learned = _gathered(validation, members), validation.learned()
    codes, parts, folds = validation.codes, validation.splits.parts, validation.folds
    probabilities = np.empty_like(raw[0])
    for part in range(parts.max() + 1):
        others = learned & (parts != part)
        stack = fit_stack(raw[:, others], codes[others])
        probabilities[parts == part] = stack.probabilities(raw[:, parts == part])
    return [
        FoldPrediction(probabilities[folds == fold], sum(each.seconds for each in predictions))
        for fold, predictions in enumerate(zip(*members.values(), strict=True))
    ]


def _gathered(validation: CrossValidation, members: Predictions) -> Floats:
    return np.array([validation.gather(predictions) for predictions in members.values()])
