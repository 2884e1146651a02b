"""The objective: it sets the decision rule, and is the score that picks the best method."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.classifiers.preprocessing.balance import class_factors, rare_classes
from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.evaluation.calibration import Calibrator
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.evaluation.decisions import threshold_multipliers, tune_multipliers
from rarebird.jobs.classify.methods import balance_for, is_tree
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.target import TargetColumn
from rarebird.jobs.costs import cost_matrix

# Among three classes or more, a smaller one has too few rows to tune a threshold of its own.
_FEWEST_TUNED_ROWS = 10


@dataclass(frozen=True)
class ClassifyObjective:
    """`positive` is the class of most interest; if `focused`, results lead with it.

    The `tuned` classes get thresholds from held-out rows, unless the user gave a `threshold`.
    `costs[actual, predicted]` prices each error, and rebalancing multiplies each class's prior by
    its entry in `factors`. Calibration undoes that; if `favours_rare`, the rule then restores it.
    """

    positive: int
    focused: bool
    costs: Floats | None
    tuned: tuple[int, ...]
    threshold: float | None
    factors: Floats
    favours_rare: bool
    balance: str

    @classmethod
    def of(cls, options: ClassifyOptions, target: TargetColumn, counts: Ints) -> Self:
        positive = _rarest(counts) if options.positive is None else target.find(options.positive)
        focused = options.positive is not None or bool(rare_classes(counts).any())
        prices = options.costs
        costs = cost_matrix(prices, target.names, target.find, positive) if prices else None
        tuned = _tuned_classes(options, counts, positive)
        threshold = None
        if not isinstance(options.threshold, str):
            if len(counts) > 2:
                raise InputError(
                    f"{option('threshold', options.threshold)} needs two classes, not "
                    f"{len(counts)}. To favour one of several, use {option('cost', 'CLASS=N')}."
                )
            threshold = float(options.threshold)
        factors = class_factors(options.balance, counts)
        favours_rare = options.threshold != "none"
        return cls(
            positive, focused, costs, tuned, threshold, factors, favours_rare, options.balance
        )

    def tilt(self, method: str) -> Floats:
        """Return what rebalancing does to a method's priors. A tree's leaves count real rows."""
        level = is_tree(method) or balance_for(method, self.balance) == "none"
        return np.ones(len(self.factors)) if level else self.factors

    def decision(
        self, method: str, probabilities: Floats, codes: Ints, calibrator: Calibrator
    ) -> Floats | None:
        """Return the decision rule, given predictions for rows that the model never saw.

        The rule reads calibrated probabilities. A tree's reads its leaves, as its exports do.
        """
        if self.threshold is not None:
            threshold = self.threshold
            if is_tree(method):
                threshold = calibrator.uncalibrated(threshold, self.positive)
            return threshold_multipliers(threshold, self.positive, 2)
        if self.costs is not None and self.tuned:
            return tune_multipliers(probabilities, codes, self.tuned, self.costs)
        if self.costs is not None:
            return self.costs
        if self.tuned:
            return self.factors * tune_multipliers(probabilities * self.factors, codes, self.tuned)
        return self.factors if self.favours_rare and (self.factors > 1).any() else None

    def score(self, assessment: ClassificationMetrics) -> float:
        """Return the figure that methods are compared by; higher is better."""
        if self.costs is not None:
            return -assessment.mean_cost(self.costs)
        # Steadier than accuracy or F1, which turn on a few rows near the threshold.
        return -assessment.log_loss

    def criterion(self) -> str:
        """Say in words what `score` rewards."""
        return "the lowest log loss" if self.costs is None else "the lowest cost per row"


def _rarest(counts: Ints) -> int:
    """Return the smallest class, passing over tiny ones if another rare one can be measured."""
    measurable = rare_classes(counts) & (counts >= _FEWEST_TUNED_ROWS)
    sizes = np.where(measurable, counts, counts.sum()) if measurable.any() else counts
    # Between equally rare classes the later wins: 1 over 0, yes over no.
    return len(sizes) - 1 - int(sizes[::-1].argmin())


def _tuned_classes(options: ClassifyOptions, counts: Ints, positive: int) -> tuple[int, ...]:
    rare = rare_classes(counts)
    if options.threshold == "auto":
        wanted = bool(options.costs) or (rare.any() and options.balance != "none")
    else:
        wanted = options.threshold == "tune"
    if not wanted:
        return ()
    if len(counts) == 2:
        return (positive,)
    if options.costs:
        return ()
    rare[positive] |= options.threshold == "tune"
    return tuple(np.flatnonzero(rare & (counts >= _FEWEST_TUNED_ROWS)).tolist())
