"""How well predicted classes and probabilities match the true classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.evaluation.ranking import Confusion, Tally

Curve = tuple[Floats, Floats]

# The log loss of a class that was given no chance, such as one that training never met.
_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class ClassMetrics:
    """One class against all the others. A figure is None where it would divide by zero."""

    rows: int
    tpr: float | None
    tnr: float | None
    ppv: float | None
    npv: float | None
    f1: float | None
    roc_area: float | None
    pr_area: float | None


@dataclass(frozen=True)
class ClassificationMetrics:
    """`confusion` counts rows by actual class (down) and predicted class (across).

    `mae` and `rmse` compare the probabilities with 1 for the true class and 0 for the others,
    averaged over rows and classes, as Weka does. `brier` sums the squares over the classes, but
    halves that for two, as is usual. The curves are keyed by class code.
    """

    confusion: Ints
    mae: float
    rmse: float
    log_loss: float
    brier: float
    classes: tuple[ClassMetrics, ...]
    roc_curves: dict[int, Curve]
    pr_curves: dict[int, Curve]

    @classmethod
    def of(cls, codes: Ints, predicted: Ints, probabilities: Floats) -> Self:
        n_classes = probabilities.shape[1]
        confusion = np.bincount(codes * n_classes + predicted, minlength=n_classes**2)
        errors = probabilities - (codes[:, None] == np.arange(n_classes))
        own = probabilities[np.arange(len(codes)), codes]
        figures, roc_curves, pr_curves = [], {}, {}
        for code in range(n_classes):
            tally = Tally.of(probabilities[:, code], codes == code)
            figures.append(_figures(Confusion.of(codes == code, predicted == code), tally))
            if tally.has_both_classes:
                roc_curves[code] = tally.roc_curve()
                pr_curves[code] = tally.precision_recall_curve()
        return cls(
            confusion=confusion.reshape(n_classes, n_classes),
            mae=float(np.abs(errors).mean()),
            rmse=float(np.sqrt(np.square(errors).mean())),
            log_loss=float(-np.log(np.maximum(own, _LEAST_PROBABILITY)).mean()),
            brier=float(np.square(errors).sum(axis=1).mean() / (2 if n_classes == 2 else 1)),
            classes=tuple(figures),
            roc_curves=roc_curves,
            pr_curves=pr_curves,
        )

    @property
    def n_rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / self.n_rows)

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa: how much of the way from chance agreement to full agreement is made."""
        shares = self.confusion / self.n_rows
        chance = float(shares.sum(axis=0) @ shares.sum(axis=1))
        return (self.accuracy - chance) / (1 - chance) if chance < 1 else None

    @property
    def roc_area(self) -> float | None:
        """The mean over the classes that can be ranked."""
        areas = [each.roc_area for each in self.classes if each.roc_area is not None]
        return float(np.mean(areas)) if areas else None

    @property
    def baseline_log_loss(self) -> float:
        """The log loss of giving every row the classes' shares."""
        shares = self.confusion.sum(axis=1) / self.n_rows
        return abs(float(shares[shares > 0] @ np.log(shares[shares > 0])))

    def mean_cost(self, costs: Floats) -> float:
        """Return the cost per row, given `costs[actual, predicted]`; an error beyond it costs 1."""
        padded = np.pad(costs, (0, len(self.confusion) - len(costs)), constant_values=1)
        return float((self.confusion * padded).sum() / self.n_rows)

    def average(self, figure: str) -> float:
        """Return the plain mean of one of `ClassMetrics` over the classes that have rows."""
        return float(np.mean([getattr(each, figure) or 0.0 for each in self.classes if each.rows]))


def _figures(counts: Confusion, tally: Tally) -> ClassMetrics:
    reverse = Confusion(
        counts.true_negatives, counts.false_negatives, counts.false_positives, counts.true_positives
    )
    ranked = tally.has_both_classes
    return ClassMetrics(
        rows=counts.true_positives + counts.false_negatives,
        tpr=counts.recall,
        tnr=reverse.recall,
        ppv=counts.precision,
        npv=reverse.precision,
        f1=counts.f1,
        roc_area=tally.auroc() if ranked else None,
        pr_area=tally.average_precision() if ranked else None,
    )
