"""Small boosted trees that predict each row without its own fold.

The folds share each tree's questions, and have leaf values of their own, fitted to the other folds.
So all of them cost little more than one model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.oblivious import DEPTH, N_LEAVES, Bins, split_gains, sum_leaves
from rarebird.core.arrays import Bools, Floats, Floats32, Ints
from rarebird.core.checks import require

N_FOLDS = 4
_CANDIDATES = 8

# From predictions (fold, output, row) to minus the loss's gradients, and its hessians. Both are
# those of a log likelihood, so that a split's gain is a chi-squared statistic.
Loss = Callable[[Floats32], tuple[Floats32, Floats32]]


class BinnedRows(NamedTuple):
    """Training rows, and the `columns` of `bins` that trees may ask about."""

    bins: Bins
    folds: Bins
    columns: Ints
    unordered: Bools


class BoostingSchedule(NamedTuple):
    n_trees: int
    learning_rate: float
    # Added to a leaf's sum of hessians, in units of the mean one if `relative`.
    penalty: float
    relative: bool = True


@dataclass(frozen=True)
class FoldedTrees:
    """`columns` and `masks` are (tree, level), and `values` is (tree, fold, leaf, output)."""

    columns: Ints
    masks: Ints
    values: Floats32

    @classmethod
    def fit(
        cls, rows: BinnedRows, start: Floats, loss: Loss, schedule: BoostingSchedule, gains: Floats
    ) -> Self:
        """Boost from the predictions `start`, adding what each column explains to `gains`."""
        predictions, n_outputs = start.astype(np.float32), start.shape[1]
        others = (rows.folds != np.arange(N_FOLDS)[:, None, None]).astype(np.float32)
        # Outputs take turns to choose the questions, for as long as they find any.
        waiting = list(range(1 if n_outputs == 2 else n_outputs)) if len(rows.columns) else []
        questions, values = list[Ints](), list[Floats32]()
        while waiting and len(values) < schedule.n_trees:
            gradients, hessians = loss(predictions)
            penalty = schedule.penalty * (float(hessians.mean()) if schedule.relative else 1)
            while waiting:
                output = waiting.pop(0)
                asked, leaves = _grow(
                    rows, gradients[0, output], hessians[0, output], penalty, gains
                )
                if asked.any():
                    waiting.append(output)
                    members = np.eye(N_LEAVES, dtype=np.float32)[leaves]
                    steps = (
                        (gradients * others) @ members / ((hessians * others) @ members + penalty)
                    )
                    steps = schedule.learning_rate * steps.clip(-3, 3)
                    predictions += steps.take(leaves, axis=2)
                    questions.append(asked)
                    values.append(steps.transpose(0, 2, 1))
                    break
        asked = np.array(questions, dtype=np.int64).reshape(-1, 2, DEPTH)
        leaf_values = np.array(values, dtype=np.float32).reshape(-1, N_FOLDS, N_LEAVES, n_outputs)
        return cls(asked[:, 0].copy(), asked[:, 1].copy(), leaf_values)

    def predict(self, bins: Bins, folds: Bins) -> Floats32:
        """Return (output, row)."""
        return sum_leaves(bins, folds, self.columns, self.masks, self.values).T

    def check_against(self, n_columns: int, n_outputs: int) -> None:
        n_trees = len(self.columns)
        require(self.columns.shape == self.masks.shape == (n_trees, DEPTH), "a tree's questions")
        require(((self.columns >= 0) & (self.columns < n_columns)).all(), "a tree's columns")
        require(self.values.shape == (n_trees, N_FOLDS, N_LEAVES, n_outputs), "a tree's leaves")
        require(np.abs(self.values).max(initial=0) < 10 and n_trees < 1_000, "a tree's values")


def _grow(
    rows: BinnedRows, gradients: Floats32, hessians: Floats32, penalty: float, totals: Floats
) -> tuple[Ints, Bins]:
    """Add levels while they gain more than chance would. Return columns and masks, and leaves."""
    asked, columns = np.zeros((2, DEPTH), dtype=np.int64), rows.columns
    leaves = np.zeros(len(gradients), dtype=np.uint8)
    for level in range(DEPTH):
        n_leaves = 1 << level
        gains, masks = split_gains(
            rows.bins, columns, rows.unordered, leaves, n_leaves, gradients, hessians, penalty
        )
        best = int(gains.argmax())
        # The upper tail of the greatest of many chi-squared statistics.
        if gains[best] < n_leaves + 4 * np.sqrt(n_leaves) + 2 * np.log(len(rows.columns)) + 3:
            break
        asked[:, level] = column, mask = columns[best], masks[best]
        totals[column] += gains[best]
        leaves |= ((mask >> rows.bins[column] & 1) << level).astype(np.uint8)
        columns = columns[np.argsort(-gains, kind="stable")[:_CANDIDATES]]
    return asked, leaves
